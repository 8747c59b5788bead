#include "foreign.h"

#include "support/test.h"

static hsa_agent_t agents[FOREIGN_PEER + 1];

static hsa_status_t note_agent(hsa_agent_t agent, void *data) {
  size_t *count = data;
  agents[(*count)++] = agent;
  return *count == COUNT_OF(agents) ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
}

static void shut_down(void *unused) {
  (void)unused;
  assert_int_equal(hsa_shut_down(), HSA_STATUS_SUCCESS);
}

void foreign_open(void) {
  assert_int_equal(hsa_init(), HSA_STATUS_SUCCESS);
  test_defer(shut_down, NULL);
  size_t count = 0;
  assert_int_equal(hsa_iterate_agents(note_agent, &count), HSA_STATUS_INFO_BREAK);
}

hsa_agent_t foreign_agent(enum foreign_agent which) {
  return agents[which];
}

static hsa_status_t take_global_pool(hsa_amd_memory_pool_t pool, void *found) {
  hsa_amd_segment_t segment = HSA_AMD_SEGMENT_GROUP;
  hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT, &segment);
  *(hsa_amd_memory_pool_t *)found = pool;
  return segment == HSA_AMD_SEGMENT_GLOBAL ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
}

static void release(void *memory) {
  assert_int_equal(hsa_amd_memory_pool_free(memory), HSA_STATUS_SUCCESS);
}

static hsa_status_t take_argument_pool(hsa_amd_memory_pool_t pool, void *found) {
  uint32_t flags = 0;
  hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags);
  return flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT ? take_global_pool(pool, found)
                                                              : HSA_STATUS_SUCCESS;
}

static void *allocate(enum foreign_agent owner, hsa_status_t (*take)(hsa_amd_memory_pool_t, void *),
                      size_t size) {
  hsa_amd_memory_pool_t pool = {0};
  assert_int_equal(hsa_amd_agent_iterate_memory_pools(agents[owner], take, &pool),
                   HSA_STATUS_INFO_BREAK);
  void *memory = NULL;
  assert_int_equal(hsa_amd_memory_pool_allocate(pool, size, 0, &memory), HSA_STATUS_SUCCESS);
  test_defer(release, memory);
  return memory;
}

void *foreign_alloc(enum foreign_agent owner, size_t size) {
  return allocate(owner, take_global_pool, size);
}

void *foreign_alloc_arguments(size_t size) {
  void *memory = allocate(FOREIGN_CPU, take_argument_pool, size);
  assert_int_equal(hsa_amd_agents_allow_access(1, &agents[FOREIGN_GPU], NULL, memory),
                   HSA_STATUS_SUCCESS);
  return memory;
}
