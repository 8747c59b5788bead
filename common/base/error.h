/* Error objects. They live as long as the process, and making one takes no lock. */
#ifndef OLM_BASE_ERROR_H
#define OLM_BASE_ERROR_H

#include <olmem/plugin.h>

#define OLM_MAX_ERRORS 16384        /* distinct messages in all */
#define OLM_MAX_ERROR_VARIANTS 4096 /* of one format; later ones leave out their values */
#define OLM_ERROR_TEXT_SIZE 512     /* longer details are cut */

/* Every ol_errc_t, in order. */
/* clang-format off */
#define OLM_ERROR_CODES(X)                                                                         \
  X(SUCCESS) X(UNKNOWN) X(HOST_IO) X(INVALID_BINARY) X(INVALID_NULL_POINTER) X(INVALID_ARGUMENT)   \
  X(NOT_FOUND) X(OUT_OF_RESOURCES) X(INVALID_SIZE) X(INVALID_ENUMERATION) X(HOST_TOOL_NOT_FOUND)   \
  X(INVALID_VALUE) X(UNIMPLEMENTED) X(UNSUPPORTED) X(ASSEMBLE_FAILURE) X(COMPILE_FAILURE)          \
  X(LINK_FAILURE) X(BACKEND_FAILURE) X(UNINITIALIZED) X(INVALID_NULL_HANDLE) X(INVALID_PLATFORM)   \
  X(INVALID_DEVICE) X(INVALID_QUEUE) X(INVALID_EVENT) X(SYMBOL_KIND)
/* clang-format on */

__attribute__((cold, returns_nonnull, format(printf, 2, 3))) ol_result_t
olm_error(ol_errc_t code, const char *format, ...);

/* Fail of ol_plugin_host_t. */
__attribute__((cold, format(printf, 2, 3))) ol_plugin_status_t
olm_plugin_fail(ol_plugin_status_t status, const char *format, ...);

/* For a function that stands in for a plugin entry. */
static inline ol_plugin_status_t olm_plugin_fail_with(ol_result_t error) {
  return olm_plugin_fail((ol_plugin_status_t)error->Code, "%s", error->Details);
}

/* The error for a failed plugin entry, with the reason that it gave on this thread. */
__attribute__((cold, returns_nonnull)) ol_result_t olm_plugin_error(ol_plugin_status_t status);

/* Forgets that reason, after copying it if it is for this status and `capacity` is not 0. */
void olm_plugin_take_reason(ol_plugin_status_t status, char *text, size_t capacity);

static inline ol_result_t olm_plugin_result(ol_plugin_status_t status) {
  return status == OL_ERRC_SUCCESS ? OL_SUCCESS : olm_plugin_error(status);
}

/* The error for a failure of olm_calloc and its kin. */
__attribute__((cold, returns_nonnull)) ol_result_t olm_error_no_host_memory(void);

#endif
