#include "blocks.h"

#include "labels.h"
#include "streams.h"

#include <stdatomic.h>

/* The filter has a flag for each 2 MiB of addresses, modulo its size. Flags are never cleared.
 * They are relaxed, since a program must itself order a block's use after its allocation. */
enum { GRANULE_BITS = 21, FILTER_SIZE = 1 << 18 };
static atomic_bool filter[FILTER_SIZE];

static atomic_bool *flag_of(uintptr_t address) {
  return &filter[(address >> GRANULE_BITS) % FILTER_SIZE];
}

bool olm_block_may_be_at(const void *address) {
  return atomic_load_explicit(flag_of((uintptr_t)address), memory_order_relaxed);
}

static void note(uintptr_t address) {
  if (!olm_block_may_be_at((void *)address))
    atomic_store_explicit(flag_of(address), true, memory_order_relaxed);
}

void olm_block_note_range(const void *start, size_t size) {
  for (size_t at = 0; at < size; at += (size_t)1 << GRANULE_BITS)
    note((uintptr_t)start + at);
  note((uintptr_t)start + size);
}

static ol_alloc_type_t kind_of(olm_slot_t slot) {
  if (slot == OLM_SLOT_PINNED)
    return OL_ALLOC_TYPE_HOST;
  bool on_device = slot == OLM_SLOT_DEVICE && !olm_fortran()->device_is_managed;
  return on_device ? OL_ALLOC_TYPE_DEVICE : OL_ALLOC_TYPE_MANAGED;
}

static ol_result_t allocate_plain(ol_alloc_type_t kind, size_t size, void **block) {
  return olMemAlloc(olm_device_handle(olm_current_device()), kind, size, block);
}

static ol_result_t allocate_labelled(ol_alloc_type_t kind, size_t size, void *label, void **block) {
  static const ol_error_struct_t no_room = {OL_ERRC_OUT_OF_RESOURCES,
                                            "no host memory is left to note the stream in"};
  void *made = NULL;
  ol_result_t error = allocate_plain(kind, size, &made);
  if (error)
    return error;
  if (!olm_label_add(made, label)) {
    olMemFree(made);
    return &no_room;
  }
  *block = made;
  return OL_SUCCESS;
}

static ol_result_t allocate_on(int64_t value, ol_alloc_type_t kind, size_t size, void **block) {
  olm_stream_t stream;
  ol_result_t error = olm_stream_find(value, &stream);
  if (!error)
    return olMemAllocAsync(stream.queue, kind, size, 0, block);
  /* Only CUDA can hold a program to naming a real stream. Elsewhere the value is just kept. */
  return olm_fortran()->is_cuda ? error
                                : allocate_labelled(kind, size, (void *)(intptr_t)value, block);
}

ol_result_t olm_block_allocate(olm_slot_t slot, size_t size, const int64_t *stream, void **block) {
  ol_alloc_type_t kind = kind_of(slot);
  size = size ? size : 1;
  ol_result_t error =
      stream ? allocate_on(*stream, kind, size, block) : allocate_plain(kind, size, block);
  if (!error)
    note((uintptr_t)*block);
  return error;
}

static ol_queue_handle_t queue_of(const void *address) {
  ol_queue_handle_t queue = NULL;
  return olMemGetQueue(address, &queue) == OL_SUCCESS ? queue : NULL;
}

ol_result_t olm_block_release(void *block) {
  ol_queue_handle_t queue = queue_of(block);
  if (queue)
    return olMemFreeAsync(queue, block);
  /* As with cudaFree, kernels on streams that olmem never saw may still be using the block. Those
   * of the current device may be too, if it is a peer or the memory is pinned or managed. */
  int owner = olm_block_device(block);
  int current = olm_current_device();
  ol_result_t error = olSyncDevice(olm_device_handle(current));
  if (!error && owner >= 0 && owner != current)
    error = olSyncDevice(olm_device_handle(owner));
  if (error)
    return error;
  olm_label_remove(block);
  return olMemFree(block);
}

void *olm_block_base(const void *address) {
  void *base = NULL;
  return olGetMemInfo(address, OL_MEM_INFO_BASE, sizeof base, &base) == OL_SUCCESS ? base : NULL;
}

int olm_block_device(const void *address) {
  ol_device_handle_t handle = NULL;
  if (olGetMemInfo(address, OL_MEM_INFO_DEVICE, sizeof(void *), &handle))
    return -1;
  int device = olm_fortran()->num_devices - 1;
  while (device >= 0 && olm_device_handle(device) != handle)
    device--;
  return device;
}

bool olm_block_is_on_device(const void *address) {
  ol_alloc_type_t kind = OL_ALLOC_TYPE_HOST;
  return olGetMemInfo(address, OL_MEM_INFO_TYPE, sizeof kind, &kind) == OL_SUCCESS &&
         kind == OL_ALLOC_TYPE_DEVICE;
}

int64_t olm_block_stream(const void *address) {
  ol_queue_handle_t queue = queue_of(address);
  return queue ? olm_stream_of_queue(queue) : (intptr_t)olm_label_find(olm_block_base(address));
}

ol_result_t olm_block_wait_for_stream(const void *address) {
  ol_queue_handle_t queue = queue_of(address);
  return queue ? olSyncQueue(queue) : OL_SUCCESS;
}

OLM_EXPORT void *CUF(GetAssociatedStream)(void *address) {
  return (void *)(intptr_t)olm_block_stream(address);
}

/* The query has had two names, and bind(c) interfaces give them with and without flang's prefix. */
#define STREAM_QUERY __attribute__((alias("_FortranACUFGetAssociatedStream")))
OLM_EXPORT void *CUF(AssociatedGetStream)(void *address) STREAM_QUERY;
OLM_EXPORT void *CUFGetAssociatedStream(void *address) STREAM_QUERY;
OLM_EXPORT void *CUFAssociatedGetStream(void *address) STREAM_QUERY;
