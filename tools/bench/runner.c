/* Runs each column in a process of its own, so that peers share no driver state and a crash or a
 * hang loses one cell. The parent never starts a driver, which would not survive a fork. */
#include "bench/harness.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

typedef void (*child_t)(const bench_t *bench, size_t column);

static void record(char *text, size_t size) {
  (void)snprintf(text, size, "%.*s", (int)strcspn(olm_problem(), "\n"), olm_problem());
}

static _Noreturn void leave_absent(const bench_t *bench, size_t column) {
  record(bench->shared->absence[column], sizeof bench->shared->absence[column]);
  _exit(EXIT_SUCCESS);
}

static void probe_device(const bench_t *bench, size_t column) {
  if (!olm_devices_open(bench->device, &bench->shared->device))
    leave_absent(bench, column);
}

static void run_cell(const bench_t *bench, const bench_context_t *context, bench_cell_t *cell) {
  bench_cell_t measured = *cell;
  if (!bench->rows[bench->shared->current_row].workload->run(
          context, &bench->rows[bench->shared->current_row], measured.values)) {
    record(cell->failure, sizeof cell->failure);
    _exit(EXIT_FAILURE);
  }
  *cell = measured;
  bench_peer_close(context);
}

/* A row's setting holds until the next row, and then the user's own returns. */
static void apply_setting(const bench_row_t *row) {
  static const char *changed;
  static char *users_value;
  if (changed && users_value)
    setenv(changed, users_value, 1);
  else if (changed)
    unsetenv(changed);
  free(users_value);
  changed = row->setting;
  const char *value = changed ? getenv(changed) : NULL;
  users_value = value ? strdup(value) : NULL;
  if (changed)
    setenv(changed, row->value, 1);
}

/* Goes on from the current row, and ends the process at the first failure. */
static void run_rows(const bench_t *bench, size_t column) {
  bench_shared_t *shared = bench->shared;
  char device[sizeof shared->device.plugin + 16];
  (void)snprintf(device, sizeof device, "%s:%u", shared->device.plugin, shared->device.ordinal);
  bench_context_t context = {.target = {device, strcmp(shared->device.plugin, "cuda") == 0,
                                        (int)shared->device.ordinal, olm_fail},
                             .column = &bench_columns[column],
                             .round_ns = bench->round_ns};
  if (!bench_column_load(&context, bench->module_folder))
    leave_absent(bench, column);
  for (bool has_opened = false; shared->current_row < bench->row_count; shared->current_row++) {
    bench_cell_t *cell = &shared->results[shared->current_row].cells[column];
    if (!bench_list_matches(bench->rows[shared->current_row].only, context.column->id))
      continue;
    if (olm_clock_ns() > bench->deadline_ns) {
      olm_fail("the deadline passed before '%s'", bench->rows[shared->current_row].name);
      leave_absent(bench, column);
    }
    alarm(bench->row_seconds);
    apply_setting(&bench->rows[shared->current_row]);
    if (!context.peer->open(&context.target)) {
      if (!has_opened)
        leave_absent(bench, column);
      _exit(EXIT_SUCCESS); /* a new process takes this row */
    }
    has_opened = true;
    run_cell(bench, &context, cell);
  }
}

/* Returns false, with the problem set, unless the child ended well. */
static bool in_child(const bench_t *bench, size_t column, child_t child) {
  (void)fflush(NULL);
  pid_t pid = fork();
  if (pid == 0) {
    alarm(bench->row_seconds);
    child(bench, column);
    _exit(EXIT_SUCCESS);
  }
  int status = 0;
  if (pid < 0 || waitpid(pid, &status, 0) < 0)
    return olm_fail("cannot run a process: %s", strerror(errno));
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
    return olm_fail("took over %u s", bench->row_seconds);
  if (WIFSIGNALED(status))
    return olm_fail("crashed: %s", strsignal(WTERMSIG(status)));
  return status == 0 || olm_fail("exited with status %d", WEXITSTATUS(status));
}

static bool is_wanted(const bench_t *bench, const bench_column_t *column) {
  const char *plugin = bench->shared->device.plugin;
  if (!bench_list_matches(bench->peers, column->id))
    return false;
  if (strcmp(plugin, "cuda") == 0)
    return column->on_cuda;
  return strcmp(plugin, "host") == 0 ? column->on_host : column->on_others;
}

static void run_column(const bench_t *bench, size_t column) {
  /* Each failure costs a new process, so a peer that does nothing else is given up. */
  enum { MOST_FAILURES_IN_A_ROW = 5 };
  bench_shared_t *shared = bench->shared;
  unsigned failures = 0;
  shared->current_row = 0;
  while (shared->current_row < bench->row_count && !*shared->absence[column]) {
    size_t first = shared->current_row;
    if (in_child(bench, column, run_rows) || shared->current_row == bench->row_count)
      continue;
    bench_cell_t *cell = &shared->results[shared->current_row].cells[column];
    if (!*cell->failure)
      record(cell->failure, sizeof cell->failure);
    failures = shared->current_row == first ? failures + 1 : 1;
    if (failures == MOST_FAILURES_IN_A_ROW) {
      olm_fail("given up after %u failures in a row", failures);
      record(shared->absence[column], sizeof shared->absence[column]);
    }
    shared->current_row++;
  }
}

static bool map_results(bench_t *bench) {
  size_t size = sizeof *bench->shared + bench->row_count * sizeof *bench->shared->results;
  void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    return olm_granted(NULL);
  bench->shared = memory;
  for (size_t row = 0; row < bench->row_count; row++)
    for (size_t column = 0; column < BENCH_COLUMNS; column++)
      for (size_t figure = 0; figure < BENCH_MAX_FIGURES; figure++)
        bench->shared->results[row].cells[column].values[figure] = NAN;
  return true;
}

bool bench_run(bench_t *bench) {
  if (!map_results(bench))
    return false;
  if (!in_child(bench, 0, probe_device))
    return olm_fail("looking for the device: %s", olm_problem());
  if (*bench->shared->absence[0])
    return olm_fail("%s", bench->shared->absence[0]);
  bool any = false;
  for (size_t column = 0; column < BENCH_COLUMNS; column++) {
    if (!is_wanted(bench, &bench_columns[column]))
      continue;
    any = true;
    uint64_t start = olm_clock_ns();
    fprintf(stderr, "%s... ", bench_columns[column].title);
    run_column(bench, column);
    fprintf(stderr, "%.1f s\n", (double)(olm_clock_ns() - start) / 1e9);
  }
  return any || olm_fail("no peer that runs on this device matches '%s'", bench->peers);
}
