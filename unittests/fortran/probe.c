/* What the Fortran programs cannot see or do for themselves. checks.f90 has the interfaces. */
#include <olmem/sim.h>

#include <stdio.h>
#include <stdlib.h>

static ol_device_handle_t device;
static ol_platform_backend_t backend;
static const ol_sim_t *sim;
static int64_t last_made_up;

static void require(bool condition, const char *what) {
  if (!condition) {
    fprintf(stderr, "probe: %s failed\n", what);
    exit(EXIT_FAILURE);
  }
}
#define MUST(call) require(!(call), #call)

static bool take_first(ol_device_handle_t first, void *unused) {
  (void)unused;
  device = first;
  return false;
}

static void start(void) {
  if (device)
    return;
  ol_platform_handle_t platform = NULL;
  char name[256];
  MUST(olInit(NULL));
  MUST(olIterateDevices(take_first, NULL));
  MUST(olGetDeviceInfo(device, OL_DEVICE_INFO_PLATFORM, sizeof(void *), &platform));
  MUST(olGetPlatformInfo(platform, OL_PLATFORM_INFO_BACKEND, sizeof backend, &backend));
  MUST(olGetDeviceInfo(device, OL_DEVICE_INFO_PRODUCT_NAME, sizeof name, name));
  printf("Device: %s\n", name);
  sim = olSimOpen("sim");
}

static ol_mem_stats_t stats_of(int kind) {
  start();
  ol_mem_stats_t stats = {.Size = sizeof stats};
  MUST(olMemGetStats(device, (ol_alloc_type_t)kind, &stats));
  return stats;
}

int64_t live_bytes(int kind) {
  return (int64_t)stats_of(kind).LiveBytes;
}

int64_t reserved_bytes(int kind) {
  return (int64_t)stats_of(kind).ReservedBytes;
}

void set_limit(int kind, int64_t bytes) {
  start();
  MUST(olMemSetLimit(device, (ol_alloc_type_t)kind, (size_t)bytes));
}

/* Streams are made as a program would make them, behind olmem's back. */

static void *cuda_function(const char *name) {
  static void *driver;
  if (!driver)
    driver = dlopen("libcuda.so.1", RTLD_NOW);
  void *function = driver ? dlsym(driver, name) : NULL;
  require(function, name);
  return function;
}

/* As cudaSetDevice does. False if the devices are not CUDA's. */
bool set_device_from_c(int ordinal) {
  start();
  if (backend != OL_PLATFORM_BACKEND_CUDA)
    return false;
  void *context = NULL;
  MUST(((int (*)(unsigned))cuda_function("cuInit"))(0));
  MUST(((int (*)(void **, int))cuda_function("cuDevicePrimaryCtxRetain"))(&context, ordinal));
  MUST(((int (*)(void *))cuda_function("cuCtxSetCurrent"))(context));
  return true;
}

static void *create_cuda_stream(void) {
  enum { NON_BLOCKING = 1 };
  void *stream = NULL;
  set_device_from_c(0);
  MUST(((int (*)(void **, unsigned))cuda_function("cuStreamCreate"))(&stream, NON_BLOCKING));
  printf("cuStreamCreate gave %p\n", stream);
  return stream;
}

int64_t create_stream(void) {
  start();
  void *stream = NULL;
  if (backend == OL_PLATFORM_BACKEND_CUDA)
    stream = create_cuda_stream();
  else if (backend == OL_PLATFORM_BACKEND_UNKNOWN)
    MUST(!sim->CreateStream(0, &stream));
  return stream ? (intptr_t)stream : ++last_made_up;
}

void destroy_stream(int64_t stream) {
  if (backend == OL_PLATFORM_BACKEND_CUDA)
    MUST(((int (*)(void *))cuda_function("cuStreamDestroy_v2"))((void *)stream));
  else if (backend == OL_PLATFORM_BACKEND_UNKNOWN)
    MUST(!sim->DestroyStream((void *)stream));
}

/* Stands for a kernel launch. With OLMEM_SIM_ON_DEMAND it runs only once something waits for it. */
void launch_write(int64_t stream, void *address, int value, int64_t size) {
  if (backend == OL_PLATFORM_BACKEND_CUDA) {
    int (*write)(void *, unsigned char, size_t, void *) = cuda_function("cuMemsetD8Async");
    MUST(write(address, (unsigned char)value, (size_t)size, (void *)stream));
  } else if (backend == OL_PLATFORM_BACKEND_UNKNOWN && stream) {
    MUST(!sim->Write((void *)stream, address, (uint8_t)value, (size_t)size));
  } else {
    ol_queue_handle_t queue = NULL;
    if (backend == OL_PLATFORM_BACKEND_UNKNOWN)
      MUST(olBorrowQueue(device, NULL, &queue));
    MUST(olMemFill(queue, address, 1, &(uint8_t){(uint8_t)value}, (size_t)size));
  }
}

int64_t address_of(void *array) {
  return (intptr_t)array;
}

/* -1 if it is not olmem's. */
int kind_of(void *array) {
  ol_alloc_type_t kind = OL_ALLOC_TYPE_HOST;
  return olGetMemInfo(array, OL_MEM_INFO_TYPE, sizeof kind, &kind) ? -1 : (int)kind;
}

struct search {
  ol_device_handle_t device;
  int number;
};

static bool count_until(ol_device_handle_t next, void *search) {
  struct search *state = search;
  state->number += next != state->device;
  return next != state->device;
}

int device_of(void *array) {
  struct search search = {0};
  MUST(olGetMemInfo(array, OL_MEM_INFO_DEVICE, sizeof(void *), &search.device));
  MUST(olIterateDevices(count_until, &search));
  return search.number;
}

/* For the simulated device only. */

int64_t transfer_calls(void) {
  start();
  return (int64_t)(sim->CountCalls(OL_SIM_ENTRY(Copy)) + sim->CountCalls(OL_SIM_ENTRY(Fill)));
}

bool has_pending_work(int64_t stream) {
  return sim->Step((void *)stream);
}
