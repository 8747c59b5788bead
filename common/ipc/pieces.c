#include "ipc/pieces.h"

#include "base/arithmetic.h"
#include "base/system.h"
#include "transfer/shared_pages.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define LARGEST_KEPT_ALIGNMENT ((size_t)2 << 20)

/* The importer maps only the pages that the block touches. */
static void lay_out_pages(const olm_block_info_t *block, size_t file_offset,
                          olm_ipc_layout_t *layout) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  uintptr_t address = (uintptr_t)block->base;
  layout->kind = OLM_IPC_PAGES;
  layout->block_offset = address % page;
  layout->span = olm_align_up(layout->block_offset + block->size, page);
  layout->alignment = olm_min(address & -address, LARGEST_KEPT_ALIGNMENT);
  layout->file_offset = file_offset - layout->block_offset;
}

static ol_result_t find_extents(const olm_block_info_t *block, olm_pieces_t *pieces) {
  const ol_plugin_t *ops = block->device->ops;
  size_t count = 0;
  ol_result_t error = olm_memory_list_extents(block->base, block->size, &pieces->extents, &count);
  if (error)
    return error;
  const olm_extent_t *first = &pieces->extents[0];
  const olm_extent_t *last = &pieces->extents[count - 1];
  pieces->layout.kind = first->is_chunk ? OLM_IPC_CHUNKS : OLM_IPC_ALLOCATION;
  pieces->layout.span = last->start + last->size - first->start;
  pieces->layout.block_offset = (uintptr_t)block->base - first->start;
  if (first->is_chunk ? ops->ExportChunk != NULL : ops->ExportAllocation != NULL)
    return OL_SUCCESS;
  bool would_whole_do = ops->ExportAllocation != NULL;
  olm_pieces_clear(pieces);
  return olm_error(OL_ERRC_UNSUPPORTED, "the %s backend cannot export %s", ops->Name,
                   would_whole_do ? "virtual memory; use a pool of whole allocations"
                                  : "device memory");
}

ol_result_t olm_pieces_find(const olm_block_info_t *block, olm_pieces_t *pieces) {
  size_t file_offset = 0;
  *pieces = (olm_pieces_t){.device = block->device,
                           .layout.block_size = block->size,
                           .file = olm_shared_pages_file(block->base, &file_offset)};
  if (pieces->file >= 0) {
    lay_out_pages(block, file_offset, &pieces->layout);
    return OL_SUCCESS;
  }
  if (block->type == OL_ALLOC_TYPE_HOST ||
      block->device->info.Flags & OL_PLUGIN_DEVICE_HOST_ADDRESSABLE)
    return olm_error(OL_ERRC_UNSUPPORTED, "host memory can be exported only from a pool with "
                                          "OL_MEM_POOL_FLAG_SHAREABLE");
  if (block->type == OL_ALLOC_TYPE_MANAGED)
    return olm_error(OL_ERRC_UNSUPPORTED, "managed memory cannot be exported");
  return find_extents(block, pieces);
}

void olm_pieces_clear(olm_pieces_t *pieces) {
  olm_free(pieces->extents);
  pieces->extents = NULL;
}

static ol_result_t export_chunks(const olm_pieces_t *pieces, size_t fetched, olm_ipc_reply_t *reply,
                                 olm_ipc_files_t *files) {
  const olm_device_t *device = pieces->device;
  size_t offset = 0;
  for (const olm_extent_t *chunk = pieces->extents;
       offset < pieces->layout.span && files->count < OLM_IPC_MAX_PIECES; offset += chunk++->size) {
    if (offset < fetched)
      continue;
    ol_plugin_status_t status =
        device->ops->ExportChunk(device->handle, chunk->handle, &files->numbers[files->count]);
    if (status)
      return olm_plugin_error(status);
    /* Not every driver keeps its descriptors from a program that is spawned meanwhile. */
    fcntl(files->numbers[files->count], F_SETFD, FD_CLOEXEC);
    reply->chunk_sizes[files->count++] = chunk->size;
  }
  return OL_SUCCESS;
}

static ol_result_t export_allocation(const olm_pieces_t *pieces, olm_ipc_reply_t *reply,
                                     olm_ipc_files_t *files) {
  const olm_device_t *device = pieces->device;
  ol_plugin_export_t export = {.Size = sizeof export, .Descriptor = -1};
  ol_plugin_status_t status = device->ops->ExportAllocation(
      device->handle, (void *)pieces->extents->start, pieces->extents->size, &export);
  if (status)
    return olm_plugin_error(status);
  memcpy(reply->plugin_data, export.Data, sizeof export.Data);
  if (export.Descriptor >= 0)
    files->numbers[files->count++] = export.Descriptor;
  return OL_SUCCESS;
}

ol_result_t olm_pieces_export(const olm_pieces_t *pieces, size_t fetched, olm_ipc_reply_t *reply,
                              olm_ipc_files_t *files) {
  reply->layout = pieces->layout;
  (void)snprintf(reply->text, sizeof reply->text, "%s", pieces->device->ops->Name);
  if (pieces->layout.kind == OLM_IPC_CHUNKS)
    return export_chunks(pieces, fetched, reply, files);
  if (pieces->layout.kind == OLM_IPC_ALLOCATION)
    return export_allocation(pieces, reply, files);
  files->numbers[0] = fcntl(pieces->file, F_DUPFD_CLOEXEC, 0);
  files->count = files->numbers[0] >= 0;
  return files->count ? OL_SUCCESS : olm_ipc_system_error(errno, "send the memory");
}
