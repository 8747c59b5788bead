/* A pool: all the memory of one kind on one device.
 *
 * Lock order, outermost first:
 *   pool.grow, the thread list, a cache or a lane, parking.lock, a class's lock, pool.lock.
 * Only `grow` is held across driver calls, and no fast path takes it. A free block moves from one
 * structure to the next with the outer one's lock held, so recovery, which visits them in the same
 * order, cannot miss it. */
#ifndef OLM_MEMORY_POOL_H
#define OLM_MEMORY_POOL_H

#include "memory/bins.h"
#include "memory/size_class.h"
#include "memory/slot.h"

#define OLM_MAX_POOLS (OLM_MAX_DEVICES * OL_ALLOC_TYPE_LAST)
#define OLM_MIB ((size_t)1 << 20)
#define OLM_SLAB_ORDERS 6
#define OLM_HOMES 32

/* Slabs and blocks under 1 MiB live apart, so that small survivors do not pin large holes. */
enum { OLM_HEAP_FINE, OLM_HEAP_LARGE, OLM_HEAP_COUNT };

/* Under the pool's lock. */
typedef struct olm_heap {
  size_t used; /* bytes in ranges that are not free */
  size_t peak;
  /* With virtual memory: the free range above all others, which is in no bin, and the mapping of
   * each granule from `base` on. */
  olm_block_t *top;
  uintptr_t base;
  struct olm_mapping **mappings;
  size_t granule_count;
  olm_bins_t idle;
} olm_heap_t;

/* Threads and queues take slots from slabs of their own home, so that they do not write one
 * another's cache lines. Beyond OLM_HOMES they share. */
typedef struct olm_home {
  struct olm_slab *partial; /* its slabs that have a free slot */
  uint32_t slab_count;
} olm_home_t;

typedef struct olm_class {
  _Alignas(OLM_CACHE_LINE) olm_lock_t lock; /* guards the rest, and its slabs' free slots */
  uint32_t stocked;                         /* a bit for each home that has a partial slab */
  struct olm_slab *spare[OLM_SLAB_ORDERS];  /* descriptors without memory */
  struct olm_slab *all;                     /* every descriptor, for shutdown */
  olm_home_t homes[OLM_HOMES];
} olm_class_t;

typedef struct olm_parking {
  _Alignas(OLM_CACHE_LINE) olm_lock_t lock; /* guards the rest; `oldest` is also peeked at */
  _Atomic(struct olm_batch *) oldest;
  struct olm_batch *newest;
} olm_parking_t;

/* Changes in what is live. A block may be counted in by one tally and out by another, so only the
 * sum over a pool means anything. Relaxed. */
typedef struct olm_tally {
  _Atomic uint64_t bytes;
  _Atomic uint64_t blocks;
} olm_tally_t;

struct olm_pool {
  /* Constant. */
  size_t small_max;    /* the largest request that slabs serve */
  size_t direct_above; /* larger requests are not pooled */
  olm_domain_t *domain;
  uint32_t index;
  ol_alloc_type_t type;
  olm_device_t *device;
  size_t capacity;
  unsigned granule_shift; /* 0 without virtual memory */

  _Atomic size_t limit;        /* SIZE_MAX for none; relaxed */
  _Atomic(olm_lane_t *) lanes; /* only ever gains a head; release */

  _Alignas(OLM_CACHE_LINE) olm_lock_t lock; /* guards the fields down to `heaps` */
  size_t peak;                              /* of the heaps' used bytes together */
  uint64_t clock;                           /* counts ranges given back */
  olm_block_t *spare_blocks;
  struct olm_block_arena *arenas;
  struct olm_region *regions;          /* segments and reservations in use */
  _Atomic(struct olm_region *) doomed; /* to be released when that is possible; also peeked at */
  olm_heap_t heaps[OLM_HEAP_COUNT];

  pthread_mutex_t grow; /* serialises growth and remapping, and guards the next two */
  struct olm_chunk *chunks;
  size_t trusted_alignment; /* what a plain allocation has met so far */
  _Atomic size_t reserved;  /* rises only under `grow`; relaxed */
  _Atomic size_t peak_reserved;
  olm_counter_t calls;

  olm_tally_t tally; /* for paths that have no cache or lane; atomic additions */
  olm_lock_t uses_lock;
  olm_parking_t parking;
  olm_class_t classes[OLM_CLASS_COUNT];
};

/* Failures inside the manager, beyond those of a plugin. They become errors only at its edge. */
enum { OLM_NO_HOST_MEMORY = -2, OLM_ADDRESS_CLASH = -3 };

/* Calls a plugin entry for the pool, and counts the call. */
#define OLM_POOL_CALL(pool, entry, ...)                                                            \
  (olm_count(&(pool)->calls, 1), (pool)->device->ops->entry((pool)->device->handle, __VA_ARGS__))

static inline bool olm_pool_is_virtual(const olm_pool_t *pool) {
  return pool->granule_shift != 0;
}

static inline size_t olm_pool_used(const olm_pool_t *pool) {
  return pool->heaps[OLM_HEAP_FINE].used + pool->heaps[OLM_HEAP_LARGE].used;
}

/* The size whose class serves a request and has its alignment, or more than any class holds. */
static inline size_t olm_pool_slot_size(const olm_pool_t *pool, size_t size, size_t alignment) {
  if (size > pool->small_max || alignment > OLM_MAX_SLOT_ALIGNMENT)
    return SIZE_MAX;
  return alignment ? olm_align_up(size, alignment) : size;
}

/* How much more may be reserved. */
static inline size_t olm_pool_room(const olm_pool_t *pool) {
  size_t limit = OLM_LOAD_RELAXED(pool->limit);
  return limit - olm_min(limit, OLM_LOAD_RELAXED(pool->reserved));
}

/* For a tally that has one writer at a time. Pass negated amounts to subtract. */
static inline void olm_tally_add(olm_tally_t *tally, uint64_t bytes, uint64_t blocks) {
  OLM_STORE_RELAXED(tally->bytes, OLM_LOAD_RELAXED(tally->bytes) + bytes);
  OLM_STORE_RELAXED(tally->blocks, OLM_LOAD_RELAXED(tally->blocks) + blocks);
}

static inline void olm_tally_add_shared(olm_tally_t *tally, uint64_t bytes, uint64_t blocks) {
  olm_count(&tally->bytes, bytes);
  olm_count(&tally->blocks, blocks);
}

/* Needs `grow`. */
void olm_pool_add_reserved(olm_pool_t *pool, size_t size);
void olm_pool_drop_reserved(olm_pool_t *pool, size_t size);

/* These two need the pool's lock, and count `extra` more bytes as used. The first gives the size in
 * which a heap should grow, the second how much may be reserved before idle memory is reused. */
size_t olm_pool_step(const olm_pool_t *pool, unsigned heap, size_t extra);
size_t olm_pool_budget(const olm_pool_t *pool, size_t extra);

/* Visits every pool: start with null. */
olm_pool_t *olm_pool_next(const olm_pool_t *pool);

#endif
