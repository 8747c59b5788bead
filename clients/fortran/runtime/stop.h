/* Errors that a statement has no way to return. They end the program as flang's runtime does. */
#ifndef OLM_FORTRAN_STOP_H
#define OLM_FORTRAN_STOP_H

#include <olmem/olmem.h>

/* The statement being run. */
typedef struct olm_location {
  const char *file;
  int line;
} olm_location_t;

#define OLM_NOWHERE ((olm_location_t){NULL, 0})

_Noreturn void olm_fortran_stop(olm_location_t location, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

static inline void olm_fortran_check(olm_location_t location, ol_result_t result) {
  if (result)
    olm_fortran_stop(location, "%s", result->Details);
}

/* Zeroed host memory. */
void *olm_fortran_calloc(olm_location_t location, size_t count, size_t size);

#endif
