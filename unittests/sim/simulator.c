#include "simulator.h"

const ol_sim_t *sim;

static bool is_open, is_damage_expected;

void choose_backing(bool virtual_memory) {
  test_setenv("OLMEM_SIM_VIRTUAL_MEMORY", virtual_memory ? "1" : "0");
}

ol_sim_counts_t counts_of(const ol_sim_t *controls) {
  ol_sim_counts_t counts = {.Size = sizeof counts};
  controls->GetCounts(&counts);
  return counts;
}

void assert_nothing_held(const ol_sim_t *controls) {
  ol_sim_counts_t counts = counts_of(controls);
  assert_int_equal(counts.Allocations, 0);
  assert_int_equal(counts.Registrations, 0);
  assert_int_equal(counts.Reservations, 0);
  assert_int_equal(counts.Chunks, 0);
  assert_int_equal(counts.Mappings, 0);
  assert_int_equal(counts.Queues, 0);
  assert_int_equal(counts.Events, 0);
}

void expect_damage(void) {
  is_damage_expected = true;
}

void stop_failing(void) {
  uint32_t entry = OL_SIM_ANY_ENTRY;
  while (sim->Fail(entry, 0, false, OL_ERRC_SUCCESS))
    entry++;
}

void assert_no_damage(const ol_sim_t *controls) {
  assert_int_equal(counts_of(controls).Faults, 0);
  assert_int_equal(counts_of(controls).Misuses, 0);
}

void sim_close(void) {
  if (!is_open)
    return;
  is_open = false;
  stop_failing();
  fixture_close();
  assert_nothing_held(sim);
  if (!is_damage_expected)
    assert_no_damage(sim);
}

static void close_at_end(void *unused) {
  (void)unused;
  sim_close();
}

const struct fixture *sim_open(void) {
  test_setenv("OLMEM_TEST_BACKEND", "sim");
  const struct fixture *f = fixture_open();
  sim = olSimOpen("sim");
  assert_non_null(sim);
  is_damage_expected = false;
  is_open = true;
  test_defer(close_at_end, NULL);
  return f;
}

ol_device_handle_t sim_init(void) {
  test_setenv("OLMEM_SIM_DEVICES", "1");
  assert_ok(olInit(NULL));
  sim = olSimOpen("sim");
  assert_non_null(sim);
  return first_device_of("sim");
}

static struct lazy_queue make_lazy(ol_queue_handle_t queue) {
  struct lazy_queue lazy = {queue, sim->LastStream()};
  assert_that(sim->SetPace(lazy.stream, OL_SIM_PACE_ON_DEMAND), "the queue has no stream");
  return lazy;
}

struct lazy_queue new_lazy_queue(ol_device_handle_t device) {
  return make_lazy(new_queue(device));
}

struct lazy_queue create_lazy_queue(ol_device_handle_t device) {
  ol_queue_handle_t queue = NULL;
  assert_ok(olCreateQueue(device, &queue));
  return make_lazy(queue);
}

void *new_lazy_stream(void) {
  void *stream = NULL;
  assert_that(sim->CreateStream(0, &stream), "cannot create a stream");
  return make_lazy(NULL).stream;
}

bool is_busy(void *stream) {
  ol_sim_progress_t progress;
  return sim->GetProgress(stream, &progress) && progress.Finished < progress.Enqueued;
}

/* The start of a range, as far as it lies in one storage. */
static ol_sim_location_t first_piece(const void *address, size_t size) {
  ol_sim_location_t piece;
  assert_that(sim->Locate(address, &piece), "%p has no memory behind it", address);
  if (piece.Length > size)
    piece.Length = size;
  return piece;
}

bool pieces_overlap(const ol_sim_location_t *a, const ol_sim_location_t *b) {
  return a->Storage == b->Storage && a->Offset < b->Offset + b->Length &&
         b->Offset < a->Offset + a->Length;
}

bool share_memory(const void *a, size_t a_size, const void *b, size_t b_size) {
  for (size_t i = 0; i < a_size;) {
    ol_sim_location_t x = first_piece((const char *)a + i, a_size - i);
    for (size_t j = 0; j < b_size;) {
      ol_sim_location_t y = first_piece((const char *)b + j, b_size - j);
      if (pieces_overlap(&x, &y))
        return true;
      j += y.Length;
    }
    i += x.Length;
  }
  return false;
}

struct sample sample_of(void *block, size_t size) {
  size_t stride = 1;
  while (stride < 2 * MIB && stride * 16 <= size)
    stride *= 2;
  size_t skipped = (stride - (uintptr_t)block % stride) % stride;
  return (struct sample){(char *)block + skipped, stride, (size - skipped - 1) / stride + 1};
}

ol_queue_handle_t share_stream(ol_device_handle_t device, void *stream, bool is_borrowed) {
  ol_queue_handle_t queue = NULL;
  if (is_borrowed)
    assert_ok(olBorrowQueue(device, stream, &queue));
  else
    assert_ok(olCreateQueueFromNative(device, stream, &queue));
  return queue;
}

void await_reserved_at_most(ol_device_handle_t device, size_t bytes) {
  for (double start = seconds_now(); stats_of(device, DEVICE).ReservedBytes > bytes; sleep_ms(1))
    assert_that(seconds_now() - start < 30, "the memory was not given back");
}
