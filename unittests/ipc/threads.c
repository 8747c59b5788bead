/* Threads export, import and close at once. The simulated device can import its own blocks. */
#include "sim/simulator.h"
#include "support/partner.h"

#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 4, SLOTS = 6, ROUNDS = 150 };

struct offer {
  void *block;
  size_t size;
  uint8_t value;
  ol_mem_ipc_handle_t handle;
};

static const struct fixture *f;
static ol_queue_handle_t queues[THREADS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct offer offers[SLOTS]; /* lock */
static atomic_size_t imports;

static void replace(struct offer *slot, ol_queue_handle_t queue, size_t size, uint8_t value) {
  struct offer offer = {.size = size, .value = value};
  offer.block = must_alloc_async(queue, DEVICE, size);
  fill_bytes(queue, offer.block, value, size);
  assert_ok(olSyncQueue(queue));
  assert_ok(olMemExport(offer.block, &offer.handle));
  pthread_mutex_lock(&lock);
  void *old = slot->block;
  *slot = offer;
  pthread_mutex_unlock(&lock);
  if (old)
    assert_ok(olMemFreeAsync(queue, old));
}

/* The offer may be withdrawn at any moment, which must give either an error or its own bytes. */
static void read_offer(const struct offer *slot, ol_queue_handle_t queue) {
  pthread_mutex_lock(&lock);
  struct offer offer = *slot;
  pthread_mutex_unlock(&lock);
  char *block = NULL;
  ol_result_t error = offer.block ? olMemImport(f->device, &offer.handle, (void **)&block) : NULL;
  if (error)
    assert_error(error, OL_ERRC_NOT_FOUND);
  if (!block)
    return;
  imports++;
  char *copy = must_alloc_async(queue, DEVICE, 1);
  assert_ok(olMemcpy(queue, copy, f->device, block + offer.size - 1, f->device, 1));
  assert_ok(olMemFreeAsync(queue, block));
  assert_ok(olSyncQueue(queue));
  assert_filled(f->device, copy, offer.value, 1);
  assert_ok(olMemFreeAsync(queue, copy));
}

static void trade(unsigned thread, void *unused) {
  (void)unused;
  struct random dice = random_start(thread);
  for (int round = 0; round < ROUNDS; round++) {
    struct offer *slot = &offers[random_below(&dice, SLOTS)];
    uint64_t choice = random_below(&dice, 20);
    if (choice == 0)
      assert_ok(olMemTrim(f->device, DEVICE, 0));
    else if (choice < 7)
      replace(slot, queues[thread], 1 + random_below(&dice, MIB), (uint8_t)random_next(&dice));
    else
      read_offer(slot, queues[thread]);
  }
}

TEST(threads_trade_blocks) {
  f = sim_open();
  for (size_t i = 0; i < THREADS; i++)
    queues[i] = new_queue(f->device);
  run_threads(THREADS, trade, NULL);
  assert_true(imports > ROUNDS);
  for (size_t i = 0; i < SLOTS; i++)
    assert_ok(olMemFree(offers[i].block));
  while (withheld_bytes(f->device) > 0)
    sleep_ms(1);
}
