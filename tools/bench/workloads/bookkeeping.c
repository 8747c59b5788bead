/* The host memory that an allocator spends on each small block. The blocks are never touched, so
 * all growth of the process is bookkeeping. */
#include "bench/harness.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

static bool anonymous_bytes(double *bytes) {
  static const char key[] = "RssAnon:";
  FILE *status = fopen("/proc/self/status", "r");
  char line[256];
  bool found = false;
  while (status && !found && fgets(line, sizeof line, status))
    found = strncmp(line, key, strlen(key)) == 0;
  if (status)
    (void)fclose(status);
  if (!found)
    return olm_fail("/proc/self/status does not give RssAnon");
  *bytes = strtod(line + strlen(key), NULL) * OLM_KIB;
  return true;
}

static bool measure(const bench_calls_t *calls, const bench_row_t *row, void **blocks,
                    double *bytes_for_each) {
  /* The first tenth pays for what does not grow with the blocks. */
  const unsigned uncounted = row->live / 10;
  double before = 0;
  double after = 0;
  uint64_t random = 0;
  for (unsigned i = 0; i < row->live; i++) {
    if (i == uncounted && !anonymous_bytes(&before))
      return false;
    if (!(blocks[i] = calls->alloc(NULL, bench_random_size(row, &random))))
      return false;
  }
  if (!anonymous_bytes(&after))
    return false;
  *bytes_for_each = (after - before) / (row->live - uncounted);
  random = 0;
  for (unsigned i = 0; i < row->live; i++)
    if (!calls->free(NULL, blocks[i], bench_random_size(row, &random)))
      return false;
  return true;
}

static bool run_bookkeeping(const bench_context_t *context, const bench_row_t *row,
                            double *values) {
  size_t bytes = row->live * sizeof(void *);
  void **blocks = malloc(bytes);
  if (!olm_granted(blocks))
    return false;
  /* The list must be resident beforehand, and what earlier rows freed must not be. */
  explicit_bzero(blocks, bytes);
  malloc_trim(0);
  bool ok = measure(&context->peer->plain, row, blocks, &values[0]);
  free(blocks);
  return ok;
}

const bench_workload_t bench_bookkeeping = {
    .run = run_bookkeeping, .figures = {{"", "bytes a block", false}}, .runs_once = true};
