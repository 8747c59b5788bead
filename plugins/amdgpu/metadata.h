/* What a code object's metadata says of its kernels. The runtime does not read it. */
#ifndef OLM_AMDGPU_METADATA_H
#define OLM_AMDGPU_METADATA_H

#include "image.h"

#include <olmem/plugin.h>

/* No size in a sound image comes near this, and sums of a few such sizes fit in 32 bits. */
#define OLM_AMDGPU_LARGEST_SIZE ((uint32_t)1 << 24)

typedef enum olm_amdgpu_argument_kind_t {
  /* Parameters. */
  OLM_AMDGPU_VALUE,
  OLM_AMDGPU_LOCAL_POINTER,
  /* Hidden arguments. */
  OLM_AMDGPU_ZERO,
  OLM_AMDGPU_GROUP_COUNT_X,
  OLM_AMDGPU_GROUP_COUNT_Y,
  OLM_AMDGPU_GROUP_COUNT_Z,
  OLM_AMDGPU_GROUP_SIZE_X,
  OLM_AMDGPU_GROUP_SIZE_Y,
  OLM_AMDGPU_GROUP_SIZE_Z,
  OLM_AMDGPU_DIMENSIONS,
  OLM_AMDGPU_DYNAMIC_LOCAL_SIZE,
  OLM_AMDGPU_PRIVATE_BASE,
  OLM_AMDGPU_SHARED_BASE,
  OLM_AMDGPU_QUEUE_POINTER,
  OLM_AMDGPU_ARGUMENT_KINDS,
} olm_amdgpu_argument_kind_t;

/* It lies within the argument block, and unless it is a value or zero, is at most 8 bytes long. */
typedef struct olm_amdgpu_argument_t {
  olm_amdgpu_argument_kind_t kind;
  uint32_t offset, size;
  uint32_t pointee_alignment; /* of a local pointer: a power of two */
} olm_amdgpu_argument_t;

typedef enum olm_amdgpu_role_t {
  OLM_AMDGPU_ORDINARY,
  OLM_AMDGPU_CONSTRUCTOR,
  OLM_AMDGPU_DESTRUCTOR,
} olm_amdgpu_role_t;

/* Constant once its program is loaded. */
typedef struct olm_amdgpu_kernel_t {
  char *symbol; /* its descriptor's: the kernel's name and ".kd" */
  olm_amdgpu_role_t role;
  uint64_t descriptor; /* its address; 0 if the loader has none */
  uint32_t block_size, local_size, private_size;
  bool has_dynamic_stack, has_clusters;
  uint32_t largest_group;
  uint32_t required_group[3];       /* or zeros */
  olm_amdgpu_argument_t *arguments; /* the parameters first */
  size_t argument_count, parameter_count;
  size_t *parameter_sizes;
} olm_amdgpu_kernel_t;

typedef struct olm_amdgpu_metadata_t {
  char target[OL_PLUGIN_TEXT_SIZE]; /* such as amdgcn-amd-amdhsa--gfx90a:xnack- */
  olm_amdgpu_kernel_t *kernels;
  size_t kernel_count;
} olm_amdgpu_metadata_t;

/* `metadata` starts zeroed, and must be freed even after a failure. */
ol_plugin_status_t olm_amdgpu_metadata_read(olm_amdgpu_span_t notes,
                                            olm_amdgpu_metadata_t *metadata);
void olm_amdgpu_metadata_free(olm_amdgpu_metadata_t *metadata);

#endif
