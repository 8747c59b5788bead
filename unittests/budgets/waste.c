/* Reserved over live for each trace, on the simulated device. Each case prints its figures and
 * holds them to a limit. Most repeat exactly, since streams run only when they are stepped or
 * waited for.
 */
#include "sim/simulator.h"
#include "trace/trace.h"

enum { PASSES = 2, MOST_QUEUES = 4, TRACES = 5 };

/* How many blocks a busy stream is behind at most. A driver takes about FAR kernels ahead. */
enum { NEAR = 16, FAR = 1000 };

static const char *const traces[TRACES] = {"gpt2_train", "llama_decode", "llama_varlen",
                                           "resnet_multiscale", "unet_three_streams"};

struct way {
  unsigned queues; /* with several, a trace that has more keeps its own */
  unsigned lag;    /* if not 0, the queues are the program's streams, with work in flight */
  bool is_wrapped; /* else those are borrowed */
  bool is_plain;   /* olMemAlloc and olMemFree */
  bool in_segments;
  bool is_whole;
  double limits[TRACES];
};

struct block {
  void *address;
  ol_queue_handle_t queue;
};

struct stream {
  struct lazy_queue lazy;
  unsigned allocations;
  uint64_t last_write; /* its position */
};

static struct lazy_queue open_queue(ol_device_handle_t device, const struct way *way) {
  if (!way->lag)
    return new_lazy_queue(device);
  void *stream = new_lazy_stream();
  return (struct lazy_queue){share_stream(device, stream, !way->is_wrapped), stream};
}

/* One write stands for the kernels of many blocks. The stream runs up to the write before. */
static void write_and_advance(struct stream *stream, void *address) {
  void *native = stream->lazy.stream;
  ol_sim_progress_t progress = {0};
  assert_true(sim->Write(native, address, 1, 1) && sim->GetProgress(native, &progress));
  while (++progress.Finished < stream->last_write && sim->Step(native))
    continue;
  stream->last_write = progress.Enqueued;
}

static void play(ol_device_handle_t device, const struct way *way, const olm_op_t *op,
                 struct stream *stream, struct block *block) {
  if (op->is_free) {
    assert_ok(way->is_plain ? olMemFree(block->address)
                            : olMemFreeAsync(block->queue, block->address));
    return;
  }
  block->queue = stream->lazy.queue;
  block->address = way->is_plain ? must_alloc(device, DEVICE, op->bytes)
                                 : must_alloc_async(block->queue, DEVICE, op->bytes);
  if (way->lag && stream->allocations++ % (way->lag / 2) == 0)
    write_and_advance(stream, block->address);
}

static double replay(const olm_trace_t *trace, const struct way *way, double *calls) {
  ol_device_handle_t device = sim_open()->device;
  bool keeps_own = way->queues > 1 && trace->queue_count > 1;
  unsigned count = keeps_own ? trace->queue_count : way->queues;
  struct stream streams[MOST_QUEUES] = {0};
  assert_in_range(count, 0, MOST_QUEUES);
  for (unsigned i = 0; i < count; i++)
    streams[i].lazy = open_queue(device, way);
  struct block *blocks = test_buffer(trace->slot_count * sizeof *blocks);
  for (size_t i = 0; i < PASSES * trace->op_count; i++) {
    const olm_op_t *op = &trace->ops[i % trace->op_count];
    unsigned place = count ? (keeps_own ? op->queue : op->slot) % count : 0;
    play(device, way, op, &streams[place], &blocks[op->slot]);
  }
  ol_mem_stats_t stats = stats_of(device, DEVICE);
  assert_ok(olSyncDevice(device));
  for (unsigned i = 0; way->lag && i < count; i++)
    assert_ok(olDestroyQueue(streams[i].lazy.queue));
  sim_close();
  *calls = 1000.0 * (double)stats.DriverCalls / (double)(PASSES * trace->allocation_count);
  return (double)stats.PeakReservedBytes / (double)trace->peak_bytes;
}

static void assert_waste(struct way way) {
  choose_backing(!way.in_segments);
  test_setenv("OLMEM_WHOLE_ALLOCATIONS", way.is_whole ? "1" : "0");
  test_setenv("OLMEM_DECAY", "0"); /* or a slow build would get other figures */
  bool is_within = true;
  for (unsigned i = 0; i < TRACES; i++) {
    char path[4096];
    olm_trace_t trace;
    snprintf(path, sizeof path, OLMEM_TRACE_FOLDER "/%s.trace", traces[i]);
    assert_that(olm_trace_load(path, &trace), "%s", trace.message);
    double calls = 0;
    double waste = replay(&trace, &way, &calls);
    olm_trace_destroy(&trace);
    printf("  %-20s%7.3f of at most %.3f, %7.1f driver calls a 1,000 pairs\n", traces[i], waste,
           way.limits[i], calls);
    is_within &= waste <= way.limits[i];
  }
  assert_that(is_within, "a trace reserves more than its limit");
}

#define WASTE_TEST(name, ...)                                                                      \
  TEST(name) {                                                                                     \
    assert_waste((struct way){__VA_ARGS__});                                                       \
  }

WASTE_TEST(plain, .is_plain = true, .limits = {1.02, 1.02, 1.025, 1.01, 1.02})
WASTE_TEST(in_queue_order, .queues = 1, .limits = {1.02, 1.02, 1.025, 1.01, 1.02})
WASTE_TEST(on_a_busy_stream, .queues = 1, .lag = FAR, .limits = {1.02, 1.06, 1.03, 1.02, 1.05})
WASTE_TEST(beside_a_busy_stream, .queues = 1, .lag = NEAR, .is_wrapped = true, .is_plain = true,
           .limits = {1.04, 1.11, 1.05, 1.04, 1.03})
WASTE_TEST(beside_a_stream_far_behind, .queues = 1, .lag = FAR, .is_wrapped = true,
           .is_plain = true, .limits = {1.13, 1.11, 1.06, 1.06, 1.02})
/* Two streams are polled in the order of their addresses, which moves the figures by a few percent.
 */
WASTE_TEST(on_two_busy_streams, .queues = 2, .lag = NEAR, .is_wrapped = true,
           .limits = {1.12, 1.18, 1.12, 1.12, 1.08})
WASTE_TEST(on_two_streams_far_behind, .queues = 2, .lag = FAR, .is_wrapped = true,
           .limits = {1.12, 1.18, 1.12, 1.12, 1.08})
WASTE_TEST(in_segments, .is_plain = true, .in_segments = true,
           .limits = {1.06, 1.06, 1.06, 1.06, 1.06})
WASTE_TEST(in_whole_allocations, .is_plain = true, .is_whole = true,
           .limits = {1.5, 1.5, 1.5, 1.5, 1.5})

/* These vary, as another thread waits for the device: for a borrowed stream, or to release
 * segments. */
WASTE_TEST(on_two_borrowed_streams, .queues = 2, .lag = FAR,
           .limits = {1.25, 1.25, 1.25, 1.25, 1.25})
WASTE_TEST(in_segments_on_a_busy_stream, .queues = 1, .lag = NEAR, .in_segments = true,
           .limits = {1.5, 1.5, 1.5, 1.5, 1.5})
