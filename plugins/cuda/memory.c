#include "memory.h"

#include "watch.h"

#include <errno.h>
#include <linux/futex.h>
#include <search.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HUGE_PAGE ((size_t)2 << 20)

/* ---- Raw memory ---- */

/* Touching huge pages and then pinning them takes under half the time of cuMemHostAlloc. */
static bool pins_own_pages(size_t size) {
  return cuda_platform.pins_in_place && size >= HUGE_PAGE;
}

static ol_plugin_status_t pin_own_pages(cuda_device_t *device, size_t size, size_t alignment,
                                        void **address) {
  void *pages = NULL;
  ol_plugin_status_t status =
      cuda_host->MapPages(size, alignment > HUGE_PAGE ? alignment : HUGE_PAGE, true, &pages);
  if (status != OL_ERRC_SUCCESS)
    return status;
  CUresult result = CUDA_CALL_RELAXED(device, cu.MemHostRegister(pages, size, CUDA_PIN_FLAGS));
  if (result != CUDA_SUCCESS) {
    cuda_host->UnmapPages(pages, size);
    return cuda_fail(result, "cuMemHostRegister");
  }
  *address = pages;
  return OL_ERRC_SUCCESS;
}

static ol_plugin_status_t allocate_pinned(cuda_device_t *device, size_t size, void **address) {
  void *memory = NULL;
  unsigned flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
  CUresult result = CUDA_CALL_RELAXED(device, cu.MemHostAlloc(&memory, size, flags));
  if (result == CUDA_SUCCESS)
    *address = memory;
  return cuda_check(result, "cuMemHostAlloc");
}

static CUresult allocate_plain(cuda_device_t *device, CUdeviceptr *memory, size_t size) {
  cuda_peers_admit(&device->peer);
  return cu.MemAlloc(memory, size);
}

ol_plugin_status_t cuda_allocate(void *device, ol_alloc_type_t type, size_t size, size_t alignment,
                                 void **address) {
  if (type == OL_ALLOC_TYPE_HOST)
    return pins_own_pages(size) ? pin_own_pages(device, size, alignment, address)
                                : allocate_pinned(device, size, address);
  CUdeviceptr memory = 0;
  bool managed = type == OL_ALLOC_TYPE_MANAGED;
  CUresult result =
      CUDA_CALL_RELAXED(device, managed ? cu.MemAllocManaged(&memory, size, CU_MEM_ATTACH_GLOBAL)
                                        : allocate_plain(device, &memory, size));
  if (result == CUDA_SUCCESS)
    *address = cuda_pointer(memory);
  return cuda_check(result, managed ? "cuMemAllocManaged" : "cuMemAlloc");
}

static ol_plugin_status_t unpin(cuda_device_t *device, void *address) {
  return cuda_check_release(CUDA_CALL_RELAXED(device, cu.MemHostUnregister(address)),
                            "cuMemHostUnregister");
}

ol_plugin_status_t cuda_get_memory_info(void *device, uint64_t *free_bytes) {
  size_t available = 0;
  size_t total = 0;
  CUresult result = CUDA_CALL_RELAXED(device, cu.MemGetInfo(&available, &total));
  *free_bytes = available;
  return cuda_check(result, "cuMemGetInfo");
}

ol_plugin_status_t cuda_release(void *device, ol_alloc_type_t type, void *address, size_t size) {
  if (type != OL_ALLOC_TYPE_HOST) {
    cuda_unwatch_allocation(device, address);
    return cuda_check_release(CUDA_CALL_RELAXED(device, cu.MemFree(cuda_address(address))),
                              "cuMemFree");
  }
  if (!pins_own_pages(size))
    return cuda_check_release(CUDA_CALL_RELAXED(device, cu.MemFreeHost(address)), "cuMemFreeHost");
  ol_plugin_status_t status = unpin(device, address);
  if (status == OL_ERRC_SUCCESS)
    cuda_host->UnmapPages(address, size);
  return status;
}

/* ---- Registration ----
 *
 * The driver tracks registrations by the byte, so ranges that share a page need no care. A range
 * that the program pinned by itself is only borrowed: unpinning it stays the program's business. */

static pthread_mutex_t borrowed_lock = PTHREAD_MUTEX_INITIALIZER;
static void *borrowed_ranges; /* a tsearch tree of their addresses, under borrowed_lock */

static int compare_addresses(const void *left, const void *right) {
  return ((uintptr_t)left > (uintptr_t)right) - ((uintptr_t)left < (uintptr_t)right);
}

static bool borrow(void *address) {
  pthread_mutex_lock(&borrowed_lock);
  bool added = tsearch(address, &borrowed_ranges, compare_addresses) != NULL;
  pthread_mutex_unlock(&borrowed_lock);
  return added;
}

static bool end_borrowing(const void *address) {
  pthread_mutex_lock(&borrowed_lock);
  bool found = tdelete(address, &borrowed_ranges, compare_addresses) != NULL;
  pthread_mutex_unlock(&borrowed_lock);
  return found;
}

bool cuda_is_pinned(void *device, const void *address) {
  unsigned type = 0;
  return CUDA_CALL(device, cu.PointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                                  cuda_address(address))) == CUDA_SUCCESS &&
         type == CU_MEMORYTYPE_HOST;
}

/* The kernel adds 0 to the word atomically, which changes nothing but needs the right to write. */
static bool is_read_only(const char *address) {
  uint32_t *word = (uint32_t *)((uintptr_t)address / sizeof *word * sizeof *word);
  uint32_t unused = 0;
  return syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, NULL, word,
                 FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) < 0 &&
         errno == EFAULT;
}

/* Memory that the CPU can write is never pinned as read-only: a kernel that wrote it would fault.
 */
static CUresult pin(void *address, size_t size) {
  CUresult result = cu.MemHostRegister(address, size, CUDA_PIN_FLAGS);
  if (result != CUDA_SUCCESS && is_read_only(address) && is_read_only((char *)address + size - 1))
    result = cu.MemHostRegister(address, size, CUDA_PIN_FLAGS | CU_MEMHOSTREGISTER_READ_ONLY);
  return result;
}

ol_plugin_status_t cuda_register(void *device, void *address, size_t size, void **pinned) {
  CUresult result = CUDA_CALL_RELAXED(device, pin(address, size));
  if (result != CUDA_SUCCESS) {
    if (!cuda_is_pinned(device, address) || !cuda_is_pinned(device, (char *)address + size - 1))
      return cuda_fail(result, "cuMemHostRegister");
    if (!borrow(address))
      return cuda_fail_no_host_memory();
  }
  CUdeviceptr mapped = 0;
  result = CUDA_CALL_RELAXED(device, cu.MemHostGetDevicePointer(&mapped, address, 0));
  if (result != CUDA_SUCCESS) {
    cuda_unregister(device, address, size);
    return cuda_fail(result, "cuMemHostGetDevicePointer");
  }
  *pinned = cuda_pointer(mapped);
  return OL_ERRC_SUCCESS;
}

ol_plugin_status_t cuda_unregister(void *device, void *address, size_t size) {
  (void)size;
  return end_borrowing(address) ? OL_ERRC_SUCCESS : unpin(device, address);
}

/* ---- Virtual memory ---- */

CUmemAllocationProp cuda_chunk_properties(const cuda_device_t *device) {
  CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED};
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = device->ordinal;
  properties.allocFlags.gpuDirectRDMACapable =
      cuda_attribute(device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED) != 0;
  if (cuda_attribute(device, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED))
    properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  return properties;
}

size_t cuda_granularity(const cuda_device_t *device) {
  size_t granularity = 0;
  if (!cuda_attribute(device, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) ||
      cu.MemGetAllocationGranularity(&granularity, &device->chunk_properties,
                                     CU_MEM_ALLOC_GRANULARITY_RECOMMENDED) != CUDA_SUCCESS)
    return 0;
  return granularity;
}

ol_plugin_status_t cuda_reserve_addresses(void *device, size_t size, void **address) {
  CUdeviceptr start = 0;
  CUresult result = CUDA_CALL_RELAXED(device, cu.MemAddressReserve(&start, size, 0, 0, 0));
  if (result == CUDA_SUCCESS)
    *address = cuda_pointer(start);
  return cuda_check(result, "cuMemAddressReserve");
}

ol_plugin_status_t cuda_free_addresses(void *device, void *address, size_t size) {
  return cuda_check_release(
      CUDA_CALL_RELAXED(device, cu.MemAddressFree(cuda_address(address), size)),
      "cuMemAddressFree");
}

ol_plugin_status_t cuda_create_chunk(void *device, size_t size, uint64_t *chunk) {
  const CUmemAllocationProp *properties = &((cuda_device_t *)device)->chunk_properties;
  CUmemGenericAllocationHandle handle = 0;
  CUresult result = CUDA_CALL_RELAXED(device, cu.MemCreate(&handle, size, properties, 0));
  if (result == CUDA_SUCCESS)
    *chunk = handle;
  return cuda_check(result, "cuMemCreate");
}

ol_plugin_status_t cuda_destroy_chunk(void *device, uint64_t chunk, size_t size) {
  (void)size;
  return cuda_check_release(CUDA_CALL_RELAXED(device, cu.MemRelease(chunk)), "cuMemRelease");
}

/* A peer may be refused though it can reach the device, as when the bus has too many. Then each is
 * asked by itself, and only the owner must succeed. */
static CUresult grant(const cuda_device_t *device, CUdeviceptr address, size_t size) {
  CUresult result = cu.MemSetAccess(address, size, device->accessors, device->num_accessors);
  if (result == CUDA_SUCCESS || device->num_accessors == 1)
    return result;
  for (size_t i = 0; i < device->num_accessors; i++) {
    CUresult answer = cu.MemSetAccess(address, size, &device->accessors[i], 1);
    if (device->accessors[i].location.id == device->ordinal)
      result = answer;
  }
  return result;
}

static CUresult map_and_grant(const cuda_device_t *device, CUdeviceptr address, size_t size,
                              uint64_t chunk, const char **step) {
  CUresult result = cu.MemMap(address, size, 0, chunk, 0);
  if (result != CUDA_SUCCESS)
    return result;
  *step = "cuMemSetAccess";
  result = grant(device, address, size);
  if (result != CUDA_SUCCESS)
    cu.MemUnmap(address, size);
  return result;
}

ol_plugin_status_t cuda_map(void *device, void *address, size_t size, uint64_t chunk) {
  const char *step = "cuMemMap";
  CUresult result =
      CUDA_CALL_RELAXED(device, map_and_grant(device, cuda_address(address), size, chunk, &step));
  return cuda_check(result, step);
}

ol_plugin_status_t cuda_unmap(void *device, void *address, size_t size) {
  return cuda_check_release(CUDA_CALL_RELAXED(device, cu.MemUnmap(cuda_address(address), size)),
                            "cuMemUnmap");
}
