/* `print *` of scalars. A line's items are gathered, so that those of threads do not mix. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

int vprintf(const char *format, const void *arguments);

/* The driver prints at most 32 arguments in a call. */
enum { MAX_ARGUMENTS = 32, MAX_FORMAT = 496, LONGEST_ITEM = 24 };

typedef struct line {
  char format[MAX_FORMAT];
  uint64_t arguments[MAX_ARGUMENTS];
  size_t length, count;
} line_t;

_Static_assert(sizeof(line_t) == 96 * 8, "olmem_flang/device.py makes room for it");

line_t *olm_device_begin_print(line_t *line) {
  line->length = line->count = 0;
  return line;
}

static void flush(line_t *line) {
  line->format[line->length] = '\0';
  vprintf(line->format, line->arguments);
  olm_device_begin_print(line);
}

static bool add(line_t *line, const char *format) {
  if (line->length + LONGEST_ITEM >= MAX_FORMAT || line->count == MAX_ARGUMENTS)
    flush(line);
  while (*format)
    line->format[line->length++] = *format++;
  return true;
}

static bool add_value(line_t *line, const char *format, uint64_t value) {
  add(line, format);
  line->arguments[line->count++] = value;
  return true;
}

static bool add_real(line_t *line, const char *format, double value) {
  return add_value(line, format, __builtin_bit_cast(uint64_t, value));
}

#define INTEGER(bits)                                                                              \
  bool _FortranAioOutputInteger##bits(line_t *line, int##bits##_t value) {                         \
    return add_value(line, " %lld", (uint64_t)(int64_t)value);                                     \
  }

INTEGER(8)
INTEGER(16)
INTEGER(32)
INTEGER(64)

#define REAL(bits, type, format)                                                                   \
  bool _FortranAioOutputReal##bits(line_t *line, type value) {                                     \
    return add_real(line, " " format, value);                                                      \
  }                                                                                                \
  bool _FortranAioOutputComplex##bits(line_t *line, type real, type imaginary) {                   \
    return add_real(line, " (" format, real) && add_real(line, "," format ")", imaginary);         \
  }

REAL(32, float, "%#.9g")
REAL(64, double, "%#.17g")

bool _FortranAioOutputLogical(line_t *line, bool value) {
  return add(line, value ? " T" : " F");
}

bool _FortranAioOutputAscii(line_t *line, const char *text, size_t length) {
  add(line, " ");
  for (size_t i = 0; i < length; i++)
    add(line, (char[]){text[i], text[i] == '%' ? '%' : '\0', '\0'});
  return true;
}

int _FortranAioEndIoStatement(line_t *line) {
  add(line, "\n");
  flush(line);
  return 0;
}
