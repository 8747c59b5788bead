#include "memory/slab.h"

/* A home's first slab of a class is small, so that a program with few blocks holds little. Later
 * ones double until the descriptor costs each slot only a few bytes. */
enum { FIRST_SLOTS = 4, FULL_SLOTS = 64 };

static void link_partial(olm_class_t *class, olm_slab_t *slab) {
  olm_home_t *home = &class->homes[slab->home];
  slab->previous = NULL;
  slab->next = home->partial;
  if (slab->next)
    slab->next->previous = slab;
  home->partial = slab;
  class->stocked |= 1U << slab->home;
}

static void unlink_partial(olm_class_t *class, olm_slab_t *slab) {
  olm_home_t *home = &class->homes[slab->home];
  *(slab->previous ? &slab->previous->next : &home->partial) = slab->next;
  if (slab->next)
    slab->next->previous = slab->previous;
  if (!home->partial)
    class->stocked &= ~(1U << slab->home);
}

static void move_in(olm_class_t *class, olm_slab_t *slab, unsigned home) {
  slab->home = home;
  class->homes[home].slab_count++;
  link_partial(class, slab);
}

static void move_out(olm_class_t *class, olm_slab_t *slab) {
  unlink_partial(class, slab);
  class->homes[slab->home].slab_count--;
}

static void give_block(olm_block_t *block) {
  olm_pool_t *pool = block->pool;
  olm_lock(&pool->lock);
  olm_heap_give(block);
  olm_unlock(&pool->lock);
}

static void retire(olm_class_t *class, olm_slab_t *slab) {
  move_out(class, slab);
  olm_map_set_pages(olm_block_base(slab->block), slab->block->size, 0);
  give_block(slab->block);
  slab->block = NULL;
  slab->next = class->spare[slab->order];
  class->spare[slab->order] = slab;
}

/* Fills the `count` places that end at `end`, backwards. */
static void take_from(olm_class_t *class, olm_slab_t *slab, olm_slot_t *end, size_t count) {
  uintptr_t base = OLM_LOAD_RELAXED(slab->base);
  slab->free_count -= (uint32_t)count;
  if (slab->free_count == 0)
    unlink_partial(class, slab);
  for (size_t word = 0; count > 0; word++) {
    uint64_t bits = slab->free_slots[word];
    for (; bits && count > 0; bits &= bits - 1, count--) {
      size_t index = word * 64 + (unsigned)__builtin_ctzll(bits);
      *--end = (olm_slot_t){base + index * slab->slot_size, &slab->states[index]};
    }
    slab->free_slots[word] = bits;
  }
}

/* Another home gives up any slab but its first, so each strands at most one of a class. */
static olm_slab_t *find_partial(olm_class_t *class, unsigned home) {
  if (home == OLM_ANY_HOME)
    return class->stocked ? class->homes[__builtin_ctz(class->stocked)].partial : NULL;
  for (uint32_t others = class->stocked; others && !class->homes[home].partial;
       others &= others - 1) {
    olm_slab_t *second = class->homes[__builtin_ctz(others)].partial->next;
    if (second) {
      move_out(class, second);
      move_in(class, second, home);
    }
  }
  return class->homes[home].partial;
}

size_t olm_slabs_take(olm_pool_t *pool, unsigned size_class, unsigned home, olm_slot_t *slots,
                      size_t wanted) {
  olm_class_t *class = &pool->classes[size_class];
  size_t taken = 0;
  olm_slab_t *slab;
  olm_lock(&class->lock);
  while (taken < wanted && (slab = find_partial(class, home))) {
    size_t count = olm_min(slab->free_count, wanted - taken);
    taken += count;
    take_from(class, slab, slots + taken, count);
  }
  olm_unlock(&class->lock);
  return taken;
}

static void give_slot(olm_class_t *class, olm_slab_t *slab, const olm_state_t *state) {
  size_t index = (size_t)(state - slab->states);
  slab->free_slots[index / 64] |= (uint64_t)1 << index % 64;
  if (slab->free_count++ == 0)
    link_partial(class, slab);
  /* The last one stays, or a program on the edge would make and retire a slab for each block. */
  if (slab->free_count == slab->slot_count && (slab->previous || slab->next))
    retire(class, slab);
}

void olm_slabs_give(olm_pool_t *pool, const olm_slot_t *slots, size_t count) {
  for (const olm_slot_t *slot = slots; slot < slots + count;) {
    unsigned size_class = olm_slot_slab(*slot)->size_class;
    olm_class_t *class = &pool->classes[size_class];
    olm_lock(&class->lock);
    for (; slot < slots + count && olm_slot_slab(*slot)->size_class == size_class; slot++)
      give_slot(class, olm_slot_slab(*slot), slot->state);
    olm_unlock(&class->lock);
  }
}

static unsigned order_for(size_t bytes) {
  unsigned order = bytes <= OLM_PAGE_SIZE ? 0 : olm_log2(bytes - 1) + 1 - OLM_PAGE_SHIFT;
  return (unsigned)olm_min(order, OLM_SLAB_ORDERS - 1);
}

olm_request_t olm_slabs_request(olm_pool_t *pool, unsigned size_class, unsigned home) {
  olm_class_t *class = &pool->classes[size_class];
  size_t slot_size = olm_class_size(size_class);
  olm_lock(&class->lock);
  size_t order = order_for(FIRST_SLOTS * slot_size) + class->homes[home].slab_count;
  olm_unlock(&class->lock);
  return (olm_request_t){
      .pool = pool,
      .size = OLM_PAGE_SIZE << olm_min(order, order_for(FULL_SLOTS * slot_size)),
      .alignment = OLM_PAGE_SIZE,
      .heap = OLM_HEAP_FINE,
  };
}

static olm_slab_t *get_descriptor(olm_pool_t *pool, unsigned size_class, size_t span) {
  olm_class_t *class = &pool->classes[size_class];
  unsigned order = order_for(span);
  olm_slab_t *slab = class->spare[order];
  if (slab) {
    class->spare[order] = slab->next;
    return slab;
  }
  size_t slot_size = olm_class_size(size_class);
  slab = olm_calloc_lines(sizeof *slab + span / slot_size * sizeof(olm_state_t));
  if (!slab)
    return NULL;
  slab->pool = pool;
  slab->reciprocal = ((uint64_t)1 << OLM_RECIPROCAL_SHIFT) / slot_size + 1;
  slab->slot_size = (uint32_t)slot_size;
  slab->slot_count = (uint16_t)(span / slot_size);
  slab->size_class = (uint8_t)size_class;
  slab->order = (uint8_t)order;
  slab->free_count = slab->slot_count;
  for (unsigned index = 0; index < slab->slot_count; index++)
    slab->free_slots[index / 64] |= (uint64_t)1 << index % 64;
  slab->next_of_all = class->all;
  class->all = slab;
  return slab;
}

olm_word_t *olm_slab_make_tags(olm_slab_t *slab) {
  olm_word_t *fresh = olm_calloc_lines(slab->slot_count * sizeof *fresh);
  olm_word_t *tags = NULL;
  if (atomic_compare_exchange_strong(&slab->tags, &tags, fresh))
    return fresh;
  olm_free(fresh);
  return tags;
}

bool olm_slabs_add(olm_block_t *block, unsigned size_class, unsigned home, olm_slot_t *slot) {
  olm_class_t *class = &block->pool->classes[size_class];
  olm_lock(&class->lock);
  olm_slab_t *slab = get_descriptor(block->pool, size_class, block->size);
  if (slab) {
    slab->block = block;
    OLM_STORE_RELEASE(slab->base, olm_block_base(block));
    olm_map_set_pages(olm_block_base(block), block->size, (uintptr_t)slab + OLM_ENTRY_SLAB);
    move_in(class, slab, home);
    take_from(class, slab, slot + 1, 1);
  } else {
    give_block(block);
  }
  olm_unlock(&class->lock);
  return slab != NULL;
}

void olm_slabs_trim(olm_pool_t *pool) {
  for (olm_class_t *class = pool->classes; class < pool->classes + OLM_CLASS_COUNT; class ++) {
    olm_lock(&class->lock);
    for (const olm_home_t *home = class->homes; home < class->homes + OLM_HOMES; home++) {
      for (olm_slab_t *slab = home->partial, *next; slab; slab = next) {
        next = slab->next;
        if (slab->free_count == slab->slot_count)
          retire(class, slab);
      }
    }
    olm_unlock(&class->lock);
  }
}

void olm_slabs_destroy(olm_pool_t *pool) {
  for (olm_class_t *class = pool->classes; class < pool->classes + OLM_CLASS_COUNT; class ++) {
    while (class->all) {
      olm_slab_t *slab = class->all;
      class->all = slab->next_of_all;
      olm_free(OLM_LOAD_RELAXED(slab->tags));
      olm_free(slab);
    }
  }
}
