/* Virtual memory: creating, remapping and releasing physical chunks. All need `grow`. */
#ifndef OLM_MEMORY_BACKING_CHUNKS_H
#define OLM_MEMORY_BACKING_CHUNKS_H

#include "memory/backing/mappings.h"

#define OLM_LARGEST_CHUNK (32 * OLM_MIB)

typedef struct olm_chunks {
  /* Constant. */
  olm_account_t *account;
  olm_lock_t *mappings_lock; /* the arena's, so that an allocation takes one lock and not two */
  unsigned granule_shift;    /* 0 without virtual memory */
  bool is_main;              /* of a default pool's first arena */

  size_t bytes;            /* under `grow` */
  olm_chunk_t *first;      /* under `grow` */
  size_t last_reservation; /* its size; likewise */
} olm_chunks_t;

/* What a heap wants of its backing, and the sizing policy's answers for it. */
typedef struct olm_growth {
  size_t size;
  size_t alignment;
  olm_timeline_t *user; /* the queue in whose order the memory is used, or null for any use */
  bool small;           /* it is for the small heap */
  size_t step;          /* the size in which to grow */
  bool is_stalled;      /* pending frees have swollen the pool, and will go on to */
  size_t budget;        /* how much may be reserved before idle memory is reused */
} olm_growth_t;

ol_plugin_status_t olm_chunks_reserve_addresses(olm_chunks_t *chunks, olm_regions_t *regions,
                                                const olm_growth_t *growth, olm_region_t **out);
ol_plugin_status_t olm_chunks_commit(olm_chunks_t *chunks, const olm_range_t *range,
                                     const olm_growth_t *growth, olm_mapping_t *stale);
/* Releases idle chunks until no more than `keep` bytes are reserved. */
ol_plugin_status_t olm_chunks_trim(olm_chunks_t *chunks, size_t keep);
/* These two need the mappings' lock too. */
size_t olm_chunks_idle_bytes(const olm_chunks_t *chunks);
bool olm_chunks_are_all_pinned(const olm_chunks_t *chunks);
void olm_chunks_destroy(olm_chunks_t *chunks);

#endif
