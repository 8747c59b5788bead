/* Nothing is ended at exit, so that the program's own exit handlers can still make calls. */
#include "runtime/runtime.h"

#include "base/lock.h"
#include "base/settings.h"
#include "debug/record.h"
#include "device/discovery.h"
#include "ipc/ipc.h"
#include "memory/backing/regions.h"
#include "memory/memory.h"
#include "queue/native.h"
#include "runtime/reset.h"
#include "transfer/shared_pages.h"
#include "transfer/transfer.h"

static const ol_plugin_host_t host = {
    .Size = sizeof host,
    .Version = OL_PLUGIN_VERSION,
    .Fail = olm_plugin_fail,
    .ReadSize = olm_settings_read_size,
    .ReadCount = olm_settings_read_count,
    .MapPages = olm_pages_map,
    .UnmapPages = olm_pages_unmap,
};

static const olm_page_source_t shareable_pages = {olm_shared_pages_allocate,
                                                  olm_shared_pages_release};

static olm_mutex_t init_lock = OLM_MUTEX_INIT(OLM_RANK_INIT);
static uint64_t references; /* under init_lock */
/* From the start of init to the end of shutdown. Sequentially consistent, for a fork to read. */
static atomic_bool in_use;

static void set_mode(unsigned mode) {
  atomic_store_explicit(&olm_mode_word.bits, mode | (olm_settings.trace ? OLM_MODE_TRACE : 0U),
                        memory_order_release);
}

/* No lock is taken before a fork, because drivers fork while the init lock is held. */
static void after_fork_in_child(void) {
  if (atomic_load(&in_use)) {
    atomic_store(&olm_mode_word.bits, OLM_MODE_FORKED);
    olm_memory_abandon();
    olm_record_abandon();
  } else {
    init_lock = (olm_mutex_t)OLM_MUTEX_INIT(OLM_RANK_INIT);
  }
}

static void watch_forks(void) {
  (void)pthread_atfork(NULL, NULL, after_fork_in_child);
}

static void lock_init(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  olm_mutex_lock(&init_lock);
}

ol_result_t olm_runtime_refusal(unsigned mode) {
  if (mode & OLM_MODE_FORKED)
    return olm_error(OL_ERRC_UNINITIALIZED, "the library was started before this process was "
                                            "forked, so the child can only free and shut down");
  if (mode & OLM_MODE_STOPPED)
    return olm_error(OL_ERRC_UNINITIALIZED, "the library is not initialised: call olInit first");
  return OL_SUCCESS;
}

/* Gives what checking mode has found. */
static ol_result_t stop(void) {
  set_mode(OLM_MODE_STOPPED);
  olm_memory_stop_threads();
  for (uint32_t i = 0; i < olm_device_count; i++)
    olm_device_end_handles(olm_devices[i]);
  olm_borrowed_streams_shut_down();
  olm_ipc_end(NULL);
  olm_record_stop();
  ol_result_t finding = olm_check_shut_down();
  olm_transfer_shut_down();
  olm_memory_stop_threads(); /* the frees since then may have started more */
  olm_timelines_shut_down();
  olm_memory_shut_down();
  olm_shared_pages_shut_down();
  olm_threads_shut_down();
  olm_platforms_stop();
  atomic_store(&in_use, false);
  return finding;
}

static ol_result_t start(const ol_init_args_t *args) {
  if (args && args->Size < sizeof *args)
    return olm_error(OL_ERRC_INVALID_SIZE, "InitArgs->Size is too small: use OL_INIT_ARGS_INIT");
  if (args && args->NumPlatforms > 0 && !args->Platforms)
    return olm_error(OL_ERRC_INVALID_NULL_POINTER, "InitArgs has a count but no Platforms");
  atomic_store(&in_use, true);
  ol_result_t error = olm_settings_read();
  olm_find_callers_block = olm_settings.check ? olm_check_find : olm_ipc_find;
  olm_quarantine_hooks = olm_settings.check ? &olm_check_quarantine_hooks : NULL;
  olm_sharing_hooks = &olm_ipc_hooks;
  olm_shareable_pages = &shareable_pages;
  if (!error)
    error = olm_platforms_start(args, &host);
  for (uint32_t i = 0; i < olm_device_count && !error; i++)
    error = olm_memory_attach(olm_devices[i]);
  if (!error && olm_settings.record)
    error = olm_record_start(olm_settings.record);
  if (error)
    (void)stop();
  else
    set_mode((olm_settings.free_waits ? OLM_MODE_FREE_WAITS : 0U) |
             (olm_settings.check ? OLM_MODE_CHECK : 0U) |
             (olm_settings.record ? OLM_MODE_RECORD : 0U));
  return error;
}

ol_result_t olm_runtime_init(const ol_init_args_t *args) {
  if (olm_mode() & OLM_MODE_FORKED)
    return olm_runtime_refusal(OLM_MODE_FORKED);
  lock_init();
  ol_result_t error = references == 0 ? start(args) : OL_SUCCESS;
  if (!error)
    references++;
  olm_mutex_unlock(&init_lock);
  return error;
}

ol_result_t olm_runtime_shut_down(void) {
  if (olm_mode() & OLM_MODE_FORKED)
    return OL_SUCCESS;
  lock_init();
  ol_result_t error = references == 0 ? olm_runtime_refusal(OLM_MODE_STOPPED) : OL_SUCCESS;
  if (!error && --references == 0)
    error = stop();
  olm_mutex_unlock(&init_lock);
  return error;
}
