#include "gpus.h"

#include "releases.h"

#include <pthread.h>

gpu_t gpus[MAX_GPUS];

/* Threads that copy and free all the time must not keep a capture from beginning. */
static pthread_rwlock_t gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

/* Guards the step from no context to one, which olmem's plugin can take outside the gate. */
static pthread_mutex_t claim_lock = PTHREAD_MUTEX_INITIALIZER;
static bool withheld[MAX_GPUS]; /* claim_lock */

void gate_share(void) {
  pthread_rwlock_rdlock(&gate);
  releases_forbid(true);
}

void gate_close(void) {
  pthread_rwlock_wrlock(&gate);
}

void gate_leave(void) {
  releases_forbid(false);
  pthread_rwlock_unlock(&gate);
}

ol_device_handle_t gpu_device(const gpu_t *gpu) {
  return start_device((CUdevice)(gpu - gpus));
}

gpu_t *gpu_of(CUcontext context) {
  for (gpu_t *gpu = gpus; context && gpu < gpus + MAX_GPUS; gpu++)
    if (gpu->context == context)
      return gpu;
  return NULL;
}

gpu_t *gpu_claim(CUdevice ordinal, CUcontext context, bool is_primary) {
  gpu_t *gpu = &gpus[ordinal];
  pthread_mutex_lock(&claim_lock);
  if (!gpu->context && !withheld[ordinal]) {
    gpu->hears_of_captures = olAnnounceCaptures(gpu_device(gpu), NULL) == OL_SUCCESS;
    gpu->is_adopted = !is_primary;
    gpu->context = context;
  }
  pthread_mutex_unlock(&claim_lock);
  return gpu->context == context ? gpu : NULL;
}

void gpu_withhold(CUdevice ordinal) {
  pthread_mutex_lock(&claim_lock);
  withheld[ordinal] |= !gpus[ordinal].context;
  pthread_mutex_unlock(&claim_lock);
}

ol_mem_stats_t gpu_stats(const gpu_t *gpu, ol_alloc_type_t type) {
  ol_mem_stats_t stats = {.Size = sizeof stats};
  if (gpu->context)
    olMemGetStats(gpu_device(gpu), type, &stats);
  return stats;
}

uint64_t gpu_peak_reserved(gpu_t *gpu) {
  uint64_t peak = gpu_stats(gpu, OL_ALLOC_TYPE_DEVICE).PeakReservedBytes;
  return peak > gpu->earlier_peak ? peak : gpu->earlier_peak;
}

void gpu_release(gpu_t *gpu) {
  gpu->earlier_peak = gpu_peak_reserved(gpu);
  olResetDevice(gpu_device(gpu));
  gpu->context = NULL;
  gpu->is_adopted = false;
  gpu->has_queues = false;
}

static bool trim(const gpu_t *gpu, ol_alloc_type_t type, bool idle_too) {
  uint64_t before = gpu_stats(gpu, type).ReservedBytes;
  return before > 0 && !olMemTrim(gpu_device(gpu), type, idle_too ? 0 : before) &&
         gpu_stats(gpu, type).ReservedBytes < before;
}

static bool trim_all(bool idle_too) {
  bool gave = false;
  releases_forbid(false);
  for (const gpu_t *gpu = gpus; gpu < gpus + MAX_GPUS; gpu++) {
    gave |= trim(gpu, OL_ALLOC_TYPE_DEVICE, idle_too);
    gave |= trim(gpu, OL_ALLOC_TYPE_HOST, idle_too);
  }
  releases_forbid(true);
  return gave;
}

bool gpus_trim(void) {
  gate_share();
  bool gave = trim_all(true);
  gate_leave();
  return gave;
}

bool gpus_repeat_releases(void) {
  return releases_take_refusal() && trim_all(false);
}

void gpus_notify_of_captures(bool begin) {
  for (gpu_t *gpu = gpus; gpu < gpus + MAX_GPUS; gpu++)
    if (gpu->hears_of_captures)
      (begin ? olNotifyCaptureBegin : olNotifyCaptureEnd)(gpu_device(gpu));
}
