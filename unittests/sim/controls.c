/* The simulator's own settings and controls. */
#include "simulator.h"

static uint64_t size_property(ol_device_handle_t device, ol_device_info_t name) {
  uint64_t value = 0;
  assert_ok(olGetDeviceInfo(device, name, sizeof value, &value));
  return value;
}

static bool count_simulated(ol_device_handle_t device, void *count) {
  *(unsigned *)count += backend_of(device) == OL_PLATFORM_BACKEND_UNKNOWN;
  return true;
}

TEST(it_is_off_unless_asked_for) {
  unsigned count = 0;
  void *stream = NULL;
  test_setenv("OLMEM_SIM_DEVICES", NULL);
  assert_ok(olInit(NULL));
  assert_ok(olIterateDevices(count_simulated, &count));
  const ol_sim_t *controls = olSimOpen("sim");
  assert_null(olSimOpen("host"));
  assert_null(olSimOpen("absent"));
  assert_ok(olShutDown());
  assert_int_equal(count, 0);
  assert_false(controls->CreateStream(0, &stream));
  assert_false(controls->LoseDevice(0));
}

TEST(settings_shape_the_device) {
  test_setenv("OLMEM_SIM_MEMORY", "3G");
  test_setenv("OLMEM_SIM_MAX_ALLOCATION", "1 GiB");
  const struct fixture *f = sim_open();
  assert_int_equal(size_property(f->device, OL_DEVICE_INFO_GLOBAL_MEM_SIZE), 3 * GIB);
  assert_int_equal(size_property(f->peer, OL_DEVICE_INFO_GLOBAL_MEM_SIZE), 3 * GIB);
  assert_in_range(size_property(f->device, OL_DEVICE_INFO_MAX_MEM_ALLOC_SIZE), GIB, 3 * GIB);
}

TEST(it_can_report_a_vendors_backend) {
  ol_platform_backend_t backend = OL_PLATFORM_BACKEND_UNKNOWN;
  test_setenv("OLMEM_SIM_DEVICES", "1");
  test_setenv("OLMEM_SIM_BACKEND", "AMDGPU");
  assert_ok(olInit(NULL));
  assert_ok(olGetPlatformInfo(report_of("sim").Platform, OL_PLATFORM_INFO_BACKEND, sizeof backend,
                              &backend));
  assert_ok(olShutDown());
  assert_int_equal(backend, OL_PLATFORM_BACKEND_AMDGPU);
}

TEST(the_backend_may_be_blank_or_have_spaces_around) {
  test_setenv("OLMEM_SIM_BACKEND", " ");
  assert_int_equal(backend_of(sim_init()), OL_PLATFORM_BACKEND_UNKNOWN);
  assert_ok(olShutDown());
  test_setenv("OLMEM_SIM_BACKEND", " cuda\t");
  assert_int_equal(backend_of(sim_init()), OL_PLATFORM_BACKEND_CUDA);
  assert_ok(olShutDown());
}

TEST(a_bad_setting_fails_init_by_name) {
  static const char *const settings[][2] = {{"OLMEM_SIM_DEVICES", "65"},
                                            {"OLMEM_SIM_MEMORY", "much"},
                                            {"OLMEM_SIM_BACKEND", "host"},
                                            {"OLMEM_SIM_BACKEND", "cuda amdgpu"},
                                            {"OLMEM_SIM_PEERS", "2"}};
  for (size_t i = 0; i < COUNT_OF(settings); i++) {
    test_setenv(settings[i][0], settings[i][1]);
    assert_contains(assert_error(olInit(NULL), OL_ERRC_INVALID_VALUE), settings[i][0]);
    test_setenv(settings[i][0], NULL);
  }
}

TEST(the_nth_call_fails_once_or_lastingly) {
  ol_device_handle_t device = sim_open()->device;
  uint64_t before = sim->CountCalls(OL_SIM_ENTRY(SyncDevice));
  assert_true(sim->Fail(OL_SIM_ENTRY(SyncDevice), 2, false, OL_ERRC_UNKNOWN));
  assert_ok(olSyncDevice(device));
  assert_error(olSyncDevice(device), OL_ERRC_UNKNOWN);
  assert_ok(olSyncDevice(device));

  assert_true(sim->Fail(OL_SIM_ANY_ENTRY, 1, true, OL_ERRC_BACKEND_FAILURE));
  assert_error(olSyncDevice(device), OL_ERRC_BACKEND_FAILURE);
  assert_error(olSyncDevice(device), OL_ERRC_BACKEND_FAILURE);
  assert_int_equal(sim->CountCalls(OL_SIM_ENTRY(SyncDevice)) - before, 5);
  assert_int_equal(counts_of(sim).InjectedFailures, 3);
  assert_false(sim->Fail(OL_SIM_ANY_ENTRY, 1, false, OL_ERRC_SUCCESS));
}

TEST(counts_fill_only_the_size_given) {
  new_queue(sim_open()->device);
  ol_sim_counts_t counts = {.Size = offsetof(ol_sim_counts_t, Events), .Events = 77};
  sim->GetCounts(&counts);
  assert_int_equal(counts.Queues, 1);
  assert_int_equal(counts.Events, 77);
}

TEST(a_stopped_queue_advances_by_steps) {
  const struct fixture *f = sim_open();
  struct lazy_queue lazy = new_lazy_queue(f->device);
  void *block = must_alloc(f->device, DEVICE, 64);
  assert_true(sim->SetPace(lazy.stream, OL_SIM_PACE_STOPPED));
  fill_bytes(lazy.queue, block, 1, 64);
  fill_bytes(lazy.queue, block, 2, 64);
  assert_true(sim->Step(lazy.stream));
  assert_filled(f->device, block, 1, 64);
  assert_true(is_busy(lazy.stream));
  assert_true(sim->SetPace(lazy.stream, OL_SIM_PACE_RUNNING));
  assert_ok(olSyncQueue(lazy.queue));
  assert_filled(f->device, block, 2, 64);
  assert_ok(olMemFree(block));
}

TEST(on_demand_a_missing_sync_always_shows) {
  test_setenv("OLMEM_SIM_ON_DEMAND", "1");
  const struct fixture *f = sim_open();
  ol_queue_handle_t queue = new_queue(f->device);
  void *block = must_alloc(f->device, DEVICE, 64);
  fill_bytes(NULL, block, 1, 64);
  fill_bytes(queue, block, 2, 64);
  sleep_ms(10);
  assert_filled(f->device, block, 1, 64);
  assert_ok(olSyncQueue(queue));
  assert_filled(f->device, block, 2, 64);
  assert_ok(olMemFree(block));
}

static unsigned polls_until_idle(ol_queue_handle_t queue) {
  unsigned polls = 0;
  for (bool is_idle = false; !is_idle; polls++)
    assert_ok(olQueryQueue(queue, &is_idle));
  return polls;
}

TEST(on_demand_a_polling_loop_ends) {
  const struct fixture *f = sim_open();
  struct lazy_queue lazy = new_lazy_queue(f->device);
  void *block = must_alloc(f->device, DEVICE, 64);
  fill_bytes(lazy.queue, block, 1, 64);
  assert_int_equal(polls_until_idle(lazy.queue), 33);
  /* Work that bypasses the library ends the wait too, or no stream would ever be busy again. */
  void *stream = new_lazy_stream();
  ol_queue_handle_t shared = share_stream(f->device, stream, false);
  assert_true(sim->Write(stream, block, 1, 64));
  assert_int_equal(polls_until_idle(shared), 33);
  assert_ok(olDestroyQueue(shared));
  assert_ok(olMemFree(block));
}

BACKING_TEST(a_use_after_release_fails_the_next_sync) {
  const struct fixture *f = sim_open();
  void *stream = new_lazy_stream();
  void *block = must_alloc(f->device, DEVICE, 64 * MIB);
  expect_damage();
  assert_ok(olMemFree(block));
  assert_ok(olMemTrim(f->device, DEVICE, 0));
  assert_true(sim->Write(stream, block, 1, 1));
  assert_contains(assert_error(olSyncDevice(f->device), OL_ERRC_BACKEND_FAILURE), "unmapped");
  assert_int_equal(counts_of(sim).Faults, 1);
}

TEST(a_release_waits_for_the_device) {
  choose_backing(false);
  const struct fixture *f = sim_open();
  void *stream = new_lazy_stream();
  void *block = must_alloc(f->device, DEVICE, 64 * MIB);
  assert_true(sim->Write(stream, block, 1, 1));
  assert_ok(olMemFree(block));
  assert_ok(olMemTrim(f->device, DEVICE, 0));
  assert_false(is_busy(stream));
  assert_int_equal(counts_of(sim).BusyWaits, 1);
}

TEST(a_wait_for_the_device_spoils_a_capture) {
  const struct fixture *f = sim_open();
  void *stream = new_lazy_stream();
  expect_damage();
  assert_true(sim->BeginCapture(stream));
  assert_non_null(olSyncDevice(f->device));
  assert_false(sim->EndCapture(stream));
}

TEST(a_destroyed_stream_is_followed_by_its_id_until_its_work_is_over) {
  const struct fixture *f = sim_open();
  void *stream = new_lazy_stream();
  ol_sim_progress_t progress;
  assert_true(sim->Write(stream, test_buffer(1), 1, 1));
  assert_true(sim->GetProgress(stream, &progress) && sim->DestroyStream(stream));
  assert_true(sim->GetProgressById(progress.StreamId, &progress));
  assert_true(progress.Enqueued == 1 && progress.Finished == 0);
  assert_ok(olSyncDevice(f->device));
  assert_false(sim->GetProgressById(progress.StreamId, &progress));
}

TEST(a_dead_stream_is_refused) {
  const struct fixture *f = sim_open();
  ol_queue_handle_t queue = NULL;
  void *stream = new_lazy_stream();
  expect_damage();
  assert_true(sim->DestroyStream(stream));
  assert_false(sim->DestroyStream(stream));
  assert_false(sim->Step(stream));
  assert_error(olCreateQueueFromNative(f->device, stream, &queue), OL_ERRC_INVALID_ARGUMENT);
  assert_int_equal(counts_of(sim).Misuses, 1);
}
