/* Native streams that die, come back or capture, and drivers whose release waits. */
#include "simulator.h"

static const size_t sizes[] = {512, 48 * MIB};

static void check_recycled_handle(bool is_borrowed) {
  const struct fixture *f = sim_open();
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    void *stream = new_lazy_stream();
    ol_queue_handle_t first = share_stream(f->device, stream, is_borrowed);
    void *freed = must_alloc_async(first, DEVICE, sizes[i]);
    assert_true(sim->Write(stream, freed, 1, 1));
    assert_ok(olMemFreeAsync(first, freed));
    if (!is_borrowed)
      assert_ok(olDestroyQueue(first));
    assert_true(sim->DestroyStream(stream));

    assert_ptr_equal(new_lazy_stream(), stream);
    ol_queue_handle_t second = share_stream(f->device, stream, is_borrowed);
    void *block = must_alloc_async(second, DEVICE, sizes[i]);
    assert_false(share_memory(block, sizes[i], freed, sizes[i]));
    assert_ok(olMemFreeAsync(second, block));
    if (!is_borrowed)
      assert_ok(olDestroyQueue(second));
    assert_ok(olSyncDevice(f->device));
    assert_true(sim->DestroyStream(stream));
  }
}

BACKING_TEST(a_recycled_handle_is_another_queue) {
  check_recycled_handle(false);
}

BACKING_TEST(a_recycled_handle_is_another_borrowed_queue) {
  check_recycled_handle(true);
}

BACKING_TEST(a_free_waits_for_a_borrowed_stream_whose_queue_is_destroyed) {
  const struct fixture *f = sim_open();
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    void *stream = new_lazy_stream();
    ol_queue_handle_t queue = share_stream(f->device, stream, true);
    void *used = must_alloc_async(queue, DEVICE, sizes[i]);
    assert_true(sim->Write(stream, used, 1, 1));
    assert_ok(olDestroyQueue(queue));
    assert_ok(olMemFree(used));
    void *block = must_alloc(f->device, DEVICE, sizes[i]);
    assert_false(share_memory(block, sizes[i], used, sizes[i]) && is_busy(stream));
    assert_ok(olMemFree(block));
    assert_ok(olSyncDevice(f->device));
    assert_true(sim->DestroyStream(stream));
  }
}

/* The simulator counts any touch of the dead handle as a misuse. */
BACKING_TEST(memory_comes_back_from_a_borrowed_stream_that_is_gone) {
  const struct fixture *f = sim_open();
  assert_ok(olMemSetLimit(f->device, DEVICE, 64 * MIB));
  void *stream = new_lazy_stream();
  ol_queue_handle_t queue = share_stream(f->device, stream, true);
  void *freed = must_alloc_async(queue, DEVICE, 64 * MIB);
  assert_true(sim->Write(stream, freed, 1, 8));
  assert_ok(olMemFreeAsync(queue, freed));
  assert_true(sim->DestroyStream(stream));

  void *block = must_alloc(f->device, DEVICE, 64 * MIB);
  fill_bytes(NULL, block, 2, 8);
  assert_ok(olSyncDevice(f->device));
  assert_filled(f->device, block, 2, 8);
  assert_ok(olMemFree(block));
}

/* The simulator counts the destruction of a busy stream as a misuse. */
TEST(a_stream_is_kept_until_its_last_event_has_fired) {
  struct lazy_queue lazy = create_lazy_queue(sim_init());
  ol_event_handle_t event = NULL;
  assert_ok(olCreateEvent(lazy.queue, OL_EVENT_FLAGS_ENABLE_PROFILING, &event));
  assert_ok(olDestroyQueue(lazy.queue));
  assert_ok(olDestroyEvent(event));
  assert_ok(olShutDown());
  assert_nothing_held(sim);
  assert_no_damage(sim);
}

static bool is_reported_idle(ol_queue_handle_t queue) {
  bool is_idle = false;
  assert_ok(olQueryQueue(queue, &is_idle));
  return is_idle;
}

/* Another thread may record one just as the caller's wait ends. Here a trim does it earlier. */
TEST(a_fence_of_the_library_does_not_make_a_finished_queue_busy) {
  const struct fixture *f = sim_open();
  struct lazy_queue lazy = new_lazy_queue(f->device);
  void *block = must_alloc(f->device, DEVICE, MIB);
  fill_bytes(lazy.queue, block, 1, 8);
  ol_event_handle_t end = NULL;
  assert_ok(olCreateEvent(lazy.queue, OL_EVENT_FLAGS_NONE, &end));
  assert_ok(olMemFree(block));
  assert_ok(olMemTrim(f->device, DEVICE, 0));
  assert_false(is_reported_idle(lazy.queue));
  assert_ok(olSyncEvent(end));
  assert_true(is_busy(lazy.stream));
  assert_true(is_reported_idle(lazy.queue));

  /* The caller's own events still count. */
  ol_event_handle_t later = NULL;
  assert_ok(olCreateEvent(lazy.queue, OL_EVENT_FLAGS_ENABLE_PROFILING, &later));
  assert_false(is_reported_idle(lazy.queue));
  assert_ok(olSyncEvent(later));
  assert_true(is_reported_idle(lazy.queue));
  assert_ok(olDestroyEvent(later));
  assert_ok(olDestroyEvent(end));
}

BACKING_TEST(a_free_respects_work_on_a_wrapped_stream) {
  const struct fixture *f = sim_open();
  void *stream = new_lazy_stream();
  ol_queue_handle_t queue = share_stream(f->device, stream, false);
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    void *freed = must_alloc(f->device, DEVICE, sizes[i]);
    assert_ok(olSyncQueue(queue));
    assert_true(sim->Write(stream, freed, 1, 1));
    assert_ok(olMemFree(freed));
    void *block = must_alloc(f->device, DEVICE, sizes[i]);
    assert_true(is_busy(stream));
    assert_false(share_memory(block, sizes[i], freed, sizes[i]));
    assert_ok(olMemFree(block));
  }
  assert_ok(olDestroyQueue(queue));
}

static void check_capture(bool is_borrowed) {
  const struct fixture *f = sim_open();
  void *stream = new_lazy_stream();
  ol_queue_handle_t queue = share_stream(f->device, stream, is_borrowed);
  void *block = NULL;
  assert_true(sim->BeginCapture(stream));
  assert_ok(olMemFreeAsync(queue, must_alloc_async(queue, DEVICE, 256)));
  assert_true(sim->EndCapture(stream));

  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    void *freed = must_alloc_async(queue, DEVICE, sizes[i]);
    assert_ok(olMemFreeAsync(queue, must_alloc_async(queue, DEVICE, sizes[i])));
    assert_true(sim->BeginCapture(stream));
    assert_ok(olMemFreeAsync(queue, must_alloc_async(queue, DEVICE, sizes[i])));
    fill_bytes(queue, freed, 1, 1);
    assert_ok(olMemFreeAsync(queue, freed));
    block = must_alloc(f->device, DEVICE, sizes[i]);
    assert_false(share_memory(block, sizes[i], freed, sizes[i]));
    assert_ok(olMemFree(block));
    assert_true(sim->EndCapture(stream));
    assert_ok(olSyncQueue(queue));
  }
  if (!is_borrowed)
    assert_ok(olDestroyQueue(queue));
}

BACKING_TEST(a_capture_survives_allocation_and_free) {
  check_capture(false);
}

BACKING_TEST(a_capture_on_a_borrowed_stream_survives_too) {
  check_capture(true);
}

BACKING_TEST(running_out_does_not_spoil_a_capture) {
  const struct fixture *f = sim_open();
  assert_ok(olMemSetLimit(f->device, DEVICE, 64 * MIB));
  void *stream = new_lazy_stream();
  ol_queue_handle_t queue = share_stream(f->device, stream, false);
  void *block = must_alloc_async(queue, DEVICE, 64 * MIB);
  assert_true(sim->BeginCapture(stream));
  assert_ok(olMemFreeAsync(queue, block));
  assert_error(olMemAlloc(f->device, DEVICE, 64 * MIB, &block), OL_ERRC_OUT_OF_RESOURCES);
  assert_true(sim->EndCapture(stream));
  assert_ok(olDestroyQueue(queue));
}

/* Sizes that only grow leave idle memory behind, which a pool would like to release. */
static void check_nothing_waits_while_busy(void) {
  const struct fixture *f = sim_open();
  struct lazy_queue busy = new_lazy_queue(f->device);
  struct lazy_queue other = new_lazy_queue(f->device);
  void *target = must_alloc(f->device, DEVICE, 1);
  FOR_EACH_KIND(kind) {
    assert_ok(olMemFree(must_alloc(f->device, kind, 40 * MIB)));
  }
  assert_true(sim->SetPace(busy.stream, OL_SIM_PACE_STOPPED));
  fill_bytes(busy.queue, target, 1, 1);
  FOR_EACH_KIND(kind) {
    for (size_t size = 100; size < 256 * MIB; size *= 2) {
      void *block = NULL;
      assert_ok(olMemAllocAsync(other.queue, kind, size, 0, &block));
      assert_ok(olMemFreeAsync(other.queue, block));
      assert_ok(olSyncQueue(other.queue));
      assert_ok(olMemFree(must_alloc(f->device, kind, size)));
    }
  }
  assert_ok(olMemFree(target));
  assert_true(sim->SetPace(busy.stream, OL_SIM_PACE_RUNNING));
  assert_int_equal(counts_of(sim).BusyWaits, 0);
}

BACKING_TEST(no_waiting_call_is_made_while_a_queue_is_busy) {
  check_nothing_waits_while_busy();
}

TEST(nor_with_pooling_off) {
  test_setenv("LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", "0");
  check_nothing_waits_while_busy();
}

TEST(nor_above_the_pooling_threshold) {
  test_setenv("LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", "8192");
  check_nothing_waits_while_busy();
}
