#include "settings.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static pthread_once_t once = PTHREAD_ONCE_INIT;
static settings_t settings; /* written under `once` */

static const char *value_of(const char *name) {
  const char *value = getenv(name);
  return value ? value : "";
}

/* What launchers set. Those that can run within another come before it. */
static const struct {
  const char *size; /* null for one that does not say, whose every job counts as having several */
  const char *rank;
} launchers[] = {
    {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},
    {"MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK"},
    {"PMI_SIZE", "PMI_RANK"},
    {"WORLD_SIZE", "RANK"},
    {"FLUX_JOB_SIZE", "FLUX_TASK_RANK"},
    {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID"},
    {NULL, "PALS_RANKID"},
    {NULL, "PMIX_RANK"},
};

static const char *find_rank(void) {
  bool is_alone = false;
  for (size_t i = 0; i < sizeof launchers / sizeof *launchers; i++) {
    const char *rank = value_of(launchers[i].rank);
    uint64_t size = 0;
    if (!*rank || rank[strspn(rank, "0123456789")])
      continue;
    if (launchers[i].size)
      olm_parse_count(value_of(launchers[i].size), &size);
    if (launchers[i].size ? size > 1 : !is_alone)
      return rank;
    is_alone |= size == 1;
  }
  return NULL;
}

static void read_settings(void) {
  settings.rank = find_rank();
  const char *whole = value_of("OLMEM_WHOLE_ALLOCATIONS");
  settings.whole_allocations = settings.rank && olm_parse_is_blank(whole);
  olm_parse_switch(whole, &settings.whole_allocations);
  olm_parse_switch(value_of("OLMEM_CHECK"), &settings.check);
  olm_parse_amount(value_of("OLMEM_LIMIT"), &settings.limit);
}

const settings_t *settings_of_process(void) {
  pthread_once(&once, read_settings);
  return &settings;
}
