#include "code_object.h"

#include "internal.h"

#include <inttypes.h>
#include <string.h>

enum { PAGE = 4096, NT_AMDGPU_METADATA = 32 };

/* The first segment starts a page and holds the file's header, notes and dynamic symbols. */
bool kfd_find_object(uint32_t node, uint64_t address, fake_kfd_object_t *object) {
  for (uint64_t page = address / PAGE * PAGE; kfd_is_device_memory(page); page -= PAGE) {
    *object = (fake_kfd_object_t){node, page, kfd_translate(node, page, address - page + 1)};
    if (memcmp(object->bytes, ELFMAG, SELFMAG) == 0)
      return true;
  }
  return false;
}

static const Elf64_Phdr *find_segment(const fake_kfd_object_t *object, Elf64_Word type) {
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)object->bytes;
  const Elf64_Phdr *segments = (const Elf64_Phdr *)(object->bytes + header->e_phoff);
  for (size_t i = 0; i < header->e_phnum; i++)
    if (segments[i].p_type == type)
      return &segments[i];
  kfd_die("fake KFD: the code object has no segment of type %u", type);
}

uint64_t kfd_dynamic_entry(const fake_kfd_object_t *object, Elf64_Sxword tag) {
  const Elf64_Dyn *entry =
      (const Elf64_Dyn *)(object->bytes + find_segment(object, PT_DYNAMIC)->p_vaddr);
  while (entry->d_tag != DT_NULL && entry->d_tag != tag)
    entry++;
  return entry->d_un.d_val;
}

static const char *name_of(const fake_kfd_object_t *object, const Elf64_Sym *symbol) {
  return object->bytes + kfd_dynamic_entry(object, DT_STRTAB) + symbol->st_name;
}

/* By name, or without one by address. */
static const Elf64_Sym *find_symbol(const fake_kfd_object_t *object, const char *name,
                                    uint64_t address) {
  const Elf64_Sym *symbols =
      (const Elf64_Sym *)(object->bytes + kfd_dynamic_entry(object, DT_SYMTAB));
  const Elf64_Word *hash = (const Elf64_Word *)(object->bytes + kfd_dynamic_entry(object, DT_HASH));
  for (const Elf64_Sym *symbol = symbols + 1; symbol < symbols + hash[1]; symbol++)
    if (name ? strcmp(name_of(object, symbol), name) == 0
             : object->address + symbol->st_value == address)
      return symbol;
  kfd_die("fake KFD: the code object has no symbol %s 0x%" PRIx64, name ? name : "at", address);
}

const Elf64_Sym *kfd_symbol_named(const fake_kfd_object_t *object, const char *name) {
  return find_symbol(object, name, 0);
}

const char *kfd_name_at(const fake_kfd_object_t *object, uint64_t address) {
  return name_of(object, find_symbol(object, NULL, address));
}

bool kfd_is_text(const msgpack_object *object, const char *text) {
  const msgpack_object expected = {MSGPACK_OBJECT_STR, .via.str = {(uint32_t)strlen(text), text}};
  return msgpack_object_equal(*object, expected);
}

const msgpack_object *kfd_value(const msgpack_object *map, const char *key) {
  static const union {
    char zeros[sizeof(msgpack_object)];
    msgpack_object object;
  } nil;
  const msgpack_object_kv *entry = map->via.map.ptr;
  for (uint32_t left = map->via.map.size; left > 0; left--, entry++)
    if (kfd_is_text(&entry->key, key))
      return &entry->val;
  return &nil.object;
}

const msgpack_object *kfd_find_kernel(const fake_kfd_object_t *object, const char *symbol,
                                      msgpack_unpacked *tree) {
  const Elf64_Phdr *segment = find_segment(object, PT_NOTE);
  const char *next = object->bytes + segment->p_vaddr;
  for (const char *end = next + segment->p_memsz; next < end;) {
    const Elf64_Nhdr *note = (const Elf64_Nhdr *)next;
    const char *data = next + sizeof *note + ((note->n_namesz + 3) & ~3U);
    next = data + ((note->n_descsz + 3) & ~3U);
    if (note->n_type != NT_AMDGPU_METADATA ||
        msgpack_unpack_next(tree, data, note->n_descsz, NULL) != MSGPACK_UNPACK_SUCCESS)
      continue;
    msgpack_object_array kernels = kfd_value(&tree->data, "amdhsa.kernels")->via.array;
    for (uint32_t i = 0; i < kernels.size; i++)
      if (kfd_is_text(kfd_value(&kernels.ptr[i], ".symbol"), symbol))
        return &kernels.ptr[i];
  }
  kfd_die("fake KFD: the code object has no metadata for %s", symbol);
}
