/* Programs, their symbols and kernel launches. Callers have made the null checks of the API. */
#ifndef OLM_KERNEL_PROGRAM_H
#define OLM_KERNEL_PROGRAM_H

#include "device/device.h"

ol_result_t olm_program_is_valid(olm_device_t *device, const void *image, size_t size, bool *valid);
ol_result_t olm_program_create(olm_device_t *device, const void *image, size_t size,
                               ol_program_handle_t *program);
ol_result_t olm_program_destroy(ol_program_handle_t program);
ol_result_t olm_program_get_symbol(ol_program_handle_t program, const char *name,
                                   ol_symbol_kind_t kind, ol_symbol_handle_t *symbol);
ol_result_t olm_symbol_get_info(ol_symbol_handle_t symbol, ol_symbol_info_t property,
                                olm_query_t query);

ol_result_t olm_kernel_get_parameter_sizes(ol_symbol_handle_t kernel, size_t *count,
                                           const size_t **sizes);
/* `queue` and `properties` may be null. With a count above 0, both arrays are there. */
ol_result_t olm_kernel_launch(ol_queue_handle_t queue, olm_device_t *device,
                              ol_symbol_handle_t kernel, const ol_kernel_launch_size_args_t *shape,
                              const ol_kernel_launch_prop_t *properties, size_t count,
                              void **arguments, const size_t *sizes);
ol_result_t olm_kernel_best_group_size(olm_device_t *device, ol_symbol_handle_t kernel,
                                       size_t shared_memory, size_t *group_size);
ol_result_t olm_kernel_max_cooperative_groups(olm_device_t *device, ol_symbol_handle_t kernel,
                                              const ol_kernel_launch_size_args_t *shape,
                                              uint32_t *count);

/* Unloads the device's programs. Call once its queues have finished their work. */
void olm_programs_end(const olm_device_t *device);

#endif
