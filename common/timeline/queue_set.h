/* Which queues are busy, kept so that a free can tell with one load. */
#ifndef OLM_TIMELINE_QUEUE_SET_H
#define OLM_TIMELINE_QUEUE_SET_H

#include "timeline/fence_set.h"

/* A device's queues, or with null those of all devices. */
olm_queue_set_t *olm_queue_set_of(const olm_device_t *device);

/* Adds the fences of the set's busy queues. False means no host memory. */
bool olm_queue_set_fences(const olm_queue_set_t *set, olm_fence_set_t *fences);

/* Both need the timeline's lock, and keep the sets in step with it. */
void olm_timeline_set_head(olm_timeline_t *timeline, uint64_t epoch);
void olm_timeline_set_completed(olm_timeline_t *timeline, uint64_t epoch);

#endif
