/* Where an arena's addresses and memory come from. Its heaps see regions, and pin and commit ranges
 * in them. Only this folder knows whether chunks or segments lie beneath. */
#ifndef OLM_MEMORY_BACKING_BACKING_H
#define OLM_MEMORY_BACKING_BACKING_H

#include "memory/backing/chunks.h"
#include "memory/backing/segments.h"

typedef struct olm_backing {
  olm_regions_t regions;
  olm_chunks_t chunks;
  olm_segments_t segments;
  atomic_bool has_segments; /* it has had some; relaxed */
} olm_backing_t;

/* `lock` is the arena's. It uses virtual memory if `may_remap` and the device has it. */
void olm_backing_init(olm_backing_t *backing, olm_account_t *account, olm_lock_t *lock,
                      bool may_remap);
void olm_backing_destroy(olm_backing_t *backing);

/* Whether idle memory can move to other addresses, and so need never be released to be reused. */
static inline bool olm_backing_remaps(const olm_backing_t *backing) {
  return backing->chunks.granule_shift != 0;
}

/* Its share of the account's reserved bytes. Needs `grow`. */
static inline size_t olm_backing_bytes(const olm_backing_t *backing) {
  return backing->chunks.bytes + backing->regions.bytes;
}

/* Memory is committed in multiples of this. */
static inline size_t olm_backing_granule(const olm_backing_t *backing) {
  return (size_t)1 << backing->chunks.granule_shift;
}

static inline size_t olm_backing_segment_unit(const olm_growth_t *growth) {
  return growth->small ? growth->step : OLM_SEGMENT_UNIT;
}

/* The largest block that it can hold. */
size_t olm_backing_largest(const olm_backing_t *backing, bool unpooled);

/* For error details, with the arena's lock: the most bytes of a free range that a block could have
 * at once, and those of the chunks that could move under any. The second needs `grow` too. */
size_t olm_backing_longest_ready(const olm_range_t *range);
size_t olm_backing_movable_bytes(const olm_backing_t *backing);
/* With both locks: whether some range pins every chunk. */
static inline bool olm_backing_is_all_pinned(const olm_backing_t *backing) {
  return olm_chunks_are_all_pinned(&backing->chunks);
}

/* These four need the arena's lock. A range that is not free pins the memory under it. */

/* Pins the memory if it is all there and `user` may use it at once; null is anyone. Returns 0, or
 * else changes nothing and returns the end of the first obstacle. */
static inline uintptr_t olm_backing_pin(const olm_region_t *region, uintptr_t start, uintptr_t end,
                                        olm_timeline_t *user) {
  return region->mappings ? olm_mappings_pin(region, start, end, user) : 0;
}

static inline void olm_backing_unpin(const olm_range_t *range, uint64_t now) {
  if (range->region->mappings)
    olm_mappings_unpin(range, now);
}

/* Keeps the memory from other addresses until the fence passes. False means no host memory. */
static inline bool olm_backing_add_fence(const olm_range_t *range, olm_fence_t fence) {
  return !range->region->mappings || olm_fence_passed(fence) ||
         olm_mappings_add_fence(range, fence);
}

/* Pins what `user` may use, and puts the other mappings on *stale, for olm_backing_commit to
 * replace. If one cannot be replaced yet, it changes nothing and returns that one's end; otherwise
 * 0. Needs `grow` too. */
static inline uintptr_t olm_backing_claim(const olm_region_t *region, uintptr_t start,
                                          uintptr_t end, olm_timeline_t *user,
                                          olm_mapping_t **stale) {
  return region->mappings ? olm_mappings_claim(region, start, end, user, stale) : 0;
}

/* The rest need `grow`, and not the arena's lock. */

/* A new region that holds the growth's size at its alignment. */
ol_plugin_status_t olm_backing_extend(olm_backing_t *backing, const olm_growth_t *growth,
                                      olm_region_t **out);
/* A region that is one block's alone. */
ol_plugin_status_t olm_backing_allocate(olm_backing_t *backing, size_t size, size_t alignment,
                                        olm_region_t **out);
/* The same, but the block starts it unless no size makes the driver meet the alignment. */
ol_plugin_status_t olm_backing_allocate_whole(olm_backing_t *backing, size_t size, size_t alignment,
                                              olm_region_t **out);
/* Puts memory under all of a claimed range. If it fails, the range pins nothing. */
ol_plugin_status_t olm_backing_commit(olm_backing_t *backing, const olm_range_t *range,
                                      const olm_growth_t *growth, olm_mapping_t *stale);
/* Releases unpinned chunks, until the account has no more than `keep` bytes. */
static inline ol_plugin_status_t olm_backing_trim(olm_backing_t *backing, size_t keep) {
  return olm_chunks_trim(&backing->chunks, keep);
}

#endif
