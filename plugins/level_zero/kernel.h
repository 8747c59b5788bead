/* Kernels and their launches. */
#ifndef OLM_ZE_KERNEL_H
#define OLM_ZE_KERNEL_H

#include "device.h"
#include "spirv.h"

#include <pthread.h>

typedef struct olm_ze_kernel {
  /* Constant. */
  struct olm_ze_kernel *next; /* of its program */
  ze_kernel_handle_t handle;
  ze_kernel_properties_t properties;   /* from before any argument was set */
  const olm_ze_signature_t *signature; /* null if the sizes of its parameters are not known */
  /* The handle holds the arguments and the group size until a list has taken them. Taken under a
   * queue's lock, with no other beneath it. */
  pthread_mutex_t lock;
} olm_ze_kernel_t;

/* `signature` may be null, and otherwise outlives the kernel. */
ol_plugin_status_t olm_ze_kernel_create(ze_module_handle_t module, const char *name,
                                        const olm_ze_signature_t *signature,
                                        olm_ze_kernel_t **kernel);
void olm_ze_kernel_destroy(olm_ze_kernel_t *kernel);

ol_plugin_status_t olm_ze_launch_check(const olm_ze_device_t *device,
                                       const ol_plugin_launch_t *request);
ze_result_t olm_ze_launch_append(const ol_plugin_launch_t *request, ze_command_list_handle_t list);

/* Entries of the plugin table. */
ol_plugin_status_t olm_ze_kernel_parameter_sizes(void *device, void *kernel, size_t *count,
                                                 const size_t **sizes);
ol_plugin_status_t olm_ze_kernel_best_group_size(void *device, void *handle, size_t shared_bytes,
                                                 size_t *group_size);
ol_plugin_status_t olm_ze_kernel_resident_groups(void *device, void *handle,
                                                 const ol_kernel_launch_size_args_t *shape,
                                                 uint32_t *count);

#endif
