/* Allocates and frees, and prints how many pairs callgrind was shown. instructions.txt explains the
 * two arguments. */
#include "support/devices.h"
#include "support/measure.h"
#include "support/problem.h"
#include "trace/trace.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <valgrind/callgrind.h>

enum { WARM_PAIRS = 100000, COUNTED_PAIRS = 20000, WARM_PASSES = 2 };

#define STREAM ((void *)0x7000)

enum call { PLAIN, FROM_POOL, ON_QUEUE, BORROWING };

static ol_device_handle_t device;
static ol_queue_handle_t queue;
static ol_mem_pool_handle_t pool;
static void **blocks;

static void require(bool condition) {
  if (condition)
    return;
  fprintf(stderr, "pairs: %s\n", olm_problem());
  exit(EXIT_FAILURE);
}

static inline ol_result_t allocate(enum call call, size_t size, void **block) {
  if (call == PLAIN)
    return olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, size, block);
  if (call == FROM_POOL)
    return olMemPoolAlloc(pool, NULL, size, 0, block);
  ol_result_t result = call == BORROWING ? olBorrowQueue(device, STREAM, &queue) : OL_SUCCESS;
  return result ? result : olMemAllocAsync(queue, OL_ALLOC_TYPE_DEVICE, size, 0, block);
}

__attribute__((always_inline)) static inline void play_with(enum call call, const olm_op_t *op,
                                                            const olm_op_t *end) {
  for (; op < end; op++) {
    void **block = &blocks[op->slot];
    ol_result_t result = !op->is_free      ? allocate(call, op->bytes, block)
                         : call < ON_QUEUE ? olMemFree(*block)
                                           : olMemFreeAsync(queue, *block);
    if (result)
      require(olm_ok(result));
  }
}

/* Each kind of call has its own copy of the loop, which is counted too. */
static void play(enum call call, const olm_op_t *ops, size_t count) {
  if (call == PLAIN)
    play_with(PLAIN, ops, ops + count);
  else if (call == FROM_POOL)
    play_with(FROM_POOL, ops, ops + count);
  else if (call == ON_QUEUE)
    play_with(ON_QUEUE, ops, ops + count);
  else
    play_with(BORROWING, ops, ops + count);
}

static void count(enum call call, const olm_op_t *ops, size_t op_count) {
  CALLGRIND_START_INSTRUMENTATION;
  play(call, ops, op_count);
  CALLGRIND_STOP_INSTRUMENTATION;
  printf("%zu\n", op_count / 2);
}

static void count_churn(enum call call, uint32_t live, double smallest, double largest) {
  const size_t warm_ops = live + 2 * (size_t)WARM_PAIRS;
  const size_t op_count = warm_ops + 2 * (size_t)COUNTED_PAIRS;
  olm_op_t *ops = calloc(op_count, sizeof *ops);
  blocks = calloc(live, sizeof *blocks);
  require(olm_granted(ops) && olm_granted(blocks));
  uint64_t random = 0;
  for (size_t i = 0; i < op_count; i++) {
    uint32_t slot = (uint32_t)(i < live ? i : olm_random_next(&random) % live);
    if (i >= live)
      ops[i++] = (olm_op_t){.slot = slot, .is_free = true};
    double uniform = (double)(olm_random_next(&random) >> 11) * 0x1p-53;
    ops[i] = (olm_op_t){(uint64_t)(smallest * pow(largest / smallest, uniform)), .slot = slot};
  }
  play(call, ops, warm_ops);
  count(call, ops + warm_ops, op_count - warm_ops);
  free(ops);
}

static void count_trace(enum call call, const char *path) {
  static olm_trace_t trace;
  require(olm_trace_load(path, &trace) || olm_fail("%s", trace.message));
  blocks = calloc(trace.slot_count, sizeof *blocks);
  require(olm_granted(blocks));
  for (unsigned pass = 0; pass < WARM_PASSES; pass++)
    play(call, trace.ops, trace.op_count);
  count(call, trace.ops, trace.op_count);
}

static enum call prepare(const char *way) {
  if (strcmp(way, "plain") == 0)
    return PLAIN;
  if (strcmp(way, "pool") == 0) {
    ol_mem_pool_desc_t description = {.Size = sizeof description, .Type = OL_ALLOC_TYPE_DEVICE};
    require(olm_ok(olCreateMemPool(device, &description, &pool)));
    return FROM_POOL;
  }
  if (strcmp(way, "borrowed") == 0)
    return BORROWING;
  if (strcmp(way, "announced") == 0) {
    require(olm_ok(olAnnounceCaptures(device, NULL)));
    return BORROWING;
  }
  if (strcmp(way, "own") == 0) {
    require(olm_ok(olCreateQueue(device, &queue)));
    return ON_QUEUE;
  }
  bool is_beside = strcmp(way, "beside") == 0;
  require(is_beside || strcmp(way, "wrapped") == 0 || olm_fail("there is no way '%s'", way));
  require(olm_ok(olCreateQueueFromNative(device, STREAM, &queue)));
  return is_beside ? PLAIN : ON_QUEUE;
}

int main(int argc, char **argv) {
  olm_listed_device_t found;
  require(argc == 3 || argc == 5 || olm_fail("give WAY TRACE, or WAY LIVE SMALLEST LARGEST"));
  require(olm_devices_open("cuda", &found));
  device = found.handle;
  enum call call = prepare(argv[1]);
  if (argc == 3)
    count_trace(call, argv[2]);
  else
    count_churn(call, (uint32_t)strtoul(argv[2], NULL, 10), strtod(argv[3], NULL),
                strtod(argv[4], NULL));
  return EXIT_SUCCESS;
}
