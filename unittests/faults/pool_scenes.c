/* The scenes about made pools, graphs, the bound on pending frees, and a reset. */
#include "stage.h"

static bool count_block(const ol_mem_block_t *block, void *count) {
  *(size_t *)count += block->Bytes > 0;
  return true;
}

/* The pool goes while one block is live and another is pending. */
static void use_pool(uint32_t flags) {
  ol_queue_handle_t queue = open_queue(gpu);
  ol_mem_pool_handle_t pool = open_pool(flags);
  give(NULL, take_from(pool, NULL, 100));
  give(queue, take_from(pool, queue, 3 * MIB));
  struct block *survivors[] = {take_from(pool, NULL, 100), take_from(pool, queue, 300 * KIB)};
  size_t count = 0;
  if (pool && succeeds(olMemPoolIterateBlocks(pool, count_block, &count)))
    assert_true(count >= (size_t)(survivors[0] != NULL) + (survivors[1] != NULL));
  if (pool)
    succeeds(olMemPoolTrim(pool, 0));
  give(queue, take_from(pool, queue, 5 * MIB));
  close_pool(pool);
  give(queue, survivors[1]);
  take_from(open_pool(flags), NULL, 100);
}

void use_made_pools(void) {
  use_pool(0);
}

void use_whole_allocations(void) {
  use_pool(OL_MEM_POOL_FLAG_WHOLE_ALLOCATIONS);
}

/* The block that outlives the graph is written by its launch. */
static void capture_and_launch(ol_queue_handle_t queue, void *stream) {
  if (!sim->BeginCapture(stream))
    return;
  give(queue, take_on(queue, DEVICE, 100));
  give(queue, take_on(queue, DEVICE, 3 * MIB));
  struct block *result = take_on(queue, DEVICE, 3 * MIB);
  void *graph = NULL;
  assert_true(sim->KeepCapture(stream, &graph));
  take(gpu, DEVICE, 3 * MIB, 0);
  succeeds(olMemTrim(gpu, DEVICE, 0));
  if (!sim->LaunchGraph(graph, stream) && result)
    result->trusted = false;
  sim->DestroyGraph(graph);
}

void allocate_in_captures(void) {
  void *stream = NULL;
  ol_queue_handle_t queue = open_native_queue(true, &stream);
  if (queue)
    capture_and_launch(queue, stream);
  queue = open_native_queue(false, &stream);
  if (queue && succeeds(olAnnounceCaptures(gpu, queue)) && succeeds(olNotifyCaptureBegin(gpu))) {
    capture_and_launch(queue, stream);
    succeeds(olNotifyCaptureEnd(gpu));
  }
}

void run_ahead(void) {
  ol_queue_handle_t queue = open_queue(gpu);
  for (int turn = 0; turn < 6; turn++) {
    struct block *block = take(gpu, DEVICE, 30 * MIB, 0);
    mark(queue, block);
    give(NULL, block);
  }
}

/* The first device's blocks must come through. */
void reset_a_device(void) {
  ol_queue_handle_t queue = open_queue(peer);
  take(gpu, DEVICE, 100, 0);
  take(peer, HOST, 100, 0);
  take_on(queue, DEVICE, 100);
  give(queue, take_on(queue, DEVICE, 3 * MIB));
  reset_device(peer);
  take(peer, DEVICE, 100, 0);
}
