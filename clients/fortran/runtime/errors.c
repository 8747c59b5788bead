#include "errors.h"

#include "device.h"
#include "driver.h"
#include "flang.h"

#include <stdlib.h>

static _Thread_local int last_error;

int olm_cuda_fail(int code) {
  if (code)
    last_error = code;
  return code;
}

static int code_of(ol_result_t result) {
  /* When the driver has failed, the details end with its code in brackets. */
  const char *bracket = olm_fortran()->is_cuda ? strrchr(result->Details, '(') : NULL;
  char *end = NULL;
  long code = bracket ? strtol(bracket + 1, &end, 10) : 0;
  if (code > 0 && code <= OLM_CUDA_UNKNOWN && strcmp(end, ")") == 0)
    return (int)code;
  switch (result->Code) {
  case OL_ERRC_OUT_OF_RESOURCES:
    return OLM_CUDA_NO_MEMORY;
  case OL_ERRC_UNSUPPORTED:
    return OLM_CUDA_NOT_SUPPORTED;
  case OL_ERRC_INVALID_DEVICE:
    return OLM_CUDA_INVALID_DEVICE;
  case OL_ERRC_INVALID_QUEUE:
  case OL_ERRC_INVALID_EVENT:
    return OLM_CUDA_INVALID_HANDLE;
  case OL_ERRC_BACKEND_FAILURE:
  case OL_ERRC_UNKNOWN:
    return OLM_CUDA_UNKNOWN;
  default:
    return OLM_CUDA_INVALID_VALUE;
  }
}

int olm_cuda_result(ol_result_t result) {
  return result ? olm_cuda_fail(code_of(result)) : 0;
}

OLM_EXPORT int olm_cudaPeekAtLastError(void) {
  return last_error;
}

OLM_EXPORT int olm_cudaGetLastError(void) {
  int code = last_error;
  last_error = 0;
  return code;
}

static const char *text_of(int code) {
  static const char *const texts[OLM_CUDA_UNKNOWN + 1] = {
      [0] = "no error",
      [OLM_CUDA_INVALID_VALUE] = "invalid argument",
      [OLM_CUDA_NO_MEMORY] = "out of memory",
      [OLM_CUDA_INVALID_CONFIGURATION] = "invalid configuration argument",
      [OLM_CUDA_INVALID_PITCH] = "invalid pitch argument",
      [OLM_CUDA_INVALID_SYMBOL] = "invalid device symbol",
      [OLM_CUDA_INVALID_DIRECTION] = "invalid copy direction for memcpy",
      [OLM_CUDA_INVALID_FUNCTION] = "invalid device function",
      [OLM_CUDA_INVALID_DEVICE] = "invalid device ordinal",
      [OLM_CUDA_INVALID_HANDLE] = "invalid resource handle",
      [OLM_CUDA_NOT_READY] = "device not ready",
      [OLM_CUDA_PEER_ENABLED] = "peer access is already enabled",
      [OLM_CUDA_PEER_NOT_ENABLED] = "peer access has not been enabled",
      [OLM_CUDA_NOT_SUPPORTED] = "operation not supported",
      [OLM_CUDA_UNKNOWN] = "unknown error"};
  const char *text = code >= 0 && code <= OLM_CUDA_UNKNOWN ? texts[code] : NULL;
  if (!text && olm_fortran()->is_cuda)
    olm_driver.GetErrorString(code, &text);
  return text ? text : "unrecognized error code";
}

OLM_EXPORT void olm_cudaGetErrorString(int code, const CFI_cdesc_t *text) {
  olm_set_text(text->base_addr, text->elem_len, text_of(code));
}
