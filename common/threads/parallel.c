#include "threads/parallel.h"

#include "base/arithmetic.h"
#include "threads/pool.h"

#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>

typedef struct team {
  void (*run)(void *);
  void *argument;
  cpu_set_t cpus; /* the caller's, which its helpers adopt */
  sem_t finished;
} team_t;

/* Of all callers together, since more would only compete. Sequentially consistent. */
static atomic_size_t helper_count;

size_t olm_parallel_width(size_t pieces) {
  cpu_set_t cpus;
  if (pieces < 2 || sched_getaffinity(0, sizeof cpus, &cpus) != 0)
    return 1;
  return olm_min(olm_min((size_t)CPU_COUNT(&cpus), OLM_MAX_PARALLEL), pieces);
}

static void help(olm_thread_t *thread, void *argument) {
  team_t *team = argument;
  cpu_set_t own = team->cpus;
  (void)sched_getaffinity(0, sizeof own, &own);
  (void)sched_setaffinity(0, sizeof team->cpus, &team->cpus);
  team->run(team->argument);
  (void)sched_setaffinity(0, sizeof own, &own);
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
  olm_thread_run(thread, help, team);
  return true;
}

void olm_parallel_run(size_t width, void (*run)(void *), void *argument) {
  team_t team = {.run = run, .argument = argument};
  sem_init(&team.finished, 0, 0);
  size_t helpers = 0;
  if (width > 1 && sched_getaffinity(0, sizeof team.cpus, &team.cpus) == 0)
    while (helpers + 1 < width && add_helper(&team))
      helpers++;
  run(argument);
  while (helpers > 0)
    helpers -= sem_wait(&team.finished) == 0; /* a signal may interrupt it */
  sem_destroy(&team.finished);
}
