#include "trace/trace.h"

#include "trace/id_map.h"
#include "trace/record.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAX_LIVE_BYTES ((uint64_t)1 << 63)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_SLOT UINT32_MAX

typedef struct slot {
  bool live;
  uint32_t next_spare; /* if not live */
  size_t op;           /* if live: its allocation */
} slot_t;

typedef struct reader {
  FILE *file;
  const char *name;
  olm_trace_t *trace;
  uint64_t line_number;
  bool line_ended; /* by a line ending, not by the end of the file */
  bool after_cr;
  bool seen_record;
  bool versioned;
  uint64_t time_ns;
  uint64_t live_bytes;
  olm_id_map_t blocks; /* ID to slot */
  olm_id_map_t queues; /* label to number */
  slot_t *slots;
  uint32_t first_spare;
  size_t slot_capacity;
  size_t op_capacity;
  size_t origin_capacity;
  olm_record_t record;
  char line[OLM_TRACE_MAX_LINE + 1];
} reader_t;

static bool out_of_memory(reader_t *reader) {
  return olm_record_reject(&reader->record, false, "out of memory");
}

/* Returns the array with room for an element at `index`, or null, leaving it as it was. */
static void *with_room(void *array, size_t element_size, size_t index, size_t *capacity) {
  if (index < *capacity)
    return array;
  size_t larger = 2 * index + 64;
  void *moved = reallocarray(array, larger, element_size);
  if (moved)
    *capacity = larger;
  return moved;
}

static bool append_op(reader_t *reader, olm_op_t op) {
  olm_trace_t *trace = reader->trace;
  olm_op_t *ops = with_room(trace->ops, sizeof *ops, trace->op_count, &reader->op_capacity);
  if (!ops)
    return out_of_memory(reader);
  trace->ops = ops;
  ops[trace->op_count++] = op;
  return true;
}

static bool number_queue(reader_t *reader, uint32_t *number) {
  uint64_t label = reader->record.value[OLM_FIELD_QUEUE];
  if (!reader->record.has[OLM_FIELD_QUEUE] || olm_id_map_find(&reader->queues, label, number))
    return true;
  *number = ++reader->trace->queue_count;
  return olm_id_map_insert(&reader->queues, label, *number) || out_of_memory(reader);
}

/* Appends the operation of the current line. */
static bool append_file_op(reader_t *reader, olm_op_t op) {
  olm_trace_t *trace = reader->trace;
  const olm_record_t *record = &reader->record;
  olm_op_origin_t *origins =
      with_room(trace->origins, sizeof *origins, trace->file_op_count, &reader->origin_capacity);
  if (!origins)
    return out_of_memory(reader);
  trace->origins = origins;
  if (record->value[OLM_FIELD_TIME] > reader->time_ns)
    reader->time_ns = record->value[OLM_FIELD_TIME];
  origins[trace->file_op_count++] =
      (olm_op_origin_t){.id = record->id, .line = reader->line_number, .time_ns = reader->time_ns};
  return number_queue(reader, &op.queue) && append_op(reader, op);
}

static bool take_slot(reader_t *reader, uint32_t *slot) {
  olm_trace_t *trace = reader->trace;
  if (reader->first_spare != NO_SLOT) {
    *slot = reader->first_spare;
    reader->first_spare = reader->slots[*slot].next_spare;
  } else {
    if (trace->slot_count == OLM_TRACE_MAX_LIVE_BLOCKS)
      return olm_record_reject(&reader->record, false, "more blocks are live than the limit of %d",
                               OLM_TRACE_MAX_LIVE_BLOCKS);
    slot_t *slots =
        with_room(reader->slots, sizeof *slots, trace->slot_count, &reader->slot_capacity);
    if (!slots)
      return out_of_memory(reader);
    reader->slots = slots;
    *slot = trace->slot_count++;
  }
  reader->slots[*slot] = (slot_t){.live = true, .op = trace->op_count};
  return olm_id_map_insert(&reader->blocks, reader->record.id, *slot) || out_of_memory(reader);
}

static bool add_allocation(reader_t *reader) {
  olm_trace_t *trace = reader->trace;
  olm_record_t *record = &reader->record;
  olm_op_t op = {.bytes = record->bytes,
                 .kind = (uint8_t)record->value[OLM_FIELD_KIND],
                 .device = (uint8_t)record->value[OLM_FIELD_DEVICE],
                 .is_aligned = record->has[OLM_FIELD_ALIGNMENT]};
  if (op.is_aligned)
    op.alignment_log2 = (uint8_t)__builtin_ctzll(record->value[OLM_FIELD_ALIGNMENT]);
  if (olm_id_map_find(&reader->blocks, record->id, &op.slot))
    return olm_record_reject(record, false, "block %.40s is still live from line %" PRIu64,
                             record->id_text, trace->origins[reader->slots[op.slot].op].line);
  if (op.bytes > MAX_LIVE_BYTES - reader->live_bytes)
    return olm_record_reject(record, false, "more bytes are live than the limit of 2^63");
  reader->live_bytes += op.bytes;
  if (reader->live_bytes > trace->peak_bytes) {
    trace->peak_bytes = reader->live_bytes;
    trace->peak_op = trace->op_count;
  }
  trace->allocation_count++;
  trace->has_kind[op.kind] = true;
  return take_slot(reader, &op.slot) && append_file_op(reader, op);
}

static olm_op_t free_of(const reader_t *reader, uint32_t slot) {
  olm_op_t op = reader->trace->ops[reader->slots[slot].op];
  op.is_free = true;
  op.queue = 0;
  return op;
}

static bool add_free(reader_t *reader) {
  olm_record_t *record = &reader->record;
  uint32_t slot = 0;
  if (!olm_id_map_find(&reader->blocks, record->id, &slot)) {
    bool id_is_last = !record->has[OLM_FIELD_TIME] && !record->has[OLM_FIELD_QUEUE];
    return olm_record_reject(record, id_is_last, "block %.40s is freed but is not live",
                             record->id_text);
  }
  olm_op_t op = free_of(reader, slot);
  olm_id_map_remove(&reader->blocks, record->id);
  reader->slots[slot] = (slot_t){.next_spare = reader->first_spare};
  reader->first_spare = slot;
  reader->live_bytes -= op.bytes;
  return append_file_op(reader, op);
}

static bool name_device(reader_t *reader) {
  char **name = &reader->trace->device_names[reader->record.id];
  free(*name);
  *name = strdup(reader->record.name);
  return *name || out_of_memory(reader);
}

static bool add_record(reader_t *reader) {
  olm_record_type_t type = reader->record.type;
  if (type == OLM_RECORD_NONE)
    return true;
  bool is_first = !reader->seen_record;
  reader->seen_record = true;
  if (type == OLM_RECORD_ALLOC)
    return add_allocation(reader);
  if (type == OLM_RECORD_FREE)
    return add_free(reader);
  if (type == OLM_RECORD_DEVICE)
    return name_device(reader);
  reader->versioned = true;
  return is_first || olm_record_reject(&reader->record, false, "the version must come first");
}

/* Reads by the character, so that an endless line costs nothing past the limit. */
static bool read_line(reader_t *reader) {
  olm_record_t *record = &reader->record;
  size_t length = 0;
  reader->line_number++;
  int c = getc_unlocked(reader->file);
  if (reader->after_cr && c == '\n')
    c = getc_unlocked(reader->file);
  for (; c != EOF && c != '\n' && c != '\r'; c = getc_unlocked(reader->file)) {
    if (c == '\0')
      return olm_record_reject(record, false,
                               "found a zero byte: the file is binary or UTF-16, and a trace is "
                               "UTF-8 text");
    if (length == OLM_TRACE_MAX_LINE)
      return olm_record_reject(record, false, "the line is longer than the limit of %d bytes",
                               OLM_TRACE_MAX_LINE);
    reader->line[length++] = (char)c;
  }
  if (c == EOF && ferror(reader->file))
    return olm_record_reject(record, false, "cannot read: %s", strerror(errno));
  reader->line[length] = '\0';
  reader->line_ended = c != EOF;
  reader->after_cr = c == '\r';
  return true;
}

static void set_message(reader_t *reader, const char *lead, const char *text) {
  (void)snprintf(reader->trace->message, sizeof reader->trace->message, "%.700s:%" PRIu64 ": %s%s",
                 reader->name, reader->line_number, lead, text);
}

static bool add_line(reader_t *reader) {
  olm_record_t *record = &reader->record;
  char *line = reader->line;
  if (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
    line += strlen(BYTE_ORDER_MARK);
  bool added = olm_record_parse(line, record) && add_record(reader);
  if (reader->line_ended)
    return added;
  if (!added && record->may_be_cut) {
    set_message(reader, "warning: the last line is cut off and was dropped: ", record->problem);
    return true;
  }
  if (added && reader->versioned && record->type != OLM_RECORD_NONE)
    set_message(reader, "warning: ", "the last line has no ending and may be cut off");
  return added;
}

static bool read_all(reader_t *reader) {
  do {
    if (!read_line(reader) || !add_line(reader))
      return false;
  } while (reader->line_ended);
  if (!reader->slots)
    return olm_record_reject(&reader->record, false, "the trace ends with no allocations");
  for (uint32_t slot = 0; slot < reader->trace->slot_count; slot++)
    if (reader->slots[slot].live && !append_op(reader, free_of(reader, slot)))
      return false;
  return true;
}

bool olm_trace_read(FILE *file, const char *name, olm_trace_t *trace) {
  *trace = (olm_trace_t){0};
  reader_t reader = {.file = file, .name = name, .trace = trace, .first_spare = NO_SLOT};
  bool done = read_all(&reader);
  olm_id_map_destroy(&reader.blocks);
  olm_id_map_destroy(&reader.queues);
  free(reader.slots);
  if (!done) {
    olm_trace_destroy(trace);
    set_message(&reader, "", reader.record.problem);
  }
  return done;
}

bool olm_trace_load(const char *path, olm_trace_t *trace) {
  if (strcmp(path, "-") == 0)
    return olm_trace_read(stdin, "standard input", trace);
  FILE *file = fopen(path, "rb");
  if (!file) {
    *trace = (olm_trace_t){0};
    (void)snprintf(trace->message, sizeof trace->message, "%.700s: cannot open: %s", path,
                   strerror(errno));
    return false;
  }
  bool done = olm_trace_read(file, path, trace);
  (void)fclose(file);
  return done;
}

void olm_trace_destroy(olm_trace_t *trace) {
  free(trace->ops);
  free(trace->origins);
  for (size_t i = 0; i < OLM_TRACE_MAX_DEVICES; i++)
    free(trace->device_names[i]);
  *trace = (olm_trace_t){0};
}
