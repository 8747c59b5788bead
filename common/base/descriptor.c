#include "base/descriptor.h"

#include "base/lock.h"

#include <errno.h>
#include <unistd.h>

/* A fork takes it, which is safe because nothing is waited for under it. */
static olm_mutex_t lock = OLM_MUTEX_INIT(OLM_RANK_LEAF);
static LIST_HEAD(, olm_descriptor) open_descriptors; /* lock */

static void take_lock(void) {
  olm_mutex_lock(&lock);
}

static void drop_lock(void) {
  olm_mutex_unlock(&lock);
}

static void close_locked(olm_descriptor_t *descriptor) {
  close(descriptor->number);
  LIST_REMOVE(descriptor, link);
  *descriptor = (olm_descriptor_t){0};
}

static void close_all_in_child(void) {
  while (!LIST_EMPTY(&open_descriptors))
    close_locked(LIST_FIRST(&open_descriptors));
  drop_lock();
}

static void watch_forks(void) {
  (void)pthread_atfork(take_lock, drop_lock, close_all_in_child);
}

void olm_descriptor_begin_open(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  take_lock();
}

bool olm_descriptor_end_open(olm_descriptor_t *descriptor, int number) {
  int reason = errno;
  if (number >= 0) {
    descriptor->number = number;
    LIST_INSERT_HEAD(&open_descriptors, descriptor, link);
  }
  drop_lock();
  errno = reason;
  return number >= 0;
}

void olm_descriptor_close(olm_descriptor_t *descriptor) {
  take_lock();
  if (descriptor->link.le_prev)
    close_locked(descriptor);
  drop_lock();
}
