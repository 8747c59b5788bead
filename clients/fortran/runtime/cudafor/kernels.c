/* cudafor's questions about a kernel. */
#include "../driver.h"
#include "../errors.h"
#include "../flang.h"
#include "../program.h"

#include <pthread.h>

enum { PROCESSORS = 16, MOST_SHARED_BYTES = 97 }; /* attributes of a device */
enum { STATIC_SHARED_BYTES = 1 };                 /* of a function */

/* olmem does not give out the driver's handles, so these questions go to a second copy. */
typedef struct copy {
  struct copy *next;
  const char *ptx;
  int device;
  void *module;
} copy_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static copy_t *copies; /* lock */

static int find_kernel(const void *procedure, olm_kernel_t *kernel) {
  ol_result_t error = olm_kernel_find(procedure, olm_current_device(), kernel);
  return error && error->Code == OL_ERRC_NOT_FOUND ? olm_cuda_fail(OLM_CUDA_INVALID_FUNCTION)
                                                   : olm_cuda_result(error);
}

static int find_module_locked(const char *ptx, int device, void **module) {
  for (const copy_t *copy = copies; copy; copy = copy->next) {
    *module = copy->module;
    if (copy->ptx == ptx && copy->device == device)
      return 0;
  }
  int error = olm_driver.ModuleLoadData(module, ptx);
  if (error)
    return error;
  copy_t *copy = olm_fortran_calloc(OLM_NOWHERE, 1, sizeof *copy);
  *copy = (copy_t){copies, ptx, device, *module};
  copies = copy;
  return 0;
}

OLM_EXPORT int olm_get_kernel_attribute(int *value, int attribute, const void *procedure) {
  olm_kernel_t kernel;
  void *module = NULL;
  void *function = NULL;
  int error = find_kernel(procedure, &kernel);
  if (error)
    return error;
  pthread_mutex_lock(&lock);
  error = find_module_locked(kernel.ptx, olm_current_device(), &module);
  pthread_mutex_unlock(&lock);
  if (!error)
    error = olm_driver.ModuleGetFunction(&function, module, kernel.symbol->name);
  return olm_cuda_fail(error ? error : olm_driver.FuncGetAttribute(value, attribute, function));
}

/* olmem lets each kernel have all the shared memory that there is, and the driver then chooses the
 * carve-out for each launch. So a request only has to be possible. */
OLM_EXPORT int olm_set_kernel_attribute(const void *procedure, int attribute, int value) {
  enum { DYNAMIC_SHARED_BYTES = 8, CARVE_OUT = 9 };
  int fixed = 0;
  int most = 0;
  int error = olm_get_kernel_attribute(&fixed, STATIC_SHARED_BYTES, procedure);
  if (!error)
    error = olm_driver.DeviceGetAttribute(&most, MOST_SHARED_BYTES, olm_current_device());
  bool is_possible = (attribute == DYNAMIC_SHARED_BYTES && value >= 0 && value <= most - fixed) ||
                     (attribute == CARVE_OUT && value >= -1 && value <= 100);
  return olm_cuda_fail(error || is_possible ? error : OLM_CUDA_INVALID_VALUE);
}

OLM_EXPORT int olm_count_resident_blocks(int *blocks, const void *procedure, int threads,
                                         size_t shared_bytes) {
  int device = olm_current_device();
  olm_kernel_t kernel;
  ol_kernel_launch_size_args_t shape = {1, {1, 1, 1}, {(uint32_t)threads, 1, 1}, shared_bytes};
  uint32_t resident = 0;
  int processors = 1;
  int error = find_kernel(procedure, &kernel);
  if (!error)
    error = olm_driver.DeviceGetAttribute(&processors, PROCESSORS, device);
  if (!error)
    error = olm_cuda_result(olGetKernelMaxCooperativeGroupCount(olm_device_handle(device),
                                                                kernel.loaded, &shape, &resident));
  if (!error)
    *blocks = (int)resident / processors;
  return olm_cuda_fail(error);
}
