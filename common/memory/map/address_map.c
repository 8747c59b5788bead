#include "memory/map/address_map.h"

#include "base/lock.h"
#include "base/system.h"

olm_map_branch_t olm_map_low;
_Atomic(olm_map_branch_t *) olm_map_root[1 << OLM_ROOT_BITS];

/* Each table, and the pointer to it that shutdown must clear. */
typedef struct table_record {
  struct table_record *next;
  _Atomic(olm_map_branch_t *) *branch;
  _Atomic(olm_map_leaf_t *) *leaf;
} table_record_t;

static olm_mutex_t growth_lock = OLM_MUTEX_INIT(OLM_RANK_LEAF);
static table_record_t *tables; /* under growth_lock; newest first, so leaves precede their branch */

static void *map_table(size_t size, table_record_t link) {
  table_record_t *record = olm_calloc(1, sizeof *record);
  void *table = record ? olm_table_map(size) : NULL;
  if (!table) {
    olm_free(record);
    return NULL;
  }
  *record = link;
  record->next = tables;
  tables = record;
  return table;
}

static bool prepare_leaf(uintptr_t number) {
  olm_map_branch_t *branch = &olm_map_low;
  if (number >> OLM_BRANCH_BITS) {
    _Atomic(olm_map_branch_t *) *link = &olm_map_root[number >> OLM_BRANCH_BITS];
    if (!OLM_LOAD_RELAXED(*link))
      OLM_STORE_RELEASE(*link, map_table(sizeof *branch, (table_record_t){.branch = link}));
    branch = OLM_LOAD_RELAXED(*link);
    if (!branch)
      return false;
  }
  _Atomic(olm_map_leaf_t *) *link = &branch->leaves[number % (1 << OLM_BRANCH_BITS)];
  if (!OLM_LOAD_RELAXED(*link))
    OLM_STORE_RELEASE(*link, map_table(sizeof(olm_map_leaf_t), (table_record_t){.leaf = link}));
  return OLM_LOAD_RELAXED(*link) != NULL;
}

bool olm_map_prepare(uintptr_t base, size_t size) {
  const unsigned shift = OLM_PAGE_SHIFT + OLM_LEAF_BITS;
  bool prepared = true;
  olm_mutex_lock(&growth_lock);
  for (uintptr_t leaf = base >> shift; prepared && leaf <= (base + size - 1) >> shift; leaf++)
    prepared = prepare_leaf(leaf);
  olm_mutex_unlock(&growth_lock);
  return prepared;
}

static OLM_NOINLINE void set_across_leaves(uintptr_t base, size_t size, const void *range) {
  uintptr_t end = (base + size) >> OLM_PAGE_SHIFT;
  uintptr_t page = base >> OLM_PAGE_SHIFT;
  _Atomic uintptr_t *entry = olm_map_entry(page);
  for (;;) {
    OLM_STORE_RELEASE(*entry, (uintptr_t)range);
    uintptr_t step = page & -page;
    page += step;
    if (page >= end)
      return;
    entry = page % (1 << OLM_LEAF_BITS) != 0 ? entry + step : olm_map_entry(page);
  }
}

void olm_map_set_range(uintptr_t base, size_t size, const void *range) {
  const uintptr_t leaf_bytes = (uintptr_t)1 << (OLM_PAGE_SHIFT + OLM_LEAF_BITS);
  uintptr_t number = base / leaf_bytes;
  size_t index = base % leaf_bytes >> OLM_PAGE_SHIFT;
  size_t end = (base % leaf_bytes + size) >> OLM_PAGE_SHIFT;
  if (OLM_UNLIKELY(index == 0 || end > 1 << OLM_LEAF_BITS || number >= 1 << OLM_BRANCH_BITS)) {
    set_across_leaves(base, size, range);
    return;
  }
  olm_map_leaf_t *leaf = OLM_LOAD_ACQUIRE(olm_map_low.leaves[number]);
  do {
    OLM_STORE_RELEASE(leaf->entries[index], (uintptr_t)range);
    index = (index | (index - 1)) + 1;
  } while (index < end);
}

void olm_map_set_pages(uintptr_t base, size_t size, uintptr_t entry) {
  for (uintptr_t page = base >> OLM_PAGE_SHIFT; page < (base + size) >> OLM_PAGE_SHIFT; page++)
    OLM_STORE_RELEASE(*olm_map_entry(page), entry);
}

void *olm_map_search(uintptr_t address, bool (*accept)(void *range, void *context), void *context) {
  /* The range starts in this page, or else holds the last byte of the page before. */
  uintptr_t first = address >> OLM_PAGE_SHIFT;
  for (uintptr_t page = first; page != 0; page = page == first ? page - 1 : page & (page - 1)) {
    _Atomic uintptr_t *link = olm_map_entry(page);
    if (!link)
      break;
    uintptr_t entry = OLM_LOAD_ACQUIRE(*link);
    if (entry & OLM_ENTRY_SLAB)
      break;
    if (entry && accept((void *)entry, context))
      return (void *)entry;
  }
  return NULL;
}

void olm_map_shut_down(void) {
  while (tables) {
    table_record_t *record = tables;
    tables = record->next;
    if (record->leaf)
      olm_table_unmap(atomic_exchange(record->leaf, NULL), sizeof(olm_map_leaf_t));
    else
      olm_table_unmap(atomic_exchange(record->branch, NULL), sizeof(olm_map_branch_t));
    olm_free(record);
  }
}
