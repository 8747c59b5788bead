/* The values of docs/settings.md. The olmem command reads its options with these too. */
#ifndef OLM_BASE_PARSE_H
#define OLM_BASE_PARSE_H

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A size, or a share of some whole that the user of the setting knows. */
typedef struct olm_amount {
  bool set;
  uint64_t bytes;
  double share; /* 0.025 for "2.5%"; at most one of the two is not 0 */
} olm_amount_t;

static inline uint64_t olm_amount_of(olm_amount_t amount, uint64_t whole) {
  double share = amount.share * (double)whole;
  return share < (double)INT64_MAX ? (uint64_t)share + amount.bytes : INT64_MAX;
}

bool olm_parse_is_blank(const char *text);
/* Copies `length` bytes of text without the spaces around them. False if they do not fit. */
bool olm_parse_trim(const char *text, size_t length, char *trimmed, size_t capacity);
/* `word` is given in lower case. */
bool olm_parse_is_word(const char *text, const char *word);

/* Each leaves its output alone if it returns false. */
bool olm_parse_count(const char *text, uint64_t *count);
bool olm_parse_size(const char *text, uint64_t *bytes);
/* A decimal number and then `unit`, which is given in lower case. */
bool olm_parse_quantity(const char *text, const char *unit, double *number);
bool olm_parse_amount(const char *text, olm_amount_t *amount);
/* Whether a limit is a bare number that is too small to mean bytes, as 80 is. */
bool olm_parse_lacks_unit(const char *limit);
bool olm_parse_switch(const char *text, bool *on);
/* Numbers and ranges, with commas between them. */
bool olm_parse_cpus(const char *text, cpu_set_t *cpus);

#endif
