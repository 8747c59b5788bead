/* The workloads, and which of them a run includes. */
#include "bench/bench.h"
#include "support/measure.h"
#include "support/problem.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define PAIR(bytes) .live = 1, .smallest = (bytes), .size = (bytes), .threads = 1
#define CHURN(blocks, largest) .live = (blocks), .smallest = 64, .size = (largest)
#define SMALL_CHURN CHURN(256, 8 * OLM_KIB)
#define LARGE_CHURN .live = 32, .smallest = 64 * OLM_KIB, .size = 8 * OLM_MIB
#define STREAM .queue = BENCH_BORROWED_STREAM
#define BESIDE .only = "olmem", .queue = BENCH_BESIDE_STREAM
/* PyTorch's allocator would have to be told of a second stream or a graph in ways of its own. */
#define DRIVER_POOL "olmem,async"
/* The driver's pool takes the stream's trace rows, and cuMemAlloc those of whole allocations. */
#define PLAIN_PEERS "olmem,mimalloc,umf,torch,expandable,rmm,llvm"
/* The others take from seconds to minutes only to allocate and free so many blocks. */
#define SCALING_PEERS "olmem,mimalloc,umf,torch"

static const bench_row_t fixed_rows[] = {
    {"stream pair 256", &bench_counted_churn, PAIR(256), STREAM},
    {"stream pair 1M", &bench_counted_churn, PAIR(OLM_MIB), STREAM},
    {"announced pair 256", &bench_churn, PAIR(256), .queue = BENCH_ANNOUNCED_STREAM},
    {"stream large 1", &bench_counted_churn, LARGE_CHURN, .threads = 1, STREAM},
    {"stream large 8", &bench_churn, LARGE_CHURN, .threads = 8, STREAM},
    {"stream threads 16", &bench_churn, SMALL_CHURN, .threads = 16, STREAM},
    {"stream graph 100", &bench_graph, DRIVER_POOL, LARGE_CHURN, STREAM},

    {"busy small", &bench_busy_churn, SMALL_CHURN, .threads = 1, STREAM, .is_busy = true},
    {"busy large", &bench_busy_churn, LARGE_CHURN, .threads = 1, STREAM, .is_busy = true},
    {"busy beside large", &bench_busy_churn, BESIDE, LARGE_CHURN, .threads = 1, .is_busy = true},
    {"beside pair 256", &bench_counted_churn, BESIDE, PAIR(256)},
    {"beside pair 1M", &bench_counted_churn, BESIDE, PAIR(OLM_MIB)},
    {"beside large 1", &bench_counted_churn, BESIDE, LARGE_CHURN, .threads = 1},
    {"beside run-ahead 1G", &bench_run_ahead, BESIDE, .size = OLM_GIB},

    {"pair 256", &bench_churn, PAIR(256)},
    {"pool pair 256", &bench_churn, "olmem", PAIR(256), .queue = BENCH_MADE_POOL},
    {"pair 1M", &bench_churn, PAIR(OLM_MIB)},
    {"pool pair 1M", &bench_churn, "olmem", PAIR(OLM_MIB), .queue = BENCH_MADE_POOL},
    {"pair 64M", &bench_churn, PAIR(64 * OLM_MIB)},
    {"churn 10000 1M", &bench_weighed_churn, CHURN(10000, OLM_MIB), .threads = 1},
    {"churn 300 128M", &bench_weighed_churn, CHURN(300, 128 * OLM_MIB), .threads = 1},
    {"threads 1", &bench_churn, SMALL_CHURN, .threads = 1},
    {"threads 16", &bench_churn, SMALL_CHURN, .threads = 16},
    {"large 1", &bench_churn, LARGE_CHURN, .threads = 1},
    {"large 8", &bench_churn, LARGE_CHURN, .threads = 8},
    {"cross-thread", &bench_cross_thread, SMALL_CHURN},
    {"churn 20000 8K", &bench_churn, SCALING_PEERS, CHURN(20000, 8 * OLM_KIB), .threads = 1},
    {"churn 200000 8K", &bench_churn, SCALING_PEERS, CHURN(200000, 8 * OLM_KIB), .threads = 1},
    {"bookkeeping", &bench_bookkeeping, "olmem,umf,torch", CHURN(500000, 8 * OLM_KIB)},

    {"async pair 256", &bench_counted_churn, PAIR(256), .queue = BENCH_OWN_QUEUE},
    {"async pair 1M", &bench_counted_churn, PAIR(OLM_MIB), .queue = BENCH_OWN_QUEUE},
    {"native pair 256", &bench_counted_churn, PAIR(256), .queue = BENCH_WRAPPED_STREAM},
    {"native pair 1M", &bench_counted_churn, PAIR(OLM_MIB), .queue = BENCH_WRAPPED_STREAM},
    {"async threads 1", &bench_churn, SMALL_CHURN, .threads = 1, .queue = BENCH_OWN_QUEUE},
    {"async threads 16", &bench_churn, SMALL_CHURN, .threads = 16, .queue = BENCH_OWN_QUEUE},
    {"async large 1", &bench_churn, LARGE_CHURN, .threads = 1, .queue = BENCH_OWN_QUEUE},
    {"async large 8", &bench_churn, LARGE_CHURN, .threads = 8, .queue = BENCH_OWN_QUEUE},
    {"pipeline 16M", &bench_pipeline, DRIVER_POOL, .size = 16 * OLM_MIB,
     .queue = BENCH_WRAPPED_STREAM},

    {"first pinned 1G", &bench_first_pinned, .size = OLM_GIB},
    {"copy pageable 256M to device", &bench_copy_rate, .size = 256 * OLM_MIB, .to_device = true},
    {"copy pageable 256M to host", &bench_copy_rate, .size = 256 * OLM_MIB},
    {"copy pinned 256M to device", &bench_copy_rate, .size = 256 * OLM_MIB, .is_pinned = true,
     .to_device = true},
    {"copy pinned 256M to host", &bench_copy_rate, .size = 256 * OLM_MIB, .is_pinned = true},
    {"copy pageable 4K to device", &bench_copy_time, .size = 4 * OLM_KIB, .to_device = true},
    {"copy pageable 4K to host", &bench_copy_time, .size = 4 * OLM_KIB},
    {"fill 1G pattern 16", &bench_fill, .size = OLM_GIB, .pattern_size = 16},
    {"fill 1G pattern 3", &bench_fill, .size = OLM_GIB, .pattern_size = 3},
    {"launch", &bench_launch, .queue = BENCH_OWN_QUEUE},
};

/* Each trace gets these rows, with its name after theirs. */
static const bench_row_t trace_rows[] = {
    {"stream trace", &bench_trace, STREAM},
    {"busy trace", &bench_busy_trace, "olmem", STREAM},
    {"busy segments trace", &bench_busy_trace, "olmem", STREAM, .setting = "OLMEM_VIRTUAL_MEMORY",
     .value = "0"},
    {"busy beside trace", &bench_busy_trace, BESIDE},
    {"busy streams trace", &bench_busy_trace, STREAM, .streams = 2},
    {"busy no-waits trace", &bench_busy_trace, "olmem", STREAM, .streams = 2,
     .setting = "OLMEM_QUEUE_WAITS", .value = "0"},
    {"trace", &bench_trace, PLAIN_PEERS, .queue = BENCH_NO_QUEUE},
    {"no-decay trace", &bench_timed_trace, "olmem", .setting = "OLMEM_DECAY", .value = "0"},
    {"whole trace", &bench_trace, "olmem,driver", .setting = "OLMEM_WHOLE_ALLOCATIONS",
     .value = "1"},
    {"limited trace", &bench_limited_trace, .queue = BENCH_NO_QUEUE},
    {"async trace", &bench_trace, "olmem", .queue = BENCH_OWN_QUEUE},
};

bool bench_list_matches(const char *patterns, const char *name) {
  if (!patterns)
    return true;
  while (*patterns) {
    char pattern[128];
    size_t length = strcspn(patterns, ",");
    (void)snprintf(pattern, sizeof pattern, "%.*s", (int)length, patterns);
    if (fnmatch(pattern, name, 0) == 0)
      return true;
    patterns += length;
    patterns += strspn(patterns, ", ");
  }
  return false;
}

static void add_row(bench_t *bench, const char *patterns, const bench_row_t *row) {
  if (bench_list_matches(patterns, row->name))
    bench->rows[bench->row_count++] = *row;
}

static bool load_traces(bench_t *bench, char **paths, size_t count) {
  for (; bench->trace_count < count; bench->trace_count++) {
    olm_trace_t *trace = &bench->traces[bench->trace_count];
    if (!olm_trace_load(paths[bench->trace_count], trace))
      return olm_fail("%s", trace->message);
    if (*trace->message)
      fprintf(stderr, "olmem-bench: %s\n", trace->message);
  }
  return true;
}

bool bench_rows_create(bench_t *bench, const char *patterns, char **trace_paths, size_t count) {
  bench->rows = calloc(OLM_COUNT(fixed_rows) + count * OLM_COUNT(trace_rows), sizeof *bench->rows);
  bench->traces = calloc(count + 1, sizeof *bench->traces);
  if (!olm_granted(bench->rows) || !olm_granted(bench->traces) ||
      !load_traces(bench, trace_paths, count))
    return false;
  for (size_t i = 0; i < OLM_COUNT(fixed_rows); i++)
    add_row(bench, patterns, &fixed_rows[i]);
  for (size_t kind = 0; kind < OLM_COUNT(trace_rows); kind++) {
    for (size_t i = 0; i < count; i++) {
      const char *file = basename(trace_paths[i]);
      const char *suffix = strrchr(file, '.');
      bench_row_t row = trace_rows[kind];
      row.trace = &bench->traces[i];
      (void)snprintf(row.name, sizeof row.name, "%.20s %.*s", trace_rows[kind].name,
                     (int)(suffix ? (size_t)(suffix - file) : strlen(file)), file);
      add_row(bench, patterns, &row);
    }
  }
  return bench->row_count > 0 || olm_fail("no row matches '%s'; --list names them", patterns);
}

void bench_rows_destroy(bench_t *bench) {
  for (size_t i = 0; i < bench->trace_count; i++)
    olm_trace_destroy(&bench->traces[i]);
  free(bench->traces);
  free(bench->rows);
  free(bench->results);
}
