#include "trace/record.h"

#include "support/text.h"

#include <stdarg.h>
#include <string.h>

#define BLANKS " \t"
#define VERSION_WORD "olmem-trace"
enum { VERSION = 1 };

static const char *const field_prefixes[OLM_FIELD_COUNT] = {
    [OLM_FIELD_TIME] = "t=",          [OLM_FIELD_DEVICE] = "dev=", [OLM_FIELD_KIND] = "kind=",
    [OLM_FIELD_ALIGNMENT] = "align=", [OLM_FIELD_QUEUE] = "q=",
};

const char *const olm_kind_names[OLM_KIND_COUNT] = {
    [OL_ALLOC_TYPE_HOST] = "host",
    [OL_ALLOC_TYPE_DEVICE] = "device",
    [OL_ALLOC_TYPE_MANAGED] = "managed",
};

typedef struct parser {
  char *rest;
  bool at_end; /* nothing, not even a blank, follows the word last taken */
  olm_record_t *record;
} parser_t;

bool olm_record_reject(olm_record_t *record, bool may_be_cut, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(record->problem, sizeof record->problem, format, arguments);
  va_end(arguments);
  /* The message quotes the file, which must not get to control the terminal. */
  for (char *c = record->problem; *c; c++)
    if (*c < ' ' || *c > '~')
      *c = '?';
  record->may_be_cut = may_be_cut;
  return false;
}

/* Returns an empty word at the end of the line or at a comment. */
static const char *next_word(parser_t *parser) {
  char *word = parser->rest + strspn(parser->rest, BLANKS);
  char *end = word + strcspn(word, BLANKS "#");
  parser->at_end = *end == '\0';
  parser->rest = parser->at_end || *end == '#' ? end : end + 1;
  *end = '\0';
  return word;
}

static bool starts_with(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

/* Whether the line ends in the word, and the word is the beginning of `whole`. */
static bool is_cut_from(const parser_t *parser, const char *word, const char *whole) {
  return parser->at_end && starts_with(whole, word);
}

static bool parse_number(parser_t *parser, const char *word, const char *what, uint64_t *value) {
  if (olm_text_to_number(word, value))
    return true;
  bool may_be_cut = is_cut_from(parser, word, "0x");
  if (!*word)
    return olm_record_reject(parser->record, may_be_cut, "the %s is missing", what);
  return olm_record_reject(parser->record, may_be_cut,
                           "the %s must be a whole number from 0 to 2^64 - 1, not '%.40s'", what,
                           word);
}

static bool parse_device_number(parser_t *parser, const char *word, uint64_t *value) {
  if (!parse_number(parser, word, "device number", value))
    return false;
  if (*value >= OLM_TRACE_MAX_DEVICES)
    return olm_record_reject(parser->record, false, "device %.40s is past the limit of %d", word,
                             OLM_TRACE_MAX_DEVICES - 1);
  return true;
}

static bool parse_kind(parser_t *parser, const char *word, uint64_t *value) {
  bool may_be_cut = false;
  for (unsigned kind = 0; kind < OLM_KIND_COUNT; kind++) {
    if (strcmp(word, olm_kind_names[kind]) == 0) {
      *value = kind;
      return true;
    }
    may_be_cut |= is_cut_from(parser, word, olm_kind_names[kind]);
  }
  return olm_record_reject(parser->record, may_be_cut,
                           "the kind must be device, host or managed, not '%.40s'", word);
}

static bool parse_alignment(parser_t *parser, const char *word, uint64_t *value) {
  if (!parse_number(parser, word, "alignment", value))
    return false;
  if (__builtin_popcountll(*value) != 1)
    return olm_record_reject(parser->record, parser->at_end,
                             "the alignment %.40s is not a power of two", word);
  return true;
}

static bool parse_value(parser_t *parser, olm_field_t field, const char *text) {
  olm_record_t *record = parser->record;
  uint64_t *value = &record->value[field];
  if (record->has[field])
    return olm_record_reject(record, false, "%s is given twice", field_prefixes[field]);
  record->has[field] = true;
  if (field == OLM_FIELD_TIME)
    return parse_number(parser, text, "time", value);
  if (field == OLM_FIELD_QUEUE)
    return parse_number(parser, text, "queue", value);
  if (record->type == OLM_RECORD_FREE)
    return olm_record_reject(record, false, "a free takes no %s", field_prefixes[field]);
  if (field == OLM_FIELD_DEVICE)
    return parse_device_number(parser, text, value);
  if (field == OLM_FIELD_KIND)
    return parse_kind(parser, text, value);
  return parse_alignment(parser, text, value);
}

static bool parse_field(parser_t *parser, const char *word) {
  bool may_be_cut = false;
  for (olm_field_t field = 0; field < OLM_FIELD_COUNT; field++) {
    const char *prefix = field_prefixes[field];
    if (starts_with(word, prefix))
      return parse_value(parser, field, word + strlen(prefix));
    may_be_cut |= is_cut_from(parser, word, prefix);
  }
  return olm_record_reject(parser->record, may_be_cut,
                           "'%.40s' is not one of the fields t=, dev=, kind=, align= and q=", word);
}

static bool parse_operation(parser_t *parser, olm_record_type_t type) {
  olm_record_t *record = parser->record;
  record->type = type;
  record->id_text = next_word(parser);
  if (!parse_number(parser, record->id_text, "block ID", &record->id))
    return false;
  if (type == OLM_RECORD_ALLOC) {
    if (!parse_number(parser, next_word(parser), "size in bytes", &record->bytes))
      return false;
    if (record->bytes == 0)
      return olm_record_reject(record, parser->at_end, "the size must be at least 1 byte");
  }
  for (const char *word = next_word(parser); *word; word = next_word(parser))
    if (!parse_field(parser, word))
      return false;
  return true;
}

static bool parse_device(parser_t *parser) {
  olm_record_t *record = parser->record;
  record->type = OLM_RECORD_DEVICE;
  if (!parse_device_number(parser, next_word(parser), &record->id))
    return false;
  char *name = parser->rest + strspn(parser->rest, BLANKS);
  size_t length = strlen(name);
  while (length > 0 && strchr(BLANKS, name[length - 1]))
    name[--length] = '\0';
  record->name = name;
  return length > 0 || olm_record_reject(record, true, "the device's name is missing");
}

static bool parse_version(parser_t *parser) {
  olm_record_t *record = parser->record;
  record->type = OLM_RECORD_VERSION;
  uint64_t version = 0;
  const char *word = next_word(parser);
  if (!parse_number(parser, word, "version", &version))
    return false;
  if (version != VERSION)
    return olm_record_reject(record, false,
                             "the trace has version %.40s, and this olmem reads version %d", word,
                             VERSION);
  const char *extra = next_word(parser);
  return !*extra || olm_record_reject(record, false, "'%.40s' follows the version", extra);
}

bool olm_record_parse(char *line, olm_record_t *record) {
  *record = (olm_record_t){.value[OLM_FIELD_KIND] = OL_ALLOC_TYPE_DEVICE};
  parser_t parser = {.record = record};
  parser.rest = line;
  const char *word = next_word(&parser);
  if (!*word)
    return true;
  if (strcmp(word, "a") == 0)
    return parse_operation(&parser, OLM_RECORD_ALLOC);
  if (strcmp(word, "f") == 0)
    return parse_operation(&parser, OLM_RECORD_FREE);
  if (strcmp(word, "d") == 0)
    return parse_device(&parser);
  if (strcmp(word, VERSION_WORD) == 0)
    return parse_version(&parser);
  return olm_record_reject(
      record, is_cut_from(&parser, word, VERSION_WORD),
      "expected 'a ID BYTES' or 'f ID', with spaces between, but found '%.40s'", word);
}
