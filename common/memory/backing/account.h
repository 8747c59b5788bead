/* What a pool holds of one device's memory, and may hold. All of its arenas share one account. */
#ifndef OLM_MEMORY_BACKING_ACCOUNT_H
#define OLM_MEMORY_BACKING_ACCOUNT_H

#include "base/arithmetic.h"
#include "timeline/queue_set.h"

#include <olmem/olmem.h>

#define OLM_MIB ((size_t)1 << 20)

typedef struct olm_account {
  /* Constant. */
  uint32_t pool_index;
  olm_device_t *device;
  ol_alloc_type_t type;
  uint32_t flags; /* ol_mem_pool_flag_t */
  bool is_default;
  size_t capacity;
  olm_queue_set_t *queues; /* those that can reach the memory */

  /* Serialises growth and remapping. It is held across driver calls, so no fast path takes it. */
  olm_mutex_t grow;
  _Atomic size_t limit;    /* SIZE_MAX for none; written under `grow`; relaxed */
  _Atomic size_t reserved; /* rises only under `grow`; relaxed */
  _Atomic size_t peak_reserved;
  /* Past this the driver is short of memory for others, so nothing idle is kept; relaxed. */
  _Atomic size_t fair_share;
  olm_counter_t calls;
} olm_account_t;

/* Failures inside the manager, beyond those of a plugin. They become errors only at its edge. */
enum { OLM_NO_HOST_MEMORY = -2, OLM_ADDRESS_CLASH = -3 };

/* Calls a plugin entry, and counts the call. */
#define OLM_DRIVER_CALL(account, entry, ...)                                                       \
  (olm_count(&(account)->calls, 1),                                                                \
   (account)->device->ops->entry((account)->device->handle, __VA_ARGS__))

/* The most that the pool could ever hold. */
static inline size_t olm_account_ceiling(const olm_account_t *account) {
  return olm_min(OLM_LOAD_RELAXED(account->limit), account->capacity);
}

static inline bool olm_account_is_limited(const olm_account_t *account) {
  return OLM_LOAD_RELAXED(account->limit) != SIZE_MAX;
}

/* Whether the memory is the host's RAM, of which the system gives more than it has. */
static inline bool olm_account_is_ram(const olm_account_t *account) {
  return account->type != OL_ALLOC_TYPE_DEVICE || olm_device_is_host(account->device);
}

/* How much more the limit allows. */
static inline size_t olm_account_room(const olm_account_t *account) {
  return olm_subtract(OLM_LOAD_RELAXED(account->limit), OLM_LOAD_RELAXED(account->reserved));
}

static inline void olm_account_charge(olm_account_t *account, size_t size) {
  OLM_ASSERT_HELD(&account->grow);
  size_t now = atomic_fetch_add_explicit(&account->reserved, size, memory_order_relaxed) + size;
  OLM_STORE_RELAXED(account->peak_reserved, olm_max(OLM_LOAD_RELAXED(account->peak_reserved), now));
}

static inline void olm_account_credit(olm_account_t *account, size_t size) {
  atomic_fetch_sub_explicit(&account->reserved, size, memory_order_relaxed);
}

#endif
