/* Goes through the table in rounds. The peers of a row run one after another, so that a ratio is of
 * figures from the same second, and a deadline costs the later rounds before it costs a row. */
#include "bench/harness.h"
#include "bench/worker.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Each failure costs a new process, so a peer that does nothing else is given up. */
enum { MOST_FAILURES_IN_A_ROW = 5 };

/* A peer's cell is not repeated if it is this many times worse than another peer's. */
enum { FAR_BEHIND = 4 };

typedef struct runner {
  bench_t *bench;
  bench_worker_t workers[BENCH_COLUMNS];
  unsigned failures[BENCH_COLUMNS];
} runner_t;

static void record(char *text, size_t size) {
  (void)snprintf(text, size, "%.*s", (int)strcspn(olm_problem(), "\n"), olm_problem());
}

static bool is_wanted(const bench_t *bench, const bench_column_t *column) {
  const char *plugin = bench->found.plugin;
  if (!bench_list_matches(bench->peers, column->id))
    return false;
  if (strcmp(plugin, "cuda") == 0)
    return column->on_cuda;
  return strcmp(plugin, "host") == 0 ? column->on_host : column->on_others;
}

double bench_advantage(const bench_figure_t *figure, double value, double other) {
  return figure->more_is_better ? value / other : other / value;
}

static bool is_worth_repeating(const bench_t *bench, size_t row, size_t column) {
  const bench_cell_t *cells = bench->results[row].cells;
  const double value = cells[column].rounds[0][0];
  if (!isfinite(value) || bench->rows[row].workload->runs_once ||
      (bench_columns[column].is_unpooled && bench->rows[row].trace))
    return false;
  for (size_t other = 1; column > 0 && other < BENCH_COLUMNS; other++)
    if (cells[other].round_count > 0 &&
        bench_advantage(bench->rows[row].workload->figures, cells[other].rounds[0][0], value) >
            FAR_BEHIND)
      return false;
  return true;
}

static bool is_due(const bench_t *bench, size_t row, size_t column, unsigned round) {
  return is_wanted(bench, &bench_columns[column]) && !*bench->absence[column] &&
         bench_list_matches(bench->rows[row].only, bench_columns[column].id) &&
         bench->results[row].cells[column].round_count == round &&
         (round == 0 || is_worth_repeating(bench, row, column));
}

static void run_cell(runner_t *runner, size_t row, size_t column) {
  bench_t *bench = runner->bench;
  bench_cell_t *cell = &bench->results[row].cells[column];
  uint64_t start = olm_clock_ns();
  bench_outcome_t outcome = bench_worker_run(&runner->workers[column], bench, column, row,
                                             cell->rounds[cell->round_count]);
  cell->seconds += (double)(olm_clock_ns() - start) / 1e9;
  if (outcome == BENCH_MEASURED) {
    cell->round_count++;
    runner->failures[column] = 0;
    return;
  }
  if (outcome == BENCH_FAILED) {
    record(cell->failure, sizeof cell->failure);
    cell->round_count = 0;
    if (++runner->failures[column] < MOST_FAILURES_IN_A_ROW)
      return;
    olm_fail("given up after %d failures in a row", MOST_FAILURES_IN_A_ROW);
  }
  record(bench->absence[column], sizeof bench->absence[column]);
}

static void note_deadline(bench_t *bench, size_t row) {
  olm_fail("the deadline passed before '%s'", bench->rows[row].name);
  for (size_t column = 0; column < BENCH_COLUMNS; column++)
    if (is_wanted(bench, &bench_columns[column]) && !*bench->absence[column])
      record(bench->absence[column], sizeof bench->absence[column]);
}

/* Returns false at the deadline. */
static bool run_round(runner_t *runner, unsigned round) {
  bench_t *bench = runner->bench;
  for (size_t row = 0; row < bench->row_count; row++) {
    if (olm_clock_ns() > bench->deadline_ns) {
      if (round == 0)
        note_deadline(bench, row);
      return false;
    }
    for (size_t turn = 0; turn < BENCH_COLUMNS; turn++) {
      size_t column = round % 2 ? BENCH_COLUMNS - 1 - turn : turn;
      if (is_due(bench, row, column, round))
        run_cell(runner, row, column);
    }
  }
  return true;
}

static void take_medians(bench_cell_t *cell) {
  for (size_t figure = 0; figure < BENCH_MAX_FIGURES; figure++) {
    double values[BENCH_MAX_ROUNDS];
    for (unsigned round = 0; round < cell->round_count; round++)
      values[round] = cell->rounds[round][figure];
    cell->values[figure] = cell->round_count ? olm_median(values, cell->round_count) : NAN;
  }
}

bool bench_run(bench_t *bench) {
  bench->results = calloc(bench->row_count, sizeof *bench->results);
  if (!olm_granted(bench->results) || !bench_probe_device(bench))
    return false;
  bool any = false;
  for (size_t column = 0; column < BENCH_COLUMNS; column++)
    any |= is_wanted(bench, &bench_columns[column]);
  if (!any)
    return olm_fail("no peer that runs on this device matches '%s'", bench->peers);

  runner_t runner = {.bench = bench};
  bool is_in_time = true;
  for (unsigned round = 0; round < bench->rounds && is_in_time; round++) {
    uint64_t start = olm_clock_ns();
    fprintf(stderr, "Round %u of %u... ", round + 1, bench->rounds);
    is_in_time = run_round(&runner, round);
    fprintf(stderr, "%.1f s%s\n", (double)(olm_clock_ns() - start) / 1e9,
            is_in_time ? "" : ", until the deadline");
  }
  for (size_t column = 0; column < BENCH_COLUMNS; column++) {
    bench_worker_stop(&runner.workers[column]);
    for (size_t row = 0; row < bench->row_count; row++)
      take_medians(&bench->results[row].cells[column]);
  }
  return true;
}
