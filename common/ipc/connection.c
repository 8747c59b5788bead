#include "ipc/connection.h"

#include "base/descriptor.h"
#include "base/hash_table.h"
#include "base/lock.h"
#include "base/settings.h"
#include "base/system.h"

#include <errno.h>
#include <poll.h>

enum { RETRY_MILLISECONDS = 100 };

struct olm_connection {
  olm_hash_entry_t entry; /* table_lock; by the first half of the name */
  size_t references;      /* table_lock */
  uint64_t server[2];

  olm_mutex_t fetch_lock;
  olm_descriptor_t socket; /* fetch_lock, and constant once it is connected */
  atomic_bool connected;   /* release, acquire */
};

static olm_mutex_t table_lock = OLM_MUTEX_INIT(OLM_RANK_LEAF);
static olm_hash_table_t connections; /* table_lock */
static uint64_t last_hold;           /* table_lock */

static olm_connection_t *find_or_add(const uint64_t server[2]) {
  olm_hash_entry_t *entry = olm_hash_find(&connections, server[0]);
  while (entry && ((olm_connection_t *)entry)->server[1] != server[1])
    entry = olm_hash_find_next(entry);
  olm_connection_t *connection = (olm_connection_t *)entry;
  if (!connection && (connection = olm_calloc(1, sizeof *connection))) {
    *connection = (olm_connection_t){.server = {server[0], server[1]},
                                     .fetch_lock = OLM_MUTEX_INIT(OLM_RANK_IPC_FETCH)};
    olm_hash_insert(&connections, &connection->entry, server[0]);
  }
  return connection;
}

olm_connection_t *olm_connection_open(const olm_ipc_handle_t *handle, uint64_t *hold) {
  olm_mutex_lock(&table_lock);
  olm_connection_t *connection = find_or_add(handle->server);
  if (connection)
    connection->references++;
  *hold = ++last_hold;
  olm_mutex_unlock(&table_lock);
  return connection;
}

void olm_connection_close(olm_connection_t *connection) {
  olm_mutex_lock(&table_lock);
  bool is_last = --connection->references == 0;
  if (is_last)
    olm_hash_remove(&connections, &connection->entry);
  olm_mutex_unlock(&table_lock);
  if (is_last) {
    olm_descriptor_close(&connection->socket);
    olm_free(connection);
  }
}

void olm_connection_lock(olm_connection_t *connection) {
  olm_mutex_lock(&connection->fetch_lock);
}

void olm_connection_unlock(olm_connection_t *connection) {
  olm_mutex_unlock(&connection->fetch_lock);
}

static int64_t deadline_from_now(void) {
  double seconds = olm_settings.ipc_timeout;
  return seconds > 0 ? olm_milliseconds_now() + (int64_t)(seconds * 1000) : INT64_MAX;
}

/* Waits a little for the socket, or with -1 just waits. False once the deadline has passed. */
static bool pause_for(int socket, short events, int64_t deadline) {
  if (olm_milliseconds_now() > deadline)
    return false;
  poll(&(struct pollfd){.fd = socket, .events = events}, 1, RETRY_MILLISECONDS);
  return true;
}

static ol_result_t error_for(int failure) {
  if (failure == EAGAIN)
    return olm_error(OL_ERRC_HOST_IO, "the exporter has not answered in %g s (OLMEM_IPC_TIMEOUT)",
                     olm_settings.ipc_timeout);
  if (failure == EPIPE || failure == ECONNREFUSED || failure == ENOENT)
    return olm_error(OL_ERRC_NOT_FOUND, "the handle's exporter is not there: it has ended or shut "
                                        "down, or is on another machine or network namespace");
  return olm_ipc_system_error(failure, "fetch memory from the exporter");
}

/* The secret goes only to a process of the same user. Anyone can take a name that is free. */
static ol_result_t connect_to_exporter(olm_connection_t *connection, int64_t deadline) {
  if (!OLM_DESCRIPTOR_OPEN(&connection->socket,
                           socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)))
    return error_for(errno);
  int socket = connection->socket.number;
  struct sockaddr_un address;
  socklen_t length = olm_ipc_address_of(connection->server, &address);
  int failure;
  do
    failure = connect(socket, (struct sockaddr *)&address, length) == 0 ? 0 : errno;
  while (failure == EAGAIN && pause_for(-1, 0, deadline));

  pid_t process;
  if (!failure && olm_ipc_is_same_user(socket, &process)) {
    OLM_STORE_RELEASE(connection->connected, true);
    return OL_SUCCESS;
  }
  olm_descriptor_close(&connection->socket);
  return failure
             ? error_for(failure)
             : olm_error(OL_ERRC_INVALID_ARGUMENT, "the handle's exporter runs as another user");
}

/* Replies to fetches that were given up on may come first. */
static int await_reply(int socket, uint64_t hold, int64_t deadline, olm_ipc_reply_t *reply,
                       olm_ipc_files_t *files) {
  for (;;) {
    int failure = olm_ipc_receive(socket, reply, sizeof *reply, files);
    if (failure == EAGAIN && pause_for(socket, POLLIN, deadline))
      continue;
    if (failure || reply->hold == hold)
      return failure;
    olm_ipc_files_close(files);
  }
}

ol_result_t olm_connection_fetch(olm_connection_t *connection, const olm_ipc_request_t *request,
                                 olm_ipc_reply_t *reply, olm_ipc_files_t *files) {
  OLM_ASSERT_HELD(&connection->fetch_lock);
  int64_t deadline = deadline_from_now();
  ol_result_t error = OLM_LOAD_RELAXED(connection->connected)
                          ? OL_SUCCESS
                          : connect_to_exporter(connection, deadline);
  if (error)
    return error;
  int socket = connection->socket.number;
  int failure;
  do
    failure = olm_ipc_send(socket, request, sizeof *request, NULL);
  while (failure == EAGAIN && pause_for(socket, POLLOUT, deadline));
  if (!failure)
    failure = await_reply(socket, request->hold, deadline, reply, files);
  if (failure)
    return error_for(failure);
  reply->text[sizeof reply->text - 1] = '\0';
  return reply->code ? olm_error((ol_errc_t)reply->code, "the exporter says: %s", reply->text)
                     : OL_SUCCESS;
}

bool olm_connection_release(olm_connection_t *connection, uint64_t hold) {
  if (!OLM_LOAD_ACQUIRE(connection->connected))
    return true;
  olm_ipc_request_t request = {.verb = OLM_IPC_RELEASE, .hold = hold};
  int failure = olm_ipc_send(connection->socket.number, &request, sizeof request, NULL);
  return !failure || failure == EPIPE;
}
