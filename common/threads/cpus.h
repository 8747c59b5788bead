/* Where the threads that share a caller's work may run. */
#ifndef OLM_THREADS_CPUS_H
#define OLM_THREADS_CPUS_H

#include <sched.h>
#include <stdbool.h>

/* OLMEM_COPY_CPUS if it is set. Otherwise the caller's CPUs, and the job's if OpenMP binds threads.
 * False if the system does not tell. */
bool olm_cpus_for_helpers(cpu_set_t *cpus);

#endif
