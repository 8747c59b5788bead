#include "blocks.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <sys/queue.h>

typedef struct listed {
  block_t block; /* first, so that a block serves as a key */
  LIST_ENTRY(listed) link;
} entry_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* a leaf; guards all below */
static void *tree;
static LIST_HEAD(, listed) entries = LIST_HEAD_INITIALIZER(entries);
/* The driver counts its own buffers up from 0. */
static uint64_t last_id = UINT64_C(1) << 62;

/* Ranges that overlap are equal. */
static int compare(const void *left, const void *right) {
  const block_t *a = left;
  const block_t *b = right;
  if (a->base < b->base)
    return b->base - a->base < a->size ? 0 : -1;
  return a->base - b->base < b->size ? 0 : 1;
}

static entry_t *find(CUdeviceptr address) {
  entry_t **node = tfind(&(block_t){.base = address, .size = 1}, &tree, compare);
  return node ? *node : NULL;
}

static entry_t *find_same(const block_t *block) {
  entry_t *entry = find(block->base);
  return entry && entry->block.id == block->id ? entry : NULL;
}

static size_t device_bytes(const block_t *block) {
  return block->kind == PINNED_ALLOCATION ? 0 : block->size;
}

static void drop(entry_t *entry) {
  entry->block.gpu->live -= device_bytes(&entry->block);
  tdelete(entry, &tree, compare);
  LIST_REMOVE(entry, link);
  free(entry);
}

bool blocks_add(const block_t *block) {
  entry_t *entry = malloc(sizeof *entry);
  if (!entry)
    return false;
  entry->block = *block;
  pthread_mutex_lock(&lock);
  entry_t **node = tsearch(entry, &tree, compare);
  bool added = node && *node == entry;
  if (added) {
    gpu_t *gpu = block->gpu;
    entry->block.id = ++last_id;
    LIST_INSERT_HEAD(&entries, entry, link);
    gpu->live += device_bytes(block);
    if (gpu->live > gpu->peak_live)
      gpu->peak_live = gpu->live;
  }
  pthread_mutex_unlock(&lock);
  if (!added)
    free(entry);
  return added;
}

bool blocks_find(CUdeviceptr address, block_t *block) {
  pthread_mutex_lock(&lock);
  const entry_t *entry = find(address);
  if (entry)
    *block = entry->block;
  pthread_mutex_unlock(&lock);
  return entry != NULL;
}

bool blocks_overlap(CUdeviceptr start, size_t size) {
  pthread_mutex_lock(&lock);
  bool overlaps = tfind(&(block_t){.base = start, .size = size}, &tree, compare) != NULL;
  pthread_mutex_unlock(&lock);
  return overlaps;
}

bool blocks_update(const block_t *block) {
  pthread_mutex_lock(&lock);
  entry_t *entry = find_same(block);
  if (entry)
    entry->block = *block;
  pthread_mutex_unlock(&lock);
  return entry != NULL;
}

bool blocks_remove(const block_t *block) {
  pthread_mutex_lock(&lock);
  entry_t *entry = find_same(block);
  bool found = entry != NULL;
  if (found)
    drop(entry);
  pthread_mutex_unlock(&lock);
  return found;
}

void blocks_end_context(const gpu_t *gpu) {
  pthread_mutex_lock(&lock);
  for (entry_t *entry = LIST_FIRST(&entries), *next; entry; entry = next) {
    next = LIST_NEXT(entry, link);
    if (entry->block.gpu == gpu && entry->block.can_survive)
      entry->block.is_survivor = true;
    else if (entry->block.gpu == gpu)
      drop(entry);
  }
  pthread_mutex_unlock(&lock);
}

uint64_t blocks_peak(const gpu_t *gpu) {
  pthread_mutex_lock(&lock);
  uint64_t peak = gpu->peak_live;
  pthread_mutex_unlock(&lock);
  return peak;
}
