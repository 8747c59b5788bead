/* Copies and fills that the HSA runtime gets wrong, or hangs on, if it is simply asked. */
#include "foreign.h"
#include "kfd/fake_kfd.h"
#include "support/fixture.h"

#include <string.h>

/* The runtime never completes the signal of such a copy. */
DEVICE_TEST(an_empty_copy_finishes) {
  char *block = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, 2);
  ol_queue_handle_t queue = new_queue(f->device);
  assert_ok(olMemcpy(queue, block, f->device, block + 1, f->device, 0));
  assert_ok(olMemcpy2D(queue, block, 1, f->device, block + 1, 1, f->device, 0, 1));
  assert_ok(olSyncQueue(queue));
  assert_ok(olMemFree(block));
}

DEVICE_TEST(a_waiting_queue_does_not_hold_up_the_engine) {
  void *pinned = must_alloc(f->device, OL_ALLOC_TYPE_HOST, KIB);
  char *block = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, 2 * KIB);
  memset(pinned, 7, KIB);
  ol_queue_handle_t held = new_queue(f->device);
  ol_queue_handle_t other = new_queue(f->device);
  struct gate *gate = hold_queue(held);
  assert_ok(olMemcpy(held, block, f->device, pinned, f->host, KIB));
  assert_ok(olMemcpy(other, block + KIB, f->device, pinned, f->host, KIB));
  assert_ok(olSyncQueue(other));
  open_gate(gate);
  assert_ok(olSyncQueue(held));
  assert_filled(f->device, block, 7, 2 * KIB);
  assert_ok(olMemFree(block));
  assert_ok(olMemFree(pinned));
}

/* On host memory the runtime's fill may repeat the low byte. */
DEVICE_TEST(a_word_fill_keeps_all_four_bytes) {
  const uint32_t word = 0x11223344;
  const size_t size = 100 * KIB + sizeof word;
  ol_queue_handle_t queue = new_queue(f->device);
  FOR_EACH_KIND(kind) {
    void *block = must_alloc(f->device, kind, size);
    assert_ok(olMemFill(queue, block, sizeof word, &word, size));
    assert_ok(olSyncQueue(queue));
    expect_bytes(f->device, block, &word, sizeof word, size, __FILE__, __LINE__);
    assert_ok(olMemFree(block));
  }
}

DEVICE_TEST(short_patterns_fill_exactly_at_any_offset) {
  enum { SIZE = 32 };
  const uint8_t pattern[] = {0xab, 0xcd};
  const uint8_t *background = random_buffer(SIZE, 0);
  char *block = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, SIZE);
  uint64_t fills_before = fake_kfd_stats().fills;
  for (size_t unit = 1; unit <= sizeof pattern; unit++) {
    for (size_t offset = 0; offset < 4; offset += unit) {
      for (size_t size = unit; size <= 12; size += unit) {
        uint8_t expected[SIZE];
        memcpy(expected, background, SIZE);
        for (size_t i = 0; i < size; i++)
          expected[offset + i] = pattern[i % unit];
        write_bytes(f->device, block, background, SIZE);
        assert_ok(olMemFill(NULL, block + offset, unit, pattern, size));
        assert_holds(f->device, block, expected, SIZE);
      }
    }
  }
  assert_true(fake_kfd_stats().fills > fills_before);
  assert_ok(olMemFree(block));
}

/* Sends rows to the device and on to `target`. Returns the rectangles that the engines ran. */
static uint64_t copy_rows(const struct fixture *f, ol_device_handle_t target, size_t pitch,
                          size_t width, size_t height) {
  const size_t size = pitch * height;
  uint8_t *expected = random_buffer(size, 0);
  void *pinned = must_alloc(f->device, OL_ALLOC_TYPE_HOST, size);
  void *first = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, size);
  void *second = must_alloc(target, OL_ALLOC_TYPE_DEVICE, size);
  memcpy(pinned, expected, size);
  fill_bytes(NULL, second, 0, size);
  for (size_t row = 0; row < height; row++)
    memset(expected + row * pitch + width, 0, pitch - width);

  uint64_t before = fake_kfd_stats().rectangles;
  assert_ok(olMemcpy2D(NULL, first, pitch, f->device, pinned, pitch, f->host, width, height));
  assert_ok(olMemcpy2D(NULL, second, pitch, target, first, pitch, f->device, width, height));
  uint64_t rectangles = fake_kfd_stats().rectangles - before;
  assert_holds(target, second, expected, size);
  assert_ok(olMemFree(pinned));
  assert_ok(olMemFree(first));
  assert_ok(olMemFree(second));
  return rectangles;
}

DEVICE_TEST(aligned_rows_go_as_one_rectangle) {
  assert_int_equal(copy_rows(f, f->device, 256, 101, 500), 2);
  assert_int_equal(copy_rows(f, f->peer, 256, 101, 500), 2);
}

DEVICE_TEST(other_rows_go_one_by_one) {
  assert_int_equal(copy_rows(f, f->device, 255, 101, 500), 0);
  assert_int_equal(copy_rows(f, f->device, MIB, 101, 3), 0);
}

TEST(rows_go_one_by_one_without_dma_engines) {
  test_setenv("HSA_ENABLE_SDMA", "0");
  const struct fixture *f = fixture_open();
  assert_int_equal(copy_rows(f, f->peer, 256, 101, 500), 0);
}

/* If rows shared a signal, this GPU would never count it down to 0. */
TEST(rows_finish_on_a_gpu_without_pcie_atomics) {
  test_setenv("ROCR_VISIBLE_DEVICES", "1");
  const struct fixture *f = fixture_open();
  assert_int_equal(copy_rows(f, f->device, 255, 101, 500), 0);
}

DEVICE_TEST(another_librarys_memory_is_copied_between_gpus) {
  const size_t size = 4 * MIB; /* smaller ones share a block, and its grants, with ours */
  const uint8_t *expected = random_buffer(size, 0);
  foreign_open();
  void *theirs = foreign_alloc(FOREIGN_PEER, size);
  void *ours = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, size);
  write_bytes(f->device, ours, expected, size);
  assert_ok(olMemcpy(NULL, theirs, f->peer, ours, f->device, size));
  assert_holds(f->peer, theirs, expected, size);
  assert_ok(olMemFree(ours));
}

DEVICE_TEST(another_librarys_rows_are_copied_between_gpus_in_queue_order) {
  const size_t width = 2 * MIB + 5;
  const size_t pitch = width + 2;
  uint8_t *expected = random_buffer(3 * pitch, 0);
  foreign_open();
  void *theirs = foreign_alloc(FOREIGN_PEER, 3 * pitch);
  void *ours = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, 3 * pitch);
  write_bytes(f->peer, theirs, expected, 3 * pitch);
  ol_queue_handle_t queue = new_queue(f->device);
  fill_bytes(queue, ours, 9, 3 * pitch);
  assert_ok(olMemcpy2D(queue, ours, pitch, f->device, theirs, pitch, f->peer, width, 3));
  assert_ok(olSyncQueue(queue));
  for (size_t row = 0; row < 3; row++)
    memset(expected + row * pitch + width, 9, pitch - width);
  assert_holds(f->device, ours, expected, 3 * pitch);
  assert_ok(olMemFree(ours));
}

DEVICE_TEST(host_memory_that_another_library_pinned_for_no_gpu_is_staged) {
  foreign_open();
  void *theirs = foreign_alloc(FOREIGN_CPU, KIB);
  void *ours = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, KIB);
  memset(theirs, 9, KIB);
  write_bytes(f->device, ours, theirs, KIB);
  assert_filled(f->device, ours, 9, KIB);
  assert_ok(olMemFree(ours));
}

/* The runtime would accept each of these, and abort when the GPU faults. */
DEVICE_TEST(an_address_that_the_gpu_cannot_reach_is_an_error) {
  const size_t size = 4 * MIB;
  const uint8_t byte = 1;
  uint8_t *pageable = test_buffer(size);
  assert_error(olMemcpy(NULL, pageable, f->device, &byte, f->host, 1), OL_ERRC_INVALID_ARGUMENT);

  char *released = must_alloc(f->device, OL_ALLOC_TYPE_MANAGED, size);
  assert_ok(olMemFree(released));
  assert_ok(olMemTrim(f->device, OL_ALLOC_TYPE_MANAGED, 0));
  assert_error(olMemcpy(NULL, pageable, f->host, released, f->device, 1), OL_ERRC_INVALID_ARGUMENT);

  foreign_open();
  char *theirs = foreign_alloc(FOREIGN_GPU, size);
  assert_error(olMemcpy(NULL, pageable, f->host, theirs + size - 1, f->device, 2),
               OL_ERRC_INVALID_SIZE);
}

DEVICE_TEST(registered_memory_may_be_named_as_the_gpus) {
  char *memory = test_buffer(KIB);
  void *alias = NULL;
  assert_ok(olMemRegister(f->device, memory, KIB, OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY, &alias));
  write_bytes(f->device, memory + 1, "ab", 2);
  assert_memory_equal(memory, "\0ab", 4);
  assert_ok(olMemUnregister(f->device, memory, OL_MEMORY_REGISTER_FLAG_UNLOCK_MEMORY));
}

DEVICE_TEST(memory_that_the_named_gpu_was_not_granted_is_an_error) {
  const size_t size = 4 * MIB;
  const uint8_t byte = 1;
  foreign_open();
  void *on_peer = foreign_alloc(FOREIGN_PEER, size);
  void *on_host = foreign_alloc(FOREIGN_CPU, size);
  assert_error(olMemcpy(NULL, on_peer, f->device, &byte, f->host, 1), OL_ERRC_INVALID_ARGUMENT);
  assert_error(olMemcpy(NULL, on_host, f->device, &byte, f->host, 1), OL_ERRC_INVALID_ARGUMENT);
}
