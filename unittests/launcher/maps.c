/* An OpenMP program that only moves data, so that it also runs on the stand-in driver. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* libomptarget starts a device only for a program that has an image for it. */
#pragma omp declare target
__attribute__((visibility("hidden"))) int in_the_image(void) {
  return 0;
}
#pragma omp end declare target

int main(void) {
  if (omp_get_num_devices() == 0)
    return puts("there is no device") + 2;
  size_t wrong = 0;
  for (size_t count = 5000; count < 4000000; count *= 3) {
    unsigned *words = malloc(count * sizeof *words);
    for (size_t i = 0; i < count; i++)
      words[i] = (unsigned)(i + count);
#pragma omp target enter data map(to : words [0:count])
    memset(words, 0, count * sizeof *words);
#pragma omp target update from(words [1:count - 1])
    wrong += words[0] != 0 || words[1] != count + 1;
#pragma omp target exit data map(from : words [0:count])
    for (size_t i = 0; i < count; i++)
      wrong += words[i] != (unsigned)(i + count);
    free(words);
  }
  printf("%zu wrong\nthe end\n", wrong);
  return wrong != 0;
}
