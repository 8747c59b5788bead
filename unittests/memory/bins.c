#include "memory/heap/bins.h"
#include "support/test.h"

enum { RANGES = 200 };

static size_t random_size(struct random *random) {
  return OLM_QUANTUM * (1 + random_below(random, (size_t)1 << random_below(random, 24)));
}

TEST(rise_with_size_and_are_a_small_share_wide) {
  for (size_t size = OLM_QUANTUM; size < 256 * MIB; size += OLM_QUANTUM) {
    assert_true(olm_bin_of(size + OLM_QUANTUM) >= olm_bin_of(size));
    assert_true(olm_bin_of(size + size / 32) > olm_bin_of(size));
  }
  assert_int_equal(olm_bin_of(((size_t)1 << 60) - OLM_QUANTUM * 256), OLM_BIN_COUNT - 1);
}

static void check_search(const olm_bins_t *bins, const olm_range_t *ranges, size_t size,
                         size_t alignment) {
  /* A range this large fits however it lies, and is in a later bin than any that might not. */
  size_t ample = (size + alignment) + (size + alignment) / 16;
  size_t smallest_ample = SIZE_MAX;
  for (const olm_range_t *range = ranges; range < ranges + RANGES; range++)
    if (range->free && range->size >= ample)
      smallest_ample = olm_min(smallest_ample, range->size);
  const olm_range_t *found = olm_bins_find(bins, size, alignment);
  if (found)
    assert_true(
        found->free && olm_range_fits(found, size, alignment) &&
        (found->size <= smallest_ample || olm_bin_of(found->size) == olm_bin_of(smallest_ample)));
  else
    assert_int_equal(smallest_ample, SIZE_MAX);
}

TEST(agree_with_a_plain_search) {
  olm_range_t ranges[RANGES] = {0};
  olm_bins_t *bins = test_buffer(sizeof *bins);
  struct random random = random_start(0);
  size_t count = 0;
  for (int step = 0; step < 20000; step++) {
    olm_range_t *range = &ranges[random_below(&random, RANGES)];
    range->free = !range->free;
    if (range->free) {
      range->base = random_size(&random);
      range->size = random_size(&random);
      olm_bins_insert(bins, range);
      count++;
    } else {
      olm_bins_remove(bins, range);
      count--;
    }
    check_search(bins, ranges, random_size(&random), OLM_QUANTUM << random_below(&random, 12));
  }
  for (olm_range_t *range = olm_bins_from(bins, 0); range; range = olm_bins_after(bins, range))
    count--;
  assert_int_equal(count, 0);
}
