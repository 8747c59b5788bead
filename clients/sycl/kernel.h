/* A kernel, and the arguments of its next launch. */
#ifndef OLM_UR_KERNEL_H
#define OLM_UR_KERNEL_H

#include "program.h"

/* A launch lays them out on the stack. */
#define OLM_UR_MAX_ARGUMENTS 1024

typedef struct olm_ur_argument {
  enum { OLM_UR_VALUE, OLM_UR_LOCAL, OLM_UR_BUFFER } kind;
  size_t size; /* of the value, or of the local memory */
  void *value;
  size_t capacity; /* of the value */
  ur_mem_handle_t buffer;
  bool writes; /* the buffer */
} olm_ur_argument_t;

/* The kernel on one device. All is 0 where its program is not built. */
typedef struct olm_ur_entry {
  ol_symbol_handle_t symbol;
  size_t best_group_size;
  uint32_t required_group[3]; /* or zeros */
} olm_ur_entry_t;

struct ur_kernel_handle_t_ {
  olm_ur_object_t object;
  /* SYCL holds a lock of its own from the first argument to the launch. The rest is constant. */
  olm_ur_argument_t *arguments;
  uint32_t argument_count;

  ur_program_handle_t program;
  char *name;
  olm_ur_entry_t entries[]; /* by the device's index */
};

#endif
