#include "memory/map/address_map.h"
#include "support/test.h"

typedef struct span {
  uintptr_t base;
  size_t size;
} span_t;

static bool holds(void *candidate, void *address) {
  const span_t *span = candidate;
  return *(uintptr_t *)address - span->base < span->size;
}

static const span_t *search(uintptr_t address) {
  return olm_map_search(address, holds, &address);
}

static void clear_map(void *unused) {
  (void)unused;
  olm_map_shut_down();
}

static void enter(span_t *span) {
  assert_true(olm_map_prepare(span->base, span->size));
  olm_map_set_range(span->base, span->size, span);
}

/* Each round overwrites the last one's entries only in part, as reuse does. */
static void check_random_neighbours(uintptr_t start) {
  enum { ROUNDS = 4, SPANS = 300 };
  struct random random = random_start(0);
  span_t *spans = test_buffer(sizeof *spans * ROUNDS * SPANS);
  for (int round = 0; round < ROUNDS; round++, spans += SPANS) {
    uintptr_t at = start;
    for (span_t *span = spans; span < spans + SPANS; span++) {
      size_t extra = 4 * KIB * random_below(&random, (size_t)1 << random_below(&random, 18));
      *span = (span_t){at, OLM_PAGE_SIZE + extra};
      enter(span);
      at += span->size;
    }
    for (span_t *span = spans; span < spans + SPANS; span++) {
      assert_ptr_equal(olm_map_get(span->base), span);
      assert_ptr_equal(search(span->base), span);
      assert_ptr_equal(search(span->base + random_below(&random, span->size)), span);
      assert_ptr_equal(search(span->base + span->size - 1), span);
    }
    assert_null(search(start - 1));
    assert_null(search(at));
    for (span_t *span = spans; span < spans + SPANS; span++)
      span->size = 0;
  }
}

TEST(finds_every_byte_among_stale_entries) {
  test_defer(clear_map, NULL);
  check_random_neighbours(0x7f1234567000);
}

TEST(takes_addresses_across_and_beyond_48_bits) {
  test_defer(clear_map, NULL);
  check_random_neighbours(((uintptr_t)1 << 48) - GIB);
  check_random_neighbours(0xffff800000001000);
}

TEST(a_huge_block_costs_a_few_writes) {
  test_defer(clear_map, NULL);
  span_t span = {0x7f0000000000 + OLM_PAGE_SIZE, 10 * GIB};
  enter(&span);
  size_t writes = 0;
  for (size_t offset = 0; offset < span.size; offset += OLM_PAGE_SIZE)
    writes += olm_map_get(span.base + offset) != 0;
  assert_in_range(writes, 1, 20);
  assert_ptr_equal(search(span.base + span.size - 1), &span);
}

TEST(misses_where_nothing_was_entered) {
  const uintptr_t addresses[] = {0, 1, OLM_PAGE_SIZE, (uintptr_t)1 << 47, UINTPTR_MAX};
  for (size_t i = 0; i < COUNT_OF(addresses); i++) {
    assert_int_equal(olm_map_get(addresses[i]), 0);
    assert_null(search(addresses[i]));
  }
}
