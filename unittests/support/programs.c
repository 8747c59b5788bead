#include "programs.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const ol_kernel_launch_size_args_t one_work_item = {1, {1, 1, 1}, {1, 1, 1}, 0};

const char *image_folder(const struct fixture *f) {
  return strcmp(f->backend, "sim") == 0 ? "host" : f->backend;
}

struct image suite_image(const struct fixture *f) {
  const char *chosen = getenv("OLMEM_TEST_IMAGE");
  if (chosen && !chosen[0])
    skip_because("this configuration runs no kernels");
  if (chosen)
    return read_image_file(chosen);
  char pattern[64];
  snprintf(pattern, sizeof pattern, "tests/images/%s/*", image_folder(f));
  glob_t files;
  if (glob(test_build_path(pattern), 0, NULL, &files) != 0)
    skip_because("no kernels were built for this backend");
  struct image image = {0};
  bool valid = false;
  for (size_t i = 0; !valid && i < files.gl_pathc; i++) {
    image = read_image_file(files.gl_pathv[i]);
    assert_ok(olIsValidBinary(f->device, image.bytes, image.size, &valid));
  }
  globfree(&files);
  if (!valid && getenv("OLMEM_TEST_HARDWARE"))
    skip_because("no kernels were built for this GPU; name an image in OLMEM_TEST_IMAGE");
  assert_that(valid, "the device takes none of %s", pattern);
  return image;
}

ol_program_handle_t must_load(ol_device_handle_t device, struct image image) {
  bool valid = false;
  assert_ok(olIsValidBinary(device, image.bytes, image.size, &valid));
  assert_true(valid);
  ol_program_handle_t program = NULL;
  assert_ok(olCreateProgram(device, image.bytes, image.size, &program));
  memset(image.bytes, 0, image.size);
  return program;
}

ol_symbol_handle_t kernel_of(ol_program_handle_t program, const char *name) {
  ol_symbol_handle_t symbol = NULL;
  assert_ok(olGetSymbol(program, name, OL_SYMBOL_KIND_KERNEL, &symbol));
  return symbol;
}

ol_symbol_handle_t global_of(ol_program_handle_t program, const char *name) {
  ol_symbol_handle_t symbol = NULL;
  assert_ok(olGetSymbol(program, name, OL_SYMBOL_KIND_GLOBAL_VARIABLE, &symbol));
  return symbol;
}

void *address_of(ol_program_handle_t program, const char *name) {
  void *address = NULL;
  assert_ok(olGetSymbolInfo(global_of(program, name), OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS,
                            sizeof address, &address));
  return address;
}

uint64_t value_of(ol_device_handle_t device, ol_program_handle_t program, const char *name) {
  uint64_t value = 0;
  read_bytes(device, &value, address_of(program, name), sizeof value);
  return value;
}

static void free_output(void *block) {
  assert_ok(olMemFree(block));
}

void *new_output(ol_device_handle_t device, size_t size) {
  void *block = must_alloc(device, OL_ALLOC_TYPE_HOST, size);
  test_defer(free_output, block);
  return memset(block, 0, size);
}

ol_result_t launch_words(ol_queue_handle_t queue, ol_device_handle_t device,
                         ol_symbol_handle_t kernel, size_t count, void **arguments) {
  static const size_t sizes[] = {8, 8, 8, 8};
  assert_true(count <= COUNT_OF(sizes));
  return olLaunchKernel(queue, device, kernel, &one_work_item, NULL, count, arguments,
                        arguments ? sizes : NULL);
}
