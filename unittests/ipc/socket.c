/* Who gets in at this process's own socket, and what a lack of file descriptors does. */
#include "ipc/protocol.h"
#include "sim/simulator.h"
#include "support/child.h"
#include "support/partner.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static olm_ipc_request_t request;

static int connect_to_own_server(void) {
  struct sockaddr_un address;
  socklen_t length = olm_ipc_address_of(request.handle.server, &address);
  int connection = socket(AF_UNIX, SOCK_SEQPACKET, 0);
  return connect(connection, (struct sockaddr *)&address, length) == 0 ? connection : -1;
}

/* Sends `size` bytes of a true request, and gives what came of it. */
static int ask_own_server(size_t size) {
  int connection = connect_to_own_server();
  olm_ipc_reply_t reply;
  int failure = olm_ipc_send(connection, &request, size, NULL);
  poll(&(struct pollfd){.fd = connection, .events = POLLIN}, 1, -1);
  olm_ipc_files_t files = {0};
  failure = failure ? failure : olm_ipc_receive(connection, &reply, sizeof reply, &files);
  olm_ipc_files_close(&files);
  close(connection);
  return failure;
}

static void *export_for_request(const struct fixture *f) {
  void *block = must_alloc(f->device, DEVICE, 64);
  ol_mem_ipc_handle_t handle = must_export(block);
  request = (olm_ipc_request_t){.verb = OLM_IPC_FETCH, .hold = 1};
  memcpy(&request.handle, &handle, sizeof handle);
  return block;
}

static bool is_turned_away_as_nobody(void) {
  return setuid(NOBODY) == 0 && ask_own_server(sizeof request) == EPIPE;
}

TEST(another_user_is_refused_with_a_true_handle) {
  if (geteuid() != 0)
    skip_because("only root can play two users");
  const struct fixture *f = sim_open();
  void *block = export_for_request(f);
  assert_child_succeeds(is_turned_away_as_nobody);

  struct partner *partner = partner_start(f->device);
  partner_do(partner, BECOME, .size = NOBODY);
  assert_contains(
      partner_fails(partner, OL_ERRC_INVALID_ARGUMENT, IMPORT, .handle = must_export(block))
          .details,
      "another user");
  assert_ok(olMemFree(block));
}

TEST(a_short_message_ends_only_its_own_connection) {
  const struct fixture *f = sim_open();
  void *block = export_for_request(f);
  int silent = connect_to_own_server();
  assert_int_equal(ask_own_server(sizeof request - 1), EPIPE);
  assert_ok(olMemFree(must_import(f->device, must_export(block))));
  close(silent);
  assert_ok(olMemFree(block));
}

TEST(the_holds_of_a_process_that_hangs_up_and_lives_last_a_moment) {
  const struct fixture *f = sim_open();
  void *block = export_for_request(f);
  assert_int_equal(ask_own_server(sizeof request), 0);
  assert_ok(olMemFree(block));
  assert_int_equal(withheld_bytes(f->device), 64);
  while (stats_of(f->device, DEVICE).WithheldBytes > 0)
    sleep_ms(10);
}

static size_t count_descriptors(void) {
  DIR *folder = opendir("/proc/self/fd");
  assert_non_null(folder);
  size_t count = 0;
  while (readdir(folder))
    count++;
  closedir(folder);
  return count;
}

static struct rlimit usual_limit;

static void restore_limit(void *unused) {
  (void)unused;
  setrlimit(RLIMIT_NOFILE, &usual_limit);
}

static void leave_descriptors(rlim_t count) {
  int lowest_free = dup(STDERR_FILENO);
  close(lowest_free);
  struct rlimit limit = {(rlim_t)lowest_free + count, usual_limit.rlim_max};
  assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

TEST(running_out_of_descriptors_is_an_error_that_passes) {
  test_setenv("OLMEM_IPC_TIMEOUT", "2");
  const struct fixture *f = sim_open();
  struct partner *partner = partner_start(f->device);
  struct answer exported = partner_export(partner, DEVICE, 3 * MIB, 1);
  void *own = must_alloc(f->device, DEVICE, 64);
  size_t before = count_descriptors();
  getrlimit(RLIMIT_NOFILE, &usual_limit);
  test_defer(restore_limit, NULL);

  void *block = NULL;
  ol_mem_ipc_handle_t handle;
  for (rlim_t left = 0; left < 2; left++) {
    leave_descriptors(left);
    assert_error(olMemImport(f->device, &exported.handle, &block), OL_ERRC_OUT_OF_RESOURCES);
    assert_error(olMemExport(own, &handle), OL_ERRC_OUT_OF_RESOURCES);
    restore_limit(NULL);
  }
  assert_ok(olMemFree(must_import(f->device, exported.handle)));
  assert_int_equal(count_descriptors(), before);

  handle = must_export(own);
  leave_descriptors(0);
  partner_fails(partner, OL_ERRC_HOST_IO, IMPORT, .handle = handle);
  restore_limit(NULL);
  partner_import(partner, handle);
  assert_ok(olMemFree(own));
}
