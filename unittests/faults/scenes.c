/* The workload. Between them the scenes use every feature that the simulated device has. Each is
 * swept alone, as the time of a sweep grows with the square of its length. */
#include "stage.h"

#define LOCK OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY
#define UNLOCK OL_MEMORY_REGISTER_FLAG_UNLOCK_MEMORY

static const size_t sizes[] = {100, 20 * KIB, 300 * KIB, 5 * MIB};

static void allocate(void) {
  FOR_EACH_KIND(kind) {
    for (size_t i = 0; i < COUNT_OF(sizes); i += kind == DEVICE ? 1 : 3) {
      give(NULL, take(gpu, kind, sizes[i], 0));
      take(gpu, kind, sizes[i], 0);
    }
  }
  take(gpu, DEVICE, 100, 8 * MIB);
  give(NULL, take(gpu, DEVICE, 9 * MIB, 64 * KIB));
  take(cpu, DEVICE, 100, 0);
  succeeds(olMemTrim(gpu, DEVICE, 0));
}

/* Holes must be joined or released before the large block fits. */
static void run_out(void) {
  succeeds(olMemSetLimit(gpu, DEVICE, BUDGET));
  struct block *holes[6];
  for (size_t i = 0; i < COUNT_OF(holes); i++)
    holes[i] = take(gpu, DEVICE, 4 * MIB - 8 * KIB, 0);
  for (size_t i = 0; i < COUNT_OF(holes); i += 2)
    give(NULL, holes[i]);
  struct block *large = take(gpu, DEVICE, 15 * MIB, 0);
  give(NULL, large);
  take(gpu, DEVICE, 3 * MIB, 0);
  take(gpu, DEVICE, 100, 0);
  succeeds(olMemSetLimit(gpu, DEVICE, BUDGET - 8 * MIB));
}

/* The memory that is wanted is pending on another queue, and then on all. */
static void wait_for_memory(void) {
  succeeds(olMemSetLimit(gpu, DEVICE, BUDGET));
  ol_queue_handle_t first = open_queue(gpu);
  ol_queue_handle_t second = open_queue(gpu);
  give(first, take_on(first, DEVICE, 21 * MIB));
  give(NULL, take_on(second, DEVICE, 21 * MIB));
  take(gpu, DEVICE, 21 * MIB, 0);
}

static void free_in_order(void) {
  ol_queue_handle_t queues[] = {open_queue(gpu), open_queue(gpu), open_queue(gpu)};
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    ol_queue_handle_t queue = queues[i % COUNT_OF(queues)];
    give(queue, take_on(queue, DEVICE, sizes[i]));
    take_on(queue, DEVICE, sizes[i]);
    struct block *plain = take(gpu, DEVICE, sizes[i], 0);
    mark(queue, plain);
    give(NULL, plain);
  }
  give(queues[0], take_on(queues[0], HOST, 100));
  close_queue(queues[1]);
  for (size_t i = 0; i < COUNT_OF(sizes); i++)
    take(gpu, DEVICE, sizes[i], 0);
}

static void share_between_queues(void) {
  ol_queue_handle_t own = open_queue(gpu);
  ol_queue_handle_t users[] = {open_queue(gpu), open_queue(peer), open_queue(gpu)};
  for (size_t i = 0; i < COUNT_OF(sizes); i += 3) {
    struct block *block = take_on(own, DEVICE, sizes[i]);
    if (!block || !sync_queue(own))
      continue;
    /* Each writes a byte of its own, which would damage a block that came too early. */
    struct sample sample = sample_of(block->address, block->size);
    for (size_t j = 0; j < COUNT_OF(users); j++)
      if (users[j] && succeeds(olMemRecordUse(block->address, users[j])))
        succeeds(olMemFill(users[j], sample.first + j * sample.stride, 1, "", 1));
    block->trusted = false;
    succeeds(olMemSetQueue(block->address, users[0]));
    give(own, block);
    take_on(own, DEVICE, sizes[i]);
  }
}

static void do_nothing(void *unused) {
  (void)unused;
}

static void use_events(void) {
  ol_queue_handle_t queues[] = {open_queue(gpu), open_queue(peer), open_queue(cpu),
                                open_queue(gpu)};
  ol_event_handle_t events[COUNT_OF(queues)] = {0};
  for (size_t i = 0; i < COUNT_OF(queues); i++) {
    if (!queues[i])
      continue;
    if (i > 0 && events[i - 1])
      succeeds(olWaitEvents(queues[i], &events[i - 1], 1));
    give(queues[i], take_on(queues[i], DEVICE, 100));
    succeeds(olLaunchHostFunction(queues[i], do_nothing, NULL));
    succeeds(olCreateEvent(queues[i], OL_EVENT_FLAGS_ENABLE_PROFILING, &events[i]));
    succeeds(olQueryQueue(queues[i], &(bool){false}));
  }
  close_queue(queues[1]);
  if (events[0] && events[3] && succeeds(olSyncEvent(events[0])) &&
      succeeds(olSyncEvent(events[3]))) {
    succeeds(olGetEventInfo(events[3], OL_EVENT_INFO_IS_COMPLETE, sizeof(bool), &(bool){false}));
    succeeds(olGetEventElapsedTime(events[0], events[3], &(float){0}));
  }
  /* The others are left to shutdown. */
  if (events[1])
    succeeds(olDestroyEvent(events[1]));
  succeeds(olSyncDevice(gpu));
}

static void use_native_streams(void) {
  for (int borrowed = 0; borrowed < 2; borrowed++) {
    void *stream = NULL;
    ol_queue_handle_t queue = open_native_queue(borrowed, &stream);
    give(queue, take_on(queue, DEVICE, 100));
    give(NULL, take_on(queue, DEVICE, 3 * MIB));
    struct block *captured = take_on(queue, DEVICE, 300 * KIB);
    if (captured && sim->BeginCapture(stream)) {
      give(queue, captured);
      assert_true(sim->EndCapture(stream));
    }
    take(gpu, DEVICE, 3 * MIB, 0);
  }
  ol_queue_handle_t queue = open_queue(gpu);
  give(queue, take_on(queue, DEVICE, 100));
  if (queue)
    succeeds(olGetQueueNative(queue, &(void *){NULL}));
}

/* The destination takes the source's value, which fills all of it. */
static void copy(ol_queue_handle_t queue, struct block *to, const struct block *from) {
  if (!to || !from)
    return;
  to->trusted =
      succeeds(olMemcpy(queue, to->address, to->device, from->address, from->device, to->size)) &&
      from->trusted;
  to->value = from->value;
  to->written_later = queue != NULL;
}

static void copy_and_fill(void) {
  const size_t size = 48 * KIB;
  ol_queue_handle_t queue = open_queue(gpu);
  struct block *source = take(gpu, DEVICE, size, 0);
  if (source)
    source->trusted = succeeds(olMemFill(NULL, source->address, 1, &source->value, size));
  copy(queue, take(gpu, DEVICE, size, 0), source);
  copy(queue, take(peer, DEVICE, size, 0), source);
  copy(NULL, take(peer, DEVICE, size, 0), source);
  copy(queue, take(peer, HOST, size, 0), source);
  copy(queue, take(cpu, DEVICE, size, 0), source);
  copy(open_queue(cpu), take(gpu, MANAGED, size, 0), source);

  struct block *patterned = take(gpu, MANAGED, size, 0);
  if (!patterned)
    return;
  patterned->trusted = false;
  succeeds(olMemFill(NULL, patterned->address, 3, "abc", size));
  succeeds(olMemFill2D(queue, patterned->address, 4 * KIB, 3, "abc", 3 * KIB, 4));
  if (queue)
    succeeds(olMemPrefetch(queue, 1, (const void *[]){patterned->address}, &size, 0));
}

static void use_pageable_memory(void) {
  ol_queue_handle_t queue = open_queue(gpu);
  struct block *block = take(gpu, DEVICE, PAGEABLE_SIZE, 0);
  if (!block)
    return;
  block->trusted = false;
  succeeds(olMemcpy(NULL, block->address, gpu, pageable(), cpu, PAGEABLE_SIZE));
  void *pinned = NULL;
  bool registered = succeeds(olMemRegister(gpu, pageable(), 8 * KIB, LOCK, &pinned));
  assert_true(registered == (pinned != NULL));
  succeeds(olMemFill(queue, pageable(), 2, "ab", 4 * KIB));
  succeeds(olMemcpy(queue, block->address, gpu, pageable(), cpu, 4 * KIB));
  /* Partly pinned memory is staged, and without a pool too. */
  succeeds(olMemcpy(queue, block->address, gpu, pageable(), cpu, 16 * KIB));
  succeeds(olMemSetLimit(gpu, HOST, 1));
  succeeds(olMemcpy(queue, block->address, gpu, pageable(), cpu, 300 * KIB));
  succeeds(olMemFill(queue, block->address, 3, "abc", 300));
  /* The queue is busy, so unpinning is put off; the simulator would call a stale use a fault. */
  if (registered)
    succeeds(olMemUnregister(gpu, pageable(), UNLOCK));
}

static void act_on_a_thread(unsigned index, void *left) {
  (void)index;
  struct block **block = (struct block **)left;
  give(NULL, *block);
  give(NULL, take(gpu, DEVICE, 100, 0));
  give(NULL, take(gpu, DEVICE, 300 * KIB, 0));
  *block = take(gpu, DEVICE, 100, 0);
}

/* Each thread ends with blocks in its cache, the second with some that wait for a queue. */
static void end_threads(void) {
  struct block *left = NULL;
  run_threads(1, act_on_a_thread, (void *)&left);
  take_on(open_queue(gpu), DEVICE, 100);
  run_threads(1, act_on_a_thread, (void *)&left);
}

#define SCENE(function)                                                                            \
  { #function, function }

const struct scene scenes[] = {
    SCENE(allocate),
    SCENE(run_out),
    SCENE(wait_for_memory),
    SCENE(free_in_order),
    SCENE(share_between_queues),
    SCENE(use_events),
    SCENE(use_native_streams),
    SCENE(copy_and_fill),
    SCENE(use_pageable_memory),
    SCENE(share_blocks),
    SCENE(end_threads),
    SCENE(launch_kernels),
    SCENE(use_made_pools),
    SCENE(use_whole_allocations),
    SCENE(allocate_in_captures),
    SCENE(run_ahead),
    SCENE(reset_a_device),
};
const size_t scene_count = COUNT_OF(scenes);
