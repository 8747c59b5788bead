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

TEST(only_the_start_of_a_slot_has_an_index) {
  for (unsigned size_class = 0; size_class < OLM_CLASS_COUNT; size_class++) {
    size_t size = olm_class_size(size_class);
    olm_slab_t slab = {.base = (uintptr_t)1 << 40, .slot_count = 4};
    olm_slab_set_slot_size(&slab, size);
    for (ptrdiff_t offset = -(ptrdiff_t)size; offset < 6 * (ptrdiff_t)size; offset++) {
      size_t index = olm_slab_index(&slab, slab.base + offset);
      bool starts_one = offset >= 0 && offset % size == 0 && offset / size < slab.slot_count;
      if (starts_one || index < slab.slot_count)
        assert_true(starts_one && index == offset / size);
    }
  }
}

TEST(a_class_keeps_the_alignment_of_its_sizes) {
  for (size_t size = 1; size <= OLM_SMALL_MAX; size++)
    assert_int_equal(olm_class_size(olm_class_of(size)) % (size & -size), 0);
}
