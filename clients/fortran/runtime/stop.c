#include "stop.h"

#include "flang.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void olm_fortran_stop(olm_location_t location, const char *format, ...) {
  char message[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  /* flang takes the message for a format. */
  char escaped[2 * sizeof message];
  size_t length = 0;
  for (const char *at = message; *at; at++) {
    if (*at == '%')
      escaped[length++] = '%';
    escaped[length++] = *at;
  }
  escaped[length] = '\0';
  _FortranAReportFatalUserError(escaped, location.file, location.line);
}

void *olm_fortran_calloc(olm_location_t location, size_t count, size_t size) {
  void *memory = calloc(count ? count : 1, size ? size : 1);
  if (!memory)
    olm_fortran_stop(location, "no host memory is left for %zu items of %zu bytes", count, size);
  return memory;
}
