/* The linker's --wrap puts these functions in front of those of base/system.h. */
#include "faults/host.h"

#include "base/system.h"

/* All relaxed: they count, and publish nothing. */
static _Atomic uint64_t first_to_fail; /* 0: nothing fails */
static _Atomic uint64_t requests;
static atomic_bool keep_failing;
static _Atomic int64_t held;

void host_fail(uint64_t nth, bool lasting) {
  OLM_STORE_RELAXED(requests, 0);
  OLM_STORE_RELAXED(keep_failing, lasting);
  OLM_STORE_RELAXED(first_to_fail, nth);
}

bool host_has_failed(void) {
  uint64_t first = OLM_LOAD_RELAXED(first_to_fail);
  return first != 0 && OLM_LOAD_RELAXED(requests) >= first;
}

int64_t host_allocations(void) {
  return OLM_LOAD_RELAXED(held);
}

static bool must_fail(void) {
  uint64_t first = OLM_LOAD_RELAXED(first_to_fail);
  if (first == 0)
    return false;
  uint64_t request = atomic_fetch_add_explicit(&requests, 1, memory_order_relaxed) + 1;
  return OLM_LOAD_RELAXED(keep_failing) ? request >= first : request == first;
}

static void *counted(void *memory, int change) {
  if (memory)
    atomic_fetch_add_explicit(&held, change, memory_order_relaxed);
  return memory;
}

#define WRAP(name)                                                                                 \
  __typeof__(olm_##name) real_##name __asm__("__real_olm_" #name);                                 \
  __typeof__(olm_##name) wrapped_##name __asm__("__wrap_olm_" #name)

WRAP(calloc);
void *wrapped_calloc(size_t count, size_t size) {
  return must_fail() ? NULL : counted(real_calloc(count, size), 1);
}

WRAP(calloc_lines);
void *wrapped_calloc_lines(size_t size) {
  return must_fail() ? NULL : counted(real_calloc_lines(size), 1);
}

WRAP(realloc);
void *wrapped_realloc(void *memory, size_t size) {
  int added = memory ? 0 : 1;
  return must_fail() ? NULL : counted(real_realloc(memory, size), added);
}

WRAP(free);
void wrapped_free(void *memory) {
  real_free(counted(memory, -1));
}

WRAP(table_map);
void *wrapped_table_map(size_t size) {
  return must_fail() ? NULL : counted(real_table_map(size), 1);
}

WRAP(table_unmap);
void wrapped_table_unmap(void *table, size_t size) {
  real_table_unmap(counted(table, -1), size);
}

WRAP(thread_start);
bool wrapped_thread_start(pthread_t *thread, void *(*run)(void *), void *argument) {
  return !must_fail() && real_thread_start(thread, run, argument);
}
