#include "memory/map/size_class.h"

#define ONCE(c) (c)
#define TWICE(c) (c), (c)
#define FOUR_TIMES(c) TWICE(c), TWICE(c)
#define EIGHT_TIMES(c) FOUR_TIMES(c), FOUR_TIMES(c)
#define EIGHT_CLASSES(repeat, c)                                                                   \
  repeat(c), repeat((c) + 1), repeat((c) + 2), repeat((c) + 3), repeat((c) + 4), repeat((c) + 5),  \
      repeat((c) + 6), repeat((c) + 7)

const uint8_t olm_class_table[] = {EIGHT_CLASSES(ONCE, 0), EIGHT_CLASSES(ONCE, 8),
                                   EIGHT_CLASSES(TWICE, 16), EIGHT_CLASSES(FOUR_TIMES, 24),
                                   EIGHT_CLASSES(EIGHT_TIMES, 32)};

size_t olm_class_size(unsigned size_class) {
  if (size_class < 8)
    return (size_class + 1) * OLM_MIN_ALIGNMENT;
  return (9 + size_class % 8) * OLM_MIN_ALIGNMENT << (size_class / 8 - 1);
}
