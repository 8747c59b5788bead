#include "threads/parallel.h"

#include "base/arithmetic.h"
#include "threads/cpus.h"
#include "threads/pool.h"

#include <semaphore.h>
#include <stdatomic.h>

typedef struct team {
  void (*run)(void *);
  void *argument;
  cpu_set_t cpus; /* the helpers' */
  sem_t finished;
} team_t;

/* Of all callers together, since more would only compete. Sequentially consistent. */
static atomic_size_t helper_count;

size_t olm_parallel_width(size_t pieces) {
  cpu_set_t cpus;
  if (pieces < 2 || !olm_cpus_for_helpers(&cpus))
    return 1;
  return olm_min(olm_min((size_t)CPU_COUNT(&cpus), OLM_MAX_PARALLEL), pieces);
}

static void help(olm_thread_t *thread, void *argument) {
  team_t *team = argument;
  team->run(team->argument);
  olm_thread_release(thread);
  atomic_fetch_sub(&helper_count, 1);
  sem_post(&team->finished);
}

static bool add_helper(team_t *team) {
  olm_thread_t *thread;
  if (atomic_fetch_add(&helper_count, 1) >= OLM_MAX_PARALLEL - 1 || olm_thread_acquire(&thread)) {
    atomic_fetch_sub(&helper_count, 1);
    return false;
  }
  olm_thread_run_on(thread, &team->cpus, help, team);
  return true;
}

void olm_parallel_run(size_t width, void (*run)(void *), void *argument) {
  team_t team = {.run = run, .argument = argument};
  sem_init(&team.finished, 0, 0);
  size_t helpers = 0;
  if (width > 1 && olm_cpus_for_helpers(&team.cpus))
    while (helpers + 1 < width && add_helper(&team))
      helpers++;
  run(argument);
  while (helpers > 0)
    helpers -= sem_wait(&team.finished) == 0; /* a signal may interrupt it */
  sem_destroy(&team.finished);
}
