/* Using the HSA runtime directly, as another library in the process would. */
#ifndef AMDGPU_TEST_FOREIGN_H
#define AMDGPU_TEST_FOREIGN_H

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

/* The runtime's agents, in its order. */
enum foreign_agent { FOREIGN_CPU, FOREIGN_GPU, FOREIGN_PEER };

/* Initialises the runtime until the case ends. */
void foreign_open(void);
hsa_agent_t foreign_agent(enum foreign_agent which);

/* Memory from the agent's own pool, granted to no other, that lives until the case ends. */
void *foreign_alloc(enum foreign_agent owner, size_t size);

/* Host memory for kernel arguments, granted to the first GPU. It too lives until the case ends. */
void *foreign_alloc_arguments(size_t size);

#endif
