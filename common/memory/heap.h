/* The range allocator: it splits and merges at once, with descriptors outside the memory.
 * Everything here needs the pool's lock. */
#ifndef OLM_MEMORY_HEAP_H
#define OLM_MEMORY_HEAP_H

#include "memory/pool.h"

/* What a range is wanted for. */
typedef struct olm_request {
  olm_pool_t *pool;
  olm_lane_t *lane; /* the queue in whose order it will be used, or null for any use */
  size_t size;      /* a multiple of OLM_QUANTUM, and at least a page */
  size_t alignment; /* at least OLM_QUANTUM */
  unsigned heap;
} olm_request_t;

#define OLM_BLOCKS_IN_ARENA 63

typedef struct olm_block_arena {
  olm_block_t blocks[OLM_BLOCKS_IN_ARENA]; /* a spare one has size 0 */
  struct olm_block_arena *next;
} olm_block_arena_t;

/* Has enough descriptors at hand for one olm_heap_add and one olm_heap_carve. */
bool olm_heap_prepare(olm_pool_t *pool);
/* A free range that is a whole region, and in no bin yet. */
olm_block_t *olm_heap_add(olm_pool_t *pool, unsigned heap, struct olm_region *region,
                          uintptr_t base, size_t size);
/* Forgets a range that is a whole region, and in no bin. */
void olm_heap_drop(olm_block_t *range);

/* The bins that a free range belongs in. */
olm_bins_t *olm_heap_bins(const olm_block_t *range);
/* The best fit among idle ranges and those pending on the request's lane. Never the top. */
olm_block_t *olm_heap_find(const olm_request_t *request);
/* Where the request would start if it were placed at the top, or 0 if it does not fit there.
 * It starts in the range below if that is the lane's, but never before `floor`. */
uintptr_t olm_heap_top_start(const olm_request_t *request, uintptr_t floor);
/* Takes the request's size from `start` on, out of a range that is in a bin or is the top.
 * What is left on either side stays free, and keeps its lane and epoch. */
olm_block_t *olm_heap_carve(const olm_request_t *request, olm_block_t *range, uintptr_t start);
/* Notes that a carved block is there to stay, and enters it in the address map. */
void olm_heap_commit(olm_block_t *block);

/* Frees a block that nothing uses any more. */
void olm_heap_give(olm_block_t *block);
/* Frees a block that the lane's queue uses until block->epoch. False means no host memory.
 * `eagerly` merges it with the lane's older ranges too, which then take longer to reach others:
 * right for a queue that will allocate again, wrong for one that only frees. */
bool olm_heap_give_pending(olm_block_t *block, olm_lane_t *lane, bool eagerly);
/* olm_heap_give for a block that was carved but never backed. */
void olm_heap_undo_carve(olm_block_t *block, olm_lane_t *lane, uint64_t epoch);
/* Moves a free range to another lane, or makes it idle. */
void olm_heap_move(olm_block_t *range, olm_lane_t *lane, uint64_t epoch);
/* Merges one run of the lane's ranges and idle ones that together would hold the request. */
void olm_heap_join(const olm_request_t *request);

void olm_heaps_destroy(olm_pool_t *pool);

#endif
