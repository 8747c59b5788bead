#include "timeline/releaser.h"

#include "base/system.h"
#include "device/backlog.h"
#include "threads/pool.h"
#include "timeline/fence_set.h"

/* The bits of `state`. Those from THREAD up count the threads that may still touch it. */
enum { RUNNING = 1, WANTED = 2, DISMISSED = 4, THREAD = 8 };

bool olm_device_may_be_busy(const olm_device_t *device, olm_counter_t *calls) {
  const olm_queue_set_t *queues = olm_queue_set_of(device);
  return OLM_LOAD_RELAXED(queues->has_borrowed) || !olm_queue_set_poll_idle(queues, calls);
}

static bool waits_for(const olm_device_t *device, bool is_for_host_memory,
                      const olm_device_t *other) {
  return other == device || (is_for_host_memory && other->platform == device->platform);
}

bool olm_waiting_calls_begin(const olm_device_t *device, bool is_for_host_memory) {
  bool is_safe = true;
  for (uint32_t i = 0; i < olm_device_count; i++)
    if (waits_for(device, is_for_host_memory, olm_devices[i]))
      is_safe &= olm_holds_bar(olm_devices[i]) && !olm_captures_under_way(olm_devices[i]);
  if (!is_safe)
    olm_waiting_calls_end(device, is_for_host_memory);
  return is_safe;
}

void olm_waiting_calls_end(const olm_device_t *device, bool is_for_host_memory) {
  for (uint32_t i = 0; i < olm_device_count; i++)
    if (waits_for(device, is_for_host_memory, olm_devices[i]))
      olm_holds_allow(olm_devices[i]);
}

static void await_work_in_flight(const olm_releaser_t *releaser, const olm_device_t *device) {
  olm_fence_set_t fences = {0};
  olm_queue_set_fences(olm_queue_set_of(device), &fences);
  unsigned round = 0;
  for (uint32_t i = 0; i < fences.count; i++)
    while (!(releaser->state & DISMISSED) &&
           olm_fence_progress(olm_fence_set_at(&fences, i), OLM_TOUCH_ROUTINE, NULL) ==
               OLM_PROGRESS_PENDING)
      olm_poll_pause(&round);
  olm_fence_set_clear(&fences);
}

static bool try_release(olm_releaser_t *releaser) {
  if (!olm_waiting_calls_begin(releaser->device, releaser->is_for_host_memory))
    return false;
  releaser->release(releaser);
  olm_waiting_calls_end(releaser->device, releaser->is_for_host_memory);
  return true;
}

/* False if there is more to do. */
static bool try_stop(olm_releaser_t *releaser) {
  unsigned state = releaser->state;
  while (state & DISMISSED || !(state & WANTED))
    if (atomic_compare_exchange_weak(&releaser->state, &state, state & ~(unsigned)RUNNING))
      return true;
  return false;
}

static void run(olm_thread_t *thread, void *argument) {
  olm_releaser_t *releaser = argument;
  for (unsigned round = 0; !try_stop(releaser);) {
    releaser->state &= ~(unsigned)WANTED;
    for (uint32_t i = 0; i < olm_device_count; i++)
      if (waits_for(releaser->device, releaser->is_for_host_memory, olm_devices[i]))
        await_work_in_flight(releaser, olm_devices[i]);
    if (releaser->state & DISMISSED || !try_release(releaser)) {
      releaser->state |= WANTED;
      olm_poll_pause(&round);
    }
  }
  olm_thread_release(thread);
  releaser->state -= THREAD;
}

void olm_releaser_start(olm_releaser_t *releaser, olm_device_t *device, bool is_for_host_memory,
                        void (*release)(olm_releaser_t *releaser)) {
  if (atomic_fetch_or(&releaser->state, RUNNING | WANTED) & RUNNING)
    return;
  olm_thread_t *thread = NULL;
  if (olm_thread_acquire(&thread)) {
    releaser->state &= ~(unsigned)RUNNING;
    return;
  }
  releaser->state += THREAD;
  releaser->device = device;
  releaser->is_for_host_memory = is_for_host_memory;
  releaser->release = release;
  olm_thread_run(thread, run, releaser);
}

bool olm_releaser_is_running(const olm_releaser_t *releaser) {
  return releaser->state & RUNNING;
}

void olm_releaser_dismiss(olm_releaser_t *releaser) {
  /* Each time, since another thread that dismisses it may have cleared the bit. */
  for (unsigned round = 0;
       atomic_fetch_or(&releaser->state, DISMISSED) & ~(unsigned)(WANTED | DISMISSED);)
    olm_poll_pause(&round);
  releaser->state &= ~(unsigned)DISMISSED;
}
