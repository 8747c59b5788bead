/* The allocation functions of LLVM's OpenMP runtime, which this library takes over. */
#include "devices.h"
#include "frees.h"
#include "next.h"

#define PAGE ((size_t)4096)
#define LEAST_ALIGNMENT ((size_t)256)
#define MOST_ALIGNMENT ((size_t)2 << 20)

/* The runtime drops the alignment that the program asked for. omp_aligned_alloc's must divide the
 * size; an allocator's trait need not, and is rarely more than a page. */
static size_t alignment_for(size_t size) {
  size_t divisor = size & -size;
  size_t least = size >= PAGE ? PAGE : LEAST_ALIGNMENT;
  if (divisor < least)
    return least;
  return divisor < MOST_ALIGNMENT ? divisor : MOST_ALIGNMENT;
}

static void *allocate(olm_next_t *next, ol_alloc_type_t kind, size_t size, int number) {
  ol_device_handle_t device = NULL;
  if (size == 0 || olm_device_match(number, &device))
    return NULL;
  if (!device) {
    void *(*pass_on)(size_t, int) = (void *(*)(size_t, int))olm_next_find(next);
    return pass_on ? pass_on(size, number) : NULL;
  }
  void *block = NULL;
  if (olMemAllocAligned(device, kind, size, alignment_for(size), &block) && olm_free_kept(device))
    olMemAllocAligned(device, kind, size, alignment_for(size), &block);
  return block;
}

/* omp_free gives the default device of the moment, so the block itself is asked first. */
static void release(olm_next_t *next, void *block, int number) {
  ol_device_handle_t named = NULL;
  if (!block || olm_device_match(number, &named))
    return;
  ol_device_handle_t owner = NULL;
  if (olGetMemInfo(block, OL_MEM_INFO_DEVICE, sizeof(void *), &owner) == OL_SUCCESS) {
    if (olm_device_is_cpu(owner))
      olMemFree(block);
    else
      olm_free_on_gpu(owner, block);
  } else if (!named) {
    void (*pass_on)(void *, int) = (void (*)(void *, int))olm_next_find(next);
    if (pass_on)
      pass_on(block, number);
  }
}

#define EXPORT __attribute__((visibility("default")))

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names */
#define DEFINE_HOOKS(allocate_name, free_name, kind)                                               \
  EXPORT void *allocate_name(size_t size, int device) {                                            \
    static olm_next_t next = {.name = #allocate_name};                                             \
    return allocate(&next, kind, size, device);                                                    \
  }                                                                                                \
  EXPORT void free_name(void *block, int device) {                                                 \
    static olm_next_t next = {.name = #free_name};                                                 \
    release(&next, block, device);                                                                 \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_HOOKS(omp_target_alloc, omp_target_free, OL_ALLOC_TYPE_DEVICE)
DEFINE_HOOKS(llvm_omp_target_alloc_device, llvm_omp_target_free_device, OL_ALLOC_TYPE_DEVICE)
DEFINE_HOOKS(llvm_omp_target_alloc_host, llvm_omp_target_free_host, OL_ALLOC_TYPE_HOST)
DEFINE_HOOKS(llvm_omp_target_alloc_shared, llvm_omp_target_free_shared, OL_ALLOC_TYPE_MANAGED)
