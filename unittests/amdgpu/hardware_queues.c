/* What reaches the simulated hardware, and what follows when that fails. */
#include "busy.h"
#include "kfd/fake_kfd.h"

#include <dlfcn.h>
#include <olmem/plugin.h>

static void lift_limits(void *unused) {
  (void)unused;
  fake_kfd_limit_queues(0);
  fake_kfd_refuse_grants(false);
}

DEVICE_TEST(many_queues_share_four_hardware_queues) {
  struct rig rig = rig_for(f, f->device);
  uint32_t with_one = fake_kfd_stats().compute_queues;
  uint64_t before = fake_kfd_stats().dispatches;
  for (int i = 0; i < 20; i++)
    occupy(rig, new_queue(f->device));
  assert_int_equal(fake_kfd_stats().compute_queues, with_one + 3);
  while (fake_kfd_stats().dispatches < before + 4)
    sleep_ms(1);
}

DEVICE_TEST(queues_make_do_with_the_hardware_queues_that_the_driver_gives) {
  struct rig rig = rig_for(f, f->device);
  uint32_t *count = new_output(f->device, sizeof *count);
  test_defer(lift_limits, NULL);
  fake_kfd_limit_queues(fake_kfd_stats().compute_queues);
  uint32_t *flag = occupy(rig, new_queue(f->device));
  ol_queue_handle_t second = new_queue(f->device);
  take_turn(rig, second, count, 0);
  raise_flag(flag);
  assert_ok(olSyncQueue(second));
  assert_int_equal(*count, 1);
}

DEVICE_TEST(without_any_hardware_queue_a_call_fails_and_can_be_tried_again) {
  ol_queue_handle_t queue = new_queue(f->device);
  rig_for(f, f->peer); /* so that some are live */
  test_defer(lift_limits, NULL);
  fake_kfd_limit_queues(1);
  ol_event_handle_t event = NULL;
  assert_error(olCreateEvent(queue, OL_EVENT_FLAGS_ENABLE_PROFILING, &event),
               OL_ERRC_OUT_OF_RESOURCES);
  lift_limits(NULL);
  assert_ok(olCreateEvent(queue, OL_EVENT_FLAGS_ENABLE_PROFILING, &event));
  assert_ok(olSyncEvent(event));
  assert_ok(olDestroyEvent(event));
}

DEVICE_TEST(launches_without_memory_for_their_arguments_wait_for_that_of_earlier_ones) {
  struct rig rig = rig_for(f, f->device);
  uint32_t *count = new_output(f->device, sizeof *count);
  ol_queue_handle_t queue = new_queue(f->device);
  uint32_t *flag = occupy(rig, queue);
  test_defer(lift_limits, NULL);
  fake_kfd_refuse_grants(true);
  for (uint32_t turn = 0; turn < 20; turn++)
    take_turn(rig, queue, count, turn);
  raise_flag(flag);
  assert_ok(olSyncQueue(queue));
  assert_int_equal(*count, 20);
}

TEST(a_kernel_with_a_dynamic_stack_gets_the_size_that_is_set) {
  test_setenv("OLMEM_AMDGPU_STACK_SIZE", "3K");
  const struct fixture *f = fixture_open();
  struct rig rig = rig_for(f, f->device); /* constructors are called through pointers */
  assert_int_equal(fake_kfd_stats().private_bytes, 3 * KIB);
  take_turn(rig, NULL, new_output(f->device, sizeof(uint32_t)), 0);
  assert_int_equal(fake_kfd_stats().private_bytes, 0);
}

TEST(a_stack_size_that_no_gpu_has_is_a_bad_setting) {
  test_setenv("OLMEM_AMDGPU_STACK_SIZE", "1M");
  assert_contains(assert_error(olInit(NULL), OL_ERRC_INVALID_VALUE), "OLMEM_AMDGPU_STACK_SIZE");
}

DEVICE_TEST(a_kernel_is_told_the_size_of_its_unnamed_local_memory) {
  uint32_t *sum = new_output(f->device, sizeof *sum);
  ol_kernel_launch_size_args_t shape = one_work_item;
  shape.DynSharedMemory = 1000;
  assert_ok(olLaunchKernel(NULL, f->device, kernel_of(rig_for(f, f->device).program, "sum_local"),
                           &shape, NULL, 4, (void *[]){(void *)&sum, &(uint32_t){1}, NULL, NULL},
                           (size_t[]){sizeof sum, sizeof *sum, 4, 4}));
  assert_int_equal(fake_kfd_stats().dynamic_local_bytes, 1000);
}

/* Through the table, since olmem holds only streams that it shares with its caller. */
DEVICE_TEST(a_hold_keeps_later_work_on_the_host) {
  void *module = dlopen(test_build_path("lib/olmem/plugins/amdgpu.so"), RTLD_NOW | RTLD_NOLOAD);
  assert_non_null(module);
  const ol_plugin_t *plugin = ((const ol_plugin_t *(*)(void))dlsym(module, "olPluginGetTable"))();
  ol_plugin_device_info_t gpu = {.Size = sizeof gpu};
  assert_false(plugin->GetDevice(0, &gpu));
  uint8_t value = 1;
  const ol_plugin_fill_t fill = {sizeof fill, must_alloc(f->device, DEVICE, 1), 1, &value, 1, 1, 1};
  void *queue = NULL;
  void *hold = NULL;
  assert_false(plugin->CreateQueue(gpu.Handle, &queue));
  assert_false(plugin->Fill(gpu.Handle, queue, &fill));
  assert_false(plugin->HoldQueue(gpu.Handle, queue, &hold));
  value = 2;
  assert_false(plugin->Fill(gpu.Handle, queue, &fill));
  assert_false(plugin->AwaitHold(gpu.Handle, hold));
  assert_filled(f->device, fill.Dst, 1, 1);
  plugin->ReleaseHold(gpu.Handle, hold);
  assert_false(plugin->SyncQueue(gpu.Handle, queue));
  assert_filled(f->device, fill.Dst, 2, 1);
  assert_false(plugin->DestroyQueue(gpu.Handle, queue));
  assert_ok(olMemFree(fill.Dst));
  dlclose(module);
}

/* The fixture's own check of the pools cannot be made on a lost device. */
static struct fixture open_for_loss(void) {
  struct fixture f = *fixture_open();
  assert_ok(olInit(NULL));
  fixture_close();
  return f;
}

TEST(a_trap_loses_the_gpu_and_whatever_waited_for_it_and_nothing_hangs) {
  struct fixture f = open_for_loss();
  struct rig rig = rig_for(&f, f.device);
  struct rig peer = rig_for(&f, f.peer);
  uint32_t *flag = must_alloc(f.device, OL_ALLOC_TYPE_HOST, sizeof *flag);
  uint32_t *count = must_alloc(f.device, OL_ALLOC_TYPE_HOST, sizeof *count);
  *flag = *count = 0;
  void *block = must_alloc(f.device, DEVICE, 1);
  ol_queue_handle_t queues[2];
  assert_ok(olCreateQueue(f.device, &queues[0]));
  assert_ok(olCreateQueue(f.peer, &queues[1]));

  assert_ok(launch_words(queues[0], f.device, kernel_of(rig.program, "await_flag"), 1,
                         (void *[]){(void *)&flag}));
  assert_ok(launch_words(queues[0], f.device, kernel_of(rig.program, "trap"), 0, NULL));
  follow(queues[1], queues[0]);
  take_turn(peer, queues[1], count, 1);
  for (uint32_t turn = 0; turn < 300; turn++)
    take_turn(rig, queues[0], count, turn);
  fill_bytes(queues[0], block, 1, 1);
  raise_flag(flag);

  assert_contains(assert_error(olSyncQueue(queues[0]), OL_ERRC_BACKEND_FAILURE), "EXCEPTION");
  assert_contains(assert_error(olSyncQueue(queues[1]), OL_ERRC_BACKEND_FAILURE), "another GPU");
  assert_int_equal(*count, 0);
  assert_error(launch_words(NULL, f.device, kernel_of(rig.program, "bump_tally"), 0, NULL),
               OL_ERRC_BACKEND_FAILURE);
  (void)olShutDown();

  const struct fixture *again = fixture_open();
  take_turn(rig_for(again, again->device), NULL, new_output(again->device, sizeof *count), 0);
}

TEST(a_reset_brings_back_a_gpu_that_a_trap_has_lost) {
  struct fixture f = open_for_loss();
  struct rig peer = rig_for(&f, f.peer);
  uint32_t *peers_count = must_alloc(f.peer, OL_ALLOC_TYPE_HOST, sizeof *peers_count);
  *peers_count = 0;
  for (uint32_t round = 0; round < 3; round++) {
    struct rig rig = rig_for(&f, f.device);
    uint32_t *count = must_alloc(f.device, OL_ALLOC_TYPE_HOST, sizeof *count);
    *count = 0;
    take_turn(rig, NULL, count, 0);
    assert_int_equal(*count, 1);
    uint32_t queues = fake_kfd_stats().compute_queues;
    assert_error(launch_words(NULL, f.device, kernel_of(rig.program, "trap"), 0, NULL),
                 OL_ERRC_BACKEND_FAILURE);
    void *block = NULL;
    assert_error(olMemAlloc(f.device, DEVICE, 1, &block), OL_ERRC_BACKEND_FAILURE);
    assert_ok(olResetDevice(f.device));
    assert_int_equal(fake_kfd_stats().compute_queues, queues - 1);
    take_turn(peer, NULL, peers_count, round);
  }
  assert_int_equal(*peers_count, 3);
  assert_ok(olShutDown());
}
