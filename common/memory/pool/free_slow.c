#include "memory/pool/free_slow.h"

#include "base/error.h"
#include "memory/cache/uses.h"
#include "memory/pool/reclaim.h"
#include "memory/pool/shed.h"
#include "memory/pool/upkeep.h"

enum { POLLS_IN_POOL = 32 };

/* One free, as it goes along. */
typedef struct freeing {
  bool after_all_queues;    /* it is olMemFree */
  olm_timeline_t *timeline; /* or null */
  olm_timeline_t *graph;    /* if that is capturing one */

  olm_block_t block;
  olm_thread_cache_t *own; /* or null */
  olm_use_t *uses;
  olm_fence_set_t fences;
  bool failed; /* for want of host memory */
} freeing_t;

struct olm_free_token {
  olm_batch_t batch; /* first, so that the token goes with it */
  olm_pool_t *pool;
  size_t size;
};

static uint64_t id_of(const olm_timeline_t *timeline) {
  return timeline ? OLM_LOAD_RELAXED(timeline->queue_id) : 0;
}

static uint64_t owner_of(const freeing_t *freeing) {
  return olm_state_queue_id(freeing->block.seen);
}

static bool is_unpooled(const olm_block_t *block) {
  return block->range && block->range->unpooled;
}

ol_result_t olm_memory_refuse_free(void) {
  static const ol_error_struct_t refusal = {
      OL_ERRC_INVALID_ARGUMENT, "the address is not the start of a live allocation: it was freed "
                                "already, lies inside one, or was never allocated by olmem"};
  return &refusal;
}

/* Claims the block, and takes its uses. */
static ol_result_t begin(freeing_t *freeing, uintptr_t address) {
  ol_result_t error =
      freeing->timeline ? olm_timeline_name_graph(freeing->timeline, &freeing->graph) : NULL;
  if (error)
    return error;
  olm_block_t *block = &freeing->block;
  do {
    if (!olm_lookup_start(address, block) &&
        !(olm_lookup_inside(address, block) && block->base == address))
      return olm_memory_refuse_free();
  } while (!olm_block_claim(block));
  freeing->uses = block->seen & OLM_STATE_HAS_USES ? olm_uses_detach(block) : NULL;
  return OL_SUCCESS;
}

static ol_result_t undo(freeing_t *freeing) {
  olm_fence_set_clear(&freeing->fences);
  olm_uses_reattach(&freeing->block, freeing->uses);
  olm_block_restore(&freeing->block);
  return olm_error_no_host_memory();
}

/* ---- What it waits for ---- */

static void wait_for_queue(freeing_t *freeing, uint64_t queue_id) {
  olm_fence_t fence = olm_queue_id_fence(queue_id, &freeing->block.pool->account.calls);
  freeing->failed |= !olm_fence_set_add(&freeing->fences, fence);
}

/* The caller is meant to order a free on another queue after the block. Where that cannot be
 * seen to hold, the block waits for its own queue too. */
static bool is_ordered_after_allocation(const freeing_t *freeing) {
  olm_timeline_t *owner = olm_queue_id_timeline(owner_of(freeing));
  if (!owner)
    return true;
  /* Its epochs do not count what the caller puts on the stream, so it may only look idle. */
  if (!freeing->timeline || freeing->graph || freeing->uses ||
      olm_timeline_is(owner, OLM_TIMELINE_BORROWED))
    return false;
  uint64_t epoch = OLM_LOAD_ACQUIRE(owner->latest);
  if (freeing->block.range)
    epoch = olm_min(epoch, freeing->block.range->epoch);
  return olm_fence_allows((olm_fence_t){owner, epoch}, freeing->timeline);
}

static void gather_fences(freeing_t *freeing) {
  const olm_queue_set_t *queues = freeing->block.pool->queues;
  if (freeing->after_all_queues && OLM_LOAD_ACQUIRE(queues->busy) != 0)
    freeing->failed = !olm_queue_set_fences(queues, &freeing->fences);
  for (const olm_use_t *use = freeing->uses; use; use = use->next)
    wait_for_queue(freeing, use->queue_id);
  if (owner_of(freeing) != id_of(freeing->timeline) && !is_ordered_after_allocation(freeing))
    wait_for_queue(freeing, owner_of(freeing));
  wait_for_queue(freeing, id_of(freeing->timeline));
  wait_for_queue(freeing, id_of(freeing->graph));
}

static size_t enough_to_poll(const olm_pool_t *pool) {
  return olm_max(olm_min(olm_pool_reserved(pool) / POLLS_IN_POOL, olm_pool_poll_bytes(pool)),
                 OLM_LEAST_TO_POLL);
}

static void note_pending(const freeing_t *freeing) {
  olm_pool_t *pool = freeing->block.pool;
  size_t bytes = olm_align_up(freeing->block.requested, OLM_MIN_ALIGNMENT);
  for (uint32_t i = 0; i < freeing->fences.count && !freeing->graph; i++) {
    olm_fence_t fence = olm_fence_set_at(&freeing->fences, i);
    /* Nobody will wait for its events, so they need not be close. */
    size_t enough = olm_timeline_is_stalled(fence.timeline)
                        ? olm_pool_reserved(pool) / POLLS_IN_POOL
                        : enough_to_poll(pool);
    olm_fence_note_pending(fence, bytes, enough,
                           fence.timeline == freeing->timeline ? OLM_TOUCH_NAMED
                                                               : OLM_TOUCH_ROUTINE,
                           &pool->account.calls);
  }
}

OLM_NOINLINE void olm_free_poll_if_due(olm_pool_t *pool, olm_thread_cache_t *own) {
  size_t busy = OLM_LOAD_RELAXED(pool->queues->busy);
  bool is_due =
      own->unpolled_bytes >= olm_pool_poll_bytes(pool) ||
      (own->unpolled_bytes >= enough_to_poll(pool) &&
       (own->unpolled_frees >= OLM_FREES_TO_POLL * busy || olm_account_is_limited(&pool->account)));
  if (!is_due)
    return;
  own->unpolled_bytes = own->unpolled_frees = 0;
  olm_lock(&own->cache.lock);
  olm_thread_cache_close_batch(own);
  olm_unlock(&own->cache.lock);
  olm_fence_set_t fences = {0};
  olm_queue_set_fences(pool->queues, &fences);
  olm_reclaim_poll(pool, &fences, (olm_asker_t){.touch = OLM_TOUCH_ROUTINE});
  olm_fence_set_clear(&fences);
}

/* ---- Where it goes. Those that give false have changed nothing. ---- */

static void put_idle(const freeing_t *freeing) {
  const olm_block_t *block = &freeing->block;
  if (freeing->own && !is_unpooled(block)) {
    olm_lock(&freeing->own->cache.lock);
    bool cached = olm_cache_put(&freeing->own->cache, block, 0);
    olm_unlock(&freeing->own->cache.lock);
    if (cached)
      return;
  }
  olm_slot_t slot = olm_block_slot(block);
  if (block->slab)
    olm_slots_free(&slot, 1);
  else
    olm_range_lock_and_free(block->range);
}

/* A block that waits for the pool's queues and no others joins this thread's batch. */
static bool put_in_batch(const freeing_t *freeing) {
  olm_pool_t *pool = freeing->block.pool;
  olm_thread_cache_t *own = freeing->own;
  if (!freeing->after_all_queues || !own || owner_of(freeing) || freeing->uses ||
      is_unpooled(&freeing->block) || OLM_LOAD_ACQUIRE(pool->queues->busy) == 0)
    return false;
  olm_lock(&own->cache.lock);
  bool deferred = olm_thread_cache_defer(own, pool->queues, &freeing->block);
  olm_unlock(&own->cache.lock);
  if (deferred)
    olm_free_poll_if_due(pool, own);
  return deferred;
}

/* A range from elsewhere skips the cache, and merges only within its epoch: or a consumer would
 * hold back its producer's memory for ever. */
static bool put_in_order(const freeing_t *freeing, olm_timeline_t *order) {
  const olm_block_t *block = &freeing->block;
  if (is_unpooled(block) || !olm_pool_follows(block->pool, order))
    return false;
  olm_queue_cache_t *queue = olm_queue_cache(&block->pool->caches, order);
  if (!queue)
    return false;
  bool is_own = owner_of(freeing) == id_of(freeing->timeline);
  size_t extent = olm_block_extent(block);
  uint64_t epoch = olm_timeline_free_fence(order).epoch;
  olm_queue_cache_lock(queue);
  bool done = is_own || block->slab
                  ? olm_cache_put(&queue->cache, block, epoch)
                  : olm_cache_free_to_arena(&queue->cache, block->range, epoch, false);
  bool is_due = done && !freeing->graph && olm_queue_cache_note_free(queue, extent) &&
                olm_queue_cache_is_due(queue);
  olm_unlock(&queue->cache.lock);
  if (is_due)
    olm_queue_cache_tend(queue);
  else if (done && !is_own)
    note_pending(freeing);
  return done;
}

/* A graph may be launched on any stream, so it reuses only what nothing else has used. */
static bool is_only_in_graph(const freeing_t *freeing) {
  const olm_use_t *use = freeing->uses;
  return freeing->graph && owner_of(freeing) == id_of(freeing->timeline) && use && !use->next &&
         use->queue_id == id_of(freeing->graph);
}

static bool put(freeing_t *freeing) {
  if (put_in_batch(freeing) || (is_only_in_graph(freeing) && put_in_order(freeing, freeing->graph)))
    return true;
  gather_fences(freeing);
  if (freeing->failed)
    return false;
  olm_timeline_t *order = freeing->graph ? NULL : freeing->timeline;
  if (order && olm_fence_set_allows(&freeing->fences, order) && put_in_order(freeing, order))
    return true;
  if (freeing->fences.count == 0) {
    put_idle(freeing);
    return true;
  }
  if (!olm_deferred_add(&freeing->block.pool->deferred, &freeing->block, &freeing->fences,
                        order ? OLM_REUSE_IN_ORDER : OLM_REUSE_WHEN_PASSED))
    return false;
  note_pending(freeing);
  return true;
}

/* ---- Blocks with a hook ---- */

static olm_use_t **find_hook(olm_use_t **link) {
  while (*link && !(*link)->hook)
    link = &(*link)->next;
  return link;
}

static olm_free_token_t *make_token(freeing_t *freeing) {
  gather_fences(freeing);
  olm_free_token_t *token = freeing->failed ? NULL : olm_calloc(1, sizeof *token);
  if (!token)
    return NULL;
  token->pool = freeing->block.pool;
  token->size = freeing->block.requested;
  atomic_fetch_add_explicit(&token->pool->withheld, token->size, memory_order_relaxed);
  token->batch.fences = freeing->fences;
  freeing->fences = (olm_fence_set_t){0};
  olm_batch_put(&token->batch, &freeing->block);
  return token;
}

void olm_memory_finish_free(olm_free_token_t *token) {
  olm_pool_t *pool = token->pool;
  bool is_leftover = token->batch.ranges && token->batch.ranges->unpooled;
  size_t size = token->size;
  olm_deferred_add_batch(&pool->deferred, &token->batch);
  atomic_fetch_sub_explicit(&pool->withheld, size, memory_order_relaxed);
  if (is_leftover)
    OLM_STORE_RELAXED(pool->has_leftovers, true);
  if (is_leftover || OLM_LOAD_RELAXED(pool->caches.diverted))
    olm_upkeep_request(true);
}

/* ---- The whole ---- */

/* What a pool may not keep goes back now if it can, and else soon. */
static void give_back(olm_pool_t *pool, size_t size, bool was_unpooled) {
  if (was_unpooled) {
    olm_deferred_collect(&pool->deferred);
    olm_reclaim_retired(pool, false);
    if (OLM_LOAD_RELAXED(pool->deferred.behind_queues.bytes)) {
      OLM_STORE_RELAXED(pool->has_leftovers, true);
      olm_upkeep_request(true);
    }
  }
  if (OLM_LOAD_RELAXED(pool->caches.diverted) && (size >= OLM_MIB || olm_pool_live(pool) == 0) &&
      olm_shed(pool))
    olm_upkeep_request(true);
}

static ol_result_t free_block(freeing_t *freeing, void *address) {
  ol_result_t error = begin(freeing, (uintptr_t)address);
  if (error)
    return error;
  olm_pool_t *pool = freeing->block.pool;
  bool was_unpooled = is_unpooled(&freeing->block);
  freeing->own = olm_thread_cache(&pool->caches);
  const olm_use_t *hooked = *find_hook(&freeing->uses);
  olm_free_token_t *token = hooked ? make_token(freeing) : NULL;
  if (hooked ? !token : !put(freeing))
    return undo(freeing);
  olm_live_subtract(&pool->caches.live, olm_thread_cache_tally(freeing->own),
                    freeing->block.requested);
  if (hooked)
    hooked->hook(address, token);
  olm_fence_set_clear(&freeing->fences);
  olm_uses_destroy(freeing->uses);
  give_back(pool, freeing->block.requested, was_unpooled);
  return OL_SUCCESS;
}

OLM_NOINLINE ol_result_t olm_free_slow(void *address, olm_timeline_t *timeline) {
  ol_result_t error =
      free_block(&(freeing_t){.after_all_queues = !timeline, .timeline = timeline}, address);
  return error == olm_memory_refuse_free() ? olm_sharing_hooks->free(timeline, address) : error;
}

void olm_memory_free_unused(void *address) {
  free_block(&(freeing_t){0}, address);
}

ol_result_t olm_memory_disown(void *address, olm_timeline_t *timeline, olm_fence_set_t *fences) {
  freeing_t freeing = {.after_all_queues = !timeline, .timeline = timeline};
  ol_result_t error = begin(&freeing, (uintptr_t)address);
  if (error)
    return error;
  gather_fences(&freeing);
  if (freeing.failed)
    return undo(&freeing);
  olm_use_t **link = find_hook(&freeing.uses);
  olm_use_t *hooked = *link;
  if (hooked)
    *link = hooked->next;
  olm_uses_destroy(freeing.uses);
  olm_block_t *block = &freeing.block;
  block->slot_state = (uint16_t)block->requested;
  block->seen = olm_state_live(0) | (block->seen & OLM_STATE_LOW);
  olm_block_restore(block);
  note_pending(&freeing);
  *fences = freeing.fences;
  return hooked ? olm_uses_record(block->base, hooked, false) : OL_SUCCESS;
}
