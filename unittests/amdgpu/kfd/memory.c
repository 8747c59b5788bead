/* The GPUs' address space: what lies where, and which GPU was granted it. */
#include "internal.h"
#include "shared_pages.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

enum { PAGE = 4096, HUGE_PAGE = 2 << 20 };

typedef enum kind_t {
  KIND_SYSTEM,     /* one address for the CPU and the GPUs */
  KIND_DEVICE,     /* the CPU faults at the GPUs' address */
  KIND_REGISTERED, /* the caller's pages, at an alias on which the CPU faults */
  KIND_SHARED,     /* the caller's pages, at their own address */
  KIND_IMPORTED,   /* another process's device memory */
} kind_t;

typedef struct range_t {
  LIST_ENTRY(range_t) link;
  kind_t kind;
  char *address; /* as the GPUs know it */
  char *bytes;   /* where the contents are */
  uint64_t size;
  uint32_t owner;
  HsaMemFlags flags;
  uint32_t granted_count;
  uint32_t granted[FAKE_KFD_GPU_COUNT];
  bool is_exported;
  int file; /* if it is */
} range_t;

pthread_rwlock_t kfd_contents_lock = PTHREAD_RWLOCK_INITIALIZER;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, range_t) ranges;     /* lock; newest first */
static uint64_t in_use[KFD_NODE_COUNT]; /* lock; bytes of device memory */
static atomic_bool refusing_grants;     /* sequentially consistent */

void fake_kfd_refuse_grants(bool refuse) {
  refusing_grants = refuse;
}

static char *map_pages(uint64_t size, int protection) {
  void *pages = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return pages == MAP_FAILED ? NULL : pages;
}

/* The runtime shares a small allocation only if the block around it is aligned like this. */
static char *reserve_addresses(uint64_t size) {
  char *pages = map_pages(size + HUGE_PAGE, PROT_NONE);
  if (!pages)
    return NULL;
  size_t before = -(uintptr_t)pages % HUGE_PAGE;
  munmap(pages, before);
  munmap(pages + before + size, HUGE_PAGE - before);
  return pages + before;
}

static bool holds(const char *start, uint64_t size, const void *address) {
  return (uintptr_t)address - (uintptr_t)start < size;
}

static range_t *find_by_gpu_address(const void *address) {
  range_t *range;
  LIST_FOREACH(range, &ranges, link) {
    if (holds(range->address, range->size, address))
      return range;
  }
  return NULL;
}

/* The driver's calls take a registration's host address too, and do not know shared ranges. */
static range_t *find_object(const void *address) {
  range_t *range;
  LIST_FOREACH(range, &ranges, link) {
    if (range->kind == KIND_REGISTERED && holds(range->bytes, range->size, address))
      return range;
  }
  range = find_by_gpu_address(address);
  return range && range->kind != KIND_SHARED ? range : NULL;
}

static void remove_range(range_t *range) {
  LIST_REMOVE(range, link);
  free(range);
}

/* The kernel sees a shared range being unmapped. Here it ends when its addresses are used again. */
static range_t *add_range(range_t contents) {
  for (range_t *old = LIST_FIRST(&ranges), *next; old; old = next) {
    next = LIST_NEXT(old, link);
    if (old->kind == KIND_SHARED && (holds(old->address, old->size, contents.address) ||
                                     holds(contents.address, contents.size, old->address)))
      remove_range(old);
  }
  range_t *range = malloc(sizeof *range);
  if (!range)
    kfd_die("fake KFD: out of host memory");
  *range = contents;
  LIST_INSERT_HEAD(&ranges, range, link);
  return range;
}

static bool is_granted(const range_t *range, uint32_t node) {
  for (uint32_t i = 0; i < range->granted_count; i++)
    if (range->granted[i] == node)
      return true;
  return false;
}

static void grant(range_t *range, uint32_t node) {
  if (!is_granted(range, node))
    range->granted[range->granted_count++] = node;
}

void *kfd_translate(uint32_t node, uint64_t address, uint64_t size) {
  pthread_mutex_lock(&lock);
  const range_t *range = find_by_gpu_address(kfd_pointer(address));
  uint64_t offset = range ? address - (uintptr_t)range->address : 0;
  if (!range || size > range->size - offset || !is_granted(range, node))
    kfd_die(FAKE_KFD_FAULT ": node %u was not granted %" PRIu64 " bytes at 0x%" PRIx64, node, size,
            address);
  void *bytes = range->bytes + offset;
  pthread_mutex_unlock(&lock);
  return bytes;
}

/* All zeros if there is none. */
static range_t copy_range_at(uint64_t address) {
  pthread_mutex_lock(&lock);
  const range_t *range = find_by_gpu_address(kfd_pointer(address));
  range_t copy = range ? *range : (range_t){0};
  pthread_mutex_unlock(&lock);
  return copy;
}

bool kfd_is_device_memory(uint64_t address) {
  return copy_range_at(address).kind == KIND_DEVICE;
}

bool kfd_is_uncached(uint64_t address) {
  return copy_range_at(address).flags.ui32.Uncached;
}

static uint64_t device_bytes(const range_t *range) {
  return range->kind == KIND_DEVICE && !range->flags.ui32.Scratch ? range->size : 0;
}

static void unmap_allocation(const range_t *range) {
  if (range->bytes)
    munmap(range->bytes, range->size);
  if (range->address && range->address != range->bytes)
    munmap(range->address, range->size);
  if (range->is_exported)
    close(range->file);
}

HSAKMT_STATUS hsaKmtAllocMemory(HSAuint32 PreferredNode, HSAuint64 SizeInBytes,
                                HsaMemFlags MemFlags, void **MemoryAddress) {
  range_t range = {.kind = PreferredNode == KFD_CPU_NODE ? KIND_SYSTEM : KIND_DEVICE,
                   .bytes = map_pages(SizeInBytes, PROT_READ | PROT_WRITE),
                   .size = SizeInBytes,
                   .owner = PreferredNode,
                   .flags = MemFlags};
  range.address = range.kind == KIND_SYSTEM ? range.bytes : reserve_addresses(SizeInBytes);

  pthread_mutex_lock(&lock);
  bool fits = range.bytes && range.address &&
              device_bytes(&range) <= FAKE_KFD_GPU_BYTES - in_use[PreferredNode];
  if (fits) {
    in_use[PreferredNode] += device_bytes(&range);
    kfd_counters.allocations++;
    *MemoryAddress = add_range(range)->address;
  } else {
    unmap_allocation(&range);
  }
  pthread_mutex_unlock(&lock);
  return fits ? HSAKMT_STATUS_SUCCESS : HSAKMT_STATUS_NO_MEMORY;
}

/* From ROCm 5.3 on. */
HSAKMT_STATUS hsaKmtAvailableMemory(HSAuint32 Node, HSAuint64 *AvailableBytes) {
  pthread_mutex_lock(&lock);
  *AvailableBytes = FAKE_KFD_GPU_BYTES - in_use[Node];
  pthread_mutex_unlock(&lock);
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtFreeMemory(void *MemoryAddress, HSAuint64 SizeInBytes) {
  (void)SizeInBytes;
  pthread_mutex_lock(&lock);
  range_t *range = find_by_gpu_address(MemoryAddress);
  if (!range || range->address != MemoryAddress ||
      (range->kind != KIND_SYSTEM && range->kind != KIND_DEVICE))
    kfd_die("fake KFD: %p is freed but was not allocated", MemoryAddress);
  in_use[range->owner] -= device_bytes(range);
  kfd_counters.allocations--;
  unmap_allocation(range);
  remove_range(range);
  pthread_mutex_unlock(&lock);
  return HSAKMT_STATUS_SUCCESS;
}

static size_t page_offset(const void *address) {
  return (uintptr_t)address % PAGE;
}

static bool is_mapped(char *address, uint64_t size) {
  return msync(address - page_offset(address), page_offset(address) + size, MS_ASYNC) == 0;
}

static bool is_allocation(const void *address) {
  pthread_mutex_lock(&lock);
  const range_t *range = find_by_gpu_address(address);
  bool found = range && range->kind == KIND_SYSTEM && range->address == address;
  pthread_mutex_unlock(&lock);
  return found;
}

HSAKMT_STATUS hsaKmtRegisterMemoryWithFlags(void *MemoryAddress, HSAuint64 MemorySizeInBytes,
                                            HsaMemFlags MemFlags) {
  if (is_allocation(MemoryAddress))
    kfd_die("fake KFD: %p is locked, and its unlock would take its owner's grants", MemoryAddress);
  size_t offset = page_offset(MemoryAddress);
  char *alias = is_mapped(MemoryAddress, MemorySizeInBytes)
                    ? map_pages(offset + MemorySizeInBytes, PROT_NONE)
                    : NULL;
  if (!alias)
    return HSAKMT_STATUS_ERROR;
  pthread_mutex_lock(&lock);
  add_range((range_t){.kind = KIND_REGISTERED,
                      .address = alias + offset,
                      .bytes = MemoryAddress,
                      .size = MemorySizeInBytes,
                      .flags = MemFlags});
  kfd_counters.registrations++;
  pthread_mutex_unlock(&lock);
  return HSAKMT_STATUS_SUCCESS;
}

/* The runtime keeps the last two words of a handle for itself. */
enum { HANDLE_WORD_OF_OWNER = 5 };

HSAKMT_STATUS hsaKmtShareMemory(void *MemoryAddress, HSAuint64 SizeInBytes,
                                HsaSharedMemoryHandle *SharedMemoryHandle) {
  pthread_rwlock_wrlock(&kfd_contents_lock);
  pthread_mutex_lock(&lock);
  range_t *range = find_by_gpu_address(MemoryAddress);
  if (!range || range->kind != KIND_DEVICE || range->address != MemoryAddress ||
      range->size != SizeInBytes)
    kfd_die("fake KFD: %p is shared but is no allocation of device memory", MemoryAddress);
  if (!range->is_exported)
    range->file = olm_sim_pages_share(range->bytes, range->size);
  range->is_exported = range->file >= 0;
  olm_sim_file_name name = olm_sim_file_name_of(range->file);
  uint32_t owner = range->owner;
  pthread_mutex_unlock(&lock);
  pthread_rwlock_unlock(&kfd_contents_lock);
  memset(SharedMemoryHandle, 0, sizeof *SharedMemoryHandle);
  memcpy(SharedMemoryHandle, &name, sizeof name);
  (*SharedMemoryHandle)[HANDLE_WORD_OF_OWNER] = owner;
  return name.descriptor >= 0 ? HSAKMT_STATUS_SUCCESS : HSAKMT_STATUS_NO_MEMORY;
}

HSAKMT_STATUS hsaKmtRegisterSharedHandleToNodes(const HsaSharedMemoryHandle *SharedMemoryHandle,
                                                void **MemoryAddress, HSAuint64 *SizeInBytes,
                                                HSAuint64 NumberOfNodes, HSAuint32 *NodeArray) {
  (void)NumberOfNodes;
  (void)NodeArray;
  olm_sim_file_name name;
  memcpy(&name, SharedMemoryHandle, sizeof name);
  int file = olm_sim_file_open(name);
  if (file < 0)
    return HSAKMT_STATUS_INVALID_HANDLE;
  range_t range = {.kind = KIND_IMPORTED, .owner = (*SharedMemoryHandle)[HANDLE_WORD_OF_OWNER]};
  range.bytes = olm_sim_pages_map(file, &range.size);
  close(file);
  range.address = reserve_addresses(range.size);
  if (!range.bytes || !range.address)
    kfd_die("fake KFD: cannot map the memory of another process");
  pthread_mutex_lock(&lock);
  add_range(range);
  kfd_counters.registrations++;
  pthread_mutex_unlock(&lock);
  *MemoryAddress = range.address;
  *SizeInBytes = range.size;
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtRegisterSharedHandle(const HsaSharedMemoryHandle *SharedMemoryHandle,
                                         void **MemoryAddress, HSAuint64 *SizeInBytes) {
  return hsaKmtRegisterSharedHandleToNodes(SharedMemoryHandle, MemoryAddress, SizeInBytes, 0, NULL);
}

HSAKMT_STATUS hsaKmtDeregisterMemory(void *MemoryAddress) {
  pthread_mutex_lock(&lock);
  range_t *range = find_object(MemoryAddress);
  bool imported = range && range->kind == KIND_IMPORTED && range->address == MemoryAddress;
  /* The runtime drops this call's status, so a mistake would pass unseen. */
  if (!imported && (!range || range->kind != KIND_REGISTERED || range->bytes != MemoryAddress))
    kfd_die("fake KFD: %p is unlocked but was not locked", MemoryAddress);
  size_t offset = page_offset(range->address);
  if (imported)
    unmap_allocation(range);
  else
    munmap(range->address - offset, offset + range->size);
  remove_range(range);
  kfd_counters.registrations--;
  pthread_mutex_unlock(&lock);
  return HSAKMT_STATUS_SUCCESS;
}

/* The list replaces the earlier one. */
HSAKMT_STATUS hsaKmtMapMemoryToGPUNodes(void *MemoryAddress, HSAuint64 MemorySizeInBytes,
                                        HSAuint64 *AlternateVAGPU, HsaMemMapFlags MemMapFlags,
                                        HSAuint64 NumberOfNodes, HSAuint32 *NodeArray) {
  (void)MemorySizeInBytes;
  (void)MemMapFlags;
  if (refusing_grants)
    return HSAKMT_STATUS_ERROR;
  pthread_mutex_lock(&lock);
  range_t *range = find_object(MemoryAddress);
  if (!range)
    kfd_die("fake KFD: %p is granted but unknown", MemoryAddress);
  range->granted_count = 0;
  for (uint64_t i = 0; i < NumberOfNodes; i++) {
    if (range->kind == KIND_DEVICE && NodeArray[i] != range->owner &&
        !kfd_are_linked(NodeArray[i], range->owner))
      kfd_die("fake KFD: node %u has no link to node %u", NodeArray[i], range->owner);
    grant(range, NodeArray[i]);
  }
  *AlternateVAGPU = (uintptr_t)range->address;
  pthread_mutex_unlock(&lock);
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtUnmapMemoryToGPU(void *MemoryAddress) {
  pthread_mutex_lock(&lock);
  range_t *range = find_object(MemoryAddress);
  if (range)
    range->granted_count = 0;
  pthread_mutex_unlock(&lock);
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtQueryPointerInfo(const void *Pointer, HsaPointerInfo *PointerInfo) {
  *PointerInfo = (HsaPointerInfo){.Type = HSA_POINTER_UNKNOWN};
  pthread_mutex_lock(&lock);
  const range_t *range = find_object(Pointer);
  if (range) {
    static const HSA_POINTER_TYPE types[] = {[KIND_SYSTEM] = HSA_POINTER_ALLOCATED,
                                             [KIND_DEVICE] = HSA_POINTER_ALLOCATED,
                                             [KIND_REGISTERED] = HSA_POINTER_REGISTERED_USER,
                                             [KIND_IMPORTED] = HSA_POINTER_REGISTERED_SHARED};
    bool registered = range->kind == KIND_REGISTERED;
    *PointerInfo = (HsaPointerInfo){.Type = types[range->kind],
                                    .Node = range->owner,
                                    .MemFlags = range->flags,
                                    .CPUAddress = registered ? range->bytes : range->address,
                                    .GPUAddress = (uintptr_t)range->address,
                                    .SizeInBytes = range->size,
                                    .NMappedNodes = range->granted_count,
                                    .MappedNodes = range->granted};
  }
  pthread_mutex_unlock(&lock);
  return range ? HSAKMT_STATUS_SUCCESS : HSAKMT_STATUS_ERROR;
}

static const range_t *find_shared(char *address, uint64_t size) {
  const range_t *range = find_by_gpu_address(address);
  return range && range->kind == KIND_SHARED &&
                 holds(range->address, range->size, address + size - 1)
             ? range
             : NULL;
}

static void prefetch(void *address, uint64_t size, uint32_t node) {
  if (!find_shared(address, size))
    kfd_die("fake KFD: %p is prefetched but is not shared virtual memory", address);
  kfd_counters.prefetch_node = node;
  kfd_counters.prefetches++;
}

HSAKMT_STATUS hsaKmtSVMSetAttr(void *start_addr, HSAuint64 size, unsigned int nattr,
                               HSA_SVM_ATTRIBUTE *attrs) {
  if (refusing_grants || !is_mapped(start_addr, size))
    return HSAKMT_STATUS_ERROR;
  pthread_mutex_lock(&lock);
  range_t *range = NULL;
  for (unsigned i = 0; i < nattr; i++) {
    if (attrs[i].type == HSA_SVM_ATTR_PREFETCH_LOC)
      prefetch(start_addr, size, attrs[i].value);
    if (attrs[i].type != HSA_SVM_ATTR_ACCESS)
      continue;
    if (!range)
      range = add_range(
          (range_t){.kind = KIND_SHARED, .address = start_addr, .bytes = start_addr, .size = size});
    grant(range, attrs[i].value);
  }
  pthread_mutex_unlock(&lock);
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtSVMGetAttr(void *start_addr, HSAuint64 size, unsigned int nattr,
                               HSA_SVM_ATTRIBUTE *attrs) {
  if (nattr != 1 || attrs->type != HSA_SVM_ATTR_ACCESS)
    return HSAKMT_STATUS_NOT_SUPPORTED;
  if (!is_mapped(start_addr, size))
    return HSAKMT_STATUS_ERROR;
  pthread_mutex_lock(&lock);
  const range_t *range = find_shared(start_addr, size);
  if (!range || !is_granted(range, attrs->value))
    attrs->type = HSA_SVM_ATTR_NO_ACCESS;
  pthread_mutex_unlock(&lock);
  return HSAKMT_STATUS_SUCCESS;
}
