/* Device code's view of its threads: indices, barriers, votes and shuffles.
 * modules/olmem_device.cuf has the Fortran interfaces. */
#include <stdint.h>

#define SREG(name) __nvvm_read_ptx_sreg_##name()
#define PTX __asm__ volatile

enum { WARP_SIZE = 32 };

typedef struct dim3 {
  int x, y, z;
} dim3_t;

#define DIM3(name, sreg, base)                                                                     \
  void olm_device_##name(dim3_t *value) {                                                          \
    *value = (dim3_t){SREG(sreg##_x) + (base), SREG(sreg##_y) + (base), SREG(sreg##_z) + (base)};  \
  }

DIM3(threadidx, tid, 1)
DIM3(blockidx, ctaid, 1)
DIM3(blockdim, ntid, 0)
DIM3(griddim, nctaid, 0)

extern __attribute__((address_space(3), aligned(16))) char olm_device_shared[];

void *olm_device_dynamic_shared(int64_t offset) {
  return (char *)olm_device_shared + offset;
}

/* Barriers */

void olm_device_syncthreads(void) {
  __syncthreads();
}

void olm_device_sync_block(const void *group) {
  (void)group;
  __syncthreads();
}

int olm_device_barrier_and(int value) {
  return __nvvm_bar0_and(value);
}

int olm_device_barrier_or(int value) {
  return __nvvm_bar0_or(value);
}

int olm_device_barrier_popc(int value) {
  return __nvvm_bar0_popc(value);
}

/* Lanes that have exited, or that the block does not have, are not waited for. */
void olm_device_sync_warp(const void *group) {
  (void)group;
  __nvvm_bar_warp_sync(UINT32_MAX);
}

void olm_device_sync_cluster(const void *group) {
  (void)group;
  PTX("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

/* The driver gives a cooperative launch two words, of which the second is for this. The blocks'
 * shares add up to the top bit, so that flips when the last one arrives. */
void olm_device_sync_grid(const void *group) {
  (void)group;
  uint32_t high;
  uint32_t low;
  PTX("mov.u32 %0, %%envreg1; mov.u32 %1, %%envreg2;" : "=r"(high), "=r"(low));
  uint32_t *words = (uint32_t *)((uint64_t)high << 32 | low);
  if (!words)
    __builtin_trap();
  __syncthreads();
  if ((SREG(tid_x) | SREG(tid_y) | SREG(tid_z)) == 0) {
    uint32_t blocks = (uint32_t)(SREG(nctaid_x) * SREG(nctaid_y) * SREG(nctaid_z));
    int is_first = (SREG(ctaid_x) | SREG(ctaid_y) | SREG(ctaid_z)) == 0;
    uint32_t share = is_first ? 0x80000000U - (blocks - 1) : 1;
    __nvvm_membar_gl();
    uint32_t before = __atomic_fetch_add(&words[1], share, __ATOMIC_RELAXED);
    while ((before ^ __atomic_load_n(&words[1], __ATOMIC_RELAXED)) >> 31 == 0) {
    }
    __nvvm_membar_gl();
  }
  __syncthreads();
}

void *olm_device_map_shared(void *address, int rank) {
  void *mapped;
  __asm__("mapa.u64 %0, %1, %2;" : "=l"(mapped) : "l"(address), "r"(rank - 1));
  return mapped;
}

/* Votes */

uint32_t olm_device_activemask(void) {
  return __nvvm_activemask();
}

uint32_t olm_device_ballot(int predicate) {
  return __nvvm_vote_ballot_sync(__nvvm_activemask(), predicate);
}

int olm_device_allthreads(int predicate) {
  return __nvvm_vote_all_sync(__nvvm_activemask(), predicate);
}

int olm_device_anythread(int predicate) {
  return __nvvm_vote_any_sync(__nvvm_activemask(), predicate);
}

/* Shuffles. PTX takes the segment's mask and the lane that bounds it as one operand. */

static int bound(const int *width, int last_lane) {
  return (WARP_SIZE - (width ? *width : WARP_SIZE)) << 8 | last_lane;
}

#define SHUFFLE_TYPE(name, suffix, type, builtin, first_lane, last_lane)                           \
  type olm_device_##name##_##suffix(type value, int lane, const int *width) {                      \
    int words[sizeof value / sizeof(int)];                                                         \
    __builtin_memcpy(words, &value, sizeof value);                                                 \
    for (unsigned i = 0; i < sizeof value / sizeof(int); i++)                                      \
      words[i] = builtin(UINT32_MAX, words[i], lane - (first_lane), bound(width, last_lane));      \
    __builtin_memcpy(&value, words, sizeof value);                                                 \
    return value;                                                                                  \
  }

#define SHUFFLE(name, ...)                                                                         \
  SHUFFLE_TYPE(name, i4, int32_t, __VA_ARGS__)                                                     \
  SHUFFLE_TYPE(name, i8, int64_t, __VA_ARGS__)                                                     \
  SHUFFLE_TYPE(name, r4, float, __VA_ARGS__)                                                       \
  SHUFFLE_TYPE(name, r8, double, __VA_ARGS__)

/* Fortran numbers lanes from 1. */
SHUFFLE(shfl, __nvvm_shfl_sync_idx_i32, 1, WARP_SIZE - 1)
SHUFFLE(shfl_up, __nvvm_shfl_sync_up_i32, 0, 0)
SHUFFLE(shfl_down, __nvvm_shfl_sync_down_i32, 0, WARP_SIZE - 1)
SHUFFLE(shfl_xor, __nvvm_shfl_sync_bfly_i32, 0, WARP_SIZE - 1)
