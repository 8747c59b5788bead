#include "bench/worker.h"

#include "bench/harness.h"

#include <errno.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct reply {
  bench_outcome_t outcome;
  double values[BENCH_MAX_FIGURES];
  olm_listed_device_t device;
  char problem[OLM_PROBLEM_SIZE];
} reply_t;

typedef void service_t(const bench_t *bench, size_t column, int socket);

static bool receive(int socket, void *message, size_t size) {
  return recv(socket, message, size, MSG_WAITALL) == (ssize_t)size;
}

/* ---- The child ---- */

static void send_reply(int socket, reply_t *reply) {
  (void)snprintf(reply->problem, sizeof reply->problem, "%s", olm_problem());
  (void)send(socket, reply, sizeof *reply, MSG_NOSIGNAL);
}

static void describe_device(const bench_t *bench, size_t column, int socket) {
  (void)column;
  reply_t reply = {.outcome = BENCH_MEASURED};
  alarm(bench->row_seconds);
  if (!olm_devices_open(bench->device, &reply.device))
    reply.outcome = BENCH_ABSENT;
  send_reply(socket, &reply);
}

/* A row's setting holds until the next row, and then the user's own returns. */
static void apply_setting(const bench_row_t *row) {
  static const char *changed;
  static char *users_value;
  if (changed && users_value)
    setenv(changed, users_value, 1);
  else if (changed)
    unsetenv(changed);
  free(users_value);
  changed = row->setting;
  const char *value = changed ? getenv(changed) : NULL;
  users_value = value ? strdup(value) : NULL;
  if (changed)
    setenv(changed, row->value, 1);
}

/* Cores differ in their distance from the device and in their neighbours, so every cell starts on
 * the same one. It is not bound there, as its threads would be too. */
static void move_to_last_core(void) {
  cpu_set_t allowed;
  cpu_set_t last;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
    return;
  size_t core = CPU_SETSIZE - 1;
  while (!CPU_ISSET(core, &allowed))
    core--;
  CPU_ZERO(&last);
  CPU_SET(core, &last);
  (void)sched_setaffinity(0, sizeof last, &last);
  (void)sched_setaffinity(0, sizeof allowed, &allowed);
}

static bench_outcome_t run_cell(const bench_t *bench, bench_context_t *context,
                                const bench_row_t *row, double *values) {
  apply_setting(row);
  if ((!context->peer && !bench_column_load(context, bench->module_folder)) ||
      !context->peer->open(&context->target))
    return BENCH_ABSENT;
  for (size_t figure = 0; figure < BENCH_MAX_FIGURES; figure++)
    values[figure] = NAN;
  move_to_last_core();
  if (!row->workload->run(context, row, values))
    return BENCH_FAILED;
  bench_peer_close(context);
  return BENCH_MEASURED;
}

static void run_cells(const bench_t *bench, size_t column, int socket) {
  const olm_listed_device_t *found = &bench->found;
  char device[sizeof found->plugin + 16];
  (void)snprintf(device, sizeof device, "%s:%u", found->plugin, found->ordinal);
  bench_context_t context = {
      .target = {device, strcmp(found->plugin, "cuda") == 0, (int)found->ordinal, olm_fail},
      .column = &bench_columns[column],
      .sample_ns = bench->sample_ns};
  reply_t reply = {.outcome = BENCH_MEASURED};
  for (size_t row; reply.outcome == BENCH_MEASURED && receive(socket, &row, sizeof row);) {
    alarm(bench->row_seconds);
    reply.outcome = run_cell(bench, &context, &bench->rows[row], reply.values);
    alarm(0);
    send_reply(socket, &reply);
  }
}

/* ---- The parent ---- */

static bool start(bench_worker_t *worker, const bench_t *bench, size_t column, service_t *service) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return olm_fail("cannot make a socket: %s", strerror(errno));
  (void)fflush(NULL);
  pid_t pid = fork();
  if (pid == 0) {
    close(ends[0]);
    service(bench, column, ends[1]);
    _exit(EXIT_SUCCESS);
  }
  if (pid < 0) {
    olm_fail("cannot run a process: %s", strerror(errno));
    close(ends[0]);
  } else {
    *worker = (bench_worker_t){pid, ends[0]};
  }
  close(ends[1]);
  return pid > 0;
}

/* Later workers have copies of the socket, so closing it would not be enough. */
static int reap(bench_worker_t *worker) {
  int status = 0;
  shutdown(worker->socket, SHUT_RDWR);
  close(worker->socket);
  waitpid(worker->pid, &status, 0);
  worker->pid = 0;
  return status;
}

void bench_worker_stop(bench_worker_t *worker) {
  if (worker->pid)
    reap(worker);
}

static bench_outcome_t await_reply(bench_worker_t *worker, const bench_t *bench, reply_t *reply) {
  if (receive(worker->socket, reply, sizeof *reply)) {
    if (reply->outcome != BENCH_MEASURED) {
      reap(worker);
      olm_fail("%s", reply->problem);
    }
    return reply->outcome;
  }
  int status = reap(worker);
  if (!WIFSIGNALED(status))
    olm_fail("exited with status %d", WEXITSTATUS(status));
  else if (WTERMSIG(status) == SIGALRM)
    olm_fail("took over %u s", bench->row_seconds);
  else
    olm_fail("crashed: %s", strsignal(WTERMSIG(status)));
  return BENCH_FAILED;
}

bool bench_probe_device(bench_t *bench) {
  bench_worker_t worker = {0};
  reply_t reply;
  if (!start(&worker, bench, 0, describe_device))
    return false;
  bench_outcome_t outcome = await_reply(&worker, bench, &reply);
  bench_worker_stop(&worker);
  if (outcome == BENCH_FAILED)
    return olm_fail("looking for the device: %s", olm_problem());
  bench->found = reply.device;
  return outcome == BENCH_MEASURED;
}

bench_outcome_t bench_worker_run(bench_worker_t *worker, const bench_t *bench, size_t column,
                                 size_t row, double values[BENCH_MAX_FIGURES]) {
  reply_t reply;
  bench_outcome_t outcome = BENCH_ABSENT;
  /* A peer that cannot be opened a second time in its process gets a new one. */
  for (bool is_new = false; outcome == BENCH_ABSENT && !is_new;) {
    is_new = !worker->pid;
    if (is_new && !start(worker, bench, column, run_cells))
      return BENCH_FAILED;
    (void)send(worker->socket, &row, sizeof row, MSG_NOSIGNAL);
    outcome = await_reply(worker, bench, &reply);
  }
  if (outcome == BENCH_MEASURED)
    memcpy(values, reply.values, sizeof reply.values);
  return outcome;
}
