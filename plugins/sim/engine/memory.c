/* The address space: which storage lies behind which address. Static functions expect the
 * memory lock to be held. */
#include "machine.h"
#include "shared_pages.h"

#include <sched.h>
#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define NULL_PAGE_BYTES 4096

/* A key in the trees. Spans that overlap compare as equal. */
typedef struct span {
  uintptr_t start;
  size_t size;
} span;

/* Physical memory. It gives back its capacity with its last owner, and its pages once no view is
 * open either. */
typedef struct olm_sim_storage {
  span id; /* one number, as a key in the tree of chunks */
  uint32_t device;
  size_t size;
  bool on_device;       /* it counts against the capacity */
  int file;             /* -1 until it is exported */
  unsigned char *pages; /* on a device, null until first touched */
  uint32_t owners;      /* ranges, and a chunk's handle */
  uint32_t views;
} storage;

typedef struct range {
  span addresses;
  olm_sim_kind kind;
  uint32_t device;
  storage *storage; /* null for a registration or a reservation */
} range;

static int span_compare(const void *left, const void *right) {
  const span *a = left;
  const span *b = right;
  if (a->start < b->start)
    return b->start - a->start >= a->size ? -1 : 0;
  return a->start - b->start >= b->size ? 1 : 0;
}

static void *tree_find(void *const *tree, uintptr_t start, size_t size) {
  span key = {start, size};
  void **node = (void **)tfind(&key, tree, span_compare);
  return node ? *node : NULL;
}

static uintptr_t align_up(uintptr_t address, size_t alignment) {
  return (address + alignment - 1) & ~(alignment - 1);
}

/* ---- Storage ---- */

static bool storage_back(storage *self) {
  if (self->pages)
    return true;
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | (self->on_device ? MAP_NORESERVE : 0);
  void *pages = mmap(NULL, self->size, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (pages == MAP_FAILED)
    return false;
  /* A byte touched in each of many blocks must not cost a huge page each. */
  (void)madvise(pages, self->size, MADV_NOHUGEPAGE);
  self->pages = pages;
  return true;
}

static storage *storage_create(olm_sim_machine *machine, uint32_t device, size_t size,
                               bool on_device) {
  olm_sim_memory *memory = &machine->memory;
  if (on_device && size > machine->config.capacity - memory->used_bytes[device])
    return NULL;
  storage *self = malloc(sizeof *self);
  if (!self)
    return NULL;
  *self = (storage){.id = {++memory->last_storage_id, 1},
                    .device = device,
                    .size = size,
                    .on_device = on_device,
                    .file = -1,
                    .owners = 1};
  if (on_device) {
    memory->used_bytes[device] += size;
    memory->census.device_bytes += size;
  }
  return self;
}

static void storage_free_if_unused(storage *self) {
  if (self->owners > 0 || self->views > 0)
    return;
  if (self->pages)
    munmap(self->pages, self->size);
  if (self->file >= 0)
    close(self->file);
  free(self);
}

static void storage_disown(olm_sim_memory *memory, storage *self) {
  if (--self->owners == 0 && self->on_device) {
    memory->used_bytes[self->device] -= self->size;
    memory->census.device_bytes -= self->size;
  }
  storage_free_if_unused(self);
}

/* ---- Ranges ---- */

static void **tree_of(olm_sim_memory *memory, olm_sim_kind kind) {
  return kind == OLM_SIM_MAPPED ? &memory->mappings : &memory->ranges;
}

static uint64_t *count_of(olm_sim_memory *memory, olm_sim_kind kind) {
  switch (kind) {
  case OLM_SIM_REGISTERED:
    return &memory->census.registrations;
  case OLM_SIM_RESERVED:
    return &memory->census.reservations;
  case OLM_SIM_MAPPED:
    return &memory->census.mappings;
  default:
    return &memory->census.allocations;
  }
}

/* The new range becomes one more owner of its storage. */
static olm_sim_status range_add(olm_sim_memory *memory, range wanted) {
  void **tree = tree_of(memory, wanted.kind);
  if (tree_find(tree, wanted.addresses.start, wanted.addresses.size))
    return OLM_SIM_INVALID;
  range *self = malloc(sizeof *self);
  if (!self)
    return OLM_SIM_NO_MEMORY;
  *self = wanted;
  if (!tsearch(self, tree, span_compare)) {
    free(self);
    return OLM_SIM_NO_MEMORY;
  }
  ++*count_of(memory, self->kind);
  if (self->kind == OLM_SIM_RESERVED)
    memory->census.reserved_address_bytes += self->addresses.size;
  if (self->storage)
    self->storage->owners++;
  return OLM_SIM_OK;
}

static void range_remove(olm_sim_memory *memory, range *self) {
  tdelete(self, tree_of(memory, self->kind), span_compare);
  --*count_of(memory, self->kind);
  if (self->kind == OLM_SIM_RESERVED)
    memory->census.reserved_address_bytes -= self->addresses.size;
  if (memory->reuse_addresses && (self->kind == OLM_SIM_DEVICE || self->kind == OLM_SIM_RESERVED))
    memory->next_address = self->addresses.start;
  if (self->storage)
    storage_disown(memory, self->storage);
  free(self);
}

static range *range_find(olm_sim_memory *memory, uintptr_t address) {
  range *mapping = tree_find(&memory->mappings, address, 1);
  return mapping ? mapping : tree_find(&memory->ranges, address, 1);
}

/* Next fit, going round the window once. Gives 0 if there is no room. */
static uintptr_t addresses_pick(olm_sim_machine *machine, size_t size, size_t alignment,
                                size_t skew) {
  olm_sim_memory *memory = &machine->memory;
  uintptr_t window_end = olm_sim_window_start(machine) + OLM_SIM_WINDOW_BYTES;
  uintptr_t from = memory->next_address;
  for (int round = 0; round < 2;) {
    uintptr_t start = align_up(from, alignment) + skew;
    if (start >= window_end || size > window_end - start) {
      from = olm_sim_window_start(machine);
      round++;
      continue;
    }
    const range *obstacle = tree_find(&memory->ranges, start, size);
    if (!obstacle) {
      memory->next_address = start + size;
      return start;
    }
    from = obstacle->addresses.start + obstacle->addresses.size;
  }
  return 0;
}

static olm_sim_status allocate(olm_sim_machine *machine, range wanted, size_t alignment,
                               size_t skew, void **address) {
  size_t size = wanted.addresses.size;
  bool on_device = wanted.kind == OLM_SIM_DEVICE;
  bool invented = on_device && !machine->config.real_addresses;
  storage *backing =
      storage_create(machine, wanted.device, invented ? size : size + alignment + skew, on_device);
  if (!backing)
    return OLM_SIM_NO_MEMORY;
  wanted.storage = backing;
  if (invented)
    wanted.addresses.start = addresses_pick(machine, size, alignment, skew);
  else if (storage_back(backing))
    wanted.addresses.start = align_up((uintptr_t)backing->pages, alignment) + skew;

  olm_sim_status status =
      wanted.addresses.start ? range_add(&machine->memory, wanted) : OLM_SIM_NO_MEMORY;
  storage_disown(&machine->memory, backing);
  if (status == OLM_SIM_OK)
    *address = (void *)wanted.addresses.start;
  return status;
}

olm_sim_status olm_sim_memory_allocate(olm_sim_machine *machine, uint32_t device, olm_sim_kind kind,
                                       size_t size, size_t alignment, size_t skew, void **address) {
  if (size == 0 || kind > OLM_SIM_MANAGED || __builtin_popcountll(alignment) != 1)
    return OLM_SIM_INVALID;
  if ((size | alignment | skew) >= OLM_SIM_WINDOW_BYTES)
    return OLM_SIM_NO_MEMORY;
  range wanted = {.addresses.size = size, .kind = kind, .device = device};
  pthread_mutex_lock(&machine->memory.lock);
  olm_sim_status status = allocate(machine, wanted, alignment, skew, address);
  pthread_mutex_unlock(&machine->memory.lock);
  return status;
}

olm_sim_status olm_sim_memory_register(olm_sim_machine *machine, uint32_t device, void *address,
                                       size_t size) {
  if (!address || size == 0 || olm_sim_memory_is_device_address(machine, address))
    return OLM_SIM_INVALID;
  range wanted = {{(uintptr_t)address, size}, OLM_SIM_REGISTERED, device, NULL};
  pthread_mutex_lock(&machine->memory.lock);
  olm_sim_status status = range_add(&machine->memory, wanted);
  pthread_mutex_unlock(&machine->memory.lock);
  return status;
}

olm_sim_status olm_sim_memory_reserve(olm_sim_machine *machine, uint32_t device, size_t size,
                                      size_t alignment, void **address) {
  size_t granularity = machine->config.granularity;
  if (size == 0 || size % granularity != 0 || __builtin_popcountll(alignment) > 1)
    return OLM_SIM_INVALID;
  if ((size | alignment) >= OLM_SIM_WINDOW_BYTES)
    return OLM_SIM_NO_MEMORY;
  pthread_mutex_lock(&machine->memory.lock);
  uintptr_t start =
      addresses_pick(machine, size, alignment > granularity ? alignment : granularity, 0);
  range wanted = {{start, size}, OLM_SIM_RESERVED, device, NULL};
  olm_sim_status status = start ? range_add(&machine->memory, wanted) : OLM_SIM_NO_MEMORY;
  pthread_mutex_unlock(&machine->memory.lock);
  if (status == OLM_SIM_OK)
    *address = (void *)start;
  return status;
}

olm_sim_status olm_sim_memory_release(olm_sim_machine *machine, olm_sim_kind kind, void *address) {
  olm_sim_memory *memory = &machine->memory;
  pthread_mutex_lock(&memory->lock);
  range *found = tree_find(&memory->ranges, (uintptr_t)address, 1);
  bool valid = found && found->kind == kind && found->addresses.start == (uintptr_t)address &&
               !tree_find(&memory->mappings, found->addresses.start, found->addresses.size);
  if (valid)
    range_remove(memory, found);
  pthread_mutex_unlock(&memory->lock);
  return valid ? OLM_SIM_OK : OLM_SIM_INVALID;
}

bool olm_sim_memory_find(olm_sim_machine *machine, const void *address, olm_sim_range *result) {
  pthread_mutex_lock(&machine->memory.lock);
  const range *found = range_find(&machine->memory, (uintptr_t)address);
  if (found)
    *result = (olm_sim_range){.kind = found->kind,
                              .device = found->device,
                              .base = (void *)found->addresses.start,
                              .size = found->addresses.size,
                              .storage = found->storage ? found->storage->id.start : 0};
  pthread_mutex_unlock(&machine->memory.lock);
  return found != NULL;
}

bool olm_sim_memory_is_device_address(const olm_sim_machine *machine, const void *address) {
  return (uintptr_t)address - olm_sim_window_start(machine) < OLM_SIM_WINDOW_BYTES;
}

void olm_sim_memory_reuse_addresses(olm_sim_machine *machine, bool reuse) {
  pthread_mutex_lock(&machine->memory.lock);
  machine->memory.reuse_addresses = reuse;
  pthread_mutex_unlock(&machine->memory.lock);
}

uint64_t olm_sim_device_used_bytes(olm_sim_machine *machine, uint32_t device) {
  pthread_mutex_lock(&machine->memory.lock);
  uint64_t bytes = machine->memory.used_bytes[device];
  pthread_mutex_unlock(&machine->memory.lock);
  return bytes;
}

/* ---- Chunks ---- */

/* Takes over the storage, which may be null. */
static olm_sim_status chunk_add(olm_sim_memory *memory, storage *created, uint64_t *chunk) {
  if (!created)
    return OLM_SIM_NO_MEMORY;
  if (!tsearch(created, &memory->chunks, span_compare)) {
    storage_disown(memory, created);
    return OLM_SIM_NO_MEMORY;
  }
  memory->census.chunks++;
  *chunk = created->id.start;
  return OLM_SIM_OK;
}

olm_sim_status olm_sim_chunk_create(olm_sim_machine *machine, uint32_t device, size_t size,
                                    uint64_t *chunk) {
  if (size == 0 || size % machine->config.granularity != 0)
    return OLM_SIM_INVALID;
  olm_sim_memory *memory = &machine->memory;
  pthread_mutex_lock(&memory->lock);
  olm_sim_status status = chunk_add(memory, storage_create(machine, device, size, true), chunk);
  pthread_mutex_unlock(&memory->lock);
  return status;
}

static void chunk_remove(olm_sim_memory *memory, storage *chunk) {
  tdelete(chunk, &memory->chunks, span_compare);
  memory->census.chunks--;
  storage_disown(memory, chunk);
}

olm_sim_status olm_sim_chunk_destroy(olm_sim_machine *machine, uint64_t chunk) {
  pthread_mutex_lock(&machine->memory.lock);
  storage *found = tree_find(&machine->memory.chunks, chunk, 1);
  olm_sim_status status = found ? OLM_SIM_OK : OLM_SIM_INVALID;
  if (found)
    chunk_remove(&machine->memory, found);
  pthread_mutex_unlock(&machine->memory.lock);
  return status;
}

olm_sim_status olm_sim_chunk_describe(olm_sim_machine *machine, uint64_t chunk,
                                      olm_sim_chunk_info *info) {
  pthread_mutex_lock(&machine->memory.lock);
  const storage *found = tree_find(&machine->memory.chunks, chunk, 1);
  if (found)
    *info = (olm_sim_chunk_info){found->device, found->size, found->owners - 1};
  pthread_mutex_unlock(&machine->memory.lock);
  return found ? OLM_SIM_OK : OLM_SIM_INVALID;
}

static size_t bytes_from(const range *self, uintptr_t address) {
  return self->addresses.size - (address - self->addresses.start);
}

olm_sim_status olm_sim_chunk_map(olm_sim_machine *machine, void *address, size_t size,
                                 uint64_t chunk) {
  olm_sim_memory *memory = &machine->memory;
  uintptr_t start = (uintptr_t)address;
  olm_sim_status status = OLM_SIM_INVALID;
  pthread_mutex_lock(&memory->lock);
  storage *found = tree_find(&memory->chunks, chunk, 1);
  const range *reservation = tree_find(&memory->ranges, start, 1);
  if (found && found->size == size && start % machine->config.granularity == 0 && reservation &&
      reservation->kind == OLM_SIM_RESERVED && size <= bytes_from(reservation, start))
    status = range_add(memory, (range){{start, size}, OLM_SIM_MAPPED, found->device, found});
  pthread_mutex_unlock(&memory->lock);
  return status;
}

olm_sim_status olm_sim_chunk_unmap(olm_sim_machine *machine, void *address, size_t size) {
  pthread_mutex_lock(&machine->memory.lock);
  range *found = tree_find(&machine->memory.mappings, (uintptr_t)address, 1);
  bool valid =
      found && found->addresses.start == (uintptr_t)address && found->addresses.size == size;
  if (valid)
    range_remove(&machine->memory, found);
  pthread_mutex_unlock(&machine->memory.lock);
  return valid ? OLM_SIM_OK : OLM_SIM_INVALID;
}

/* ---- Other processes ---- */

/* `pages` is the part to share, or null for all. It lets go of the lock while views are open. */
static olm_sim_status storage_export(olm_sim_memory *memory, storage *self, void *pages,
                                     size_t size, int *file) {
  while (self->file < 0 && self->views > 0) {
    pthread_mutex_unlock(&memory->lock);
    sched_yield();
    pthread_mutex_lock(&memory->lock);
  }
  if (self->file < 0 && storage_back(self))
    self->file = olm_sim_pages_share(pages ? pages : self->pages, size);
  *file = self->file;
  return self->file < 0 ? OLM_SIM_NO_MEMORY : OLM_SIM_OK;
}

olm_sim_status olm_sim_memory_export(olm_sim_machine *machine, const void *address, int *file) {
  olm_sim_memory *memory = &machine->memory;
  olm_sim_status status = OLM_SIM_INVALID;
  pthread_mutex_lock(&memory->lock);
  const range *found = tree_find(&memory->ranges, (uintptr_t)address, 1);
  if (found && found->kind == OLM_SIM_DEVICE && found->addresses.start == (uintptr_t)address &&
      found->storage->on_device)
    status = storage_export(memory, found->storage,
                            machine->config.real_addresses ? (void *)address : NULL,
                            found->addresses.size, file);
  pthread_mutex_unlock(&memory->lock);
  return status;
}

olm_sim_status olm_sim_chunk_export(olm_sim_machine *machine, uint64_t chunk, int *file) {
  olm_sim_memory *memory = &machine->memory;
  olm_sim_status status = OLM_SIM_INVALID;
  pthread_mutex_lock(&memory->lock);
  storage *found = tree_find(&memory->chunks, chunk, 1);
  if (found && found->on_device)
    status = storage_export(memory, found, NULL, found->size, file);
  pthread_mutex_unlock(&memory->lock);
  return status;
}

static storage *storage_import(olm_sim_machine *machine, uint32_t device, int file) {
  storage *self = storage_create(machine, device, 0, false);
  if (self)
    self->pages = olm_sim_pages_map(file, &self->size);
  if (!self || self->pages)
    return self;
  storage_disown(&machine->memory, self);
  return NULL;
}

olm_sim_status olm_sim_memory_import(olm_sim_machine *machine, uint32_t device, int file,
                                     void **address) {
  olm_sim_memory *memory = &machine->memory;
  olm_sim_status status = OLM_SIM_NO_MEMORY;
  pthread_mutex_lock(&memory->lock);
  storage *backing = storage_import(machine, device, file);
  if (backing) {
    uintptr_t start = machine->config.real_addresses
                          ? (uintptr_t)backing->pages
                          : addresses_pick(machine, backing->size, machine->config.granularity, 0);
    if (start)
      status = range_add(memory, (range){{start, backing->size}, OLM_SIM_DEVICE, device, backing});
    if (status == OLM_SIM_OK)
      *address = (void *)start;
    storage_disown(memory, backing);
  }
  pthread_mutex_unlock(&memory->lock);
  return status;
}

olm_sim_status olm_sim_chunk_import(olm_sim_machine *machine, uint32_t device, int file,
                                    uint64_t *chunk) {
  pthread_mutex_lock(&machine->memory.lock);
  olm_sim_status status = chunk_add(&machine->memory, storage_import(machine, device, file), chunk);
  pthread_mutex_unlock(&machine->memory.lock);
  return status;
}

/* ---- Translation ---- */

/* Addresses in any machine's window count, so that another machine's fault rather than crash. */
static bool cpu_would_fault(uintptr_t address) {
  uintptr_t window = address / OLM_SIM_WINDOW_BYTES;
  return address < NULL_PAGE_BYTES || (window >= 1 && window <= OLM_SIM_WINDOWS);
}

static olm_sim_status view_open(olm_sim_memory *memory, uintptr_t address, size_t size, bool known,
                                olm_sim_view *view) {
  const range *found = range_find(memory, address);
  if (!found || !found->storage) {
    if (cpu_would_fault(address) || (known && !found))
      return OLM_SIM_FAULT;
    *view = (olm_sim_view){(unsigned char *)address, size, NULL};
    return OLM_SIM_OK;
  }

  /* An access may go on into the next mapping, but never into the next allocation. */
  size_t room = bytes_from(found, address);
  if (size > room && found->kind != OLM_SIM_MAPPED)
    return OLM_SIM_FAULT;
  storage *backing = found->storage;
  if (!storage_back(backing))
    return OLM_SIM_NO_MEMORY;
  backing->views++;
  view->bytes = cpu_would_fault(address) ? backing->pages + (address - found->addresses.start)
                                         : (unsigned char *)address;
  view->size = size < room ? size : room;
  view->storage = backing;
  return OLM_SIM_OK;
}

olm_sim_status olm_sim_view_open(olm_sim_machine *machine, uintptr_t address, size_t size,
                                 bool known, olm_sim_view *view) {
  pthread_mutex_lock(&machine->memory.lock);
  olm_sim_status status = view_open(&machine->memory, address, size, known, view);
  if (status == OLM_SIM_FAULT)
    machine->memory.census.faults++;
  pthread_mutex_unlock(&machine->memory.lock);
  return status;
}

void olm_sim_view_close(olm_sim_machine *machine, const olm_sim_view *view) {
  if (!view->storage)
    return;
  pthread_mutex_lock(&machine->memory.lock);
  view->storage->views--;
  storage_free_if_unused(view->storage);
  pthread_mutex_unlock(&machine->memory.lock);
}

void olm_sim_memory_clear(olm_sim_machine *machine) {
  olm_sim_memory *memory = &machine->memory;
  while (memory->mappings)
    range_remove(memory, tree_find(&memory->mappings, 0, SIZE_MAX));
  while (memory->ranges)
    range_remove(memory, tree_find(&memory->ranges, 0, SIZE_MAX));
  while (memory->chunks)
    chunk_remove(memory, tree_find(&memory->chunks, 0, SIZE_MAX));
}
