#include "kernel/launch_checks.h"

#include "base/error.h"

static bool has_zero(ol_dimensions_t extent) {
  return extent.x == 0 || extent.y == 0 || extent.z == 0;
}

static ol_result_t check_argument(size_t index, const void *value, size_t size, size_t wanted) {
  if (wanted == 0)
    return !value && size > 0
               ? OL_SUCCESS
               : olm_error(OL_ERRC_INVALID_ARGUMENT,
                           "argument %zu is local memory, which takes a size and no value", index);
  if (!value)
    return olm_error(OL_ERRC_INVALID_NULL_POINTER, "argument %zu is missing", index);
  if (size < wanted)
    return olm_error(OL_ERRC_INVALID_ARGUMENT, "argument %zu takes %zu bytes, not %zu", index,
                     wanted, size);
  return OL_SUCCESS;
}

/* A driver reads as many arguments, and as much of each, as the kernel has parameters. */
ol_result_t olm_launch_check(const ol_plugin_launch_t *launch, olm_parameters_t parameters) {
  if (has_zero(launch->Shape->NumGroups) || has_zero(launch->Shape->GroupSize))
    return olm_error(OL_ERRC_INVALID_ARGUMENT,
                     "the launch has a dimension of 0; those that are not used must be 1");
  if (launch->Packed)
    return OL_SUCCESS;
  if (launch->NumArgs < parameters.count)
    return olm_error(OL_ERRC_INVALID_ARGUMENT, "the kernel takes %zu arguments, not %zu",
                     parameters.count, launch->NumArgs);
  ol_result_t error = OL_SUCCESS;
  for (size_t i = 0; !error && i < parameters.count; i++)
    error = check_argument(i, launch->Args[i], launch->ArgSizes[i], parameters.sizes[i]);
  return error;
}

ol_result_t olm_launch_check_listed(const ol_plugin_launch_t *launch) {
  if (launch->Packed)
    return olm_error(OL_ERRC_UNSUPPORTED, "this backend cannot take packed arguments");
  for (size_t i = 0; i < launch->NumArgs; i++)
    if (!launch->Args[i])
      return olm_error(OL_ERRC_INVALID_NULL_POINTER, "argument %zu is missing", i);
  return OL_SUCCESS;
}
