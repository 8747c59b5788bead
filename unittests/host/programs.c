/* Shared objects as programs. The cases run on the host and on the simulated device. */
#include "support/programs.h"

#include <dirent.h>
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static struct image read_image(const char *name) {
  char path[64];
  snprintf(path, sizeof path, "tests/host-images/%s.so", name);
  return read_image_file(test_build_path(path));
}

static uint64_t result_of(ol_device_handle_t device, const char *name) {
  uint64_t *result = new_output(device, sizeof *result);
  ol_symbol_handle_t kernel = kernel_of(must_load(device, read_image("awkward")), name);
  assert_ok(launch_words(NULL, device, kernel, 1, (void *[]){&result}));
  return *result;
}

static const char *refusal_of(ol_device_handle_t device, struct image image) {
  ol_program_handle_t program = NULL;
  return assert_error(olCreateProgram(device, image.bytes, image.size, &program),
                      OL_ERRC_INVALID_BINARY);
}

/* ---- Images ---- */

DEVICE_TEST(every_truncation_is_refused) {
  struct image image = suite_image(f);
  for (size_t size = 0; size < image.size; size += size < 4 * KIB ? 1 : 61) {
    /* It ends where its buffer does, so that a sanitizer sees any stray read. */
    unsigned char *buffer = malloc(size + 1);
    assert_non_null(buffer);
    refusal_of(f->device, (struct image){memcpy(buffer + 1, image.bytes, size), size});
    free(buffer);
  }
}

static void assert_vital(ol_device_handle_t device, struct image image, void *field, size_t size) {
  uint64_t saved = 0;
  memcpy(&saved, field, size);
  memset(field, 0x7e, size);
  refusal_of(device, image);
  memcpy(field, &saved, size);
}

DEVICE_TEST(every_wild_offset_is_refused) {
#define ASSERT_VITAL(field) assert_vital(f->device, image, &(field), sizeof(field))
  struct image image = suite_image(f);
  Elf64_Ehdr *header = (Elf64_Ehdr *)image.bytes;
  ASSERT_VITAL(header->e_ident[EI_CLASS]);
  ASSERT_VITAL(header->e_machine);
  ASSERT_VITAL(header->e_type);
  ASSERT_VITAL(header->e_phoff);
  ASSERT_VITAL(header->e_phnum);
  ASSERT_VITAL(header->e_shoff);
  ASSERT_VITAL(header->e_shnum);
  Elf64_Phdr *segments = (Elf64_Phdr *)(image.bytes + header->e_phoff);
  for (size_t i = 0; i < header->e_phnum; i++) {
    ASSERT_VITAL(segments[i].p_offset);
    ASSERT_VITAL(segments[i].p_filesz);
  }
  Elf64_Shdr *sections = (Elf64_Shdr *)(image.bytes + header->e_shoff);
  Elf64_Shdr *symbols = sections;
  while (symbols->sh_type != SHT_DYNSYM)
    symbols++;
  ASSERT_VITAL(symbols->sh_link);
  ASSERT_VITAL(symbols->sh_size);
  ASSERT_VITAL(sections[symbols->sh_link].sh_offset);
  ASSERT_VITAL(((Elf64_Sym *)(image.bytes + symbols->sh_offset))[1].st_name);
}

DEVICE_TEST(an_executable_is_refused) {
  struct image image = read_image_file(test_build_path("tests/host_programs"));
  bool valid = true;
  assert_ok(olIsValidBinary(f->device, image.bytes, image.size, &valid));
  assert_false(valid);
  assert_contains(refusal_of(f->device, image), "-shared");
}

DEVICE_TEST(a_missing_symbol_is_named_when_loading) {
  assert_contains(refusal_of(f->device, read_image("incomplete")), "found_nowhere");
}

static size_t count_open_files(void) {
  DIR *folder = opendir("/proc/self/fd");
  assert_non_null(folder);
  size_t count = 0;
  while (readdir(folder))
    count++;
  closedir(folder);
  return count;
}

DEVICE_TEST(no_file_outlives_its_program) {
  size_t before = count_open_files();
  assert_ok(olDestroyProgram(must_load(f->device, read_image("awkward"))));
  refusal_of(f->device, read_image("incomplete"));
  assert_int_equal(count_open_files(), before);
}

/* Loading needs two descriptors: its own, and the dynamic loader's. */
DEVICE_TEST(running_out_of_files_is_not_blamed_on_the_image) {
  struct image image = suite_image(f);
  int lowest_free = dup(STDERR_FILENO);
  close(lowest_free);
  struct rlimit usual;
  assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
  for (rlim_t spare = 0; spare < 2; spare++) {
    ol_program_handle_t program = NULL;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)lowest_free + spare, usual.rlim_max});
    ol_result_t error = olCreateProgram(f->device, image.bytes, image.size, &program);
    setrlimit(RLIMIT_NOFILE, &usual);
    assert_error(error, OL_ERRC_OUT_OF_RESOURCES);
  }
}

DEVICE_TEST(a_library_that_stays_loaded_is_not_taken_for_the_next) {
  assert_ok(olDestroyProgram(must_load(f->device, read_image("undeletable"))));
  ol_program_handle_t next = must_load(f->device, suite_image(f));
  assert_int_equal(value_of(f->device, next, "the_tally"), 7);
}

DEVICE_TEST(constructors_and_destructors_run) {
  uint64_t *report = new_output(f->device, sizeof *report);
  ol_program_handle_t program = must_load(f->device, read_image("awkward"));
  assert_int_equal(value_of(f->device, program, "the_trail"), 12);
  write_bytes(f->device, address_of(program, "the_report"), &report, sizeof report);
  assert_ok(olDestroyProgram(program));
  assert_int_equal(*report, 123);
}

/* ---- Symbols ---- */

DEVICE_TEST(the_c_librarys_symbols_are_not_the_programs) {
  ol_program_handle_t program = must_load(f->device, read_image("awkward"));
  ol_symbol_handle_t none = NULL;
  assert_error(olGetSymbol(program, "strtoul", OL_SYMBOL_KIND_KERNEL, &none), OL_ERRC_NOT_FOUND);
  assert_error(olGetSymbol(program, "stdout", OL_SYMBOL_KIND_GLOBAL_VARIABLE, &none),
               OL_ERRC_NOT_FOUND);
}

DEVICE_TEST(a_program_uses_its_own_symbols_whatever_the_process_has) {
  assert_int_equal(result_of(f->device, "add_own_symbols"), 42);
}

DEVICE_TEST(inline_variables_are_not_shared) {
  ol_program_handle_t first = must_load(f->device, read_image("awkward"));
  ol_program_handle_t second = must_load(f->device, read_image("awkward"));
  assert_ok(launch_words(NULL, f->device, kernel_of(second, "count"), 0, NULL));
  assert_int_equal(value_of(f->device, first, "inline_count"), 0);
  assert_int_equal(value_of(f->device, second, "inline_count"), 1);
}

DEVICE_TEST(an_alias_has_its_own_size_and_a_thread_local_variable_is_no_global) {
  ol_program_handle_t program = must_load(f->device, read_image("awkward"));
  const ol_symbol_info_t property = OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE;
  size_t size = 0;
  assert_ok(olGetSymbolInfo(global_of(program, "whole"), property, sizeof size, &size));
  assert_int_equal(size, 32);
  assert_ok(olGetSymbolInfo(global_of(program, "first"), property, sizeof size, &size));
  assert_int_equal(size, 8);
  ol_symbol_handle_t none = NULL;
  assert_error(olGetSymbol(program, "per_thread", OL_SYMBOL_KIND_GLOBAL_VARIABLE, &none),
               OL_ERRC_NOT_FOUND);
}

DEVICE_TEST(a_kernel_may_be_chosen_at_load_time) {
  assert_int_equal(result_of(f->device, "chosen"), 5);
}

/* ---- Launches ---- */

DEVICE_TEST(a_queued_argument_is_aligned_for_any_vector) {
  ol_symbol_handle_t kernel = kernel_of(must_load(f->device, read_image("awkward")), "locate");
  uintptr_t *address = new_output(f->device, sizeof *address);
  ol_queue_handle_t queue = new_queue(f->device);
  char vector[64] = "";
  for (size_t count = 2; count <= 4; count++) {
    assert_ok(olLaunchKernel(queue, f->device, kernel, &one_work_item, NULL, count,
                             (void *[]){&address, vector, vector, vector},
                             (size_t[]){sizeof address, sizeof vector, 1, 3}));
    assert_ok(olSyncQueue(queue));
    assert_true(*address != 0 && *address % 64 == 0);
  }
}

DEVICE_TEST(an_absurd_argument_size_is_refused) {
  ol_symbol_handle_t kernel = kernel_of(must_load(f->device, suite_image(f)), "bump_tally");
  assert_error(olLaunchKernel(new_queue(f->device), f->device, kernel, &one_work_item, NULL, 2,
                              (void *[]){"", ""}, (size_t[]){1, SIZE_MAX}),
               f->device == f->host ? OL_ERRC_OUT_OF_RESOURCES : OL_ERRC_INVALID_ARGUMENT);
}
