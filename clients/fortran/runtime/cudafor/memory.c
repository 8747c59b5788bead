/* cudafor's cudaMalloc and its relatives.
 *
 * A variable is a c_devptr, or an allocatable or pointer array. For those, olmem-flang passes the
 * variable's own descriptor, so that it can be written. */
#include "../blocks.h"
#include "../driver.h"
#include "../errors.h"
#include "../streams.h"
#include "arguments.h"

/* As cudaMallocPitch aligns rows. */
enum { ROW_ALIGNMENT = 512 };

static int allocate_bytes(void **pointer, olm_slot_t slot, int64_t count, const int64_t *stream) {
  size_t size = 0;
  if (!olm_count_bytes(count, 1, &size))
    return olm_cuda_fail(OLM_CUDA_INVALID_VALUE);
  *pointer = NULL;
  return size ? olm_cuda_result(olm_block_allocate(slot, size, stream, pointer)) : 0;
}

static int allocate(CFI_cdesc_t *variable, olm_slot_t slot, int rank, const int64_t *extents,
                    const int64_t *stream) {
  int64_t count = 0;
  int64_t rows = rank == 2 ? extents[1] : 1;
  if (extents[0] < 0 || rows < 0)
    return olm_cuda_fail(OLM_CUDA_INVALID_VALUE);
  if (__builtin_mul_overflow(extents[0], rows, &count))
    return olm_cuda_fail(OLM_CUDA_NO_MEMORY);
  if (variable->base_addr && olm_is_c_pointer(variable))
    return allocate_bytes(variable->base_addr, slot, count, stream);
  bool is_free = variable->attribute == CFI_attribute_pointer ||
                 (variable->attribute == CFI_attribute_allocatable && !variable->base_addr);
  if (!is_free || variable->rank != rank)
    return olm_cuda_fail(OLM_CUDA_INVALID_VALUE);
  for (int d = 0; d < rank; d++)
    variable->dim[d] = (CFI_dim_t){.lower_bound = 1, .extent = extents[d]};
  size_t size = 0;
  if (!olm_lay_out(variable, &size))
    return olm_cuda_fail(OLM_CUDA_NO_MEMORY);
  olm_set_slot(variable, slot);
  return olm_cuda_result(olm_block_allocate(slot, size, stream, &variable->base_addr));
}

OLM_EXPORT int olm_cudaMalloc(CFI_cdesc_t *variable, int64_t count) {
  return allocate(variable, OLM_SLOT_DEVICE, 1, &count, NULL);
}

OLM_EXPORT int olm_cudaMallocAsync(CFI_cdesc_t *variable, int64_t count, int64_t stream) {
  return allocate(variable, OLM_SLOT_DEVICE, 1, &count, &stream);
}

/* Memory that every stream may use serves for either way of attaching it. */
OLM_EXPORT int olm_cudaMallocManaged(CFI_cdesc_t *variable, int64_t count, const int *flags) {
  enum { ATTACH_GLOBAL = 1, ATTACH_HOST = 2 };
  if (flags && *flags != ATTACH_GLOBAL && *flags != ATTACH_HOST)
    return olm_cuda_fail(OLM_CUDA_INVALID_VALUE);
  return allocate(variable, OLM_SLOT_MANAGED, 1, &count, NULL);
}

OLM_EXPORT int olm_cudaMallocPitch(CFI_cdesc_t *variable, const CFI_cdesc_t *pitch, int64_t width,
                                   int64_t height) {
  size_t unit = olm_is_c_pointer(variable) ? 1 : variable->elem_len;
  int64_t step = ROW_ALIGNMENT;
  for (; step > 1 && unit % 2 == 0; unit /= 2)
    step /= 2;
  int64_t most = pitch->elem_len < sizeof most ? INT32_MAX : INT64_MAX;
  if (width < 0 || width > most - step || pitch->elem_len > sizeof most)
    return olm_cuda_fail(OLM_CUDA_INVALID_VALUE);
  int64_t extents[] = {(width + step - 1) / step * step, height};
  int error = allocate(variable, OLM_SLOT_DEVICE, 2, extents, NULL);
  if (!error)
    memcpy(pitch->base_addr, &extents[0], pitch->elem_len);
  return error;
}

static ol_result_t release_on(void *block, const int64_t *value) {
  if (!value)
    return olm_block_release(block);
  olm_stream_t stream;
  ol_result_t error = olm_stream_begin_work(*value, &stream);
  return error ? error : olMemFreeAsync(stream.queue, block);
}

static int release(void *block, const int64_t *stream) {
  if (block && olm_block_base(block) != block)
    return olm_cuda_fail(OLM_CUDA_INVALID_VALUE);
  /* Unlike deallocate, cudaFree waits whatever the block was allocated on. */
  int device = block && !stream ? olm_block_device(block) : -1;
  ol_result_t error = device >= 0 ? olSyncDevice(olm_device_handle(device)) : OL_SUCCESS;
  return olm_cuda_result(error || !block ? error : release_on(block, stream));
}

static int release_variable(CFI_cdesc_t *variable, const int64_t *stream) {
  if (variable->base_addr && olm_is_c_pointer(variable))
    return release(*(void **)variable->base_addr, stream);
  if (variable->attribute == CFI_attribute_other)
    return olm_cuda_fail(OLM_CUDA_INVALID_VALUE);
  int error = release(variable->base_addr, stream);
  if (!error)
    variable->base_addr = NULL;
  return error;
}

OLM_EXPORT int olm_cudaFree(CFI_cdesc_t *variable) {
  return release_variable(variable, NULL);
}

OLM_EXPORT int olm_cudaFreeAsync(CFI_cdesc_t *variable, int64_t stream) {
  return release_variable(variable, &stream);
}

/* olmem's pinned memory is always portable and mapped. Write combining is only a hint. */
OLM_EXPORT int olm_cudaHostAlloc(void **pointer, int64_t size, unsigned flags) {
  enum { KNOWN_FLAGS = 7 };
  return allocate_bytes(pointer, OLM_SLOT_PINNED, flags > KNOWN_FLAGS ? -1 : size, NULL);
}

OLM_EXPORT int olm_cudaMallocHost(void **pointer, int64_t size) {
  return olm_cudaHostAlloc(pointer, size, 0);
}

OLM_EXPORT int olm_cudaFreeHost(void *pointer) {
  return release(pointer, NULL);
}

OLM_EXPORT int olm_cudaHostRegister(void *pointer, int64_t size, unsigned flags) {
  enum { KNOWN_FLAGS = 3 };
  void *pinned = NULL;
  if (size <= 0 || flags > KNOWN_FLAGS)
    return olm_cuda_fail(OLM_CUDA_INVALID_VALUE);
  return olm_cuda_result(olMemRegister(olm_device_handle(olm_current_device()), pointer,
                                       (size_t)size, OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY, &pinned));
}

OLM_EXPORT int olm_cudaHostUnregister(void *pointer) {
  return olm_cuda_result(olMemUnregister(olm_device_handle(olm_current_device()), pointer,
                                         OL_MEMORY_REGISTER_FLAG_UNLOCK_MEMORY));
}

/* Hosts and devices share one space of addresses. */
OLM_EXPORT int olm_cudaHostGetDevicePointer(void **on_device, void *pointer, unsigned flags) {
  /* Only CUDA's driver says which memory is registered. */
  bool is_pinned = olm_place_of(pointer, OLM_SIDE_UNKNOWN).memory == OLM_MEMORY_PINNED;
  if (flags || (!is_pinned && olm_fortran()->is_cuda))
    return olm_cuda_fail(OLM_CUDA_INVALID_VALUE);
  *on_device = pointer;
  return 0;
}

static int read_managed(const CFI_cdesc_t *variable, int64_t count, int device, const void **start,
                        size_t *size) {
  enum { CPU = -1 };
  olm_buffer_t buffer;
  if (!olm_read_buffer(variable, &buffer) || buffer.place.memory != OLM_MEMORY_MANAGED ||
      !olm_count_bytes(count, buffer.unit, size))
    return olm_cuda_fail(OLM_CUDA_INVALID_VALUE);
  *start = buffer.place.address;
  return olm_cuda_fail(device == CPU || olm_is_device(device) ? 0 : OLM_CUDA_INVALID_DEVICE);
}

OLM_EXPORT int olm_cudaMemPrefetchAsync(const CFI_cdesc_t *variable, int64_t count, int device,
                                        const CFI_cdesc_t *given_stream) {
  const void *start = NULL;
  size_t size = 0;
  int code = read_managed(variable, count, device, &start, &size);
  if (code || size == 0)
    return code;
  olm_stream_t stream;
  ol_result_t error = olm_stream_begin_work(olm_read_integer(given_stream, 0), &stream);
  /* olmem moves memory to the device of the queue. */
  if (!error && device >= 0 && device != stream.device)
    error = olm_default_queue(device, &stream.queue);
  if (!error)
    error = olMemPrefetch(stream.queue, 1, &start, &size,
                          device < 0 ? OL_MEM_MIGRATION_FLAG_DEVICE_TO_HOST
                                     : OL_MEM_MIGRATION_FLAG_HOST_TO_DEVICE);
  return olm_cuda_result(error);
}

/* Advice changes no result, so devices that take none have nothing to do. */
OLM_EXPORT int olm_cudaMemAdvise(const CFI_cdesc_t *variable, int64_t count, int advice,
                                 int device) {
  const void *start = NULL;
  size_t size = 0;
  int code = read_managed(variable, count, device, &start, &size);
  if (code || !olm_fortran()->is_cuda)
    return code;
  olm_current_device();
  return olm_cuda_fail(olm_driver.MemAdvise(start, size, advice, device));
}
