/* Errors and the answers to queries. */
#include "adapter.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local struct {
  ur_result_t code;
  char message[1024];
} last_error;

ur_result_t olm_ur_fail(ur_result_t code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(last_error.message, sizeof last_error.message, format, arguments);
  va_end(arguments);
  last_error.code = code;
  return UR_RESULT_ERROR_ADAPTER_SPECIFIC;
}

static ur_result_t translate(ol_errc_t code) {
  switch (code) {
  case OL_ERRC_OUT_OF_RESOURCES:
    return UR_RESULT_ERROR_OUT_OF_RESOURCES;
  case OL_ERRC_UNSUPPORTED:
  case OL_ERRC_UNIMPLEMENTED:
    return UR_RESULT_ERROR_UNSUPPORTED_FEATURE;
  case OL_ERRC_INVALID_SIZE:
    return UR_RESULT_ERROR_INVALID_SIZE;
  case OL_ERRC_BACKEND_FAILURE:
    return UR_RESULT_ERROR_DEVICE_LOST;
  default:
    return UR_RESULT_ERROR_INVALID_VALUE;
  }
}

ur_result_t olm_ur_fail_with(ol_result_t error) {
  return olm_ur_fail(translate(error->Code), "olmem: %s", error->Details);
}

/* DPC++ puts this call's own result in its exception. */
ur_result_t urAdapterGetLastError(ur_adapter_handle_t, const char **message, int32_t *code) {
  *message = last_error.message;
  *code = (int32_t)last_error.code;
  return last_error.code;
}

/* The adapter logs nothing, but DPC++ complains if it cannot set these. */
ur_result_t urAdapterSetLoggerCallback(ur_adapter_handle_t, ur_logger_callback_t, void *,
                                       ur_logger_level_t) {
  return UR_RESULT_SUCCESS;
}

ur_result_t urAdapterSetLoggerCallbackLevel(ur_adapter_handle_t, ur_logger_level_t) {
  return UR_RESULT_SUCCESS;
}

ur_result_t olm_ur_answer(olm_ur_query_t query, const void *value, size_t size) {
  if (query.value && query.capacity < size)
    return UR_RESULT_ERROR_INVALID_SIZE;
  if (query.value)
    memcpy(query.value, value, size);
  if (query.size)
    *query.size = size;
  return UR_RESULT_SUCCESS;
}

ur_result_t olm_ur_answer_text(olm_ur_query_t query, const char *text) {
  return olm_ur_answer(query, text, strlen(text) + 1);
}

ur_result_t olm_ur_list(void *array, size_t stride, uint32_t count, uint32_t capacity,
                        void *handles, uint32_t *listed) {
  for (size_t i = 0; handles && i < count && i < capacity; i++) {
    void *handle = (char *)array + i * stride;
    memcpy((char *)handles + i * sizeof handle, &handle, sizeof handle);
  }
  if (listed)
    *listed = count;
  return UR_RESULT_SUCCESS;
}
