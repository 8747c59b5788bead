#include "memory/slab/slab.h"

#include "base/system.h"

/* A shard's first slab of a class is small, so that a program with few blocks holds little. Later
 * ones double until the descriptor costs each slot only a few bytes. */
enum { FIRST_SLOTS = 4, FULL_SLOTS = 64 };

static void link_partial(olm_class_t *class, olm_slab_t *slab) {
  olm_shard_t *shard = &class->shards[slab->shard];
  slab->previous = NULL;
  slab->next = shard->partial;
  if (slab->next)
    slab->next->previous = slab;
  shard->partial = slab;
  class->stocked |= 1U << slab->shard;
}

static void unlink_partial(olm_class_t *class, olm_slab_t *slab) {
  olm_shard_t *shard = &class->shards[slab->shard];
  *(slab->previous ? &slab->previous->next : &shard->partial) = slab->next;
  if (slab->next)
    slab->next->previous = slab->previous;
  if (!shard->partial)
    class->stocked &= ~(1U << slab->shard);
}

static void move_in(olm_class_t *class, olm_slab_t *slab, unsigned shard) {
  slab->shard = shard;
  class->shards[shard].slab_count++;
  link_partial(class, slab);
}

static void move_out(olm_class_t *class, olm_slab_t *slab) {
  unlink_partial(class, slab);
  class->shards[slab->shard].slab_count--;
}

static void retire(olm_class_t *class, olm_slab_t *slab) {
  move_out(class, slab);
  olm_map_set_pages(olm_range_base(slab->range), slab->range->size, 0);
  olm_range_lock_and_free(slab->range);
  slab->range = NULL;
  slab->next = class->spare[slab->order];
  class->spare[slab->order] = slab;
}

/* Fills the `count` places that end at `end`, backwards. */
static void take_from(olm_class_t *class, olm_slab_t *slab, olm_slot_t *end, size_t count) {
  uintptr_t base = OLM_LOAD_RELAXED(slab->base);
  olm_state_t *full_states = OLM_LOAD_ACQUIRE(slab->full_states);
  slab->free_count -= (uint32_t)count;
  if (slab->free_count == 0)
    unlink_partial(class, slab);
  for (size_t word = 0; count > 0; word++) {
    uint64_t bits = slab->free_slots[word];
    for (; bits && count > 0; bits &= bits - 1, count--) {
      size_t index = word * 64 + (unsigned)__builtin_ctzll(bits);
      *--end = (olm_slot_t){base + index * slab->slot_size, &slab->states[index],
                            full_states ? &full_states[index] : NULL, 0};
    }
    slab->free_slots[word] = bits;
  }
}

/* Another shard gives up any slab but its first, so each strands at most one of a class. */
static olm_slab_t *find_partial(olm_class_t *class, unsigned shard) {
  if (shard == OLM_ANY_SHARD)
    return class->stocked ? class->shards[__builtin_ctz(class->stocked)].partial : NULL;
  for (uint32_t others = class->stocked; others && !class->shards[shard].partial;
       others &= others - 1) {
    olm_slab_t *second = class->shards[__builtin_ctz(others)].partial->next;
    if (second) {
      move_out(class, second);
      move_in(class, second, shard);
    }
  }
  return class->shards[shard].partial;
}

size_t olm_slabs_take(olm_slabs_t *slabs, unsigned size_class, unsigned shard, olm_slot_t *slots,
                      size_t wanted) {
  olm_class_t *class = &slabs->classes[size_class];
  size_t taken = 0;
  olm_slab_t *slab;
  olm_lock(&class->lock);
  while (taken < wanted && (slab = find_partial(class, shard))) {
    size_t count = olm_min(slab->free_count, wanted - taken);
    taken += count;
    take_from(class, slab, slots + taken, count);
  }
  olm_unlock(&class->lock);
  return taken;
}

static void free_slot(olm_class_t *class, olm_slab_t *slab, const olm_slot_state_t *state) {
  size_t index = (size_t)(state - slab->states);
  OLM_ASSERT(OLM_LOAD_RELAXED(*state) == 0 && !(slab->free_slots[index / 64] >> index % 64 & 1));
  slab->free_slots[index / 64] |= (uint64_t)1 << index % 64;
  if (slab->free_count++ == 0)
    link_partial(class, slab);
  /* The last one stays, or a program on the edge would make and retire a slab for each block. */
  if (slab->free_count == slab->slot_count && (slab->previous || slab->next))
    retire(class, slab);
}

void olm_slots_free(const olm_slot_t *slots, size_t count) {
  for (const olm_slot_t *slot = slots; slot < slots + count;) {
    olm_class_t *class = olm_slot_slab(*slot)->class;
    olm_lock(&class->lock);
    for (olm_slab_t *slab; slot < slots + count && (slab = olm_slot_slab(*slot))->class == class;
         slot++)
      free_slot(class, slab, slot->state);
    olm_unlock(&class->lock);
  }
}

static unsigned order_for(size_t bytes) {
  unsigned order = bytes <= OLM_PAGE_SIZE ? 0 : olm_log2(bytes - 1) + 1 - OLM_PAGE_SHIFT;
  return (unsigned)olm_min(order, OLM_SLAB_ORDERS - 1);
}

olm_range_request_t olm_slabs_request(olm_slabs_t *slabs, unsigned size_class, unsigned shard) {
  olm_class_t *class = &slabs->classes[size_class];
  size_t slot_size = olm_class_size(size_class);
  olm_lock(&class->lock);
  size_t order = order_for(FIRST_SLOTS * slot_size) + class->shards[shard].slab_count;
  olm_unlock(&class->lock);
  return (olm_range_request_t){
      .arena = slabs->arena,
      .size = OLM_PAGE_SIZE << olm_min(order, order_for(FULL_SLOTS * slot_size)),
      .alignment = OLM_PAGE_SIZE,
      .heap = OLM_HEAP_SMALL,
  };
}

void olm_slab_set_slot_size(olm_slab_t *slab, size_t slot_size) {
  slab->slot_size = (uint32_t)slot_size;
  slab->shift = (uint8_t)__builtin_ctzll(slot_size);
  /* By Newton's method: each step doubles the bits that are right. */
  uint64_t odd = slot_size >> slab->shift;
  for (slab->inverse = odd; slab->inverse * odd != 1;)
    slab->inverse *= 2 - slab->inverse * odd;
}

static olm_slab_t *get_descriptor(olm_slabs_t *slabs, unsigned size_class, size_t span) {
  olm_class_t *class = &slabs->classes[size_class];
  unsigned order = order_for(span);
  olm_slab_t *slab = class->spare[order];
  if (slab) {
    class->spare[order] = slab->next;
    return slab;
  }
  size_t slot_size = olm_class_size(size_class);
  slab = olm_calloc_lines(sizeof *slab + span / slot_size * sizeof(olm_slot_state_t));
  if (!slab)
    return NULL;
  slab->pool = slabs->arena->pool;
  slab->pool_index = slabs->arena->pool_index;
  slab->queues = slabs->arena->account->queues;
  slab->class = class;
  slab->uses.lock.rank = OLM_RANK_LEAF;
  olm_slab_set_slot_size(slab, slot_size);
  slab->magazine_offset = (uint16_t)(size_class * sizeof(olm_magazine_t));
  slab->slot_count = span / slot_size;
  slab->size_class = (uint8_t)size_class;
  slab->order = (uint8_t)order;
  slab->free_count = (uint32_t)slab->slot_count;
  for (unsigned index = 0; index < slab->slot_count; index++)
    slab->free_slots[index / 64] |= (uint64_t)1 << index % 64;
  slab->next_of_all = class->all;
  class->all = slab;
  return slab;
}

olm_state_t *olm_slab_make_full_states(olm_slab_t *slab) {
  olm_state_t *fresh = olm_calloc_lines(slab->slot_count * sizeof *fresh);
  olm_state_t *full_states = NULL;
  if (atomic_compare_exchange_strong(&slab->full_states, &full_states, fresh))
    return fresh;
  olm_free(fresh);
  return full_states;
}

bool olm_slabs_add(olm_slabs_t *slabs, olm_range_t *range, unsigned size_class, unsigned shard,
                   olm_slot_t *slot) {
  olm_class_t *class = &slabs->classes[size_class];
  olm_lock(&class->lock);
  olm_slab_t *slab = get_descriptor(slabs, size_class, range->size);
  if (slab) {
    slab->range = range;
    OLM_STORE_RELEASE(slab->base, olm_range_base(range));
    olm_map_set_pages(olm_range_base(range), range->size, (uintptr_t)slab + OLM_ENTRY_SLAB);
    move_in(class, slab, shard);
    take_from(class, slab, slot + 1, 1);
  } else {
    olm_range_lock_and_free(range);
  }
  olm_unlock(&class->lock);
  return slab != NULL;
}

void olm_slabs_trim(olm_slabs_t *slabs) {
  for (olm_class_t *class = slabs->classes; class < slabs->classes + OLM_CLASS_COUNT; class ++) {
    olm_lock(&class->lock);
    for (const olm_shard_t *shard = class->shards; shard < class->shards + OLM_SHARDS; shard++) {
      for (olm_slab_t *slab = shard->partial, *next; slab; slab = next) {
        next = slab->next;
        if (slab->free_count == slab->slot_count)
          retire(class, slab);
      }
    }
    olm_unlock(&class->lock);
  }
}

void olm_slabs_init(olm_slabs_t *slabs, olm_arena_t *arena) {
  slabs->arena = arena;
  for (unsigned size_class = 0; size_class < OLM_CLASS_COUNT; size_class++)
    slabs->classes[size_class].lock.rank = OLM_RANK_SIZE_CLASS;
}

void olm_slabs_destroy(olm_slabs_t *slabs) {
  for (olm_class_t *class = slabs->classes; class < slabs->classes + OLM_CLASS_COUNT; class ++) {
    while (class->all) {
      olm_slab_t *slab = class->all;
      class->all = slab->next_of_all;
      olm_free(OLM_LOAD_RELAXED(slab->full_states));
      olm_uses_destroy(slab->uses.first);
      olm_free(slab);
    }
  }
}
