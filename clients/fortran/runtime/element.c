#include "element.h"

#include <complex.h>

/* It holds every value of the types below exactly, so a conversion rounds once. */
typedef long double complex number_t;

/* flang gives logical kinds the codes of C's least-width integers. */
#define NUMBERS(X)                                                                                 \
  X(CFI_type_int8_t, int8_t)                                                                       \
  X(CFI_type_int16_t, int16_t)                                                                     \
  X(CFI_type_int32_t, int32_t)                                                                     \
  X(CFI_type_int64_t, int64_t)                                                                     \
  X(CFI_type_Bool, int8_t)                                                                         \
  X(CFI_type_int_least16_t, int16_t)                                                               \
  X(CFI_type_int_least32_t, int32_t)                                                               \
  X(CFI_type_int_least64_t, int64_t)                                                               \
  X(CFI_type_float, float)                                                                         \
  X(CFI_type_double, double)                                                                       \
  X(CFI_type_extended_double, long double)                                                         \
  X(CFI_type_float_Complex, float complex)                                                         \
  X(CFI_type_double_Complex, double complex)                                                       \
  X(CFI_type_extended_double_Complex, long double complex)

static bool is_number(CFI_type_t type) {
#define IS(code, c_type) || type == (code)
  return false NUMBERS(IS);
}

static number_t read_number(CFI_type_t type, const void *from) {
#define READ(code, c_type)                                                                         \
  if (type == (code)) {                                                                            \
    c_type value;                                                                                  \
    memcpy(&value, from, sizeof value);                                                            \
    return (number_t)value;                                                                        \
  }
  NUMBERS(READ)
  return 0;
}

static void write_number(CFI_type_t type, void *to, number_t number) {
#define WRITE(code, c_type)                                                                        \
  if (type == (code))                                                                              \
    memcpy(to, &(c_type){(c_type)number}, sizeof(c_type));
  NUMBERS(WRITE)
}

/* 0 for other types. */
static size_t character_size(CFI_type_t type) {
  if (type == CFI_type_char)
    return 1;
  return type == CFI_type_char16_t ? 2 : type == CFI_type_char32_t ? 4 : 0;
}

/* Both hosts that olmem runs on are little-endian. */
static void convert_characters(olm_element_t to_type, char *to, olm_element_t from_type,
                               const char *from) {
  size_t to_size = character_size(to_type.type);
  size_t from_size = character_size(from_type.type);
  for (size_t i = 0; i * to_size < to_type.size; i++) {
    uint32_t code = ' ';
    if (i * from_size < from_type.size)
      memcpy(&code, from + i * from_size, from_size);
    memcpy(to + i * to_size, &code, to_size);
  }
}

bool olm_element_converts(olm_element_t to, olm_element_t from) {
  return olm_elements_match(to, from) || (is_number(to.type) && is_number(from.type)) ||
         (character_size(to.type) && character_size(from.type));
}

void olm_element_convert(olm_element_t to_type, void *to, olm_element_t from_type,
                         const void *from) {
  if (olm_elements_match(to_type, from_type))
    memcpy(to, from, to_type.size);
  else if (character_size(to_type.type))
    convert_characters(to_type, to, from_type, from);
  else
    write_number(to_type.type, to, read_number(from_type.type, from));
}
