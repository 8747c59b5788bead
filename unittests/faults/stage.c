#include "stage.h"

#include "memory/verify.h"

enum { MOST_BLOCKS = 256, MOST_QUEUES = 16, MOST_POOLS = 4, MOST_SAMPLES = 32 };

ol_device_handle_t gpu, peer, cpu;

/* A scene's threads run one at a time. */
static struct block blocks[MOST_BLOCKS];
static size_t block_count;
static ol_queue_handle_t queues[MOST_QUEUES];
static size_t queue_count;
static ol_mem_pool_handle_t pools[MOST_POOLS];
static size_t pool_count;
static unsigned failures;
static uint8_t last_value;

static void assert_sound(const char *after) {
  const char *broken = olm_memory_verify();
  assert_that(!broken, "after %s: %s", after, broken);
}

bool judge(ol_result_t result, const char *call) {
  if (!result)
    return true;
  failures++;
  assert_that(result->Code == OL_ERRC_OUT_OF_RESOURCES || result->Code == OL_ERRC_BACKEND_FAILURE,
              "%s gave code %d: %s", call, result->Code, result->Details);
  assert_that(strlen(result->Details) > 0, "%s failed without details", call);
  assert_sound(call);
  return false;
}

unsigned count_failures(void) {
  return failures;
}

void mark(ol_queue_handle_t queue, struct block *block) {
  if (!block || !block->address)
    return;
  struct sample sample = sample_of(block->address, block->size);
  block->value = ++last_value;
  block->written_later = queue != NULL;
  block->trusted =
      succeeds(olMemFill2D(queue, sample.first, sample.stride, 1, &block->value, 1, sample.count));
}

static struct block *note_block(ol_result_t result, struct block block, ol_queue_handle_t queue) {
  if (!judge(result, "an allocation")) {
    assert_that(!block.address, "a failed allocation wrote its output");
    return NULL;
  }
  assert_that(block_count < MOST_BLOCKS, "the scene has too many blocks");
  blocks[block_count] = block;
  mark(queue, &blocks[block_count]);
  return &blocks[block_count++];
}

struct block *take(ol_device_handle_t device, ol_alloc_type_t kind, size_t size, size_t alignment) {
  void *address = NULL;
  ol_result_t result = alignment ? olMemAllocAligned(device, kind, size, alignment, &address)
                                 : olMemAlloc(device, kind, size, &address);
  assert_that(!alignment || (uintptr_t)address % alignment == 0, "%p is misaligned", address);
  return note_block(
      result, (struct block){.address = address, .size = size, .device = device, .kind = kind},
      NULL);
}

static ol_device_handle_t device_of(ol_queue_handle_t queue) {
  ol_device_handle_t device = NULL;
  assert_ok(olGetQueueInfo(queue, OL_QUEUE_INFO_DEVICE, sizeof(void *), (void *)&device));
  return device;
}

struct block *take_on(ol_queue_handle_t queue, ol_alloc_type_t kind, size_t size) {
  if (!queue)
    return NULL;
  ol_device_handle_t device = device_of(queue);
  void *address = NULL;
  ol_result_t result = olMemAllocAsync(queue, kind, size, 0, &address);
  return note_block(
      result, (struct block){.address = address, .size = size, .device = device, .kind = kind},
      queue);
}

void give(ol_queue_handle_t queue, struct block *block) {
  if (block && block->address &&
      succeeds(queue ? olMemFreeAsync(queue, block->address) : olMemFree(block->address)))
    block->address = NULL;
}

static ol_queue_handle_t note_queue(ol_result_t result, ol_queue_handle_t queue) {
  assert_that(judge(result, "making a queue") == (queue != NULL), "the output and result disagree");
  assert_that(queue_count < MOST_QUEUES, "the scene has too many queues");
  queues[queue_count++] = queue;
  return queue;
}

ol_queue_handle_t open_queue(ol_device_handle_t device) {
  ol_queue_handle_t queue = NULL;
  ol_result_t result = olCreateQueue(device, &queue);
  return note_queue(result, queue);
}

ol_queue_handle_t open_native_queue(bool borrowed, void **stream) {
  ol_queue_handle_t queue = NULL;
  if (!sim->CreateStream(0, stream))
    return NULL;
  ol_result_t result = borrowed ? olBorrowQueue(gpu, *stream, &queue)
                                : olCreateQueueFromNative(gpu, *stream, &queue);
  return note_queue(result, queue);
}

/* Which of the queued work has failed is not known. */
static void distrust_queued_work(void) {
  for (struct block *block = blocks; block < blocks + block_count; block++)
    block->trusted &= !block->written_later;
}

bool sync_queue(ol_queue_handle_t queue) {
  bool done = queue && succeeds(olSyncQueue(queue));
  if (queue && !done)
    distrust_queued_work();
  return done;
}

void close_queue(ol_queue_handle_t queue) {
  if (!queue || !succeeds(olDestroyQueue(queue)))
    return;
  for (size_t i = 0; i < queue_count; i++)
    if (queues[i] == queue)
      queues[i] = NULL;
}

ol_mem_pool_handle_t open_pool(uint32_t flags) {
  ol_mem_pool_handle_t pool = NULL;
  ol_mem_pool_desc_t description = {sizeof description, DEVICE, flags, BUDGET};
  bool is_made = succeeds(olCreateMemPool(gpu, &description, &pool));
  assert_that(is_made == (pool != NULL), "the output and result disagree");
  assert_that(pool_count < MOST_POOLS, "the scene has too many pools");
  pools[pool_count++] = pool;
  return pool;
}

struct block *take_from(ol_mem_pool_handle_t pool, ol_queue_handle_t queue, size_t size) {
  if (!pool)
    return NULL;
  void *address = NULL;
  ol_result_t result = olMemPoolAlloc(pool, queue, size, 0, &address);
  return note_block(result,
                    (struct block){.address = address, .size = size, .device = gpu, .kind = DEVICE},
                    queue);
}

void close_pool(ol_mem_pool_handle_t pool) {
  if (!pool || !succeeds(olDestroyMemPool(pool)))
    return;
  for (size_t i = 0; i < pool_count; i++)
    if (pools[i] == pool)
      pools[i] = NULL;
}

void reset_device(ol_device_handle_t device) {
  bool is_its[COUNT_OF(queues)] = {false};
  for (size_t i = 0; i < queue_count; i++)
    is_its[i] = queues[i] && device_of(queues[i]) == device;
  ol_result_t result = olResetDevice(device);
  if (!succeeds(result) && strstr(result->Details, "nothing was reset"))
    return;
  for (size_t i = 0; i < queue_count; i++)
    if (is_its[i])
      queues[i] = NULL;
  for (struct block *block = blocks; block < blocks + block_count; block++)
    if (block->device == device)
      block->address = NULL;
  if (!result)
    assert_sound("a reset");
}

char *pageable(void) {
  static _Alignas(4096) char memory[PAGEABLE_SIZE];
  return memory;
}

static bool note_device(ol_device_handle_t device, void *unused) {
  (void)unused;
  if (backend_of(device) == OL_PLATFORM_BACKEND_HOST)
    cpu = device;
  else
    *(gpu ? &peer : &gpu) = device;
  return true;
}

bool stage_open(void) {
  block_count = queue_count = pool_count = failures = 0;
  gpu = peer = cpu = NULL;
  ol_platform_backend_t backend = OL_PLATFORM_BACKEND_UNKNOWN;
  if (!succeeds(olInit(&(ol_init_args_t){sizeof(ol_init_args_t), 1, &backend})))
    return false;
  assert_ok(olIterateDevices(note_device, NULL));
  if (peer && cpu)
    return true;
  assert_ok(olShutDown());
  return false;
}

static void check_bytes(const struct block *block, bool device_is_lost) {
  size_t size = 0;
  assert_ok(olGetMemInfo(block->address, OL_MEM_INFO_SIZE, sizeof size, &size));
  assert_int_equal(size, block->size);
  if (!block->trusted || (device_is_lost && block->written_later))
    return;
  struct sample sample = sample_of(block->address, block->size);
  uint8_t bytes[MOST_SAMPLES];
  ol_result_t result =
      olMemcpy2D(NULL, bytes, 1, cpu, sample.first, sample.stride, block->device, 1, sample.count);
  assert_that(!result || (device_is_lost && block->kind != HOST), "%s", result->Details);
  for (size_t i = 0; !result && i < sample.count; i++)
    assert_that(bytes[i] == block->value, "block %td, of %zu bytes, has lost its data",
                block - blocks, block->size);
}

static void assert_pools_empty(ol_device_handle_t device, bool device_is_lost) {
  FOR_EACH_KIND(kind) {
    assert_ok(olMemSetLimit(device, kind, 0));
    ol_result_t result = olMemTrim(device, kind, 0);
    assert_that(!result || device_is_lost, "%s", result->Details);
    assert_int_equal(stats_of(device, kind).LiveBlocks, 0);
    assert_int_equal(stats_of(device, kind).LiveBytes, 0);
    if (!device_is_lost)
      assert_int_equal(stats_of(device, kind).ReservedBytes, 0);
  }
}

void stage_clear(bool device_is_lost) {
  assert_sound("the scene");
  ol_device_handle_t devices[] = {gpu, peer, cpu};
  for (size_t i = 0; i < queue_count; i++)
    sync_queue(queues[i]);
  for (size_t i = 0; i < COUNT_OF(devices); i++)
    assert_true(succeeds(olSyncDevice(devices[i])) || device_is_lost);
  for (struct block *block = blocks; block < blocks + block_count; block++) {
    if (block->address) {
      check_bytes(block, device_is_lost);
      assert_ok(olMemFree(block->address));
    }
  }
  for (size_t i = 0; i < queue_count; i++)
    if (queues[i])
      assert_ok(olDestroyQueue(queues[i]));
  for (size_t i = 0; i < pool_count; i++)
    if (pools[i])
      assert_ok(olDestroyMemPool(pools[i]));
  block_count = queue_count = pool_count = 0;
  for (size_t i = 0; i < COUNT_OF(devices); i++)
    assert_true(succeeds(olSyncDevice(devices[i])) || device_is_lost);
  for (size_t i = 0; i < COUNT_OF(devices); i++)
    assert_pools_empty(devices[i], device_is_lost);
  assert_sound("clearing up");
}
