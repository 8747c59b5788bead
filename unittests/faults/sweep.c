/* Fails the first call under a scene, then the second, and so on until a run meets no fault. */
#include "faults/host.h"
#include "refusals.h"
#include "stage.h"

#include <inttypes.h>
#include <stdio.h>

struct fault {
  ol_plugin_status_t status; /* of a plugin call; 0 fails a host allocation or thread start */
  bool lasting;
};

/* Where the sweep is, for a failure to say. */
static const char *scene_name;
static uint64_t nth;

static int64_t host_allocations_before;

static void arm(struct fault fault) {
  if (fault.status)
    assert_true(sim->Fail(OL_SIM_ANY_ENTRY, nth, fault.lasting, fault.status));
  else
    host_fail(nth, fault.lasting);
}

/* Gives whether the fault has struck. */
static bool disarm(void) {
  bool struck = host_has_failed() || counts_of(sim).InjectedFailures > 0;
  host_fail(0, false);
  stop_failing();
  return struck;
}

static void assert_nothing_leaked(void) {
  ol_sim_counts_t counts = counts_of(sim);
  assert_in_range(counts.Allocations, 0, count_refusals().pinned_buffers);
  assert_int_equal(counts.Reservations + counts.Chunks + counts.Mappings, 0);
  assert_int_equal(counts.Queues + counts.Events, 0);
  assert_in_range(counts.Registrations, 0, count_refusals().registrations);
  assert_no_damage(sim);
  assert_int_equal(host_allocations(), host_allocations_before);
}

static void open_with_bystanders(void) {
  assert_true(stage_open());
  watch_refusals(gpu);
  take(gpu, DEVICE, 1000, 0);
  take(gpu, DEVICE, MIB, 0);
}

/* Afterwards the library must be as good as new: the scene is played again, and nothing fails. */
static bool run_scene(const struct scene *scene, struct fault fault) {
  open_with_bystanders();
  arm(fault);
  scene->play();
  bool struck = disarm();
  assert_true(struck || count_failures() == 0);
  bool lost = struck && fault.status == OL_PLUGIN_DEVICE_LOST;
  stage_clear(lost);
  if (!lost) {
    unsigned failures = count_failures();
    scene->play();
    stage_clear(false);
    assert_int_equal(count_failures(), failures);
  }
  assert_ok(olShutDown());
  assert_nothing_leaked();
  return struck;
}

static bool run_init(const struct scene *unused, struct fault fault) {
  (void)unused;
  arm(fault);
  bool started = stage_open();
  bool struck = disarm();
  if (started)
    assert_ok(olShutDown());
  assert_true(started || struck);
  assert_nothing_leaked();
  return struck;
}

/* The scene's blocks, queues and work are left for shutdown to end. */
static bool run_shutdown(const struct scene *scene, struct fault fault) {
  open_with_bystanders();
  scene->play();
  /* Such a driver keeps everything, and would never run work that runs only when waited for. */
  bool refuses_everything = fault.status && fault.lasting;
  if (refuses_everything)
    assert_true(succeeds(olSyncDevice(gpu)) && succeeds(olSyncDevice(peer)));
  arm(fault);
  assert_ok(olShutDown());
  bool struck = disarm();
  if (refuses_everything)
    assert_int_equal(host_allocations(), host_allocations_before);
  else
    assert_nothing_leaked();
  return struck;
}

static uint64_t sweep_one(bool (*run)(const struct scene *, struct fault), const char *name,
                          const struct scene *scene, struct fault fault) {
  scene_name = name;
  for (nth = 1; run(scene, fault);)
    nth++;
  scene_name = NULL;
  return nth - 1;
}

static void say_where(void *unused) {
  (void)unused;
  if (scene_name)
    (void)fprintf(stderr, "That was with the fault at call %" PRIu64 " of %s.\n", nth, scene_name);
  scene_name = NULL;
  disarm();
  (void)olShutDown();
}

/* A thread keeps its list of caches, and the room for a plugin's reason, until it ends. */
static void warm_up(void) {
  assert_true(stage_open());
  sim = olSimOpen("sim");
  take(gpu, DEVICE, 1, 0);
  sim->Fail(OL_SIM_ANY_ENTRY, 1, false, OL_ERRC_BACKEND_FAILURE);
  assert_null(open_queue(gpu));
  stage_clear(false);
  assert_ok(olShutDown());
  host_allocations_before = host_allocations();
}

static void sweep(struct fault fault) {
  test_setenv("OLMEM_SIM_DEVICES", "2");
  test_setenv("OLMEM_SIM_MEMORY", "256M");
  test_setenv("OLMEM_SIM_ON_DEMAND", "1");
  warm_up();
  test_defer(say_where, NULL);
  uint64_t faults = sweep_one(run_init, "olInit", NULL, fault);
  for (const struct scene *scene = scenes; scene < scenes + scene_count; scene++) {
    uint64_t in_scene = sweep_one(run_scene, scene->name, scene, fault);
    assert_that(in_scene > 0, "%s met no fault", scene->name);
    static char name[64];
    (void)snprintf(name, sizeof name, "the shutdown after %s", scene->name);
    faults += in_scene + sweep_one(run_shutdown, name, scene, fault);
  }
  printf("%" PRIu64 " faults\n", faults);
}

TEST(a_driver_runs_out_once) {
  sweep((struct fault){OL_ERRC_OUT_OF_RESOURCES, false});
}

TEST(a_driver_runs_out_for_good) {
  sweep((struct fault){OL_ERRC_OUT_OF_RESOURCES, true});
}

TEST(a_driver_fails_once) {
  sweep((struct fault){OL_ERRC_BACKEND_FAILURE, false});
}

TEST(a_driver_fails_for_good) {
  sweep((struct fault){OL_ERRC_BACKEND_FAILURE, true});
}

TEST(a_device_is_lost) {
  sweep((struct fault){OL_PLUGIN_DEVICE_LOST, false});
}

TEST(the_host_runs_out_once) {
  sweep((struct fault){0, false});
}

TEST(the_host_runs_out_for_good) {
  sweep((struct fault){0, true});
}
