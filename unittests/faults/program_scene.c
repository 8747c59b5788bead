#include "stage.h"

#include "support/programs.h"

static void launch_on(ol_device_handle_t device, struct image image, bool destroys) {
  ol_program_handle_t program = NULL;
  ol_symbol_handle_t kernel = NULL;
  ol_symbol_handle_t global = NULL;
  if (!succeeds(olCreateProgram(device, image.bytes, image.size, &program)))
    return;
  succeeds(olGetSymbol(program, "the_tally", OL_SYMBOL_KIND_GLOBAL_VARIABLE, &global));
  if (succeeds(olGetSymbol(program, "bump_tally", OL_SYMBOL_KIND_KERNEL, &kernel))) {
    succeeds(olCalculateOptimalOccupancy(device, kernel, 0, &(size_t){0}));
    succeeds(launch_words(NULL, device, kernel, 0, NULL));
    succeeds(launch_words(open_queue(device), device, kernel, 1, (void *[]){&(uint64_t){0}}));
  }
  if (destroys)
    succeeds(olDestroyProgram(program));
}

void launch_kernels(void) {
  struct image image = read_image_file(test_build_path("tests/images/host/kernels.so"));
  launch_on(gpu, image, true);
  launch_on(cpu, image, true);
  launch_on(gpu, image, false);
}
