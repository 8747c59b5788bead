/* The simulated device can import its own process's blocks, so one sweep covers both sides. */
#include "stage.h"

static void share(struct block *block, ol_queue_handle_t queue) {
  ol_mem_ipc_handle_t handle;
  void *imported = NULL;
  if (!block || !succeeds(olMemExport(block->address, &handle)))
    return;
  bool is_imported = succeeds(olMemImport(gpu, &handle, &imported));
  assert_that(is_imported == (imported != NULL), "the output and result disagree");
  if (!is_imported)
    return;
  give(NULL, block);
  if (queue && succeeds(olMemRecordUse(imported, queue)))
    succeeds(olMemFill(queue, imported, 1, &block->value, 1));
  /* With so few queues to wait for, a close needs no memory. */
  assert_ok(queue ? olMemFreeAsync(queue, imported) : olMemFree(imported));
}

void share_blocks(void) {
  share(take(gpu, DEVICE, 100, 0), NULL);
  share(take(gpu, DEVICE, 5 * MIB, 0), open_queue(gpu));
}
