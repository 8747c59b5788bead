#include "devices.h"

#include "../backend.h"
#include "mig.h"
#include "next.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <strings.h>
#include <sys/utsname.h>

#define MAX_DEVICES 256
#define MAX_UID 256
#define OMP_INITIAL_DEVICE (-1)

/* Written once, under `started`. */
static pthread_once_t started = PTHREAD_ONCE_INIT;
static ol_result_t start_error;
static ol_device_handle_t host;

/* An offload device keeps its number. `known` is released after `device`, which is relaxed. */
static struct match {
  atomic_bool known;
  _Atomic(ol_device_handle_t) device;
} matches[MAX_DEVICES];

bool olm_device_is_cpu(ol_device_handle_t device) {
  return olm_backend_of(device) == OL_PLATFORM_BACKEND_HOST;
}

static bool note_host(ol_device_handle_t device, void *unused) {
  (void)unused;
  if (olm_device_is_cpu(device))
    host = device;
  return true;
}

static void start(void) {
  start_error = olInit(NULL);
  if (!start_error)
    start_error = olIterateDevices(note_host, NULL);
}

/* libomptarget's identifiers are the name of its plugin, a dash, and the vendor's identifier. Gives
 * the last part, or null for another plugin. */
static const char *vendor_part(const char *uid, const char *plugin) {
  size_t length = strlen(plugin);
  return strncasecmp(uid, plugin, length) == 0 && uid[length] == '-' ? uid + length + 1 : NULL;
}

/* libomptarget gives a CUDA device's UUID as bare digits. It reads the bytes as a string, so they
 * stop at a zero byte, or else may run on past the end. */
static bool is_same_uuid(const char *ours, const char *digits) {
  for (; *ours; ours++) {
    if (*ours == '-')
      continue;
    if (!*digits)
      return strncmp(ours, "00", 2) == 0;
    if (*ours != *digits++)
      return false;
  }
  return true;
}

static bool is_instance_of(const char *ours, const char *digits) {
  char whole[OLM_UUID_DIGITS + 1];
  char instance[OLM_UUID_DIGITS + 1];
  for (int ordinal = 0; olm_mig_identify(ordinal, whole, instance); ordinal++)
    if (is_same_uuid(ours, instance))
      return is_same_uuid(whole, digits);
  return false;
}

/* Level Zero devices never match: their memory belongs to a context, and libomptarget has its own.
 */
static bool has_uid(ol_device_handle_t device, const char *uid) {
  char ours[MAX_UID];
  if (olGetDeviceInfo(device, OL_DEVICE_INFO_UID, sizeof ours, ours))
    return false;
  ol_platform_backend_t backend = olm_backend_of(device);
  if (backend == OL_PLATFORM_BACKEND_CUDA) {
    const char *digits = vendor_part(uid, "cuda");
    const char *uuid = vendor_part(ours, "GPU");
    return digits && uuid && (is_same_uuid(uuid, digits) || is_instance_of(uuid, digits));
  }
  const char *theirs = backend == OL_PLATFORM_BACKEND_AMDGPU ? vendor_part(uid, "amdgpu") : NULL;
  return theirs && strcmp(ours, theirs) == 0;
}

typedef struct search {
  const char *uid;
  ol_device_handle_t device;
  unsigned hits;
} search_t;

static bool note_hit(ol_device_handle_t device, void *data) {
  search_t *search = data;
  if (has_uid(device, search->uid)) {
    search->device = device;
    search->hits++;
  }
  return true;
}

/* The two libraries may see different devices, in different orders, so numbers say nothing. */
static ol_device_handle_t find_offload_device(int number) {
  static olm_next_t get_uid = {.name = "omp_get_uid_from_device"};
  const char *(*uid_of)(int) = (const char *(*)(int))olm_next_find(&get_uid);
  search_t search = {.uid = uid_of ? uid_of(number) : NULL};
  if (!search.uid)
    return NULL;
  struct utsname system;
  if (uname(&system) == 0 && vendor_part(search.uid, system.machine))
    return host;
  olIterateDevices(note_hit, &search);
  return search.hits == 1 ? search.device : NULL;
}

ol_result_t olm_device_match(int number, ol_device_handle_t *device) {
  static olm_next_t get_count = {.name = "omp_get_num_devices"};
  *device = NULL;
  pthread_once(&started, start);
  if (start_error)
    return start_error;
  struct match *match = number >= 0 && number < MAX_DEVICES ? &matches[number] : NULL;
  if (match && atomic_load_explicit(&match->known, memory_order_acquire)) {
    *device = atomic_load_explicit(&match->device, memory_order_relaxed);
    return OL_SUCCESS;
  }

  /* The initial device comes last, so its number grows when a module brings more devices. */
  int (*count_devices)(void) = (int (*)(void))olm_next_find(&get_count);
  int count = count_devices ? count_devices() : 0;
  if (number == count || number == OMP_INITIAL_DEVICE) {
    *device = host;
  } else if (match && number < count) {
    *device = find_offload_device(number);
    atomic_store_explicit(&match->device, *device, memory_order_relaxed);
    atomic_store_explicit(&match->known, true, memory_order_release);
  }
  return OL_SUCCESS;
}
