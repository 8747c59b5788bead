/* Arithmetic on sizes and addresses. An alignment is a power of two. */
#ifndef OLM_BASE_ARITHMETIC_H
#define OLM_BASE_ARITHMETIC_H

#include <stddef.h>
#include <stdint.h>

static inline uintptr_t olm_align_up(uintptr_t value, size_t alignment) {
  return (value + alignment - 1) & ~(uintptr_t)(alignment - 1);
}

static inline size_t olm_min(size_t a, size_t b) {
  return a < b ? a : b;
}

static inline size_t olm_max(size_t a, size_t b) {
  return a > b ? a : b;
}

/* Saturates at 0. */
static inline size_t olm_subtract(size_t a, size_t b) {
  return a - olm_min(a, b);
}

static inline unsigned olm_log2(size_t value) {
  return 63U - (unsigned)__builtin_clzll(value);
}

/* The owner of an embedded member. */
#define OLM_CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Two rounds of Fibonacci hashing, so that every bit of the result depends on all of the key's. */
static inline uint64_t olm_hash(uint64_t key) {
  for (int round = 0; round < 2; round++) {
    key *= UINT64_C(0x9e3779b97f4a7c15);
    key ^= key >> 32;
  }
  return key;
}

#endif
