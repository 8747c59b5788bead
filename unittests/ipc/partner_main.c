/* The other process of the tests of sharing. It takes the orders of support/orders.h on its
 * standard input, and exits when that ends. */
#include "support/orders.h"

#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static ol_device_handle_t device, host;
static ol_mem_pool_handle_t host_pool;
static bool is_started, has_changed_user;
static atomic_size_t steps_left; /* 0: it is not to die */

static void step(void) {
  if (steps_left > 0 && --steps_left == 0)
    kill(getpid(), SIGKILL);
}

/* These two take the place of the C library's, for olmem. A message is two steps for its sender. */
__attribute__((visibility("default"))) ssize_t sendmsg(int fd, const struct msghdr *message,
                                                       int flags) {
  step();
  ssize_t sent = syscall(SYS_sendmsg, fd, message, flags);
  step();
  return sent;
}

__attribute__((visibility("default"))) ssize_t recvmsg(int fd, struct msghdr *message, int flags) {
  ssize_t received = syscall(SYS_recvmsg, fd, message, flags);
  if (received > 0)
    step();
  return received;
}

static bool note_device(ol_device_handle_t found, void *wanted) {
  ol_platform_handle_t platform = NULL;
  ol_platform_backend_t backend = OL_PLATFORM_BACKEND_UNKNOWN;
  olGetDeviceInfo(found, OL_DEVICE_INFO_PLATFORM, sizeof(void *), (void *)&platform);
  olGetPlatformInfo(platform, OL_PLATFORM_INFO_BACKEND, sizeof backend, &backend);
  if (backend == OL_PLATFORM_BACKEND_HOST)
    host = found;
  if (backend == *(const ol_platform_backend_t *)wanted && !device)
    device = found;
  return true;
}

static ol_result_t start(ol_platform_backend_t backend) {
  device = NULL;
  host_pool = NULL;
  ol_result_t error = olInit(NULL);
  is_started = !error;
  return error ? error : olIterateDevices(note_device, &backend);
}

static ol_result_t fill(void *address, const struct order *order) {
  return olMemFill(NULL, address, 1, &(uint8_t){(uint8_t)order->value}, order->size);
}

static ol_result_t allocate(const struct order *order, void **block) {
  if (order->kind == OL_ALLOC_TYPE_DEVICE)
    return olMemAlloc(device, order->kind, order->size, block);
  ol_mem_pool_desc_t description = {sizeof description, order->kind, OL_MEM_POOL_FLAG_SHAREABLE, 0};
  ol_result_t error = host_pool ? OL_SUCCESS : olCreateMemPool(device, &description, &host_pool);
  return error ? error : olMemPoolAlloc(host_pool, NULL, order->size, 0, block);
}

static ol_result_t export_new(const struct order *order, struct answer *answer) {
  ol_result_t error = allocate(order, (void **)&answer->address);
  if (!error && order->value)
    error = fill(answer->address, order);
  return error ? error : olMemExport(answer->address, &answer->handle);
}

static ol_result_t count_wrong_bytes(const struct order *order, size_t *count) {
  uint8_t *bytes = malloc(order->size);
  ol_result_t error = olMemcpy(NULL, bytes, host, order->address, device, order->size);
  bool all_right = !error && bytes[0] == order->value && !memcmp(bytes, bytes + 1, order->size - 1);
  for (size_t i = 0; !error && !all_right && i < order->size; i++)
    *count += bytes[i] != order->value;
  free(bytes);
  return error;
}

static ol_result_t stamp(struct order *order) {
  static char image[1 << 16];
  FILE *file = fopen(order->path, "rbe");
  if (!file)
    abort();
  size_t size = fread(image, 1, sizeof image, file);
  fclose(file);
  ol_program_handle_t program = NULL;
  ol_symbol_handle_t kernel = NULL;
  ol_result_t error = olCreateProgram(device, image, size, &program);
  if (!error)
    error = olGetSymbol(program, "stamp_words", OL_SYMBOL_KIND_KERNEL, &kernel);
  uint64_t words = order->size / sizeof(uint32_t);
  ol_kernel_launch_size_args_t shape = {1, {256, 1, 1}, {256, 1, 1}, 0};
  void *arguments[] = {(void *)&order->address, &words, &order->value};
  size_t sizes[] = {sizeof(void *), sizeof words, sizeof order->value};
  if (!error)
    error = olLaunchKernel(NULL, device, kernel, &shape, NULL, 3, arguments, sizes);
  return error ? error : olDestroyProgram(program);
}

static void leave_child(void) {
  if (fork() != 0)
    return;
  /* It waits for the hang-up without taking the orders, which are its parent's. */
  poll(&(struct pollfd){.fd = STDIN_FILENO}, 1, -1);
  _exit(EXIT_SUCCESS);
}

static void become(uid_t user, bool traceable) {
  has_changed_user = true;
  if (geteuid() != user && (setgroups(0, NULL) != 0 || setgid(user) != 0 || setuid(user) != 0))
    abort();
  prctl(PR_SET_DUMPABLE, traceable);
}

static ol_result_t obey(struct order *order, struct answer *answer) {
  switch (order->verb) {
  case START:
    return start((ol_platform_backend_t)order->value);
  case EXPORT:
    return export_new(order, answer);
  case IMPORT:
    return olMemImport(device, &order->handle, (void **)&answer->address);
  case FILL:
    return fill(order->address, order);
  case READ:
    return count_wrong_bytes(order, &answer->count);
  case STAMP:
    return stamp(order);
  case FREE:
    return olMemFree(order->address);
  case LIMIT:
    return olMemSetLimit(device, OL_ALLOC_TYPE_DEVICE, order->size);
  case COUNT: {
    ol_mem_stats_t stats = {.Size = sizeof stats};
    ol_result_t error = olMemTrim(device, OL_ALLOC_TYPE_DEVICE, 0);
    error = error ? error : olMemGetStats(device, OL_ALLOC_TYPE_DEVICE, &stats);
    answer->count = stats.WithheldBytes;
    return error;
  }
  case RESET:
    return olResetDevice(device);
  case SHUT_DOWN:
    is_started = false;
    return olShutDown();
  case FORK:
    leave_child();
    break;
  case BECOME:
    become((uid_t)order->size, order->value);
    break;
  case DIE_AT:
    steps_left = order->size;
    break;
  }
  return OL_SUCCESS;
}

int main(void) {
  struct order order;
  while (recv(STDIN_FILENO, &order, sizeof order, 0) == sizeof order) {
    struct answer answer = {0};
    ol_result_t error = obey(&order, &answer);
    answer.code = error ? error->Code : OL_ERRC_SUCCESS;
    snprintf(answer.details, sizeof answer.details, "%s", error ? error->Details : "");
    send(STDIN_FILENO, &answer, sizeof answer, MSG_NOSIGNAL);
  }
  steps_left = 0;
  int status = is_started && olShutDown() ? EXIT_FAILURE : EXIT_SUCCESS;
  /* The leak checker would need to trace this process. */
  if (has_changed_user)
    _exit(status);
  return status;
}
