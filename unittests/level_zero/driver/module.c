/* Modules and kernels. An OpenCL driver for CPUs, which SOFT_ZE_OPENCL names, builds and runs them.
 * A native binary is built again from the SPIR-V in it, as Intel's driver does for another GPU. */
#include "image.h"
#include "state.h"

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_ARGUMENTS 64
#define MAX_GLOBALS 256
#define MAX_POINTERS 256
#define SUBGROUP_SIZE 16
#define ANY_INDIRECT_ACCESS 7

/* Intel's extension, which Khronos's headers lack. */
cl_int clGetDeviceGlobalVariablePointerINTEL(cl_device_id, cl_program, const char *name,
                                             size_t *size, void **address);

#define OPENCL_CALLS(X)                                                                            \
  X(clGetPlatformIDs)                                                                              \
  X(clGetDeviceIDs)                                                                                \
  X(clCreateContext)                                                                               \
  X(clCreateCommandQueueWithProperties)                                                            \
  X(clReleaseCommandQueue)                                                                         \
  X(clCreateProgramWithIL)                                                                         \
  X(clBuildProgram)                                                                                \
  X(clGetProgramBuildInfo)                                                                         \
  X(clReleaseProgram)                                                                              \
  X(clGetDeviceGlobalVariablePointerINTEL)                                                         \
  X(clCreateKernel)                                                                                \
  X(clCloneKernel)                                                                                 \
  X(clReleaseKernel)                                                                               \
  X(clGetKernelInfo)                                                                               \
  X(clGetKernelWorkGroupInfo)                                                                      \
  X(clSetKernelArg) X(clSetKernelArgSVMPointer) X(clEnqueueNDRangeKernel) X(clFinish)

/* Constant once the first module has started it. */
static struct {
  cl_device_id device;
  cl_context context;
#define DECLARE(name) __typeof__(name) *(name);
  OPENCL_CALLS(DECLARE)
} cpu;

struct _ze_module_handle_t {
  soft_object_t object;
  ze_device_handle_t device;
  cl_program program;
  bool keeps_globals;
  /* Those that have been asked for. They are registered, so that fills can find them. */
  void *globals[MAX_GLOBALS];
  size_t global_count;
};

struct _ze_module_build_log_handle_t {
  soft_object_t object;
  char text[4096];
};

struct _ze_kernel_handle_t {
  soft_object_t object;
  cl_kernel kernel;
  ze_kernel_properties_t properties;
  ze_kernel_indirect_access_flags_t indirect_access;
  size_t group_size[3];
  struct argument {
    size_t size;  /* 0 until it is set */
    void **words; /* null if it was given no value */
  } arguments[MAX_ARGUMENTS];
};

/* A child of its kernel until it has run. */
struct soft_launch {
  soft_object_t object;
  cl_kernel kernel;
  size_t range[3], group_size[3];
  /* Whatever in the arguments was an address of known memory. */
  void *pointers[MAX_POINTERS];
  size_t pointer_count;
};

static void start_cpu(void) {
  void *library = dlopen(soft_opencl_driver(), RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    fprintf(stderr, "the software Level Zero driver cannot run kernels: %s\n", dlerror());
    abort();
  }
#define RESOLVE(name) cpu.name = (__typeof__(name) *)dlsym(library, #name);
  OPENCL_CALLS(RESOLVE)
  cl_platform_id platform;
  if (cpu.clGetPlatformIDs(1, &platform, NULL) ||
      cpu.clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &cpu.device, NULL) ||
      !(cpu.context = cpu.clCreateContext(NULL, 1, &cpu.device, NULL, NULL, NULL)))
    abort();
}

/* ---- Modules ---- */

/* Without the lock, as it takes long. */
static cl_program compile(olm_ze_bytes_t spirv, ze_module_build_log_handle_t log) {
  static pthread_once_t started = PTHREAD_ONCE_INIT;
  pthread_once(&started, start_cpu);
  cl_program program = cpu.clCreateProgramWithIL(cpu.context, spirv.start, spirv.size, NULL);
  if (!program || !cpu.clBuildProgram(program, 1, &cpu.device, "-cl-std=CL2.0", NULL, NULL))
    return program;
  if (log)
    cpu.clGetProgramBuildInfo(program, cpu.device, CL_PROGRAM_BUILD_LOG, sizeof log->text,
                              log->text, NULL);
  cpu.clReleaseProgram(program);
  return NULL;
}

static ze_result_t create_module(ze_context_handle_t context, ze_device_handle_t device,
                                 const ze_module_desc_t *description, ze_module_handle_t *module,
                                 ze_module_build_log_handle_t *log) {
  SOFT_LOCK();
  ze_result_t result = soft_object_check(context, SOFT_CONTEXT);
  if (result || (result = soft_begin()))
    return result;
  olm_ze_image_t image = olm_ze_image_open(description->pInputModule, description->inputSize);
  if (image.fault || image.is_native != (description->format == ZE_MODULE_FORMAT_NATIVE) ||
      (uintptr_t)description->pInputModule % sizeof(uint64_t) != 0)
    return soft_refuse(ZE_RESULT_ERROR_INVALID_ARGUMENT, "a misaligned image or a wrong format");
  if (log)
    *log = soft_object_create(SOFT_BUILD_LOG, NULL, sizeof **log);
  if (!soft_opencl_driver() || image.spirv.size == 0)
    return ZE_RESULT_ERROR_INVALID_NATIVE_BINARY;

  pthread_mutex_unlock(&soft.lock);
  cl_program program = compile(image.spirv, log ? *log : NULL);
  pthread_mutex_lock(&soft.lock);
  if (!program)
    return ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
  *module = soft_object_create(SOFT_MODULE, context, sizeof **module);
  (*module)->device = device;
  (*module)->program = program;
  const char *options = description->pBuildFlags ? description->pBuildFlags : "";
  (*module)->keeps_globals = image.is_native || strstr(options, "-ze-take-global-address");
  soft.census.far_reaching_modules += strstr(options, "greater-than-4GB-buffer-required") != NULL;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_module(ze_module_handle_t module) {
  SOFT_LOCK();
  ze_result_t result = soft_object_check(module, SOFT_MODULE);
  if (result)
    return result;
  if (module->object.children == 0) {
    for (size_t i = 0; i < module->global_count; i++)
      olm_sim_memory_release(soft.machine, OLM_SIM_REGISTERED, module->globals[i]);
    cpu.clReleaseProgram(module->program);
  }
  return soft_object_destroy(module);
}

static ze_result_t get_global(ze_module_handle_t module, const char *name, size_t *size,
                              void **address) {
  SOFT_LOCK();
  ze_result_t result = soft_object_check(module, SOFT_MODULE);
  if (result)
    return result;
  if (!module->keeps_globals)
    return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  if (cpu.clGetDeviceGlobalVariablePointerINTEL(cpu.device, module->program, name, size, address))
    return ZE_RESULT_ERROR_INVALID_GLOBAL_NAME;
  if (module->global_count < MAX_GLOBALS &&
      !olm_sim_memory_register(soft.machine, module->device->index, *address, *size))
    module->globals[module->global_count++] = *address;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t read_log(ze_module_build_log_handle_t log, size_t *size, char *text) {
  SOFT_LOCK();
  ze_result_t result = soft_object_check(log, SOFT_BUILD_LOG);
  if (result)
    return result;
  size_t whole = strlen(log->text) + 1;
  if (text && *size < whole)
    return soft_refuse(ZE_RESULT_ERROR_INVALID_SIZE, "less room than the log takes");
  if (text)
    memcpy(text, log->text, whole);
  *size = whole;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_log(ze_module_build_log_handle_t log) {
  SOFT_LOCK();
  ze_result_t result = soft_object_check(log, SOFT_BUILD_LOG);
  return result ? result : soft_object_destroy(log);
}

/* ---- Kernels ---- */

static ze_kernel_properties_t describe(cl_kernel kernel) {
  cl_uint count = 0;
  cl_ulong local_bytes = 0;
  size_t required[3] = {0};
  cpu.clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
  cpu.clGetKernelWorkGroupInfo(kernel, cpu.device, CL_KERNEL_LOCAL_MEM_SIZE, sizeof local_bytes,
                               &local_bytes, NULL);
  cpu.clGetKernelWorkGroupInfo(kernel, cpu.device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                               sizeof required, required, NULL);
  return (ze_kernel_properties_t){.stype = ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES,
                                  .numKernelArgs = count,
                                  .requiredGroupSizeX = (uint32_t)required[0],
                                  .requiredGroupSizeY = (uint32_t)required[1],
                                  .requiredGroupSizeZ = (uint32_t)required[2],
                                  .maxSubgroupSize = SUBGROUP_SIZE,
                                  .maxNumSubgroups = SOFT_ZE_MAX_GROUP_SIZE / SUBGROUP_SIZE,
                                  .localMemSize = (uint32_t)local_bytes};
}

static ze_result_t create_kernel(ze_module_handle_t module, const ze_kernel_desc_t *description,
                                 ze_kernel_handle_t *made) {
  SOFT_LOCK();
  ze_result_t result = soft_object_check(module, SOFT_MODULE);
  if (result || (result = soft_begin()))
    return result;
  cl_kernel kernel = cpu.clCreateKernel(module->program, description->pKernelName, NULL);
  if (!kernel)
    return ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
  *made = soft_object_create(SOFT_KERNEL, module, sizeof **made);
  (*made)->kernel = kernel;
  (*made)->properties = describe(kernel);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_kernel(ze_kernel_handle_t kernel) {
  SOFT_LOCK();
  ze_result_t result = soft_object_check(kernel, SOFT_KERNEL);
  if (result)
    return result;
  while (soft.lost && kernel->object.children > 0)
    soft_wait(UINT64_MAX);
  if (kernel->object.children == 0) {
    for (size_t i = 0; i < MAX_ARGUMENTS; i++)
      free((void *)kernel->arguments[i].words);
    cpu.clReleaseKernel(kernel->kernel);
  }
  return soft_object_destroy(kernel);
}

static ze_result_t get_properties(ze_kernel_handle_t kernel, ze_kernel_properties_t *properties) {
  if (properties->stype != ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES)
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  *properties = kernel->properties;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t set_indirect_access(ze_kernel_handle_t kernel,
                                       ze_kernel_indirect_access_flags_t flags) {
  SOFT_LOCK();
  kernel->indirect_access = flags;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t set_group_size(ze_kernel_handle_t kernel, uint32_t x, uint32_t y, uint32_t z) {
  SOFT_LOCK();
  uint64_t items = (uint64_t)x * y * z;
  if (items == 0 || items > SOFT_ZE_MAX_GROUP_SIZE)
    return soft_refuse(ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION, "a bad group size");
  memcpy(kernel->group_size, (size_t[]){x, y, z}, sizeof kernel->group_size);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t suggest_group_size(ze_kernel_handle_t, uint32_t range, uint32_t, uint32_t,
                                      uint32_t *x, uint32_t *y, uint32_t *z) {
  for (*x = SOFT_ZE_MAX_GROUP_SIZE, *y = *z = 1; range % *x != 0;)
    --*x;
  return ZE_RESULT_SUCCESS;
}

/* The CPU's driver does not promise that any two groups run at once. */
static ze_result_t suggest_group_count(ze_kernel_handle_t, uint32_t *count) {
  *count = 1;
  return ZE_RESULT_SUCCESS;
}

/* The CPU's driver does not tell a parameter's kind, but it refuses any size but the parameter's
 * own, and takes a value for a pointer to be the handle of a buffer. */
static bool pass_argument(cl_kernel kernel, uint32_t index, size_t size, void *const *words) {
  static void *const zeros;
  cl_int error = cpu.clSetKernelArg(kernel, index, size, (const void *)words);
  if (error == CL_INVALID_MEM_OBJECT && words)
    error = cpu.clSetKernelArgSVMPointer(kernel, index, *words);
  else if (error && !words && size <= sizeof zeros)
    error = cpu.clSetKernelArg(kernel, index, size, (const void *)&zeros);
  return error == CL_SUCCESS;
}

static ze_result_t set_argument(ze_kernel_handle_t kernel, uint32_t index, size_t size,
                                const void *value) {
  SOFT_LOCK();
  if (index >= kernel->properties.numKernelArgs || index >= MAX_ARGUMENTS)
    return soft_refuse(ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX, "a bad argument index");
  struct argument *argument = &kernel->arguments[index];
  free((void *)argument->words);
  *argument = (struct argument){size, value ? calloc(1, size + sizeof(void *)) : NULL};
  if (argument->words)
    memcpy((void *)argument->words, value, size);
  if (!pass_argument(kernel->kernel, index, size, argument->words))
    return soft_refuse(ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
                       "an argument that does not fit");
  return ZE_RESULT_SUCCESS;
}

/* ---- Launches ---- */

static const char *find_pointers(ze_kernel_handle_t kernel, soft_launch_t *launch) {
  olm_sim_range range;
  for (uint32_t i = 0; i < kernel->properties.numKernelArgs; i++) {
    const struct argument *argument = &kernel->arguments[i];
    if (argument->size == 0)
      return "a launch with an argument that was never set";
    for (size_t word = 0; argument->words && word < argument->size / sizeof(void *); word++) {
      if (!olm_sim_memory_find(soft.machine, argument->words[word], &range))
        continue;
      if (argument->size > sizeof(void *) && kernel->indirect_access != ANY_INDIRECT_ACCESS)
        return "a pointer within a struct, without indirect access";
      if (launch->pointer_count < MAX_POINTERS)
        launch->pointers[launch->pointer_count++] = argument->words[word];
    }
  }
  return NULL;
}

ze_result_t soft_launch_create(ze_kernel_handle_t kernel, ze_device_handle_t device,
                               const ze_group_count_t *groups, soft_launch_t **made) {
  ze_result_t result = soft_object_check(kernel, SOFT_KERNEL);
  if (result)
    return result;
  soft_launch_t *launch = soft_object_create(SOFT_LAUNCH, kernel, sizeof *launch);
  const char *fault = ((ze_module_handle_t)kernel->object.parent)->device == device
                          ? find_pointers(kernel, launch)
                          : "a kernel of another device";
  if (fault) {
    soft_object_destroy(launch);
    return soft_refuse(ZE_RESULT_ERROR_INVALID_ARGUMENT, fault);
  }
  const uint32_t counts[] = {groups->groupCountX, groups->groupCountY, groups->groupCountZ};
  for (size_t i = 0; i < 3; i++) {
    launch->group_size[i] = kernel->group_size[i];
    launch->range[i] = kernel->group_size[i] * counts[i];
  }
  launch->kernel = cpu.clCloneKernel(kernel->kernel, NULL);
  *made = launch;
  return ZE_RESULT_SUCCESS;
}

olm_sim_status soft_launch_run(const soft_launch_t *launch) {
  olm_sim_range range;
  for (size_t i = 0; i < launch->pointer_count; i++)
    if (!olm_sim_memory_find(soft.machine, launch->pointers[i], &range))
      return OLM_SIM_FAULT;
  /* A queue of its own, so that it waits for no other list's kernel. */
  cl_command_queue queue =
      cpu.clCreateCommandQueueWithProperties(cpu.context, cpu.device, NULL, NULL);
  cl_int error = cpu.clEnqueueNDRangeKernel(queue, launch->kernel, 3, NULL, launch->range,
                                            launch->group_size, 0, NULL, NULL);
  if (error || (error = cpu.clFinish(queue))) {
    fprintf(stderr, "the CPU's OpenCL driver fails a kernel with error %d\n", error);
    abort();
  }
  cpu.clReleaseCommandQueue(queue);
  return OLM_SIM_OK;
}

void soft_launch_destroy(soft_launch_t *launch) {
  cpu.clReleaseKernel(launch->kernel);
  soft_object_destroy(launch);
}

ze_result_t zeGetModuleProcAddrTable(ze_api_version_t, ze_module_dditable_t *pDdiTable) {
  pDdiTable->pfnCreate = create_module;
  pDdiTable->pfnDestroy = destroy_module;
  pDdiTable->pfnGetGlobalPointer = get_global;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetModuleBuildLogProcAddrTable(ze_api_version_t,
                                             ze_module_build_log_dditable_t *pDdiTable) {
  pDdiTable->pfnGetString = read_log;
  pDdiTable->pfnDestroy = destroy_log;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetKernelProcAddrTable(ze_api_version_t, ze_kernel_dditable_t *pDdiTable) {
  pDdiTable->pfnCreate = create_kernel;
  pDdiTable->pfnDestroy = destroy_kernel;
  pDdiTable->pfnGetProperties = get_properties;
  pDdiTable->pfnSetIndirectAccess = set_indirect_access;
  pDdiTable->pfnSetGroupSize = set_group_size;
  pDdiTable->pfnSuggestGroupSize = suggest_group_size;
  pDdiTable->pfnSuggestMaxCooperativeGroupCount = suggest_group_count;
  pDdiTable->pfnSetArgumentValue = set_argument;
  return ZE_RESULT_SUCCESS;
}
