/* The benchmark is a table. A column is an allocator, a row is a workload, and a cell holds the
 * few figures that the one gives on the other. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include "bench/gpu.h"
#include "support/devices.h"
#include "trace/trace.h"

enum { BENCH_MAX_FIGURES = 4, BENCH_MAX_THREADS = 16, BENCH_COLUMNS = 9 };

/* A run goes through the table in rounds, and in each a cell takes a few timed samples. */
enum { BENCH_MAX_ROUNDS = 25, BENCH_SAMPLES = 3 };

typedef struct bench_column {
  const char *id; /* as --peers takes it */
  const char *title;
  const bench_peer_t *built_in; /* or else the symbol of a module */
  const char *module;
  const char *symbol;
  const char *torch_settings;
  bool on_cuda;
  bool on_host;
  bool on_others;
  bool is_unpooled;     /* too slow for more than one pass of a trace, and no faster in the next */
  bool is_preallocated; /* so its waste means nothing */
} bench_column_t;

/* olmem is the first. */
extern const bench_column_t bench_columns[BENCH_COLUMNS];

/* What a workload runs with. */
typedef struct bench_context {
  bench_target_t target;
  const bench_column_t *column;
  const bench_peer_t *peer; /* open */
  const bench_gpu_t *gpu;   /* null unless the device is CUDA's */
  uint64_t sample_ns;
} bench_context_t;

typedef struct bench_figure {
  const char *label; /* after the row's name; empty for the main figure */
  const char *unit;
  bool more_is_better;
} bench_figure_t;

typedef struct bench_row bench_row_t;

typedef struct bench_workload {
  /* Sets the values that the peer has figures for: none, if it lacks a part that the row needs.
   * After a failure the process ends, so there is no need to give the peer back its memory. */
  bool (*run)(const bench_context_t *context, const bench_row_t *row, double *values);
  bench_figure_t figures[BENCH_MAX_FIGURES];
  bool runs_once; /* its figures are of memory, which hardly varies between rounds */
} bench_workload_t;

struct bench_row {
  char name[96];
  const bench_workload_t *workload;
  const char *only; /* a list of peers, if the others would be too slow or mean nothing */
  bench_queue_kind_t queue;
  const char *setting; /* one of olmem's variables, and its value */
  const char *value;
  size_t size;     /* of a block; the largest, if they vary */
  size_t smallest; /* if they vary */
  size_t pattern_size;
  unsigned live;
  unsigned threads;
  unsigned streams;
  bool is_busy; /* each new block gets a short fill */
  bool is_pinned;
  bool to_device;
  const olm_trace_t *trace;
};

extern const bench_workload_t bench_churn, bench_counted_churn, bench_weighed_churn,
    bench_busy_churn, bench_cross_thread, bench_bookkeeping, bench_trace, bench_timed_trace,
    bench_limited_trace, bench_busy_trace, bench_run_ahead, bench_graph, bench_pipeline,
    bench_launch, bench_copy_rate, bench_copy_time, bench_first_pinned, bench_fill;

typedef struct bench_cell {
  double rounds[BENCH_MAX_ROUNDS][BENCH_MAX_FIGURES]; /* NAN where there is no figure */
  unsigned round_count;
  double values[BENCH_MAX_FIGURES]; /* the medians of those */
  double seconds;                   /* that it all took */
  char failure[200];
} bench_cell_t;

typedef struct bench_result {
  bench_cell_t cells[BENCH_COLUMNS];
} bench_result_t;

typedef struct bench {
  const char *device;
  const char *peers; /* a list, or null for all */
  const char *module_folder;
  uint64_t sample_ns;
  unsigned rounds;
  unsigned row_seconds;
  uint64_t deadline_ns;
  bench_row_t *rows;
  size_t row_count;
  olm_trace_t *traces;
  size_t trace_count;
  olm_listed_device_t found;
  char absence[BENCH_COLUMNS][300]; /* why a peer was not run, or not to the end */
  bench_result_t *results;          /* by row */
} bench_t;

/* Whether a pattern of the comma-separated list matches. A null list matches everything. */
bool bench_list_matches(const char *patterns, const char *name);

/* Loads the traces, and keeps the rows that the list of patterns selects. */
bool bench_rows_create(bench_t *bench, const char *patterns, char **trace_paths, size_t count);
void bench_rows_destroy(bench_t *bench);

/* Fills in the context's peer and GPU. The peer is not yet open. */
bool bench_column_load(bench_context_t *context, const char *module_folder);

/* How many times better the value is than the other. */
double bench_advantage(const bench_figure_t *figure, double value, double other);

/* Fills in the results. Fails only if nothing could be run. */
bool bench_run(bench_t *bench);

void bench_print_table(const bench_t *bench);
void bench_write_json(const bench_t *bench, char **argv, FILE *out);

#endif
