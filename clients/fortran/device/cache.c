/* cudadevice's loads and stores of scalars with a cache hint. */
#include <stdint.h>

#define LOAD(cache, suffix, type, ptx, constraint)                                                 \
  type __ld##cache##_##suffix(const type *address) {                                               \
    type value;                                                                                    \
    __asm__ volatile("ld." #cache "." ptx " %0, [%1];"                                             \
                     : "=" constraint(value)                                                       \
                     : "l"(address)                                                                \
                     : "memory");                                                                  \
    return value;                                                                                  \
  }

#define STORE(cache, suffix, type, ptx, constraint)                                                \
  void __st##cache##_##suffix(type *address, type value) {                                         \
    __asm__ volatile("st." #cache "." ptx " [%0], %1;" ::"l"(address), constraint(value)           \
                     : "memory");                                                                  \
  }

#define EACH_TYPE(ACCESS, cache)                                                                   \
  ACCESS(cache, i4, int32_t, "s32", "r")                                                           \
  ACCESS(cache, i8, int64_t, "s64", "l")                                                           \
  ACCESS(cache, r4, float, "f32", "f")                                                             \
  ACCESS(cache, r8, double, "f64", "d")

EACH_TYPE(LOAD, ca)
EACH_TYPE(LOAD, cg)
EACH_TYPE(LOAD, cs)
EACH_TYPE(LOAD, lu)
EACH_TYPE(LOAD, cv)
EACH_TYPE(STORE, wb)
EACH_TYPE(STORE, cg)
EACH_TYPE(STORE, cs)
EACH_TYPE(STORE, wt)
