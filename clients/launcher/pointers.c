#include "pointers.h"

#include "blocks.h"
#include "plugin_driver.h"

#include <stdio.h>

/* CUDA 12.1 added it. */
#define CONTEXT_SYNCS_COPIES 0x80U

/* An IPC handle names one of the driver's allocations, and its users send an offset from the base
 * that they are told. So a handle is given only for a block that starts such an allocation, and
 * the driver's own answers then stand. */
static bool can_be_shared(const block_t *block) {
  return block->kind == DEVICE_ALLOCATION && plugin_owns(block->base);
}

static bool find_disguised(CUdeviceptr address, block_t *block) {
  return blocks_find(address, block) && !can_be_shared(block);
}

bool pointer_is_served(const void *address) {
  block_t block;
  return blocks_find((uintptr_t)address, &block);
}

bool pointer_overruns(CUdeviceptr start, size_t count, size_t unit) {
  block_t block;
  return blocks_find(start, &block) && count > (block.base + block.size - start) / unit;
}

CUresult pointer_get_range(CUdeviceptr *base, size_t *size, CUdeviceptr address) {
  CUresult result = driver.MemGetAddressRange_v2(base, size, address);
  block_t block;
  if (result != CUDA_SUCCESS || !find_disguised(address, &block))
    return result;
  if (base)
    *base = block.base;
  if (size)
    *size = block.size;
  return CUDA_SUCCESS;
}

/* Callers keep the driver's booleans in types of any width, and x86-64 and AArch64 are both
 * little-endian. So the lowest byte alone is corrected. */
static void correct(const block_t *block, CUpointer_attribute which, void *value) {
  switch (which) {
  case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
    *(CUdeviceptr *)value = block->base;
    break;
  case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
    *(size_t *)value = block->size;
    break;
  case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    *(uint64_t *)value = block->id;
    break;
  case CU_POINTER_ATTRIBUTE_CONTEXT:
    *(CUcontext *)value = block->kind == ORDERED_ALLOCATION ? NULL : block->gpu->context;
    break;
  case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
    if (block->kind == ORDERED_ALLOCATION)
      driver.DeviceGetDefaultMemPool(value, (CUdevice)(block->gpu - gpus));
    break;
  case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
    *(uint8_t *)value = block->syncs_copies;
    break;
  case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
  case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
    *(uint8_t *)value = 0;
    break;
  default:
    break;
  }
}

CUresult pointer_correct_attributes(CUresult result, unsigned count,
                                    const CUpointer_attribute *which, void **values,
                                    CUdeviceptr address) {
  block_t block;
  if (result == CUDA_SUCCESS && find_disguised(address, &block))
    for (unsigned i = 0; i < count; i++)
      correct(&block, which[i], values[i]);
  return result;
}

/* Mapped memory takes the attribute only from its context. */
static CUresult sync_all_copies(CUcontext context) {
  if (!driver.CtxSetFlags)
    return CUDA_ERROR_NOT_SUPPORTED;
  CUresult result = driver.CtxPushCurrent_v2(context);
  if (result != CUDA_SUCCESS)
    return result;
  unsigned flags = 0;
  result = driver.CtxGetFlags(&flags);
  if (result == CUDA_SUCCESS)
    result = driver.CtxSetFlags(flags | CONTEXT_SYNCS_COPIES);
  driver.CtxPopCurrent_v2(&context);
  return result;
}

/* The driver's attribute is never cleared, as the block's neighbours may have asked for it. */
CUresult pointer_set_attribute(const void *value, CUpointer_attribute which, CUdeviceptr address) {
  block_t block;
  if (which != CU_POINTER_ATTRIBUTE_SYNC_MEMOPS || !value || !find_disguised(address, &block))
    return driver.PointerSetAttribute(value, which, address);
  block.syncs_copies = *(const uint8_t *)value;
  CUresult result =
      block.syncs_copies ? driver.PointerSetAttribute(value, which, address) : CUDA_SUCCESS;
  if (result == CUDA_ERROR_NOT_SUPPORTED)
    result = sync_all_copies(block.gpu->context);
  if (result == CUDA_SUCCESS)
    blocks_update(&block);
  return result;
}

CUresult pointer_get_host_flags(unsigned *flags, void *address) {
  block_t block;
  if (!flags || !blocks_find((uintptr_t)address, &block) || block.kind != PINNED_ALLOCATION)
    return driver.MemHostGetFlags(flags, address);
  /* With unified addressing the driver maps all pinned memory, asked or not. */
  *flags = block.host_flags | CU_MEMHOSTALLOC_DEVICEMAP;
  return CUDA_SUCCESS;
}

CUresult pointer_get_ipc_handle(CUipcMemHandle *handle, CUdeviceptr address) {
  static atomic_flag explained = ATOMIC_FLAG_INIT;
  block_t block;
  if (!find_disguised(address, &block))
    return driver.IpcGetMemHandle(handle, address);
  if (block.kind != DEVICE_ALLOCATION)
    return CUDA_ERROR_INVALID_VALUE;
  if (!atomic_flag_test_and_set(&explained))
    (void)fputs("olmem: the program asked for a CUDA IPC handle, which pooled memory cannot give. "
                "Start it with 'olmem run --ipc', and without --check.\n",
                stderr);
  return CUDA_ERROR_NOT_SUPPORTED;
}
