/* A strict, asynchronous Level Zero driver in software, which the real loader opens through
 * ZE_ENABLE_ALT_DRIVERS. This is the side that tests see.
 *
 * What the specification forbids, the driver refuses. A refusal prints its reason and aborts, so
 * that it fails a test even where the caller ignores the result. */
#ifndef OLMEM_SOFT_ZE_H
#define OLMEM_SOFT_ZE_H

#include <level_zero/ze_api.h>
#include <stdbool.h>

#define SOFT_ZE_EXPORT __attribute__((visibility("default")))

#define SOFT_ZE_DEVICES 2
#define SOFT_ZE_CAPACITY (UINT64_C(16) << 30)
#define SOFT_ZE_COMPUTE_GROUP 1
#define SOFT_ZE_MAX_PATTERN 16
#define SOFT_ZE_MAX_GROUP_SIZE 1024
#define SOFT_ZE_TICKS_PER_SECOND 19200000
#define SOFT_ZE_TIMESTAMP_BITS 36

/* Change these only while the driver is not in use. Those that name a variable start from it. */
typedef struct soft_ze_settings {
  uint64_t api_minor;     /* SOFT_ZE_API_MINOR; 3 unless set, as Intel's 22.43 reports */
  bool ignores_alignment; /* SOFT_ZE_IGNORE_ALIGNMENT */
  bool isolated;          /* SOFT_ZE_ISOLATED: no peer access, no concurrent shared memory */
  bool one_engine;        /* SOFT_ZE_ONE_ENGINE: a wait in one of a device's lists stops them all */
  bool lacks_import;      /* no zexDriverImportExternalPointer */
  bool other_vendor;      /* not Intel, and so no pageable memory in copies */
  bool slow_appends;      /* so that two threads in one list are sure to meet */
  bool tolerant;          /* a refusal only returns its error */
  bool fixed_limits;      /* SOFT_ZE_FIXED_LIMITS: no extension to go beyond largest_allocation */
  uint64_t resident_bytes;     /* of a device; allocations beyond it cannot be made resident */
  uint64_t largest_allocation; /* SOFT_ZE_LARGEST_MIB */
  uint64_t largest_alignment;
} soft_ze_settings_t;

SOFT_ZE_EXPORT extern soft_ze_settings_t soft_ze_settings;

typedef struct soft_ze_census {
  uint64_t objects; /* contexts, lists, pools, events, modules and the like that exist */
  uint64_t allocations;
  uint64_t imports;
  /* Since soft_ze_reset. */
  uint64_t refusals, events_made, in_order_lists, offloading_lists, list_syncs, regions, prefetches;
  uint64_t cooperative_launches;
  uint64_t far_reaching_modules; /* built for buffers of over 4 GiB */
  uint64_t host_waits;           /* for events, counted as they begin */
  uint64_t wide_fills;           /* those with a pattern of more than a byte */
} soft_ze_census_t;

SOFT_ZE_EXPORT soft_ze_census_t soft_ze_census(void);
/* The reason for the latest refusal. */
SOFT_ZE_EXPORT const char *soft_ze_refusal(void);

/* Restores the settings, and undoes all of the calls below. */
SOFT_ZE_EXPORT void soft_ze_reset(void);
/* Of the calls that create or append, `skip` more succeed and the next gives `result`. */
SOFT_ZE_EXPORT void soft_ze_fail_call(uint64_t skip, ze_result_t result);
/* Withdraws that failure, and says whether it had struck. */
SOFT_ZE_EXPORT bool soft_ze_stop_failing(void);
SOFT_ZE_EXPORT void soft_ze_lose_devices(void);
SOFT_ZE_EXPORT void soft_ze_set_timer(uint64_t ticks);
/* The newest context, which before API 1.9 a caller has no way to ask a list for. */
SOFT_ZE_EXPORT ze_context_handle_t soft_ze_context(void);

#endif
