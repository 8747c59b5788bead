/* What the driver knows of each allocation, and the questions that a program can ask of it. */
#include "standin.h"

#include <search.h>
#include <stdlib.h>
#include <sys/queue.h>

typedef struct allocation {
  void *address;
  olm_sim_kind kind;
  CUcontext context;
  unsigned flags;
  bool syncs_copies;
  LIST_ENTRY(allocation) link;
} allocation_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards both, and every allocation */
static void *tree;
static LIST_HEAD(, allocation) all = LIST_HEAD_INITIALIZER(all);

static int compare(const void *left, const void *right) {
  uintptr_t a = (uintptr_t)((const allocation_t *)left)->address;
  uintptr_t b = (uintptr_t)((const allocation_t *)right)->address;
  return (a > b) - (a < b);
}

/* For the next two, the lock is held. */

static allocation_t *find(void *address) {
  allocation_t **node = tfind(&(allocation_t){.address = address}, &tree, compare);
  return node ? *node : NULL;
}

static void drop(allocation_t *allocation) {
  tdelete(allocation, &tree, compare);
  LIST_REMOVE(allocation, link);
  free(allocation);
}

void allocation_note(olm_sim_kind kind, void *address) {
  allocation_t *allocation = malloc(sizeof *allocation);
  if (!allocation)
    crash("out of host memory");
  *allocation = (allocation_t){.address = address, .kind = kind, .context = current_context()};
  pthread_mutex_lock(&lock);
  tsearch(allocation, &tree, compare);
  LIST_INSERT_HEAD(&all, allocation, link);
  pthread_mutex_unlock(&lock);
}

void allocation_set_flags(void *address, unsigned flags) {
  pthread_mutex_lock(&lock);
  find(address)->flags = flags;
  pthread_mutex_unlock(&lock);
}

void allocation_forget(olm_sim_kind kind, void *address) {
  pthread_mutex_lock(&lock);
  allocation_t *allocation = find(address);
  if (allocation && allocation->kind == kind)
    drop(allocation);
  pthread_mutex_unlock(&lock);
}

/* They go on counting as live objects, so that a test finds whoever left them. */
void allocations_release(CUcontext context) {
  pthread_mutex_lock(&lock);
  for (allocation_t *allocation = LIST_FIRST(&all), *next; allocation; allocation = next) {
    next = LIST_NEXT(allocation, link);
    if (allocation->context == context) {
      olm_sim_memory_release(machine, allocation->kind, allocation->address);
      live_handles++;
      drop(allocation);
    }
  }
  pthread_mutex_unlock(&lock);
}

/* Other memory than a plain allocation has a description of zeros. */
static CUresult describe(CUdeviceptr address, olm_sim_range *range, allocation_t *description) {
  REQUIRE(olm_sim_memory_find(machine, pointer_of(address), range) &&
          range->kind != OLM_SIM_RESERVED);
  pthread_mutex_lock(&lock);
  const allocation_t *allocation = find(range->base);
  *description = allocation ? *allocation : (allocation_t){0};
  pthread_mutex_unlock(&lock);
  return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange(CUdeviceptr *pbase, size_t *psize, CUdeviceptr dptr) {
  BEGIN(USUAL);
  olm_sim_range range;
  if (describe(dptr, &range, &(allocation_t){0}) != CUDA_SUCCESS)
    return CUDA_ERROR_NOT_FOUND;
  if (pbase)
    *pbase = (uintptr_t)range.base;
  if (psize)
    *psize = range.size;
  return CUDA_SUCCESS;
}

CUresult cuMemHostGetFlags(unsigned *pFlags, void *p) {
  BEGIN(USUAL);
  olm_sim_range range;
  allocation_t allocation;
  TRY(describe((uintptr_t)p, &range, &allocation));
  REQUIRE(range.kind == OLM_SIM_HOST);
  *pFlags = allocation.flags;
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr) {
  BEGIN(ANY_TIME);
  olm_sim_range range;
  allocation_t allocation;
  TRY(describe(ptr, &range, &allocation));
  bool on_host = range.kind == OLM_SIM_HOST || range.kind == OLM_SIM_REGISTERED;
  switch (attribute) {
  case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
    *(unsigned *)data = on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    return CUDA_SUCCESS;
  case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
    *(int *)data = (int)range.device;
    return CUDA_SUCCESS;
  case CU_POINTER_ATTRIBUTE_IS_MANAGED:
    *(unsigned *)data = range.kind == OLM_SIM_MANAGED;
    return CUDA_SUCCESS;
  case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
    *(unsigned *)data = range.kind == OLM_SIM_DEVICE ||
                        (range.kind == OLM_SIM_MAPPED && flags_of(range.storage) & RDMA_CAPABLE);
    return CUDA_SUCCESS;
  case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
    *(unsigned *)data = allocation.syncs_copies;
    return CUDA_SUCCESS;
  case CU_POINTER_ATTRIBUTE_CONTEXT:
    *(CUcontext *)data = allocation.context;
    return CUDA_SUCCESS;
  case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    *(uint64_t *)data = range.storage;
    return CUDA_SUCCESS;
  case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
    *(uint64_t *)data = (uintptr_t)range.base;
    return CUDA_SUCCESS;
  case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
    *(uint64_t *)data = range.size;
    return CUDA_SUCCESS;
  default:
    return CUDA_ERROR_INVALID_VALUE;
  }
}

/* An address that is unknown is no error here, and its values are left alone. */
CUresult cuPointerGetAttributes(unsigned numAttributes, CUpointer_attribute *attributes,
                                void **data, CUdeviceptr ptr) {
  BEGIN(ANY_TIME);
  for (unsigned i = 0; i < numAttributes; i++)
    cuPointerGetAttribute(data[i], attributes[i], ptr);
  return CUDA_SUCCESS;
}

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute, CUdeviceptr ptr) {
  BEGIN(ANY_TIME);
  olm_sim_range range;
  REQUIRE(attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
  TRY(describe(ptr, &range, &(allocation_t){0}));
  pthread_mutex_lock(&lock);
  allocation_t *allocation = find(range.base);
  if (allocation)
    allocation->syncs_copies = *(const unsigned *)value;
  pthread_mutex_unlock(&lock);
  return allocation ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}
