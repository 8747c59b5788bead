/* The stand-in does not interpret machine code. For the kernel or function NAME of a code object it
 * calls a twin, fake_kfd_twin_NAME, in which dots become underscores. A twin does the work of the
 * whole grid, from the packet and the argument block that the GPU was given. */
#ifndef FAKE_KFD_TWIN_H
#define FAKE_KFD_TWIN_H

#include <hsa/hsa.h>
#include <msgpack.h>

/* A code object as the runtime's loader has laid it out in device memory. */
typedef struct fake_kfd_object_t {
  uint32_t node;
  uint64_t address;  /* for the GPU */
  const char *bytes; /* for the CPU */
} fake_kfd_object_t;

typedef struct fake_kfd_launch_t {
  fake_kfd_object_t object;
  const msgpack_object *kernel; /* its metadata */
  const hsa_kernel_dispatch_packet_t *packet;
  const char *block;
  uint32_t groups[3], group_size[3];
  uint32_t dynamic_local; /* where the unnamed block starts */
  char *local;
  bool has_trapped;
} fake_kfd_launch_t;

typedef void fake_kfd_twin_t(fake_kfd_launch_t *launch);

#define TWIN(name)                                                                                 \
  fake_kfd_twin_t fake_kfd_twin_##name;                                                            \
  void fake_kfd_twin_##name(__attribute__((unused)) fake_kfd_launch_t *launch)

/* An argument, where the metadata says that it is. */
const void *fake_kfd_argument(const fake_kfd_launch_t *launch, size_t index);
uint64_t fake_kfd_number(const fake_kfd_launch_t *launch, size_t index);

/* Each dies unless the GPU can reach all of it. */
void *fake_kfd_memory(const fake_kfd_launch_t *launch, uint64_t address, uint64_t size);
void *fake_kfd_local_memory(const fake_kfd_launch_t *launch, uint64_t offset, uint64_t size);
void *fake_kfd_global(const fake_kfd_launch_t *launch, const char *name);

#endif
