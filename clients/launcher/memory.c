#include "memory.h"

#include "blocks.h"
#include "captures.h"
#include "contexts.h"
#include "plugin_driver.h"
#include "settings.h"
#include "site.h"
#include "survivors.h"

#include <string.h>

static atomic_bool uses_driver_pool; /* relaxed: either answer is right for a call that races */

/* ---- Allocation ---- */

static ol_result_t borrow(gpu_t *gpu, CUstream stream, ol_queue_handle_t *queue) {
  if (!gpu->has_queues)
    gpu->has_queues = true;
  return olBorrowQueue(gpu_device(gpu), stream, queue);
}

static ol_result_t take_from_pool(const block_t *block, CUstream stream, void **base) {
  ol_alloc_type_t type =
      block->kind == PINNED_ALLOCATION ? OL_ALLOC_TYPE_HOST : OL_ALLOC_TYPE_DEVICE;
  /* The driver promises 256 bytes and gives the 512 that textures need. A whole allocation is
   * aligned as the driver left it, so that the block starts it. */
  bool is_whole = settings_of_process()->whole_allocations && type == OL_ALLOC_TYPE_DEVICE;
  size_t alignment = is_whole ? 256 : 512;
  if (block->kind != ORDERED_ALLOCATION)
    return olMemAllocAlignedWithCodeLoc(gpu_device(block->gpu), type, block->size, alignment, base,
                                        site_of_call());
  ol_queue_handle_t queue = NULL;
  ol_result_t error = borrow(block->gpu, stream, &queue);
  return error ? error
               : olMemAllocAsyncWithCodeLoc(queue, type, block->size, alignment, base,
                                            site_of_call());
}

/* Checking mode is worth more than that case, and reports such a block as a leak. */
static bool would_end_too_soon(const block_t *block) {
  const settings_t *settings = settings_of_process();
  return block->kind == ORDERED_ALLOCATION && !settings->check &&
         (settings->whole_allocations || !plugin_only_maps());
}

static outcome_t allocate(block_t *block, CUstream stream) {
  outcome_t outcome = context_admit(stream, &block->gpu);
  if (outcome != SERVED)
    return outcome;
  if (would_end_too_soon(block))
    return NOT_MAPPED;
  void *base = NULL;
  ol_result_t error = take_from_pool(block, stream, &base);
  if (error && error->Code == OL_ERRC_OUT_OF_RESOURCES && gpus_repeat_releases())
    error = take_from_pool(block, stream, &base);
  if (error)
    return error->Code == OL_ERRC_OUT_OF_RESOURCES ? NO_ROOM : INVALID;
  block->base = (uintptr_t)base;
  block->can_survive = block->kind == ORDERED_ALLOCATION && plugin_only_maps();
  /* The first allocation shows what olmem uses. */
  outcome = would_end_too_soon(block) ? NOT_MAPPED : blocks_add(block) ? SERVED : NO_ROOM;
  if (outcome != SERVED)
    olMemFree(base);
  return outcome;
}

static bool has_limit(void) {
  olm_amount_t limit = settings_of_process()->limit;
  return limit.bytes > 0 || limit.share > 0;
}

/* `outcome` is SERVED unless the caller has a reason to pass the request on. */
static bool serve(block_t block, CUstream stream, outcome_t outcome, void *out, CUresult *result) {
  if (block.size == 0 || !out)
    return false;
  if (outcome == SERVED) {
    gate_share();
    outcome = allocate(&block, stream);
    gate_leave();
  }
  /* The driver may have room that olmem cannot use, but it would not keep to the limit. */
  if (outcome == NO_ROOM && block.kind != PINNED_ALLOCATION && has_limit()) {
    account_note(block.kind, OVER_LIMIT, block.size);
    *result = CUDA_ERROR_OUT_OF_MEMORY;
    return true;
  }
  account_note(block.kind, outcome, block.size);
  if (outcome == SERVED)
    memcpy(out, &block.base, sizeof block.base);
  *result = CUDA_SUCCESS;
  return outcome == SERVED;
}

bool memory_alloc(CUdeviceptr *out, size_t size, CUresult *result) {
  return serve((block_t){.size = size, .kind = DEVICE_ALLOCATION}, CU_STREAM_LEGACY, SERVED, out,
               result);
}

bool memory_alloc_pinned(void **out, size_t size, unsigned flags, CUresult *result) {
  unsigned other_flags = flags & ~(unsigned)(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
  outcome_t outcome = other_flags == CU_MEMHOSTALLOC_WRITECOMBINED ? WRITE_COMBINED : INVALID;
  return serve((block_t){.size = size, .kind = PINNED_ALLOCATION, .host_flags = flags},
               CU_STREAM_LEGACY, other_flags ? outcome : SERVED, out, result);
}

bool memory_alloc_ordered(CUdeviceptr *out, size_t size, CUstream stream, CUresult *result) {
  bool yields = atomic_load_explicit(&uses_driver_pool, memory_order_relaxed);
  return serve((block_t){.size = size, .kind = ORDERED_ALLOCATION}, stream,
               yields ? DRIVER_POOL : SERVED, out, result);
}

CUresult memory_yield_to_driver_pool(CUresult result) {
  if (result == CUDA_SUCCESS)
    atomic_store_explicit(&uses_driver_pool, true, memory_order_relaxed);
  return result;
}

/* ---- Free. The gate is shared in the static functions. ---- */

/* The queue is null for a free that is not ordered. Only checking mode finds fault. */
static CUresult give_back(const block_t *block, ol_queue_handle_t queue) {
  if (!blocks_remove(block))
    return CUDA_ERROR_INVALID_VALUE;
  if (block->is_survivor) {
    survivors_catch_up();
    return CUDA_SUCCESS;
  }
  void *base = pointer_of(block->base);
  ol_result_t error = queue ? olMemFreeAsyncWithCodeLoc(queue, base, site_of_call())
                            : olMemFreeWithCodeLoc(base, site_of_call());
  return error && error->Code == OL_ERRC_INVALID_VALUE ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

/* Programs rely on the wait in the driver's free. It makes none for stream-ordered memory. */
static CUresult free_now(const block_t *block) {
  if (block->kind == ORDERED_ALLOCATION)
    return give_back(block, NULL);
  CUresult result = contexts_wait(block->gpu->context);
  if (result != CUDA_SUCCESS)
    return result;
  result = give_back(block, NULL);
  if (!capture_is_under_way())
    gpus_repeat_releases();
  return result;
}

static CUresult free_in_order(const block_t *block, CUstream stream) {
  CUcontext context = NULL;
  CUresult result = driver.StreamGetCtx(stream, &context);
  if (result != CUDA_SUCCESS)
    return result;
  /* A graph can free only what a graph has allocated. */
  if (capture_is_under_way() && capture_includes(stream))
    return CUDA_ERROR_INVALID_VALUE;
  gpu_t *gpu = gpu_of(context);
  ol_queue_handle_t queue = NULL;
  if (gpu && !block->is_survivor && !borrow(gpu, stream, &queue))
    return give_back(block, queue);
  result = driver.StreamSynchronize(stream);
  return result == CUDA_SUCCESS ? give_back(block, NULL) : result;
}

/* Gives false for an address that is the driver's to judge. `stream` is null for a plain free. */
static bool free_if_served(CUdeviceptr address, bool pinned, CUstream stream, CUresult *result) {
  block_t block;
  gate_share();
  bool served = blocks_find(address, &block);
  if (served && block.base == address && pinned == (block.kind == PINNED_ALLOCATION))
    *result = stream ? free_in_order(&block, stream) : free_now(&block);
  else
    *result = CUDA_ERROR_INVALID_VALUE;
  gate_leave();
  if (served)
    return true;

  /* Checking mode tells a stale free from a foreign one, and reports it. */
  ol_alloc_type_t type;
  if (settings_of_process()->check &&
      olGetMemInfo(pointer_of(address), OL_MEM_INFO_TYPE, sizeof type, &type))
    olMemFreeWithCodeLoc(pointer_of(address), site_of_call());
  return plugin_owns(address);
}

CUresult memory_free(CUdeviceptr address) {
  CUresult result;
  return free_if_served(address, false, NULL, &result) ? result : driver.MemFree_v2(address);
}

CUresult memory_free_pinned(void *address) {
  CUresult result;
  return free_if_served((uintptr_t)address, true, NULL, &result) ? result
                                                                 : driver.MemFreeHost(address);
}

CUresult memory_free_ordered(CUdeviceptr address, CUstream stream) {
  CUresult result;
  return free_if_served(address, false, stream, &result) ? result
                                                         : driver.MemFreeAsync(address, stream);
}

/* A block may outlive its stream, which its free would otherwise touch. */
void memory_forget_stream(CUstream stream) {
  if (!stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD)
    return;
  gate_share();
  CUcontext context = NULL;
  gpu_t *gpu = driver.StreamGetCtx(stream, &context) == CUDA_SUCCESS ? gpu_of(context) : NULL;
  ol_queue_handle_t queue = NULL;
  if (gpu && gpu->has_queues && !borrow(gpu, stream, &queue))
    olDestroyQueue(queue);
  gate_leave();
}

/* Programs size their work by this. Idle memory is theirs to have, and none beyond the limit. */
CUresult memory_get_info(size_t *available, size_t *total) {
  size_t capacity = 0;
  CUdevice device = 0;
  CUresult result = driver.MemGetInfo_v2(available, total ? total : &capacity);
  if (result != CUDA_SUCCESS || !available || driver.CtxGetDevice(&device) != CUDA_SUCCESS ||
      device >= MAX_GPUS)
    return result;
  gate_share();
  ol_mem_stats_t stats = gpu_stats(&gpus[device], OL_ALLOC_TYPE_DEVICE);
  gate_leave();
  if (stats.ReservedBytes > stats.LiveBytes)
    *available += stats.ReservedBytes - stats.LiveBytes;

  olm_amount_t limit = settings_of_process()->limit;
  size_t most = limit.bytes + (size_t)(limit.share * (double)(total ? *total : capacity));
  size_t room = most > stats.LiveBytes ? most - stats.LiveBytes : 0;
  if (has_limit() && room < *available)
    *available = room;
  return CUDA_SUCCESS;
}
