#include "base/settings.h"

#include "base/error.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

olm_settings_t olm_settings;

/* A blank variable counts as unset. */
static const char *lookup(const char *name) {
  const char *text = getenv(name);
  return text && !olm_parse_is_blank(text) ? text : NULL;
}

#define BAD_VALUE "%s is \"%.64s\", but must be "

ol_plugin_status_t olm_settings_read_size(const char *name, uint64_t *value) {
  const char *text = lookup(name);
  if (!text || olm_parse_size(text, value))
    return OL_ERRC_SUCCESS;
  return olm_plugin_fail(OL_ERRC_INVALID_VALUE, BAD_VALUE "a size, such as 512M", name, text);
}

ol_plugin_status_t olm_settings_read_count(const char *name, uint64_t largest, uint64_t *value) {
  const char *text = lookup(name);
  if (!text)
    return OL_ERRC_SUCCESS;
  bool on = false;
  bool is_switch = largest == 1 && olm_parse_switch(text, &on);
  uint64_t count = on;
  if (!is_switch && (!olm_parse_count(text, &count) || count > largest))
    return olm_plugin_fail(OL_ERRC_INVALID_VALUE, BAD_VALUE "a whole number from 0 to %" PRIu64,
                           name, text, largest);
  *value = count;
  return OL_ERRC_SUCCESS;
}

static ol_result_t read_amount(const char *name, unsigned largest_percent, olm_amount_t *amount) {
  const char *text = lookup(name);
  if (!text || (olm_parse_amount(text, amount) && amount->share <= largest_percent / 100.0))
    return OL_SUCCESS;
  return olm_error(OL_ERRC_INVALID_VALUE,
                   BAD_VALUE "a size, such as 512M, or a percentage up to %u%%", name, text,
                   largest_percent);
}

static ol_result_t read_switch(const char *name, bool *on) {
  const char *text = lookup(name);
  if (!text || olm_parse_switch(text, on))
    return OL_SUCCESS;
  return olm_error(OL_ERRC_INVALID_VALUE, BAD_VALUE "0 or 1", name, text);
}

static ol_result_t read_seconds(const char *name, double *seconds) {
  const char *text = lookup(name);
  bool on = true;
  if (text && (olm_parse_is_word(text, "never") || (olm_parse_switch(text, &on) && !on))) {
    *seconds = 0;
    return OL_SUCCESS;
  }
  if (!text || ((olm_parse_quantity(text, "", seconds) || olm_parse_quantity(text, "s", seconds)) &&
                *seconds <= INT_MAX))
    return OL_SUCCESS;
  return olm_error(OL_ERRC_INVALID_VALUE, BAD_VALUE "a number of seconds, or 0 for never", name,
                   text);
}

static ol_result_t read_threshold(uint64_t *threshold) {
  const char *own = lookup("OLMEM_POOL_THRESHOLD");
  if (own && olm_parse_is_word(own, "none"))
    return OL_SUCCESS;
  return olm_plugin_result(olm_settings_read_size(
      own ? "OLMEM_POOL_THRESHOLD" : "LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", threshold));
}

static ol_result_t read_cpus(const char *name, cpu_set_t *cpus) {
  const char *text = lookup(name);
  if (!text || olm_parse_cpus(text, cpus))
    return OL_SUCCESS;
  return olm_error(OL_ERRC_INVALID_VALUE, BAD_VALUE "a list of CPUs below %d, such as 0-7,16", name,
                   text, CPU_SETSIZE);
}

static ol_result_t read_limit(const char *name, olm_amount_t *limit) {
  const char *text = lookup(name);
  if (text && olm_parse_lacks_unit(text))
    return olm_error(OL_ERRC_INVALID_VALUE, BAD_VALUE "given a unit, as in 80G or 80%%", name,
                     text);
  return read_amount(name, 100, limit);
}

/* Whoever sets it to "off" or "1" means a switch, and not a file of that name. */
static ol_result_t read_recording(const char *name, const char **file) {
  static char path[PATH_MAX];
  const char *text = getauxval(AT_SECURE) ? NULL : lookup(name);
  bool on = false;
  if (!text || olm_parse_switch(text, &on))
    *file = on ? "olmem.trace" : NULL;
  else if (olm_parse_trim(text, strlen(text), path, sizeof path))
    *file = path;
  else
    return olm_error(OL_ERRC_INVALID_VALUE, BAD_VALUE "a shorter file name", name, text);
  return OL_SUCCESS;
}

ol_result_t olm_settings_read(void) {
  olm_settings = (olm_settings_t){
      .virtual_memory = true,
      .decay_seconds = 10,
      .queue_waits = true,
      .trace = getenv("OFFLOAD_TRACE") != NULL,
      .pool_threshold = UINT64_MAX,
      .ipc_timeout = 60,
  };
  ol_result_t error = read_limit("OLMEM_LIMIT", &olm_settings.limit);
  if (!error)
    error = read_recording("OLMEM_RECORD", &olm_settings.record);
  if (!error)
    error = read_amount("OLMEM_SLACK", 10000, &olm_settings.slack);
  if (!error)
    error = read_switch("OLMEM_VIRTUAL_MEMORY", &olm_settings.virtual_memory);
  if (!error)
    error = read_switch("OLMEM_WHOLE_ALLOCATIONS", &olm_settings.whole_allocations);
  if (!error)
    error = read_seconds("OLMEM_DECAY", &olm_settings.decay_seconds);
  if (!error)
    error = read_switch("OLMEM_QUEUE_WAITS", &olm_settings.queue_waits);
  if (!error)
    error = read_switch("OLMEM_FREE_WAITS", &olm_settings.free_waits);
  if (!error)
    error = read_switch("OLMEM_CHECK", &olm_settings.check);
  if (!error)
    error = read_threshold(&olm_settings.pool_threshold);
  if (!error)
    error = read_seconds("OLMEM_IPC_TIMEOUT", &olm_settings.ipc_timeout);
  if (!error)
    error = read_cpus("OLMEM_COPY_CPUS", &olm_settings.copy_cpus);
  return error;
}
