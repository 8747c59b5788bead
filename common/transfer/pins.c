#include "transfer/pins.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/lock.h"
#include "base/system.h"
#include "timeline/releaser.h"

#include <stdatomic.h>
#include <sys/queue.h>
#include <unistd.h>

typedef struct platform_pins {
  olm_device_t *device;         /* any of the platform; constant */
  olm_interval_index_t pins;    /* by host address */
  olm_interval_index_t aliases; /* by device address, where that differs */
  TAILQ_HEAD(, olm_pin) stale;  /* oldest first */
  size_t leaving;               /* pins that a thread has taken from there, to unpin them */
  olm_releaser_t releaser;
  SLIST_ENTRY(platform_pins) link;
} platform_pins_t;

struct olm_pin {
  olm_interval_t host;
  olm_interval_t alias;
  olm_device_t *device;
  platform_pins_t *table;
  size_t users; /* 0: stale */
  bool is_leaving;
  TAILQ_ENTRY(olm_pin) link;
};

/* Guards the tables and pins. The one changing thread walks the list of tables without it. */
static olm_mutex_t lock = OLM_MUTEX_INIT(OLM_RANK_LEAF);
static SLIST_HEAD(, platform_pins) tables;
/* Relaxed: they only let callers skip the lock. */
static atomic_size_t pin_count;
static atomic_size_t stale_count;

static olm_pin_t *pin_of(olm_interval_t *host) {
  return (olm_pin_t *)host;
}

bool olm_pins_exist(void) {
  return atomic_load_explicit(&pin_count, memory_order_relaxed) > 0;
}

static platform_pins_t *table_of(const olm_device_t *device) {
  platform_pins_t *table = SLIST_FIRST(&tables);
  while (table && table->device->platform != device->platform)
    table = SLIST_NEXT(table, link);
  return table;
}

static olm_interval_t whole_pages(const void *address, size_t size) {
  size_t mask = (size_t)sysconf(_SC_PAGESIZE) - 1;
  size_t before = (uintptr_t)address & mask;
  return (olm_interval_t){.base = (char *)address - before, .size = (before + size + mask) & ~mask};
}

static olm_pin_cover_t cover_in(const platform_pins_t *table, const void *address, size_t size,
                                void **pinned) {
  olm_interval_t pages = whole_pages(address, size);
  if (!olm_interval_find(&table->pins, pages.base, pages.size))
    return OLM_PIN_NONE;
  olm_pin_t *pin = pin_of(olm_interval_find(&table->pins, address, size));
  if (!pin || pin->users == 0 || !olm_interval_holds(&pin->host, address, size))
    return OLM_PIN_PARTIAL;
  *pinned = pin->alias.base + olm_interval_offset(&pin->host, address);
  return OLM_PIN_WHOLE;
}

olm_pin_cover_t olm_pins_cover(const olm_device_t *device, const void *address, size_t size,
                               void **pinned) {
  if (!olm_pins_exist())
    return OLM_PIN_NONE;
  olm_mutex_lock(&lock);
  const platform_pins_t *table = table_of(device);
  olm_pin_cover_t cover = table ? cover_in(table, address, size, pinned) : OLM_PIN_NONE;
  olm_mutex_unlock(&lock);
  return cover;
}

bool olm_pins_touch(const void *address, size_t size) {
  bool touches = false;
  void *pinned = NULL;
  olm_mutex_lock(&lock);
  for (const platform_pins_t *table = SLIST_FIRST(&tables); table && !touches;
       table = SLIST_NEXT(table, link))
    touches = cover_in(table, address, size, &pinned) != OLM_PIN_NONE;
  olm_mutex_unlock(&lock);
  return touches;
}

void *olm_pins_host_address(const void *address) {
  void *host = (void *)address;
  if (!olm_pins_exist())
    return host;
  olm_mutex_lock(&lock);
  for (const platform_pins_t *table = SLIST_FIRST(&tables); table;
       table = SLIST_NEXT(table, link)) {
    const olm_interval_t *alias = olm_interval_find(&table->aliases, address, 1);
    if (alias) {
      const olm_pin_t *pin = OLM_CONTAINER_OF(alias, olm_pin_t, alias);
      host = pin->host.base + olm_interval_offset(alias, address);
    }
  }
  olm_mutex_unlock(&lock);
  return host;
}

bool olm_pins_any_stale(void) {
  return atomic_load_explicit(&stale_count, memory_order_relaxed) > 0;
}

/* Null if the host has no memory. */
static platform_pins_t *make_table(olm_device_t *device) {
  platform_pins_t *table = table_of(device);
  if (table || !(table = olm_calloc(1, sizeof *table)))
    return table;
  table->device = device;
  TAILQ_INIT(&table->stale);
  olm_mutex_lock(&lock);
  SLIST_INSERT_HEAD(&tables, table, link);
  olm_mutex_unlock(&lock);
  return table;
}

static ol_result_t create_pin(platform_pins_t *table, olm_device_t *device, void *address,
                              size_t size, olm_pin_t **out) {
  olm_pin_t *pin = olm_calloc(1, sizeof *pin);
  if (!pin)
    return olm_error_no_host_memory();
  void *pinned = NULL;
  ol_result_t error =
      olm_plugin_result(device->ops->Register(device->handle, address, size, &pinned));
  if (error) {
    olm_free(pin);
    return error;
  }
  *pin = (olm_pin_t){.host = {.base = address, .size = size},
                     .alias = {.base = pinned, .size = size},
                     .device = device,
                     .table = table,
                     .users = 1};
  olm_mutex_lock(&lock);
  olm_interval_insert(&table->pins, &pin->host);
  if (pinned != address)
    olm_interval_insert(&table->aliases, &pin->alias);
  olm_mutex_unlock(&lock);
  atomic_fetch_add_explicit(&pin_count, 1, memory_order_relaxed);
  *out = pin;
  return OL_SUCCESS;
}

/* ---- Unpinning ---- */

static void start_leaving(olm_pin_t *pin) {
  OLM_ASSERT_HELD(&lock);
  OLM_ASSERT(pin->users == 0 && !pin->is_leaving);
  TAILQ_REMOVE(&pin->table->stale, pin, link);
  pin->is_leaving = true;
  pin->table->leaving++;
}

static bool driver_has(const olm_pin_t *pin) {
  const olm_device_t *device = pin->device;
  return device->ops->IsPinned && device->ops->IsPinned(device->handle, pin->host.base);
}

static void forget(olm_pin_t *pin) {
  olm_mutex_lock(&lock);
  olm_interval_remove(&pin->table->pins, &pin->host);
  if (pin->alias.base != pin->host.base)
    olm_interval_remove(&pin->table->aliases, &pin->alias);
  atomic_fetch_sub_explicit(&stale_count, 1, memory_order_relaxed);
  atomic_fetch_sub_explicit(&pin_count, 1, memory_order_relaxed);
  pin->table->leaving--;
  olm_mutex_unlock(&lock);
  olm_free(pin);
}

static ol_plugin_status_t unregister(const olm_pin_t *pin) {
  return pin->device->ops->Unregister(pin->device->handle, pin->host.base, pin->host.size);
}

/* If the driver fails and keeps the pages, the pin is stale again. */
static ol_result_t finish_leaving(olm_pin_t *pin) {
  ol_plugin_status_t status = unregister(pin);
  ol_result_t error = olm_plugin_result(status);
  if (!error || status == OL_PLUGIN_DEVICE_LOST || !driver_has(pin)) {
    forget(pin);
    return error;
  }
  olm_mutex_lock(&lock);
  pin->is_leaving = false;
  pin->table->leaving--;
  TAILQ_INSERT_TAIL(&pin->table->stale, pin, link);
  olm_mutex_unlock(&lock);
  return error;
}

/* The lowest in the range, even if it is leaving. */
static olm_pin_t *find_stale(const platform_pins_t *table, olm_interval_t range) {
  OLM_ASSERT_HELD(&lock);
  for (olm_pin_t *pin; (pin = pin_of(olm_interval_find(&table->pins, range.base, range.size)));) {
    if (pin->users == 0)
      return pin;
    size_t passed = olm_interval_offset(&range, pin->host.base + pin->host.size);
    if (passed >= range.size)
      break;
    range = (olm_interval_t){.base = range.base + passed, .size = range.size - passed};
  }
  return NULL;
}

/* A stale pin may hold other pages than those now at its address, so it is never revived. */
static ol_result_t clear_pages(platform_pins_t *table, olm_interval_t pages) {
  const olm_pin_t *refused = NULL;
  ol_result_t error = OL_SUCCESS;
  for (unsigned round = 0;;) {
    olm_mutex_lock(&lock);
    olm_pin_t *pin = find_stale(table, pages);
    bool is_taken = pin && pin != refused && !pin->is_leaving;
    if (is_taken)
      start_leaving(pin);
    olm_mutex_unlock(&lock);
    if (!pin || pin == refused)
      return pin ? error : OL_SUCCESS;
    if (is_taken) {
      error = finish_leaving(pin);
      refused = error ? pin : NULL;
    } else {
      olm_poll_pause(&round);
    }
  }
}

/* The oldest stale pin that was made through the device, or with null through any. It is leaving.
 */
static olm_pin_t *take_stale(platform_pins_t *table, const olm_device_t *device) {
  olm_mutex_lock(&lock);
  olm_pin_t *pin = TAILQ_FIRST(&table->stale);
  while (pin && device && pin->device != device)
    pin = TAILQ_NEXT(pin, link);
  if (pin)
    start_leaving(pin);
  olm_mutex_unlock(&lock);
  return pin;
}

/* Those that go stale meanwhile are left for the next round, so that this one ends. */
static void unpin_stale(platform_pins_t *table) {
  size_t count = OLM_LOAD_RELAXED(stale_count);
  for (olm_pin_t *pin; count-- > 0 && (pin = take_stale(table, NULL));)
    (void)finish_leaving(pin);
}

static void await_leaving(const platform_pins_t *table) {
  for (unsigned round = 0;; olm_poll_pause(&round)) {
    olm_mutex_lock(&lock);
    bool is_done = table->leaving == 0;
    olm_mutex_unlock(&lock);
    if (is_done)
      return;
  }
}

static bool makes_unpinning_wait(const olm_device_t *device, const platform_pins_t *table) {
  return device->platform == table->device->platform &&
         device->info.Flags & OL_PLUGIN_DEVICE_RELEASE_WAITS;
}

static bool unpinning_would_wait(const platform_pins_t *table) {
  for (uint32_t i = 0; i < olm_device_count; i++)
    if (makes_unpinning_wait(olm_devices[i], table) && olm_device_may_be_busy(olm_devices[i], NULL))
      return true;
  return false;
}

static bool are_queues_idle(const platform_pins_t *table) {
  for (uint32_t i = 0; i < olm_device_count; i++)
    if (makes_unpinning_wait(olm_devices[i], table) &&
        !olm_queue_set_poll_idle(olm_queue_set_of(olm_devices[i]), NULL))
      return false;
  return true;
}

static void unpin_in_background(olm_releaser_t *releaser) {
  unpin_stale(OLM_CONTAINER_OF(releaser, platform_pins_t, releaser));
}

static void start_releaser(platform_pins_t *table) {
  olm_mutex_lock(&lock);
  bool has_stale = !TAILQ_EMPTY(&table->stale);
  olm_mutex_unlock(&lock);
  if (has_stale)
    olm_releaser_start(&table->releaser, table->device, true, unpin_in_background);
}

/* ---- Users ---- */

ol_result_t olm_pins_acquire(olm_device_t *device, void *address, size_t size, olm_pin_t **pin,
                             void **pinned) {
  if (!device->ops->Register)
    return olm_error(OL_ERRC_UNSUPPORTED, "%s cannot pin host memory", device->ops->Name);
  platform_pins_t *table = make_table(device);
  if (!table)
    return olm_error_no_host_memory();
  ol_result_t error = clear_pages(table, whole_pages(address, size));
  if (error)
    return error;

  olm_mutex_lock(&lock);
  olm_pin_t *found = pin_of(olm_interval_find(&table->pins, address, size));
  bool is_inside = found && olm_interval_holds(&found->host, address, size);
  if (is_inside)
    found->users++;
  olm_mutex_unlock(&lock);
  if (found && !is_inside)
    return olm_error(OL_ERRC_INVALID_ARGUMENT,
                     "%zu bytes at %p overlap a range pinned for another device of the platform, "
                     "without lying inside it",
                     size, address);
  error = found ? OL_SUCCESS : create_pin(table, device, address, size, &found);
  if (!found)
    return error;
  *pin = found;
  *pinned = found->alias.base + olm_interval_offset(&found->host, address);
  return OL_SUCCESS;
}

ol_result_t olm_pins_release(olm_pin_t *pin) {
  platform_pins_t *table = pin->table;
  bool is_last = pin->users == 1; /* only this thread changes that */
  const olm_device_t *device = pin->device;
  bool waits = makes_unpinning_wait(device, table);
  bool leaves_now =
      is_last &&
      (!waits || (!unpinning_would_wait(table) && olm_waiting_calls_begin(device, true)));
  olm_mutex_lock(&lock);
  pin->users--;
  if (is_last) {
    atomic_fetch_add_explicit(&stale_count, 1, memory_order_relaxed);
    TAILQ_INSERT_TAIL(&table->stale, pin, link);
  }
  if (leaves_now)
    start_leaving(pin);
  olm_mutex_unlock(&lock);
  start_releaser(table);
  ol_result_t error = leaves_now ? finish_leaving(pin) : OL_SUCCESS;
  if (leaves_now && waits)
    olm_waiting_calls_end(device, true);
  return error;
}

void olm_pins_collect(void) {
  for (platform_pins_t *table = SLIST_FIRST(&tables); table; table = SLIST_NEXT(table, link)) {
    if (!are_queues_idle(table) || !olm_waiting_calls_begin(table->device, true))
      continue;
    unpin_stale(table);
    await_leaving(table);
    olm_waiting_calls_end(table->device, true);
  }
}

olm_device_t *olm_pin_device(const olm_pin_t *pin) {
  return pin->device;
}

ol_result_t olm_pins_move(olm_pin_t *pin, olm_device_t *heir) {
  OLM_LAST_TRY(unregister(pin));
  pin->device = heir;
  void *pinned = NULL;
  ol_result_t error =
      olm_plugin_result(heir->ops->Register(heir->handle, pin->host.base, pin->host.size, &pinned));
  if (!error && pinned != pin->alias.base)
    return olm_error(OL_ERRC_UNSUPPORTED, "the driver gave pinned memory at %p another address",
                     (void *)pin->host.base);
  return error;
}

static void end_stale(platform_pins_t *table, const olm_device_t *device) {
  olm_releaser_dismiss(&table->releaser);
  for (olm_pin_t *pin; (pin = take_stale(table, device)); forget(pin))
    OLM_LAST_TRY(unregister(pin));
}

void olm_pins_end(const olm_device_t *device) {
  platform_pins_t *table = table_of(device);
  if (!table)
    return;
  end_stale(table, device);
  start_releaser(table);
}

void olm_pins_shut_down(void) {
  while (!SLIST_EMPTY(&tables)) {
    platform_pins_t *table = SLIST_FIRST(&tables);
    end_stale(table, NULL);
    olm_mutex_lock(&lock);
    SLIST_REMOVE_HEAD(&tables, link);
    olm_mutex_unlock(&lock);
    olm_free(table);
  }
}
