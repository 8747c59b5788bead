/* An arena divides its backing's regions into ranges, which it splits and merges at once. With the
 * bins this is TLSF, but that the descriptors lie outside the memory. Functions that are given a
 * range or a request need its arena's lock. */
#ifndef OLM_MEMORY_HEAP_ARENA_H
#define OLM_MEMORY_HEAP_ARENA_H

#include "memory/backing/backing.h"
#include "memory/heap/bins.h"

/* Slabs and blocks under 1 MiB live apart, so that small survivors do not pin large holes. */
enum { OLM_HEAP_SMALL, OLM_HEAP_LARGE, OLM_HEAP_COUNT };

/* Free ranges that are idle, or else pending on one queue. Under the arena's lock. */
typedef struct olm_free_list {
  olm_timeline_t *timeline; /* null for idle ones; constant */
  struct olm_arena *arena;  /* constant */
  uint64_t first_epoch;     /* no range's is earlier, but for frees that raced */
  uint64_t last_epoch;      /* no range's is later */
  size_t bytes;             /* of a queue's ranges; it means nothing for idle ones */
  olm_bins_t bins[OLM_HEAP_COUNT];
} olm_free_list_t;

typedef struct olm_heap {
  size_t used; /* bytes in ranges that are not free */
  size_t peak;
  olm_range_t *top; /* the free end of its newest reservation, or null */
} olm_heap_t;

#define OLM_RANGES_IN_GROUP 63

typedef struct olm_descriptor_group {
  olm_range_t ranges[OLM_RANGES_IN_GROUP]; /* a spare one has size 0 */
  struct olm_descriptor_group *next;
} olm_descriptor_group_t;

typedef struct olm_arena {
  _Alignas(OLM_CACHE_LINE) olm_lock_t lock; /* guards the fields down to `idle` */
  size_t peak;            /* of the heaps' used bytes together, whenever it grew */
  size_t scattered_up_to; /* while the peak is no higher, its blocks count as scattered */
  bool was_contended;     /* a cache has left it, or come to it, for that reason */
  uint64_t clock;         /* counts frees */
  olm_range_t *spare_descriptors;
  olm_descriptor_group_t *descriptors;
  olm_heap_t heaps[OLM_HEAP_COUNT];
  olm_free_list_t idle;

  _Atomic(const olm_free_list_t *) last_tended; /* by a queue's cache; relaxed */

  /* Constant. A free reads them, so they have a line that the lock does not share. */
  _Alignas(OLM_CACHE_LINE) unsigned index;
  uint32_t pool_index;
  const olm_queue_set_t *queues;
  olm_pool_t *pool; /* only for its descriptors to point at */
  olm_account_t *account;
  bool whole; /* every range is a region, and is never split */
  olm_backing_t backing;
} olm_arena_t;

/* What a range is wanted for. */
typedef struct olm_range_request {
  olm_arena_t *arena;
  olm_free_list_t *pending; /* of the queue in whose order it will be used, or null for any use */
  size_t size;              /* a multiple of OLM_QUANTUM, and at least a page */
  size_t alignment;         /* at least OLM_QUANTUM */
  unsigned heap;
} olm_range_request_t;

/* The arena is all zeroes. */
void olm_arena_init(olm_arena_t *arena, unsigned index, olm_pool_t *pool, olm_account_t *account,
                    bool may_remap);
void olm_arena_destroy(olm_arena_t *arena);

static inline size_t olm_arena_used(const olm_arena_t *arena) {
  return arena->heaps[OLM_HEAP_SMALL].used + arena->heaps[OLM_HEAP_LARGE].used;
}

static inline bool olm_range_is_whole_region(const olm_range_t *range) {
  return !range->below && !range->above;
}

/* Whether a free range would be part of the top, if it were idle. */
static inline bool olm_range_leads_to_top(const olm_range_t *range) {
  return range->above && range->above->top;
}

/* Has enough descriptors at hand for one new region and one olm_range_carve. */
bool olm_arena_prepare(olm_arena_t *arena);
/* Makes a region one free range, or with `unpooled` one taken range. */
olm_range_t *olm_arena_add_region(olm_arena_t *arena, unsigned heap, olm_region_t *region,
                                  bool unpooled);
/* Retires the region of a range that is all of it, and in no bin. */
void olm_range_retire_region(olm_range_t *range);

/* Retires the reservations that hold nothing. They must have no mappings. */
void olm_arena_retire_reservations(olm_arena_t *arena);

/* The best fit among idle ranges and the request's pending ones. Never the top. */
olm_range_t *olm_range_find(const olm_range_request_t *request);
/* Where the request would start if it were placed at the top, or 0 if it does not fit there.
 * It starts in the range below if that is pending on its queue, but never before `floor`. */
uintptr_t olm_range_top_start(const olm_range_request_t *request, uintptr_t floor);
/* Takes the request's size from `start` on, out of a free range. What is left on either side stays
 * free, and keeps its list and epoch. */
olm_range_t *olm_range_carve(const olm_range_request_t *request, olm_range_t *range,
                             uintptr_t start);
/* The same from its start, which needs one spare descriptor. */
olm_range_t *olm_range_carve_front(const olm_range_request_t *request, olm_range_t *range);
/* Takes all of a free range. */
void olm_range_take_whole(olm_range_t *range);
/* Call when it has had to grow. By then caches hold no ranges, so `used` tells the truth. */
void olm_arena_note_peaks(olm_arena_t *arena);
/* One of these follows a carve. The first enters the range in the address map. */
void olm_range_publish(olm_range_t *range);
void olm_range_undo_carve(olm_range_t *range);

/* Frees a range that nothing uses any more. The second takes the lock by itself. */
void olm_range_free(olm_range_t *range);
void olm_range_lock_and_free(olm_range_t *range);
void olm_range_free_pooled(olm_arena_t *arena, olm_range_t *range);
/* Frees a range that the list's queue uses until range->epoch. False means no host memory.
 * `eagerly` merges it with the list's older ranges too, which then take longer to reach others:
 * right for a queue that will allocate again, wrong for one that only frees. */
bool olm_range_free_pending(olm_range_t *range, olm_free_list_t *list, bool eagerly);
/* Moves a free range to another list. */
void olm_range_move(olm_range_t *range, olm_free_list_t *list, uint64_t epoch);
/* Merges one run of the request's pending ranges and idle ones that together would hold it. */
void olm_range_join(const olm_range_request_t *request);

#endif
