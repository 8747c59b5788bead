/* The checker, over a random workload on each kind of backing. */
#include "memory/pool/pool.h"
#include "memory/verify.h"
#include "support/fixture.h"

enum { BLOCKS = 128, STEPS = 3000 };

static void assert_sound(void) {
  const char *broken = olm_memory_verify();
  assert_that(!broken, "it is not so that %s", broken);
}

static void replace(const struct fixture *f, ol_queue_handle_t queue, struct random *random,
                    void **block) {
  if (*block)
    assert_ok(random_below(random, 2) ? olMemFree(*block) : olMemFreeAsync(queue, *block));
  size_t size = 1 + random_below(random, (size_t)1 << random_below(random, 28));
  size_t alignment = (size_t)1 << random_below(random, random_below(random, 8) ? 13 : 26);
  assert_ok(random_below(random, 2)
                ? olMemAllocAligned(f->device, OL_ALLOC_TYPE_DEVICE, size, alignment, block)
                : olMemAllocAsync(queue, OL_ALLOC_TYPE_DEVICE, size, alignment, block));
  assert_int_equal((uintptr_t)*block % alignment, 0);
  if (random_below(random, 8) == 0)
    fill_bytes(queue, *block, 1, 1);
}

static void churn(void) {
  const struct fixture *f = fixture_open();
  ol_queue_handle_t queues[] = {new_queue(f->device), new_queue(f->device)};
  struct random random = random_start(0);
  void *blocks[BLOCKS] = {0};
  for (int step = 0; step < STEPS; step++) {
    replace(f, queues[random_below(&random, 2)], &random, &blocks[random_below(&random, BLOCKS)]);
    if (step % 500 == 499)
      assert_ok(olMemTrim(f->device, OL_ALLOC_TYPE_DEVICE, 0));
    if (step % 10 == 0)
      assert_sound();
  }
  for (size_t i = 0; i < BLOCKS; i++)
    if (blocks[i])
      assert_ok(olMemFree(blocks[i]));
  assert_sound();
}

TEST(hold_with_virtual_memory) {
  test_setenv("OLMEM_SLACK", "0");
  churn();
}

TEST(hold_with_segments) {
  test_setenv("OLMEM_VIRTUAL_MEMORY", "0");
  churn();
}

TEST(hold_with_large_blocks_unpooled) {
  test_setenv("LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", "1000000");
  churn();
}

DEVICE_TEST(a_wrong_count_is_noticed) {
  void *block = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, 4 * MIB);
  olm_heap_t *heap = &f->device->pools[OL_ALLOC_TYPE_DEVICE]->arenas.first.heaps[OLM_HEAP_LARGE];
  heap->used++;
  const char *broken = olm_memory_verify();
  heap->used--;
  assert_ok(olMemFree(block));
  assert_string_equal(broken, "a heap counts its used bytes");
}
