/* What only objects that were lowered by flang's own CUDA passes call.
 *
 * Those ask for temporary descriptors that they never free. So descriptors carry no header, and sit
 * in pages that stay reachable, which keeps them out of a leak checker's report. */
#include "flang.h"
#include "stop.h"

#include <pthread.h>
#include <stdlib.h>

enum { PAGE_BYTES = 16384, GRAIN = sizeof(void *), LARGEST = 1024 };

typedef struct spare {
  struct spare *next;
} spare_t;

/* A page is aligned to its size, and holds descriptors of one size after this header. */
typedef struct page {
  struct page *next;
  size_t grains;
} page_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static page_t *pages;                        /* lock */
static spare_t *spares[LARGEST / GRAIN + 1]; /* lock; by size in grains */

static void add_spare(void *storage, size_t grains) {
  spare_t *spare = storage;
  spare->next = spares[grains];
  spares[grains] = spare;
}

static void add_page(size_t grains) {
  page_t *page = aligned_alloc(PAGE_BYTES, PAGE_BYTES);
  if (!page)
    return;
  *page = (page_t){pages, grains};
  pages = page;
  for (size_t at = sizeof *page; at + grains * GRAIN <= PAGE_BYTES; at += grains * GRAIN)
    add_spare((char *)page + at, grains);
}

OLM_EXPORT CFI_cdesc_t *CUF(AllocDescriptor)(size_t size, const char *file, int line) {
  olm_location_t location = {file, line};
  if (size == 0 || size > LARGEST)
    olm_fortran_stop(location, "a descriptor cannot have %zu bytes", size);
  size_t grains = (size + GRAIN - 1) / GRAIN;
  pthread_mutex_lock(&lock);
  if (!spares[grains])
    add_page(grains);
  spare_t *spare = spares[grains];
  if (spare)
    spares[grains] = spare->next;
  pthread_mutex_unlock(&lock);
  if (!spare)
    olm_fortran_stop(location, "no host memory is left for a descriptor");
  return (CFI_cdesc_t *)spare;
}

OLM_EXPORT void CUF(FreeDescriptor)(CFI_cdesc_t *descriptor, const char *file, int line) {
  (void)file;
  (void)line;
  const page_t *page = (const page_t *)((uintptr_t)descriptor / PAGE_BYTES * PAGE_BYTES);
  pthread_mutex_lock(&lock);
  /* A function frees its result's descriptor too, which is on its caller's stack. */
  for (const page_t *known = pages; known; known = known->next) {
    if (known == page)
      add_spare(descriptor, page->grains);
  }
  pthread_mutex_unlock(&lock);
}

/* A transfer finds a static variable's twin by itself. */
OLM_EXPORT void *CUF(GetDeviceAddress)(void *variable, const char *file, int line) {
  (void)file;
  (void)line;
  return variable;
}

OLM_EXPORT void CUF(SyncGlobalDescriptor)(void *descriptor, const char *file, int line) {
  (void)descriptor;
  (void)file;
  (void)line;
}

OLM_EXPORT void CUF(DescriptorCheckSection)(const CFI_cdesc_t *array, const char *file, int line) {
  if (array && array->rank > 0 && !CFI_is_contiguous(array))
    olm_fortran_stop((olm_location_t){file, line}, "a device array argument is not contiguous");
}
