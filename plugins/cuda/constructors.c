/* Device constructors and destructors. NVIDIA's linker makes no arrays of them. So LLVM emits, for
 * each, a variable that holds its address and has its priority at the end of its name, and a kernel
 * that calls the functions between two pointers. The loader has to make the list between them. */
#include "constructors.h"

#include "queue.h"

#include <stdlib.h>
#include <string.h>

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_$"

typedef struct convention {
  const char *kernel;
  const char *prefix;
  const char *bounds[2];
} convention_t;

static const convention_t constructors = {
    "nvptx$device$init", "__init_array_object_", {"__init_array_start", "__init_array_end"}};
/* Its kernel walks the list backwards. */
static const convention_t destructors = {
    "nvptx$device$fini", "__fini_array_object_", {"__fini_array_start", "__fini_array_end"}};

typedef struct entry {
  CUdeviceptr variable;
  unsigned long priority;
} entry_t;

typedef struct listing {
  const convention_t *convention;
  CUmodule module;
  entry_t *entries; /* by priority, and within one in the order of the image */
  size_t count;
  CUdeviceptr bounds[2];
} listing_t;

static CUresult add_entry(listing_t *listing, const char *name) {
  entry_t entry = {.priority = strtoul(strrchr(name, '_') + 1, NULL, 10)};
  size_t size = 0;
  CUresult result = cu.ModuleGetGlobal(&entry.variable, &size, listing->module, name);
  if (result != CUDA_SUCCESS || size != sizeof(CUdeviceptr))
    return result == CUDA_ERROR_NOT_FOUND ? CUDA_SUCCESS : result;
  for (size_t i = 0; i < listing->count; i++)
    if (listing->entries[i].variable == entry.variable)
      return CUDA_SUCCESS;

  entry_t *entries = realloc(listing->entries, (listing->count + 1) * sizeof *entries);
  if (!entries)
    return CUDA_ERROR_OUT_OF_MEMORY;
  listing->entries = entries;
  size_t place = listing->count++;
  for (; place > 0 && entries[place - 1].priority > entry.priority; place--)
    entries[place] = entries[place - 1];
  entries[place] = entry;
  return CUDA_SUCCESS;
}

/* The driver cannot list variables, but every format spells out their names. Whatever in the image
 * looks like one is a candidate, and the driver says which are real. */
static CUresult find_entries(listing_t *listing, const char *image, size_t size) {
  const char *prefix = listing->convention->prefix;
  const char *end = image + size;
  CUresult result = CUDA_SUCCESS;
  for (const char *next = image; result == CUDA_SUCCESS;) {
    const char *start = memmem(next, (size_t)(end - next), prefix, strlen(prefix));
    if (!start)
      break;
    next = start + strspn(start, NAME_CHARACTERS);
    char *name = strndup(start, (size_t)(next - start));
    result = name ? add_entry(listing, name) : CUDA_ERROR_OUT_OF_MEMORY;
    free(name);
  }
  return result;
}

static CUresult write_list(const cuda_device_t *device, CUstream stream, const void *work) {
  (void)device;
  const listing_t *listing = work;
  CUresult result = CUDA_SUCCESS;
  for (size_t i = 0; i < listing->count && result == CUDA_SUCCESS; i++)
    result = cu.MemcpyAsync(listing->bounds[0] + i * sizeof(CUdeviceptr),
                            listing->entries[i].variable, sizeof(CUdeviceptr), stream);
  for (size_t i = 0; i < 2 && result == CUDA_SUCCESS; i++) {
    CUdeviceptr variable = 0;
    size_t size = 0;
    result = cu.ModuleGetGlobal(&variable, &size, listing->module, listing->convention->bounds[i]);
    if (result == CUDA_SUCCESS)
      result = size == sizeof(CUdeviceptr)
                   ? cu.MemcpyAsync(variable, cuda_address(&listing->bounds[i]), size, stream)
                   : CUDA_ERROR_INVALID_IMAGE;
  }
  return result == CUDA_ERROR_NOT_FOUND ? CUDA_ERROR_INVALID_IMAGE : result;
}

static CUresult gather(listing_t *listing, const char *image, size_t size) {
  CUresult result = find_entries(listing, image, size);
  if (result != CUDA_SUCCESS || listing->count == 0)
    return result;
  size_t bytes = listing->count * sizeof(CUdeviceptr);
  result = cu.MemAlloc(&listing->bounds[0], bytes);
  listing->bounds[1] = listing->bounds[0] + bytes;
  return result;
}

static ol_plugin_status_t prepare(cuda_device_t *device, listing_t listing, const char *image,
                                  size_t size, bool compressed, cuda_call_list_t *calls) {
  const char *what = listing.convention->kernel;
  CUfunction kernel = NULL;
  CUresult result = CUDA_CALL_RELAXED(device, cu.ModuleGetFunction(&kernel, listing.module, what));
  if (result != CUDA_SUCCESS)
    return result == CUDA_ERROR_NOT_FOUND ? OL_ERRC_SUCCESS : cuda_fail(result, what);
  if (compressed)
    return cuda_host->Fail(OL_ERRC_UNSUPPORTED,
                           "device constructors and destructors cannot be found in a compressed "
                           "fatbin; build it without compression");

  ol_plugin_status_t status =
      cuda_check(CUDA_CALL_RELAXED(device, gather(&listing, image, size)), what);
  if (status == OL_ERRC_SUCCESS && listing.count > 0) {
    *calls = (cuda_call_list_t){kernel, listing.bounds[0]};
    status = cuda_submit(device, NULL, write_list, &listing, what);
  }
  free(listing.entries);
  return status;
}

static CUresult launch_one_thread(const cuda_device_t *device, CUstream stream, const void *work) {
  (void)device;
  CUlaunchConfig config = {.gridDimX = 1,
                           .gridDimY = 1,
                           .gridDimZ = 1,
                           .blockDimX = 1,
                           .blockDimY = 1,
                           .blockDimZ = 1,
                           .hStream = stream};
  return cu.LaunchKernelEx(&config, ((const cuda_call_list_t *)work)->kernel, NULL, NULL);
}

static ol_plugin_status_t run(cuda_device_t *device, const cuda_call_list_t *calls,
                              const char *what) {
  return calls->kernel ? cuda_submit(device, NULL, launch_one_thread, calls, what)
                       : OL_ERRC_SUCCESS;
}

ol_plugin_status_t cuda_construct(cuda_device_t *device, CUmodule module, const char *image,
                                  size_t size, bool compressed, cuda_call_lists_t *calls) {
  /* Both lists are made now, so that unloading needs neither the image nor new memory. */
  listing_t listing = {.convention = &constructors, .module = module};
  ol_plugin_status_t status =
      prepare(device, listing, image, size, compressed, &calls->constructors);
  listing.convention = &destructors;
  if (status == OL_ERRC_SUCCESS)
    status = prepare(device, listing, image, size, compressed, &calls->destructors);
  return status == OL_ERRC_SUCCESS ? run(device, &calls->constructors, constructors.kernel)
                                   : status;
}

ol_plugin_status_t cuda_destruct(cuda_device_t *device, const cuda_call_lists_t *calls) {
  return run(device, &calls->destructors, destructors.kernel);
}
