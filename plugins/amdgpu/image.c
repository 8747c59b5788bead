#include "image.h"

#include <elf.h>
#include <stdint.h>
#include <string.h>

/* From LLVM's "User Guide for AMDGPU Backend". */
enum {
  OS_ABI_HSA = 64,
  ABI_OF_VERSION_4 = 2,
  ABI_OF_VERSION_5 = 3,
  ABI_OF_VERSION_6 = 4,
  GENERIC_VERSION_SHIFT = 24,
  METADATA_NOTE = 32,
  VERSION_2_KERNEL = 10, /* a symbol's type */
  DESCRIPTOR_SIZE = 64,
  DESCRIPTOR_ENTRY = 16, /* where it has the distance to the kernel's code */
  ENTRY_ALIGNMENT = 256,
};

/* How far a linker may pad the last segment beyond its sections. */
#define LARGEST_PADDING ((uint64_t)64 << 10)

typedef struct elf_t {
  const char *bytes;
  size_t size;
  const Elf64_Ehdr *header;
  const Elf64_Shdr *sections;
  uint64_t loaded_size;
} elf_t;

static bool fits(uint64_t offset, uint64_t size, uint64_t limit) {
  return offset <= limit && size <= limit - offset;
}

static const Elf64_Shdr *section_at(const elf_t *elf, size_t index) {
  return index > 0 && index < elf->header->e_shnum ? &elf->sections[index] : NULL;
}

static const Elf64_Shdr *section_of_type(const elf_t *elf, size_t index, Elf64_Word type) {
  const Elf64_Shdr *section = section_at(elf, index);
  return section && section->sh_type == type ? section : NULL;
}

static const void *contents(const elf_t *elf, const Elf64_Shdr *section) {
  return elf->bytes + section->sh_offset;
}

static const char *string_at(const elf_t *elf, size_t table, uint64_t offset) {
  const Elf64_Shdr *strings = section_of_type(elf, table, SHT_STRTAB);
  return strings && offset < strings->sh_size ? (const char *)contents(elf, strings) + offset
                                              : NULL;
}

/* ---- Layout ---- */

static const char *check_header(const elf_t *elf) {
  const Elf64_Ehdr *header = elf->header;
  if (elf->size < sizeof *header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
    return "it is not an ELF file; bitcode must be compiled, and a bundle unbundled";
  if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
      header->e_machine != EM_AMDGPU || header->e_ident[EI_OSABI] != OS_ABI_HSA)
    return "it is not for amdgcn-amd-amdhsa";
  if (header->e_type != ET_DYN)
    return "it is not linked into a shared object";
  if (header->e_ident[EI_ABIVERSION] < ABI_OF_VERSION_4 ||
      header->e_ident[EI_ABIVERSION] > ABI_OF_VERSION_6)
    return "its code object version is not 4, 5 or 6";
  bool is_whole =
      header->e_ident[EI_VERSION] == EV_CURRENT && header->e_version == EV_CURRENT &&
      header->e_phentsize == sizeof(Elf64_Phdr) && header->e_shentsize == sizeof(Elf64_Shdr) &&
      (header->e_phoff | header->e_shoff) % sizeof(uint64_t) == 0 && header->e_phnum != PN_XNUM &&
      header->e_shnum > 0 && header->e_shnum < SHN_LORESERVE &&
      fits(header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr), header->e_shoff) &&
      fits(header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr), elf->size);
  return is_whole ? NULL : "it is truncated, or its header is damaged";
}

/* The loader makes one allocation from address 0 to the end of the last segment. */
static bool measure_segments(elf_t *elf) {
  const Elf64_Phdr *segments = (const Elf64_Phdr *)(elf->bytes + elf->header->e_phoff);
  for (size_t i = 0; i < elf->header->e_phnum; i++) {
    const Elf64_Phdr *segment = &segments[i];
    if (segment->p_type != PT_LOAD)
      continue;
    bool is_in_order =
        elf->loaded_size == 0 ? segment->p_vaddr == 0 : segment->p_vaddr >= elf->loaded_size;
    if (!is_in_order || segment->p_filesz > segment->p_memsz ||
        !fits(segment->p_offset, segment->p_filesz, elf->size) ||
        !fits(segment->p_vaddr, segment->p_memsz, INT64_MAX))
      return false;
    elf->loaded_size = segment->p_vaddr + segment->p_memsz;
  }
  return elf->loaded_size > 0;
}

/* The loader takes the file to end with whichever starts last, a section or the table of them. */
static bool is_in_bounds(const elf_t *elf, const Elf64_Shdr *section) {
  uint64_t stored = section->sh_type == SHT_NOBITS ? 0 : section->sh_size;
  if (section->sh_type == SHT_NULL || !fits(section->sh_offset, stored, elf->header->e_shoff) ||
      ((section->sh_flags & SHF_ALLOC) &&
       !fits(section->sh_addr, section->sh_size, elf->loaded_size)) ||
      ((section->sh_flags & SHF_COMPRESSED) && section->sh_type != SHT_PROGBITS))
    return false;
  _Static_assert(sizeof(Elf64_Sym) == sizeof(Elf64_Rela), "one check serves for both");
  switch (section->sh_type) {
  case SHT_STRTAB:
    return stored > 0 && elf->bytes[section->sh_offset + stored - 1] == '\0';
  case SHT_SYMTAB:
  case SHT_DYNSYM:
  case SHT_RELA:
    return section->sh_offset % sizeof(uint64_t) == 0 && stored % sizeof(Elf64_Sym) == 0;
  case SHT_NOTE:
    return section->sh_offset % sizeof(Elf64_Word) == 0;
  default:
    return true;
  }
}

static bool are_sections_in_bounds(const elf_t *elf) {
  static const Elf64_Shdr null_section;
  uint64_t end = 0;
  for (size_t i = 1; i < elf->header->e_shnum; i++) {
    const Elf64_Shdr *section = &elf->sections[i];
    if (!is_in_bounds(elf, section))
      return false;
    if ((section->sh_flags & SHF_ALLOC) && section->sh_addr + section->sh_size > end)
      end = section->sh_addr + section->sh_size;
  }
  return memcmp(elf->sections, &null_section, sizeof null_section) == 0 &&
         elf->loaded_size - end <= LARGEST_PADDING;
}

/* ---- Symbols and relocations ---- */

static bool is_code(const elf_t *elf, uint64_t address) {
  for (size_t i = 1; i < elf->header->e_shnum; i++) {
    const Elf64_Shdr *section = &elf->sections[i];
    if ((section->sh_flags & SHF_EXECINSTR) && address - section->sh_addr < section->sh_size)
      return true;
  }
  return false;
}

static bool is_sound_descriptor(const elf_t *elf, const Elf64_Shdr *section, uint64_t address) {
  uint64_t offset = address - section->sh_addr;
  if (section->sh_type != SHT_PROGBITS || (section->sh_flags & SHF_COMPRESSED) ||
      address % DESCRIPTOR_SIZE != 0 || !fits(offset, DESCRIPTOR_SIZE, section->sh_size))
    return false;
  uint64_t distance;
  memcpy(&distance, (const char *)contents(elf, section) + offset + DESCRIPTOR_ENTRY,
         sizeof distance);
  return (address + distance) % ENTRY_ALIGNMENT == 0 && is_code(elf, address + distance);
}

static bool is_sound_symbol(const elf_t *elf, const Elf64_Shdr *table, const Elf64_Sym *symbol) {
  const char *name = string_at(elf, table->sh_link, symbol->st_name);
  unsigned type = ELF64_ST_TYPE(symbol->st_info);
  if (!name || type == VERSION_2_KERNEL || type == STT_COMMON)
    return false;
  if (type != STT_OBJECT || ELF64_ST_BIND(symbol->st_info) == STB_LOCAL)
    return true;
  const Elf64_Shdr *section = section_at(elf, symbol->st_shndx);
  if (!section || !(section->sh_flags & SHF_ALLOC) || symbol->st_value >= elf->loaded_size ||
      !fits(symbol->st_value - section->sh_addr, symbol->st_size, section->sh_size))
    return false;
  const char *suffix = strrchr(name, '.');
  return !suffix || strcmp(suffix, ".kd") != 0 ||
         is_sound_descriptor(elf, section, symbol->st_value);
}

static bool are_sound_symbols(const elf_t *elf, const Elf64_Shdr *table) {
  const Elf64_Sym *symbols = contents(elf, table);
  for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++)
    if (!is_sound_symbol(elf, table, &symbols[i]))
      return false;
  return section_of_type(elf, table->sh_link, SHT_STRTAB) != NULL;
}

/* The linker's own are skipped in sections that are not loaded, and misread in the others. */
static bool are_sound_relocations(const elf_t *elf, const Elf64_Shdr *section) {
  if (section->sh_info != 0) {
    const Elf64_Shdr *target = section_at(elf, section->sh_info);
    return target && !(target->sh_flags & SHF_ALLOC) &&
           section_of_type(elf, section->sh_link, SHT_SYMTAB);
  }
  const Elf64_Shdr *table = section_of_type(elf, section->sh_link, SHT_DYNSYM);
  if (!table)
    return false;
  const Elf64_Sym *symbols = contents(elf, table);
  const Elf64_Rela *relocations = contents(elf, section);
  for (size_t i = 0; i < section->sh_size / sizeof *relocations; i++) {
    size_t index = ELF64_R_SYM(relocations[i].r_info);
    if (index >= table->sh_size / sizeof *symbols || symbols[index].st_value >= elf->loaded_size ||
        !fits(relocations[i].r_offset, sizeof(uint64_t), elf->loaded_size))
      return false;
  }
  return true;
}

/* ---- Notes ---- */

static size_t padded(Elf64_Word size) {
  return ((size_t)size + sizeof size - 1) / sizeof size * sizeof size;
}

/* Null if what is left is not a whole note. */
static const Elf64_Nhdr *take_note(olm_amdgpu_span_t *notes) {
  const Elf64_Nhdr *note = (const Elf64_Nhdr *)notes->data;
  if (notes->size < sizeof *note)
    return NULL;
  size_t size = sizeof *note + padded(note->n_namesz) + padded(note->n_descsz);
  if (size > notes->size)
    return NULL;
  notes->data += size;
  notes->size -= size;
  return note;
}

static bool are_whole_notes(olm_amdgpu_span_t notes) {
  while (take_note(&notes))
    continue;
  return notes.size == 0;
}

bool olm_amdgpu_next_metadata(olm_amdgpu_span_t *notes, olm_amdgpu_span_t *metadata) {
  static const char owner[] = "AMDGPU";
  for (const Elf64_Nhdr *note; (note = take_note(notes));) {
    const char *name = (const char *)(note + 1);
    if (note->n_type == METADATA_NOTE && note->n_namesz == sizeof owner &&
        memcmp(name, owner, sizeof owner) == 0) {
      *metadata = (olm_amdgpu_span_t){name + padded(note->n_namesz), note->n_descsz};
      return true;
    }
  }
  return false;
}

/* ---- The whole ---- */

/* The loader finds these by name, and does not look at their types. */
static bool suits_its_name(const char *name, Elf64_Word type) {
  return (strcmp(name, ".symtab") != 0 || type == SHT_SYMTAB) &&
         (strcmp(name, ".strtab") != 0 || type == SHT_STRTAB) &&
         (strcmp(name, ".note") != 0 || type == SHT_NOTE);
}

static const char *check_contents(const elf_t *elf, olm_amdgpu_span_t *notes) {
  bool has_symbols = false;
  *notes = (olm_amdgpu_span_t){0};
  for (size_t i = 1; i < elf->header->e_shnum; i++) {
    const Elf64_Shdr *section = &elf->sections[i];
    const char *name = string_at(elf, elf->header->e_shstrndx, section->sh_name);
    Elf64_Word type = section->sh_type;
    if (!name || !suits_its_name(name, type))
      return "a section's name is damaged";
    if ((type == SHT_SYMTAB || type == SHT_DYNSYM) && !are_sound_symbols(elf, section))
      return "a symbol or a kernel descriptor is damaged";
    if (type == SHT_RELA && !are_sound_relocations(elf, section))
      return "a relocation is damaged, or is one that only a linker can apply";
    has_symbols |= strcmp(name, ".symtab") == 0;
    if (strcmp(name, ".note") != 0)
      continue;
    *notes = (olm_amdgpu_span_t){contents(elf, section), section->sh_size};
    if (!are_whole_notes(*notes))
      return "a note is damaged";
  }
  if (!has_symbols)
    return "it is stripped of .symtab, which the runtime's loader reads";
  return notes->data ? NULL : "it has no .note section";
}

const char *olm_amdgpu_image_check(const void *image, size_t size, olm_amdgpu_span_t *notes) {
  elf_t elf = {.bytes = image, .size = size, .header = image};
  const char *fault = check_header(&elf);
  if (fault)
    return fault;
  elf.sections = (const Elf64_Shdr *)(elf.bytes + elf.header->e_shoff);
  if (!measure_segments(&elf))
    return "a segment is truncated or damaged";
  if (!are_sections_in_bounds(&elf))
    return "a section is truncated or damaged";
  return check_contents(&elf, notes);
}

/* Version 6 is clang's default, and what it adds for a loader is generic processors. */
void olm_amdgpu_image_lower_version(void *image) {
  Elf64_Ehdr *header = image;
  if (header->e_ident[EI_ABIVERSION] == ABI_OF_VERSION_6 &&
      header->e_flags >> GENERIC_VERSION_SHIFT == 0)
    header->e_ident[EI_ABIVERSION] = ABI_OF_VERSION_5;
}
