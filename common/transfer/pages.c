/* Anonymous pages for plugins. Pinning is fastest on huge pages that are already there. */
#include "base/arithmetic.h"
#include "base/error.h"
#include "threads/parallel.h"
#include "transfer/pins.h"
#include "transfer/transfer.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE ((size_t)2 << 20)
#define TOUCH_PIECE (2 * HUGE_PAGE)

typedef struct touch {
  char *base;
  size_t size;
  atomic_size_t next; /* relaxed: the first offset that no thread has taken */
} touch_t;

static size_t page_size(void) {
  return (size_t)sysconf(_SC_PAGESIZE);
}

static void touch_pages(char *base, size_t size) {
#ifdef MADV_POPULATE_WRITE
  if (madvise(base, size, MADV_POPULATE_WRITE) == 0)
    return;
#endif
  size_t page = page_size();
  for (size_t offset = 0; offset < size; offset += page)
    ((volatile char *)base)[offset] = 0;
}

static void touch_pieces(void *argument) {
  touch_t *touch = argument;
  for (;;) {
    size_t offset = atomic_fetch_add_explicit(&touch->next, TOUCH_PIECE, memory_order_relaxed);
    if (offset >= touch->size)
      return;
    size_t left = touch->size - offset;
    touch_pages(touch->base + offset, left < TOUCH_PIECE ? left : TOUCH_PIECE);
  }
}

/* Both arguments are multiples of the page size, and their sum does not overflow. */
static char *map_aligned(size_t size, size_t alignment) {
  size_t padding = alignment - page_size();
  char *mapping =
      mmap(NULL, size + padding, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    return NULL;
  size_t before = -(uintptr_t)mapping & (alignment - 1);
  if (before > 0)
    munmap(mapping, before);
  if (before < padding)
    munmap(mapping + before + size, padding - before);
  return mapping + before;
}

/* A driver may still have an address pinned that the program has since unmapped. A mapping there is
 * kept only until another is found, with the one set aside before it named in its first word. */
static char *map_unpinned(size_t size, size_t alignment) {
  void *set_aside = NULL;
  char *base = map_aligned(size, alignment);
  while (base && olm_pins_touch(base, size)) {
    *(void **)base = set_aside;
    set_aside = base;
    base = map_aligned(size, alignment);
  }
  while (set_aside) {
    void *earlier = *(void **)set_aside;
    munmap(set_aside, size);
    set_aside = earlier;
  }
  return base;
}

ol_plugin_status_t olm_pages_map(size_t size, size_t alignment, bool populate, void **address) {
  size_t page = page_size();
  size_t natural = size >= HUGE_PAGE ? HUGE_PAGE : page;
  if (alignment < natural)
    alignment = natural;
  size_t rounded = olm_align_up(size, page);
  char *base = size <= SIZE_MAX / 2 - alignment ? map_unpinned(rounded, alignment) : NULL;
  if (!base)
    return olm_plugin_fail(OL_ERRC_OUT_OF_RESOURCES, "cannot map %zu bytes of host memory", size);

  if (size >= HUGE_PAGE)
    (void)madvise(base, rounded, MADV_HUGEPAGE);
  if (populate) {
    touch_t touch = {.base = base, .size = rounded};
    olm_parallel_run(olm_parallel_width(rounded / TOUCH_PIECE), touch_pieces, &touch);
  }
  *address = base;
  return OL_ERRC_SUCCESS;
}

void olm_pages_unmap(void *address, size_t size) {
  munmap(address, size);
}
