/* Pinning with mlock. The kernel does not count locks, so this leaves a page locked while another
 * range shares it. Ranges never overlap, so only their first and last pages can be shared. */
#include "host.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* A page in which ranges begin or end. */
typedef struct edge {
  const char *page;
  size_t count;
} edge_t;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *edges; /* the root of a tsearch tree, under the mutex */

static size_t page_size(void) {
  return (size_t)sysconf(_SC_PAGESIZE);
}

static char *page_of(char *address) {
  return address - (uintptr_t)address % page_size();
}

static int compare_edges(const void *left, const void *right) {
  uintptr_t a = (uintptr_t)((const edge_t *)left)->page;
  uintptr_t b = (uintptr_t)((const edge_t *)right)->page;
  return (a > b) - (a < b);
}

static edge_t *find_edge(const char *page) {
  edge_t **node = tfind(&(edge_t){.page = page}, &edges, compare_edges);
  return node ? *node : NULL;
}

/* False if the host has no memory. */
static bool add_edge(const char *page) {
  edge_t *edge = find_edge(page);
  if (edge) {
    edge->count++;
    return true;
  }
  edge = malloc(sizeof *edge);
  if (!edge)
    return false;
  *edge = (edge_t){.page = page, .count = 1};
  if (tsearch(edge, &edges, compare_edges))
    return true;
  free(edge);
  return false;
}

/* Whether the page is still in use. */
static bool drop_edge(const char *page) {
  edge_t *edge = find_edge(page);
  if (--edge->count > 0)
    return true;
  tdelete(edge, &edges, compare_edges);
  free(edge);
  return false;
}

static bool add_edges(const char *first, const char *last) {
  if (!add_edge(first))
    return false;
  if (first == last || add_edge(last))
    return true;
  drop_edge(first);
  return false;
}

ol_plugin_status_t olm_host_lock(void *device, void *address, size_t size, void **pinned) {
  (void)device;
  char *first = page_of(address);
  char *last = page_of((char *)address + size - 1);
  size_t length = (size_t)(last - first) + page_size();
  /* mlock gives one code for unmapped memory and for RLIMIT_MEMLOCK; only the first is an error. */
  if (msync(first, length, MS_ASYNC) != 0)
    return olm_host->Fail(OL_ERRC_INVALID_ARGUMENT, "%zu bytes at %p are not all mapped", size,
                          address);
  pthread_mutex_lock(&mutex);
  bool added = add_edges(first, last);
  if (added)
    (void)mlock(first, length);
  pthread_mutex_unlock(&mutex);
  if (!added)
    return olm_host->Fail(OL_ERRC_OUT_OF_RESOURCES, "out of host memory");
  *pinned = address;
  return OL_ERRC_SUCCESS;
}

ol_plugin_status_t olm_host_unlock(void *device, void *address, size_t size) {
  (void)device;
  char *first = page_of(address);
  char *last = page_of((char *)address + size - 1);
  pthread_mutex_lock(&mutex);
  bool keeps_first = drop_edge(first);
  bool keeps_last = first == last ? keeps_first : drop_edge(last);
  char *start = first + (keeps_first ? page_size() : 0);
  char *end = last + (keeps_last ? 0 : page_size());
  if (start < end)
    (void)munlock(start, (size_t)(end - start));
  pthread_mutex_unlock(&mutex);
  return OL_ERRC_SUCCESS;
}
