#include "memory/pool/pool.h"
#include "support/test.h"

TEST(each_size_gets_the_smallest_class_that_holds_it) {
  for (size_t size = 1; size <= OLM_SMALL_MAX; size++) {
    unsigned size_class = olm_class_of(size);
    assert_true(olm_class_size(size_class) >= size);
    assert_true(size_class == 0 || olm_class_size(size_class - 1) < size);
    assert_true(olm_class_size(size_class) - size < olm_max(size / 8, OLM_MIN_ALIGNMENT));
  }
  assert_int_equal(olm_class_of(OLM_SMALL_MAX), OLM_CLASS_COUNT - 1);
}

TEST(a_state_gives_back_the_requested_size) {
  const olm_pool_t *pool = &(olm_pool_t){.small_max = OLM_SMALL_MAX};
  for (size_t alignment = 1; alignment <= 2 * OLM_SMALL_MAX; alignment *= 2) {
    for (size_t size = 1; size <= OLM_SMALL_MAX; size++) {
      size_t padded = olm_pool_slot_size(pool, size, alignment);
      if (padded <= OLM_SMALL_MAX)
        assert_int_equal(
            olm_slot_requested(olm_slot_state_live(size), olm_class_size(olm_class_of(padded))),
            size);
    }
  }
}

TEST(a_class_keeps_the_alignment_of_its_sizes) {
  for (size_t size = 1; size <= OLM_SMALL_MAX; size++)
    assert_int_equal(olm_class_size(olm_class_of(size)) % (size & -size), 0);
}
