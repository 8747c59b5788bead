/* OFFLOAD_TRACE: a line on standard error for each call. */
#ifndef OLM_API_TRACE_H
#define OLM_API_TRACE_H

#include <olmem/OffloadAPI.h>

typedef struct olm_trace_argument {
  const char *type; /* as in the source */
  const char *name;
  uintptr_t value;
  bool is_output; /* it points to a pointer that the call sets */
} olm_trace_argument_t;

/* `location` may be null. */
void olm_trace_call(const char *function, const olm_trace_argument_t *arguments, size_t count,
                    const ol_code_location_t *location, ol_result_t result);

#endif
