#include "base/error.h"

#include "base/mode.h"
#include "base/system.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* Twice the records, so that a probe always comes to an empty slot. */
#define NUM_SLOTS (2 * OLM_MAX_ERRORS)
/* So many records are kept for outlines. The library and its plugins have far fewer formats. */
#define OUTLINES 2048
#define LOST "the device is lost: "

typedef struct record {
  ol_error_struct_t error;
  _Atomic uint64_t variants; /* of an outline: how many have asked for a record; relaxed */
  char text[OLM_ERROR_TEXT_SIZE];
} record_t;

/* Static, so that an error can be reported when memory has run out. A record is written by the
 * thread that took it, and its error is constant once a slot publishes it (release, acquire). */
static record_t records[OLM_MAX_ERRORS];
static _Atomic uint64_t records_taken;  /* relaxed */
static _Atomic uint64_t variants_taken; /* relaxed */
static _Atomic(record_t *) slots[NUM_SLOTS];

#define GENERIC(name)                                                                              \
  {OL_ERRC_##name, #name " (there have been too many distinct errors to keep the details)"},
static const ol_error_struct_t generic_errors[OL_ERRC_LAST] = {OLM_ERROR_CODES(GENERIC)};

static size_t first_slot(ol_errc_t code, const char *text) {
  uint32_t hash = (uint32_t)code;
  for (; *text; text++)
    hash = (hash ^ (unsigned char)*text) * 16777619U;
  return (hash ^ (hash >> 16)) % NUM_SLOTS;
}

static uint64_t take_number(_Atomic uint64_t *counter) {
  return atomic_fetch_add_explicit(counter, 1, memory_order_relaxed);
}

static record_t *take_record(ol_errc_t code, const char *text) {
  uint64_t index = take_number(&records_taken);
  if (index >= OLM_MAX_ERRORS)
    return NULL;
  record_t *record = &records[index];
  memcpy(record->text, text, strlen(text) + 1);
  record->error = (ol_error_struct_t){code, record->text};
  return record;
}

/* Null if the text is new, and may not or cannot be added. */
static record_t *intern(ol_errc_t code, const char *text, bool may_add) {
  record_t *fresh = NULL;
  for (size_t slot = first_slot(code, text);; slot = (slot + 1) % NUM_SLOTS) {
    record_t *found = atomic_load_explicit(&slots[slot], memory_order_acquire);
    if (!found) {
      if (!fresh && may_add)
        fresh = take_record(code, text);
      if (!fresh || atomic_compare_exchange_strong(&slots[slot], &found, fresh))
        return fresh;
    }
    if (found->error.Code == code && strcmp(found->text, text) == 0)
      return found;
  }
}

/* An outline is what all messages of one format share: the format, with "?" for each value. */
static void write_outline(char outline[OLM_ERROR_TEXT_SIZE], const char *format) {
  static const char note[] = " (this error has had too many distinct values to keep more)";
  size_t length = 0;
  bool has_values = false;
  for (; *format && length < OLM_ERROR_TEXT_SIZE - sizeof note; format++) {
    outline[length++] = *format;
    if (*format != '%' || !format[1] || *++format == '%')
      continue;
    outline[length - 1] = '?';
    has_values = true;
    while (format[1] && strchr("#-+ .*0123456789hljztL", *format))
      format++;
  }
  memcpy(outline + length, has_values ? note : "", has_values ? sizeof note : 1);
}

/* No format can use up the table, so a flood of one error costs no other its details. */
static ol_result_t make_error(ol_errc_t code, const char *text, const char *format) {
  record_t *record = intern(code, text, false);
  if (record)
    return &record->error;
  char outline_text[OLM_ERROR_TEXT_SIZE];
  write_outline(outline_text, format);
  record_t *outline = intern(code, outline_text, true);
  if (!outline)
    return &generic_errors[code];
  if (take_number(&outline->variants) < OLM_MAX_ERROR_VARIANTS &&
      take_number(&variants_taken) < OLM_MAX_ERRORS - OUTLINES)
    record = intern(code, text, true);
  return record ? &record->error : &outline->error;
}

OLM_NOINLINE ol_result_t olm_error(ol_errc_t code, const char *format, ...) {
  char text[OLM_ERROR_TEXT_SIZE];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  return make_error(code, text, format);
}

ol_result_t olm_error_no_host_memory(void) {
  static const ol_error_struct_t error = {OL_ERRC_OUT_OF_RESOURCES,
                                          "the host has no memory left for the library's records"};
  return &error;
}

/* Why a plugin entry last failed on a thread. It is on the heap because a library that is opened
 * with dlopen gets little thread-local storage, and the allocator's fast path needs that. */
typedef struct reason {
  ol_plugin_status_t status;
  char text[OLM_ERROR_TEXT_SIZE];
  char format[OLM_ERROR_TEXT_SIZE];
} reason_t;

static pthread_once_t reason_once = PTHREAD_ONCE_INIT;
static pthread_key_t reason_key; /* both written under reason_once */
static bool has_reason_key;

static void create_reason_key(void) {
  has_reason_key = pthread_key_create(&reason_key, olm_free) == 0;
}

static reason_t *thread_reason(void) {
  pthread_once(&reason_once, create_reason_key);
  if (!has_reason_key)
    return NULL;
  reason_t *reason = pthread_getspecific(reason_key);
  if (reason)
    return reason;
  reason = olm_calloc(1, sizeof *reason);
  if (reason && pthread_setspecific(reason_key, reason) != 0) {
    olm_free(reason);
    return NULL;
  }
  return reason;
}

ol_plugin_status_t olm_plugin_fail(ol_plugin_status_t status, const char *format, ...) {
  reason_t *reason = thread_reason();
  if (!reason)
    return status;
  const char *prefix = status == OL_PLUGIN_DEVICE_LOST ? LOST : "";
  size_t used = (size_t)snprintf(reason->text, sizeof reason->text, "%s", prefix);
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(reason->text + used, sizeof reason->text - used, format, arguments);
  va_end(arguments);
  (void)snprintf(reason->format, sizeof reason->format, "%s%s", prefix, format);
  reason->status = status;
  return status;
}

ol_result_t olm_plugin_error(ol_plugin_status_t status) {
  if (status == OL_PLUGIN_DEVICE_LOST)
    olm_mode_note_loss();
  bool is_code = status > OL_ERRC_SUCCESS && status < OL_ERRC_LAST;
  ol_errc_t code = is_code ? (ol_errc_t)status : OL_ERRC_BACKEND_FAILURE;
  reason_t *reason = thread_reason();
  if (!reason || reason->status != status)
    return olm_error(code, "%sthe backend gave no reason",
                     status == OL_PLUGIN_DEVICE_LOST ? LOST : "");
  reason->status = OL_ERRC_SUCCESS;
  return make_error(code, reason->text, reason->format);
}

void olm_plugin_take_reason(ol_plugin_status_t status, char *text, size_t capacity) {
  reason_t *reason = thread_reason();
  if (!reason)
    return;
  if (reason->status == status && capacity > 0)
    (void)snprintf(text, capacity, "%.*s", (int)capacity - 1, reason->text);
  reason->status = OL_ERRC_SUCCESS;
}
