/* The syntax of one line of a trace (docs/trace-format.md). */
#ifndef OLM_RECORD_H
#define OLM_RECORD_H

#include "trace/trace.h"

typedef enum olm_record_type {
  OLM_RECORD_NONE, /* a blank line or a comment */
  OLM_RECORD_VERSION,
  OLM_RECORD_DEVICE,
  OLM_RECORD_ALLOC,
  OLM_RECORD_FREE
} olm_record_type_t;

typedef enum olm_field {
  OLM_FIELD_TIME,
  OLM_FIELD_DEVICE,
  OLM_FIELD_KIND,
  OLM_FIELD_ALIGNMENT,
  OLM_FIELD_QUEUE,
  OLM_FIELD_COUNT
} olm_field_t;

typedef struct olm_record {
  olm_record_type_t type;
  uint64_t id;         /* of the block or the device */
  const char *id_text; /* the block's ID as it is written; points into the line */
  uint64_t bytes;
  const char *name; /* of the device; points into the line */
  bool has[OLM_FIELD_COUNT];
  uint64_t value[OLM_FIELD_COUNT];
  char problem[192];
  bool may_be_cut; /* more text on the line could have cured the problem */
} olm_record_t;

/* Cuts the line into words in place. Returns false with `problem` set. */
bool olm_record_parse(char *line, olm_record_t *record);

/* Sets the record's problem and returns false. */
__attribute__((format(printf, 3, 4))) bool olm_record_reject(olm_record_t *record, bool may_be_cut,
                                                             const char *format, ...);

#endif
