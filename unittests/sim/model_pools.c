/* What the model's user does with pools and devices. */
#include "model_user.h"

void trim(struct user *user, struct random *random) {
  struct lane *lane = pick_lane(user, random);
  struct pool *pool = &user->pools[random_below(random, MAX_POOLS)];
  ol_mem_pool_handle_t made = random_below(random, 2) == 0 ? pool->handle : NULL;
  ol_alloc_type_t kind = (ol_alloc_type_t)random_below(random, OL_ALLOC_TYPE_LAST);
  size_t kept = random_below(random, 2) * 64 * MIB;
  pool->callers++;
  leave_lock(user, lane);
  ol_result_t result = made ? olMemPoolTrim(made, kept) : olMemTrim(lane->device, kind, kept);
  retake_lock(user, lane);
  pool->callers--;
  check(user, result);
}

void set_limit(struct user *user, struct random *random) {
  ol_device_handle_t device = user->fixture->device;
  size_t reserved = stats_of(device, DEVICE).ReservedBytes;
  size_t limit = random_below(random, 3) > 0 ? 0 : reserved + random_below(random, LARGEST_BLOCK);
  check(user, olMemSetLimit(device, DEVICE, limit));
}

/* Its live blocks stay, and go on being used. */
static void destroy_pool(struct user *user, struct pool *pool) {
  check(user, olDestroyMemPool(pool->handle));
  pool->handle = NULL;
  for (struct block *block = user->blocks; block < user->blocks + MAX_BLOCKS; block++) {
    if (block->pool != pool)
      continue;
    user->ledger.blocks_past_their_pool += block->is_live;
    block->pool = NULL;
  }
}

void destroy_pools(struct user *user) {
  for (unsigned i = 0; i < MAX_POOLS; i++)
    if (user->pools[i].handle)
      destroy_pool(user, &user->pools[i]);
}

void replace_pool(struct user *user, struct random *random) {
  struct pool *pool = &user->pools[random_below(random, MAX_POOLS)];
  if (!user->options.makes_pools || pool->callers > 0)
    return;
  if (pool->handle)
    destroy_pool(user, pool);
  ol_mem_pool_desc_t description = {.Size = sizeof description, .Type = DEVICE};
  pool->has_whole_allocations = random_below(random, 3) == 0;
  if (pool->has_whole_allocations)
    description.Flags |= OL_MEM_POOL_FLAG_WHOLE_ALLOCATIONS;
  if (random_below(random, 3) == 0)
    description.Flags |= OL_MEM_POOL_FLAG_NO_QUEUE_WAITS;
  if (random_below(random, 3) == 0)
    description.Limit = 2 * LARGEST_BLOCK;
  check(user, olCreateMemPool(user->fixture->device, &description, &pool->handle));
}

static bool add_bytes(const ol_mem_block_t *block, void *total) {
  *(size_t *)total += block->Bytes;
  return true;
}

/* Statistics are exact only while no call is in flight. */
void count_pool(struct user *user, struct random *random) {
  const struct pool *pool = &user->pools[random_below(random, MAX_POOLS)];
  if (!pool->handle)
    return;
  size_t listed = 0;
  ol_mem_stats_t stats = {.Size = sizeof stats};
  check(user, olMemPoolIterateBlocks(pool->handle, add_bytes, &listed));
  check(user, olMemPoolGetStats(pool->handle, &stats));
  size_t live = 0;
  for (const struct block *block = user->blocks; block < user->blocks + MAX_BLOCKS; block++)
    if (block->is_live && block->pool == pool)
      live += block->memory.size;
  if (user->options.threads == 1 && (listed != live || stats.LiveBytes != live))
    ledger_report(&user->ledger, "a pool with %zu live bytes lists %zu and counts %zu", live,
                  listed, (size_t)stats.LiveBytes);
}

/* The other device's queues must be done with the live blocks, and no call may be using one. */
static bool may_reset(struct user *user, struct lane *lane) {
  for (struct block *block = user->blocks; block < user->blocks + MAX_BLOCKS; block++) {
    if (block->device != lane->device)
      continue;
    if (block->is_in_call)
      return false;
    for (unsigned i = 0; block->is_live && i < block->point_count; i++)
      if (!order_after(user, lane, &block->points[i]))
        return false;
  }
  return true;
}

/* The first device carries on meanwhile. */
void reset_peer(struct user *user, struct random *random) {
  (void)random;
  struct lane *lane = user->active[PEER_PLACE];
  if (!user->options.makes_pools || lane->callers > 0 || user->ledger.lane_count == MAX_LANES ||
      !may_reset(user, lane))
    return;
  /* It may have to wait for the first device, and cannot see an unannounced capture there. */
  if (user->capture && user->options.captures == UNANNOUNCED)
    return;
  ol_result_t result = olResetDevice(lane->device);
  if (user->capture && result && result->Code == OL_ERRC_UNSUPPORTED)
    return;
  check(user, result);
  for (struct block *block = user->blocks; block < user->blocks + MAX_BLOCKS; block++) {
    if (block->is_live && block->device == lane->device) {
      block->memory.count = 0;
      forget_block(user, block);
    }
  }
  lane->queue = NULL;
  user->ledger.resets++;
  ledger_review(&user->ledger);
  forget_finished_lanes(user);
  if (stats_of(lane->device, DEVICE).ReservedBytes != 0)
    ledger_report(&user->ledger, "a device holds memory after its reset");
  open_lane(user, PEER_PLACE, OWN);
}
