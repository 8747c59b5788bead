#include "support/test.h"
#include "timeline/timeline.h"

TEST(keeps_the_latest_fence_of_each_timeline) {
  olm_timeline_t timelines[9] = {0};
  olm_fence_set_t set = {0};
  const uint64_t epochs[] = {3, 7, 5};
  for (size_t i = 0; i < COUNT_OF(epochs); i++)
    for (size_t j = 0; j < COUNT_OF(timelines); j++)
      assert_true(olm_fence_set_add(&set, (olm_fence_t){&timelines[j], epochs[i]}));
  assert_int_equal(set.count, COUNT_OF(timelines));
  for (size_t j = 0; j < COUNT_OF(timelines); j++) {
    assert_true(olm_fence_set_covers(&set, (olm_fence_t){&timelines[j], 7}));
    assert_false(olm_fence_set_covers(&set, (olm_fence_t){&timelines[j], 8}));
  }
  olm_fence_set_clear(&set);
}

TEST(does_not_grow_with_fences_that_have_passed) {
  olm_timeline_t timelines[9] = {0};
  olm_fence_set_t set = {0};
  for (size_t j = 0; j < COUNT_OF(timelines); j++) {
    assert_true(olm_fence_set_add(&set, (olm_fence_t){&timelines[j], 1}));
    timelines[j].completed = 1;
  }
  assert_int_equal(set.count, 1);
}

TEST(allows_a_queue_its_own_fences_and_those_it_follows) {
  olm_timeline_t own = {.waited_lock.rank = OLM_RANK_WAITED_FENCES};
  olm_timeline_t other = {0};
  olm_fence_set_t set = {0};
  assert_true(olm_fence_set_add(&set, (olm_fence_t){&own, 2}));
  assert_true(olm_fence_set_allows(&set, &own));
  assert_false(olm_fence_set_allows(&set, NULL));

  assert_true(olm_fence_set_add(&set, (olm_fence_t){&other, 4}));
  assert_true(olm_fence_set_add(&own.waited, (olm_fence_t){&other, 3}));
  assert_false(olm_fence_set_allows(&set, &own));
  assert_true(olm_fence_set_add(&own.waited, (olm_fence_t){&other, 4}));
  assert_true(olm_fence_set_allows(&set, &own));

  own.completed = 2;
  other.completed = 4;
  assert_true(olm_fence_set_allows(&set, NULL));
}

TEST(is_the_same_in_whatever_order_it_was_filled) {
  olm_timeline_t timelines[37] = {0};
  olm_fence_set_t rising = {0};
  olm_fence_set_t scattered = {0};
  for (size_t i = 0; i < COUNT_OF(timelines); i++) {
    olm_timeline_t *any = &timelines[(i * 11 + 5) % COUNT_OF(timelines)];
    assert_true(olm_fence_set_add(&rising, (olm_fence_t){&timelines[i], 1}));
    assert_true(olm_fence_set_add(&scattered, (olm_fence_t){any, 1}));
  }
  assert_true(olm_fence_set_equals(&rising, &scattered));
  olm_fence_set_clear(&rising);
  olm_fence_set_clear(&scattered);
}
