/* The simulated GPUs are as unforgiving as real ones. Each case misuses the runtime directly, in a
 * child process, and expects the end that would fail any other test. */
#include "foreign.h"
#include "kfd/fake_kfd.h"
#include "support/image.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIZE (4 * MIB)

/* Returns the signal that ended the child, or 0, and gives what it printed. */
static int run_child(void (*body)(void), char *output, size_t size) {
  int ends[2];
  assert_int_equal(pipe(ends), 0);
  pid_t child = fork();
  assert_true(child >= 0);
  if (child == 0) {
    prctl(PR_SET_DUMPABLE, 0);
    signal(SIGSEGV, SIG_DFL);
    dup2(ends[1], STDERR_FILENO);
    foreign_open();
    body();
    _exit(0);
  }
  close(ends[1]);
  int status = 0;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_true(read(ends[0], output, size - 1) >= 0);
  close(ends[0]);
  assert_that(WIFSIGNALED(status) || WEXITSTATUS(status) == 0, "the child failed: %s", output);
  return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

static void assert_child_ends(void (*body)(void), int signal_number, const char *message) {
  char output[1024] = "";
  int actual = run_child(body, output, sizeof output);
  assert_that(actual == signal_number && strstr(output, message), "signal %d, output \"%s\"",
              actual, output);
}

static void await_signal(hsa_signal_t done) {
  while (hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX,
                                   HSA_WAIT_STATE_BLOCKED) >= 1)
    continue;
}

static void copy_from_gpu(void *dst, enum foreign_agent dst_owner, size_t size) {
  hsa_signal_t done;
  assert_int_equal(hsa_signal_create(1, 0, NULL, &done), HSA_STATUS_SUCCESS);
  assert_int_equal(hsa_amd_memory_async_copy(dst, foreign_agent(dst_owner),
                                             foreign_alloc(FOREIGN_GPU, size),
                                             foreign_agent(FOREIGN_GPU), size, 0, NULL, done),
                   HSA_STATUS_SUCCESS);
  await_signal(done);
}

static void *host_memory_for(enum foreign_agent gpu) {
  void *memory = foreign_alloc(FOREIGN_CPU, SIZE);
  hsa_agent_t agent = foreign_agent(gpu);
  assert_int_equal(hsa_amd_agents_allow_access(1, &agent, NULL, memory), HSA_STATUS_SUCCESS);
  return memory;
}

static void copy_to_granted_memory(void) {
  copy_from_gpu(host_memory_for(FOREIGN_GPU), FOREIGN_CPU, SIZE);
}

TEST(granted_memory_passes) {
  assert_child_ends(copy_to_granted_memory, 0, "");
}

static void copy_to_pageable_memory(void) {
  copy_from_gpu(test_buffer(SIZE), FOREIGN_CPU, SIZE);
}

TEST(pageable_memory_faults) {
  assert_child_ends(copy_to_pageable_memory, SIGABRT, FAKE_KFD_FAULT);
}

TEST(pageable_memory_faults_in_copy_kernels_too) {
  test_setenv("HSA_ENABLE_SDMA", "0");
  assert_child_ends(copy_to_pageable_memory, SIGABRT, FAKE_KFD_FAULT);
}

static void copy_to_memory_granted_to_the_peer(void) {
  copy_from_gpu(host_memory_for(FOREIGN_PEER), FOREIGN_CPU, SIZE);
}

TEST(a_grant_to_another_gpu_faults) {
  assert_child_ends(copy_to_memory_granted_to_the_peer, SIGABRT, FAKE_KFD_FAULT);
}

static void copy_to_the_peer(void) {
  copy_from_gpu(foreign_alloc(FOREIGN_PEER, SIZE), FOREIGN_PEER, SIZE);
}

TEST(peer_memory_without_a_grant_faults) {
  assert_child_ends(copy_to_the_peer, SIGABRT, FAKE_KFD_FAULT);
}

static void copy_past_the_end(void) {
  copy_from_gpu((char *)host_memory_for(FOREIGN_GPU) + SIZE - 1, FOREIGN_CPU, 2);
}

TEST(one_byte_past_the_end_faults) {
  assert_child_ends(copy_past_the_end, SIGABRT, FAKE_KFD_FAULT);
}

static void copy_to_locked_memory_without_its_alias(void) {
  void *memory = test_buffer(SIZE);
  void *alias = NULL;
  assert_int_equal(hsa_amd_memory_lock(memory, SIZE, NULL, 0, &alias), HSA_STATUS_SUCCESS);
  copy_from_gpu(memory, FOREIGN_CPU, SIZE);
}

TEST(the_host_address_of_locked_memory_faults) {
  assert_child_ends(copy_to_locked_memory_without_its_alias, SIGABRT, FAKE_KFD_FAULT);
}

static void touch_device_memory(void) {
  *(volatile char *)foreign_alloc(FOREIGN_GPU, SIZE) = 1;
}

TEST(the_cpu_faults_on_device_memory) {
  assert_child_ends(touch_device_memory, SIGSEGV, "");
}

#define assert_hsa(call) assert_int_equal(call, HSA_STATUS_SUCCESS)

static uint64_t load_report_shape(hsa_agent_t gpu) {
  struct image image = read_image_file(test_build_path("tests/amdgpu/images/version5_debug"));
  hsa_code_object_reader_t reader;
  hsa_executable_t executable;
  hsa_executable_symbol_t symbol;
  uint64_t descriptor = 0;
  assert_hsa(hsa_code_object_reader_create_from_memory(image.bytes, image.size, &reader));
  assert_hsa(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT,
                                       NULL, &executable));
  assert_hsa(hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL));
  assert_hsa(hsa_executable_freeze(executable, NULL));
  assert_hsa(hsa_executable_get_symbol_by_name(executable, "report_shape.kd", &gpu, &symbol));
  assert_hsa(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT,
                                            &descriptor));
  return descriptor;
}

/* Its argument block, by the fixed layout of version 5 and not by the metadata. */
struct shape_arguments {
  void *out;
  uint32_t groups[3];
  uint16_t group_size[3];
  char unused[46];
  uint16_t dimensions;
};

static enum mistake {
  NO_MISTAKE,
  WRONG_HIDDEN_ARGUMENT,
  NO_BARRIER,
  GROUP_TOO_LARGE,
  TOO_MUCH_LOCAL_MEMORY,
  CACHED_ARGUMENTS,
} mistake;

static void dispatch_with_mistake(void) {
  hsa_agent_t gpu = foreign_agent(FOREIGN_GPU);
  const uint16_t size = mistake == GROUP_TOO_LARGE ? 1025 : 64;
  struct shape_arguments *arguments =
      mistake == CACHED_ARGUMENTS ? host_memory_for(FOREIGN_GPU) : foreign_alloc_arguments(SIZE);
  *arguments = (struct shape_arguments){host_memory_for(FOREIGN_GPU),
                                        {mistake == WRONG_HIDDEN_ARGUMENT ? 2 * size : 2, 1, 1},
                                        {size, 1, 1},
                                        .dimensions = 1};
  hsa_queue_t *queue = NULL;
  assert_hsa(
      hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, NULL, NULL, UINT32_MAX, UINT32_MAX, &queue));
  hsa_kernel_dispatch_packet_t packet = {
      .header = HSA_PACKET_TYPE_KERNEL_DISPATCH |
                (mistake != NO_BARRIER) << HSA_PACKET_HEADER_BARRIER |
                HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE,
      .setup = 1,
      .workgroup_size_x = size,
      .workgroup_size_y = 1,
      .workgroup_size_z = 1,
      .grid_size_x = 2 * size,
      .grid_size_y = 1,
      .grid_size_z = 1,
      .group_segment_size = mistake == TOO_MUCH_LOCAL_MEMORY ? 64 * KIB + 1 : 0,
      .kernel_object = load_report_shape(gpu),
      .kernarg_address = arguments};
  assert_hsa(hsa_signal_create(1, 0, NULL, &packet.completion_signal));
  memcpy(queue->base_address, &packet, sizeof packet);
  hsa_signal_store_screlease(queue->doorbell_signal,
                             (hsa_signal_value_t)hsa_queue_add_write_index_screlease(queue, 1));
  await_signal(packet.completion_signal);
}

TEST(a_dispatch_passes_only_without_a_mistake) {
  mistake = NO_MISTAKE;
  assert_child_ends(dispatch_with_mistake, 0, "");
  while (mistake++ < CACHED_ARGUMENTS)
    assert_child_ends(dispatch_with_mistake, SIGABRT, FAKE_KFD_BAD_DISPATCH);
}
