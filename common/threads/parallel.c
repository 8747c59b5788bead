#include "threads/parallel.h"

#include "base/arithmetic.h"
#include "threads/cpus.h"
#include "threads/pool.h"

#include <semaphore.h>
#include <stdatomic.h>

typedef struct team {
  void (*run)(void *);
  void *argument;
  sem_t finished;
} team_t;

/* A helper has a seat from being woken until it is done. All callers share the seats, since more
 * helpers would only compete. A seat holds null if it is free, the team that its helper is to join,
 * or one of the two marks. Sequentially consistent. */
typedef _Atomic(team_t *) seat_t;
#define SEATS (OLM_MAX_PARALLEL - 1)
static seat_t seats[SEATS];
static team_t uninvited; /* the helper is still waking, and its team has finished without it */
static team_t working;

size_t olm_parallel_width(size_t pieces) {
  cpu_set_t cpus;
  if (pieces < 2 || !olm_cpus_for_helpers(&cpus))
    return 1;
  return olm_min(olm_min((size_t)CPU_COUNT(&cpus), OLM_MAX_PARALLEL), pieces);
}

static void help(olm_thread_t *thread, void *argument) {
  seat_t *seat = argument;
  team_t *team = *seat;
  while (!atomic_compare_exchange_weak(seat, &team, team == &uninvited ? NULL : &working))
    continue;
  if (team == &uninvited) {
    olm_thread_release(thread);
    return;
  }
  team->run(team->argument);
  olm_thread_release(thread);
  *seat = NULL;
  sem_post(&team->finished);
}

static bool replace(seat_t *seat, team_t *expected, team_t *wanted) {
  return atomic_compare_exchange_strong(seat, &expected, wanted);
}

/* Where no CPU is idle, as while OpenMP's threads spin, the kernel would wake every helper beside
 * the caller. So each starts on CPUs of its own. */
static bool invite(seat_t *seat, team_t *team, const cpu_set_t *cpus, size_t index, size_t count) {
  if (replace(seat, &uninvited, team))
    return true;
  olm_thread_t *thread;
  if (!replace(seat, NULL, team))
    return false;
  if (olm_thread_acquire(&thread)) {
    *seat = NULL;
    return false;
  }
  cpu_set_t first;
  olm_cpus_deal(cpus, index, count, &first);
  olm_thread_run_on(thread, &first, cpus, help, seat);
  return true;
}

void olm_parallel_run(size_t width, void (*run)(void *), void *argument) {
  team_t team = {.run = run, .argument = argument};
  sem_init(&team.finished, 0, 0);
  size_t helpers = 0;
  cpu_set_t cpus;
  if (width > 1 && olm_cpus_for_helpers(&cpus))
    for (size_t i = 0; i < SEATS && helpers + 1 < width; i++)
      helpers += invite(&seats[i], &team, &cpus, helpers, width - 1);
  run(argument);
  /* One that has yet to start may wait long for a CPU, and would find nothing to do. */
  for (size_t i = 0; i < SEATS; i++)
    helpers -= replace(&seats[i], &team, &uninvited);
  while (helpers > 0)
    helpers -= sem_wait(&team.finished) == 0; /* a signal may interrupt it */
  sem_destroy(&team.finished);
}
