/* CUDA's error codes, and the calling thread's last one. */
#ifndef OLM_FORTRAN_ERRORS_H
#define OLM_FORTRAN_ERRORS_H

#include <olmem/olmem.h>

enum {
  OLM_CUDA_INVALID_VALUE = 1,
  OLM_CUDA_NO_MEMORY = 2,
  OLM_CUDA_INVALID_CONFIGURATION = 9,
  OLM_CUDA_INVALID_PITCH = 12,
  OLM_CUDA_INVALID_SYMBOL = 13,
  OLM_CUDA_INVALID_DIRECTION = 21,
  OLM_CUDA_INVALID_FUNCTION = 98,
  OLM_CUDA_INVALID_DEVICE = 101,
  OLM_CUDA_INVALID_HANDLE = 400,
  OLM_CUDA_NOT_READY = 600, /* an answer, so never the last error */
  OLM_CUDA_PEER_ENABLED = 704,
  OLM_CUDA_PEER_NOT_ENABLED = 705,
  OLM_CUDA_COOPERATIVE_TOO_LARGE = 720,
  OLM_CUDA_NOT_SUPPORTED = 801,
  OLM_CUDA_UNKNOWN = 999
};

/* Both return the code, and unless it is 0 make it the last error. */
int olm_cuda_fail(int code);
int olm_cuda_result(ol_result_t result);

#endif
