/* The GPUs, and the entries of the plugin's table. docs/backends/amdgpu.md gives the overview. */
#ifndef OLM_AMDGPU_H
#define OLM_AMDGPU_H

#include "engine.h"

#define OLM_AMDGPU_PAGE 4096

struct olm_amdgpu_t {
  /* Constant. */
  hsa_agent_t agent;
  hsa_agent_t cpu; /* the nearest, which owns host_pool and kernarg_pool */
  hsa_amd_memory_pool_t device_pool;
  hsa_amd_memory_pool_t host_pool;
  hsa_amd_memory_pool_t kernarg_pool;
  uint32_t largest_group;
  size_t local_size; /* of a group */
  bool is_peer;      /* all GPUs with this set can reach each other's memory */

  /* Under the scheduler's lock. */
  olm_amdgpu_engine_t engines[OLM_AMDGPU_ENGINES];
  char loss[256]; /* why it will run no more work; empty until then */
};

/* Written by olm_amdgpu_discover and olm_amdgpu_forget alone. */
typedef struct olm_amdgpu_system_t {
  olm_amdgpu_t *gpus;
  uint32_t count;
  uint32_t stack_size; /* for a kernel that cannot tell how much it needs */
  bool has_svm;        /* shared virtual memory: ordinary pages that migrate */
} olm_amdgpu_system_t;

extern olm_amdgpu_system_t olm_amdgpu_system;

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a variable's name */
#define OLM_AMDGPU_FOR_EACH_GPU(gpu)                                                               \
  for (olm_amdgpu_t *gpu = olm_amdgpu_system.gpus;                                                 \
       gpu < olm_amdgpu_system.gpus + olm_amdgpu_system.count; gpu++)
#define OLM_AMDGPU_FOR_EACH_ENGINE(engine, gpu)                                                    \
  for (olm_amdgpu_engine_t *engine = (gpu)->engines; engine < (gpu)->engines + OLM_AMDGPU_ENGINES; \
       engine++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline size_t olm_amdgpu_min(size_t a, size_t b) {
  return a < b ? a : b;
}

static inline ol_plugin_status_t olm_amdgpu_out_of_host_memory(void) {
  return olm_hsa_host->Fail(OL_ERRC_OUT_OF_RESOURCES, "out of host memory");
}

/* devices.c */
ol_plugin_status_t olm_amdgpu_discover(void);
void olm_amdgpu_forget(void);
ol_plugin_status_t olm_amdgpu_describe(uint32_t index, ol_plugin_device_info_t *info);
bool olm_amdgpu_has_type(hsa_agent_t agent, hsa_device_type_t wanted);
bool olm_amdgpu_can_reach(hsa_agent_t agent, hsa_amd_memory_pool_t pool);

/* memory.c */
/* Grants the memory as its type asks. */
ol_plugin_status_t olm_amdgpu_allocate_from(const olm_amdgpu_t *gpu, hsa_amd_memory_pool_t pool,
                                            ol_alloc_type_t type, size_t size, void **address);
ol_plugin_status_t olm_amdgpu_allocate(void *device, ol_alloc_type_t type, size_t size,
                                       size_t alignment, void **address);
ol_plugin_status_t olm_amdgpu_release(void *device, ol_alloc_type_t type, void *address,
                                      size_t size);
ol_plugin_status_t olm_amdgpu_get_memory_info(void *device, uint64_t *free_bytes);
ol_plugin_status_t olm_amdgpu_prefetch(void *device, void *queue, const void *address, size_t size,
                                       bool to_host);
ol_plugin_status_t olm_amdgpu_register(void *device, void *address, size_t size, void **pinned);
ol_plugin_status_t olm_amdgpu_unregister(void *device, void *address, size_t size);

/* ipc.c */
ol_plugin_status_t olm_amdgpu_export_allocation(void *device, void *address, size_t size,
                                                ol_plugin_export_t *export);
ol_plugin_status_t olm_amdgpu_import_allocation(void *device, const ol_plugin_export_t *export,
                                                size_t size, void **address);
ol_plugin_status_t olm_amdgpu_close_allocation(void *device, void *address, size_t size);

/* pointers.c */
/* Fails unless the GPU can reach the range. Replaces a host address with its alias, if it has one.
 */
ol_plugin_status_t olm_amdgpu_resolve(const olm_amdgpu_t *gpu, void **address, size_t size);
/* True of memory that another library allocated and did not grant to `agent`. */
bool olm_amdgpu_is_hidden(hsa_agent_t agent, const void *address);
/* Whether the runtime allocated `address` from this GPU's own memory. */
bool olm_amdgpu_owns(const olm_amdgpu_t *gpu, const void *address);
/* Whether the runtime allocated `address` from host memory. If so, `info` describes that. */
bool olm_amdgpu_find_host_allocation(const void *address, hsa_amd_pointer_info_t *info);
bool olm_amdgpu_is_pinned(void *device, const void *address);

/* copy.c */
ol_plugin_status_t olm_amdgpu_copy(void *device, void *queue, const ol_plugin_copy_t *copy);

/* fill.c */
ol_plugin_status_t olm_amdgpu_fill(void *device, void *queue, const ol_plugin_fill_t *fill);

/* queue.c */
ol_plugin_status_t olm_amdgpu_create_queue(void *device, void **queue);
ol_plugin_status_t olm_amdgpu_destroy_queue(void *device, void *queue);
ol_plugin_status_t olm_amdgpu_sync_queue(void *device, void *queue);
ol_plugin_status_t olm_amdgpu_query_queue(void *device, void *queue, bool *idle);
ol_plugin_status_t olm_amdgpu_record_event(void *device, void *queue, bool timed, void **event);
void olm_amdgpu_release_event(void *device, void *event);
ol_plugin_status_t olm_amdgpu_sync_event(void *device, void *event);
ol_plugin_status_t olm_amdgpu_query_event(void *device, void *event, bool *done);
ol_plugin_status_t olm_amdgpu_wait_event(void *device, void *queue, void *event);
ol_plugin_status_t olm_amdgpu_elapsed_time(void *device, void *start, void *end,
                                           float *milliseconds);
ol_plugin_status_t olm_amdgpu_hold_queue(void *device, void *queue, void **hold);
ol_plugin_status_t olm_amdgpu_await_hold(void *device, void *hold);
void olm_amdgpu_release_hold(void *device, void *hold);

/* program.c */
bool olm_amdgpu_is_valid_image(void *device, const void *image, size_t size);
ol_plugin_status_t olm_amdgpu_load_program(void *device, const void *image, size_t size,
                                           void **program);
ol_plugin_status_t olm_amdgpu_unload_program(void *device, void *program);
ol_plugin_status_t olm_amdgpu_get_global(void *device, void *program, const char *name,
                                         void **address, size_t *size);
ol_plugin_status_t olm_amdgpu_get_kernel(void *device, void *program, const char *name,
                                         void **kernel);

/* launch.c */
ol_plugin_status_t olm_amdgpu_launch(void *device, void *queue, const ol_plugin_launch_t *launch);
ol_plugin_status_t olm_amdgpu_get_parameter_sizes(void *device, void *kernel, size_t *count,
                                                  const size_t **sizes);
ol_plugin_status_t olm_amdgpu_get_best_group_size(void *device, void *kernel, size_t shared_bytes,
                                                  size_t *group_size);
ol_plugin_status_t olm_amdgpu_get_resident_groups(void *device, void *kernel,
                                                  const ol_kernel_launch_size_args_t *shape,
                                                  uint32_t *count);

#endif
