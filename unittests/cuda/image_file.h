/* The images that the build made for the tests. */
#ifndef OLMEM_TEST_CUDA_IMAGE_FILE_H
#define OLMEM_TEST_CUDA_IMAGE_FILE_H

#include "support/image.h"

#include <stdio.h>
#include <unistd.h>

/* A file of tests/cuda-images. Skips if it was not built. */
static inline struct image read_image(const char *name) {
  char path[128];
  snprintf(path, sizeof path, "tests/cuda-images/%s", name);
  if (access(test_build_path(path), R_OK) != 0)
    skip_because("%s was not built: it needs ptxas and fatbinary, and a GPU they know", name);
  return read_image_file(test_build_path(path));
}

#endif
