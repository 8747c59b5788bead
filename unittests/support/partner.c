#include "partner.h"

#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static int reap(struct partner *partner) {
  int status = 0;
  assert_int_equal(waitpid(partner->process, &status, 0), partner->process);
  partner->process = 0;
  return status;
}

static void end(void *argument) {
  struct partner *partner = argument;
  /* Before it can exit: SIGCONT would cancel the stop that LeakSanitizer then waits for. */
  if (partner->process)
    partner_resume(partner);
  close(partner->socket);
  if (partner->process)
    assert_int_equal(reap(partner), 0);
}

struct partner *partner_start(ol_device_handle_t device) {
  int sockets[2];
  assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets), 0);
  struct partner *partner = test_buffer(sizeof *partner);
  partner->socket = sockets[0];
  /* In a cross build, EMULATOR is the words of its command, each with a comma. */
  char *arguments[] = {EMULATOR(char *) test_build_path("tests/partner"), NULL};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, sockets[1], STDIN_FILENO);
  int failure = posix_spawnp(&partner->process, arguments[0], &actions, NULL, arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  close(sockets[1]);
  assert_int_equal(failure, 0);
  test_defer(end, partner);
  partner_do(partner, START, .value = backend_of(device));
  return partner;
}

void partner_kill(struct partner *partner) {
  assert_true(partner->process > 0);
  kill(partner->process, SIGKILL);
  reap(partner);
}

void partner_pause(struct partner *partner) {
  assert_true(partner->process > 0);
  kill(partner->process, SIGSTOP);
  assert_int_equal(waitpid(partner->process, &(int){0}, WUNTRACED), partner->process);
}

void partner_resume(struct partner *partner) {
  assert_true(partner->process > 0);
  kill(partner->process, SIGCONT);
}

struct answer partner_ask(struct partner *partner, struct order order) {
  struct answer answer;
  if (send(partner->socket, &order, sizeof order, MSG_NOSIGNAL) == sizeof order &&
      recv(partner->socket, &answer, sizeof answer, 0) == sizeof answer)
    return answer;
  return (struct answer){.code = PARTNER_DIED, .details = "it has died"};
}

struct answer expect_answer(struct answer answer, ol_errc_t code, const char *file, int line) {
  if (answer.code != code)
    test_fail_at(file, line, "the partner gave code %d, not %d: %s", answer.code, code,
                 answer.details);
  return answer;
}

char *partner_import(struct partner *partner, ol_mem_ipc_handle_t handle) {
  return partner_do(partner, IMPORT, .handle = handle).address;
}

ol_mem_ipc_handle_t must_export(const void *block) {
  ol_mem_ipc_handle_t handle;
  assert_ok(olMemExport(block, &handle));
  return handle;
}

char *must_import(ol_device_handle_t device, ol_mem_ipc_handle_t handle) {
  void *block = NULL;
  assert_ok(olMemImport(device, &handle, &block));
  assert_non_null(block);
  return block;
}

void skip_unless_gpu(const struct fixture *f) {
  if (f->device == f->host)
    skip_because("the host backend shares memory only from a shareable pool");
}

uint64_t withheld_bytes(ol_device_handle_t device) {
  assert_ok(olMemTrim(device, DEVICE, 0));
  return stats_of(device, DEVICE).WithheldBytes;
}
