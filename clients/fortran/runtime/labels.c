#include "labels.h"

#include <pthread.h>
#include <search.h>
#include <stdint.h>
#include <stdlib.h>

typedef struct label {
  uintptr_t block;
  void *stream;
} label_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *tree; /* lock */

static int by_block(const void *left, const void *right) {
  uintptr_t a = ((const label_t *)left)->block;
  uintptr_t b = ((const label_t *)right)->block;
  return (a > b) - (a < b);
}

bool olm_label_add(const void *block, void *stream) {
  label_t *label = malloc(sizeof *label);
  if (!label)
    return false;
  *label = (label_t){(uintptr_t)block, stream};
  pthread_mutex_lock(&lock);
  label_t **node = tsearch(label, &tree, by_block);
  bool adopted = node && *node == label;
  /* A block that C code freed behind this runtime's back has left its label. */
  if (node && !adopted)
    (*node)->stream = stream;
  pthread_mutex_unlock(&lock);
  if (!adopted)
    free(label);
  return node != NULL;
}

static label_t *find_locked(const void *block) {
  label_t **node = tfind(&(label_t){.block = (uintptr_t)block}, &tree, by_block);
  return node ? *node : NULL;
}

void *olm_label_find(const void *block) {
  pthread_mutex_lock(&lock);
  const label_t *label = find_locked(block);
  void *stream = label ? label->stream : NULL;
  pthread_mutex_unlock(&lock);
  return stream;
}

void olm_label_remove(const void *block) {
  pthread_mutex_lock(&lock);
  label_t *label = find_locked(block);
  if (label)
    tdelete(label, &tree, by_block);
  pthread_mutex_unlock(&lock);
  free(label);
}
