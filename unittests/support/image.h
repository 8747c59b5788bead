/* A file of device code, in a buffer of just its size that lives until the case ends. */
#ifndef OLMEM_TEST_IMAGE_H
#define OLMEM_TEST_IMAGE_H

#include "test.h"

struct image {
  unsigned char *bytes;
  size_t size;
};

struct image read_image_file(const char *path);

#endif
