/* Fills. What the plugin cannot do itself is seeded with a few periods of the pattern, and then
 * spread by copies within the device. */
#include "base/error.h"
#include "base/system.h"
#include "timeline/releaser.h"
#include "transfer/copy.h"
#include "transfer/pins.h"
#include "transfer/staging.h"
#include "transfer/transfer.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* The most that is seeded, unless the pattern is longer. */
#define SEED_SIZE ((size_t)32 << 10)
/* Where the pattern allows it, a seed is a multiple of this, so that the copies are aligned. */
#define SEED_ALIGNMENT 256
/* The longest pattern that may be seeded with one native fill for each byte. */
#define LONGEST_BYTEWISE_SEED 256
/* Doubling stops at a source of this size, which is then repeated. A source that stays in the cache
 * saves reading memory, and a larger one saves calls. */
#define DEVICE_SOURCE_LIMIT ((size_t)256 << 20)
#define CPU_SOURCE_LIMIT ((size_t)16 << 10)
/* With fewer pieces than this in a row, doubling takes no more calls than repeating. */
#define FEWEST_REPEATS 8
/* A GPU writes whole sectors of this size faster than parts of them. */
#define PIECE_ALIGNMENT 32
_Static_assert(PIECE_ALIGNMENT % OL_PLUGIN_REPEAT_ALIGNMENT == 0, "plugins must take each piece");
/* A smaller fill is not worth the milliseconds that a plugin may take to prepare for repeating. */
#define SMALLEST_TO_PREPARE ((size_t)16 << 20)

typedef struct fill {
  olm_endpoint_t dst;
  olm_shape_t shape;
  const unsigned char *pattern;
  size_t period;
} fill_t;

typedef struct fill_task {
  fill_t fill;
  unsigned char pattern[];
} fill_task_t;

/* The periods that divide the size are the multiples of the shortest, so prime factors can be taken
 * off one by one. */
static size_t shortest_period(const unsigned char *pattern, size_t size) {
  size_t period = size;
  for (size_t rest = size, factor = 2; rest > 1;) {
    if (rest % factor != 0) {
      factor = factor > rest / factor ? rest : factor + 1;
      continue;
    }
    rest /= factor;
    if (memcmp(pattern, pattern + period / factor, period - period / factor) == 0)
      period /= factor;
  }
  return period;
}

static void repeat_pattern(char *dst, size_t size, const fill_t *fill) {
  if (fill->period == 1) {
    memset(dst, fill->pattern[0], size);
    return;
  }
  memmove(dst, fill->pattern, fill->period);
  size_t source = fill->period;
  for (size_t done = source; done < size;) {
    size_t step = olm_min(source, size - done);
    memcpy(dst + done, dst, step);
    done += step;
    if (done <= CPU_SOURCE_LIMIT)
      source = done;
  }
}

static void fill_on_cpu(const fill_t *fill) {
  for (size_t row = 0; row < fill->shape.height; row++)
    repeat_pattern(fill->dst.address + row * fill->dst.pitch, fill->shape.width, fill);
}

static ol_result_t run_task(void *task) {
  fill_on_cpu(&((fill_task_t *)task)->fill);
  return OL_SUCCESS;
}

static ol_result_t fill_host(olm_queue_t *queue, const fill_t *fill) {
  if (!queue) {
    fill_on_cpu(fill);
    return OL_SUCCESS;
  }
  fill_task_t *task = olm_calloc(1, sizeof *task + fill->period);
  if (!task)
    return olm_error_no_host_memory();
  task->fill = *fill;
  task->fill.pattern = memcpy(task->pattern, fill->pattern, fill->period);
  ol_result_t error = olm_queue_run_task(
      queue, (olm_host_task_t){.run = run_task, .finish = olm_free, .argument = task});
  if (error)
    olm_free(task);
  return error;
}

static bool fits_natively(const olm_queue_t *queue, const fill_t *fill) {
  const olm_device_t *device = fill->dst.device;
  size_t mask = fill->period - 1;
  size_t pitch = fill->shape.height > 1 ? fill->dst.pitch : 0;
  return (!queue || queue->device == device) && device->ops->Fill &&
         fill->period <= device->info.MaxFillPattern && (fill->period & mask) == 0 &&
         (((uintptr_t)fill->dst.address | pitch) & mask) == 0;
}

static ol_result_t fill_natively(olm_queue_t *queue, const fill_t *fill) {
  const olm_device_t *device = fill->dst.device;
  ol_plugin_fill_t request = {.Size = sizeof request,
                              .Dst = fill->dst.address,
                              .Pitch = fill->shape.height > 1 ? fill->dst.pitch : fill->shape.width,
                              .Pattern = fill->pattern,
                              .PatternSize = fill->period,
                              .Width = fill->shape.width,
                              .Height = fill->shape.height};
  return olm_queue_submit(queue, device, (olm_command_t){OLM_COMMAND_FILL, .fill = &request});
}

/* Extends the first `done` bytes of the first row to `wanted`. */
static ol_result_t double_along_row(olm_queue_t *queue, const fill_t *fill, size_t done,
                                    size_t wanted) {
  olm_copy_step_t step = {.src = fill->dst};
  ol_result_t error = OL_SUCCESS;
  for (size_t source = done; done < wanted && !error; done += step.shape.width) {
    if (done <= DEVICE_SOURCE_LIMIT)
      source = done;
    step.dst = olm_endpoint_at(fill->dst, 0, done);
    step.shape = (olm_shape_t){olm_min(source, wanted - done), 1};
    error = olm_copy_step_run(queue, &step);
  }
  return error;
}

static bool prepare_to_repeat(const olm_device_t *device) {
  if (!olm_waiting_calls_begin(device, false))
    return false;
  bool can = device->ops->CanRepeat(device->handle, true);
  olm_waiting_calls_end(device, false);
  return can;
}

static bool can_repeat(const olm_queue_t *queue, const fill_t *fill) {
  olm_device_t *device = fill->dst.device;
  if (!device->ops->CanRepeat || !fill->dst.in_block || (queue && queue->device != device))
    return false;
  if (device->ops->CanRepeat(device->handle, false))
    return true;
  if (fill->shape.width * fill->shape.height < SMALLEST_TO_PREPARE)
    return false;
  OLM_STORE_RELAXED(device->wants_repeat, true);
  return !olm_device_may_be_busy(device, NULL) && prepare_to_repeat(device);
}

void olm_transfer_prepare_fills(olm_device_t *device) {
  if (OLM_LOAD_RELAXED(device->wants_repeat) && prepare_to_repeat(device))
    OLM_STORE_RELAXED(device->wants_repeat, false);
}

/* Doubling reads as much as it writes. So this doubles only up to one aligned piece of whole
 * periods, and has the plugin repeat that. */
static ol_result_t repeat_along_row(olm_queue_t *queue, const fill_t *fill, size_t done) {
  size_t width = fill->shape.width;
  size_t piece = done;
  while (piece % PIECE_ALIGNMENT != 0 && piece <= width / FEWEST_REPEATS)
    piece *= 2;
  if (piece + SEED_ALIGNMENT > width / FEWEST_REPEATS)
    return double_along_row(queue, fill, done, width);

  size_t head = -(uintptr_t)fill->dst.address & (SEED_ALIGNMENT - 1);
  size_t rest = width - head - piece;
  olm_copy_step_t step = {.dst = olm_endpoint_at(fill->dst, 0, head + piece),
                          .src = olm_endpoint_at(fill->dst, 0, head),
                          .shape = {piece, rest / piece}};
  step.dst.pitch = piece;
  step.src.pitch = 0;
  ol_result_t error = double_along_row(queue, fill, done, head + piece);
  if (!error)
    error = olm_copy_step_run(queue, &step);
  step.shape = (olm_shape_t){rest % piece, 1};
  step.dst = olm_endpoint_at(fill->dst, 0, width - step.shape.width);
  return error || step.shape.width == 0 ? error : olm_copy_step_run(queue, &step);
}

/* Spreads the first `done` bytes along the first row, and that row over the others. */
static ol_result_t spread(olm_queue_t *queue, const fill_t *fill, size_t done, bool repeats) {
  olm_shape_t whole = fill->shape;
  ol_result_t error = repeats ? repeat_along_row(queue, fill, done)
                              : double_along_row(queue, fill, done, whole.width);
  olm_copy_step_t step = {.src = fill->dst};
  repeats &=
      ((uintptr_t)fill->dst.address | fill->dst.pitch | whole.width) % OL_PLUGIN_REPEAT_ALIGNMENT ==
      0;
  if (repeats)
    step.src.pitch = 0;
  for (size_t rows = 1; rows < whole.height && !error; rows += step.shape.height) {
    size_t left = whole.height - rows;
    step.dst = olm_endpoint_at(fill->dst, rows, 0);
    step.shape = (olm_shape_t){whole.width, repeats ? left : olm_min(rows, left)};
    error = olm_copy_step_run(queue, &step);
  }
  return error;
}

static size_t seed_size(const fill_t *fill) {
  if (fill->shape.width <= SEED_SIZE)
    return fill->shape.width;
  if (fill->period >= SEED_SIZE)
    return fill->period;
  size_t unit = olm_max(fill->period, 1);
  while (unit % SEED_ALIGNMENT != 0 && 2 * unit <= SEED_SIZE)
    unit *= 2;
  return SEED_SIZE / unit * unit;
}

static ol_result_t seed_from_buffer(olm_queue_t *queue, const fill_t *fill,
                                    const olm_staging_t *seed) {
  repeat_pattern(seed->buffer, seed->size, fill);
  olm_endpoint_t src = olm_endpoint_pinned(seed->device, seed->buffer, seed->size);
  ol_result_t error = olm_copy_step_run(queue, &(olm_copy_step_t){fill->dst, src, {seed->size, 1}});
  olm_staging_free(queue, seed);
  return error;
}

/* Seeds one period with no pinned buffer: the pool is at its limit, or a graph would outlive it. */
static ol_result_t seed_without_buffer(olm_queue_t *queue, const fill_t *fill) {
  fill_t byte = {.dst = fill->dst, .shape = {1, 1}, .period = 1};
  ol_result_t error = OL_SUCCESS;
  if (fill->period <= LONGEST_BYTEWISE_SEED && fits_natively(queue, &byte)) {
    for (size_t i = 0; i < fill->period && !error; i++) {
      byte.dst = olm_endpoint_at(fill->dst, 0, i);
      byte.pattern = fill->pattern + i;
      error = fill_natively(queue, &byte);
    }
    return error;
  }
  if (queue)
    error = olm_queue_sync(queue);
  olm_endpoint_t src = {.address = (char *)fill->pattern, .pitch = fill->period};
  return error ? error : olm_copy_run(NULL, (olm_copy_step_t){fill->dst, src, {fill->period, 1}});
}

static ol_result_t fill_device(olm_queue_t *queue, const fill_t *fill) {
  if (fits_natively(queue, fill))
    return fill_natively(queue, fill);
  bool repeats = can_repeat(queue, fill); /* before the seed makes the device busy */
  olm_staging_t seed;
  bool buffered = !(queue && olm_queue_is_capturing(queue)) &&
                  olm_staging_alloc(fill->dst.device, NULL, seed_size(fill), &seed);
  ol_result_t error =
      buffered ? seed_from_buffer(queue, fill, &seed) : seed_without_buffer(queue, fill);
  return error ? error : spread(queue, fill, buffered ? seed.size : fill->period, repeats);
}

/* Whether the address is ordinary memory that the CPU can read. A mapping of a GPU's is not. */
static bool cpu_reaches(void *address) {
  char byte = 0;
  struct iovec to = {.iov_base = &byte, .iov_len = 1};
  struct iovec from = {.iov_base = address, .iov_len = 1};
  if (process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1)
    return true;
  if (errno == EFAULT)
    return false;
  /* Sandboxes and qemu lack that call. This one reads the word, and wakes and moves no waiter. */
  uintptr_t word = (uintptr_t)address & ~(uintptr_t)(sizeof(uint32_t) - 1);
  return syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0L, 0L, word, 0L) >= 0 ||
         errno != EFAULT;
}

/* A fill names no device. Outside the library's blocks, what is not the host's is the queue's. */
static ol_result_t find_owner(const olm_queue_t *queue, olm_endpoint_t *dst) {
  bool on_gpu_queue = queue && !olm_device_has(queue->device, OL_PLUGIN_DEVICE_HOST_ADDRESSABLE);
  if (dst->in_block || olm_pins_touch(dst->address, 1) || cpu_reaches(dst->address))
    return OL_SUCCESS;
  if (on_gpu_queue) {
    dst->device = queue->device;
    return OL_SUCCESS;
  }
  return olm_error(OL_ERRC_INVALID_ARGUMENT,
                   "%p is neither host memory nor in a live block; other device memory needs a "
                   "queue on its device",
                   (void *)dst->address);
}

ol_result_t olm_transfer_fill_2d(ol_queue_handle_t queue, void *dst, size_t pitch,
                                 size_t pattern_size, const void *pattern, size_t width,
                                 size_t height) {
  if (width == 0 || height == 0)
    return OL_SUCCESS;
  fill_t fill = {.shape = {width, height}, .pattern = pattern};
  ol_result_t error = olm_endpoint_locate(queue, dst, pitch, fill.shape, NULL, &fill.dst);
  if (!error)
    error = find_owner(queue, &fill.dst);
  if (error)
    return error;
  if (pitch == width)
    fill.shape = (olm_shape_t){width * height, 1};
  fill.period = shortest_period(pattern, pattern_size);
  return fill.dst.device ? fill_device(queue, &fill) : fill_host(queue, &fill);
}

ol_result_t olm_transfer_fill(ol_queue_handle_t queue, void *dst, size_t pattern_size,
                              const void *pattern, size_t size) {
  return olm_transfer_fill_2d(queue, dst, size, pattern_size, pattern, size, 1);
}
