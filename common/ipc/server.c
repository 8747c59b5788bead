#include "ipc/server.h"

#include "base/descriptor.h"
#include "base/hash_table.h"
#include "base/lock.h"
#include "base/system.h"
#include "ipc/exports.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* A dying process closes its sockets before the driver has stopped its kernels. So its holds last
 * until it is gone, or for at least one second and at most two. */
enum { GRACE_SECONDS = 2 };
enum { TICK_NANOSECONDS = 10000000, MAX_EVENTS = 64 };

typedef struct hold {
  olm_hash_entry_t entry; /* by the importer's number for it */
  olm_export_t *export;
} hold_t;

typedef struct importer {
  LIST_ENTRY(importer) link;
  olm_descriptor_t socket;
  pid_t process;
  int64_t grace_ends; /* once it has hung up */
  olm_hash_table_t holds;
} importer_t;

typedef LIST_HEAD(, importer) importer_list_t;

/* Held while a request is answered, driver calls included. It guards all of `server`. */
static olm_mutex_t lock = OLM_MUTEX_INIT(OLM_RANK_IPC_SERVER);
static atomic_bool started; /* written under the lock; release, acquire */
static struct server {
  uint64_t name[2];
  olm_descriptor_t listener, timer, events;
  pthread_t thread;
  bool stopping;
  bool listening; /* not while the process is out of file descriptors or memory */
  importer_list_t connected, departed;
  importer_t *spare; /* or null; so that one importer at least can be told of a lack of memory */
} server;

static bool watch(olm_descriptor_t *descriptor, void *owner) {
  struct epoll_event event = {.events = EPOLLIN, .data.ptr = owner};
  return epoll_ctl(server.events.number, EPOLL_CTL_ADD, descriptor->number, &event) == 0;
}

static void unwatch(const olm_descriptor_t *descriptor) {
  epoll_ctl(server.events.number, EPOLL_CTL_DEL, descriptor->number, NULL);
}

/* Wakes the thread after so long, or with 0 never. */
static void set_timer(long nanoseconds) {
  timerfd_settime(server.timer.number, 0, &(struct itimerspec){.it_value.tv_nsec = nanoseconds},
                  NULL);
}

/* ---- Holds ---- */

static ol_result_t take_hold(importer_t *importer, const olm_ipc_request_t *request,
                             hold_t **taken) {
  hold_t *hold = olm_calloc(1, sizeof *hold);
  if (!hold)
    return olm_error_no_host_memory();
  hold->export = olm_export_hold(&request->handle);
  if (!hold->export) {
    olm_free(hold);
    return olm_error(OL_ERRC_NOT_FOUND, "it has no such block: the handle is stale or made up");
  }
  olm_hash_insert(&importer->holds, &hold->entry, request->hold);
  *taken = hold;
  return OL_SUCCESS;
}

static void drop_hold(importer_t *importer, hold_t *hold) {
  olm_hash_remove(&importer->holds, &hold->entry);
  olm_export_release(hold->export);
  olm_free(hold);
}

/* ---- Requests ---- */

/* It never hangs up, since the importer may be using other blocks. */
static void answer_fetch(importer_t *importer, const olm_ipc_request_t *request, hold_t *hold) {
  olm_ipc_reply_t reply = {.hold = request->hold};
  olm_ipc_files_t files = {0};
  ol_result_t error = hold ? OL_SUCCESS : take_hold(importer, request, &hold);
  const olm_pieces_t *pieces = hold ? olm_export_pieces(hold->export) : NULL;
  if (!error)
    error = pieces ? olm_pieces_export(pieces, request->fetched, &reply, &files)
                   : olm_error(OL_ERRC_NOT_FOUND, "the block's device was reset");
  int failure = error ? 0 : olm_ipc_send(importer->socket.number, &reply, sizeof reply, &files);
  olm_ipc_files_close(&files);
  if (failure)
    error = olm_ipc_system_error(failure, "send the memory");
  if (!error)
    return;
  reply = (olm_ipc_reply_t){.hold = request->hold, .code = (uint64_t)error->Code};
  (void)snprintf(reply.text, sizeof reply.text, "%s", error->Details);
  olm_ipc_send(importer->socket.number, &reply, sizeof reply, NULL);
}

static void hang_up(importer_t *importer) {
  unwatch(&importer->socket);
  olm_descriptor_close(&importer->socket);
  importer->grace_ends = olm_seconds_now() + GRACE_SECONDS;
  LIST_REMOVE(importer, link);
  LIST_INSERT_HEAD(&server.departed, importer, link);
}

/* A fetch ends its turn, so that a busy importer does not starve the others. But one that has hung
 * up is read to the end, so that a single turn learns of its death. */
static void serve(importer_t *importer, bool has_hung_up) {
  olm_ipc_request_t request;
  int failure;
  while (!(failure = olm_ipc_receive(importer->socket.number, &request, sizeof request, NULL))) {
    hold_t *hold = (hold_t *)olm_hash_find(&importer->holds, request.hold);
    if (request.verb == OLM_IPC_FETCH && !has_hung_up) {
      answer_fetch(importer, &request, hold);
      return;
    }
    if (request.verb != OLM_IPC_FETCH && hold)
      drop_hold(importer, hold);
  }
  if (failure == EPIPE)
    hang_up(importer);
}

/* ---- Importers ---- */

static void recycle(importer_t *importer) {
  olm_free(server.spare);
  *importer = (importer_t){0};
  server.spare = importer;
}

/* One that cannot be taken now stays in the queue. To hang up would tell it that we are gone. */
static void admit(void) {
  importer_t *importer = server.spare ? server.spare : olm_calloc(1, sizeof *importer);
  server.spare = importer;
  if (!importer || !OLM_DESCRIPTOR_OPEN(&importer->socket, accept4(server.listener.number, NULL,
                                                                   NULL, SOCK_CLOEXEC))) {
    server.listening = importer && (errno == EAGAIN || errno == ECONNABORTED);
    if (!server.listening)
      unwatch(&server.listener);
  } else if (olm_ipc_is_same_user(importer->socket.number, &importer->process) &&
             watch(&importer->socket, importer)) {
    LIST_INSERT_HEAD(&server.connected, importer, link);
    server.spare = NULL;
  } else {
    olm_descriptor_close(&importer->socket);
  }
}

static bool can_still_write(const importer_t *importer) {
  bool is_gone = importer->process > 0 && kill(importer->process, 0) != 0 && errno == ESRCH;
  return !is_gone && olm_seconds_now() < importer->grace_ends;
}

static void forget_departed(void) {
  for (importer_t *importer = LIST_FIRST(&server.departed), *next; importer; importer = next) {
    next = LIST_NEXT(importer, link);
    if (importer->holds.count > 0 && !server.stopping && can_still_write(importer))
      continue;
    while (importer->holds.oldest)
      drop_hold(importer, (hold_t *)importer->holds.oldest);
    LIST_REMOVE(importer, link);
    recycle(importer);
  }
}

/* Gives each socket that is ready one turn. Returns whether there may be more of them. */
static bool take_turns(void) {
  if (!server.listening)
    server.listening = watch(&server.listener, &server.listener);
  struct epoll_event events[MAX_EVENTS];
  int count = epoll_wait(server.events.number, events, MAX_EVENTS, 0);
  for (int i = 0; i < count; i++) {
    if (events[i].data.ptr == &server.listener)
      admit();
    else if (events[i].data.ptr != &server.timer)
      serve(events[i].data.ptr, events[i].events & EPOLLHUP);
  }
  forget_departed();
  set_timer(server.listening && LIST_EMPTY(&server.departed) ? 0 : TICK_NANOSECONDS);
  return count == MAX_EVENTS;
}

static void *run(void *unused) {
  olm_mutex_lock(&lock);
  struct pollfd any = {.fd = server.events.number, .events = POLLIN};
  while (!server.stopping) {
    take_turns();
    olm_mutex_unlock(&lock);
    poll(&any, 1, -1);
    olm_mutex_lock(&lock);
  }
  olm_mutex_unlock(&lock);
  return unused;
}

/* ---- Start and end ---- */

static void close_server(void) {
  olm_descriptor_close(&server.listener);
  olm_descriptor_close(&server.timer);
  olm_descriptor_close(&server.events);
  olm_free(server.spare);
  server = (struct server){0};
}

static ol_result_t open_server(void) {
  server.spare = olm_calloc(1, sizeof *server.spare);
  ol_result_t error =
      server.spare ? olm_ipc_random(server.name, sizeof server.name) : olm_error_no_host_memory();
  if (error)
    return error;
  struct sockaddr_un address;
  socklen_t length = olm_ipc_address_of(server.name, &address);
  if (!OLM_DESCRIPTOR_OPEN(&server.events, epoll_create1(EPOLL_CLOEXEC)) ||
      !OLM_DESCRIPTOR_OPEN(&server.timer, timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) ||
      !OLM_DESCRIPTOR_OPEN(&server.listener,
                           socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) ||
      bind(server.listener.number, (struct sockaddr *)&address, length) != 0 ||
      listen(server.listener.number, SOMAXCONN) != 0 || !watch(&server.timer, &server.timer))
    return olm_ipc_system_error(errno, "open a socket for importers");
  if (!olm_thread_start(&server.thread, run, NULL))
    return olm_error(OL_ERRC_OUT_OF_RESOURCES, "cannot start a thread for importers");
  return OL_SUCCESS;
}

ol_result_t olm_server_start(uint64_t name[2]) {
  ol_result_t error = OL_SUCCESS;
  if (!OLM_LOAD_ACQUIRE(started)) {
    olm_mutex_lock(&lock);
    error = OLM_LOAD_RELAXED(started) ? OL_SUCCESS : open_server();
    if (error)
      close_server();
    OLM_STORE_RELEASE(started, !error);
    olm_mutex_unlock(&lock);
  }
  if (!error) { /* the name is constant from here on */
    name[0] = server.name[0];
    name[1] = server.name[1];
  }
  return error;
}

void olm_server_catch_up(void) {
  if (!OLM_LOAD_ACQUIRE(started))
    return;
  olm_mutex_lock(&lock);
  for (size_t rounds = 0; take_turns() && rounds < SOMAXCONN / MAX_EVENTS;)
    rounds++;
  olm_mutex_unlock(&lock);
}

void olm_server_end_exports(const olm_device_t *device) {
  olm_mutex_lock(&lock);
  olm_exports_end(device);
  olm_mutex_unlock(&lock);
}

void olm_server_stop(void) {
  if (!OLM_LOAD_ACQUIRE(started))
    return;
  olm_mutex_lock(&lock);
  server.stopping = true;
  set_timer(1);
  olm_mutex_unlock(&lock);
  pthread_join(server.thread, NULL);

  olm_mutex_lock(&lock);
  while (!LIST_EMPTY(&server.connected))
    hang_up(LIST_FIRST(&server.connected));
  forget_departed();
  close_server();
  OLM_STORE_RELEASE(started, false);
  olm_mutex_unlock(&lock);
}
