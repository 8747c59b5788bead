/* Which physical chunk lies under which addresses of a reservation. All need the arena's lock.
 *
 * A chunk may keep several mappings, its aliases, but blocks use only one of them at a time. Going
 * from one to another needs no driver call, so a job that repeats finds its addresses ready. */
#ifndef OLM_MEMORY_BACKING_MAPPINGS_H
#define OLM_MEMORY_BACKING_MAPPINGS_H

#include "memory/backing/regions.h"

/* Its size is a power of two, and its offset from the region's start a multiple of that. */
typedef struct olm_mapping {
  uintptr_t end;
  uint32_t pins;                  /* ranges that overlap it and are not free */
  bool stale;                     /* scratch for olm_mappings_claim */
  struct olm_mapping *next_alias; /* a ring, of one if the chunk has no other */
  struct olm_mapping **following; /* the table's entry for `end` */
  uint64_t last_used;             /* by the arena's clock */
  struct olm_chunk *chunk;
  olm_fence_set_t fences; /* until which queues use freed blocks through these addresses */
  olm_region_t *region;
} olm_mapping_t;

/* The list is under `grow`. */
typedef struct olm_chunk {
  uint64_t handle;
  size_t size;
  olm_mapping_t *alias; /* any one, or null */
  struct olm_chunk *next;
} olm_chunk_t;

static inline olm_mapping_t **olm_mapping_at(const olm_region_t *region, uintptr_t address) {
  return &region->mappings[(address - region->start) >> region->granule_shift];
}

static inline uintptr_t olm_mapping_start(const olm_mapping_t *mapping) {
  return mapping->end - mapping->chunk->size;
}

/* backing.h describes these five. */
uintptr_t olm_mappings_pin(const olm_region_t *region, uintptr_t start, uintptr_t end,
                           olm_timeline_t *user);
void olm_mappings_unpin(const olm_range_t *range, uint64_t now);
bool olm_mappings_add_fence(const olm_range_t *range, olm_fence_t fence);
uintptr_t olm_mappings_claim(const olm_region_t *region, uintptr_t start, uintptr_t end,
                             olm_timeline_t *user, olm_mapping_t **stale);

/* Unpins a claimed range that has holes. */
void olm_mappings_undo_claim(const olm_range_t *range);
size_t olm_mappings_longest_ready(const olm_range_t *range);

/* Joining the ring claims the chunk; entering the table lets ranges find the mapping. */
void olm_mapping_join_ring(olm_mapping_t *mapping);
void olm_mapping_leave_ring(olm_mapping_t *mapping);
void olm_mapping_enter_table(olm_mapping_t *mapping);
/* Leaves both, and is pushed on a list through next_alias. */
void olm_mapping_unlink(olm_mapping_t *mapping, olm_mapping_t **list);

#endif
