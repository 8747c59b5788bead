/* Where the threads that share a caller's work may run. */
#ifndef OLM_THREADS_CPUS_H
#define OLM_THREADS_CPUS_H

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>

/* OLMEM_COPY_CPUS if it is set. Otherwise the caller's CPUs, and the job's if OpenMP binds threads.
 * False if the system does not tell. */
bool olm_cpus_for_helpers(cpu_set_t *cpus);

/* Deals `cpus` round to `count` helpers and gives the hand of one. The caller's CPU is left out,
 * and the next one comes first, so that processes that share CPUs choose differently. */
void olm_cpus_deal(const cpu_set_t *cpus, size_t index, size_t count, cpu_set_t *hand);

#endif
