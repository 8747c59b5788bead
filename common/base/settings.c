#include "base/settings.h"

#include "base/error.h"

#include <inttypes.h>
#include <stdlib.h>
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
  uint64_t count;
  if (!olm_parse_count(text, &count) || count > largest)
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

ol_result_t olm_settings_read(void) {
  olm_settings = (olm_settings_t){
      .virtual_memory = true,
      .record = getauxval(AT_SECURE) ? NULL : lookup("OLMEM_RECORD"),
      .trace = getenv("OFFLOAD_TRACE") != NULL,
      .pool_threshold = UINT64_MAX,
  };
  ol_result_t error = read_amount("OLMEM_LIMIT", 100, &olm_settings.limit);
  if (!error)
    error = read_amount("OLMEM_SLACK", 10000, &olm_settings.slack);
  if (!error)
    error = read_switch("OLMEM_VIRTUAL_MEMORY", &olm_settings.virtual_memory);
  if (!error)
    error = read_switch("OLMEM_FREE_WAITS", &olm_settings.free_waits);
  if (!error)
    error = read_switch("OLMEM_CHECK", &olm_settings.check);
  if (!error)
    error = read_threshold(&olm_settings.pool_threshold);
  if (!error)
    error = read_cpus("OLMEM_COPY_CPUS", &olm_settings.copy_cpus);
  return error;
}
