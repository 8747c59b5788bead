#include "debug/guards.h"

#include "transfer/copy.h"

#include <string.h>

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define VALGRIND_MAKE_MEM_NOACCESS(address, size) 0
#define VALGRIND_MAKE_MEM_DEFINED(address, size) 0
#endif

/* Null unless the program has AddressSanitizer. */
__attribute__((weak, visibility("default"))) void
asan_poison(const volatile void *address, size_t size) __asm__("__asan_poison_memory_region");
__attribute__((weak, visibility("default"))) void
asan_unpoison(const volatile void *address, size_t size) __asm__("__asan_unpoison_memory_region");

enum { GUARD_BYTE = 0xfd, NEW_BYTE = 0xcd, FREED_BYTE = 0xdd };

#define LEAST_GUARD ((size_t)256) /* also the least alignment */
/* The front guard is as large as the alignment, so a block that is aligned to more has none. */
#define LARGEST_FRONT ((size_t)4096)
/* Filling all of a huge block would touch memory that the program never does. */
#define LONGEST_POISON ((size_t)64 << 10)

static unsigned char buffer[LARGEST_FRONT + LONGEST_POISON + 2 * LEAST_GUARD];

size_t olm_guards_plan(olm_guarded_t *block, size_t alignment) {
  if (alignment == 0)
    alignment = olm_min(block->size & -block->size, LARGEST_FRONT);
  if (alignment < LEAST_GUARD)
    alignment = LEAST_GUARD;
  /* A size that guards would overflow is left as it is, for the pool to refuse. */
  if (block->size <= SIZE_MAX / 2) {
    block->front = alignment <= LARGEST_FRONT ? alignment : 0;
    block->rear = LEAST_GUARD + -block->size % LEAST_GUARD;
  }
  return alignment;
}

static bool cpu_reaches(const olm_guarded_t *block) {
  return block->type != OL_ALLOC_TYPE_DEVICE ||
         olm_device_has(block->device, OL_PLUGIN_DEVICE_HOST_ADDRESSABLE);
}

static void forbid_on_host(const char *address, size_t size) {
  if (asan_poison)
    asan_poison(address, size);
  (void)VALGRIND_MAKE_MEM_NOACCESS(address, size);
}

static void allow_on_device(const olm_guarded_t *block, char *address, size_t size) {
  if (block->watch)
    block->device->ops->AllowAccess(block->device->handle, block->watch, address, size);
}

/* Valgrind does not see what a device writes, so no byte is ever called undefined. */
static void allow_all(const olm_guarded_t *block) {
  char *start = block->base - block->front;
  allow_on_device(block, start, olm_guarded_extent(block));
  if (!cpu_reaches(block))
    return;
  if (asan_unpoison)
    asan_unpoison(start, olm_guarded_extent(block));
  (void)VALGRIND_MAKE_MEM_DEFINED(start, olm_guarded_extent(block));
}

/* Forbids all but the first `size` of the caller's bytes. */
static void allow_only(const olm_guarded_t *block, size_t size) {
  allow_on_device(block, block->base, size);
  if (cpu_reaches(block)) {
    forbid_on_host(block->base - block->front, block->front);
    forbid_on_host(block->base + size, block->size - size + block->rear);
  }
}

/* A stretch of a block: a guard, some of the caller's bytes, and another guard. */
typedef struct span {
  char *start;
  size_t before;
  size_t inside;
  size_t after;
} span_t;

static size_t size_of(span_t span) {
  return span.before + span.inside + span.after;
}

/* Covers the guards and the poison in as few copies as can be, and gives their number. */
static size_t find_spans(const olm_guarded_t *block, span_t spans[2]) {
  spans[0] = (span_t){block->base - block->front, block->front, block->size, block->rear};
  if (block->size <= LONGEST_POISON)
    return 1;
  spans[0].inside = LONGEST_POISON;
  spans[0].after = 0;
  spans[1] = (span_t){.start = block->base + block->size, .after = block->rear};
  return 2;
}

/* Managed memory goes through the driver, as the CPU may not touch it while some devices run. */
static ol_result_t transfer(const olm_guarded_t *block, span_t span, bool writing) {
  size_t size = size_of(span);
  olm_endpoint_t ours = {.address = (char *)buffer, .pitch = size};
  olm_endpoint_t theirs = {.address = span.start, .pitch = size, .in_block = true};
  if (block->type != OL_ALLOC_TYPE_HOST &&
      !olm_device_has(block->device, OL_PLUGIN_DEVICE_HOST_ADDRESSABLE))
    theirs.device = block->device;
  return olm_copy_run(NULL, (olm_copy_step_t){.dst = writing ? theirs : ours,
                                              .src = writing ? ours : theirs,
                                              .shape = {size, 1}});
}

static ol_result_t paint(const olm_guarded_t *block, int inside) {
  span_t spans[2];
  size_t count = find_spans(block, spans);
  ol_result_t error = OL_SUCCESS;
  for (size_t i = 0; i < count && !error; i++) {
    memset(buffer, GUARD_BYTE, size_of(spans[i]));
    memset(buffer + spans[i].before, inside, spans[i].inside);
    error = transfer(block, spans[i], true);
  }
  return error;
}

ol_result_t olm_guards_raise(olm_guarded_t *block) {
  const olm_device_t *device = block->device;
  /* Pinned memory is not watched: staging buffers lie between its blocks. */
  if (device->ops->WatchBlock && block->type != OL_ALLOC_TYPE_HOST)
    block->watch = device->ops->WatchBlock(device->handle, block->base - block->front,
                                           olm_guarded_extent(block));
  ol_result_t error = paint(block, NEW_BYTE);
  if (error)
    olm_guards_forget(block);
  else
    allow_only(block, block->size);
  return error;
}

/* The bytes were read from `offset` from the block's base. */
static void expect(const unsigned char *bytes, size_t size, int value, ptrdiff_t offset,
                   olm_damage_t *damage) {
  if (size == 0 || (bytes[0] == value && memcmp(bytes, bytes + 1, size - 1) == 0))
    return;
  for (size_t i = 0; i < size; i++)
    if (bytes[i] != value && damage->count++ == 0)
      damage->first = offset + (ptrdiff_t)i;
}

static void compare(const olm_guarded_t *block, span_t span, olm_damage_t *damage) {
  const unsigned char *inside = buffer + span.before;
  ptrdiff_t offset = span.start + span.before - block->base;
  expect(buffer, span.before, GUARD_BYTE, span.start - block->base, damage);
  if (block->poisoned)
    expect(inside, span.inside, FREED_BYTE, offset, damage);
  expect(inside + span.inside, span.after, GUARD_BYTE, offset + (ptrdiff_t)span.inside, damage);
}

olm_damage_t olm_guards_inspect(olm_guarded_t *block) {
  allow_all(block);
  span_t spans[2];
  size_t count = find_spans(block, spans);
  olm_damage_t damage = {0};
  for (size_t i = 0; i < count; i++)
    if (!transfer(block, spans[i], false))
      compare(block, spans[i], &damage);
  return damage;
}

void olm_guards_poison(olm_guarded_t *block) {
  block->poisoned = !paint(block, FREED_BYTE);
  allow_only(block, 0);
}

void olm_guards_forget(olm_guarded_t *block) {
  if (block->watch)
    block->device->ops->UnwatchBlock(block->device->handle, block->watch);
  block->watch = NULL;
}
