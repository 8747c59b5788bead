#include "transfer/pins.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/lock.h"
#include "base/system.h"
#include "timeline/timeline.h"

#include <stdatomic.h>
#include <sys/queue.h>
#include <unistd.h>

typedef struct platform_pins {
  const olm_platform_t *platform;
  olm_interval_index_t pins;    /* by host address */
  olm_interval_index_t aliases; /* by device address, where that differs */
  LIST_HEAD(, olm_pin) stale;
  SLIST_ENTRY(platform_pins) link;
} platform_pins_t;

struct olm_pin {
  olm_interval_t host;
  olm_interval_t alias;
  olm_device_t *device;
  platform_pins_t *table;
  size_t users; /* 0: stale */
  LIST_ENTRY(olm_pin) link;
};

/* The tables and pins change under this leaf lock. The one changing thread reads without it. */
static olm_mutex_t lock = OLM_MUTEX_INIT(OLM_RANK_LEAF);
static SLIST_HEAD(, platform_pins) tables;
/* Relaxed: they only let callers skip the lock. */
static atomic_size_t pin_count;
static atomic_size_t stale_count;

static olm_pin_t *pin_of(olm_interval_t *host) {
  return (olm_pin_t *)host;
}

static bool no_pins(void) {
  return atomic_load_explicit(&pin_count, memory_order_relaxed) == 0;
}

static platform_pins_t *table_of(const olm_device_t *device) {
  platform_pins_t *table = SLIST_FIRST(&tables);
  while (table && table->platform != device->platform)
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
  if (no_pins())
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
  if (no_pins())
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
static platform_pins_t *make_table(const olm_device_t *device) {
  platform_pins_t *table = table_of(device);
  if (table || !(table = olm_calloc(1, sizeof *table)))
    return table;
  *table = (platform_pins_t){.platform = device->platform};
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

/* The pin is stale. It is forgotten even if the plugin fails, as nobody could try again. */
static ol_result_t destroy_pin(olm_pin_t *pin) {
  OLM_ASSERT(pin->users == 0);
  const olm_device_t *device = pin->device;
  ol_result_t error =
      olm_plugin_result(device->ops->Unregister(device->handle, pin->host.base, pin->host.size));
  olm_mutex_lock(&lock);
  olm_interval_remove(&pin->table->pins, &pin->host);
  if (pin->alias.base != pin->host.base)
    olm_interval_remove(&pin->table->aliases, &pin->alias);
  LIST_REMOVE(pin, link);
  olm_mutex_unlock(&lock);
  atomic_fetch_sub_explicit(&stale_count, 1, memory_order_relaxed);
  atomic_fetch_sub_explicit(&pin_count, 1, memory_order_relaxed);
  olm_free(pin);
  return error;
}

static void destroy_stale_pins(platform_pins_t *table) {
  while (!LIST_EMPTY(&table->stale))
    (void)destroy_pin(LIST_FIRST(&table->stale));
}

static bool unpinning_would_wait(const olm_platform_t *platform) {
  for (uint32_t i = 0; i < olm_device_count; i++) {
    olm_device_t *device = olm_devices[i];
    if (device->platform == platform && (device->info.Flags & OL_PLUGIN_DEVICE_RELEASE_WAITS) &&
        !olm_queue_set_poll_idle(olm_queue_set_of(device), NULL))
      return true;
  }
  return false;
}

/* A stale pin may hold other pages than those now at its address, so it is never revived. */
static void clear_pages(platform_pins_t *table, const void *address, size_t size) {
  olm_interval_t pages = whole_pages(address, size);
  for (olm_pin_t *pin = LIST_FIRST(&table->stale), *next; pin; pin = next) {
    next = LIST_NEXT(pin, link);
    if (olm_interval_holds(&pages, pin->host.base, 1) ||
        olm_interval_holds(&pin->host, pages.base, 1))
      (void)destroy_pin(pin);
  }
}

ol_result_t olm_pins_acquire(olm_device_t *device, void *address, size_t size, olm_pin_t **pin,
                             void **pinned) {
  if (!device->ops->Register)
    return olm_error(OL_ERRC_UNSUPPORTED, "%s cannot pin host memory", device->ops->Name);
  platform_pins_t *table = make_table(device);
  if (!table)
    return olm_error_no_host_memory();
  if (cover_in(table, address, size, pinned) == OLM_PIN_PARTIAL)
    clear_pages(table, address, size);

  olm_pin_t *found = pin_of(olm_interval_find(&table->pins, address, size));
  if (!found) {
    ol_result_t error = create_pin(table, device, address, size, &found);
    if (!found)
      return error;
  } else if (olm_interval_holds(&found->host, address, size)) {
    olm_mutex_lock(&lock);
    found->users++;
    olm_mutex_unlock(&lock);
  } else {
    return olm_error(OL_ERRC_INVALID_ARGUMENT,
                     "%zu bytes at %p overlap a range pinned for another device of the platform, "
                     "without lying inside it",
                     size, address);
  }
  *pin = found;
  *pinned = found->alias.base + olm_interval_offset(&found->host, address);
  return OL_SUCCESS;
}

ol_result_t olm_pins_release(olm_pin_t *pin) {
  olm_mutex_lock(&lock);
  bool last = --pin->users == 0;
  if (last)
    LIST_INSERT_HEAD(&pin->table->stale, pin, link);
  olm_mutex_unlock(&lock);
  if (!last)
    return OL_SUCCESS;
  atomic_fetch_add_explicit(&stale_count, 1, memory_order_relaxed);
  return unpinning_would_wait(pin->device->platform) ? OL_SUCCESS : destroy_pin(pin);
}

void olm_pins_collect(void) {
  for (platform_pins_t *table = SLIST_FIRST(&tables); table; table = SLIST_NEXT(table, link))
    if (!LIST_EMPTY(&table->stale) && !unpinning_would_wait(table->platform))
      destroy_stale_pins(table);
}

void olm_pins_shut_down(void) {
  while (!SLIST_EMPTY(&tables)) {
    platform_pins_t *table = SLIST_FIRST(&tables);
    destroy_stale_pins(table);
    olm_mutex_lock(&lock);
    SLIST_REMOVE_HEAD(&tables, link);
    olm_mutex_unlock(&lock);
    olm_free(table);
  }
}
