#include "base/error.h"

#include "base/system.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* Twice the records, so that a probe always comes to an empty slot. */
#define NUM_SLOTS (2 * OLM_MAX_ERRORS)

typedef struct record {
  ol_error_struct_t error;
  char text[OLM_ERROR_TEXT_SIZE];
} record_t;

/* Static, so that an error can be reported when memory has run out. A record is written by the
 * thread that took it, and is constant once a slot publishes it (release, acquire). */
static record_t records[OLM_MAX_ERRORS];
static _Atomic uint64_t records_taken; /* relaxed */
static _Atomic(const record_t *) slots[NUM_SLOTS];

#define GENERIC(name)                                                                              \
  {OL_ERRC_##name, #name " (there have been too many distinct errors to keep the details)"},
static const ol_error_struct_t generic_errors[OL_ERRC_LAST] = {OLM_ERROR_CODES(GENERIC)};

static size_t first_slot(ol_errc_t code, const char *text) {
  uint32_t hash = (uint32_t)code;
  for (; *text; text++)
    hash = (hash ^ (unsigned char)*text) * 16777619U;
  return (hash ^ (hash >> 16)) % NUM_SLOTS;
}

static const record_t *take_record(ol_errc_t code, const char *text) {
  uint64_t index = atomic_fetch_add_explicit(&records_taken, 1, memory_order_relaxed);
  if (index >= OLM_MAX_ERRORS)
    return NULL;
  record_t *record = &records[index];
  memcpy(record->text, text, strlen(text) + 1);
  record->error = (ol_error_struct_t){code, record->text};
  return record;
}

static ol_result_t intern(ol_errc_t code, const char *text) {
  const record_t *fresh = NULL;
  for (size_t slot = first_slot(code, text);; slot = (slot + 1) % NUM_SLOTS) {
    const record_t *found = atomic_load_explicit(&slots[slot], memory_order_acquire);
    if (!found) {
      if (!fresh)
        fresh = take_record(code, text);
      if (!fresh)
        return &generic_errors[code];
      if (atomic_compare_exchange_strong(&slots[slot], &found, fresh))
        return &fresh->error;
    }
    if (found->error.Code == code && strcmp(found->text, text) == 0)
      return &found->error;
  }
}

ol_result_t olm_error(ol_errc_t code, const char *format, ...) {
  char text[OLM_ERROR_TEXT_SIZE];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  return intern(code, text);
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
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(reason->text, sizeof reason->text, format, arguments);
  va_end(arguments);
  reason->status = status;
  return status;
}

ol_result_t olm_plugin_error(ol_plugin_status_t status) {
  bool is_code = status > OL_ERRC_SUCCESS && status < OL_ERRC_LAST;
  ol_errc_t code = is_code ? (ol_errc_t)status : OL_ERRC_BACKEND_FAILURE;
  const char *text = "the backend gave no reason";
  reason_t *reason = thread_reason();
  if (reason && reason->status == status) {
    text = reason->text;
    reason->status = OL_ERRC_SUCCESS;
  }
  return olm_error(code, "%s%s", status == OL_PLUGIN_DEVICE_LOST ? "the device is lost: " : "",
                   text);
}
