#include "hooks.h"

#include "../backend.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#define MAX_GPUS 256

typedef struct gpu {
  ol_device_handle_t device;
  /* Made at first use, since that gives the device a context. Release, acquire. */
  _Atomic(ol_queue_handle_t) default_queue;
  _Atomic uint64_t sampled_peak; /* of reserved bytes; a sample resets the pool's own */
} gpu_t;

/* Written once, under `started`. */
static pthread_once_t started = PTHREAD_ONCE_INIT;
static ol_result_t start_error;
static gpu_t gpus[MAX_GPUS];
static int gpu_count;
static char no_gpu_details[512] = "no CUDA device: the cuda plugin is not installed";

static bool note_device(ol_device_handle_t device, void *unused) {
  (void)unused;
  if (olm_backend_of(device) == OL_PLATFORM_BACKEND_CUDA)
    gpus[gpu_count++].device = device;
  return gpu_count < MAX_GPUS;
}

static bool note_reason(const ol_plugin_report_t *report, void *unused) {
  (void)unused;
  if (strcmp(report->Name, "cuda") == 0 && report->Reason)
    (void)snprintf(no_gpu_details, sizeof no_gpu_details, "no CUDA device: %s", report->Reason);
  return true;
}

static void start(void) {
  static const ol_error_struct_t no_gpu = {OL_ERRC_NOT_FOUND, no_gpu_details};
  start_error = olInit(NULL);
  if (!start_error)
    start_error = olIterateDevices(note_device, NULL);
  if (!start_error && gpu_count == 0) {
    olIteratePlugins(note_reason, NULL);
    start_error = &no_gpu;
  }
}

static ol_result_t check_device(int device) {
  static const ol_error_struct_t unknown = {OL_ERRC_INVALID_DEVICE,
                                            "no CUDA device has that number"};
  pthread_once(&started, start);
  if (start_error)
    return start_error;
  return device >= 0 && device < gpu_count ? OL_SUCCESS : &unknown;
}

/* The default stream is never destroyed, so it can be wrapped, and fenced in any call. */
static ol_result_t find_queue(gpu_t *gpu, void *stream, ol_queue_handle_t *queue) {
  if (stream)
    return olBorrowQueue(gpu->device, stream, queue);
  *queue = atomic_load_explicit(&gpu->default_queue, memory_order_acquire);
  if (*queue)
    return OL_SUCCESS;
  ol_queue_handle_t made = NULL;
  ol_result_t error = olCreateQueueFromNative(gpu->device, NULL, &made);
  if (error)
    return error;
  if (!atomic_compare_exchange_strong(&gpu->default_queue, queue, made))
    return olDestroyQueue(made);
  *queue = made;
  return OL_SUCCESS;
}

const char *olm_hook_runtime_path(void) {
  Dl_info found = {0};
  dladdr((void *)(uintptr_t)olInit, &found);
  return found.dli_fname;
}

int olm_hook_count_gpus(void) {
  pthread_once(&started, start);
  return gpu_count;
}

ol_result_t olm_hook_get_device(int device, ol_device_handle_t *handle) {
  ol_result_t error = check_device(device);
  if (!error)
    *handle = gpus[device].device;
  return error;
}

ol_result_t olm_hook_find_queue(int device, void *stream, ol_queue_handle_t *queue) {
  ol_result_t error = check_device(device);
  return error ? error : find_queue(&gpus[device], stream, queue);
}

ol_result_t olm_hook_wrap_stream(int device, void *stream, ol_queue_handle_t *queue) {
  if (!stream)
    return olm_hook_find_queue(device, NULL, queue);
  ol_result_t error = check_device(device);
  return error ? error : olCreateQueueFromNative(gpus[device].device, stream, queue);
}

ol_result_t olm_hook_allocate(int device, void *stream, size_t size, void **block) {
  *block = NULL;
  if (size == 0)
    return OL_SUCCESS;
  ol_queue_handle_t queue = NULL;
  ol_result_t error = olm_hook_find_queue(device, stream, &queue);
  return error ? error : olMemAllocAsync(queue, OL_ALLOC_TYPE_DEVICE, size, 0, block);
}

ol_result_t olm_hook_free(int device, void *stream, void *block) {
  if (!block)
    return OL_SUCCESS;
  ol_queue_handle_t queue = NULL;
  ol_queue_handle_t owner = NULL;
  ol_result_t error = check_device(device);
  if (!error)
    error = olMemGetQueue(block, &owner);
  if (!error)
    error = find_queue(&gpus[device], stream, &queue);
  /* A borrowed stream may be gone, and a free waits for it without being told. */
  if (!error && owner && owner != queue && owner == gpus[device].default_queue)
    error = olMemRecordUse(block, owner);
  return error ? error : olMemFreeAsync(queue, block);
}

static gpu_t *gpu_around(const void *address) {
  ol_device_handle_t device = NULL;
  if (check_device(0) || olGetMemInfo(address, OL_MEM_INFO_DEVICE, sizeof(void *), &device))
    return NULL;
  for (int i = 0; i < gpu_count; i++)
    if (gpus[i].device == device)
      return &gpus[i];
  return NULL;
}

ol_result_t olm_hook_record_stream(void *stream, void *address) {
  gpu_t *home = address ? gpu_around(address) : NULL;
  if (!home)
    return OL_SUCCESS;
  /* The stream comes without its device, which is nearly always the block's. */
  ol_queue_handle_t queue = NULL;
  ol_result_t error = find_queue(home, stream, &queue);
  for (int i = 0; i < gpu_count && error && error->Code == OL_ERRC_INVALID_ARGUMENT; i++)
    error = find_queue(&gpus[i], stream, &queue);
  return error ? error : olMemRecordUse(address, queue);
}

/* A device that holds nothing is left alone, as a wait would give it a context. */
ol_result_t olm_hook_trim(int device, bool waits) {
  ol_mem_stats_t stats = {.Size = sizeof stats};
  ol_result_t error = olm_hook_get_stats(device, &stats);
  if (error || stats.ReservedBytes == 0)
    return error;
  if (waits)
    error = olSyncDevice(gpus[device].device);
  return error ? error : olMemTrim(gpus[device].device, OL_ALLOC_TYPE_DEVICE, 0);
}

ol_result_t olm_hook_empty_cache(void) {
  ol_result_t error = check_device(0);
  for (int i = 0; i < gpu_count && !error; i++)
    error = olm_hook_trim(i, true);
  return error;
}

ol_result_t olm_hook_set_limit(int device, size_t bytes) {
  ol_result_t error = check_device(device);
  return error ? error : olMemSetLimit(gpus[device].device, OL_ALLOC_TYPE_DEVICE, bytes);
}

ol_result_t olm_hook_get_stats(int device, ol_mem_stats_t *stats) {
  ol_result_t error = check_device(device);
  if (!error)
    error = olMemGetStats(gpus[device].device, OL_ALLOC_TYPE_DEVICE, stats);
  if (!error && stats->PeakReservedBytes < gpus[device].sampled_peak)
    stats->PeakReservedBytes = gpus[device].sampled_peak;
  return error;
}

/* Only PyTorch's ledger calls this, under its lock. */
ol_result_t olm_hook_sample_reserved(int device, uint64_t *now, uint64_t *peak) {
  ol_mem_pool_handle_t pool = NULL;
  ol_mem_stats_t stats = {.Size = sizeof stats};
  ol_result_t error = check_device(device);
  if (!error)
    error = olGetDefaultMemPool(gpus[device].device, OL_ALLOC_TYPE_DEVICE, &pool);
  if (!error)
    error = olMemPoolGetStats(pool, &stats);
  if (error)
    return error;
  *now = stats.ReservedBytes;
  *peak = stats.PeakReservedBytes;
  if (*peak > gpus[device].sampled_peak)
    gpus[device].sampled_peak = *peak;
  return *peak > *now ? olMemPoolResetPeaks(pool) : OL_SUCCESS;
}

ol_result_t olm_hook_get_capacity(int device, uint64_t *bytes) {
  ol_result_t error = check_device(device);
  if (error)
    return error;
  return olGetDeviceInfo(gpus[device].device, OL_DEVICE_INFO_GLOBAL_MEM_SIZE, sizeof *bytes, bytes);
}
