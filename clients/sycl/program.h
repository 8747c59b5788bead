/* A program is an image for each of some devices, and what olmem has loaded from those. */
#ifndef OLM_UR_PROGRAM_H
#define OLM_UR_PROGRAM_H

#include "adapter.h"
#include "spirv.h"

typedef struct olm_ur_build {
  olm_ur_image_t image;       /* empty if the program is not for this device */
  ol_program_handle_t loaded; /* null until built */
  const char *log;            /* olmem's, if the build failed */
} olm_ur_build_t;

/* What the compiler says of a kernel or a variable for NVIDIA, under the key "NAME@SUBJECT". */
typedef struct olm_ur_note {
  struct olm_ur_note *next;
  const char *key; /* behind the value */
  size_t size;
  char value[]; /* and a NUL */
} olm_ur_note_t;

/* SYCL builds a program on one thread, and then only reads it. */
struct ur_program_handle_t_ {
  olm_ur_object_t object;
  ur_context_handle_t context;
  olm_ur_note_t *notes;
  olm_ur_build_t builds[]; /* by the device's index */
};

/* Null if there is none. */
const olm_ur_note_t *olm_ur_program_note(ur_program_handle_t program, const char *name,
                                         const char *subject);

#endif
