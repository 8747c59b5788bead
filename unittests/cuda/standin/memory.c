/* Allocation, registration and virtual memory. */
#include "standin.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>

/* The devices that may touch one mapping. */
typedef struct grant {
  uintptr_t address;
  unsigned devices;
} grant_t;

static pthread_mutex_t grant_lock = PTHREAD_MUTEX_INITIALIZER;
static void *grants; /* grant_lock; a tsearch tree with one node for each mapping */

static int compare_grants(const void *left, const void *right) {
  uintptr_t a = ((const grant_t *)left)->address;
  uintptr_t b = ((const grant_t *)right)->address;
  return (a > b) - (a < b);
}

/* Adds devices to those of a mapping, and returns them all. */
static unsigned grant_devices(const void *mapping, unsigned devices) {
  pthread_mutex_lock(&grant_lock);
  grant_t **found = tfind(&(grant_t){.address = (uintptr_t)mapping}, &grants, compare_grants);
  unsigned all = found ? (*found)->devices |= devices : 0;
  pthread_mutex_unlock(&grant_lock);
  return all;
}

static void grant_open(CUdeviceptr mapping) {
  grant_t *grant = malloc(sizeof *grant);
  if (!grant)
    crash("out of host memory");
  *grant = (grant_t){.address = mapping};
  pthread_mutex_lock(&grant_lock);
  tsearch(grant, &grants, compare_grants);
  pthread_mutex_unlock(&grant_lock);
}

static void grant_close(CUdeviceptr mapping) {
  pthread_mutex_lock(&grant_lock);
  grant_t *grant = *(grant_t **)tfind(&(grant_t){.address = mapping}, &grants, compare_grants);
  tdelete(grant, &grants, compare_grants);
  pthread_mutex_unlock(&grant_lock);
  free(grant);
}

/* What was asked for at the creation of the chunk with each handle. They are numbered in order, and
 * the table wraps round only after a million. */
static _Atomic uint8_t chunk_flags[1 << 20];

static void set_flags(uint64_t chunk, unsigned flags) {
  chunk_flags[chunk % sizeof chunk_flags] = (uint8_t)flags;
}

unsigned flags_of(uint64_t chunk) {
  return chunk_flags[chunk % sizeof chunk_flags];
}

static bool find(CUdeviceptr address, olm_sim_range *range) {
  return olm_sim_memory_find(machine, pointer_of(address), range);
}

static CUdeviceptr end_of(const olm_sim_range *range) {
  return (uintptr_t)range->base + range->size;
}

CUresult locate(CUdeviceptr address, size_t size, place_t *place) {
  olm_sim_range range;
  if (!find(address, &range)) {
    REQUIRE(address && !olm_sim_memory_is_device_address(machine, pointer_of(address)));
    REQUIRE(!find(address + size - 1, &range));
    *place = PAGEABLE;
    return CUDA_SUCCESS;
  }
  while (range.kind == OLM_SIM_MAPPED) {
    REQUIRE(grant_devices(range.base, 0) & 1U << current_context()->device);
    if (address + size <= end_of(&range))
      break;
    REQUIRE(find(end_of(&range), &range));
  }
  REQUIRE(range.kind != OLM_SIM_RESERVED && address + size <= end_of(&range));
  *place = range.kind == OLM_SIM_HOST || range.kind == OLM_SIM_REGISTERED ? PINNED : ON_DEVICE;
  return CUDA_SUCCESS;
}

int can_touch(CUdeviceptr address) {
  place_t place;
  olm_sim_range range;
  return locate(address, 1, &place) == CUDA_SUCCESS && find(address, &range) &&
         (range.kind != OLM_SIM_DEVICE || peer_is_enabled(current_context()->device, range.device));
}

/* ---- Plain memory ---- */

/* Whole pages are aligned as the real driver's are; the rest to the documented 256 bytes only. */
static CUresult allocate(olm_sim_kind kind, size_t size, CUdeviceptr *address) {
  REQUIRE(size > 0);
  void *memory = NULL;
  bool large = size >= GRANULARITY;
  TRY(result_of(olm_sim_memory_allocate(machine, current_context()->device, kind, size,
                                        large ? GRANULARITY : 512, large ? 0 : 256, &memory)));
  *address = (uintptr_t)memory;
  allocation_note(kind, memory);
  return CUDA_SUCCESS;
}

/* Waits for the device first. A lost device lets go too, so that leak checks stay meaningful. */
static CUresult release(olm_sim_kind kind, void *address) {
  CUcontext context = current_context();
  context->releases++;
  olm_sim_device_drain(machine, context->device);
  context->releases--;
  allocation_forget(kind, address);
  TRY(result_of(olm_sim_memory_release(machine, kind, address)));
  return context->sticky_error;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize) {
  BEGIN(USUAL | UNSAFE);
  return allocate(OLM_SIM_DEVICE, bytesize, dptr);
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned flags) {
  BEGIN(USUAL | UNSAFE);
  REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
  return allocate(OLM_SIM_MANAGED, bytesize, dptr);
}

CUresult cuMemFree(CUdeviceptr dptr) {
  BEGIN(IN_CONTEXT | UNSAFE);
  olm_sim_range range;
  REQUIRE(find(dptr, &range) && range.device == current_context()->device);
  return release(range.kind == OLM_SIM_MANAGED ? OLM_SIM_MANAGED : OLM_SIM_DEVICE,
                 pointer_of(dptr));
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags) {
  BEGIN(USUAL | UNSAFE);
  CUdeviceptr address = 0;
  TRY(allocate(OLM_SIM_HOST, bytesize, &address));
  *pp = pointer_of(address);
  allocation_set_flags(*pp, Flags | CU_MEMHOSTALLOC_DEVICEMAP);
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *p) {
  BEGIN(IN_CONTEXT | UNSAFE);
  return release(OLM_SIM_HOST, p);
}

CUresult cuMemGetInfo(size_t *free, size_t *total) {
  BEGIN(USUAL);
  *free = CAPACITY - olm_sim_device_used_bytes(machine, current_context()->device);
  *total = CAPACITY;
  return CUDA_SUCCESS;
}

/* ---- Registration, by the byte as in the real driver ---- */

static bool is_read_only(const void *address) {
  FILE *maps = fopen("/proc/self/maps", "re");
  if (!maps)
    crash("cannot read /proc/self/maps");
  char *line = NULL;
  size_t room = 0;
  bool read_only = false;
  while (getline(&line, &room, maps) > 0) {
    char *rest = NULL; /* START-END rw-p ... */
    uintptr_t start = strtoull(line, &rest, 16);
    if ((uintptr_t)address - start < strtoull(rest + 1, &rest, 16) - start)
      read_only = rest[2] != 'w';
  }
  free(line);
  fclose(maps);
  return read_only;
}

CUresult cuMemHostRegister(void *p, size_t bytesize, unsigned Flags) {
  BEGIN(USUAL | UNSAFE);
  REQUIRE(Flags & CU_MEMHOSTREGISTER_READ_ONLY || !is_read_only(p));
  REQUIRE(p && bytesize > 0 && !olm_sim_memory_is_device_address(machine, p));
  olm_sim_status status = olm_sim_memory_register(machine, current_context()->device, p, bytesize);
  if (status == OLM_SIM_OK)
    allocation_note(OLM_SIM_REGISTERED, p);
  return status == OLM_SIM_INVALID ? CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED : result_of(status);
}

CUresult cuMemHostUnregister(void *p) {
  BEGIN(IN_CONTEXT | UNSAFE);
  olm_sim_range range;
  return find((uintptr_t)p, &range) ? release(OLM_SIM_REGISTERED, p)
                                    : CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *pdptr, void *p, unsigned Flags) {
  BEGIN(USUAL);
  place_t place;
  TRY(locate((uintptr_t)p, 1, &place));
  REQUIRE(Flags == 0 && place == PINNED);
  *pdptr = (uintptr_t)p;
  return CUDA_SUCCESS;
}

/* ---- Virtual memory. None of it waits for the device. ---- */

static bool is_device(CUmemLocation location) {
  return location.type == CU_MEM_LOCATION_TYPE_DEVICE && location.id >= 0 && location.id < DEVICES;
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *prop,
                                       CUmemAllocationGranularity_flags option) {
  BEGIN(ANY_TIME);
  (void)option;
  REQUIRE(is_device(prop->location));
  *granularity = GRANULARITY;
  return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr,
                             unsigned long long flags) {
  BEGIN(USUAL | UNSAFE);
  REQUIRE(addr == 0 && flags == 0);
  void *start = NULL;
  TRY(result_of(
      olm_sim_memory_reserve(machine, current_context()->device, size, alignment, &start)));
  *ptr = (uintptr_t)start;
  return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr ptr, size_t size) {
  BEGIN(IN_CONTEXT | UNSAFE);
  olm_sim_range range;
  REQUIRE(find(ptr, &range) && range.size == size);
  return result_of(olm_sim_memory_release(machine, OLM_SIM_RESERVED, pointer_of(ptr)));
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *prop, unsigned long long flags) {
  BEGIN(USUAL | UNSAFE);
  REQUIRE(flags == 0 && prop->type == CU_MEM_ALLOCATION_TYPE_PINNED && is_device(prop->location));
  uint64_t chunk = 0;
  TRY(result_of(olm_sim_chunk_create(machine, (uint32_t)prop->location.id, size, &chunk)));
  set_flags(chunk,
            (prop->allocFlags.gpuDirectRDMACapable ? RDMA_CAPABLE : 0U) |
                (prop->requestedHandleTypes & CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR ? EXPORTABLE
                                                                                       : 0U));
  *handle = chunk;
  return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  BEGIN(IN_CONTEXT | UNSAFE);
  return result_of(olm_sim_chunk_destroy(machine, handle));
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
  BEGIN(USUAL | UNSAFE);
  REQUIRE(offset == 0 && flags == 0);
  TRY(result_of(olm_sim_chunk_map(machine, pointer_of(ptr), size, handle)));
  grant_open(ptr);
  return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size) {
  BEGIN(IN_CONTEXT | UNSAFE);
  TRY(result_of(olm_sim_chunk_unmap(machine, pointer_of(ptr), size)));
  grant_close(ptr);
  return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count) {
  BEGIN(USUAL | UNSAFE);
  olm_sim_range range;
  REQUIRE(find(ptr, &range) && range.kind == OLM_SIM_MAPPED);
  REQUIRE(range.base == pointer_of(ptr) && range.size == size && count > 0);
  for (size_t i = 0; i < count; i++) {
    REQUIRE(is_device(desc[i].location) && desc[i].flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    if (peer_is_refused((uint32_t)desc[i].location.id, range.device))
      return CUDA_ERROR_TOO_MANY_PEERS;
    grant_devices(range.base, 1U << desc[i].location.id);
  }
  return CUDA_SUCCESS;
}
