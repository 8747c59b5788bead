/* A program on the driver API that knows nothing of olmem. Each scene prints what it observes,
 * which must be the same with and without `olmem run`. */
#ifndef OLMEM_TEST_SCENE_H
#define OLMEM_TEST_SCENE_H

#include <cuda.h>

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define MIB ((size_t)1 << 20)
/* Large enough for a copy to be served. */
#define LARGE (6 * MIB)

void scene_register(const char *name, void (*run)(void));

#define SCENE(name)                                                                                \
  static void scene_##name(void);                                                                  \
  __attribute__((constructor)) static void register_##name(void) {                                 \
    scene_register(#name, scene_##name);                                                           \
  }                                                                                                \
  static void scene_##name(void)

/* MUST is for a call that has to succeed, and EXPECT for what has to hold. SHOW only prints. */
#define EXPECT(condition) expect((condition) ? 0 : 1, #condition, __LINE__)
#define MUST(call) expect((int)(call), #call, __LINE__)
#define SHOW(value) printf("%s: %lld\n", #value, (long long)(value))
void expect(int failure, const char *text, int line);

/* For the driver's functions that cuda.h does not declare, or that the stand-in lacks. */
void *driver_function(const char *symbol);
CUcontext create_context(void);

/* Makes the primary context of the first GPU current, and loads the kernels. */
CUcontext open_primary(void);
void load_kernels(void);

CUstream new_stream(unsigned flags);
CUdeviceptr new_block(size_t size);
bool is_allocated(CUdeviceptr block);

/* Keeps the stream busy for a while, or until stop_spinning. */
void spin(CUstream stream, unsigned milliseconds);
void stop_spinning(void);
/* A kernel that writes the words seed, seed + 1 and so on. */
void stamp(CUstream stream, CUdeviceptr block, size_t size, uint32_t seed);

/* Pageable memory with those words, which lasts as long as the process. */
uint32_t *new_words(size_t size, uint32_t seed);
bool are_words(const uint32_t *words, size_t size, uint32_t seed);
/* Reads the block on the legacy stream. */
bool holds_words(CUdeviceptr block, size_t size, uint32_t seed);

#endif
