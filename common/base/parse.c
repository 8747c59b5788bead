/* The parsers use neither strtod nor ctype.h, whose results depend on the program's locale. */
#include "base/parse.h"

#include <string.h>

#define FRACTION_SCALE 1000000U /* digits after the sixth are dropped */
#define SMALLEST_PAGE 4096

static bool is_space(char c) {
  return c == ' ' || (c >= '\t' && c <= '\r');
}

static const char *skip_spaces(const char *text) {
  while (is_space(*text))
    text++;
  return text;
}

bool olm_parse_is_blank(const char *text) {
  return *skip_spaces(text) == '\0';
}

bool olm_parse_trim(const char *text, size_t length, char *trimmed, size_t capacity) {
  for (; length > 0 && is_space(*text); length--)
    text++;
  while (length > 0 && is_space(text[length - 1]))
    length--;
  if (length >= capacity)
    return false;
  memcpy(trimmed, text, length);
  trimmed[length] = '\0';
  return true;
}

static bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

/* Each take_ function moves *text past what it has read. `word` is in lower case. */
static bool take_word(const char **text, const char *word) {
  const char *next = *text;
  for (; *word; word++, next++) {
    int lower = *next >= 'A' && *next <= 'Z' ? *next - 'A' + 'a' : *next;
    if (lower != *word)
      return false;
  }
  *text = next;
  return true;
}

static bool take_integer(const char **text, uint64_t *value) {
  *text = skip_spaces(*text);
  if (!is_digit(**text))
    return false;
  for (*value = 0; is_digit(**text); ++*text)
    if (__builtin_mul_overflow(*value, 10U, value) ||
        __builtin_add_overflow(*value, (uint64_t)(**text - '0'), value))
      return false;
  return true;
}

/* The number is whole + fraction / FRACTION_SCALE. */
static bool take_decimal(const char **text, uint64_t *whole, uint64_t *fraction) {
  if (!take_integer(text, whole))
    return false;
  *fraction = 0;
  if (take_word(text, ".")) {
    if (!is_digit(**text))
      return false;
    for (uint64_t weight = FRACTION_SCALE / 10; is_digit(**text); ++*text, weight /= 10)
      *fraction += weight * (uint64_t)(**text - '0');
  }
  *text = skip_spaces(*text);
  return true;
}

static uint64_t take_unit(const char **text) {
  static const char *const prefixes[] = {"k", "m", "g", "t"};
  uint64_t unit = 1;
  for (size_t i = 0; unit == 1 && i < sizeof prefixes / sizeof *prefixes; i++)
    if (take_word(text, prefixes[i]))
      unit <<= 10 * (i + 1);
  if (unit == 1 || !take_word(text, "ib"))
    take_word(text, "b");
  return unit;
}

bool olm_parse_count(const char *text, uint64_t *count) {
  uint64_t value;
  if (!take_integer(&text, &value) || !olm_parse_is_blank(text))
    return false;
  *count = value;
  return true;
}

bool olm_parse_size(const char *text, uint64_t *bytes) {
  uint64_t whole;
  uint64_t fraction;
  if (!take_decimal(&text, &whole, &fraction))
    return false;
  uint64_t unit = take_unit(&text);
  /* "0.5" is more likely a share than half a byte, so it is refused, not read as 0. */
  if (!olm_parse_is_blank(text) || (unit == 1 && fraction != 0) || whole > UINT64_MAX / unit)
    return false;
  *bytes = whole * unit + fraction * unit / FRACTION_SCALE;
  return true;
}

bool olm_parse_quantity(const char *text, const char *unit, double *number) {
  uint64_t whole;
  uint64_t fraction;
  if (!take_decimal(&text, &whole, &fraction) || !take_word(&text, unit) ||
      !olm_parse_is_blank(text))
    return false;
  *number = (double)whole + (double)fraction / FRACTION_SCALE;
  return true;
}

bool olm_parse_amount(const char *text, olm_amount_t *amount) {
  uint64_t bytes = 0;
  double percent = 0;
  if (!olm_parse_size(text, &bytes) && !olm_parse_quantity(text, "%", &percent))
    return false;
  *amount = (olm_amount_t){.set = true, .bytes = bytes, .share = percent / 100};
  return true;
}

bool olm_parse_is_word(const char *text, const char *word) {
  text = skip_spaces(text);
  return take_word(&text, word) && olm_parse_is_blank(text);
}

bool olm_parse_lacks_unit(const char *limit) {
  uint64_t count = 0;
  return olm_parse_count(limit, &count) && count > 0 && count < SMALLEST_PAGE;
}

bool olm_parse_switch(const char *text, bool *on) {
  static const char *const words[] = {"0", "1", "off", "on", "false", "true", "no", "yes"};
  for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
    if (olm_parse_is_word(text, words[i])) {
      *on = i % 2 == 1;
      return true;
    }
  }
  return false;
}

bool olm_parse_cpus(const char *text, cpu_set_t *cpus) {
  cpu_set_t found;
  CPU_ZERO(&found);
  do {
    uint64_t first;
    if (!take_integer(&text, &first))
      return false;
    uint64_t last = first;
    text = skip_spaces(text);
    if ((take_word(&text, "-") && !take_integer(&text, &last)) || last < first ||
        last >= CPU_SETSIZE)
      return false;
    for (uint64_t cpu = first; cpu <= last; cpu++)
      CPU_SET(cpu, &found);
    text = skip_spaces(text);
  } while (take_word(&text, ","));
  if (*text)
    return false;
  *cpus = found;
  return true;
}
