/* What --stats prints when the process ends. */
#ifndef OLM_LAUNCHER_ACCOUNT_H
#define OLM_LAUNCHER_ACCOUNT_H

#include <stddef.h>
#include <stdint.h>

typedef enum request {
  DEVICE_ALLOCATION,
  ORDERED_ALLOCATION,
  PINNED_ALLOCATION,
  COPY,
  NUM_REQUESTS
} request_t;

/* That a request was served, or why it was passed on to the driver. */
typedef enum outcome {
  SERVED,
  OVER_LIMIT, /* refused, and not passed on */
  NOT_STARTED,
  INVALID,
  CAPTURING,
  OTHER_CONTEXT,
  NO_ROOM,
  MANAGED,
  PITCHED,
  DRIVER_POOL,
  NOT_MAPPED,
  WRITE_COMBINED,
  SMALL,
  NOT_PAGEABLE,
  NUM_OUTCOMES
} outcome_t;

void account_note(request_t request, outcome_t outcome, size_t bytes);

#endif
