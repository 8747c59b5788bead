#include "image.h"

#include <stdio.h>
#include <unistd.h>

struct image read_image_file(const char *path) {
  FILE *file = fopen(path, "rb");
  assert_that(file, "%s cannot be read", path);
  fseek(file, 0, SEEK_END);
  size_t size = (size_t)ftell(file);
  unsigned char *bytes = test_buffer(size);
  assert_int_equal(pread(fileno(file), bytes, size, 0), size);
  fclose(file);
  return (struct image){bytes, size};
}
