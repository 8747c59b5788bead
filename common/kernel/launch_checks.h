/* What can be said against a launch without knowing its backend. */
#ifndef OLM_KERNEL_LAUNCH_CHECKS_H
#define OLM_KERNEL_LAUNCH_CHECKS_H

#include <olmem/plugin.h>

/* A kernel's parameters, as its plugin gives them. None if it cannot. */
typedef struct olm_parameters {
  size_t count;
  const size_t *sizes;
} olm_parameters_t;

ol_result_t olm_launch_check(const ol_plugin_launch_t *launch, olm_parameters_t parameters);

/* Refuses packed and null arguments for a plugin without queues, which sees a launch only once the
 * caller is gone. */
ol_result_t olm_launch_check_listed(const ol_plugin_launch_t *launch);

#endif
