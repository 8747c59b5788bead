/* One answer serves both olGet*Info, which wants a property's value, and olGet*InfoSize. */
#ifndef OLM_BASE_QUERY_H
#define OLM_BASE_QUERY_H

#include <olmem/OffloadAPI.h>

typedef struct olm_query {
  void *out;
  size_t capacity; /* 0: `out` is a size_t, for the property's size */
} olm_query_t;

static inline olm_query_t olm_query_value(size_t capacity, void *value) {
  return (olm_query_t){value, capacity};
}

static inline olm_query_t olm_query_size(size_t *size) {
  return (olm_query_t){size, 0};
}

ol_result_t olm_query_answer(olm_query_t query, const void *value, size_t size);
ol_result_t olm_query_answer_text(olm_query_t query, const char *text);
/* The error for a property that an `object`, such as "device", does not have. */
ol_result_t olm_query_unknown(const char *object, uint32_t property);

#define OLM_ANSWER(query, type, value) olm_query_answer(query, &(type){value}, sizeof(type))

#endif
