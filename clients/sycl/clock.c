#include "clock.h"

#include <stdlib.h>
#include <time.h>

#define SECOND UINT64_C(1000000000)
/* Over this long, a float of milliseconds is good to 60 ns, and two clocks drift by microseconds.
 */
#define READING_LIFETIME SECOND
/* A reading steps back by at most this share of the time since the last. It is more than clocks
 * drift, and a first reading that was seen late is made up for without reordering commands. */
#define SLEW_SHARE 10000

uint64_t olm_ur_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

ol_result_t olm_ur_add_elapsed(ol_event_handle_t from, ol_event_handle_t to, uint64_t *time) {
  float milliseconds = 0;
  ol_result_t error = olGetEventElapsedTime(from, to, &milliseconds);
  if (milliseconds > 0)
    *time += (uint64_t)(milliseconds * 1e6);
  return error;
}

void olm_ur_reading_release(olm_ur_reading_t *reading) {
  if (!reading || --reading->references > 0)
    return;
  if (reading->event)
    olDestroyEvent(reading->event);
  free(reading);
}

/* The event happens between two looks at the host's clock. Within those bounds the device's own
 * count since the previous reading is believed, so that times do not jump. */
static ol_result_t take_reading(const olm_ur_clock_t *clock, olm_ur_reading_t *reading) {
  uint64_t before = olm_ur_now();
  ol_result_t error = olCreateEvent(clock->queue, OL_EVENT_FLAGS_ENABLE_PROFILING, &reading->event);
  if (error || (error = olSyncEvent(reading->event)))
    return error;
  uint64_t after = olm_ur_now();
  uint64_t counted = clock->latest ? clock->latest->time : after;
  if (clock->latest)
    error = olm_ur_add_elapsed(clock->latest->event, reading->event, &counted);
  uint64_t slew = clock->latest ? (counted - clock->latest->time) / SLEW_SHARE : 0;
  uint64_t highest = counted - slew > after ? counted - slew : after;
  reading->time = counted < before ? before : counted > highest ? highest : counted;
  return error;
}

static ol_result_t renew(olm_ur_clock_t *clock, ol_device_handle_t device) {
  ol_result_t error = clock->queue ? OL_SUCCESS : olCreateQueue(device, &clock->queue);
  olm_ur_reading_t *reading = error ? NULL : calloc(1, sizeof *reading);
  if (!reading)
    return error;
  reading->references = 1;
  error = take_reading(clock, reading);
  olm_ur_reading_release(error ? reading : clock->latest);
  if (!error)
    clock->latest = reading;
  return error;
}

ol_result_t olm_ur_clock_read(olm_ur_clock_t *clock, ol_device_handle_t device,
                              olm_ur_reading_t **reading) {
  pthread_mutex_lock(&clock->lock);
  bool fresh = clock->latest && olm_ur_now() < clock->latest->time + READING_LIFETIME;
  ol_result_t error = fresh ? OL_SUCCESS : renew(clock, device);
  if (!error && (*reading = clock->latest))
    clock->latest->references++;
  pthread_mutex_unlock(&clock->lock);
  return error;
}

void olm_ur_clock_init(olm_ur_clock_t *clock) {
  *clock = (olm_ur_clock_t){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void olm_ur_clock_destroy(olm_ur_clock_t *clock) {
  olm_ur_reading_release(clock->latest);
  if (clock->queue)
    olDestroyQueue(clock->queue);
}
