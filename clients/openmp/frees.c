#include "frees.h"

#include <pthread.h>

/* libomptarget pools blocks up to this size, so programs expect their free not to wait. */
#define SMALL ((size_t)8192)
#define MOST_KEPT 4096

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards all below */
static struct kept {
  void *block;
  ol_device_handle_t device;
  uint64_t serial;
} kept[MOST_KEPT];
static size_t num_kept;
static uint64_t last_serial;

/* False if there is no room. A second free of a block changes nothing. */
static bool keep(ol_device_handle_t device, void *block) {
  pthread_mutex_lock(&lock);
  size_t slot = 0;
  while (slot < num_kept && kept[slot].block != block)
    slot++;
  if (slot == num_kept && slot < MOST_KEPT)
    kept[num_kept++] = (struct kept){block, device, ++last_serial};
  pthread_mutex_unlock(&lock);
  return slot < MOST_KEPT;
}

/* A wait vouches only for the blocks that were kept before it began. */
static bool wait_and_free_kept(ol_device_handle_t device, bool even_if_it_fails) {
  pthread_mutex_lock(&lock);
  uint64_t vouched = last_serial;
  pthread_mutex_unlock(&lock);
  if (olSyncDevice(device) != OL_SUCCESS && !even_if_it_fails)
    return false;
  pthread_mutex_lock(&lock);
  size_t remaining = 0;
  for (size_t i = 0; i < num_kept; i++) {
    if (kept[i].device == device && kept[i].serial <= vouched)
      olMemFree(kept[i].block);
    else
      kept[remaining++] = kept[i];
  }
  num_kept = remaining;
  pthread_mutex_unlock(&lock);
  return true;
}

/* The device of the oldest kept block of `device`, or with null of any. Null if there is none. */
static ol_device_handle_t find_kept(ol_device_handle_t device) {
  ol_device_handle_t found = NULL;
  pthread_mutex_lock(&lock);
  for (size_t i = 0; i < num_kept && !found; i++)
    if (!device || kept[i].device == device)
      found = kept[i].device;
  pthread_mutex_unlock(&lock);
  return found;
}

void olm_free_on_gpu(ol_device_handle_t device, void *block) {
  void *base = NULL;
  size_t size = 0;
  if (olGetMemInfo(block, OL_MEM_INFO_BASE, sizeof base, (void *)&base) ||
      olGetMemInfo(block, OL_MEM_INFO_SIZE, sizeof size, &size))
    return;
  bool is_small = size <= SMALL && base == block;
  while (is_small && !keep(device, block)) {
    ol_device_handle_t oldest = find_kept(NULL);
    if (oldest && !wait_and_free_kept(oldest, false))
      is_small = false;
  }
  if (!is_small && wait_and_free_kept(device, false))
    olMemFree(block);
}

bool olm_free_kept(ol_device_handle_t device) {
  return find_kept(device) && wait_and_free_kept(device, false);
}

/* Checking mode would take them for leaks. The driver may have ended already. */
__attribute__((destructor)) static void free_all_kept(void) {
  /* A forked child may have inherited the lock. */
  if (pthread_mutex_trylock(&lock) != 0)
    return;
  pthread_mutex_unlock(&lock);
  for (ol_device_handle_t device; (device = find_kept(NULL));)
    wait_and_free_kept(device, true);
}
