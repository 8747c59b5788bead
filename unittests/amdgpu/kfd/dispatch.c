/* A dispatch of a code object's kernel. The packet and the argument block are held to the HSA
 * specification and to the object's metadata, and then the kernel's twin runs. */
#include "code_object.h"
#include "internal.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DESCRIPTOR_ALIGNMENT = 64, BLOCK_ALIGNMENT = 16 };

#define REQUIRE(condition)                                                                         \
  ((condition) ? (void)0 : kfd_die(FAKE_KFD_BAD_DISPATCH ": it is false that %s", #condition))

static uint64_t number(const msgpack_object *map, const char *key) {
  return kfd_value(map, key)->via.u64;
}

/* ---- What twins use ---- */

static const msgpack_object *describe_argument(const fake_kfd_launch_t *launch, size_t index) {
  msgpack_object_array arguments = kfd_value(launch->kernel, ".args")->via.array;
  REQUIRE(index < arguments.size);
  return &arguments.ptr[index];
}

const void *fake_kfd_argument(const fake_kfd_launch_t *launch, size_t index) {
  return launch->block + number(describe_argument(launch, index), ".offset");
}

uint64_t fake_kfd_number(const fake_kfd_launch_t *launch, size_t index) {
  uint64_t value = 0;
  uint64_t size = number(describe_argument(launch, index), ".size");
  REQUIRE(size <= sizeof value);
  memcpy(&value, fake_kfd_argument(launch, index), size);
  return value;
}

void *fake_kfd_memory(const fake_kfd_launch_t *launch, uint64_t address, uint64_t size) {
  return kfd_translate(launch->object.node, address, size);
}

void *fake_kfd_local_memory(const fake_kfd_launch_t *launch, uint64_t offset, uint64_t size) {
  REQUIRE(offset + size <= launch->packet->group_segment_size);
  return launch->local + offset;
}

void *fake_kfd_global(const fake_kfd_launch_t *launch, const char *name) {
  const Elf64_Sym *symbol = kfd_symbol_named(&launch->object, name);
  return fake_kfd_memory(launch, launch->object.address + symbol->st_value, symbol->st_size);
}

static void call_twin(fake_kfd_launch_t *launch, const char *name, size_t length) {
  char symbol[256];
  (void)snprintf(symbol, sizeof symbol, "fake_kfd_twin_%.*s", (int)length, name);
  for (char *dot = symbol; (dot = strchr(dot, '.'));)
    *dot = '_';
  fake_kfd_twin_t *twin = (fake_kfd_twin_t *)dlsym(RTLD_DEFAULT, symbol);
  if (!twin)
    kfd_die("fake KFD: there is no %s", symbol);
  twin(launch);
}

/* The loader has put the functions' addresses there. */
static void call_array(fake_kfd_launch_t *launch, Elf64_Sxword array, Elf64_Sxword size,
                       bool backwards) {
  const fake_kfd_object_t *object = &launch->object;
  const uint64_t *functions = (const uint64_t *)(object->bytes + kfd_dynamic_entry(object, array));
  size_t count = kfd_dynamic_entry(object, size) / sizeof *functions;
  for (size_t i = 0; i < count; i++) {
    const char *name = kfd_name_at(object, functions[backwards ? count - 1 - i : i]);
    call_twin(launch, name, strlen(name));
  }
}

TWIN(amdgcn_device_init) {
  call_array(launch, DT_INIT_ARRAY, DT_INIT_ARRAYSZ, false);
}

TWIN(amdgcn_device_fini) {
  call_array(launch, DT_FINI_ARRAY, DT_FINI_ARRAYSZ, true);
}

/* ---- Checks ---- */

static unsigned dimensions_of(const hsa_kernel_dispatch_packet_t *packet) {
  return packet->setup >> HSA_KERNEL_DISPATCH_PACKET_SETUP_DIMENSIONS;
}

static void check_shape(fake_kfd_launch_t *launch) {
  const hsa_kernel_dispatch_packet_t *packet = launch->packet;
  const uint32_t grid[] = {packet->grid_size_x, packet->grid_size_y, packet->grid_size_z};
  const uint32_t size[] = {packet->workgroup_size_x, packet->workgroup_size_y,
                           packet->workgroup_size_z};
  msgpack_object_array required = kfd_value(launch->kernel, ".reqd_workgroup_size")->via.array;
  REQUIRE(dimensions_of(packet) >= 1 && dimensions_of(packet) <= 3);
  for (unsigned i = 0; i < 3; i++) {
    REQUIRE(size[i] > 0 && grid[i] > 0 && grid[i] % size[i] == 0);
    REQUIRE(i < dimensions_of(packet) || grid[i] == 1);
    REQUIRE(required.size == 0 || size[i] == required.ptr[i].via.u64);
    launch->groups[i] = grid[i] / size[i];
    launch->group_size[i] = size[i];
  }
  REQUIRE((uint64_t)size[0] * size[1] * size[2] <=
          number(launch->kernel, ".max_flat_workgroup_size"));
}

static void check_segments(fake_kfd_launch_t *launch) {
  const hsa_kernel_dispatch_packet_t *packet = launch->packet;
  const msgpack_object *kernel = launch->kernel;
  REQUIRE(packet->reserved0 == 0 && packet->reserved2 == 0);
  REQUIRE(packet->kernel_object % DESCRIPTOR_ALIGNMENT == 0);
  launch->dynamic_local = (uint32_t)number(kernel, ".group_segment_fixed_size");
  REQUIRE(packet->group_segment_size >= launch->dynamic_local);
  REQUIRE(packet->group_segment_size <= KFD_LOCAL_BYTES);
  bool needs_stack = kfd_value(kernel, ".uses_dynamic_stack")->via.boolean;
  REQUIRE(packet->private_segment_size >=
          number(kernel, ".private_segment_fixed_size") + needs_stack);
  kfd_counters.private_bytes = packet->private_segment_size;

  uint64_t block = (uintptr_t)packet->kernarg_address;
  uint64_t block_size = number(kernel, ".kernarg_segment_size");
  if (block_size == 0)
    return;
  REQUIRE(block % BLOCK_ALIGNMENT == 0 && block % number(kernel, ".kernarg_segment_align") == 0);
  REQUIRE(kfd_is_uncached(block));
  launch->block = fake_kfd_memory(launch, block, block_size);
}

/* The rest must be 0: no group is partial, and there is no service to point to. */
static uint64_t expected_hidden(const fake_kfd_launch_t *launch, const amd_queue_t *queue,
                                const msgpack_object *kind) {
  static const char *const counts[] = {"hidden_block_count_x", "hidden_block_count_y",
                                       "hidden_block_count_z"};
  static const char *const sizes[] = {"hidden_group_size_x", "hidden_group_size_y",
                                      "hidden_group_size_z"};
  for (size_t i = 0; i < 3; i++) {
    if (kfd_is_text(kind, counts[i]))
      return launch->groups[i];
    if (kfd_is_text(kind, sizes[i]))
      return launch->group_size[i];
  }
  if (kfd_is_text(kind, "hidden_grid_dims"))
    return dimensions_of(launch->packet);
  return kfd_is_text(kind, "hidden_queue_ptr") ? (uintptr_t)queue : 0;
}

static void check_arguments(const fake_kfd_launch_t *launch, const amd_queue_t *queue) {
  msgpack_object_array arguments = kfd_value(launch->kernel, ".args")->via.array;
  uint64_t end_of_unnamed = launch->packet->group_segment_size;
  for (uint32_t i = 0; i < arguments.size; i++) {
    const msgpack_object *kind = kfd_value(&arguments.ptr[i], ".value_kind");
    if (kfd_is_text(kind, "by_value") || kfd_is_text(kind, "global_buffer"))
      continue;
    uint64_t value = fake_kfd_number(launch, i);
    if (kfd_is_text(kind, "dynamic_shared_pointer")) {
      REQUIRE(value >= launch->dynamic_local && value < launch->packet->group_segment_size);
      REQUIRE(value % number(&arguments.ptr[i], ".pointee_align") == 0);
      end_of_unnamed = value < end_of_unnamed ? value : end_of_unnamed;
    } else if (kfd_is_text(kind, "hidden_dynamic_lds_size")) {
      REQUIRE(launch->dynamic_local + value <= end_of_unnamed);
      kfd_counters.dynamic_local_bytes = (uint32_t)value;
    } else if (value != expected_hidden(launch, queue, kind)) {
      kfd_die(FAKE_KFD_BAD_DISPATCH ": %.*s is %" PRIu64, (int)kind->via.str.size,
              kind->via.str.ptr, value);
    }
  }
}

bool kfd_dispatch(uint32_t node, const amd_queue_t *queue,
                  const hsa_kernel_dispatch_packet_t *packet) {
  fake_kfd_launch_t launch = {.packet = packet};
  REQUIRE(kfd_find_object(node, packet->kernel_object, &launch.object));
  const char *symbol = kfd_name_at(&launch.object, packet->kernel_object);
  msgpack_unpacked tree;
  msgpack_unpacked_init(&tree);
  launch.kernel = kfd_find_kernel(&launch.object, symbol, &tree);
  check_shape(&launch);
  check_segments(&launch);
  check_arguments(&launch, queue);
  kfd_counters.dispatches++;

  launch.local = calloc(packet->group_segment_size + 1, 1);
  REQUIRE(launch.local != NULL);
  call_twin(&launch, symbol, strlen(symbol) - strlen(".kd"));
  free(launch.local);
  msgpack_unpacked_destroy(&tree);
  return !launch.has_trapped;
}
