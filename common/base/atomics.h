/* Short names for C11's atomic loads and stores, and hints for the compiler. */
#ifndef OLM_BASE_ATOMICS_H
#define OLM_BASE_ATOMICS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define OLM_CACHE_LINE 64

/* For the pieces of a fast path, and for what would weigh one down. */
#define OLM_INLINE inline __attribute__((always_inline))
#define OLM_NOINLINE __attribute__((noinline))
#define OLM_FLATTEN __attribute__((flatten)) /* inlines all that it calls, but for those */

#define OLM_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define OLM_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define OLM_LOAD_RELAXED(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define OLM_LOAD_ACQUIRE(field) atomic_load_explicit(&(field), memory_order_acquire)
#define OLM_STORE_RELAXED(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)
#define OLM_STORE_RELEASE(field, value) atomic_store_explicit(&(field), value, memory_order_release)

/* Compilers keep an atomic load or store apart from the instruction that uses it, though on x86-64
 * one instruction does both, with the same order. ThreadSanitizer must see the portable form. */
#if defined(__has_feature)
#define OLM_HAS_FEATURE(feature) __has_feature(feature)
#else
#define OLM_HAS_FEATURE(feature) 0
#endif
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !OLM_HAS_FEATURE(thread_sanitizer)

/* With acquire order. */
static inline bool olm_is_zero(const atomic_uint *word) {
  bool is_zero;
  __asm__ volatile("cmpl $0, %1" : "=@ccz"(is_zero) : "m"(*word) : "memory");
  return is_zero;
}

/* Relaxed, for a counter that has one writer. */
#define OLM_ADD_UNSHARED(counter, amount)                                                          \
  __asm__("addq %1, %0" : "+m"(counter) : "er"((int64_t)(amount)) : "cc")
#define OLM_SUBTRACT_UNSHARED(counter, amount)                                                     \
  __asm__("subq %1, %0" : "+m"(counter) : "er"((int64_t)(amount)) : "cc")

#else

static inline bool olm_is_zero(const atomic_uint *word) {
  return OLM_LOAD_ACQUIRE(*word) == 0;
}

#define OLM_ADD_UNSHARED(counter, amount)                                                          \
  OLM_STORE_RELAXED(counter, OLM_LOAD_RELAXED(counter) + (int64_t)(amount))
#define OLM_SUBTRACT_UNSHARED(counter, amount) OLM_ADD_UNSHARED(counter, -(int64_t)(amount))

#endif

#endif
