#include "image.h"

#include <ctype.h>
#include <elf.h>
#include <stdint.h>
#include <string.h>

#define OTHER_GPU "it has no code for this GPU's architecture"

typedef struct span {
  const unsigned char *bytes;
  size_t size;
} span_t;

static bool holds(span_t span, uint64_t offset, uint64_t size) {
  return offset <= span.size && size <= span.size - offset;
}

/* The part must be held. */
static span_t part_of(span_t span, uint64_t offset, uint64_t size) {
  return (span_t){span.bytes + offset, size};
}

static bool read_at(span_t span, uint64_t offset, void *value, size_t size) {
  if (!holds(span, offset, size))
    return false;
  memcpy(value, span.bytes + offset, size);
  return true;
}

static bool has_text_at(span_t span, size_t offset, const char *text) {
  return holds(span, offset, strlen(text)) && memcmp(span.bytes + offset, text, strlen(text)) == 0;
}

/* Machine code runs on later GPUs of its own generation, and PTX on all later ones. */
static bool code_fits(bool is_ptx, unsigned wanted, unsigned architecture) {
  return wanted <= architecture && (is_ptx || wanted / 10 == architecture / 10);
}

/* ---- PTX ---- */

/* The offset after the comment or string at `offset`, or after its one character. */
static size_t next_token(span_t text, size_t offset) {
  const char *closer = NULL;
  if (has_text_at(text, offset, "//"))
    closer = "\n";
  else if (has_text_at(text, offset, "/*"))
    closer = "*/";
  else if (text.bytes[offset] == '"')
    closer = "\"";
  offset++;
  if (!closer)
    return offset;
  const unsigned char *end =
      memmem(text.bytes + offset, text.size - offset, closer, strlen(closer));
  return end ? (size_t)(end - text.bytes) + strlen(closer) : text.size;
}

static unsigned number_at(span_t text, size_t offset) {
  unsigned number = 0;
  for (; offset < text.size && isdigit(text.bytes[offset]) && number < 1000; offset++)
    number = number * 10 + (unsigned)(text.bytes[offset] - '0');
  return number;
}

/* The driver's compiler has the last word. This knows PTX from other bytes, and a cut function. */
static const char *check_ptx(span_t text, unsigned *target) {
  text.size = strnlen((const char *)text.bytes, text.size);
  size_t offset = 0;
  while (offset < text.size && (isspace(text.bytes[offset]) || text.bytes[offset] == '/'))
    offset = next_token(text, offset);
  if (!has_text_at(text, offset, ".version"))
    return "it is not PTX, a cubin or a fatbin";

  ptrdiff_t depth = 0;
  for (; offset < text.size && depth >= 0; offset = next_token(text, offset)) {
    depth += (text.bytes[offset] == '{') - (text.bytes[offset] == '}');
    if (*target == 0 && has_text_at(text, offset, "sm_"))
      *target = number_at(text, offset + strlen("sm_"));
  }
  if (*target == 0)
    return "the PTX names no target";
  return depth == 0 ? NULL : "the PTX is truncated or its braces do not match";
}

/* ---- Cubins ---- */

/* Only the bounds that ELF itself defines are checked. What a section means differs from one
 * release of ptxas to the next, and is the driver's to judge. */

typedef struct cubin {
  span_t file;
  Elf64_Ehdr header;
} cubin_t;

static bool read_section(const cubin_t *cubin, uint64_t index, Elf64_Shdr *section) {
  return index < cubin->header.e_shnum &&
         read_at(cubin->file, cubin->header.e_shoff + index * sizeof *section, section,
                 sizeof *section);
}

/* The size of a section that is a whole table of strings, and otherwise 0. */
static uint64_t string_table_size(const cubin_t *cubin, uint64_t index) {
  Elf64_Shdr table;
  if (!read_section(cubin, index, &table) || table.sh_type != SHT_STRTAB || table.sh_size == 0 ||
      !holds(cubin->file, table.sh_offset, table.sh_size))
    return 0;
  return cubin->file.bytes[table.sh_offset + table.sh_size - 1] == '\0' ? table.sh_size : 0;
}

static bool symbols_are_sound(const cubin_t *cubin, const Elf64_Shdr *section) {
  span_t content = part_of(cubin->file, section->sh_offset, section->sh_size);
  uint64_t names_size = string_table_size(cubin, section->sh_link);
  Elf64_Sym symbol;
  for (size_t offset = 0; offset < content.size; offset += sizeof symbol)
    if (!read_at(content, offset, &symbol, sizeof symbol) || symbol.st_name >= names_size)
      return false;
  return true;
}

static bool section_is_sound(const cubin_t *cubin, const Elf64_Shdr *section) {
  if (section->sh_link >= cubin->header.e_shnum)
    return false;
  /* NVIDIA has section types of its own for variables that take no room in the file. */
  if (section->sh_type == SHT_NOBITS ||
      (section->sh_type > SHT_LOPROC && (section->sh_flags & SHF_WRITE)))
    return true;
  return holds(cubin->file, section->sh_offset, section->sh_size) &&
         (section->sh_type != SHT_SYMTAB || symbols_are_sound(cubin, section));
}

static bool segments_are_sound(const cubin_t *cubin) {
  const Elf64_Ehdr *header = &cubin->header;
  Elf64_Phdr segment;
  for (uint64_t i = 0; i < header->e_phnum; i++)
    if (header->e_phentsize != sizeof segment ||
        !read_at(cubin->file, header->e_phoff + i * sizeof segment, &segment, sizeof segment) ||
        !holds(cubin->file, segment.p_offset, segment.p_filesz))
      return false;
  return true;
}

static const char *check_cubin(span_t file, unsigned *target) {
  cubin_t cubin = {.file = file};
  const Elf64_Ehdr *header = &cubin.header;
  if (!read_at(file, 0, &cubin.header, sizeof cubin.header))
    return "the ELF header is truncated";
  if (!has_text_at(file, 0, ELFMAG) || header->e_machine != EM_CUDA ||
      header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB)
    return "it is not an ELF file for NVIDIA GPUs";
  if (header->e_shentsize != sizeof(Elf64_Shdr) ||
      !holds(file, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)) ||
      !segments_are_sound(&cubin))
    return "the cubin is truncated or its tables are damaged";

  uint64_t names_size = string_table_size(&cubin, header->e_shstrndx);
  if (names_size == 0)
    return "the cubin's section names are damaged";
  Elf64_Shdr section;
  for (uint64_t i = 0; read_section(&cubin, i, &section); i++)
    if (section.sh_name >= names_size || !section_is_sound(&cubin, &section))
      return "a section of the cubin is truncated or damaged";

  /* Version 8 of the ABI moved the architecture from the flags' first byte to their second. */
  *target = (header->e_ident[EI_ABIVERSION] >= 8 ? header->e_flags >> 8 : header->e_flags) & 0xff;
  return NULL;
}

/* ---- Fatbins: a header, then entries that each have a header and a payload ---- */

#define FATBIN_MAGIC "\x50\xed\x55\xba"

typedef struct fatbin_header {
  uint32_t magic;
  uint16_t version;
  uint16_t header_size;
  uint64_t entries_size;
} fatbin_header_t;

typedef struct fatbin_entry {
  uint16_t kind;
  uint16_t version;
  uint32_t header_size;
  uint64_t payload_size;
  uint32_t compressed_size; /* 0 if it is not compressed */
  uint32_t options_offset;
  uint32_t code_version;
  uint32_t architecture;
  uint32_t name_offset;
  uint32_t name_size;
  uint64_t rest[3];
} fatbin_entry_t;

enum { ENTRY_PTX = 1, ENTRY_CUBIN = 2 };

static bool entry_is_sound(span_t entries, size_t offset, const fatbin_entry_t *entry) {
  return entry->header_size >= sizeof *entry && holds(entries, offset, entry->header_size) &&
         holds(entries, offset + entry->header_size, entry->payload_size) &&
         entry->compressed_size <= entry->payload_size &&
         entry->options_offset <= entry->header_size &&
         (uint64_t)entry->name_offset + entry->name_size <= entry->header_size;
}

static const char *check_fatbin(span_t file, unsigned architecture, bool *compressed) {
  fatbin_header_t header;
  if (!read_at(file, 0, &header, sizeof header) || header.header_size < sizeof header ||
      !holds(file, header.header_size, header.entries_size))
    return "the fatbin is truncated";
  span_t entries = part_of(file, header.header_size, header.entries_size);

  bool fits = false;
  fatbin_entry_t entry;
  for (size_t offset = 0; offset < entries.size; offset += entry.header_size + entry.payload_size) {
    if (!read_at(entries, offset, &entry, sizeof entry) || !entry_is_sound(entries, offset, &entry))
      return "an entry of the fatbin is truncated or damaged";
    if (entry.kind != ENTRY_PTX && entry.kind != ENTRY_CUBIN)
      continue;
    bool entry_fits = code_fits(entry.kind == ENTRY_PTX, entry.architecture, architecture);
    fits |= entry_fits;
    *compressed |= entry_fits && entry.compressed_size != 0;
    if (entry.kind == ENTRY_CUBIN && entry.compressed_size == 0) {
      unsigned target = 0;
      const char *fault =
          check_cubin(part_of(entries, offset + entry.header_size, entry.payload_size), &target);
      if (fault)
        return fault;
    }
  }
  return fits ? NULL : OTHER_GPU;
}

cuda_image_report_t cuda_image_check(const void *image, size_t size, unsigned architecture) {
  span_t file = {image, size};
  cuda_image_report_t report = {0};
  if (has_text_at(file, 0, FATBIN_MAGIC)) {
    report.fault = check_fatbin(file, architecture, &report.compressed);
    return report;
  }
  bool is_ptx = !has_text_at(file, 0, ELFMAG);
  unsigned target = 0;
  report.fault = is_ptx ? check_ptx(file, &target) : check_cubin(file, &target);
  if (!report.fault && !code_fits(is_ptx, target, architecture))
    report.fault = OTHER_GPU;
  return report;
}
