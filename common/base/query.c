#include "base/query.h"

#include "base/error.h"

#include <string.h>

ol_result_t olm_query_answer(olm_query_t query, const void *value, size_t size) {
  if (query.capacity == 0) {
    *(size_t *)query.out = size;
    return OL_SUCCESS;
  }
  if (query.capacity < size)
    return olm_error(OL_ERRC_INVALID_SIZE, "the property needs %zu bytes, but the buffer has %zu",
                     size, query.capacity);
  memcpy(query.out, value, size);
  return OL_SUCCESS;
}

ol_result_t olm_query_answer_text(olm_query_t query, const char *text) {
  return olm_query_answer(query, text, strlen(text) + 1);
}

ol_result_t olm_query_unknown(const char *object, uint32_t property) {
  return olm_error(OL_ERRC_INVALID_ENUMERATION, "%u is not a known %s property", property, object);
}
