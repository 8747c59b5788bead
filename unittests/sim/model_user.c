/* The model's user: it keeps the API's rules, and otherwise does anything. Its threads share all
 * queues and blocks. They hold the ledger's lock but for the calls that are meant to race. */
#include "model.h"

enum { ACTIVE_LANES = 5, MAX_READS = 16384, MAX_SAMPLE = 64 };

#define LARGEST_BLOCK (96 * MIB)

/* Work on a block that later work must follow. It is over once `position` is finished. */
struct point {
  struct lane *lane;
  uint64_t position;
  bool is_declared; /* with olMemRecordUse */
};

struct block {
  bool is_live, is_in_call;
  ol_device_handle_t device;
  ol_alloc_type_t kind;
  struct footprint memory;
  uint8_t value; /* what its sample holds, or 0 if it was never written */
  /* The allocation or the last write, whose lane is null if anybody may follow; then the reads. */
  struct point points[MAX_POINTS];
  unsigned point_count;
};

struct read {
  uint8_t expected, count;
  uint8_t found[MAX_SAMPLE];
};

/* Everything is under the ledger's lock. */
struct user {
  struct ledger ledger;
  const struct fixture *fixture;
  struct model_options options;
  struct lane *active[ACTIVE_LANES];
  struct block blocks[MAX_BLOCKS];
  struct read reads[MAX_READS];
  unsigned read_count;
  uint8_t last_value;
};

static void check(struct user *user, ol_result_t result) {
  if (result)
    ledger_report(&user->ledger, "a call failed: %s", result->Details);
}

static void leave_lock(struct user *user, struct lane *lane) {
  lane->callers++;
  pthread_mutex_unlock(&user->ledger.lock);
}

static void retake_lock(struct user *user, struct lane *lane) {
  pthread_mutex_lock(&user->ledger.lock);
  lane->callers--;
}

static struct lane *pick_lane(struct user *user, struct random *random) {
  return user->active[random_below(random, ACTIVE_LANES)];
}

/* ---- Queues ---- */

/* The last of the active lanes is on the other device. */
static void open_lane(struct user *user, unsigned place, bool is_wrapped) {
  struct lane *lane = &user->ledger.lanes[user->ledger.lane_count++];
  bool is_on_peer = place == ACTIVE_LANES - 1;
  lane->device = is_on_peer ? user->fixture->peer : user->fixture->device;
  lane->is_wrapped = is_wrapped && !is_on_peer;
  if (lane->is_wrapped) {
    lane->stream = new_lazy_stream();
    assert_ok(olCreateQueueFromNative(lane->device, lane->stream, &lane->queue));
  } else {
    struct lazy_queue lazy = create_lazy_queue(lane->device);
    lane->queue = lazy.queue;
    lane->stream = lazy.stream;
  }
  ol_sim_progress_t progress;
  assert_that(sim->GetProgress(lane->stream, &progress), "the new stream is gone");
  lane->stream_id = progress.StreamId;
  user->active[place] = lane;
}

static void close_lane(struct user *user, struct lane *lane) {
  check(user, olDestroyQueue(lane->queue));
  lane->queue = NULL;
}

static void forget_finished_lanes(struct user *user) {
  for (unsigned i = 0; i < user->ledger.lane_count; i++) {
    struct lane *lane = &user->ledger.lanes[i];
    if (lane->queue || !lane->stream || !lane_has_finished(lane, lane_enqueued(lane)))
      continue;
    if (lane->is_wrapped)
      sim->DestroyStream(lane->stream);
    lane->stream = NULL;
  }
}

static void replace_queue(struct user *user, struct random *random) {
  unsigned place = (unsigned)random_below(random, ACTIVE_LANES);
  if (user->active[place]->callers > 0 || user->ledger.lane_count == MAX_LANES)
    return;
  close_lane(user, user->active[place]);
  forget_finished_lanes(user);
  open_lane(user, place, random_below(random, 4) == 0);
}

static void wait_for_lane(struct user *user, struct lane *lane, struct lane *earlier) {
  if (user->options.avoids_events) {
    check(user, olSyncQueue(earlier->queue));
    return;
  }
  ol_event_handle_t event = NULL;
  uint64_t count = lane_enqueued(earlier);
  assert_ok(olCreateEvent(earlier->queue, OL_EVENT_FLAGS_NONE, &event));
  check(user, olWaitEvents(lane->queue, &event, 1));
  check(user, olDestroyEvent(event));
  lane_note_wait(&user->ledger, lane, earlier, count);
}

static void wait_for_event(struct user *user, struct random *random) {
  struct lane *lane = pick_lane(user, random);
  wait_for_lane(user, lane, pick_lane(user, random));
}

static void sync_queue(struct user *user, struct random *random) {
  struct lane *lane = pick_lane(user, random);
  leave_lock(user, lane);
  ol_result_t result = olSyncQueue(lane->queue);
  retake_lock(user, lane);
  check(user, result);
}

static void query_queue(struct user *user, struct random *random) {
  bool is_idle = false;
  check(user, olQueryQueue(pick_lane(user, random)->queue, &is_idle));
}

/* Destroyed queues advance too. */
static void step_queue(struct user *user, struct random *random) {
  struct ledger *ledger = &user->ledger;
  struct lane *lane = &ledger->lanes[random_below(random, ledger->lane_count)];
  void *stream = lane->stream ? lane->stream : pick_lane(user, random)->stream;
  for (uint64_t steps = 1 + random_below(random, 8); steps > 0 && sim->Step(stream);)
    steps--;
}

/* ---- Blocks ---- */

static bool is_ordered(struct user *user, struct lane *lane, const struct point *point) {
  return !point->lane || lane_follows(&user->ledger, lane, point->lane, point->position) ||
         lane_has_finished(point->lane, point->position);
}

/* False if it cannot be done, because the point's queue is destroyed. */
static bool order_after(struct user *user, struct lane *lane, const struct point *point) {
  if (is_ordered(user, lane, point))
    return true;
  if (point->lane->queue)
    wait_for_lane(user, lane, point->lane);
  return point->lane->queue != NULL;
}

static void declare(struct user *user, struct block *block, struct point *point) {
  check(user, olMemRecordUse((void *)block->memory.address, point->lane->queue));
  point->is_declared = true;
}

static struct block *pick_block(struct user *user, struct random *random, bool is_live) {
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
  return last && last->queue && random_below(random, 3) > 0 ? last : pick_lane(user, random);
}

/* A few sizes recur, so that small blocks meet their predecessors. */
static size_t pick_size(struct random *random, ol_alloc_type_t kind) {
  static const size_t recurring[] = {256, 4 * KIB, 96 * KIB};
  uint64_t choice = random_below(random, 8);
  if (choice < COUNT_OF(recurring))
    return recurring[choice];
  size_t largest = kind == DEVICE && choice >= 6 ? LARGEST_BLOCK : 4 * MIB;
  return 1 + random_below(random, choice == 3 ? 64 * KIB : largest);
}

static void allocate(struct user *user, struct random *random) {
  static const ol_alloc_type_t kinds[8] = {
      OL_ALLOC_TYPE_HOST, OL_ALLOC_TYPE_MANAGED, DEVICE, DEVICE, DEVICE, DEVICE, DEVICE, DEVICE};
  struct block *block = pick_block(user, random, false);
  if (!block)
    return;
  struct lane *lane = pick_lane(user, random);
  /* Work on host memory runs on host threads, whose timing would keep a seed from repeating. */
  bool is_repeatable = user->options.threads == 1;
  ol_alloc_type_t kind = is_repeatable ? DEVICE : kinds[random_below(random, COUNT_OF(kinds))];
  size_t size = pick_size(random, kind);
  size_t alignment = (size_t)1 << (random_below(random, 8) == 0 ? random_below(random, 24) : 8);
  bool is_async = random_below(random, 4) > 0;
  void *address = NULL;

  block->is_in_call = true;
  leave_lock(user, lane);
  ol_result_t result = is_async ? olMemAllocAsync(lane->queue, kind, size, alignment, &address)
                                : olMemAllocAligned(lane->device, kind, size, alignment, &address);
  retake_lock(user, lane);
  block->is_in_call = false;
  if (result) {
    check(user, result->Code == OL_ERRC_OUT_OF_RESOURCES ? OL_SUCCESS : result);
    return;
  }

  struct lane *owner = is_async && kind == DEVICE ? lane : NULL;
  *block = (struct block){.is_live = true,
                          .device = lane->device,
                          .kind = kind,
                          .memory = {.address = address, .size = size},
                          .points = {{owner, lane_enqueued(lane), false}},
                          .point_count = 1};
  if ((uintptr_t)address % alignment != 0)
    ledger_report(&user->ledger, "%p is not aligned to %zu", address, alignment);
  ledger_add_block(&user->ledger, (unsigned)(block - user->blocks), &block->memory, owner);
}

/* Other threads' fences may come between, so the use lies somewhere after `before`. */
static void note_use(struct user *user, struct random *random, struct block *block,
                     struct lane *lane, uint64_t before) {
  struct point *point = &block->points[block->point_count++];
  *point = (struct point){lane, lane_enqueued(lane), false};
  ledger_add_use(&user->ledger, lane, before + 1, &block->memory);
  if (random_below(random, 8) == 0)
    declare(user, block, point);
}

/* The ledger sees only what is in a stream. The CPU does the work on host memory, and behind that
 * the library's own queues keep their work on the host. */
static bool is_visible(const struct lane *lane, const struct block *block) {
  return block->kind != OL_ALLOC_TYPE_HOST || lane->is_wrapped;
}

static void write_block(struct user *user, struct random *random, struct block *block) {
  struct lane *lane = pick_lane_for(user, random, block);
  if (lane->device != block->device || !is_visible(lane, block))
    return;
  for (unsigned i = 0; i < block->point_count; i++)
    if (!order_after(user, lane, &block->points[i]))
      return;
  struct sample sample = sample_of((void *)block->memory.address, block->memory.size);
  uint64_t before = lane_enqueued(lane);
  user->last_value = (uint8_t)(user->last_value % UINT8_MAX + 1);
  block->value = user->last_value;
  check(user,
        olMemFill2D(lane->queue, sample.first, sample.stride, 1, &block->value, 1, sample.count));
  block->point_count = 0;
  note_use(user, random, block, lane, before);
}

static void read_block(struct user *user, struct random *random, struct block *block) {
  if (!block->value || block->point_count == MAX_POINTS || user->read_count == MAX_READS)
    return;
  struct lane *lane = pick_lane_for(user, random, block);
  if (!is_visible(lane, block) || !order_after(user, lane, &block->points[0]))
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
  if (random_below(random, 2) == 0)
    write_block(user, random, block);
  else
    read_block(user, random, block);
}

static void use_some_block(struct user *user, struct random *random) {
  struct block *block = pick_block(user, random, true);
  if (block)
    use_block(user, random, block);
}

/* Before olMemFreeAsync, each other queue that has the block is either waited for or declared. */
static bool prepare_async_free(struct user *user, struct random *random, struct block *block,
                               struct lane *lane) {
  for (unsigned i = 0; i < block->point_count; i++) {
    struct point *point = &block->points[i];
    if (point->is_declared || is_ordered(user, lane, point))
      continue;
    if (point->lane->queue && random_below(random, 2) == 0)
      declare(user, block, point);
    else if (!order_after(user, lane, point))
      return false;
  }
  return true;
}

static void free_block(struct user *user, struct random *random) {
  struct block *block = pick_block(user, random, true);
  if (!block)
    return;
  /* The danger is greatest when work is still pending at the free. */
  for (uint64_t uses = random_below(random, 4); uses > 0; uses--)
    use_block(user, random, block);
  struct lane *lane = pick_lane_for(user, random, block);
  bool is_async = random_below(random, 4) > 0 && prepare_async_free(user, random, block, lane);
  void *address = (void *)block->memory.address;
  ledger_remove_block(&user->ledger, (unsigned)(block - user->blocks));
  block->is_live = false;

  leave_lock(user, lane);
  ol_result_t result = is_async ? olMemFreeAsync(lane->queue, address) : olMemFree(address);
  retake_lock(user, lane);
  check(user, result);
}

/* ---- Pools ---- */

static void trim(struct user *user, struct random *random) {
  struct lane *lane = pick_lane(user, random);
  ol_alloc_type_t kind = (ol_alloc_type_t)random_below(random, OL_ALLOC_TYPE_LAST);
  leave_lock(user, lane);
  ol_result_t result = olMemTrim(lane->device, kind, random_below(random, 2) * 64 * MIB);
  retake_lock(user, lane);
  check(user, result);
}

static void set_limit(struct user *user, struct random *random) {
  ol_device_handle_t device = user->fixture->device;
  size_t reserved = stats_of(device, DEVICE).ReservedBytes;
  size_t limit = random_below(random, 3) > 0 ? 0 : reserved + random_below(random, LARGEST_BLOCK);
  check(user, olMemSetLimit(device, DEVICE, limit));
}

/* ---- The run ---- */

static void act(struct user *user, struct random *random) {
  static const struct {
    unsigned per_mille;
    void (*run)(struct user *user, struct random *random);
  } actions[] = {{330, allocate},      {300, free_block}, {200, use_some_block}, {100, step_queue},
                 {30, wait_for_event}, {10, sync_queue},  {12, query_queue},     {6, trim},
                 {4, set_limit},       {8, replace_queue}};
  uint64_t choice = random_below(random, 1000);
  size_t i = 0;
  for (; choice >= actions[i].per_mille; i++)
    choice -= actions[i].per_mille;
  actions[i].run(user, random);
  if (actions[i].run == allocate || actions[i].run == trim)
    ledger_review(&user->ledger);
}

static void run_thread(unsigned index, void *shared) {
  struct user *user = shared;
  struct random random = random_start(index);
  bool is_over = false;
  for (unsigned i = 0; i < user->options.actions / user->options.threads && !is_over; i++) {
    pthread_mutex_lock(&user->ledger.lock);
    act(user, &random);
    is_over = user->ledger.violation[0] != '\0';
    pthread_mutex_unlock(&user->ledger.lock);
  }
}

static void finish(struct user *user) {
  for (unsigned i = 0; i < MAX_BLOCKS; i++)
    if (user->blocks[i].is_live)
      check(user, olMemFree((void *)user->blocks[i].memory.address));
  ledger_review(&user->ledger);
  for (unsigned i = 0; i < ACTIVE_LANES; i++)
    close_lane(user, user->active[i]);
  check(user, olSyncDevice(user->fixture->device));
  check(user, olSyncDevice(user->fixture->peer));
  forget_finished_lanes(user);

  for (unsigned i = 0; i < user->read_count; i++) {
    const struct read *read = &user->reads[i];
    for (unsigned j = 0; j < read->count; j++)
      if (read->found[j] != read->expected)
        ledger_report(&user->ledger, "read %u found %u where %u was written", i, read->found[j],
                      read->expected);
  }
}

const struct ledger *model_run(const struct fixture *f, struct model_options options) {
  struct user *user = test_buffer(sizeof *user);
  pthread_mutex_init(&user->ledger.lock, NULL);
  user->fixture = f;
  user->options = options;
  for (unsigned i = 0; i < ACTIVE_LANES; i++)
    open_lane(user, i, false);
  run_threads(options.threads, run_thread, user);
  finish(user);
  return &user->ledger;
}
