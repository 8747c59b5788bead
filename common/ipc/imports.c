#include "ipc/imports.h"

#include "base/arithmetic.h"
#include "base/hash_table.h"
#include "base/interval_index.h"
#include "base/lock.h"
#include "base/system.h"
#include "ipc/closing.h"

#include <string.h>

/* Under the lock while it is in the tables. */
typedef struct import {
  olm_closing_t closing;
  olm_interval_t block;
  olm_hash_entry_t entry; /* by the first word of the secret */
  olm_ipc_handle_t handle;
  size_t references; /* one for each olMemImport */
  uint64_t queue_id; /* from olMemSetQueue, or 0 */
  uint64_t *users;   /* the ids of other queues that a free waits for */
  size_t user_count;
} import_t;

static olm_mutex_t lock = OLM_MUTEX_INIT(OLM_RANK_IPC_IMPORTS);
static olm_interval_index_t by_address; /* lock */
static olm_hash_table_t by_handle;      /* lock */
static atomic_size_t import_count; /* written under the lock; relaxed, as addresses come later */

static olm_device_t *device_of(const import_t *import) {
  return import->closing.mapping.device;
}

static ol_alloc_type_t type_of(const import_t *import) {
  return import->closing.mapping.layout.kind == OLM_IPC_PAGES ? OL_ALLOC_TYPE_HOST
                                                              : OL_ALLOC_TYPE_DEVICE;
}

/* Returns with the lock held, unless it returns null. */
static import_t *find_and_lock(const void *address) {
  if (OLM_LOAD_RELAXED(import_count) == 0)
    return NULL;
  olm_mutex_lock(&lock);
  olm_interval_t *block = olm_interval_find(&by_address, address, 1);
  if (block)
    return OLM_CONTAINER_OF(block, import_t, block);
  olm_mutex_unlock(&lock);
  return NULL;
}

/* ---- Opening ---- */

/* Gives the address of an earlier import, which gains a reference, or null. */
static void *reopen(const olm_device_t *device, const olm_ipc_handle_t *handle) {
  void *address = NULL;
  olm_mutex_lock(&lock);
  for (olm_hash_entry_t *entry = olm_hash_find(&by_handle, handle->secret[0]); entry && !address;
       entry = olm_hash_find_next(entry)) {
    import_t *import = OLM_CONTAINER_OF(entry, import_t, entry);
    if (device_of(import) == device && memcmp(&import->handle, handle, sizeof *handle) == 0) {
      import->references++;
      address = import->block.base;
    }
  }
  olm_mutex_unlock(&lock);
  return address;
}

static ol_result_t enter(import_t *import, void **address) {
  const olm_ipc_mapping_t *mapping = &import->closing.mapping;
  import->block = (olm_interval_t){.base = mapping->base + mapping->layout.block_offset,
                                   .size = mapping->layout.block_size};
  olm_mutex_lock(&lock);
  bool clashes = olm_interval_find(&by_address, import->block.base, import->block.size) != NULL;
  if (!clashes) {
    olm_interval_insert(&by_address, &import->block);
    olm_hash_insert(&by_handle, &import->entry, import->handle.secret[0]);
    OLM_STORE_RELAXED(import_count, by_handle.count);
    *address = import->block.base;
  }
  olm_mutex_unlock(&lock);
  return clashes ? olm_error(OL_ERRC_UNSUPPORTED,
                             "the driver gave an address that another device's import has")
                 : OL_SUCCESS;
}

static ol_result_t open_new(olm_device_t *device, const olm_ipc_handle_t *handle, import_t *import,
                            void **out) {
  *import = (import_t){.closing.mapping.device = device, .handle = *handle, .references = 1};
  olm_closing_t *closing = &import->closing;
  olm_connection_t *connection = olm_connection_open(handle, &closing->hold);
  if (!connection) {
    olm_free(import);
    return olm_error_no_host_memory();
  }
  closing->connection = connection;
  olm_connection_lock(connection);
  /* Another thread may have been importing the same. */
  void *earlier = reopen(device, handle);
  ol_result_t error =
      earlier ? OL_SUCCESS
              : olm_ipc_mapping_open(&closing->mapping, connection, handle, closing->hold);
  if (earlier)
    *out = earlier;
  else if (!error)
    error = enter(import, out);
  olm_connection_unlock(connection);
  if (earlier || error)
    olm_closing_begin(closing, NULL);
  return error;
}

ol_result_t olm_imports_open(olm_device_t *device, const olm_ipc_handle_t *handle, void **out) {
  void *earlier = reopen(device, handle);
  if (earlier) {
    *out = earlier;
    return OL_SUCCESS;
  }
  olm_closing_collect(OLM_TOUCH_ROUTINE, false);
  ol_result_t error = olm_closing_prepare();
  if (error)
    return error;
  import_t *import = olm_calloc(1, sizeof *import);
  return import ? open_new(device, handle, import, out) : olm_error_no_host_memory();
}

/* ---- While it is open ---- */

bool olm_imports_find_handle(const void *address, olm_ipc_handle_t *handle) {
  const import_t *import = find_and_lock(address);
  if (!import)
    return false;
  *handle = import->handle;
  olm_mutex_unlock(&lock);
  return true;
}

bool olm_imports_find(const void *address, olm_block_info_t *info) {
  const import_t *import = find_and_lock(address);
  if (!import)
    return false;
  *info = (olm_block_info_t){.base = import->block.base,
                             .size = import->block.size,
                             .device = device_of(import),
                             .type = type_of(import),
                             .queue = olm_queue_id_queue(import->queue_id)};
  olm_mutex_unlock(&lock);
  return true;
}

static bool add_user(import_t *import, uint64_t queue_id) {
  /* A long-lived block must not collect an entry for every queue that has come and gone. */
  size_t place = 0;
  while (place < import->user_count && import->users[place] != queue_id &&
         olm_queue_id_timeline(import->users[place]))
    place++;
  if (place == import->user_count) {
    uint64_t *users = olm_realloc(import->users, (place + 1) * sizeof *users);
    if (!users)
      return false;
    import->users = users;
    import->user_count++;
  }
  import->users[place] = queue_id;
  return true;
}

ol_result_t olm_imports_record_use(const void *address, const olm_timeline_t *timeline,
                                   bool as_owner) {
  import_t *import = find_and_lock(address);
  if (!import)
    return olm_error(OL_ERRC_NOT_FOUND, "the address is in no live allocation");
  uint64_t queue_id = timeline ? OLM_LOAD_ACQUIRE(timeline->queue_id) : 0;
  bool added = !queue_id || add_user(import, queue_id);
  if (added && as_owner)
    import->queue_id = queue_id;
  olm_mutex_unlock(&lock);
  return added ? OL_SUCCESS : olm_error_no_host_memory();
}

/* ---- Closing ---- */

static bool add_fence(import_t *import, uint64_t queue_id) {
  return olm_fence_set_add(&import->closing.fences, olm_queue_id_fence(queue_id, NULL));
}

/* Needs the lock. False means no host memory. */
static bool add_fences(import_t *import, const olm_timeline_t *timeline,
                       const olm_timeline_t *graph) {
  const olm_queue_set_t *all_that_reach =
      olm_queue_set_of(type_of(import) == OL_ALLOC_TYPE_DEVICE ? device_of(import) : NULL);
  bool added = timeline ? add_fence(import, OLM_LOAD_RELAXED(timeline->queue_id))
                        : olm_queue_set_fences(all_that_reach, &import->closing.fences);
  if (added && graph)
    added = add_fence(import, OLM_LOAD_RELAXED(graph->queue_id));
  for (size_t i = 0; added && i < import->user_count; i++)
    added = add_fence(import, import->users[i]);
  return added;
}

/* Needs the lock, and drops it. */
static void close_and_unlock(import_t *import, const olm_timeline_t *named) {
  olm_interval_remove(&by_address, &import->block);
  olm_hash_remove(&by_handle, &import->entry);
  OLM_STORE_RELAXED(import_count, by_handle.count);
  olm_mutex_unlock(&lock);
  olm_free(import->users);
  olm_closing_begin(&import->closing, named);
}

ol_result_t olm_imports_free(olm_timeline_t *timeline, void *address) {
  olm_timeline_t *graph = NULL;
  ol_result_t error = timeline ? olm_timeline_name_graph(timeline, &graph) : OL_SUCCESS;
  if (error)
    return error;
  import_t *import = find_and_lock(address);
  if (!import)
    return olm_memory_refuse_free();
  if (import->block.base != address)
    error = olm_memory_refuse_free();
  else if (!add_fences(import, timeline, graph))
    error = olm_error_no_host_memory();
  if (!error && --import->references == 0)
    close_and_unlock(import, graph ? NULL : timeline);
  else
    olm_mutex_unlock(&lock);
  return error;
}

/* Needs the lock. */
static import_t *find_of_device(const olm_device_t *device) {
  for (olm_hash_entry_t *entry = by_handle.oldest; entry; entry = entry->newer) {
    import_t *import = OLM_CONTAINER_OF(entry, import_t, entry);
    if (!device || device_of(import) == device)
      return import;
  }
  return NULL;
}

void olm_imports_end(const olm_device_t *device) {
  for (;;) {
    olm_mutex_lock(&lock);
    import_t *import = find_of_device(device);
    if (!import)
      break;
    close_and_unlock(import, NULL);
  }
  olm_mutex_unlock(&lock);
  olm_closing_finish(device);
}
