#include "image.h"

#include <stdint.h>
#include <string.h>

/* The linker's name for this module's header, which says what processor it is for. */
extern const Elf64_Ehdr own_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

static bool holds(uint64_t total, uint64_t offset, uint64_t size) {
  return offset <= total && size <= total - offset;
}

static Elf64_Ehdr header_of(const void *image) {
  Elf64_Ehdr header;
  memcpy(&header, image, sizeof header);
  return header;
}

static void read_entry(const void *image, uint64_t table, size_t index, void *entry, size_t size) {
  memcpy(entry, (const char *)image + table + index * size, size);
}

/* The exported symbols and their names. */
typedef struct exports {
  Elf64_Shdr symbols;
  Elf64_Shdr names;
  size_t count;
} exports_t;

static bool find_exports(const void *image, exports_t *exports) {
  Elf64_Ehdr header = header_of(image);
  Elf64_Shdr section;
  for (size_t i = 0; i < header.e_shnum; i++) {
    read_entry(image, header.e_shoff, i, &section, sizeof section);
    if (section.sh_type != SHT_DYNSYM || section.sh_link >= header.e_shnum)
      continue;
    exports->symbols = section;
    exports->count = section.sh_size / sizeof(Elf64_Sym);
    read_entry(image, header.e_shoff, section.sh_link, &exports->names, sizeof section);
    return true;
  }
  return false;
}

static bool exports_are_in_bounds(const char *image, size_t size, const exports_t *exports) {
  const Elf64_Shdr *names = &exports->names;
  if (!holds(size, exports->symbols.sh_offset, exports->symbols.sh_size) ||
      !holds(size, names->sh_offset, names->sh_size) || names->sh_size == 0 ||
      image[names->sh_offset + names->sh_size - 1] != '\0')
    return false;
  Elf64_Sym symbol;
  for (size_t i = 0; i < exports->count; i++) {
    read_entry(image, exports->symbols.sh_offset, i, &symbol, sizeof symbol);
    if (symbol.st_name >= names->sh_size)
      return false;
  }
  return true;
}

/* A position-independent executable has the same ELF type as a shared object. */
static bool is_executable(const void *image, const Elf64_Phdr *dynamic) {
  Elf64_Dyn entry;
  for (size_t i = 0; i < dynamic->p_filesz / sizeof entry; i++) {
    read_entry(image, dynamic->p_offset, i, &entry, sizeof entry);
    if (entry.d_tag == DT_FLAGS_1)
      return entry.d_un.d_val & DF_1_PIE;
  }
  return false;
}

static const char *check_segments(const void *image, size_t size) {
  Elf64_Ehdr header = header_of(image);
  Elf64_Phdr segment;
  for (size_t i = 0; i < header.e_phnum; i++) {
    read_entry(image, header.e_phoff, i, &segment, sizeof segment);
    if (!holds(size, segment.p_offset, segment.p_filesz))
      return "a segment is truncated";
    if (segment.p_type == PT_DYNAMIC && is_executable(image, &segment))
      return "it is an executable; link it with -shared";
  }
  return NULL;
}

const char *olm_host_image_check(const void *image, size_t size) {
  if (size < sizeof(Elf64_Ehdr) || memcmp(image, ELFMAG, SELFMAG) != 0)
    return "it is not an ELF shared object";
  Elf64_Ehdr header = header_of(image);
  if (memcmp(header.e_ident, own_header.e_ident, EI_OSABI) != 0 ||
      header.e_machine != own_header.e_machine)
    return "it is for another kind of processor";
  if (header.e_type != ET_DYN)
    return "it is not a shared object; link it with -shared";
  if (header.e_shnum == 0)
    return "its section headers have been stripped";
  if (header.e_phentsize != sizeof(Elf64_Phdr) || header.e_shentsize != sizeof(Elf64_Shdr) ||
      !holds(size, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)) ||
      !holds(size, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)))
    return "it is truncated or its tables are damaged";
  exports_t exports;
  if (!find_exports(image, &exports) || !exports_are_in_bounds(image, size, &exports))
    return "its symbol table is missing or damaged";
  return check_segments(image, size);
}

/* This is what linking with -Bsymbolic does. RTLD_DEEPBIND would also take the image away from the
 * process's malloc, and sanitizers refuse it. */
void olm_host_image_bind_locally(void *image) {
  exports_t exports = {0};
  find_exports(image, &exports);
  Elf64_Sym symbol;
  for (size_t i = 0; i < exports.count; i++) {
    read_entry(image, exports.symbols.sh_offset, i, &symbol, sizeof symbol);
    if (symbol.st_shndx == SHN_UNDEF || ELF64_ST_VISIBILITY(symbol.st_other) != STV_DEFAULT)
      continue;
    symbol.st_other |= STV_PROTECTED;
    /* C++'s inline variables would be shared between programs, and could never be unloaded. */
    if (ELF64_ST_BIND(symbol.st_info) == STB_GNU_UNIQUE)
      symbol.st_info = ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(symbol.st_info));
    memcpy((char *)image + exports.symbols.sh_offset + i * sizeof symbol, &symbol, sizeof symbol);
  }
}

bool olm_host_image_find(const void *image, const char *name, Elf64_Sym *symbol) {
  exports_t exports = {0};
  find_exports(image, &exports);
  const char *names = (const char *)image + exports.names.sh_offset;
  for (size_t i = 0; i < exports.count; i++) {
    read_entry(image, exports.symbols.sh_offset, i, symbol, sizeof *symbol);
    if (symbol->st_shndx != SHN_UNDEF && strcmp(names + symbol->st_name, name) == 0)
      return true;
  }
  return false;
}
