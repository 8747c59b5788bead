#include "scheduler.h"

#include "amdgpu.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

typedef olm_amdgpu_command_t command_t;
typedef olm_amdgpu_engine_t engine_t;
typedef olm_amdgpu_step_t step_t;

/* One for all GPUs, since their commands depend on each other. It is never held during a wait. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static olm_amdgpu_commands_t ready = STAILQ_HEAD_INITIALIZER(ready); /* lock; to be tried again */

/* The thread that sleeps on the steps which deferred commands wait for. */
static struct {
  /* Constant between start and stop. */
  hsa_signal_t alarm;
  /* Under the lock. */
  pthread_t thread;
  bool is_started, must_stop;
  bool is_out_of_date; /* it may be sleeping on the wrong steps */
  /* The thread's own: what it sleeps on. The first of each is the alarm's. */
  step_t **steps;
  hsa_signal_t *signals;
  hsa_signal_condition_t *conditions;
  hsa_signal_value_t *values;
} watcher;

/* ---- Commands ---- */

void *olm_amdgpu_command_create(const olm_amdgpu_command_type_t *type, olm_amdgpu_t *gpu,
                                size_t size) {
  command_t *command = calloc(1, size);
  if (!command)
    return NULL;
  command->type = type;
  command->gpu = gpu;
  command->references = 1;
  pthread_cond_init(&command->changed, NULL);
  STAILQ_INIT(&command->waiting);
  return command;
}

static command_t *retain(command_t *command) {
  if (command)
    command->references++;
  return command;
}

static void release(command_t *command) {
  if (!command || --command->references > 0)
    return;
  pthread_cond_destroy(&command->changed);
  free(command);
}

/* Work that cannot be given back to its caller as an error must not pass for done. */
static void lose(olm_amdgpu_t *gpu, const char *what, hsa_status_t status) {
  if (!gpu->loss[0])
    (void)snprintf(gpu->loss, sizeof gpu->loss, "%s failed with 0x%x (%s)", what, status,
                   olm_hsa_describe(status));
}

static ol_plugin_status_t check_loss(const olm_amdgpu_t *gpu) {
  return gpu->loss[0] ? olm_hsa_host->Fail(OL_PLUGIN_DEVICE_LOST, "%s", gpu->loss)
                      : OL_ERRC_SUCCESS;
}

static void announce_state(command_t *command) {
  STAILQ_CONCAT(&ready, &command->waiting);
  pthread_cond_broadcast(&command->changed);
}

static void inherit_loss(command_t *command) {
  for (size_t i = 0; i < OLM_AMDGPU_MAX_DEPENDENCIES; i++) {
    if (command->after[i] && command->after[i]->is_abandoned) {
      command->is_abandoned = true;
      lose(command->gpu, "work that it waited for on another GPU", HSA_STATUS_ERROR);
    }
  }
}

/* Drops the reference that a command has to itself from its submission on. */
static void complete(command_t *command) {
  inherit_loss(command);
  for (size_t i = 0; i < OLM_AMDGPU_MAX_DEPENDENCIES; i++) {
    release(command->after[i]);
    command->after[i] = NULL;
  }
  if (command->step) {
    if (command->type->finish && !command->is_abandoned)
      command->type->finish(command, command->step);
    olm_amdgpu_step_release(command->step);
    command->step = NULL;
  }
  command->state = OLM_AMDGPU_DONE;
  announce_state(command);
  release(command);
}

/* ---- Steps that have ended ---- */

/* Returns whether the step has ended. */
static bool poll_step(step_t *step) {
  if (!step->is_running)
    return true;
  hsa_signal_value_t value = olm_hsa.signal_load_scacquire(step->signal);
  if (value > 0)
    return false;
  engine_t *engine = step->engine;
  if (value < 0)
    lose(engine->gpu, "a transfer", HSA_STATUS_ERROR);
  TAILQ_REMOVE(&engine->running, step, link);
  engine->running_count--;
  engine->is_exhausted = false;
  watcher.is_out_of_date |= !STAILQ_EMPTY(&engine->waiting) || watcher.must_stop;
  step->is_running = false;
  olm_amdgpu_step_drop_dependencies(step);
  if (step->command)
    complete(step->command);
  step->command = NULL;
  olm_amdgpu_step_release(step);
  return true;
}

static void poll_gpu(olm_amdgpu_t *gpu) {
  OLM_AMDGPU_FOR_EACH_ENGINE(engine, gpu) {
    for (step_t *step = TAILQ_FIRST(&engine->running), *next; step; step = next) {
      next = TAILQ_NEXT(step, link);
      if (!poll_step(step) && engine->kind == OLM_AMDGPU_COMPUTE)
        break; /* packets end in order */
    }
  }
}

/* A queue that has faulted runs no more packets, so we end them for whatever waits. */
static void abandon_faulted_steps(olm_amdgpu_t *gpu) {
  OLM_AMDGPU_FOR_EACH_ENGINE(engine, gpu) {
    hsa_status_t fault = atomic_load(&engine->fault);
    if (!fault)
      continue;
    lose(gpu, "a kernel", fault);
    step_t *step;
    TAILQ_FOREACH(step, &engine->running, link) {
      if (step->command && olm_hsa.signal_load_scacquire(step->signal) > 0)
        step->command->is_abandoned = true;
      olm_hsa.signal_store_screlease(step->signal, 0);
    }
  }
}

/* ---- Starting commands ---- */

static bool is_pending(const command_t *command) {
  return command && command->state != OLM_AMDGPU_DONE;
}

static bool hardware_may_wait(const command_t *command, const command_t *before) {
  if (before->state != OLM_AMDGPU_STARTED || command->gpu->loss[0])
    return false;
  if (before->type->engine == OLM_AMDGPU_COPY)
    return command->type->engine != OLM_AMDGPU_PREFETCH;
  return before->type->engine == OLM_AMDGPU_COMPUTE && command->type->engine == OLM_AMDGPU_COMPUTE;
}

/* Returns whether the command must stay on the host. If so, it will be tried again. */
static bool defer_for_dependency(command_t *command) {
  inherit_loss(command);
  for (size_t i = 0; i < OLM_AMDGPU_MAX_DEPENDENCIES; i++) {
    command_t *before = command->after[i];
    if (is_pending(before) && !hardware_may_wait(command, before)) {
      STAILQ_INSERT_TAIL(&before->waiting, command, link);
      watcher.is_out_of_date |= before->state == OLM_AMDGPU_STARTED;
      return true;
    }
  }
  return false;
}

/* A queue stays with its hardware queue while it has packets there, which needs no barrier. */
static engine_t *choose_engine(const command_t *command) {
  if (command->type->engine != OLM_AMDGPU_COMPUTE)
    return &command->gpu->engines[command->type->engine];
  const command_t *previous = command->after[0];
  if (is_pending(previous) && previous->type->engine == OLM_AMDGPU_COMPUTE)
    return previous->engine;
  return olm_amdgpu_choose_compute(command->gpu);
}

static bool has_room(const engine_t *engine) {
  return engine->running_count < engine->capacity && !engine->is_exhausted;
}

static hsa_status_t start_step(command_t *command) {
  engine_t *engine = command->engine;
  step_t *step = NULL;
  hsa_status_t status = olm_amdgpu_step_take(engine, &step);
  if (status)
    return status;
  if (command->step)
    olm_amdgpu_step_add_dependency(step, command->step);
  for (size_t i = 0; i < OLM_AMDGPU_MAX_DEPENDENCIES && !command->step; i++)
    if (is_pending(command->after[i]))
      olm_amdgpu_step_add_dependency(step, command->after[i]->step);
  status = command->type->start(command, step);
  if (status) {
    olm_amdgpu_step_drop_dependencies(step);
    olm_amdgpu_step_release(step);
    return status;
  }
  step->is_running = true;
  step->references++;
  TAILQ_INSERT_TAIL(&engine->running, step, link);
  engine->running_count++;
  if (command->step)
    olm_amdgpu_step_release(command->step);
  command->step = step;
  return HSA_STATUS_SUCCESS;
}

/* For a command that will start no more steps. */
static void conclude(command_t *command) {
  if (!command->step || !command->step->is_running) {
    complete(command);
    return;
  }
  command->step->command = command;
  command->state = OLM_AMDGPU_STARTED;
  announce_state(command);
}

/* Starts as much of the command as can be started. After a failure it is on no list. */
static hsa_status_t advance(command_t *command) {
  if (!command->step && defer_for_dependency(command))
    return HSA_STATUS_SUCCESS;
  command->is_abandoned = command->gpu->loss[0] != '\0';
  bool is_needless =
      command->type->only_waits && !is_pending(command->after[0]) && !is_pending(command->after[1]);
  while (!command->is_abandoned && !is_needless && (!command->step || command->has_more_steps)) {
    if (!command->engine)
      command->engine = choose_engine(command);
    engine_t *engine = command->engine;
    if (!has_room(engine)) {
      STAILQ_INSERT_TAIL(&engine->waiting, command, link);
      watcher.is_out_of_date = true;
      return HSA_STATUS_SUCCESS;
    }
    hsa_status_t status = start_step(command);
    if (status == HSA_STATUS_ERROR_OUT_OF_RESOURCES && engine->running_count > 0)
      engine->is_exhausted = true;
    else if (status)
      return status;
  }
  conclude(command);
  return HSA_STATUS_SUCCESS;
}

static void give_up(command_t *command, hsa_status_t status) {
  lose(command->gpu, command->type->name, status);
  STAILQ_INSERT_TAIL(&ready, command, link);
}

static olm_amdgpu_commands_t *list_to_try(void) {
  if (!STAILQ_EMPTY(&ready))
    return &ready;
  OLM_AMDGPU_FOR_EACH_GPU(gpu) {
    OLM_AMDGPU_FOR_EACH_ENGINE(engine, gpu) {
      if (!STAILQ_EMPTY(&engine->waiting) && has_room(engine))
        return &engine->waiting;
    }
  }
  return NULL;
}

static void advance_all(void) {
  for (olm_amdgpu_commands_t *list; (list = list_to_try());) {
    command_t *command = STAILQ_FIRST(list);
    STAILQ_REMOVE_HEAD(list, link);
    hsa_status_t status = advance(command);
    if (status)
      give_up(command, status);
  }
}

/* Follows every change, before the lock is let go. */
static void settle(void) {
  advance_all();
  if (watcher.is_out_of_date)
    olm_hsa.signal_store_screlease(watcher.alarm, 1);
  watcher.is_out_of_date = false;
}

/* ---- The watcher ---- */

static bool needs_watching(const step_t *step) {
  if (step->has_sleeper)
    return false;
  const engine_t *engine = step->engine;
  if (step == TAILQ_FIRST(&engine->running) &&
      (watcher.must_stop || !STAILQ_EMPTY(&engine->waiting)))
    return true;
  return step->command && !STAILQ_EMPTY(&step->command->waiting);
}

static void begin_sleep(step_t *step) {
  step->references++;
  step->has_sleeper = true;
}

static void end_sleep(step_t *step) {
  step->has_sleeper = false;
  if (!poll_step(step) && step->command)
    pthread_cond_broadcast(&step->command->changed); /* so that another takes over */
  olm_amdgpu_step_release(step);
}

/* Returns the number of signals to sleep on. */
static uint32_t choose_signals(void) {
  uint32_t count = 1;
  OLM_AMDGPU_FOR_EACH_GPU(gpu) {
    OLM_AMDGPU_FOR_EACH_ENGINE(engine, gpu) {
      step_t *step;
      TAILQ_FOREACH(step, &engine->running, link) {
        if (!needs_watching(step))
          continue;
        begin_sleep(step);
        watcher.steps[count] = step;
        watcher.signals[count++] = step->signal;
      }
    }
  }
  watcher.is_out_of_date = false;
  return count;
}

static void *watch(void *unused) {
  pthread_mutex_lock(&lock);
  for (uint32_t count; (count = choose_signals()) > 1 || !watcher.must_stop;) {
    pthread_mutex_unlock(&lock);
    hsa_signal_value_t value;
    olm_hsa.amd_signal_wait_any(count, watcher.signals, watcher.conditions, watcher.values,
                                UINT64_MAX, HSA_WAIT_STATE_BLOCKED, &value);
    pthread_mutex_lock(&lock);
    /* An exchange, as a fault raises the alarm without the lock. */
    olm_hsa.signal_exchange_scacq_screl(watcher.alarm, 0);
    for (uint32_t i = 1; i < count; i++)
      end_sleep(watcher.steps[i]);
    OLM_AMDGPU_FOR_EACH_GPU(gpu) {
      abandon_faulted_steps(gpu);
      poll_gpu(gpu);
    }
    advance_all();
  }
  pthread_mutex_unlock(&lock);
  return unused;
}

static void free_watch_lists(void) {
  free((void *)watcher.steps);
  free(watcher.signals);
  free(watcher.conditions);
  free(watcher.values);
}

static bool allocate_watch_lists(void) {
  size_t most = 1;
  OLM_AMDGPU_FOR_EACH_GPU(gpu) {
    OLM_AMDGPU_FOR_EACH_ENGINE(engine, gpu) {
      most += engine->capacity;
    }
  }
  watcher.steps = calloc(most, sizeof(step_t *));
  watcher.signals = calloc(most, sizeof *watcher.signals);
  watcher.conditions = calloc(most, sizeof *watcher.conditions);
  watcher.values = calloc(most, sizeof *watcher.values);
  if (!watcher.steps || !watcher.signals || !watcher.conditions || !watcher.values)
    return false;
  for (size_t i = 0; i < most; i++) {
    watcher.conditions[i] = i == 0 ? HSA_SIGNAL_CONDITION_GTE : HSA_SIGNAL_CONDITION_LT;
    watcher.values[i] = 1;
  }
  watcher.signals[0] = watcher.alarm;
  return true;
}

/* The thread takes none of the program's signals, but its own faults must still be handled. */
static bool start_thread(void) {
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGSEGV);
  sigdelset(&blocked, SIGBUS);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  int failure = pthread_create(&watcher.thread, NULL, watch, NULL);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return failure == 0;
}

static ol_plugin_status_t start_watcher(void) {
  if (watcher.is_started)
    return OL_ERRC_SUCCESS;
  watcher.is_started = allocate_watch_lists() && start_thread();
  if (watcher.is_started)
    return OL_ERRC_SUCCESS;
  free_watch_lists();
  return olm_hsa_host->Fail(OL_ERRC_OUT_OF_RESOURCES, "cannot start a thread");
}

ol_plugin_status_t olm_amdgpu_scheduler_start(void) {
  ol_plugin_status_t status = OLM_HSA_CALL(signal_create, 0, 0, NULL, &watcher.alarm);
  if (!status)
    olm_amdgpu_engines_start(watcher.alarm);
  return status;
}

void olm_amdgpu_scheduler_stop(void) {
  if (watcher.is_started) {
    pthread_mutex_lock(&lock);
    watcher.must_stop = watcher.is_out_of_date = true;
    settle();
    pthread_mutex_unlock(&lock);
    pthread_join(watcher.thread, NULL);
    free_watch_lists();
  }
  watcher.is_started = watcher.must_stop = false;
  OLM_AMDGPU_FOR_EACH_GPU(gpu) {
    olm_amdgpu_engines_close(gpu);
  }
  olm_hsa.signal_destroy(watcher.alarm);
}

void olm_amdgpu_scheduler_reset(void *device) {
  olm_amdgpu_t *gpu = device;
  pthread_mutex_lock(&lock);
  poll_gpu(gpu);
  settle();
  bool is_idle = true;
  OLM_AMDGPU_FOR_EACH_ENGINE(engine, gpu) {
    is_idle &= engine->running_count == 0;
  }
  if (is_idle) {
    olm_amdgpu_engines_close(gpu);
    gpu->loss[0] = '\0';
  }
  pthread_mutex_unlock(&lock);
}

/* ---- What callers do ---- */

void olm_amdgpu_command_release(command_t *command) {
  pthread_mutex_lock(&lock);
  release(command);
  pthread_mutex_unlock(&lock);
}

command_t *olm_amdgpu_retain_last(olm_amdgpu_queue_t *queue) {
  pthread_mutex_lock(&lock);
  command_t *last = retain(queue->last);
  pthread_mutex_unlock(&lock);
  return last;
}

static void wait_locked(command_t *command) {
  while (is_pending(command)) {
    step_t *step = command->step;
    if (command->state == OLM_AMDGPU_DEFERRED || step->has_sleeper) {
      pthread_cond_wait(&command->changed, &lock);
      continue;
    }
    begin_sleep(step);
    pthread_mutex_unlock(&lock);
    olm_hsa.signal_wait_scacquire(step->signal, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX,
                                  HSA_WAIT_STATE_BLOCKED);
    pthread_mutex_lock(&lock);
    end_sleep(step);
    poll_gpu(step->engine->gpu);
    settle();
  }
}

ol_plugin_status_t olm_amdgpu_wait(olm_amdgpu_t *gpu, command_t *command) {
  pthread_mutex_lock(&lock);
  wait_locked(command);
  ol_plugin_status_t status = check_loss(gpu);
  pthread_mutex_unlock(&lock);
  return status;
}

ol_plugin_status_t olm_amdgpu_query(olm_amdgpu_t *gpu, command_t *command, bool *done) {
  pthread_mutex_lock(&lock);
  if (is_pending(command)) {
    poll_gpu(gpu);
    settle();
  }
  ol_plugin_status_t status = is_pending(command) ? OL_ERRC_SUCCESS : check_loss(gpu);
  if (!status)
    *done = !is_pending(command);
  pthread_mutex_unlock(&lock);
  return status;
}

/* Does what can fail ahead of time, while there is a caller to tell. */
static ol_plugin_status_t prepare(const command_t *command) {
  ol_plugin_status_t status = check_loss(command->gpu);
  if (!status)
    status = start_watcher();
  if (!status && command->type->engine == OLM_AMDGPU_COMPUTE)
    status = olm_hsa_check("hsa_queue_create", olm_amdgpu_open_compute(command->gpu));
  return status;
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the caller's reference outlasts the command's own */
static ol_plugin_status_t begin(command_t *command, command_t *previous, command_t *awaited) {
  command->after[0] = retain(previous);
  command->after[1] = retain(awaited);
  retain(command);
  if (!command->type->start)
    return OL_ERRC_SUCCESS;
  poll_gpu(command->gpu);
  advance_all(); /* those that have waited go first */
  hsa_status_t status = advance(command);
  if (status && !command->step) {
    complete(command);
    return olm_hsa_check(command->type->name, status);
  }
  if (status)
    give_up(command, status);
  return OL_ERRC_SUCCESS;
}

ol_plugin_status_t olm_amdgpu_submit(olm_amdgpu_queue_t *queue, command_t *command,
                                     command_t *awaited) {
  pthread_mutex_lock(&lock);
  ol_plugin_status_t status = prepare(command);
  if (!status)
    status = begin(command, queue ? queue->last : NULL, awaited);
  settle();
  if (!status && queue) {
    release(queue->last);
    queue->last = retain(command);
  } else if (!status) {
    wait_locked(command);
    status = check_loss(command->gpu);
  }
  pthread_mutex_unlock(&lock);
  return status;
}

ol_plugin_status_t olm_amdgpu_submit_and_release(olm_amdgpu_queue_t *queue, command_t *command) {
  ol_plugin_status_t status = olm_amdgpu_submit(queue, command, NULL);
  olm_amdgpu_command_release(command);
  return status;
}

void olm_amdgpu_end_hold(command_t *hold) {
  pthread_mutex_lock(&lock);
  poll_gpu(hold->gpu);
  complete(hold);
  settle();
  pthread_mutex_unlock(&lock);
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */
