/* Short names for C11's atomic loads and stores, and hints for the compiler. */
#ifndef OLM_BASE_ATOMICS_H
#define OLM_BASE_ATOMICS_H

#include <stdatomic.h>
#include <stdbool.h>

#define OLM_CACHE_LINE 64

/* For the pieces of a fast path, and for what would weigh one down. */
#define OLM_INLINE inline __attribute__((always_inline))
#define OLM_NOINLINE __attribute__((noinline))

#define OLM_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define OLM_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define OLM_LOAD_RELAXED(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define OLM_LOAD_ACQUIRE(field) atomic_load_explicit(&(field), memory_order_acquire)
#define OLM_STORE_RELAXED(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)
#define OLM_STORE_RELEASE(field, value) atomic_store_explicit(&(field), value, memory_order_release)

#endif
