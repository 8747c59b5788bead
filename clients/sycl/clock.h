/* Profiling times. olmem gives only the time between two events, as a float, so a device's events
 * are measured from a recent *reading*: an event whose time on the host's clock is known. */
#ifndef OLM_UR_CLOCK_H
#define OLM_UR_CLOCK_H

#include <olmem/olmem.h>
#include <pthread.h>
#include <stdatomic.h>

typedef struct olm_ur_reading {
  atomic_uint references; /* sequentially consistent; the rest is constant */
  ol_event_handle_t event;
  uint64_t time;
} olm_ur_reading_t;

typedef struct olm_ur_clock {
  pthread_mutex_t lock;    /* for the rest */
  ol_queue_handle_t queue; /* for readings alone; null until the first */
  olm_ur_reading_t *latest;
} olm_ur_clock_t;

/* All times are nanoseconds on the host's monotonic clock. */
uint64_t olm_ur_now(void);

void olm_ur_clock_init(olm_ur_clock_t *clock);
void olm_ur_clock_destroy(olm_ur_clock_t *clock);

/* Gives a reference to a reading that has completed, or null if the host has no memory. */
ol_result_t olm_ur_clock_read(olm_ur_clock_t *clock, ol_device_handle_t device,
                              olm_ur_reading_t **reading);
/* Takes null too. */
void olm_ur_reading_release(olm_ur_reading_t *reading);

/* Adds the time from one complete event to a later one. */
ol_result_t olm_ur_add_elapsed(ol_event_handle_t from, ol_event_handle_t to, uint64_t *time);

#endif
