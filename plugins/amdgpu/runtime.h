/* AMD's HSA runtime (ROCr), opened at run time, and its errors. */
#ifndef OLM_AMDGPU_RUNTIME_H
#define OLM_AMDGPU_RUNTIME_H

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <olmem/plugin.h>

#define OLM_HSA_REQUIRED(X)                                                                        \
  X(init)                                                                                          \
  X(shut_down)                                                                                     \
  X(status_string)                                                                                 \
  X(system_get_info)                                                                               \
  X(iterate_agents)                                                                                \
  X(agent_get_info)                                                                                \
  X(agent_iterate_isas)                                                                            \
  X(isa_get_info_alt)                                                                              \
  X(code_object_reader_create_from_memory)                                                         \
  X(code_object_reader_destroy)                                                                    \
  X(executable_create_alt)                                                                         \
  X(executable_destroy)                                                                            \
  X(executable_freeze)                                                                             \
  X(executable_get_symbol_by_name)                                                                 \
  X(executable_load_agent_code_object)                                                             \
  X(executable_symbol_get_info)                                                                    \
  X(queue_add_write_index_relaxed)                                                                 \
  X(queue_create)                                                                                  \
  X(queue_destroy)                                                                                 \
  X(queue_load_read_index_scacquire)                                                               \
  X(signal_create)                                                                                 \
  X(signal_destroy)                                                                                \
  X(signal_exchange_scacq_screl)                                                                   \
  X(signal_load_scacquire)                                                                         \
  X(signal_store_screlease)                                                                        \
  X(signal_wait_scacquire)                                                                         \
  X(amd_agent_iterate_memory_pools)                                                                \
  X(amd_agent_memory_pool_get_info)                                                                \
  X(amd_agents_allow_access)                                                                       \
  X(amd_ipc_memory_attach)                                                                         \
  X(amd_ipc_memory_create)                                                                         \
  X(amd_ipc_memory_detach)                                                                         \
  X(amd_memory_async_copy)                                                                         \
  X(amd_memory_fill)                                                                               \
  X(amd_memory_lock_to_pool)                                                                       \
  X(amd_memory_pool_allocate)                                                                      \
  X(amd_memory_pool_free)                                                                          \
  X(amd_memory_pool_get_info)                                                                      \
  X(amd_memory_unlock)                                                                             \
  X(amd_pointer_info)                                                                              \
  X(amd_profiling_get_dispatch_time)                                                               \
  X(amd_profiling_set_profiler_enabled)                                                            \
  X(amd_signal_wait_any)

/* Null where the runtime lacks them. */
#define OLM_HSA_OPTIONAL(X)                                                                        \
  X(amd_memory_async_copy_rect)                                                                    \
  X(amd_svm_attributes_get)                                                                        \
  X(amd_svm_attributes_set)                                                                        \
  X(amd_svm_prefetch_async)

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a member's name */
#define OLM_HSA_MEMBER(name) __typeof__(hsa_##name) *name;

typedef struct olm_hsa_t {
  OLM_HSA_REQUIRED(OLM_HSA_MEMBER)
  OLM_HSA_OPTIONAL(OLM_HSA_MEMBER)
} olm_hsa_t;

/* Both are written by olm_hsa_open alone. */
extern olm_hsa_t olm_hsa;
extern const ol_plugin_host_t *olm_hsa_host;

/* Loads and initialises the runtime. olm_hsa.shut_down undoes it. */
ol_plugin_status_t olm_hsa_open(const ol_plugin_host_t *host);

const char *olm_hsa_describe(hsa_status_t status);

/* Turns what `call` returned into a plugin status, and gives the reason for a failure. */
ol_plugin_status_t olm_hsa_check(const char *call, hsa_status_t status);

#define OLM_HSA_CALL(name, ...) olm_hsa_check("hsa_" #name, olm_hsa.name(__VA_ARGS__))

#endif
