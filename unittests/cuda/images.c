/* The checks that stand between an image and the driver. A sanitizer sees any stray read. */
#include "image.h"
#include "image_file.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

static const char *fault_of(const void *bytes, size_t size, unsigned architecture) {
  /* Unaligned, and ending where its buffer does. */
  char *buffer = malloc(size + 1);
  assert_non_null(buffer);
  const char *fault = cuda_image_check(memcpy(buffer + 1, bytes, size), size, architecture).fault;
  free(buffer);
  return fault;
}

static bool text_is_valid(const char *text) {
  return !fault_of(text, strlen(text), 90);
}

static bool fits(const char *name, unsigned architecture) {
  struct image image = read_image(name);
  return !fault_of(image.bytes, image.size, architecture);
}

TEST(ptx_is_told_from_other_text) {
  assert_true(text_is_valid("// sm_120 {\n/* } */ .version 7.0\n.target sm_80\n.file 1 \"{\""));
  assert_false(text_is_valid(""));
  assert_false(text_is_valid("/"));
  assert_false(text_is_valid("/* .version 7.0 .target sm_80"));
  assert_false(text_is_valid("int main() {}"));
  assert_false(text_is_valid(".version 7.0"));
  assert_false(text_is_valid(".version 7.0 .target sm_80 .entry f() { ret;"));
  assert_false(text_is_valid(".version 7.0 .target sm_80 } {"));
}

TEST(ptx_fits_its_own_and_later_gpus) {
  assert_false(fits("kernels.ptx", 70));
  assert_true(fits("kernels.ptx", 75));
  assert_true(fits("kernels.ptx", 120));
}

TEST(a_cubin_fits_one_generation) {
  assert_false(fits("kernels.sm_80.cubin", 75));
  assert_true(fits("kernels.sm_80.cubin", 86));
  assert_false(fits("kernels.sm_80.cubin", 90));
  assert_true(fits("constructors.sm_90.cubin", 90));
}

TEST(a_fatbin_fits_what_any_entry_does) {
  assert_false(fits("kernels.fatbin", 70));
  assert_true(fits("kernels.fatbin", 120));
  assert_true(fits("kernels.compressed.fatbin", 90));
  struct image plain = read_image("kernels.fatbin");
  struct image packed = read_image("kernels.compressed.fatbin");
  assert_false(cuda_image_check(plain.bytes, plain.size, 90).compressed);
  assert_true(cuda_image_check(packed.bytes, packed.size, 90).compressed);
}

/* Before 12.3, ptxas links relocations to a section that is not the symbol table. */
TEST(the_output_of_older_toolkits_is_taken) {
  static const char *const names[] = {
      "12.0/kernels.sm_90.cubin",     "12.0/kernels.fatbin", "12.0/constructors.fatbin",
      "12.2/kernels.sm_90.cubin",     "12.2/kernels.fatbin", "12.2/kernels.compressed.fatbin",
      "12.2/constructors.sm_90.cubin"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    struct image image = read_image(names[i]);
    const char *fault = fault_of(image.bytes, image.size, 90);
    assert_that(!fault, "%s: %s", names[i], fault);
    assert_non_null(fault_of(image.bytes, image.size - 1, 90));
    assert_non_null(fault_of(image.bytes, image.size, 70));
  }
}

static const char *const binaries[] = {"kernels.sm_90.cubin", "constructors.sm_90.cubin",
                                       "kernels.fatbin", "kernels.compressed.fatbin"};

TEST(every_truncation_is_refused) {
  for (size_t i = 0; i < COUNT_OF(binaries); i++) {
    struct image image = read_image(binaries[i]);
    for (size_t size = 0; size < image.size; size++)
      assert_that(fault_of(image.bytes, size, 90), "%zu bytes of %s passed", size, binaries[i]);
  }
}

static void assert_vital(struct image image, size_t offset, size_t size) {
  uint64_t saved = 0;
  memcpy(&saved, image.bytes + offset, size);
  memset(image.bytes + offset, 0x7e, size);
  assert_that(fault_of(image.bytes, image.size, 90), "damage at byte %zu passed", offset);
  memcpy(image.bytes + offset, &saved, size);
}

#define ASSERT_VITAL(image, start, type, field)                                                    \
  assert_vital(image, (start) + offsetof(type, field), sizeof(((type *)NULL)->field))

TEST(every_wild_offset_in_a_cubin_is_refused) {
  struct image image = read_image("constructors.sm_90.cubin");
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)image.bytes;
  ASSERT_VITAL(image, 0, Elf64_Ehdr, e_machine);
  ASSERT_VITAL(image, 0, Elf64_Ehdr, e_shoff);
  ASSERT_VITAL(image, 0, Elf64_Ehdr, e_shnum);
  ASSERT_VITAL(image, 0, Elf64_Ehdr, e_shstrndx);
  ASSERT_VITAL(image, 0, Elf64_Ehdr, e_phoff);
  ASSERT_VITAL(image, header->e_phoff, Elf64_Phdr, p_filesz);
  for (size_t i = 1; i < header->e_shnum; i++) {
    size_t start = header->e_shoff + i * sizeof(Elf64_Shdr);
    const Elf64_Shdr *section = (const Elf64_Shdr *)(image.bytes + start);
    ASSERT_VITAL(image, start, Elf64_Shdr, sh_name);
    ASSERT_VITAL(image, start, Elf64_Shdr, sh_link);
    if (section->sh_type != SHT_NOBITS) {
      ASSERT_VITAL(image, start, Elf64_Shdr, sh_offset);
      ASSERT_VITAL(image, start, Elf64_Shdr, sh_size);
    }
    if (section->sh_type == SHT_SYMTAB)
      ASSERT_VITAL(image, section->sh_offset, Elf64_Sym, st_name);
  }
}

TEST(random_damage_is_survived) {
  struct random random = random_start(0);
  for (size_t i = 0; i < COUNT_OF(binaries); i++) {
    struct image image = read_image(binaries[i]);
    unsigned refused = 0;
    for (unsigned round = 0; round < 20000; round++) {
      unsigned char *byte = image.bytes + random_below(&random, image.size);
      unsigned char saved = *byte;
      *byte = (unsigned char)random_next(&random);
      refused += fault_of(image.bytes, image.size, 90) != NULL;
      *byte = saved;
    }
    assert_true(refused > 0);
  }
}
