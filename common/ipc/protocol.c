#include "ipc/protocol.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

typedef union control {
  struct cmsghdr header;
  char bytes[CMSG_SPACE(OLM_IPC_MAX_PIECES * sizeof(int))];
} control_t;

void olm_ipc_files_close(olm_ipc_files_t *files) {
  while (files->count > 0)
    close(files->numbers[--files->count]);
}

socklen_t olm_ipc_address_of(const uint64_t server[2], struct sockaddr_un *address) {
  *address = (struct sockaddr_un){.sun_family = AF_UNIX};
  int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1,
                        "olmem-%016" PRIx64 "%016" PRIx64, server[0], server[1]);
  return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

bool olm_ipc_is_same_user(int socket, pid_t *process) {
  struct ucred peer = {0};
  socklen_t size = sizeof peer;
  bool known = getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
  *process = peer.pid;
  return known && peer.uid == geteuid();
}

static int last_failure(void) {
  return errno == ECONNRESET || errno == ENOTCONN ? EPIPE : errno;
}

int olm_ipc_send(int socket, const void *message, size_t size, const olm_ipc_files_t *files) {
  struct iovec part = {(void *)message, size};
  struct msghdr header = {.msg_iov = &part, .msg_iovlen = 1};
  control_t control = {.bytes = {0}};
  if (files && files->count > 0) {
    size_t bytes = files->count * sizeof *files->numbers;
    header.msg_control = &control;
    header.msg_controllen = CMSG_SPACE(bytes);
    control.header.cmsg_len = CMSG_LEN(bytes);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), files->numbers, bytes);
  }
  return sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? last_failure() : 0;
}

int olm_ipc_receive(int socket, void *message, size_t size, olm_ipc_files_t *files) {
  struct iovec part = {message, size};
  control_t control;
  struct msghdr header = {.msg_iov = &part,
                          .msg_iovlen = 1,
                          .msg_control = files ? &control : NULL,
                          .msg_controllen = files ? sizeof control : 0};
  ssize_t length = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (length < 0)
    return last_failure();
  if (files && CMSG_FIRSTHDR(&header) && control.header.cmsg_type == SCM_RIGHTS) {
    files->count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof *files->numbers;
    memcpy(files->numbers, CMSG_DATA(&control.header), files->count * sizeof *files->numbers);
  }
  if ((size_t)length != size || header.msg_flags & MSG_TRUNC)
    return EPIPE;
  return header.msg_flags & MSG_CTRUNC ? EMFILE : 0;
}

ol_result_t olm_ipc_random(void *bytes, size_t size) {
  return getentropy(bytes, size) == 0 ? OL_SUCCESS
                                      : olm_ipc_system_error(errno, "get random bytes");
}

ol_result_t olm_ipc_system_error(int reason, const char *action) {
  bool is_shortage = reason == EMFILE || reason == ENFILE || reason == ENOMEM ||
                     reason == ENOBUFS || reason == ETOOMANYREFS;
  errno = reason;
  return olm_error(is_shortage ? OL_ERRC_OUT_OF_RESOURCES : OL_ERRC_HOST_IO, "cannot %s: %m",
                   action);
}
