/* A radix tree from any 64-bit address to the slab or range that holds it, read without locks.
 *
 * A page's entry belongs to whatever holds the page's last byte. Ranges are at least a page long,
 * so the entry of a range's first page is always its own. A slab fills the entries of all its pages
 * and clears them when it goes. A range writes only its first page and the pages that a Fenwick
 * tree would visit from there, which every look-up from inside the range must cross. It never
 * clears them: descriptors stay readable until shutdown, and readers check what they find. */
#ifndef OLM_MEMORY_MAP_ADDRESS_MAP_H
#define OLM_MEMORY_MAP_ADDRESS_MAP_H

#include "base/atomics.h"

#include <stddef.h>
#include <stdint.h>

#define OLM_PAGE_SHIFT 15
#define OLM_PAGE_SIZE ((size_t)1 << OLM_PAGE_SHIFT)
#define OLM_LEAF_BITS 16
#define OLM_BRANCH_BITS 17
#define OLM_ROOT_BITS (64 - OLM_PAGE_SHIFT - OLM_LEAF_BITS - OLM_BRANCH_BITS)

/* Set in an entry that points at a slab, rather than a range. */
#define OLM_ENTRY_SLAB ((uintptr_t)1)

/* All pointers and entries are stored with release order. */
typedef struct olm_map_leaf {
  _Atomic uintptr_t entries[1 << OLM_LEAF_BITS];
} olm_map_leaf_t;

typedef struct olm_map_branch {
  _Atomic(olm_map_leaf_t *) leaves[1 << OLM_BRANCH_BITS];
} olm_map_branch_t;

/* The branch for the lowest 48 bits is static, which saves most look-ups a load. */
extern __attribute__((visibility("hidden"))) olm_map_branch_t olm_map_low;
extern __attribute__((visibility("hidden"))) _Atomic(olm_map_branch_t *) olm_map_root[];

/* Null if no memory of the library's lies near the page. */
static inline _Atomic uintptr_t *olm_map_entry(uintptr_t page) {
  uintptr_t number = page >> OLM_LEAF_BITS;
  olm_map_branch_t *branch = &olm_map_low;
  if (OLM_UNLIKELY(number >= 1 << OLM_BRANCH_BITS)) {
    branch = OLM_LOAD_ACQUIRE(olm_map_root[number >> OLM_BRANCH_BITS]);
    if (!branch)
      return NULL;
    number %= 1 << OLM_BRANCH_BITS;
  }
  olm_map_leaf_t *leaf = OLM_LOAD_ACQUIRE(branch->leaves[number]);
  return OLM_LIKELY(leaf) ? &leaf->entries[page % (1 << OLM_LEAF_BITS)] : NULL;
}

static inline uintptr_t olm_map_get(uintptr_t address) {
  _Atomic uintptr_t *entry = olm_map_entry(address >> OLM_PAGE_SHIFT);
  return OLM_LIKELY(entry) ? OLM_LOAD_ACQUIRE(*entry) : 0;
}

/* Makes room for a range's entries, so that writing them cannot fail. False: no host memory. */
bool olm_map_prepare(uintptr_t base, size_t size);
void olm_map_set_range(uintptr_t base, size_t size, const void *range);
void olm_map_set_pages(uintptr_t base, size_t size, uintptr_t entry);

/* Offers `accept` each range that may hold the address, until it takes one. */
void *olm_map_search(uintptr_t address, bool (*accept)(void *range, void *context), void *context);

void olm_map_shut_down(void);

#endif
