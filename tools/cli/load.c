#include "cli/load.h"

#include "support/problem.h"

#include <time.h>

enum { TASKS_IN_FLIGHT = 4, TASK_NS = 250000 };

static void run_task(void *data) {
  olm_load_t *load = data;
  nanosleep(&(struct timespec){.tv_nsec = TASK_NS}, NULL);
  atomic_fetch_sub_explicit(&load->in_flight, 1, memory_order_relaxed);
}

bool olm_load_top_up(olm_load_t *load, ol_queue_handle_t queue) {
  unsigned in_flight = atomic_load_explicit(&load->in_flight, memory_order_relaxed);
  for (; in_flight < TASKS_IN_FLIGHT; in_flight++) {
    atomic_fetch_add_explicit(&load->in_flight, 1, memory_order_relaxed);
    if (!olm_ok(olLaunchHostFunction(queue, run_task, load)))
      return false;
  }
  return true;
}
