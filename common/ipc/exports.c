#include "ipc/exports.h"

#include "base/arithmetic.h"
#include "base/hash_table.h"
#include "base/lock.h"
#include "base/system.h"

#include <string.h>

struct olm_export {
  /* Constant. */
  olm_pieces_t pieces;
  uint64_t secret[4];

  /* Under the lock. */
  olm_hash_entry_t entry; /* by the address of the manager's block, until it has ended */
  size_t holds;
  olm_free_token_t *freed; /* once its owner has freed it */
  bool is_revoked;
  bool has_ended; /* only the server sets it while there are holds */
};

static olm_mutex_t lock = OLM_MUTEX_INIT(OLM_RANK_IPC_EXPORTS);
static olm_hash_table_t exports; /* lock */

static olm_export_t *find(uint64_t address) {
  olm_hash_entry_t *entry = olm_hash_find(&exports, address);
  return entry ? OLM_CONTAINER_OF(entry, olm_export_t, entry) : NULL;
}

static void destroy(olm_export_t *export) {
  olm_pieces_clear(&export->pieces);
  olm_free(export);
}

/* Needs the lock, and drops it: a free may call the driver. */
static void end_and_unlock(olm_export_t *export) {
  olm_free_token_t *token = export->has_ended ? NULL : export->freed;
  if (!export->has_ended)
    olm_hash_remove(&exports, &export->entry);
  export->has_ended = true;
  if (export->holds == 0)
    destroy(export);
  olm_mutex_unlock(&lock);
  if (token)
    olm_memory_finish_free(token);
}

static void on_free(void *allocation, olm_free_token_t *token) {
  olm_mutex_lock(&lock);
  olm_export_t *export = find((uintptr_t)allocation);
  if (export)
    export->freed = token;
  if (export && export->holds == 0) {
    end_and_unlock(export);
    return;
  }
  olm_mutex_unlock(&lock);
  if (!export) /* a reset has ended it */
    olm_memory_finish_free(token);
}

static ol_result_t create(const olm_block_info_t *block, void *allocation, olm_export_t **created) {
  olm_export_t *export = olm_calloc(1, sizeof *export);
  if (!export)
    return olm_error_no_host_memory();
  ol_result_t error = olm_pieces_find(block, &export->pieces);
  if (!error)
    error = olm_ipc_random(export->secret, sizeof export->secret);
  if (!error)
    error = olm_memory_set_free_hook(allocation, on_free);
  if (error) {
    destroy(export);
    return error;
  }
  olm_hash_insert(&exports, &export->entry, (uintptr_t)allocation);
  *created = export;
  return OL_SUCCESS;
}

ol_result_t olm_exports_add(const olm_block_info_t *block, olm_ipc_handle_t *handle) {
  olm_block_info_t allocation; /* the block with its guards, in checking mode */
  if (!olm_memory_find(block->base, &allocation))
    return olm_error(OL_ERRC_NOT_FOUND, "the block was freed meanwhile");
  olm_mutex_lock(&lock);
  olm_export_t *export = find((uintptr_t)allocation.base);
  ol_result_t error = export ? OL_SUCCESS : create(block, allocation.base, &export);
  if (export) {
    handle->address = (uintptr_t)allocation.base;
    memcpy(handle->secret, export->secret, sizeof handle->secret);
  }
  olm_mutex_unlock(&lock);
  return error;
}

bool olm_exports_revoke(const void *allocation) {
  olm_mutex_lock(&lock);
  olm_export_t *export = find((uintptr_t)allocation);
  if (export)
    export->is_revoked = true;
  olm_mutex_unlock(&lock);
  return export != NULL;
}

/* It takes the same time wherever they differ. */
static bool knows_secret(const olm_export_t *export, const olm_ipc_handle_t *handle) {
  uint64_t difference = 0;
  for (size_t i = 0; i < sizeof export->secret / sizeof *export->secret; i++)
    difference |= export->secret[i] ^ handle->secret[i];
  return difference == 0;
}

olm_export_t *olm_export_hold(const olm_ipc_handle_t *handle) {
  olm_mutex_lock(&lock);
  olm_export_t *export = find(handle->address);
  bool is_valid = export && !export->freed && !export->is_revoked && knows_secret(export, handle);
  if (is_valid)
    export->holds++;
  olm_mutex_unlock(&lock);
  return is_valid ? export : NULL;
}

void olm_export_release(olm_export_t *export) {
  olm_mutex_lock(&lock);
  if (--export->holds == 0 && (export->freed || export->has_ended))
    end_and_unlock(export);
  else
    olm_mutex_unlock(&lock);
}

const olm_pieces_t *olm_export_pieces(const olm_export_t *export) {
  return export->has_ended ? NULL : &export->pieces;
}

/* Needs the lock. */
static olm_export_t *find_of_device(const olm_device_t *device) {
  for (olm_hash_entry_t *entry = exports.oldest; entry; entry = entry->newer) {
    olm_export_t *export = OLM_CONTAINER_OF(entry, olm_export_t, entry);
    if (!device || export->pieces.device == device)
      return export;
  }
  return NULL;
}

void olm_exports_end(const olm_device_t *device) {
  for (;;) {
    olm_mutex_lock(&lock);
    olm_export_t *export = find_of_device(device);
    if (!export)
      break;
    end_and_unlock(export);
  }
  olm_mutex_unlock(&lock);
}
