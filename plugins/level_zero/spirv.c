/* One pass is enough: a module names its kernels, then decorates, then declares each type after its
 * parts, and has its functions last. */
#include "spirv.h"

#include <stdlib.h>
#include <string.h>

#define HEADER_WORDS 5
#define BOUND_WORD 3
/* The specification's limit for ids. */
#define LARGEST_BOUND 0x3fffff
#define POINTER_BYTES 8

enum opcode {
  OP_MEMORY_MODEL = 14,
  OP_ENTRY_POINT = 15,
  OP_TYPE_BOOL = 20,
  OP_TYPE_INT = 21,
  OP_TYPE_FLOAT = 22,
  OP_TYPE_VECTOR = 23,
  OP_TYPE_ARRAY = 28,
  OP_TYPE_STRUCT = 30,
  OP_TYPE_POINTER = 32,
  OP_TYPE_FORWARD_POINTER = 39,
  OP_CONSTANT = 43,
  OP_FUNCTION = 54,
  OP_FUNCTION_PARAMETER = 55,
  OP_FUNCTION_END = 56,
  OP_FUNCTION_CALL = 57,
  OP_DECORATE = 71,
  OP_GROUP_DECORATE = 74,
};
enum { ADDRESSING_PHYSICAL_64 = 2, MEMORY_MODEL_OPENCL = 2 };
enum { DECORATION_PACKED = 10, DECORATION_LINKAGE = 41, DECORATION_ALIGNMENT = 44 };
enum { STORAGE_WORKGROUP = 4, STORAGE_FUNCTION = 7 };

/* As OpenCL C lays a type out. An alignment of 0 means that we do not know. */
typedef struct layout {
  uint32_t size;
  uint32_t alignment;
} layout_t;

/* What is known of an id. */
typedef struct definition {
  layout_t in_memory;    /* a type */
  layout_t as_parameter; /* a type */
  uint32_t value;        /* a constant, or 0 if it takes more bits */
  uint32_t alignment;    /* its decoration */
  bool packed;
  bool passes_by_value;                  /* a pointer type */
  bool is_kernel, is_called, is_defined; /* a function */
} definition_t;

typedef struct reader {
  olm_ze_spirv_t *module;
  definition_t *definitions;
  uint32_t bound;
  olm_ze_bytes_t operands; /* of the present instruction */
  bool for_opencl, in_function, damaged, out_of_memory;
} reader_t;

static uint32_t word_at(const unsigned char *start, size_t index) {
  uint32_t word;
  memcpy(&word, start + index * sizeof word, sizeof word);
  return word;
}

static size_t count_operands(const reader_t *reader) {
  return reader->operands.size / sizeof(uint32_t);
}

/* The next three note what is out of bounds, and give a harmless answer for it. */

static uint32_t operand(reader_t *reader, size_t index) {
  reader->damaged |= index >= count_operands(reader);
  return reader->damaged ? 0 : word_at(reader->operands.start, index);
}

static definition_t *named_by(reader_t *reader, size_t index) {
  uint32_t id = operand(reader, index);
  reader->damaged |= id >= reader->bound;
  return &reader->definitions[reader->damaged ? 0 : id];
}

static const char *text_at(reader_t *reader, size_t index) {
  size_t offset = index * sizeof(uint32_t);
  reader->damaged |= offset >= reader->operands.size ||
                     !memchr(reader->operands.start + offset, 0, reader->operands.size - offset);
  return reader->damaged ? "" : (const char *)reader->operands.start + offset;
}

/* ---- Kernels and decorations ---- */

/* Clang lists constructors in a variable, or LLVM has made a kernel that calls them. */
static void note_name(reader_t *reader, const char *name) {
  static const char *const names[] = {"llvm.global_ctors", "llvm.global_dtors", "spirv$device$init",
                                      "spirv$device$fini"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    reader->module->has_constructors |= strcmp(name, names[i]) == 0;
}

static void read_entry_point(reader_t *reader) {
  olm_ze_signature_t *kernel = calloc(1, sizeof *kernel);
  char *name = strdup(text_at(reader, 2));
  if (!kernel || !name) {
    free(kernel);
    free(name);
    reader->out_of_memory = true;
    return;
  }
  *kernel = (olm_ze_signature_t){reader->module->kernels, name, .function = operand(reader, 1)};
  reader->module->kernels = kernel;
  named_by(reader, 1)->is_kernel = true;
  note_name(reader, name);
}

static void read_decoration(reader_t *reader) {
  uint32_t decoration = operand(reader, 1);
  if (decoration == DECORATION_PACKED)
    named_by(reader, 0)->packed = true;
  else if (decoration == DECORATION_ALIGNMENT)
    named_by(reader, 0)->alignment = operand(reader, 2);
  else if (decoration == DECORATION_LINKAGE)
    note_name(reader, text_at(reader, 2));
}

static void read_group_decoration(reader_t *reader) {
  const definition_t *group = named_by(reader, 0);
  for (size_t i = 1; i < count_operands(reader); i++) {
    definition_t *target = named_by(reader, i);
    target->packed |= group->packed;
    if (group->alignment)
      target->alignment = group->alignment;
  }
}

/* ---- Types ---- */

static uint64_t round_up(uint64_t size, uint32_t alignment) {
  return (size + alignment - 1) / alignment * alignment;
}

static void define_type(reader_t *reader, uint64_t size, uint64_t alignment) {
  definition_t *type = named_by(reader, 0);
  if (size <= UINT32_MAX && alignment <= UINT32_MAX)
    type->in_memory = type->as_parameter = (layout_t){(uint32_t)size, (uint32_t)alignment};
}

static void read_vector(reader_t *reader) {
  uint32_t count = operand(reader, 2);
  uint64_t size = (uint64_t)named_by(reader, 1)->in_memory.size * (count == 3 ? 4 : count);
  define_type(reader, size, size);
}

static void read_array(reader_t *reader) {
  layout_t element = named_by(reader, 1)->in_memory;
  uint32_t length = named_by(reader, 2)->value;
  define_type(reader, (uint64_t)element.size * length, length ? element.alignment : 0);
}

static void read_struct(reader_t *reader) {
  bool packed = named_by(reader, 0)->packed;
  uint64_t size = 0;
  uint32_t widest = 1;
  for (size_t i = 1; i < count_operands(reader); i++) {
    layout_t member = named_by(reader, i)->in_memory;
    if (!member.alignment)
      return;
    uint32_t alignment = packed ? 1 : member.alignment;
    size = round_up(size, alignment) + member.size;
    widest = alignment > widest ? alignment : widest;
  }
  /* An empty struct must not pass for local memory. */
  define_type(reader, round_up(size, widest), size ? widest : 0);
}

/* A kernel's parameter points to a function's own storage only to take a struct by value. */
static void read_pointer(reader_t *reader) {
  define_type(reader, POINTER_BYTES, POINTER_BYTES);
  definition_t *type = named_by(reader, 0);
  type->passes_by_value = operand(reader, 1) == STORAGE_FUNCTION;
  if (type->passes_by_value)
    type->as_parameter = named_by(reader, 2)->in_memory;
  else if (operand(reader, 1) == STORAGE_WORKGROUP)
    type->as_parameter.size = 0;
}

static void read_constant(reader_t *reader) {
  bool fits = count_operands(reader) == 3 || operand(reader, 3) == 0;
  named_by(reader, 1)->value = fits ? operand(reader, 2) : 0;
}

/* ---- Functions ---- */

/* Gives the next instruction's opcode and operands. False at the end, or if it is truncated. */
static bool take_instruction(reader_t *reader, olm_ze_bytes_t *rest, uint32_t *opcode) {
  if (rest->size == 0)
    return false;
  uint32_t first = rest->size >= sizeof first ? word_at(rest->start, 0) : 0;
  size_t size = (first >> 16) * sizeof first;
  reader->damaged |= size == 0 || size > rest->size;
  if (reader->damaged)
    return false;
  *opcode = first & UINT16_MAX;
  reader->operands = (olm_ze_bytes_t){rest->start + sizeof first, size - sizeof first};
  *rest = (olm_ze_bytes_t){rest->start + size, rest->size - size};
  return true;
}

/* Moves to the function's next parameter, past any lines of debug information. */
static bool take_parameter(reader_t *reader, olm_ze_bytes_t *rest) {
  enum { OP_LINE = 8, OP_NO_LINE = 317 };
  uint32_t opcode;
  while (take_instruction(reader, rest, &opcode))
    if (opcode != OP_LINE && opcode != OP_NO_LINE)
      return opcode == OP_FUNCTION_PARAMETER;
  return false;
}

static void forget_sizes(olm_ze_signature_t *kernel) {
  free(kernel->sizes);
  kernel->sizes = kernel->alignments = NULL;
}

static void read_parameters(reader_t *reader, olm_ze_bytes_t body, olm_ze_signature_t *kernel) {
  for (olm_ze_bytes_t rest = body; take_parameter(reader, &rest);)
    kernel->count++;
  kernel->sizes = calloc(2 * kernel->count + 1, sizeof(size_t));
  reader->out_of_memory |= !kernel->sizes;
  for (size_t i = 0; kernel->sizes && i < kernel->count && take_parameter(reader, &body); i++) {
    const definition_t *type = named_by(reader, 0);
    /* A struct's type has lost any alignas, which the parameter's decoration keeps. */
    uint32_t decorated = type->passes_by_value ? named_by(reader, 1)->alignment : 0;
    kernel->alignments = kernel->sizes + kernel->count;
    kernel->sizes[i] = type->as_parameter.size;
    kernel->alignments[i] = decorated ? decorated : type->as_parameter.alignment;
    if (!type->as_parameter.alignment)
      forget_sizes(kernel);
  }
}

static void read_function(reader_t *reader, olm_ze_bytes_t body) {
  uint32_t id = operand(reader, 1);
  definition_t *function = named_by(reader, 1);
  reader->damaged |= function->is_defined;
  function->is_defined = reader->in_function = true;
  if (!function->is_kernel || reader->damaged)
    return;
  for (olm_ze_signature_t *kernel = reader->module->kernels; kernel; kernel = kernel->next)
    if (kernel->function == id)
      read_parameters(reader, body, kernel);
}

/* ---- The module ---- */

static void read_instruction(reader_t *reader, uint32_t opcode, olm_ze_bytes_t rest) {
  switch (opcode) {
  case OP_MEMORY_MODEL:
    reader->for_opencl =
        operand(reader, 0) == ADDRESSING_PHYSICAL_64 && operand(reader, 1) == MEMORY_MODEL_OPENCL;
    break;
  case OP_ENTRY_POINT:
    read_entry_point(reader);
    break;
  case OP_DECORATE:
    read_decoration(reader);
    break;
  case OP_GROUP_DECORATE:
    read_group_decoration(reader);
    break;
  case OP_TYPE_BOOL:
    define_type(reader, 1, 1);
    break;
  case OP_TYPE_INT:
  case OP_TYPE_FLOAT:
    define_type(reader, operand(reader, 1) / 8, operand(reader, 1) / 8);
    break;
  case OP_TYPE_VECTOR:
    read_vector(reader);
    break;
  case OP_TYPE_ARRAY:
    read_array(reader);
    break;
  case OP_TYPE_STRUCT:
    read_struct(reader);
    break;
  case OP_TYPE_FORWARD_POINTER:
    define_type(reader, POINTER_BYTES, POINTER_BYTES);
    break;
  case OP_TYPE_POINTER:
    read_pointer(reader);
    break;
  case OP_CONSTANT:
    read_constant(reader);
    break;
  case OP_FUNCTION:
    read_function(reader, rest);
    break;
  case OP_FUNCTION_CALL:
    named_by(reader, 2)->is_called = true;
    break;
  case OP_FUNCTION_END:
    reader->in_function = false;
    break;
  default:
    break;
  }
}

/* A cut between two instructions leaves a function open, or one that is needed missing. */
static bool is_whole(const reader_t *reader) {
  for (uint32_t id = 0; id < reader->bound; id++) {
    const definition_t *function = &reader->definitions[id];
    if ((function->is_kernel || function->is_called) && !function->is_defined)
      return false;
  }
  return !reader->damaged && !reader->in_function;
}

static ol_plugin_status_t refuse(const char *fault) {
  return olm_ze.host->Fail(OL_ERRC_INVALID_BINARY, "the image cannot be loaded: its SPIR-V %s",
                           fault);
}

ol_plugin_status_t olm_ze_spirv_read(olm_ze_bytes_t bytes, olm_ze_spirv_t *module) {
  const size_t header = HEADER_WORDS * sizeof(uint32_t);
  *module = (olm_ze_spirv_t){0};
  reader_t reader = {module, .bound = bytes.size > header ? word_at(bytes.start, BOUND_WORD) : 0};
  if (reader.bound == 0 || reader.bound > LARGEST_BOUND)
    return refuse("is truncated or damaged");
  reader.definitions = calloc(reader.bound, sizeof *reader.definitions);
  if (!reader.definitions)
    return olm_ze_out_of_host_memory();

  olm_ze_bytes_t rest = {bytes.start + header, bytes.size - header};
  for (uint32_t opcode; take_instruction(&reader, &rest, &opcode);)
    read_instruction(&reader, opcode, rest);

  ol_plugin_status_t status = OL_ERRC_SUCCESS;
  if (reader.out_of_memory)
    status = olm_ze_out_of_host_memory();
  else if (!is_whole(&reader))
    status = refuse("is truncated or damaged");
  else if (!reader.for_opencl)
    status = refuse("is not for OpenCL's memory model with 64-bit addresses");
  else if (!module->kernels)
    status = refuse("has no kernels");
  free(reader.definitions);
  if (status)
    olm_ze_spirv_clear(module);
  return status;
}

void olm_ze_spirv_clear(olm_ze_spirv_t *module) {
  while (module->kernels) {
    olm_ze_signature_t *kernel = module->kernels;
    module->kernels = kernel->next;
    forget_sizes(kernel);
    free(kernel->name);
    free(kernel);
  }
}
