#include "ipc/mapping.h"

#include "base/system.h"
#include "transfer/shared_pages.h"

#include <string.h>

typedef struct olm_ipc_chunk {
  struct olm_ipc_chunk *next;
  uint64_t handle;
  size_t offset;
  size_t size;
  bool mapped;
} chunk_t;

static ol_result_t check_device(const olm_device_t *device, const olm_ipc_reply_t *reply) {
  const ol_plugin_t *ops = device->ops;
  if (reply->layout.kind == OLM_IPC_PAGES)
    return OL_SUCCESS;
  if (strncmp(reply->text, ops->Name, sizeof reply->text - 1) != 0)
    return olm_error(OL_ERRC_INVALID_DEVICE, "the block is %s device memory, but the device is %s",
                     reply->text, ops->Name);
  bool is_able = reply->layout.kind == OLM_IPC_CHUNKS
                     ? ops->ImportChunk && device->info.Flags & OL_PLUGIN_DEVICE_VIRTUAL_MEMORY
                     : ops->ImportAllocation != NULL;
  return is_able ? OL_SUCCESS
                 : olm_error(OL_ERRC_UNSUPPORTED, "this device cannot import that kind of memory");
}

/* Gives the span its addresses, and unless it is of chunks its memory too. */
static ol_plugin_status_t open_span(olm_ipc_mapping_t *mapping, const olm_ipc_reply_t *reply,
                                    const olm_ipc_files_t *files) {
  olm_device_t *device = mapping->device;
  const olm_ipc_layout_t *layout = &reply->layout;
  ol_plugin_export_t export = {.Size = sizeof export,
                               .Descriptor = files->count > 0 ? files->numbers[0] : -1};
  memcpy(export.Data, reply->plugin_data, sizeof export.Data);
  void *base = NULL;
  ol_plugin_status_t status;
  if (layout->kind == OLM_IPC_CHUNKS)
    status = device->ops->ReserveAddresses(device->handle, layout->span, &base);
  else if (layout->kind == OLM_IPC_ALLOCATION)
    status = device->ops->ImportAllocation(device->handle, &export, layout->span, &base);
  else
    status = olm_shared_pages_import(device, export.Descriptor, layout->file_offset, layout->span,
                                     layout->alignment, &base);
  mapping->layout = *layout;
  mapping->base = status ? NULL : base;
  return status;
}

static size_t bytes_fetched(const olm_ipc_mapping_t *mapping) {
  if (mapping->layout.kind != OLM_IPC_CHUNKS)
    return mapping->layout.span;
  return mapping->chunks ? mapping->chunks->offset + mapping->chunks->size : 0;
}

static ol_result_t add_chunk(olm_ipc_mapping_t *mapping, int file, size_t size) {
  const olm_device_t *device = mapping->device;
  chunk_t *chunk = olm_calloc(1, sizeof *chunk);
  if (!chunk)
    return olm_error_no_host_memory();
  *chunk = (chunk_t){.next = mapping->chunks, .offset = bytes_fetched(mapping), .size = size};
  ol_plugin_status_t status = device->ops->ImportChunk(device->handle, file, &chunk->handle);
  if (status) {
    olm_free(chunk);
    return olm_plugin_error(status);
  }
  mapping->chunks = chunk;
  status = device->ops->Map(device->handle, mapping->base + chunk->offset, size, chunk->handle);
  chunk->mapped = !status;
  return olm_plugin_result(status);
}

static ol_result_t add_pieces(olm_ipc_mapping_t *mapping, const olm_ipc_reply_t *reply,
                              const olm_ipc_files_t *files) {
  ol_result_t error = check_device(mapping->device, reply);
  if (!error && !mapping->base)
    error = olm_plugin_result(open_span(mapping, reply, files));
  for (size_t i = 0; !error && reply->layout.kind == OLM_IPC_CHUNKS && i < files->count; i++)
    error = add_chunk(mapping, files->numbers[i], reply->chunk_sizes[i]);
  return error;
}

ol_result_t olm_ipc_mapping_open(olm_ipc_mapping_t *mapping, olm_connection_t *connection,
                                 const olm_ipc_handle_t *handle, uint64_t hold) {
  olm_ipc_request_t request = {.verb = OLM_IPC_FETCH, .hold = hold, .handle = *handle};
  ol_result_t error;
  do {
    olm_ipc_reply_t reply;
    olm_ipc_files_t files = {0};
    error = olm_connection_fetch(connection, &request, &reply, &files);
    if (!error)
      error = add_pieces(mapping, &reply, &files);
    olm_ipc_files_close(&files);
    request.fetched = bytes_fetched(mapping);
  } while (!error && request.fetched < mapping->layout.span);
  return error;
}

static void forget_last_chunk(olm_ipc_mapping_t *mapping) {
  chunk_t *chunk = mapping->chunks;
  mapping->chunks = chunk->next;
  olm_free(chunk);
}

static ol_plugin_status_t close_span(const olm_ipc_mapping_t *mapping) {
  olm_device_t *device = mapping->device;
  if (mapping->layout.kind == OLM_IPC_CHUNKS)
    return device->ops->FreeAddresses(device->handle, mapping->base, mapping->layout.span);
  if (mapping->layout.kind == OLM_IPC_ALLOCATION)
    return device->ops->CloseAllocation(device->handle, mapping->base, mapping->layout.span);
  return olm_shared_pages_release(device, mapping->base, mapping->layout.span);
}

bool olm_ipc_mapping_close(olm_ipc_mapping_t *mapping) {
  const olm_device_t *device = mapping->device;
  for (chunk_t *chunk; (chunk = mapping->chunks); forget_last_chunk(mapping)) {
    if (chunk->mapped &&
        device->ops->Unmap(device->handle, mapping->base + chunk->offset, chunk->size))
      return false;
    chunk->mapped = false;
    if (device->ops->DestroyChunk(device->handle, chunk->handle, chunk->size))
      return false;
  }
  if (mapping->base && close_span(mapping))
    return false;
  mapping->base = NULL;
  return true;
}

void olm_ipc_mapping_abandon(olm_ipc_mapping_t *mapping) {
  while (mapping->chunks)
    forget_last_chunk(mapping);
}

bool olm_ipc_mapping_close_waits(const olm_ipc_mapping_t *mapping) {
  return mapping->base && mapping->layout.kind != OLM_IPC_CHUNKS &&
         mapping->device->info.Flags & OL_PLUGIN_DEVICE_RELEASE_WAITS;
}
