/* The compute queue. The runtime's copy and fill kernels are not interpreted: they are told apart
 * by their register counts and performed from their arguments. Both are private to ROCr. */
#include "internal.h"

#include <hsa/amd_hsa_kernel_code.h>
#include <hsa/amd_hsa_signal.h>
#include <string.h>

/* Vector and scalar register granules: the low ten bits of the first resource word. */
enum {
  REGISTER_MASK = 0x3ff,
  KERNEL_COPY_ALIGNED = 3 << 6 | 2,
  KERNEL_COPY_MISALIGNED = 2 << 6 | 2,
  KERNEL_FILL = 2 << 6 | 1,
};

/* What the trap handler tells the runtime. */
#define QUEUE_ERROR_TRAP INT64_C(0x80000000)

/* The arguments are pairs of source and destination; `end` is the index of the last source. */
static void copy(uint32_t node, const uint64_t *arguments, size_t end) {
  uint64_t size = arguments[end] - arguments[0];
  memmove(kfd_translate(node, arguments[1], size), kfd_translate(node, arguments[0], size), size);
}

static void fill(uint32_t node, const uint64_t *arguments) {
  uint64_t size = arguments[2] - arguments[0];
  uint32_t *words = kfd_translate(node, arguments[0], size);
  for (uint64_t i = 0; i < size / sizeof *words; i++)
    words[i] = (uint32_t)arguments[3];
  kfd_counters.fills++;
}

static void run_blit(uint32_t node, const hsa_kernel_dispatch_packet_t *packet) {
  const amd_kernel_code_t *code = kfd_pointer(packet->kernel_object);
  switch (code->compute_pgm_rsrc1 & REGISTER_MASK) {
  case KERNEL_COPY_ALIGNED:
    copy(node, packet->kernarg_address, 8);
    break;
  case KERNEL_COPY_MISALIGNED:
    copy(node, packet->kernarg_address, 4);
    break;
  case KERNEL_FILL:
    fill(node, packet->kernarg_address);
    break;
  default:
    kfd_die("fake KFD: kernel 0x%x is not simulated", code->compute_pgm_rsrc1);
  }
}

static void set_signal(amd_signal_t *signal, int64_t change) {
  uint32_t event_id = signal->event_id; /* the signal may be gone once it has changed */
  __atomic_fetch_add(&signal->value, change, __ATOMIC_RELEASE);
  kfd_interrupt(event_id);
}

static bool is_satisfied(const hsa_barrier_and_packet_t *barrier) {
  for (size_t i = 0; i < sizeof barrier->dep_signal / sizeof *barrier->dep_signal; i++) {
    const amd_signal_t *signal = kfd_pointer(barrier->dep_signal[i].handle);
    if (signal && __atomic_load_n(&signal->value, __ATOMIC_ACQUIRE) != 0)
      return false;
  }
  return true;
}

/* Packets run one at a time here and there are no caches, so a mistake in these would not show. */
static void check_ordering(uint16_t header) {
  const unsigned ordering = 1 << HSA_PACKET_HEADER_BARRIER |
                            HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                            HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
  if (header != (HSA_PACKET_TYPE_KERNEL_DISPATCH | ordering))
    kfd_die(FAKE_KFD_BAD_DISPATCH ": the header 0x%x lacks a barrier or a fence", header);
}

kfd_outcome_t kfd_run_aql(uint32_t node, const amd_queue_t *queue, const void *command) {
  const hsa_kernel_dispatch_packet_t *packet = command;
  uint64_t start = kfd_ticks();
  switch ((uint8_t)packet->header) {
  case HSA_PACKET_TYPE_VENDOR_SPECIFIC: /* the loader's flush of the instruction cache */
    break;
  case HSA_PACKET_TYPE_BARRIER_AND:
    if (!is_satisfied(command))
      return KFD_MUST_WAIT;
    break;
  case HSA_PACKET_TYPE_KERNEL_DISPATCH:
    if (!kfd_is_device_memory(packet->kernel_object)) {
      run_blit(node, packet);
      break;
    }
    check_ordering(packet->header);
    if (kfd_dispatch(node, queue, packet))
      break;
    set_signal(kfd_pointer(queue->queue_inactive_signal.handle), QUEUE_ERROR_TRAP);
    return KFD_HALTED;
  default:
    kfd_die("fake KFD: AQL packet 0x%x is not simulated", packet->header);
  }
  amd_signal_t *signal = kfd_pointer(packet->completion_signal.handle);
  if (signal && (queue->queue_properties & AMD_QUEUE_PROPERTIES_ENABLE_PROFILING)) {
    signal->start_ts = start;
    signal->end_ts = kfd_ticks();
  }
  if (signal)
    set_signal(signal, -1);
  return KFD_DONE;
}
