#include "base/hash_table.h"
#include "faults/host.h"
#include "support/test.h"

enum { COUNT = 2000, PAGE = 4096 };

/* Each key twice, and then the entries leave in order. Returns the longest chain. */
static size_t fill_and_empty(void) {
  olm_hash_entry_t *entries = test_buffer(COUNT * sizeof *entries);
  olm_hash_table_t table = {0};
  int64_t held = host_allocations();
  for (size_t i = 0; i < COUNT; i++)
    olm_hash_insert(&table, &entries[i], i / 2 * PAGE);
  assert_null(olm_hash_find(&table, 1));

  size_t longest = 0;
  for (size_t i = 0; i < COUNT; i++) {
    size_t length = 0;
    for (const olm_hash_entry_t *entry = &entries[i]; entry; entry = entry->next_in_bucket)
      length++;
    longest = length > longest ? length : longest;
  }
  for (size_t i = 0; i < COUNT; i++) {
    olm_hash_entry_t *newest = olm_hash_find(&table, i / 2 * PAGE);
    assert_ptr_equal(newest, &entries[i | 1]);
    assert_ptr_equal(olm_hash_find_next(newest), i % 2 ? NULL : &entries[i]);
    assert_ptr_equal(table.oldest, &entries[i]);
    olm_hash_remove(&table, &entries[i]);
  }
  assert_null(table.newest);
  assert_int_equal(host_allocations(), held);
  return longest;
}

TEST(keeps_its_chains_short) {
  assert_in_range(fill_and_empty(), 2, 16);
}

TEST(works_without_memory_to_grow) {
  host_fail(1, true);
  size_t longest = fill_and_empty();
  host_fail(0, false);
  assert_int_equal(longest, COUNT);
}
