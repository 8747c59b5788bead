#include "program.h"

#include "image.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PATH_SIZE 64

/* Constant once it is loaded. */
typedef struct program {
  const ol_plugin_host_t *host;
  /* The loader knows a library by its path, so the file stays open for as long as the library is
   * there: another file would otherwise get its number, and be taken for it. */
  int file;
  char path[PATH_SIZE];
  void *image; /* the file, mapped */
  size_t size;
  void *library;
} program_t;

bool olm_host_is_valid_image(void *device, const void *image, size_t size) {
  (void)device;
  return olm_host_image_check(image, size) == NULL;
}

static bool write_all(int file, const char *bytes, size_t size) {
  for (ssize_t written = 0; size > 0; bytes += written, size -= (size_t)written)
    if ((written = write(file, bytes, size)) < 0)
      return false;
  return true;
}

/* Sets errno if it fails. A debugger opens the path too, so it must not say "self". */
static bool make_file(program_t *program, const void *image) {
  char folder[PATH_MAX];
  program->file = memfd_create("olmem-program", MFD_CLOEXEC);
  if (program->file < 0 || !write_all(program->file, image, program->size) ||
      !realpath("/proc/self/fd", folder))
    return false;
  (void)snprintf(program->path, sizeof program->path, "%.40s/%d", folder, program->file);
  program->image = mmap(NULL, program->size, PROT_READ | PROT_WRITE, MAP_SHARED, program->file, 0);
  return program->image != MAP_FAILED;
}

/* The loader says only in words why it failed, so this failure is told from a bad image first. */
static bool can_open(const char *path) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  return file >= 0 && close(file) == 0;
}

static void discard(program_t *program) {
  if (program->image != MAP_FAILED)
    munmap(program->image, program->size);
  if (program->file >= 0)
    close(program->file);
  free(program);
}

static ol_plugin_status_t open_library(program_t *program, const void *image) {
  if (!make_file(program, image) || !can_open(program->path))
    return program->host->Fail(OL_ERRC_OUT_OF_RESOURCES,
                               "the image cannot be put in a file under /proc/self/fd: %s",
                               strerror(errno));
  olm_host_image_bind_locally(program->image);
  program->library = dlopen(program->path, RTLD_NOW | RTLD_LOCAL);
  if (program->library)
    return OL_ERRC_SUCCESS;
  return program->host->Fail(OL_ERRC_INVALID_BINARY, "the image cannot be loaded: %s", dlerror());
}

ol_plugin_status_t olm_host_load_program(const ol_plugin_host_t *host, const void *image,
                                         size_t size, void **program) {
  const char *fault = olm_host_image_check(image, size);
  if (fault)
    return host->Fail(OL_ERRC_INVALID_BINARY, "the image cannot be loaded: %s", fault);
  program_t *made = malloc(sizeof *made);
  if (!made)
    return host->Fail(OL_ERRC_OUT_OF_RESOURCES, "the host is out of memory");
  *made = (program_t){.host = host, .image = MAP_FAILED, .size = size};
  ol_plugin_status_t status = open_library(made, image);
  if (status == OL_ERRC_SUCCESS)
    *program = made;
  else
    discard(made);
  return status;
}

ol_plugin_status_t olm_host_unload_program(void *device, void *handle) {
  (void)device;
  program_t *program = handle;
  dlclose(program->library);
  /* One that was linked with -z nodelete, or has destructors of thread-local variables, stays. */
  void *survivor = dlopen(program->path, RTLD_NOW | RTLD_NOLOAD);
  if (survivor) {
    dlclose(survivor);
    program->file = -1;
  }
  discard(program);
  return OL_ERRC_SUCCESS;
}

/* dlsym alone would also search the libraries that the image needs. */
static void *find(const program_t *program, const char *name, Elf64_Sym *symbol) {
  return olm_host_image_find(program->image, name, symbol) ? dlsym(program->library, name) : NULL;
}

ol_plugin_status_t olm_host_get_global(void *device, void *handle, const char *name, void **address,
                                       size_t *size) {
  (void)device;
  const program_t *program = handle;
  Elf64_Sym symbol;
  void *found = find(program, name, &symbol);
  if (!found || ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT)
    return program->host->Fail(OL_ERRC_NOT_FOUND, "the program has no global variable %s", name);
  *address = found;
  *size = symbol.st_size;
  return OL_ERRC_SUCCESS;
}

ol_plugin_status_t olm_host_get_kernel(void *device, void *handle, const char *name,
                                       void **kernel) {
  (void)device;
  const program_t *program = handle;
  Elf64_Sym symbol;
  void *found = find(program, name, &symbol);
  if (!found ||
      (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC && ELF64_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC))
    return program->host->Fail(OL_ERRC_NOT_FOUND, "the program has no kernel %s", name);
  *kernel = found;
  return OL_ERRC_SUCCESS;
}

ol_plugin_status_t olm_host_get_resident_groups(void *device, void *kernel,
                                                const ol_kernel_launch_size_args_t *shape,
                                                uint32_t *count) {
  (void)device, (void)kernel, (void)shape;
  *count = 1;
  return OL_ERRC_SUCCESS;
}

/* LLVM's kernels declare only the first parameter. Every calling convention lets them. */
__attribute__((no_sanitize("undefined"))) void
olm_host_run_kernel(void *kernel, void **arguments, const ol_kernel_launch_size_args_t *shape) {
  void (*function)(void **, const ol_kernel_launch_size_args_t *);
  memcpy((void *)&function, (const void *)&kernel, sizeof function);
  function(arguments, shape);
}
