/* Intel's own driver in its simulation mode. Its queries, allocator and argument checks are the
 * real ones, but no command runs, so no data moves and no event completes. */
#include "programs.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
  (void)status, (void)type, (void)place;
  return remove(path);
}

static void remove_folder(void *folder) {
  assert_int_equal(chdir("/"), 0);
  assert_int_equal(nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
}

/* The driver writes a capture of its commands to the working folder. */
static const struct fixture *open_simulated_dg1(void) {
  static char folder[32];
  snprintf(folder, sizeof folder, "/tmp/olmem-intel-XXXXXX");
  assert_non_null(mkdtemp(folder));
  assert_int_equal(chdir(folder), 0);
  test_defer(remove_folder, folder);
  test_setenv("NEOReadDebugKeys", "1");
  test_setenv("DisableDeepBind", "1");
  test_setenv("SetCommandStreamReceiver", "1");
  test_setenv("ProductFamilyOverride", "dg1");
  return fixture_open();
}

TEST(finds_the_device) {
  ol_device_handle_t device = open_simulated_dg1()->device;
  char name[128];
  uint32_t vendor = 0;
  uint32_t units = 0;
  uint64_t largest = 0;
  uint64_t total = 0;
  assert_ok(olGetDeviceInfo(device, OL_DEVICE_INFO_NAME, sizeof name, name));
  assert_ok(olGetDeviceInfo(device, OL_DEVICE_INFO_VENDOR_ID, sizeof vendor, &vendor));
  assert_ok(olGetDeviceInfo(device, OL_DEVICE_INFO_NUM_COMPUTE_UNITS, sizeof units, &units));
  assert_ok(olGetDeviceInfo(device, OL_DEVICE_INFO_MAX_MEM_ALLOC_SIZE, sizeof largest, &largest));
  assert_ok(olGetDeviceInfo(device, OL_DEVICE_INFO_GLOBAL_MEM_SIZE, sizeof total, &total));
  assert_non_null(strstr(name, "Intel"));
  assert_int_equal(vendor, 0x8086);
  assert_int_equal(units, 96);
  assert_int_equal(largest, total);
  void *block;
  assert_error(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, largest + 1, &block),
               OL_ERRC_OUT_OF_RESOURCES);
}

/* The DG1's maxMemAllocSize is 4095 MiB. The simulation has no larger device memory. */
TEST(allocates_beyond_the_usual_limit) {
  const struct fixture *f = open_simulated_dg1();
  assert_ok(olMemFree(must_alloc(f->device, OL_ALLOC_TYPE_HOST, 4 * GIB + MIB)));
  assert_ok(olMemFree(must_alloc(f->device, OL_ALLOC_TYPE_MANAGED, 4 * GIB + MIB)));
}

TEST(aligns_every_kind) {
  const struct fixture *f = open_simulated_dg1();
  static const size_t sizes[] = {1, 100 * KIB, 3 * MIB};
  FOR_EACH_KIND(kind) {
    for (size_t alignment = 1; alignment <= 32 * MIB; alignment *= 2) {
      void *blocks[COUNT_OF(sizes)];
      for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_ok(olMemAllocAligned(f->device, kind, sizes[i], alignment, &blocks[i]));
        assert_int_equal((uintptr_t)blocks[i] % alignment, 0);
        if (kind != OL_ALLOC_TYPE_DEVICE)
          memset(blocks[i], 1, sizes[i]);
      }
      for (size_t i = 0; i < COUNT_OF(sizes); i++)
        assert_ok(olMemFree(blocks[i]));
    }
  }
}

TEST(accepts_our_pinning_and_commands) {
  const struct fixture *f = open_simulated_dg1();
  char *buffer = test_buffer(8 * KIB);
  void *pinned = NULL;
  assert_ok(
      olMemRegister(f->device, buffer + 1, KIB, OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY, &pinned));
  assert_ptr_equal(pinned, buffer + 1);
  void *block = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, 4 * KIB);
  assert_ok(olMemcpy(NULL, block, f->device, pinned, f->host, KIB));
  assert_ok(olMemcpy2D(NULL, block, 128, f->device, buffer + 4 * KIB, 64, f->host, 64, 8));
  assert_ok(olMemFill(NULL, block, 4, "abcd", 4 * KIB));
  assert_ok(olMemFree(block));
  assert_ok(olMemUnregister(f->device, pinned, OL_MEMORY_REGISTER_FLAG_UNLOCK_MEMORY));
}

/* ---- Programs. Intel's compiler builds them, and its driver checks each launch. ---- */

TEST(builds_spirv_and_loads_native_binaries) {
  const struct fixture *f = open_simulated_dg1();
  static const char *const names[] = {"features.spv", "features.bin", "features.zebin",
                                      "features.fat", "features.bare"};
  uint32_t *out = new_output(f->device, KIB);
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    ol_program_handle_t program = must_load(f->device, read_image(names[i]));
    size_t size = 0;
    assert_ok(olGetSymbolInfo(global_of(program, "table"), OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE,
                              sizeof size, &size));
    assert_int_equal(size, 4 * sizeof(uint32_t));
    write_bytes(f->device, address_of(program, "table"), out, size);
    ol_symbol_handle_t symbol;
    assert_error(olGetSymbol(program, "table", OL_SYMBOL_KIND_KERNEL, &symbol), OL_ERRC_NOT_FOUND);
    assert_error(olGetSymbol(program, "mirror", OL_SYMBOL_KIND_GLOBAL_VARIABLE, &symbol),
                 OL_ERRC_NOT_FOUND);

    bool keeps_spirv = !strstr(names[i], "bare");
    assert_error(
        olGetKernelParameterSizes(kernel_of(program, "mirror"), &size, &(const size_t *){NULL}),
        keeps_spirv ? OL_ERRC_SUCCESS : OL_ERRC_UNSUPPORTED);
    assert_ok(sum_structs(f->device, program, &(struct struct_arguments){.record.out = out}));
    assert_ok(mirror(NULL, f->device, program, out, 64, 62 * KIB));
    assert_error(mirror(NULL, f->device, program, out, 64, 63 * KIB), OL_ERRC_INVALID_ARGUMENT);
    void *null = NULL;
    assert_ok(launch_words(NULL, f->device, kernel_of(program, "follow"), 3,
                           (void *[]){(void *)&out, (void *)&null, (void *)&null}));
    assert_ok(olDestroyProgram(program));
  }
}

TEST(knows_the_groups_that_a_kernel_takes) {
  const struct fixture *f = open_simulated_dg1();
  ol_program_handle_t program = must_load(f->device, read_image("features.zebin"));
  size_t best = 0;
  assert_ok(olCalculateOptimalOccupancy(f->device, kernel_of(program, "mirror"), 0, &best));
  assert_in_range(best, 16, 512);
  assert_ok(mirror(NULL, f->device, program, NULL, (uint32_t)best, KIB));
  assert_error(mirror(NULL, f->device, program, NULL, 513, KIB), OL_ERRC_INVALID_ARGUMENT);
  assert_contains(
      assert_error(launch_fixed_group(f->device, program, one_work_item), OL_ERRC_INVALID_ARGUMENT),
      "4 x 2 x 1");
  assert_ok(launch_fixed_group(f->device, program,
                               (ol_kernel_launch_size_args_t){2, {3, 1, 1}, {4, 2, 1}, 0}));
}

/* A DG1 has no double precision. */
TEST(gives_the_reason_that_a_build_failed) {
  const struct fixture *f = open_simulated_dg1();
  struct image image = read_image("doubles.spv");
  ol_program_handle_t program;
  assert_contains(assert_error(olCreateProgram(f->device, image.bytes, image.size, &program),
                               OL_ERRC_INVALID_BINARY),
                  "ouble");
}
