/* One thread allocates and another frees. Blocks travel through a ring, a parcel at a time, so
 * that the hand-over costs little beside the calls. */
#include "bench/harness.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

enum { PARCEL = 128, PARCELS = 8, SIZES = 1 << 14 };

typedef struct ring {
  const bench_context_t *context;
  uint32_t sizes[SIZES];
  _Alignas(128) void *blocks[PARCELS][PARCEL];
  /* Counts of parcels. Each is released by its one writer, and acquired by the other thread. */
  _Alignas(128) atomic_uint_fast64_t sent;
  _Alignas(128) atomic_uint_fast64_t freed;
  _Alignas(128) atomic_bool stop; /* set by either thread; sequentially consistent */
  char problem[OLM_PROBLEM_SIZE]; /* the freeing thread's; read after it is joined */
} ring_t;

static uint32_t size_of(const ring_t *ring, uint64_t parcel, unsigned index) {
  return ring->sizes[(parcel * PARCEL + index) % SIZES];
}

/* Returns false if the run stops first. */
static bool wait_for(ring_t *ring, atomic_uint_fast64_t *count, uint64_t wanted) {
  while (atomic_load_explicit(count, memory_order_acquire) < wanted) {
    if (atomic_load(&ring->stop))
      return false;
    sched_yield();
  }
  return true;
}

static void *free_parcels(void *state) {
  ring_t *ring = state;
  const bench_calls_t calls = ring->context->peer->plain;
  bool ok = !ring->context->gpu || ring->context->gpu->bind_thread();
  for (uint64_t parcel = 0; ok && wait_for(ring, &ring->sent, parcel + 1); parcel++) {
    for (unsigned i = 0; ok && i < PARCEL; i++)
      ok = calls.free(NULL, ring->blocks[parcel % PARCELS][i], size_of(ring, parcel, i));
    atomic_store_explicit(&ring->freed, parcel + 1, memory_order_release);
  }
  if (!ok)
    (void)snprintf(ring->problem, sizeof ring->problem, "%s", olm_problem());
  atomic_store(&ring->stop, true);
  return NULL;
}

static bool send_parcels(void *state, uint64_t times) {
  ring_t *ring = state;
  const bench_calls_t calls = ring->context->peer->plain;
  uint64_t first = atomic_load_explicit(&ring->sent, memory_order_relaxed);
  for (uint64_t parcel = first; parcel < first + times; parcel++) {
    if (parcel >= PARCELS && !wait_for(ring, &ring->freed, parcel - PARCELS + 1))
      return false;
    void **blocks = ring->blocks[parcel % PARCELS];
    for (unsigned i = 0; i < PARCEL; i++)
      if (!(blocks[i] = calls.alloc(NULL, size_of(ring, parcel, i))))
        return false;
    atomic_store_explicit(&ring->sent, parcel + 1, memory_order_release);
  }
  return true;
}

static bool run_cross_thread(const bench_context_t *context, const bench_row_t *row,
                             double *values) {
  ring_t ring = {.context = context};
  uint64_t random = 0;
  for (size_t i = 0; i < SIZES; i++)
    ring.sizes[i] = bench_random_size(row, &random);
  pthread_t thread;
  int error = pthread_create(&thread, NULL, free_parcels, &ring);
  if (error)
    return olm_fail("cannot start a thread: %s", strerror(error));
  double parcel_ns = 0;
  bench_loop_t loop = {send_parcels, &ring, SIZES / PARCEL};
  bool ok = bench_time(context, &loop, &parcel_ns) &&
            wait_for(&ring, &ring.freed, atomic_load(&ring.sent));
  atomic_store(&ring.stop, true);
  pthread_join(thread, NULL);
  values[0] = parcel_ns / PARCEL;
  return *ring.problem ? olm_fail("%s", ring.problem) : ok;
}

const bench_workload_t bench_cross_thread = {.run = run_cross_thread,
                                             .figures = {{"", "ns a pair", false}}};
