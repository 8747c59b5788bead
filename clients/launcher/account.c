#include "account.h"

#include "blocks.h"
#include "contract.h"
#include "settings.h"
#include "start.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const request_names[NUM_REQUESTS] = {
    [DEVICE_ALLOCATION] = "device allocations",
    [ORDERED_ALLOCATION] = "stream-ordered allocations",
    [PINNED_ALLOCATION] = "pinned allocations",
    [COPY] = "copies",
};

static const char *const reasons[NUM_OUTCOMES] = {
    [OVER_LIMIT] = "no room within the limit",
    [NOT_STARTED] = "olmem did not start",
    [INVALID] = "the driver had an error to report",
    [CAPTURING] = "a graph was being captured",
    [OTHER_CONTEXT] = "not in the context that has that GPU's pools",
    [NO_ROOM] = "olmem found no room",
    [MANAGED] = "managed memory",
    [PITCHED] = "the driver chooses the pitch",
    [DRIVER_POOL] = "the program works with the driver's pools",
    [NOT_MAPPED] = "without virtual memory it would not outlive its context",
    [WRITE_COMBINED] = "write-combined memory",
    [SMALL] = "too small to gain",
    [NOT_PAGEABLE] = "not between pageable memory and the stream's GPU",
};

static bool wanted; /* constant once the library is loaded */

/* All relaxed: they count, and publish nothing. */
static struct tally {
  _Atomic uint64_t calls;
  _Atomic uint64_t bytes;
} tallies[NUM_REQUESTS][NUM_OUTCOMES];
/* The process that the tallies are of. A forked child that calls no hook stays silent. */
static _Atomic pid_t process;

__attribute__((constructor)) static void open_account(void) {
  wanted = getenv(OLM_RUN_STATS) != NULL;
  process = getpid();
}

void account_note(request_t request, outcome_t outcome, size_t bytes) {
  if (!wanted)
    return;
  if (outcome == SERVED)
    atomic_store_explicit(&process, getpid(), memory_order_relaxed);
  atomic_fetch_add_explicit(&tallies[request][outcome].calls, 1, memory_order_relaxed);
  atomic_fetch_add_explicit(&tallies[request][outcome].bytes, bytes, memory_order_relaxed);
}

static double mebibytes(uint64_t bytes) {
  return (double)bytes / (1 << 20);
}

static void write_tally(FILE *out, request_t request, outcome_t outcome) {
  const struct tally *tally = &tallies[request][outcome];
  uint64_t calls = tally->calls;
  if (calls == 0 && outcome != SERVED)
    return;
  const char *fate = outcome == OVER_LIMIT ? "refused" : outcome == SERVED ? "served" : "passed on";
  (void)fprintf(out, "olmem:   %s %s: %" PRIu64 " (%.1f MiB)", request_names[request], fate, calls,
                mebibytes(tally->bytes));
  if (outcome != SERVED)
    (void)fprintf(out, ", %s", reasons[outcome]);
  (void)fputc('\n', out);
}

static void write_account(FILE *out) {
  (void)fprintf(out, "olmem: account of %s, process %d", program_invocation_short_name, getpid());
  const char *rank = settings_of_process()->rank;
  if (rank)
    (void)fprintf(out, ", rank %s", rank);
  (void)fputc('\n', out);
  for (outcome_t outcome = SERVED; outcome < NUM_OUTCOMES; outcome++)
    for (request_t request = 0; request < NUM_REQUESTS; request++)
      write_tally(out, request, outcome);
  for (CUdevice ordinal = 0; ordinal < MAX_GPUS; ordinal++) {
    uint64_t reserved = gpu_peak_reserved(&gpus[ordinal]);
    if (reserved > 0)
      (void)fprintf(out, "olmem:   peak on GPU %d: %.1f MiB live, %.1f MiB reserved\n", ordinal,
                    mebibytes(blocks_peak(&gpus[ordinal])), mebibytes(reserved));
  }
  if (start_recording())
    (void)fprintf(out, "olmem:   recorded in %s\n", start_recording());
}

/* One write, so that the accounts of several ranks do not mingle. */
__attribute__((destructor)) static void close_account(void) {
  char *text = NULL;
  size_t size = 0;
  FILE *out = wanted && process == getpid() ? open_memstream(&text, &size) : NULL;
  if (!out)
    return;
  write_account(out);
  if (fclose(out) == 0)
    (void)!write(STDERR_FILENO, text, size);
  free(text);
}
