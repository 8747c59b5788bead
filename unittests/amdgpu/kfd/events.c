/* The events on which the runtime sleeps while it waits for a signal. */
#include "internal.h"

#include <errno.h>
#include <pthread.h>
#include <time.h>

enum { EVENT_LIMIT = 4096 }; /* the kernel's too */
/* The runtime's threads share events, so one can take an interrupt that was meant for another.
 * The runtime looks at its signals after every sleep, so a short one loses nothing. */
enum { LONGEST_SLEEP_MS = 20 };

typedef struct event_t {
  HsaEvent visible;
  uint64_t mailbox; /* the GPU writes here before it interrupts */
  bool in_use, is_set, manual_reset;
} event_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static event_t events[EVENT_LIMIT]; /* lock; never freed, as an interrupt may come late */

HSAKMT_STATUS hsaKmtCreateEvent(HsaEventDescriptor *EventDesc, bool ManualReset, bool IsSignaled,
                                HsaEvent **Event) {
  pthread_mutex_lock(&lock);
  uint32_t id = 1;
  while (id < EVENT_LIMIT && events[id].in_use)
    id++;
  if (id < EVENT_LIMIT) {
    event_t *event = &events[id];
    event->visible = (HsaEvent){
        .EventId = id,
        .EventData = {.EventType = EventDesc->EventType, .HWData2 = (uintptr_t)&event->mailbox}};
    event->in_use = true;
    event->is_set = IsSignaled;
    event->manual_reset = ManualReset;
    *Event = &event->visible;
  }
  pthread_mutex_unlock(&lock);
  return id < EVENT_LIMIT ? HSAKMT_STATUS_SUCCESS : HSAKMT_STATUS_OUT_OF_RESOURCES;
}

HSAKMT_STATUS hsaKmtDestroyEvent(HsaEvent *Event) {
  if (!Event)
    return HSAKMT_STATUS_INVALID_HANDLE;
  pthread_mutex_lock(&lock);
  events[Event->EventId].in_use = false;
  pthread_mutex_unlock(&lock);
  return HSAKMT_STATUS_SUCCESS;
}

void kfd_interrupt(uint32_t event_id) {
  pthread_mutex_lock(&lock);
  events[event_id].is_set = true;
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&lock);
}

HSAKMT_STATUS hsaKmtSetEvent(HsaEvent *Event) {
  if (!Event)
    return HSAKMT_STATUS_INVALID_HANDLE;
  pthread_mutex_lock(&lock);
  uint32_t id = Event->EventId;
  pthread_mutex_unlock(&lock);
  kfd_interrupt(id);
  return HSAKMT_STATUS_SUCCESS;
}

static bool consume_any(HsaEvent *candidates[], uint32_t count) {
  for (uint32_t i = 0; i < count; i++) {
    event_t *event = &events[candidates[i]->EventId];
    if (event->is_set) {
      event->is_set = event->manual_reset;
      return true;
    }
  }
  return false;
}

HSAKMT_STATUS hsaKmtWaitOnMultipleEvents(HsaEvent *Events[], HSAuint32 NumEvents, bool WaitOnAll,
                                         HSAuint32 Milliseconds) {
  if (WaitOnAll)
    return HSAKMT_STATUS_NOT_SUPPORTED;
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  int64_t sleep_ms = Milliseconds < LONGEST_SLEEP_MS ? Milliseconds : LONGEST_SLEEP_MS;
  int64_t nanoseconds = deadline.tv_nsec + sleep_ms * 1000000;
  deadline.tv_sec += nanoseconds / 1000000000;
  deadline.tv_nsec = nanoseconds % 1000000000;

  int error = 0;
  pthread_mutex_lock(&lock);
  while (error != ETIMEDOUT && !consume_any(Events, NumEvents))
    error = pthread_cond_timedwait(&changed, &lock, &deadline);
  pthread_mutex_unlock(&lock);
  return error == ETIMEDOUT ? HSAKMT_STATUS_WAIT_TIMEOUT : HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtWaitOnEvent(HsaEvent *Event, HSAuint32 Milliseconds) {
  if (!Event)
    return HSAKMT_STATUS_INVALID_HANDLE;
  return hsaKmtWaitOnMultipleEvents(&Event, 1, false, Milliseconds);
}
