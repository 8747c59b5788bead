/* Programs that run on the CPU, for the host and the simulated device. olmem/plugin.h describes the
 * entries; the device makes no difference to them. */
#ifndef OLM_HOST_PROGRAM_H
#define OLM_HOST_PROGRAM_H

#include <olmem/plugin.h>

bool olm_host_is_valid_image(void *device, const void *image, size_t size);
/* The program reports its later failures to `host` too. */
ol_plugin_status_t olm_host_load_program(const ol_plugin_host_t *host, const void *image,
                                         size_t size, void **program);
ol_plugin_status_t olm_host_unload_program(void *device, void *handle);
ol_plugin_status_t olm_host_get_global(void *device, void *handle, const char *name, void **address,
                                       size_t *size);
ol_plugin_status_t olm_host_get_kernel(void *device, void *handle, const char *name, void **kernel);

/* A kernel is one call, whatever its shape, so it is one group at a time. */
ol_plugin_status_t olm_host_get_resident_groups(void *device, void *kernel,
                                                const ol_kernel_launch_size_args_t *shape,
                                                uint32_t *count);
void olm_host_run_kernel(void *kernel, void **arguments, const ol_kernel_launch_size_args_t *shape);

#endif
