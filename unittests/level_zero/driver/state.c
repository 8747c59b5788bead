/* Settings, refusals, injected failures, time and the register of live handles. */
#include "state.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define NANOSECONDS UINT64_C(1000000000)
#define ADDRESS_WINDOW 2

soft_ze_settings_t soft_ze_settings;
struct soft_state soft = {
    .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER, .devices = {{0}, {1}}};

/* Under soft.lock. */
static void *live_objects;
static void *newest_context;
static const char *latest_refusal;
static uint64_t calls_before_failure;
static ze_result_t failure;
static uint64_t timer_offset;

void soft_unlock(const int *locked) {
  (void)locked;
  pthread_mutex_unlock(&soft.lock);
}

static uint64_t read_variable(const char *name, uint64_t otherwise) {
  const char *text = getenv(name);
  return text ? strtoull(text, NULL, 10) : otherwise;
}

void soft_ze_reset(void) {
  SOFT_LOCK();
  soft_ze_settings = (soft_ze_settings_t){
      .api_minor = read_variable("SOFT_ZE_API_MINOR", 3),
      .ignores_alignment = read_variable("SOFT_ZE_IGNORE_ALIGNMENT", 0),
      .isolated = read_variable("SOFT_ZE_ISOLATED", 0),
      .one_engine = read_variable("SOFT_ZE_ONE_ENGINE", 0),
      .fixed_limits = read_variable("SOFT_ZE_FIXED_LIMITS", 0),
      .resident_bytes = SOFT_ZE_CAPACITY,
      .largest_allocation = read_variable("SOFT_ZE_LARGEST_MIB", 4095) << 20,
      .largest_alignment = UINT64_C(1) << 30,
  };
  soft.census = (soft_ze_census_t){.objects = soft.census.objects};
  soft.lost = false;
  latest_refusal = "";
  failure = ZE_RESULT_SUCCESS;
}

__attribute__((constructor)) static void power_on(void) {
  olm_sim_config config = {.devices = SOFT_ZE_DEVICES,
                           .capacity = SOFT_ZE_CAPACITY,
                           .granularity = 1 << 16,
                           .window = ADDRESS_WINDOW,
                           .real_addresses = soft_opencl_driver() != NULL};
  if (olm_sim_machine_create(&config, &soft.machine) != OLM_SIM_OK)
    abort();
  soft_ze_reset();
}

soft_ze_census_t soft_ze_census(void) {
  SOFT_LOCK();
  soft_ze_census_t census = soft.census;
  olm_sim_census memory = olm_sim_machine_census(soft.machine);
  census.allocations = memory.allocations;
  census.imports = memory.registrations;
  return census;
}

ze_result_t soft_refuse(ze_result_t result, const char *reason) {
  if (!soft_ze_settings.tolerant) {
    fprintf(stderr, "the software Level Zero driver refuses: %s\n", reason);
    abort();
  }
  soft.census.refusals++;
  latest_refusal = reason;
  return result;
}

const char *soft_ze_refusal(void) {
  SOFT_LOCK();
  return latest_refusal;
}

void soft_ze_fail_call(uint64_t skip, ze_result_t result) {
  SOFT_LOCK();
  calls_before_failure = skip;
  failure = result;
}

bool soft_ze_stop_failing(void) {
  SOFT_LOCK();
  bool struck = failure == ZE_RESULT_SUCCESS;
  failure = ZE_RESULT_SUCCESS;
  return struck;
}

void soft_ze_lose_devices(void) {
  SOFT_LOCK();
  soft.lost = true;
  pthread_cond_broadcast(&soft.changed);
}

ze_result_t soft_begin(void) {
  if (soft.lost)
    return ZE_RESULT_ERROR_DEVICE_LOST;
  if (!failure || calls_before_failure-- > 0)
    return ZE_RESULT_SUCCESS;
  ze_result_t result = failure;
  failure = ZE_RESULT_SUCCESS;
  return result;
}

uint64_t soft_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * NANOSECONDS + (uint64_t)now.tv_nsec;
}

uint64_t soft_timer(void) {
  uint64_t ticks = (uint64_t)((double)soft_now() * SOFT_ZE_TICKS_PER_SECOND / NANOSECONDS);
  return (ticks + timer_offset) & ((UINT64_C(1) << SOFT_ZE_TIMESTAMP_BITS) - 1);
}

void soft_ze_set_timer(uint64_t ticks) {
  SOFT_LOCK();
  timer_offset += ticks - soft_timer();
}

uint64_t soft_deadline(uint64_t nanoseconds) {
  uint64_t now = soft_now();
  return nanoseconds < UINT64_MAX - now ? now + nanoseconds : UINT64_MAX;
}

bool soft_wait(uint64_t deadline) {
  if (deadline == UINT64_MAX)
    return pthread_cond_wait(&soft.changed, &soft.lock) == 0;
  struct timespec until = {(time_t)(deadline / NANOSECONDS), (long)(deadline % NANOSECONDS)};
  return soft_now() < deadline &&
         pthread_cond_clockwait(&soft.changed, &soft.lock, CLOCK_MONOTONIC, &until) == 0;
}

static int compare_addresses(const void *left, const void *right) {
  return ((uintptr_t)left > (uintptr_t)right) - ((uintptr_t)left < (uintptr_t)right);
}

void *soft_object_create(soft_kind_t kind, void *parent, size_t size) {
  soft_object_t *object = calloc(1, size);
  if (!object || !tsearch(object, &live_objects, compare_addresses))
    abort();
  *object = (soft_object_t){.kind = kind, .parent = parent};
  if (parent)
    object->parent->children++;
  if (kind == SOFT_CONTEXT)
    newest_context = object;
  soft.census.objects++;
  return object;
}

ze_context_handle_t soft_ze_context(void) {
  SOFT_LOCK();
  return newest_context;
}

ze_result_t soft_object_check(const void *handle, soft_kind_t kind) {
  if (tfind(handle, &live_objects, compare_addresses) &&
      ((const soft_object_t *)handle)->kind == kind)
    return ZE_RESULT_SUCCESS;
  return soft_refuse(ZE_RESULT_ERROR_INVALID_NULL_HANDLE, "a stale handle");
}

ze_result_t soft_object_destroy(void *handle) {
  soft_object_t *object = handle;
  if (object->children > 0)
    return soft_refuse(ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE, "a parent destroyed before its child");
  if (object->parent)
    object->parent->children--;
  tdelete(object, &live_objects, compare_addresses);
  free(object);
  soft.census.objects--;
  return ZE_RESULT_SUCCESS;
}

void soft_table_extend(void *table, ze_api_version_t asked, uint32_t since_minor, size_t slot,
                       void (*entry)(void)) {
  if ((uint32_t)asked >= ZE_MAKE_VERSION(1, since_minor))
    memcpy((char *)table + slot * sizeof entry, &entry, sizeof entry);
}
