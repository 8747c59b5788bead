/* One allocation's search for memory, once nothing at hand will do. */
#ifndef OLM_MEMORY_POOL_SEARCH_H
#define OLM_MEMORY_POOL_SEARCH_H

#include "memory/pool/pool.h"

#define OLM_MAX_ALIGNMENT ((size_t)1 << 30)

typedef struct olm_search {
  olm_alloc_args_t args;
  olm_queue_cache_t *queue; /* set if the block may have work pending in that order */
  olm_thread_cache_t *own;  /* or null */
  void **out;
} olm_search_t;

typedef enum olm_effort {
  OLM_EFFORT_READY,     /* only what needs no driver */
  OLM_EFFORT_BORROWING, /* the same, in the other arenas too */
  OLM_EFFORT_GROWING,   /* remapping and growth */
  OLM_EFFORT_ANYWHERE,  /* and then any place at all */
} olm_effort_t;

static inline uint64_t olm_alloc_queue_id(const olm_alloc_args_t *args) {
  return args->timeline ? OLM_LOAD_RELAXED(args->timeline->queue_id) : 0;
}

/* `in_order`: the range may have work pending on that queue. */
static inline void *olm_range_hand_out(olm_range_t *range, size_t size,
                                       const olm_timeline_t *timeline, bool in_order) {
  range->epoch = in_order ? OLM_LOAD_RELAXED(timeline->closed) + 1 : UINT64_MAX;
  return olm_range_make_live(range, size, timeline ? OLM_LOAD_RELAXED(timeline->queue_id) : 0);
}

/* `pending` is the list that the range may have come from, besides the idle one. */
static inline void *olm_alloc_finish(const olm_alloc_args_t *args, const olm_free_list_t *pending,
                                     olm_range_t *range) {
  return olm_range_hand_out(range, args->size, args->timeline,
                            pending && pending->timeline == args->timeline);
}

/* The arena that a large block comes from, if it can. */
olm_arena_t *olm_search_home(const olm_search_t *search);
/* Whether the block goes straight to the driver. */
bool olm_search_is_unpooled(const olm_search_t *search);
/* Hold no lock. It does not count the block. */
ol_plugin_status_t olm_search_attempt(const olm_search_t *search, olm_effort_t effort);

#endif
