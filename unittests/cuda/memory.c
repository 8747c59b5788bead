/* Kernels and the driver's own calls on olmem's memory. */
#include "rig.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static uint32_t *sequence(size_t size, uint32_t seed) {
  uint32_t *words = test_buffer(size);
  for (size_t i = 0; i < size / sizeof *words; i++)
    words[i] = seed + (uint32_t)i;
  return words;
}

static void write_and_read_with_kernels(ol_device_handle_t device, void *block, size_t size) {
  stamp(NULL, block, size, 11);
  settle();
  assert_holds(device, block, sequence(size, 11), size);
  write_bytes(device, block, sequence(size, 22), size);
  check(NULL, block, size, 22);
  settle();
}

CUDA_TEST(kernels_use_each_kind) {
  FOR_EACH_KIND(kind) {
    size_t sizes[] = {100, kind == OL_ALLOC_TYPE_MANAGED ? 64 * KIB : 5 * MIB};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
      void *block = must_alloc(f->device, kind, sizes[i]);
      write_and_read_with_kernels(f->device, block, sizes[i]);
      assert_ok(olMemFree(block));
    }
  }
}

CUDA_TEST(kernels_cross_chunk_borders) {
  /* Growing in steps leaves several mappings under the last block, whatever the size of a chunk. */
  for (size_t size = 3 * MIB; size < 70 * MIB; size *= 2)
    assert_ok(olMemFree(must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, size)));
  void *block = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, 70 * MIB);
  write_and_read_with_kernels(f->device, block, 70 * MIB);
  assert_ok(olMemFree(block));
}

CUDA_TEST(ranges_that_share_a_page_are_pinned_apart) {
  enum { SIZE = 1000 };
  char *host = (char *)sequence(SIZE, 5);
  void *pinned[2];
  assert_ok(olMemRegister(f->device, host + 100, 100, OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY, pinned));
  assert_ok(
      olMemRegister(f->device, host + 200, 300, OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY, pinned + 1));

  /* Each copy straddles a border of the ranges. */
  void *block = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, SIZE);
  static const size_t spans[][2] = {{0, SIZE}, {0, 150}, {100, 400}, {300, 700}};
  for (size_t i = 0; i < COUNT_OF(spans); i++) {
    char *start = host + spans[i][0];
    write_bytes(f->device, block, start, spans[i][1]);
    memset(start, 0, spans[i][1]);
    read_bytes(f->device, start, block, spans[i][1]);
    assert_memory_equal(host, sequence(SIZE, 5), SIZE);
  }
  assert_ok(olMemFree(block));

  assert_ok(olMemUnregister(f->device, host + 100, OL_MEMORY_REGISTER_FLAG_UNLOCK_MEMORY));
  stamp(NULL, pinned[1], 300, 77);
  settle();
  assert_memory_equal(host + 200, sequence(300, 77), 300);
  assert_ok(olMemUnregister(f->device, host + 200, OL_MEMORY_REGISTER_FLAG_UNLOCK_MEMORY));
}

CUDA_TEST(memory_that_the_program_pinned_stays_pinned) {
  char *host = test_buffer(64 * KIB);
  assert_cuda(cu.MemHostRegister(host, 64 * KIB, CU_MEMHOSTREGISTER_DEVICEMAP));
  void *pinned = NULL;
  assert_ok(olMemRegister(f->device, host, KIB, OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY, &pinned));
  assert_non_null(pinned);
  assert_ok(olMemUnregister(f->device, host, OL_MEMORY_REGISTER_FLAG_UNLOCK_MEMORY));
  assert_cuda(cu.MemHostUnregister(host));
}

static bool is_pinned(void *host) {
  return cu.MemHostGetDevicePointer(&(CUdeviceptr){0}, host, 0) == CUDA_SUCCESS;
}

CUDA_TEST(a_range_is_unpinned_while_the_device_stays_busy) {
  char *host = test_buffer(64 * KIB);
  CUstream stream = new_stream();
  wrap(stream);
  assert_ok(olMemRegister(f->device, host, KIB, OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY, &(void *){0}));
  spin_for(stream, 20000);
  assert_true(is_pinned(host));
  assert_ok(olMemUnregister(f->device, host, OL_MEMORY_REGISTER_FLAG_UNLOCK_MEMORY));
  for (int i = 0; i < 5000 && is_pinned(host); i++) {
    spin_for(stream, 2000);
    sleep_ms(1);
  }
  assert_false(is_pinned(host));
}

CUDA_TEST(read_only_memory_can_be_pinned) {
  enum { SIZE = 256 << 10 };
  int supported = 0;
  assert_cuda(
      cu.DeviceGetAttribute(&supported, CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED, 0));
  if (!supported)
    skip_because("this GPU cannot pin read-only memory");
  void *host = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_true(host != MAP_FAILED);
  memcpy(host, sequence(SIZE, 3), SIZE);
  assert_int_equal(mprotect(host, SIZE, PROT_READ), 0);

  void *pinned = NULL;
  assert_ok(olMemRegister(f->device, host, SIZE, OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY, &pinned));
  check(NULL, pinned, SIZE, 3);
  settle();
  assert_ok(olMemUnregister(f->device, host, OL_MEMORY_REGISTER_FLAG_UNLOCK_MEMORY));
  munmap(host, SIZE);
}

CUDA_TEST(device_memory_is_rdma_capable) {
  int supported = 0;
  assert_cuda(cu.DeviceGetAttribute(
      &supported, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, 0));
  if (!supported)
    skip_because("this GPU has no GPUDirect RDMA");
  char *block = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, 70 * MIB);
  for (size_t offset = 0; offset < 70 * MIB; offset += MIB) {
    unsigned capable = 0;
    assert_cuda(cu.PointerGetAttribute(&capable, CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE,
                                       cuda_address(block + offset)));
    assert_true(capable);
  }
  assert_ok(olMemFree(block));
}

CUDA_TEST(pitches_may_pass_the_drivers_limit) {
  enum { WIDTH = 64, HEIGHT = 3 };
  int limit = 0;
  assert_cuda(cu.DeviceGetAttribute(&limit, CU_DEVICE_ATTRIBUTE_MAX_PITCH, 0));
  size_t pitch = ((size_t)limit + 512) / 256 * 256;
  size_t size = pitch * (HEIGHT - 1) + WIDTH;
  uint64_t capacity = 0;
  assert_ok(olGetDeviceInfo(f->device, OL_DEVICE_INFO_GLOBAL_MEM_SIZE, sizeof capacity, &capacity));
  if (size > capacity / 2)
    skip_because("the GPU is too small for such a pitch");
  char *block = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, size);

  assert_ok(olMemFill2D(NULL, block, pitch, 4, "\3\3\3\3", WIDTH, HEIGHT));
  for (size_t row = 0; row < HEIGHT; row++)
    assert_filled(f->device, block + row * pitch, 3, WIDTH);
  char *rows = (char *)sequence(WIDTH * HEIGHT, 9);
  assert_ok(olMemcpy2D(NULL, block, pitch, f->device, rows, WIDTH, f->host, WIDTH, HEIGHT));
  for (size_t row = 0; row < HEIGHT; row++)
    assert_holds(f->device, block + row * pitch, rows + row * WIDTH, WIDTH);
  assert_ok(olMemFree(block));
}

/* ---- Kernels keep running while the manager moves chunks from hole to hole ---- */

enum { STREAMS = 3, SLOTS = 40 };

struct slot {
  void *block;
  size_t size;
  uint32_t seed;
  size_t owner;
};

struct workload {
  ol_device_handle_t device;
  bool async;
  CUstream streams[STREAMS];
  ol_queue_handle_t queues[STREAMS];
};

static void fill_slot(const struct workload *work, struct slot *slot) {
  slot->block = work->async ? alloc_on(work->queues[slot->owner], slot->size)
                            : must_alloc(work->device, OL_ALLOC_TYPE_DEVICE, slot->size);
  stamp(work->streams[slot->owner], slot->block, slot->size, slot->seed);
}

static void empty_slot(const struct workload *work, struct slot *slot, size_t reader) {
  if (reader != slot->owner) {
    ol_event_handle_t written = NULL;
    assert_ok(olCreateEvent(work->queues[slot->owner], OL_EVENT_FLAGS_NONE, &written));
    assert_ok(olWaitEvents(work->queues[reader], &written, 1));
    assert_ok(olDestroyEvent(written));
  }
  /* The delay keeps the check pending while the next blocks are handed out. */
  spin_for(work->streams[reader], 300);
  check(work->streams[reader], slot->block, slot->size, slot->seed);
  assert_ok(work->async ? olMemFreeAsync(work->queues[reader], slot->block)
                        : olMemFree(slot->block));
  slot->block = NULL;
}

static void run_workload(bool async) {
  test_setenv("OLMEM_SLACK", "0");
  struct workload work = {.device = rig_open()->device, .async = async};
  for (size_t i = 0; i < STREAMS; i++) {
    work.streams[i] = new_stream();
    work.queues[i] = wrap(work.streams[i]);
  }
  size_t largest = standin ? 12 * MIB : 400 * MIB;
  size_t steps = standin ? 200 : 4000;
  /* Some gigabytes are live. The limit is what stops pending blocks from piling up. */
  assert_ok(olMemSetLimit(work.device, OL_ALLOC_TYPE_DEVICE, SLOTS * largest / 2));

  struct random random = random_start(0);
  struct slot slots[SLOTS] = {0};
  for (size_t step = 0; step < steps + SLOTS; step++) {
    struct slot *slot = &slots[step < steps ? random_below(&random, SLOTS) : step - steps];
    size_t stream = random_below(&random, STREAMS);
    if (slot->block)
      empty_slot(&work, slot, random_below(&random, 4) ? slot->owner : stream);
    if (step < steps) {
      size_t size = 4 + random_below(&random, largest >> random_below(&random, 5));
      *slot = (struct slot){.size = size, .seed = (uint32_t)random_next(&random), .owner = stream};
      fill_slot(&work, slot);
    }
  }
  settle();
}

static void case_sync_workload(void) {
  run_workload(false);
}
TEST_WITH(data_survives_remapping, .run = case_sync_workload, .obstacle = fixture_obstacle)

static void case_async_workload(void) {
  run_workload(true);
}
TEST_WITH(data_survives_async_remapping, .run = case_async_workload, .obstacle = fixture_obstacle)
