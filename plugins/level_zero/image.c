#include "image.h"

#include <ar.h>
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#define SPIRV_MAGIC "\x03\x02\x23\x07"
/* Intel's older format has no machine, and file types of its own, as early zebins had too. */
#define INTEL_GRAPHICS_MACHINE 205
#define FIRST_INTEL_FILE_TYPE 0xff01
#define LAST_INTEL_FILE_TYPE 0xff13
/* The same in both formats. */
#define SPIRV_SECTION 0xff000009

static bool starts_with(olm_ze_bytes_t bytes, const char *magic) {
  return bytes.size >= strlen(magic) && memcmp(bytes.start, magic, strlen(magic)) == 0;
}

static bool holds(olm_ze_bytes_t bytes, uint64_t offset, uint64_t size) {
  return offset <= bytes.size && size <= bytes.size - offset;
}

static bool read_intel_header(olm_ze_bytes_t file, Elf64_Ehdr *header) {
  if (!starts_with(file, ELFMAG) || file.size < sizeof *header)
    return false;
  memcpy(header, file.start, sizeof *header);
  return header->e_ident[EI_CLASS] == ELFCLASS64 &&
         (header->e_machine == INTEL_GRAPHICS_MACHINE ||
          (header->e_type >= FIRST_INTEL_FILE_TYPE && header->e_type <= LAST_INTEL_FILE_TYPE));
}

/* Passes over a file that is not for an Intel GPU. */
static void open_elf(olm_ze_bytes_t file, olm_ze_image_t *image) {
  Elf64_Ehdr header;
  Elf64_Shdr section;
  if (!read_intel_header(file, &header))
    return;
  image->is_native = true;
  bool sound = header.e_shentsize == sizeof section &&
               holds(file, header.e_shoff, header.e_shnum * sizeof section);
  for (size_t i = 0; sound && i < header.e_shnum; i++) {
    memcpy(&section, file.start + header.e_shoff + i * sizeof section, sizeof section);
    sound = section.sh_type == SHT_NOBITS || holds(file, section.sh_offset, section.sh_size);
    if (sound && section.sh_type == SPIRV_SECTION)
      image->spirv = (olm_ze_bytes_t){file.start + section.sh_offset, section.sh_size};
  }
  if (!sound)
    image->fault = "a section of the native binary is truncated or damaged";
}

/* A binary for several GPUs is an archive with a member for each, and one for their source. */
static void open_archive(olm_ze_bytes_t archive, olm_ze_image_t *image) {
  struct ar_hdr header;
  for (size_t offset = SARMAG; offset < archive.size && !image->fault;) {
    char digits[sizeof header.ar_size + 1] = "";
    if (holds(archive, offset, sizeof header)) {
      memcpy(&header, archive.start + offset, sizeof header);
      memcpy(digits, header.ar_size, sizeof header.ar_size);
    }
    offset += sizeof header;
    size_t size = strtoull(digits, NULL, 10);
    if (holds(archive, offset, size))
      open_elf((olm_ze_bytes_t){archive.start + offset, size}, image);
    else
      image->fault = "a member of the archive is truncated or damaged";
    offset += size + size % 2;
  }
}

olm_ze_image_t olm_ze_image_open(const void *start, size_t size) {
  olm_ze_bytes_t bytes = {start, size};
  if (starts_with(bytes, SPIRV_MAGIC))
    return (olm_ze_image_t){.spirv = bytes};
  olm_ze_image_t image = {0};
  if (starts_with(bytes, ARMAG))
    open_archive(bytes, &image);
  else
    open_elf(bytes, &image);
  if (!image.is_native && !image.fault)
    image.fault = "it is neither SPIR-V nor a binary for an Intel GPU";
  return image;
}
