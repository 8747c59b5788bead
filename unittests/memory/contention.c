/* Threads that meet in one pool: arenas, the bias of a queue's cache, and the peak. */
#include "memory/pool/pool.h"
#include "memory/verify.h"
#include "queue/queue.h"
#include "support/blocks.h"

enum { THREADS = 4, LIVE = 16 };

struct crowd {
  ol_device_handle_t device;
  ol_queue_handle_t queue; /* or null */
  _Atomic(void *) handed_over;
};

/* A lock that looks taken sends the thread to another arena, however few processors there are. */
static void feel_contention(const struct crowd *crowd) {
  olm_caches_t *caches = &crowd->device->pools[DEVICE]->caches;
  olm_queue_cache_t *queue = crowd->queue ? olm_queue_cache(caches, crowd->queue->timeline) : NULL;
  olm_cache_t *cache = queue ? &queue->cache : &olm_thread_cache(caches)->cache;
  if (queue)
    olm_queue_cache_lock(queue);
  else
    olm_lock(&cache->lock);
  cache->contention = UINT16_MAX;
  olm_unlock(&cache->lock);
}

static void release(const struct crowd *crowd, void *block) {
  if (block)
    assert_ok(crowd->queue ? olMemFreeAsync(crowd->queue, block) : olMemFree(block));
}

static void churn(unsigned index, void *shared) {
  struct crowd *crowd = shared;
  struct random random = random_start(index);
  char *blocks[LIVE] = {0};
  for (unsigned turn = 0; turn < 20000; turn++) {
    char **block = &blocks[random_below(&random, LIVE)];
    assert_true(!*block || **block == (char)index);
    if (turn % 64 == 0)
      *block = atomic_exchange(&crowd->handed_over, *block);
    release(crowd, *block);
    if (turn % 5000 == 0)
      feel_contention(crowd);
    size_t size = 1 + random_below(&random, turn % 2 ? 4 * KIB : MIB);
    *block = crowd->queue ? must_alloc_async(crowd->queue, DEVICE, size)
                          : must_alloc(crowd->device, DEVICE, size);
    **block = (char)index;
  }
  for (unsigned i = 0; i < LIVE; i++)
    release(crowd, blocks[i]);
}

static void run_crowd(struct crowd *crowd) {
  run_threads(THREADS, churn, crowd);
  release(crowd, crowd->handed_over);
  assert_true(olm_arenas_are_several(&crowd->device->pools[DEVICE]->arenas));
  assert_null(olm_memory_verify());
  assert_live(crowd->device, DEVICE, 0, 0);
  assert_ok(olMemTrim(crowd->device, DEVICE, 0));
  assert_int_equal(stats_of(crowd->device, DEVICE).ReservedBytes, 0);
}

DEVICE_TEST(threads_spread_over_arenas_and_free_one_anothers_blocks) {
  run_crowd(&(struct crowd){.device = f->host});
}

DEVICE_TEST(threads_share_one_queue) {
  run_crowd(&(struct crowd){.device = f->host, .queue = new_queue(f->host)});
}

struct relay {
  ol_device_handle_t device;
  _Atomic unsigned turn;
};

static void take_turn(unsigned index, void *shared) {
  struct relay *relay = shared;
  while (relay->turn != index)
    sleep_ms(1);
  assert_ok(olMemFree(must_alloc(relay->device, DEVICE, MIB)));
  feel_contention(&(struct crowd){.device = relay->device});
  assert_ok(olMemFree(must_alloc(relay->device, DEVICE, 2 * MIB)));
  assert_ok(olMemFree(must_alloc(relay->device, DEVICE, GIB + index)));
  relay->turn++;
  /* A thread that ended would pass its cache to the next. */
  while (relay->turn < 2 * THREADS)
    sleep_ms(1);
}

DEVICE_TEST(threads_that_take_turns_share_one_peak) {
  run_threads(2 * THREADS, take_turn, &(struct relay){.device = f->host});
  ol_mem_stats_t stats = stats_of(f->host, DEVICE);
  assert_int_equal(stats.PeakLiveBytes, GIB + 2 * THREADS - 1);
  assert_in_range(stats.PeakReservedBytes, GIB, 4 * GIB);
}
