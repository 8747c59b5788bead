/* An OpenMP runtime that binds its threads leaves each a single core, so the caller's affinity then
 * says nothing of what the job was given. */
#include "threads/cpus.h"

#include "base/settings.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

static cpu_set_t of_job; /* written at load, and then once by add_places_of_gcc */

/* LLVM's runtime binds at the first parallel region, and so after this. */
__attribute__((constructor)) static void note_affinity(void) {
  (void)sched_getaffinity(0, sizeof of_job, &of_job);
}

/* GCC's runtime binds as it is loaded, but knows its places. Asking LLVM's would bind the caller.
 */
static void add_places_of_gcc(void) {
  int (*count_places)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "omp_get_num_places");
  int (*count_cpus)(int) = (int (*)(int))dlsym(RTLD_DEFAULT, "omp_get_place_num_procs");
  void (*list_cpus)(int, int *) =
      (void (*)(int, int *))dlsym(RTLD_DEFAULT, "omp_get_place_proc_ids");
  bool is_gcc = count_places && count_cpus && list_cpus && !dlsym(RTLD_DEFAULT, "__kmpc_fork_call");
  for (int place = 0; is_gcc && place < count_places(); place++) {
    int ids[CPU_SETSIZE];
    int count = count_cpus(place);
    if (count > CPU_SETSIZE)
      continue;
    list_cpus(place, ids);
    for (int i = 0; i < count; i++)
      CPU_SET((size_t)ids[i], &of_job);
  }
}

static bool openmp_binds(void) {
  return getenv("OMP_PROC_BIND") || getenv("OMP_PLACES") || getenv("GOMP_CPU_AFFINITY") ||
         getenv("KMP_AFFINITY");
}

bool olm_cpus_for_helpers(cpu_set_t *cpus) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  *cpus = olm_settings.copy_cpus;
  if (CPU_COUNT(cpus) > 0)
    return true;
  if (sched_getaffinity(0, sizeof *cpus, cpus) != 0)
    return false;
  if (openmp_binds()) {
    pthread_once(&once, add_places_of_gcc);
    CPU_OR(cpus, cpus, &of_job);
  }
  return true;
}

void olm_cpus_deal(const cpu_set_t *cpus, size_t index, size_t count, cpu_set_t *hand) {
  size_t own = (size_t)sched_getcpu();
  size_t dealt = 0;
  CPU_ZERO(hand);
  for (size_t step = 1; step < CPU_SETSIZE; step++) {
    size_t cpu = (own + step) % CPU_SETSIZE;
    if (CPU_ISSET(cpu, cpus) && dealt++ % count == index)
      CPU_SET(cpu, hand);
  }
}
