/* The trace reader: what it accepts, what it says otherwise, and its limits. */
#include "support/test.h"
#include "trace/trace.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

static void destroy_trace(void *trace) {
  olm_trace_destroy(trace);
}

static bool read_bytes(const char *bytes, size_t size, olm_trace_t *trace) {
  FILE *file = fmemopen((void *)bytes, size, "r");
  assert_non_null(file);
  bool done = olm_trace_read(file, "t", trace);
  fclose(file);
  return done;
}

static olm_trace_t *new_trace(void) {
  olm_trace_t *trace = test_buffer(sizeof *trace);
  test_defer(destroy_trace, trace);
  return trace;
}

static const olm_trace_t *accepted(const char *text) {
  olm_trace_t *trace = new_trace();
  assert_that(read_bytes(text, strlen(text), trace), "%s was refused: %s", text, trace->message);
  return trace;
}

static void assert_says(const olm_trace_t *trace, const char *part) {
  assert_contains(trace->message, part);
}

static void assert_refused(const char *text, const char *part) {
  olm_trace_t *trace = new_trace();
  assert_that(!read_bytes(text, strlen(text), trace), "%s was accepted", text);
  assert_says(trace, part);
  assert_null(trace->ops);
}

TEST(reads_files_as_people_save_them) {
  static const char *const forms[] = {
      "a 7 100\na 8 50\nf 7\n",
      "a 7 100\r\na 8 50\r\nf 7\r\n",
      "a 7 100\ra 8 50\rf 7\r",
      "\357\273\277a 7 100\na 8 50\nf 7\n",
      "a\t7\t100\t\n  a  8 50 \nf\t7\n",
      "\n# a 1 1\na 7 100 # weights\n \t\na 8 50# bias\nf 7\n\n# end",
      "a 7 100\na 8 50\nf 7",
      "# recorded\nolmem-trace 1\na 0x7 0X64\na 08 050\nf 7\n",
  };
  for (size_t i = 0; i < COUNT_OF(forms); i++) {
    const olm_trace_t *trace = accepted(forms[i]);
    assert_string_equal(trace->message, "");
    assert_int_equal(trace->file_op_count, 3);
    assert_int_equal(trace->peak_bytes, 150);
    assert_true(trace->ops[2].is_free);
    assert_int_equal(trace->ops[2].bytes, 100);
  }
}

TEST(reads_every_field) {
  const olm_trace_t *trace = accepted("olmem-trace 1\n"
                                      "d 2  Card #2 \n"
                                      "a 1 64 q=900 align=4096 kind=managed dev=2 t=50\n"
                                      "a 2 64 t=40 kind=host align=1\n"
                                      "f 1 t=70 q=0\n"
                                      "a 1 8 q=900\n");
  const olm_op_t *ops = trace->ops;
  assert_string_equal(trace->device_names[2], "Card #2");
  assert_int_equal(ops[0].kind, OL_ALLOC_TYPE_MANAGED);
  assert_int_equal(ops[1].kind, OL_ALLOC_TYPE_HOST);
  assert_int_equal(ops[3].kind, OL_ALLOC_TYPE_DEVICE);
  assert_int_equal(ops[0].device, 2);
  static const unsigned alignments[] = {4096, 1, 4096, 0};
  static const unsigned queues[] = {1, 0, 2, 1};
  static const unsigned times[] = {50, 50, 70, 70};
  for (size_t i = 0; i < 4; i++) {
    assert_int_equal(olm_op_alignment(&ops[i]), alignments[i]);
    assert_int_equal(ops[i].queue, queues[i]);
    assert_int_equal(trace->origins[i].time_ns, times[i]);
    assert_int_equal(trace->origins[i].line, i + 3);
  }
}

TEST(gives_the_line_and_the_cause) {
  static const char *const faults[][2] = {
      {"x 1 2", "expected 'a ID BYTES'"},
      {"a,2,8", "found 'a,2,8'"},
      {"a 2", "size in bytes is missing"},
      {"f", "block ID is missing"},
      {"a 2 -8", "not '-8'"},
      {"a 2 1,024", "not '1,024'"},
      {"a 2 1e3", "not '1e3'"},
      {"a 2 18446744073709551616", "whole number"},
      {"a 2 0", "at least 1 byte"},
      {"a 2 9223372036854775807", "limit of 2^63"},
      {"a 2 1 024", "'024' is not one of the fields"},
      {"a 1 8", "still live from line 1"},
      {"f 2", "block 2 is freed but is not live"},
      {"f 0x7f3A00", "block 0x7f3A00 is freed but is not live"},
      {"a 0x1 8", "block 0x1 is still live"},
      {"a 2 8 align=0x30", "alignment 0x30 is not"},
      {"a 2 8 dev=0x100", "device 0x100 is past"},
      {"a 2 8 kind=pinned", "device, host or managed"},
      {"a 2 8 align=24", "not a power of two"},
      {"a 2 8 align=0", "not a power of two"},
      {"a 2 8 t=1 t=2", "t= is given twice"},
      {"a 2 8 dev=256", "limit of 255"},
      {"f 1 kind=host", "a free takes no kind="},
      {"d 0", "name is missing"},
      {"olmem-trace 1", "must come first"},
      {"olmem-trace 2", "has version 2"},
      {"\033[2J", "'?[2J'"},
  };
  for (size_t i = 0; i < COUNT_OF(faults); i++) {
    char text[128];
    snprintf(text, sizeof text, "a 1 8\r\n\r\n%s\r\n", faults[i][0]);
    assert_refused(text, "t:3: ");
    assert_refused(text, faults[i][1]);
  }
  assert_refused("# nothing\n", "no allocations");
}

TEST(names_files_that_are_not_traces) {
  olm_trace_t *trace = new_trace();
  assert_false(read_bytes("\377\376a\0 \0", 6, trace));
  assert_says(trace, "UTF-16");
  assert_false(olm_trace_load("/", trace));
  assert_says(trace, "cannot read");
  assert_false(olm_trace_load("no such file", trace));
  assert_says(trace, "no such file: cannot open");
}

TEST(survives_a_cut_at_every_byte) {
  static const char start[] = "olmem-trace 1\na 0x10 64\n";
  char text[] = "olmem-trace 1\na 0x10 64\nd 1 Card\n"
                "a 0x1000 4096 t=12 dev=1 kind=managed align=65536 q=3\nf 0x1000 t=99 q=3\n";
  for (size_t length = sizeof text - 1; length >= strlen(start); length--) {
    text[length] = '\0';
    const olm_trace_t *trace = accepted(text);
    if (text[length - 1] == '\n')
      assert_string_equal(trace->message, "");
    else
      assert_says(trace, "warning");
  }
}

TEST(drops_only_what_a_cut_explains) {
  const olm_trace_t *trace = accepted("a 1 8\na 2");
  assert_says(trace, "t:2: warning: the last line is cut off");
  assert_int_equal(trace->allocation_count, 1);
  assert_refused("a 1 8\nnonsense", "t:2: ");
  assert_refused("a 1 8\na 2 -4", "t:2: ");
  assert_refused("a 1 8\na 1 8", "t:2: ");
}

TEST(limits_the_length_of_a_line) {
  char *text = test_buffer(OLM_TRACE_MAX_LINE + 3);
  sprintf(text, "%-*s\r\n", OLM_TRACE_MAX_LINE, "a 1 8");
  accepted(text);
  sprintf(text, "%-*s\n", OLM_TRACE_MAX_LINE + 1, "a 1 8");
  assert_refused(text, "t:1: the line is longer than the limit of 4096");
}

/* A file that never ends, of lines that each allocate another block. */
static ssize_t read_endless(void *cookie, char *buffer, size_t size) {
  uint64_t *id = cookie;
  size_t length = 0;
  while (length + 32 < size)
    length += (size_t)sprintf(buffer + length, "a %" PRIu64 " 1\n", ++*id);
  return (ssize_t)length;
}

TEST(stops_at_the_limit_of_live_blocks) {
  uint64_t id = 0;
  FILE *file = fopencookie(&id, "r", (cookie_io_functions_t){.read = read_endless});
  olm_trace_t *trace = new_trace();
  assert_false(olm_trace_read(file, "t", trace));
  fclose(file);
  assert_says(trace, "t:4194305: more blocks are live than the limit of 4194304");
}

/* Ten times the largest shipped trace, with half of it live at once and IDs that differ only in
 * their high bits. A reader that is not linear would run into the test's time limit. */
TEST(is_linear_on_a_large_trace) {
  enum { BLOCKS = 900000, LIVE = BLOCKS / 2, MOST_BYTES_A_LINE = 100 };
  char *text = test_buffer((size_t)BLOCKS * 48);
  char *end = text;
  for (uint64_t i = 0; i < BLOCKS + LIVE; i++) {
    if (i >= LIVE)
      end += sprintf(end, "f %" PRIu64 "\n", (i - LIVE) << 32);
    if (i < BLOCKS)
      end += sprintf(end, "a %" PRIu64 " 2\n", i << 32);
  }
  const olm_trace_t *trace = accepted(text);
  assert_int_equal(trace->op_count, 2 * BLOCKS);
  assert_int_equal(trace->slot_count, LIVE);
  assert_int_equal(trace->peak_bytes, 2 * LIVE);
  assert_in_range(malloc_usable_size(trace->ops) + malloc_usable_size(trace->origins), 1,
                  trace->op_count * MOST_BYTES_A_LINE);
}

/* Whatever was read must be safe to replay, and must add up. */
static void assert_replayable(const olm_trace_t *trace) {
  uint64_t sizes[64] = {0};
  uint64_t live = 0;
  uint64_t peak = 0;
  assert_in_range(trace->slot_count, 1, COUNT_OF(sizes));
  for (const olm_op_t *op = trace->ops; op < trace->ops + trace->op_count; op++) {
    assert_true(op->slot < trace->slot_count && op->queue <= trace->queue_count);
    assert_true(op->bytes > 0 && op->kind < OLM_KIND_COUNT && trace->has_kind[op->kind]);
    assert_int_equal(sizes[op->slot], op->is_free ? op->bytes : 0);
    sizes[op->slot] = op->is_free ? 0 : op->bytes;
    live = op->is_free ? live - op->bytes : live + op->bytes;
    peak = live > peak ? live : peak;
  }
  assert_int_equal(live, 0);
  assert_int_equal(peak, trace->peak_bytes);
}

static size_t mutate(struct random *random, char *text, size_t length) {
  static const char likely[] = "afd0123456789x= \t\r\n#-";
  size_t at = random_below(random, length);
  size_t count = 1 + random_below(random, length - at < 24 ? length - at : 24);
  switch (random_below(random, 5)) {
  case 0:
    text[at] = (char)random_next(random);
    return length;
  case 1:
    memmove(text + at + count, text + at, length - at);
    return length + count;
  case 2:
    memmove(text + at, text + at + count, length - at - count);
    return length > count ? length - count : 1;
  case 3:
    return at + 1;
  default:
    text[at] = likely[random_below(random, sizeof likely - 1)];
    return length;
  }
}

TEST(fuzz) {
  static const char sample[] = "olmem-trace 1\nd 0 Card\na 0 4\na 1 9223372036854775000\nf 1\n"
                               "a 0x1f 4096 t=12 dev=1 kind=host align=64 q=3 # note\r\n"
                               "f 0 t=20 q=4\na 0 77\na 5 1\nf 0x1f\n";
  enum { RUNS = 100000 };
  struct random random = random_start(0);
  unsigned accepted_count = 0;
  olm_trace_t *trace = new_trace();
  for (unsigned run = 0; run < RUNS; run++) {
    char text[2 * sizeof sample];
    memcpy(text, sample, sizeof sample);
    size_t length = sizeof sample - 1;
    for (uint64_t left = 1 + random_below(&random, 4); left > 0; left--)
      length = mutate(&random, text, length);
    if (read_bytes(text, length, trace)) {
      assert_replayable(trace);
      accepted_count++;
    } else {
      assert_memory_equal(trace->message, "t:", 2);
    }
    olm_trace_destroy(trace);
  }
  assert_in_range(accepted_count, RUNS / 20, RUNS - RUNS / 20);
}
