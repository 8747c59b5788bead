/* Sharing memory with other processes. */
#include "shared_pages.h"
#include "standin.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

/* An allocation of another process, which one context has opened `count` times. */
typedef struct opened {
  LIST_ENTRY(opened) link;
  uint64_t inode;
  CUcontext context;
  void *address;
  unsigned count;
} opened_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, opened) all_opened; /* lock */

/* Like the real driver, it takes any address inside an allocation, and names the whole. */
CUresult cuIpcGetMemHandle(CUipcMemHandle *pHandle, CUdeviceptr dptr) {
  BEGIN(USUAL | UNSAFE);
  olm_sim_range range;
  REQUIRE(olm_sim_memory_find(machine, pointer_of(dptr), &range));
  int file = -1;
  TRY(result_of(olm_sim_memory_export(machine, range.base, &file)));
  olm_sim_file_name name = olm_sim_file_name_of(file);
  *pHandle = (CUipcMemHandle){{0}};
  memcpy(pHandle, &name, sizeof name);
  return CUDA_SUCCESS;
}

static opened_t *open_allocation(olm_sim_file_name name) {
  opened_t *opened;
  LIST_FOREACH(opened, &all_opened, link) {
    if (opened->inode == name.inode && opened->context == current_context())
      return opened;
  }
  int file = olm_sim_file_open(name);
  if (file < 0)
    return NULL;
  opened = malloc(sizeof *opened);
  if (!opened)
    crash("out of host memory");
  *opened = (opened_t){.inode = name.inode, .context = current_context()};
  if (olm_sim_memory_import(machine, current_context()->device, file, &opened->address))
    crash("cannot map an allocation of another process");
  close(file);
  LIST_INSERT_HEAD(&all_opened, opened, link);
  return opened;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *pdptr, CUipcMemHandle handle, unsigned Flags) {
  BEGIN(USUAL | UNSAFE);
  REQUIRE(Flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
  olm_sim_file_name name;
  memcpy(&name, &handle, sizeof name);
  if (name.process == getpid())
    return CUDA_ERROR_INVALID_CONTEXT;
  pthread_mutex_lock(&lock);
  opened_t *opened = open_allocation(name);
  if (opened) {
    opened->count++;
    *pdptr = (uintptr_t)opened->address;
  }
  pthread_mutex_unlock(&lock);
  return opened ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr dptr) {
  BEGIN(IN_CONTEXT | UNSAFE);
  olm_sim_device_drain(machine, current_context()->device);
  pthread_mutex_lock(&lock);
  opened_t *opened = LIST_FIRST(&all_opened);
  while (opened && opened->address != pointer_of(dptr))
    opened = LIST_NEXT(opened, link);
  bool found = opened != NULL;
  if (found && --opened->count == 0) {
    olm_sim_memory_release(machine, OLM_SIM_DEVICE, opened->address);
    LIST_REMOVE(opened, link);
    free(opened);
  }
  pthread_mutex_unlock(&lock);
  REQUIRE(found);
  return current_context()->sticky_error;
}

CUresult cuMemExportToShareableHandle(void *shareableHandle, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType handleType,
                                      unsigned long long flags) {
  BEGIN(USUAL | UNSAFE);
  REQUIRE(handleType == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && flags == 0);
  REQUIRE(flags_of(handle) & EXPORTABLE);
  int file = -1;
  TRY(result_of(olm_sim_chunk_export(machine, handle, &file)));
  *(int *)shareableHandle = fcntl(file, F_DUPFD_CLOEXEC, 0);
  return *(int *)shareableHandle < 0 ? CUDA_ERROR_OPERATING_SYSTEM : CUDA_SUCCESS;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *osHandle,
                                        CUmemAllocationHandleType shHandleType) {
  BEGIN(USUAL | UNSAFE);
  REQUIRE(shHandleType == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
  uint64_t chunk = 0;
  TRY(result_of(
      olm_sim_chunk_import(machine, current_context()->device, (int)(intptr_t)osHandle, &chunk)));
  *handle = chunk;
  return CUDA_SUCCESS;
}
