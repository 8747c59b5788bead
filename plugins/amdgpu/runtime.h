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
  X(memory_copy)                                                                                   \
  X(signal_create)                                                                                 \
  X(signal_destroy)                                                                                \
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
  X(amd_pointer_info)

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

/* Turns what `call` returned into a plugin status, and gives the reason for a failure. */
ol_plugin_status_t olm_hsa_check(const char *call, hsa_status_t status);

#define OLM_HSA_CALL(name, ...) olm_hsa_check("hsa_" #name, olm_hsa.name(__VA_ARGS__))

/* Waits for the one operation that completes `signal`, which began at 1, and destroys it. */
ol_plugin_status_t olm_hsa_finish(hsa_signal_t signal);

#endif
