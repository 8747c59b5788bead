#include "trace.h"

#include "base/error.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A call is written in one piece, so that those of several threads do not mix. */
typedef struct text {
  char bytes[2048];
  size_t length;
} text_t;

__attribute__((format(printf, 2, 3))) static void append(text_t *text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(text->bytes + text->length, sizeof text->bytes - text->length, format, arguments);
  va_end(arguments);
  text->length += strlen(text->bytes + text->length);
}

static bool is_address(const char *type) {
  return strchr(type, '*') || strstr(type, "_handle_t") || strstr(type, "_cb_t");
}

static void append_address(text_t *text, uintptr_t address) {
  if (address)
    append(text, "%#" PRIxPTR, address);
  else
    append(text, "nullptr");
}

static void append_argument(text_t *text, const olm_trace_argument_t *argument, bool succeeded) {
  static const char *const kinds[OL_ALLOC_TYPE_LAST] = {"HOST", "DEVICE", "MANAGED"};
  append(text, ".%s = ", argument->name);
  if (is_address(argument->type))
    append_address(text, argument->value);
  else if (strcmp(argument->type, "ol_alloc_type_t") == 0 && argument->value < OL_ALLOC_TYPE_LAST)
    append(text, "OL_ALLOC_TYPE_%s", kinds[argument->value]);
  else
    append(text, "%" PRIuPTR, argument->value);

  if (argument->is_output && succeeded) {
    uintptr_t output;
    memcpy(&output, (const void *)argument->value, sizeof output);
    append(text, " (");
    append_address(text, output);
    append(text, ")");
  }
}

#define CODE_NAME(name) "OL_ERRC_" #name,

void olm_trace_call(const char *function, const olm_trace_argument_t *arguments, size_t count,
                    const ol_code_location_t *location, ol_result_t result) {
  static const char *const codes[OL_ERRC_LAST] = {OLM_ERROR_CODES(CODE_NAME)};
  int caller_errno = errno;
  text_t text = {.length = 0};
  append(&text, "---> %s(", function);
  for (size_t i = 0; i < count; i++) {
    append(&text, "%s", i > 0 ? ", " : "");
    append_argument(&text, &arguments[i], !result);
  }
  append(&text, ")-> %s\n", result ? codes[result->Code] : "OL_SUCCESS");
  if (result)
    append(&text, "     *Error Details* %s\n", result->Details);
  if (location && location->SourceFile && location->FunctionName)
    append(&text, "     *Called From* %.200s at %.400s:%u:%u\n", location->FunctionName,
           location->SourceFile, location->LineNumber, location->ColumnNumber);
  (void)fputs(text.bytes, stderr);
  errno = caller_errno;
}
