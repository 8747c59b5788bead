/* Frees, waits and holds while kernels that olmem knows nothing of are running. */
#include "rig.h"
#include "support/host_functions.h"

#include <stdatomic.h>

#define BLOCK (24 * MIB)

/* Has a write to the block come late: once the spinning ends, or after a moment. */
static void write_late(CUstream stream, void *block, size_t size, bool until_stopped) {
  if (until_stopped)
    spin(stream);
  else
    spin_for(stream, 200000);
  stamp(stream, block, size, 1);
}

/* Writes the block now, and fails if the late write lands on it, at whatever address. */
static void assert_unshared(CUstream stream, void *block, size_t size) {
  stamp(stream, block, size, 2);
  assert_cuda(cu.StreamSynchronize(stream));
  settle();
  check(stream, block, size, 2);
  settle();
  assert_ok(olMemFree(block));
}

/* Leaves room for one block only. */
static void tighten(ol_device_handle_t device) {
  assert_ok(olMemSetLimit(device, OL_ALLOC_TYPE_DEVICE, BLOCK * 3 / 2));
}

static void free_in_use(ol_device_handle_t device, CUstream busy, ol_alloc_type_t kind,
                        size_t size) {
  CUstream other = new_stream();
  void *block = must_alloc(device, kind, size);
  write_late(busy, block, size, true);
  assert_ok(olMemFree(block));
  assert_spinning(busy);
  void *next = must_alloc(device, kind, size);
  assert_spinning(busy);
  assert_unshared(other, next, size);
}

CUDA_TEST(free_withholds_a_block_that_a_kernel_will_write) {
  CUstream stream = new_stream();
  wrap(stream);
  FOR_EACH_KIND(kind) {
    free_in_use(f->device, stream, kind, 256);
    free_in_use(f->device, stream, kind, kind == OL_ALLOC_TYPE_MANAGED ? 64 * KIB : BLOCK);
  }
}

CUDA_TEST(free_respects_the_stream_of_an_exposed_queue) {
  void *stream = NULL;
  assert_ok(olGetQueueNative(new_queue(f->device), &stream));
  free_in_use(f->device, stream, OL_ALLOC_TYPE_DEVICE, BLOCK);
}

CUDA_TEST(free_respects_the_default_stream) {
  wrap(NULL);
  free_in_use(f->device, NULL, OL_ALLOC_TYPE_DEVICE, BLOCK);
}

CUDA_TEST(free_respects_the_per_thread_stream) {
  wrap(CU_STREAM_PER_THREAD);
  free_in_use(f->device, CU_STREAM_PER_THREAD, OL_ALLOC_TYPE_DEVICE, BLOCK);
}

CUDA_TEST(a_stream_reuses_its_block_at_once) {
  CUstream stream = new_stream();
  ol_queue_handle_t queue = wrap(stream);
  tighten(f->device);
  void *block = alloc_on(queue, BLOCK);
  write_late(stream, block, BLOCK, true);
  assert_ok(olMemFreeAsync(queue, block));
  block = alloc_on(queue, BLOCK);
  assert_spinning(stream);
  stop_spinning();
  assert_unshared(stream, block, BLOCK);
}

/* Frees the only block there is room for behind a late write, and destroys the stream. */
static void abandon_block(ol_device_handle_t device, bool borrows) {
  tighten(device);
  CUstream stream = create_stream(CU_STREAM_NON_BLOCKING);
  ol_queue_handle_t queue = NULL;
  assert_ok((borrows ? olBorrowQueue : olCreateQueueFromNative)(device, stream, &queue));
  void *block = alloc_on(queue, BLOCK);
  write_late(stream, block, BLOCK, false);
  assert_ok(olMemFreeAsync(queue, block));
  if (!borrows)
    assert_ok(olDestroyQueue(queue));
  assert_cuda(cu.StreamDestroy(stream));
}

CUDA_TEST(memory_outlives_a_destroyed_queue) {
  CUstream heir = new_stream();
  abandon_block(f->device, false);
  assert_unshared(heir, alloc_on(wrap(heir), BLOCK), BLOCK);
}

CUDA_TEST(memory_outlives_a_borrowed_stream) {
  CUstream heir = new_stream();
  abandon_block(f->device, true);
  assert_unshared(heir, must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, BLOCK), BLOCK);
}

/* The stand-in always gives the next stream the old handle; the real driver may. */
CUDA_TEST(a_recycled_handle_inherits_nothing) {
  abandon_block(f->device, false);
  CUstream heir = new_stream();
  assert_unshared(heir, alloc_on(wrap(heir), BLOCK), BLOCK);
}

CUDA_TEST(a_recycled_borrowed_handle_inherits_nothing) {
  abandon_block(f->device, true);
  CUstream heir = new_stream();
  assert_unshared(heir, alloc_on(borrow(heir), BLOCK), BLOCK);
}

CUDA_TEST(a_busy_stream_delays_no_other) {
  CUstream streams[4];
  ol_queue_handle_t queues[COUNT_OF(streams)];
  for (size_t i = 0; i < COUNT_OF(streams); i++) {
    streams[i] = new_stream();
    queues[i] = wrap(streams[i]);
  }
  spin(streams[0]);
  for (uint32_t turn = 0; turn < 5 * COUNT_OF(streams); turn++) {
    size_t i = turn % COUNT_OF(streams);
    void *block = alloc_on(queues[i], 3 * MIB);
    stamp(streams[i], block, 3 * MIB, turn);
    check(streams[i], block, 3 * MIB, turn);
    assert_ok(olMemFreeAsync(queues[i], block));
  }
  for (size_t i = 1; i < COUNT_OF(streams); i++)
    assert_ok(olSyncQueue(queues[i]));
  assert_spinning(streams[0]);
  settle();
}

struct visit {
  ol_device_handle_t device;
  ol_queue_handle_t queue;
  void *block;
};

static void free_and_allocate(unsigned index, void *shared) {
  (void)index;
  struct visit *visit = shared;
  bool idle = true;
  assert_ok(olQueryQueue(visit->queue, &idle));
  assert_that(!idle, "another thread took the busy per-thread stream for idle");
  assert_ok(olMemFreeAsync(visit->queue, visit->block));
  visit->block = must_alloc(visit->device, OL_ALLOC_TYPE_DEVICE, BLOCK);
}

CUDA_TEST(another_thread_respects_a_per_thread_stream) {
  CUstream other = new_stream();
  struct visit visit = {f->device, wrap(CU_STREAM_PER_THREAD), NULL};
  visit.block = alloc_on(visit.queue, BLOCK);
  write_late(CU_STREAM_PER_THREAD, visit.block, BLOCK, true);
  run_threads(1, free_and_allocate, &visit);
  assert_spinning(CU_STREAM_PER_THREAD);
  assert_unshared(other, visit.block, BLOCK);
}

static void sync_and_borrow(unsigned index, void *shared) {
  (void)index;
  struct visit *visit = shared;
  assert_ok(olSyncQueue(visit->queue));
  assert_that(borrow(CU_STREAM_PER_THREAD) != visit->queue, "two threads share one queue");
}

CUDA_TEST(per_thread_streams_are_told_apart) {
  struct visit visit = {.queue = borrow(CU_STREAM_PER_THREAD)};
  assert_ptr_equal(borrow(CU_STREAM_PER_THREAD), visit.queue);
  spin_for(CU_STREAM_PER_THREAD, 200000);
  run_threads(1, sync_and_borrow, &visit);
  assert_cuda(cu.StreamQuery(CU_STREAM_PER_THREAD));
}

static void allocate_on_own_stream(unsigned index, void *block) {
  (void)index;
  *(void **)block = alloc_on(borrow(CU_STREAM_PER_THREAD), KIB);
}

static ol_queue_handle_t queue_of(const void *block) {
  ol_queue_handle_t queue = NULL;
  assert_ok(olMemGetQueue(block, &queue));
  return queue;
}

static void allocate_on_legacy_stream(unsigned index, void *block) {
  (void)index;
  *(void **)block = alloc_on(borrow(CU_STREAM_LEGACY), KIB);
}

CUDA_TEST(the_queues_of_ended_threads_are_destroyed_in_time) {
  enum { THREADS = 1100 };
  void **blocks = test_buffer((THREADS + 2) * sizeof *blocks);
  void **kept = blocks + THREADS;
  allocate_on_own_stream(0, &kept[0]);
  run_threads(1, allocate_on_legacy_stream, &kept[1]);
  for (size_t i = 0; i < THREADS; i++)
    run_threads(1, allocate_on_own_stream, &blocks[i]);
  assert_null(queue_of(blocks[0]));
  assert_non_null(queue_of(blocks[THREADS - 1]));
  assert_ptr_equal(queue_of(kept[0]), borrow(CU_STREAM_PER_THREAD));
  assert_ptr_equal(queue_of(kept[1]), borrow(CU_STREAM_LEGACY));
  for (size_t i = 0; i < THREADS + 2; i++)
    assert_ok(olMemFree(blocks[i]));
}

CUDA_TEST(null_queue_calls_pass_the_default_stream) {
  void *block = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, KIB);
  spin(NULL);
  fill_bytes(NULL, block, 6, KIB);
  assert_filled(f->device, block, 6, KIB);
  assert_spinning(NULL);
  assert_ok(olMemFree(block));
}

CUDA_TEST(a_host_function_comes_between_kernels) {
  CUstream stream = new_stream();
  ol_queue_handle_t queue = wrap(stream);
  uint32_t *word = must_alloc(f->device, OL_ALLOC_TYPE_HOST, sizeof *word);
  spin_for(stream, 50000);
  stamp(stream, word, sizeof *word, 1);
  struct gate *gate = hold_queue(queue);
  stamp(stream, word, sizeof *word, 2);
  await_gate(gate);
  sleep_ms(50);
  assert_int_equal(*word, 1);
  open_gate(gate);
  assert_cuda(cu.StreamSynchronize(stream));
  assert_int_equal(*word, 2);
  assert_ok(olMemFree(word));
}

CUDA_TEST(a_held_queue_delays_no_other) {
  ol_queue_handle_t held = new_queue(f->device);
  await_gate(hold_queue(held));

  ol_queue_handle_t other = new_queue(f->device);
  char *pinned = must_alloc(f->device, OL_ALLOC_TYPE_HOST, 4 * MIB);
  char *block = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, 4 * MIB);
  atomic_bool ran = false;
  fill_bytes(other, block, 8, 4 * MIB);
  assert_ok(olLaunchHostFunction(other, set_flag, &ran));
  assert_ok(olMemcpy(other, pinned, f->host, block, f->device, 4 * MIB));
  assert_ok(olSyncQueue(other));
  assert_true(ran);
  assert_int_equal(pinned[4 * MIB - 1], 8);

  bool idle = true;
  assert_ok(olQueryQueue(held, &idle));
  assert_false(idle);
  assert_ok(olMemFree(block));
  assert_ok(olMemFree(pinned));
}

static void count_in_order(void *counter) {
  ++*(unsigned *)counter;
}

/* More than one batch of the plugin's holds, each of them reused. */
CUDA_TEST(holds_are_reused) {
  ol_queue_handle_t queue = new_queue(f->device);
  unsigned count = 0;
  for (unsigned round = 1; round <= 2; round++) {
    for (unsigned i = 0; i < 300; i++)
      assert_ok(olLaunchHostFunction(queue, count_in_order, &count));
    assert_ok(olSyncQueue(queue));
    assert_int_equal(count, round * 300);
  }
}
