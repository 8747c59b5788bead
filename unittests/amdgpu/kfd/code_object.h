/* Reading a loaded code object. This shares no code with the plugin, whose reading it checks. */
#ifndef FAKE_KFD_CODE_OBJECT_H
#define FAKE_KFD_CODE_OBJECT_H

#include "twin.h"

#include <elf.h>

/* All but the first die if there is no such thing. */
bool kfd_find_object(uint32_t node, uint64_t address, fake_kfd_object_t *object);
const Elf64_Sym *kfd_symbol_named(const fake_kfd_object_t *object, const char *name);
const char *kfd_name_at(const fake_kfd_object_t *object, uint64_t address);
/* The result is part of `tree`. */
const msgpack_object *kfd_find_kernel(const fake_kfd_object_t *object, const char *symbol,
                                      msgpack_unpacked *tree);

/* The value of an entry in the dynamic section, or 0. */
uint64_t kfd_dynamic_entry(const fake_kfd_object_t *object, Elf64_Sxword tag);

/* A missing key gives nil, whose fields are all 0. */
const msgpack_object *kfd_value(const msgpack_object *map, const char *key);
bool kfd_is_text(const msgpack_object *object, const char *text);

#endif
