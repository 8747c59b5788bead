/* What the model's user does with blocks. */
#include "model_user.h"

struct block *pick_block(struct user *user, struct random *random, bool is_live) {
  uint64_t first = random_below(random, MAX_BLOCKS);
  for (unsigned i = 0; i < 4; i++) {
    struct block *block = &user->blocks[(first + i) % MAX_BLOCKS];
    if (block->is_live == is_live && !block->is_in_call)
      return block;
  }
  return NULL;
}

/* Most work stays on the queue that last had the block, as in real programs. */
static struct lane *pick_lane_for(struct user *user, struct random *random, struct block *block) {
  struct lane *last = block->points[0].lane;
  bool stays = last && lane_is_usable(last) && random_below(random, 3) > 0;
  return stays ? last : pick_lane(user, random);
}

/* A few sizes recur, so that small blocks meet their predecessors. */
size_t pick_size(struct random *random, ol_alloc_type_t kind) {
  static const size_t recurring[] = {256, 4 * KIB, 96 * KIB};
  uint64_t choice = random_below(random, 8);
  if (choice < COUNT_OF(recurring))
    return recurring[choice];
  size_t largest = kind == DEVICE && choice >= 6 ? LARGEST_BLOCK : 4 * MIB;
  return 1 + random_below(random, choice == 3 ? 64 * KIB : largest);
}

/* ---- Allocation ---- */

struct request {
  struct lane *lane;
  struct pool *pool; /* or null */
  ol_alloc_type_t kind;
  size_t size, alignment;
  bool is_async;
};

static ol_result_t call_allocator(const struct request *request, void **address) {
  ol_queue_handle_t queue = request->is_async ? queue_of(request->lane) : NULL;
  if (request->pool)
    return olMemPoolAlloc(request->pool->handle, queue, request->size, request->alignment, address);
  if (queue)
    return olMemAllocAsync(queue, request->kind, request->size, request->alignment, address);
  return olMemAllocAligned(request->lane->device, request->kind, request->size, request->alignment,
                           address);
}

static void judge_placement(struct user *user, const struct request *request,
                            const struct footprint *memory) {
  if ((uintptr_t)memory->address % request->alignment != 0)
    ledger_report(&user->ledger, "%p is not aligned to %zu", (void *)memory->address,
                  request->alignment);
  if (request->pool && request->pool->has_whole_allocations &&
      (memory->count != 1 || memory->pieces[0].Offset != 0))
    ledger_report(&user->ledger, "%p is not a whole allocation", (void *)memory->address);
}

static bool allocate_block(struct user *user, struct block *block, const struct request *request) {
  struct lane *lane = request->lane;
  void *address = NULL;
  block->is_in_call = true;
  block->device = lane->device;
  if (request->pool)
    request->pool->callers++;
  leave_lock(user, lane);
  ol_result_t result = call_allocator(request, &address);
  retake_lock(user, lane);
  if (request->pool)
    request->pool->callers--;
  block->is_in_call = false;
  if (result) {
    check(user, result->Code == OL_ERRC_OUT_OF_RESOURCES ? OL_SUCCESS : result);
    return false;
  }

  struct lane *owner = request->is_async && request->kind == DEVICE ? lane : NULL;
  *block = (struct block){.is_live = true,
                          .device = lane->device,
                          .kind = request->kind,
                          .pool = request->pool,
                          .allocated_on = request->is_async ? lane : NULL,
                          .memory = {.address = address, .size = request->size},
                          .points = {{owner, lane_enqueued(lane), false}},
                          .point_count = 1};
  block->has_met[lane - user->ledger.lanes] = request->is_async;
  ledger_add_block(&user->ledger, (unsigned)(block - user->blocks), &block->memory, owner);
  judge_placement(user, request, &block->memory);
  return true;
}

void allocate(struct user *user, struct random *random) {
  static const ol_alloc_type_t kinds[8] = {
      OL_ALLOC_TYPE_HOST, OL_ALLOC_TYPE_MANAGED, DEVICE, DEVICE, DEVICE, DEVICE, DEVICE, DEVICE};
  struct block *block = pick_block(user, random, false);
  if (!block)
    return;
  struct request request = {.lane = pick_lane(user, random)};
  /* Work on host memory runs on host threads, whose timing would keep a seed from repeating. */
  bool is_repeatable = user->options.threads == 1;
  request.kind = is_repeatable ? DEVICE : kinds[random_below(random, COUNT_OF(kinds))];
  request.size = pick_size(random, request.kind);
  request.alignment = (size_t)1 << (random_below(random, 8) == 0 ? random_below(random, 24) : 8);
  request.is_async = random_below(random, 4) > 0;
  struct pool *pool = &user->pools[random_below(random, MAX_POOLS)];
  if (pool->handle && request.kind == DEVICE && request.lane->device == user->fixture->device &&
      random_below(random, 2) == 0)
    request.pool = pool;
  if (request.pool && pool->has_whole_allocations)
    request.alignment = 256;
  allocate_block(user, block, &request);
}

/* ---- Work ---- */

static void declare(struct user *user, struct block *block, struct point *point) {
  check(user, olMemRecordUse((void *)block->memory.address, point->lane->queue));
  point->is_declared = true;
}

/* Other threads' fences may come between, so the use lies somewhere after `before`. */
static struct point *note_use(struct user *user, struct random *random, struct block *block,
                              struct lane *lane, uint64_t before) {
  struct point *point = &block->points[block->point_count++];
  *point = (struct point){lane, lane_enqueued(lane), false};
  block->has_met[lane - user->ledger.lanes] = true;
  ledger_add_use(&user->ledger, lane, before + 1, &block->memory);
  if (random_below(random, 8) == 0)
    declare(user, block, point);
  return point;
}

/* A program's kernels go straight to its stream, where the library does not see them. */
static void write_unseen(struct lane *lane, const struct sample *sample, uint8_t value) {
  for (size_t i = 0; i < sample->count; i++)
    assert_that(sim->Write(lane->stream, sample->first + i * sample->stride, value, 1),
                "the stream took no write");
}

/* The ledger sees only what is in a stream. The CPU does the work on host memory, and behind that
 * the library's own queues keep their work on the host. */
static bool is_visible(const struct lane *lane, const struct block *block) {
  return block->kind != OL_ALLOC_TYPE_HOST || lane->kind != OWN;
}

static void write_block(struct user *user, struct random *random, struct block *block,
                        struct lane *lane) {
  if (lane->device != block->device || !is_visible(lane, block))
    return;
  for (unsigned i = 0; i < block->point_count; i++)
    if (!order_after(user, lane, &block->points[i]))
      return;
  struct sample sample = sample_of((void *)block->memory.address, block->memory.size);
  uint64_t before = lane_enqueued(lane);
  user->last_value = (uint8_t)(user->last_value % UINT8_MAX + 1);
  block->value = user->last_value;
  bool is_unseen = lane->kind != OWN && random_below(random, 3) > 0;
  if (is_unseen)
    write_unseen(lane, &sample, block->value);
  else
    check(user,
          olMemFill2D(lane->queue, sample.first, sample.stride, 1, &block->value, 1, sample.count));
  block->point_count = 0;
  struct point *point = note_use(user, random, block, lane, before);
  if (is_unseen && lane->kind == BORROWED && block->allocated_on != lane)
    declare(user, block, point);
}

static void read_block(struct user *user, struct random *random, struct block *block,
                       struct lane *lane) {
  if (!block->value || block->point_count == MAX_POINTS || user->read_count == MAX_READS ||
      !is_visible(lane, block) || !order_after(user, lane, &block->points[0]))
    return;
  struct sample sample = sample_of((void *)block->memory.address, block->memory.size);
  struct read *read = &user->reads[user->read_count++];
  *read = (struct read){.expected = block->value, .count = (uint8_t)sample.count};
  uint64_t before = lane_enqueued(lane);
  check(user, olMemcpy2D(lane->queue, read->found, 1, user->fixture->host, sample.first,
                         sample.stride, block->device, 1, sample.count));
  note_use(user, random, block, lane, before);
}

static void use_block(struct user *user, struct random *random, struct block *block) {
  struct lane *lane = pick_lane_for(user, random, block);
  if (random_below(random, 2) == 0)
    write_block(user, random, block, lane);
  else
    read_block(user, random, block, lane);
}

void use_some_block(struct user *user, struct random *random) {
  struct block *block = pick_block(user, random, true);
  if (block)
    use_block(user, random, block);
}

/* ---- Frees ---- */

void forget_block(struct user *user, struct block *block) {
  ledger_remove_block(&user->ledger, (unsigned)(block - user->blocks));
  block->is_live = false;
}

/* Before olMemFreeAsync, each other queue that has the block is either waited for or declared. A
 * borrowed one that it was allocated on may be left to the library. */
static bool prepare_async_free(struct user *user, struct random *random, struct block *block,
                               struct lane *lane) {
  for (unsigned i = 0; i < block->point_count; i++) {
    struct point *point = &block->points[i];
    if (point->is_declared || is_ordered(user, lane, point))
      continue;
    bool is_home = point->lane == block->allocated_on && point->lane->queue;
    if (is_home && point->lane->kind == BORROWED && random_below(random, 2) == 0)
      continue;
    if (lane_is_usable(point->lane) && random_below(random, 2) == 0)
      declare(user, block, point);
    else if (!order_after(user, lane, point))
      return false;
  }
  return true;
}

static void release_block(struct user *user, struct block *block, struct lane *lane,
                          bool is_async) {
  void *address = (void *)block->memory.address;
  forget_block(user, block);
  block->is_in_call = true;
  leave_lock(user, lane);
  ol_result_t result = is_async ? olMemFreeAsync(lane->queue, address) : olMemFree(address);
  retake_lock(user, lane);
  block->is_in_call = false;
  check(user, result);
}

void free_block(struct user *user, struct random *random) {
  struct block *block = pick_block(user, random, true);
  if (!block)
    return;
  /* The danger is greatest when work is still pending at the free. */
  for (uint64_t uses = random_below(random, 4); uses > 0; uses--)
    use_block(user, random, block);
  struct lane *lane = pick_lane_for(user, random, block);
  release_block(user, block, lane,
                random_below(random, 4) > 0 && prepare_async_free(user, random, block, lane));
}

bool is_freeing_block_of(const struct user *user, const struct lane *lane) {
  for (const struct block *block = user->blocks; block < user->blocks + MAX_BLOCKS; block++)
    if (block->is_in_call && block->has_met[lane - user->ledger.lanes])
      return true;
  return false;
}

void free_blocks_of(struct user *user, const struct lane *lane) {
  for (struct block *block = user->blocks; block < user->blocks + MAX_BLOCKS; block++) {
    if (block->is_live && block->has_met[lane - user->ledger.lanes]) {
      forget_block(user, block);
      check(user, olMemFree((void *)block->memory.address));
    }
  }
}

/* One block is live at a time, and nothing but the library makes the stream catch up. */
void run_ahead(struct user *user, struct random *random) {
  enum { TURNS = 48 };
  struct lane *lane = pick_lane(user, random);
  struct request request = {lane, NULL, DEVICE, LARGEST_BLOCK, 256, false};
  struct block *block = pick_block(user, random, false);
  for (unsigned turn = 0; block && turn < TURNS && allocate_block(user, block, &request); turn++) {
    write_block(user, random, block, lane);
    release_block(user, block, lane, false);
    ledger_review(&user->ledger);
  }
}
