/* Small, and with each thing that the loader follows: a variable, a kernel and two relocations. */
#include <gpuintrin.h>

static int local;
__attribute__((visibility("default"))) int *pointer = &local;

__gpu_kernel void store(int value) {
  *pointer = value;
}
