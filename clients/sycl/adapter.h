/* A Unified Runtime adapter, through which DPC++'s SYCL runtime reaches olmem. Each ur* function
 * here is an entry of the adapter's table; one that is not defined returns the unsupported error.
 * This header has what all its files share. */
#ifndef OLM_UR_ADAPTER_H
#define OLM_UR_ADAPTER_H

#include "clock.h"

#include <olmem/olmem.h>
#include <pthread.h>
#include <stdatomic.h>
#include <ur_api.h>

/* ---- Handles ---- */

/* The start of every handle. */
typedef struct olm_ur_object {
  const void *table;      /* where the loader looks, if it has several adapters */
  atomic_uint references; /* sequentially consistent */
} olm_ur_object_t;

/* With one reference. */
void olm_ur_object_init(olm_ur_object_t *object);
/* A zeroed handle with one reference, or null. */
void *olm_ur_object_create(size_t size);

static inline ur_result_t olm_ur_retain(olm_ur_object_t *object) {
  object->references++;
  return UR_RESULT_SUCCESS;
}

/* Whether that was the last reference. */
static inline bool olm_ur_release(olm_ur_object_t *object) {
  return --object->references == 0;
}

/* Platforms and devices are constant from the first urAdapterGet to the last release. */
struct ur_platform_handle_t_ {
  olm_ur_object_t object;
  ol_platform_handle_t handle;
  ur_backend_t backend;
  uint32_t device_count;
  ur_device_handle_t devices; /* an array */
};

struct ur_usm_pool_handle_t_ {
  olm_ur_object_t object;
  ol_mem_pool_handle_t handle; /* constant, as is the next */
  bool zeroes;
  /* How much SYCL asks it to keep. That is only told back, as olmem keeps what it has used lately.
   * Sequentially consistent. */
  atomic_size_t threshold;
};

struct ur_device_handle_t_ {
  olm_ur_object_t object;
  ol_device_handle_t handle;
  ur_platform_handle_t platform;
  uint32_t index;                        /* in the platform */
  uint32_t max_group_size, max_group[3]; /* in all, and in each dimension */
  uint32_t max_groups[3];                /* at least 1 */
  struct ur_usm_pool_handle_t_ default_pool;
  olm_ur_clock_t clock;
};

struct ur_context_handle_t_ {
  olm_ur_object_t object;
  ur_platform_handle_t platform;
  uint32_t device_count;
  ur_device_handle_t devices[];
};

/* Stands for ordinary memory in a copy. In one of olmem's blocks it is ignored. */
extern ol_device_handle_t olm_ur_host;

/* ---- Errors ---- */

/* SYCL's exceptions carry a message only for the adapter-specific error, so these two give that,
 * and keep the message for this thread. */
ur_result_t olm_ur_fail(ur_result_t code, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
ur_result_t olm_ur_fail_with(ol_result_t error);

static inline ur_result_t olm_ur_check(ol_result_t error) {
  return error ? olm_ur_fail_with(error) : UR_RESULT_SUCCESS;
}

/* ---- Queries ---- */

/* Where a ur*GetInfo puts its answer. Either pointer may be null. */
typedef struct olm_ur_query {
  size_t capacity;
  void *value;
  size_t *size;
} olm_ur_query_t;

ur_result_t olm_ur_answer(olm_ur_query_t query, const void *value, size_t size);
ur_result_t olm_ur_answer_text(olm_ur_query_t query, const char *text);

#define OLM_UR_ANSWER(query, type, ...)                                                            \
  olm_ur_answer(query, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

/* The same for an urAdapterGet or its like, which lists the handles of an array. */
ur_result_t olm_ur_list(void *array, size_t stride, uint32_t count, uint32_t capacity,
                        void *handles, uint32_t *listed);

#endif
