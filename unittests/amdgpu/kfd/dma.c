/* The DMA engine: the SDMA 4 commands that the runtime sends to a gfx900. */
#include "internal.h"

#include <string.h>

/* The low half of a command's first word: the operation, then its variant. */
enum {
  DMA_NOTHING = 0,
  DMA_COPY = 1,
  DMA_COPY_RECTANGLE = 1 | 4 << 8,
  DMA_STORE = 5,
  DMA_INTERRUPT = 6,
  DMA_POLL = 8,
  DMA_ATOMIC_ADD = 10,
};

enum { POLLS_MEMORY_BIT = 31 };

static uint64_t field(uint32_t word, unsigned first_bit, unsigned bits) {
  return word >> first_bit & ((UINT64_C(1) << bits) - 1);
}

static uint64_t wide(const uint32_t *words) {
  return words[0] | (uint64_t)words[1] << 32;
}

static void copy(uint32_t node, uint64_t dst, uint64_t src, uint64_t size) {
  memmove(kfd_translate(node, dst, size), kfd_translate(node, src, size), size);
}

/* `side` is five words: address, x and y, z and pitch, slice pitch. Units are elements. */
static uint64_t row_address(const uint32_t *side, uint64_t element, uint64_t y, uint64_t z) {
  uint64_t pitch = field(side[3], 13, 19) + 1;
  uint64_t slice = field(side[4], 0, 28) + 1;
  return wide(side) + element * (field(side[2], 0, 14) + (field(side[2], 16, 14) + y) * pitch +
                                 (field(side[3], 0, 11) + z) * slice);
}

static void copy_rectangle(uint32_t node, const uint32_t *command) {
  uint64_t element = UINT64_C(1) << field(command[0], 29, 3);
  uint64_t width = element * (field(command[11], 0, 14) + 1);
  for (uint64_t z = 0; z <= field(command[12], 0, 11); z++)
    for (uint64_t y = 0; y <= field(command[11], 16, 14); y++)
      copy(node, row_address(command + 6, element, y, z), row_address(command + 1, element, y, z),
           width);
  kfd_counters.rectangles++;
}

size_t kfd_run_dma(uint32_t node, const uint32_t *command) {
  const size_t word = sizeof *command;
  switch (field(command[0], 0, 16)) {
  case DMA_NOTHING:
    return word;
  case DMA_COPY:
    copy(node, wide(command + 5), wide(command + 3), field(command[1], 0, 22) + 1);
    return 7 * word;
  case DMA_COPY_RECTANGLE:
    copy_rectangle(node, command);
    return 13 * word;
  case DMA_STORE:
    __atomic_store_n((uint32_t *)kfd_pointer(wide(command + 1)), command[3], __ATOMIC_RELEASE);
    return 4 * word;
  case DMA_INTERRUPT:
    kfd_interrupt((uint32_t)field(command[1], 0, 28));
    return 2 * word;
  case DMA_POLL: /* of a register, it is the cache flush that precedes each copy */
    if (field(command[0], POLLS_MEMORY_BIT, 1) &&
        __atomic_load_n((uint32_t *)kfd_pointer(wide(command + 1)), __ATOMIC_ACQUIRE) != command[3])
      return 0;
    return 6 * word;
  case DMA_ATOMIC_ADD:
    __atomic_fetch_add((uint64_t *)kfd_pointer(wide(command + 1)), wide(command + 3),
                       __ATOMIC_RELEASE);
    return 8 * word;
  default:
    break;
  }
  kfd_die("fake KFD: DMA command 0x%x is not simulated", command[0]);
}
