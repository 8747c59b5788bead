#include "base/interval_index.h"
#include "support/test.h"

enum { SLOTS = 300, STRIDE = 16 };

static char *address_at(size_t offset) {
  return (char *)(uintptr_t)(4096 + offset);
}

static olm_interval_t *scan(olm_interval_t *slots, const char *address, size_t size) {
  for (olm_interval_t *slot = slots; slot < slots + SLOTS; slot++)
    if (slot->size > 0 && slot->base < address + size && address < slot->base + slot->size)
      return slot;
  return NULL;
}

TEST(agrees_with_a_scan) {
  olm_interval_t slots[SLOTS] = {0};
  olm_interval_index_t index = {0};
  struct random random = random_start(0);
  for (int step = 0; step < 20000; step++) {
    size_t i = random_below(&random, SLOTS);
    if (slots[i].size > 0) {
      olm_interval_remove(&index, &slots[i]);
      slots[i].size = 0;
    } else {
      slots[i].base = address_at(i * STRIDE);
      slots[i].size = 1 + random_below(&random, STRIDE);
      olm_interval_insert(&index, &slots[i]);
    }
    const char *address = address_at(random_below(&random, (size_t)SLOTS * STRIDE));
    size_t size = 1 + random_below(&random, (size_t)4 * STRIDE);
    assert_ptr_equal(olm_interval_find(&index, address, size), scan(slots, address, size));
  }
}

TEST(stays_shallow_when_addresses_come_in_order) {
  enum { LOG_COUNT = 14, COUNT = 1 << LOG_COUNT };
  olm_interval_t *intervals = test_buffer(COUNT * sizeof *intervals);
  olm_interval_index_t index = {0};
  for (size_t i = 0; i < COUNT; i++) {
    intervals[i] = (olm_interval_t){.base = address_at(i * 2 * MIB), .size = 2 * MIB};
    olm_interval_insert(&index, &intervals[i]);
  }
  for (const olm_interval_t *leaf = intervals; leaf < intervals + COUNT; leaf++) {
    size_t depth = 0;
    for (const olm_interval_t *node = index.root; node != leaf; depth++)
      node = node->children[leaf > node];
    assert_in_range(depth, 0, 4 * LOG_COUNT);
  }
}
