/* Registration as callers see it: counted, and separate for each device. */
#include "base/error.h"
#include "base/lock.h"
#include "base/system.h"
#include "memory/memory.h"
#include "transfer/pins.h"
#include "transfer/transfer.h"

typedef struct registration {
  olm_interval_t range;
  char *pinned;
  olm_pin_t *pin; /* null if the memory was pinned already, and not by a registration */
  size_t references;
} registration_t;

/* Guards the registrations and is held while pins change. Copies never take it. */
static olm_mutex_t lock = OLM_MUTEX_INIT(OLM_RANK_REGISTRATIONS);
static olm_interval_index_t registrations[OLM_MAX_DEVICES];

static registration_t *find(const olm_device_t *device, const void *address, size_t size) {
  OLM_ASSERT_HELD(&lock);
  return (registration_t *)olm_interval_find(&registrations[device->index], address, size);
}

/* Leaves entry->pinned null if the memory is not pinned and is not to be. */
static ol_result_t pin_if_needed(olm_device_t *device, ol_memory_register_flags_t flags,
                                 registration_t *entry) {
  void *address = entry->range.base;
  size_t size = entry->range.size;
  olm_block_info_t block;
  if (olm_find_callers_block(address, &block)) {
    if (block.type == OL_ALLOC_TYPE_DEVICE &&
        !(block.device->info.Flags & OL_PLUGIN_DEVICE_HOST_ADDRESSABLE))
      return olm_error(OL_ERRC_INVALID_ARGUMENT, "%p is device memory", address);
    if (!olm_interval_holds(&(olm_interval_t){.base = block.base, .size = block.size}, address,
                            size))
      return olm_error(OL_ERRC_INVALID_SIZE, "%zu bytes at %p run past the end of their block",
                       size, address);
    /* A driver refuses to pin what it allocated itself. */
    if (block.device->platform == device->platform &&
        !(device->info.Flags & OL_PLUGIN_DEVICE_HOST_ADDRESSABLE)) {
      entry->pinned = address;
      return OL_SUCCESS;
    }
  }

  void *pinned = NULL;
  ol_result_t error = OL_SUCCESS;
  olm_pin_cover_t cover = olm_pins_cover(device, address, size, &pinned);
  if (cover == OLM_PIN_WHOLE || (flags & OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY))
    error = olm_pins_acquire(device, address, size, &entry->pin, &pinned);
  else if (cover == OLM_PIN_NONE && device->ops->IsPinned &&
           device->ops->IsPinned(device->handle, address))
    pinned = address;
  entry->pinned = pinned;
  return error;
}

static ol_result_t add(olm_device_t *device, void *address, size_t size,
                       ol_memory_register_flags_t flags, void **pinned) {
  olm_interval_index_t *table = &registrations[device->index];
  registration_t *entry = olm_calloc(1, sizeof *entry);
  if (!entry)
    return olm_error_no_host_memory();
  *entry = (registration_t){.range = {.base = address, .size = size}, .references = 1};
  ol_result_t error = pin_if_needed(device, flags, entry);
  if (!error)
    *pinned = entry->pinned;
  if (!error && entry->pinned)
    olm_interval_insert(table, &entry->range);
  else
    olm_free(entry);
  return error;
}

static ol_result_t drop(olm_interval_index_t *table, registration_t *entry) {
  olm_interval_remove(table, &entry->range);
  ol_result_t error = entry->pin ? olm_pins_release(entry->pin) : OL_SUCCESS;
  olm_free(entry);
  return error;
}

ol_result_t olm_transfer_register(olm_device_t *device, void *address, size_t size,
                                  ol_memory_register_flags_t flags, void **pinned) {
  if (size > SIZE_MAX / 2 || size > UINTPTR_MAX - (uintptr_t)address)
    return olm_error(OL_ERRC_INVALID_SIZE, "%zu bytes at %p leave the address space", size,
                     address);
  ol_result_t error = OL_SUCCESS;
  olm_mutex_lock(&lock);
  registration_t *entry = find(device, address, size);
  if (!entry) {
    error = add(device, address, size, flags, pinned);
  } else if (olm_interval_holds(&entry->range, address, size)) {
    entry->references++;
    *pinned = entry->pinned + olm_interval_offset(&entry->range, address);
  } else {
    error = olm_error(OL_ERRC_INVALID_ARGUMENT,
                      "%zu bytes at %p overlap a registered range without lying inside it", size,
                      address);
  }
  olm_mutex_unlock(&lock);
  return error;
}

ol_result_t olm_transfer_unregister(olm_device_t *device, void *address,
                                    ol_memory_register_flags_t flags) {
  ol_result_t error = OL_SUCCESS;
  olm_mutex_lock(&lock);
  registration_t *entry = find(device, olm_pins_host_address(address), 1);
  if (!entry && (flags & OL_MEMORY_REGISTER_FLAG_UNLOCK_MEMORY))
    error = olm_error(OL_ERRC_INVALID_ARGUMENT, "%p is not registered with this device", address);
  else if (entry && --entry->references == 0)
    error = drop(&registrations[device->index], entry);
  olm_mutex_unlock(&lock);
  return error;
}

void olm_transfer_collect(void) {
  if (olm_pins_any_stale() && olm_mutex_try(&lock)) {
    olm_pins_collect();
    olm_mutex_unlock(&lock);
  }
}

static void drop_all(const olm_device_t *device) {
  olm_interval_index_t *table = &registrations[device->index];
  while (table->root)
    (void)drop(table, (registration_t *)table->root);
}

/* A pin ends with the context that made it. */
static ol_result_t inherit_pins(olm_device_t *heir, const olm_device_t *device) {
  ol_result_t first_error = OL_SUCCESS;
  char *from = NULL;
  for (registration_t *entry; (entry = find(heir, from, UINTPTR_MAX - (uintptr_t)from));) {
    if (entry->pin && olm_pin_device(entry->pin) == device) {
      ol_result_t error = olm_pins_move(entry->pin, heir);
      first_error = first_error ? first_error : error;
    }
    from = entry->range.base + entry->range.size;
  }
  return first_error;
}

ol_result_t olm_transfer_reset(const olm_device_t *device) {
  ol_result_t first_error = OL_SUCCESS;
  olm_mutex_lock(&lock);
  drop_all(device);
  for (uint32_t i = 0; i < olm_device_count && device->ops->ResetDevice; i++) {
    ol_result_t error = inherit_pins(olm_devices[i], device);
    first_error = first_error ? first_error : error;
  }
  olm_pins_end(device);
  olm_mutex_unlock(&lock);
  return first_error;
}

void olm_transfer_shut_down(void) {
  olm_mutex_lock(&lock);
  for (uint32_t i = 0; i < olm_device_count; i++)
    drop_all(olm_devices[i]);
  olm_pins_shut_down();
  olm_mutex_unlock(&lock);
}
