/* Sound in form, but the runtime's loader cannot link it. */
#include <gpuintrin.h>

extern __attribute__((visibility("default"))) int nowhere;

__gpu_kernel void use_nowhere(void) {
  nowhere = 1;
}
