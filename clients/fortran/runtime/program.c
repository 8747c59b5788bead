#include "program.h"

#include "blocks.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* A symbol on one device. */
typedef struct instance {
  ol_symbol_handle_t kernel; /* lock */
  char *address;             /* written before its image is published as loaded */
  char *published;           /* lock; a descriptor as the device has it */
} instance_t;

/* One for the executable, and one for each shared library. */
typedef struct image {
  struct image *next;
  const char *ptx;       /* null if there are no kernels */
  olm_symbol_t *symbols; /* by address */
  size_t count;
  bool may_print;
  ol_program_handle_t programs[OLM_MAX_DEVICES];    /* lock */
  _Atomic(instance_t *) instances[OLM_MAX_DEVICES]; /* release and acquire; null until loaded */
} image_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(image_t *) images; /* release and acquire; only grows */

static int by_address(const void *left, const void *right) {
  uintptr_t a = (uintptr_t)((const olm_symbol_t *)left)->handle->host;
  uintptr_t b = (uintptr_t)((const olm_symbol_t *)right)->handle->host;
  return (a > b) - (a < b);
}

/* Called from a constructor, so one at a time. */
OLM_EXPORT void olm_fortran_register(const char *ptx, olm_symbol_t *symbols, size_t count) {
  qsort(symbols, count, sizeof *symbols, by_address);
  image_t *image = olm_fortran_calloc(OLM_NOWHERE, 1, sizeof *image);
  image->next = images;
  image->ptx = *ptx ? ptx : NULL;
  image->symbols = symbols;
  image->count = count;
  image->may_print = strstr(ptx, "vprintf");
  images = image;
}

static bool is_kernel(const olm_symbol_t *symbol) {
  return symbol->kind == OLM_SYMBOL_KERNEL || symbol->kind == OLM_SYMBOL_GRID_KERNEL;
}

static int locate_in(const void *address, const void *element) {
  const olm_symbol_t *symbol = element;
  uintptr_t start = (uintptr_t)symbol->handle->host;
  if ((uintptr_t)address < start)
    return -1;
  return (uintptr_t)address - start >= (is_kernel(symbol) ? 1 : symbol->size);
}

static const olm_symbol_t *find(const void *address, image_t **owner) {
  for (image_t *image = images; image; image = image->next) {
    const olm_symbol_t *symbol =
        bsearch(address, image->symbols, image->count, sizeof *symbol, locate_in);
    *owner = image;
    if (symbol)
      return symbol;
  }
  return NULL;
}

OLM_EXPORT void *olm_fortran_managed_static(olm_handle_t *handle, size_t size) {
  void *winner = atomic_load_explicit(&handle->managed, memory_order_acquire);
  if (winner)
    return winner;
  void *block = NULL;
  olm_fortran_check(OLM_NOWHERE, olm_block_allocate(OLM_SLOT_MANAGED, size, NULL, &block));
  memcpy(block, handle->host, size);
  if (atomic_compare_exchange_strong(&handle->managed, &winner, block))
    return block;
  olMemFree(block);
  return winner;
}

static ol_result_t upload(ol_queue_handle_t queue, int device, void *to, const void *from,
                          size_t size) {
  return olMemcpy(queue, to, olm_device_handle(device), from, olm_fortran()->host, size);
}

static ol_result_t find_variable(ol_program_handle_t program, const olm_symbol_t *symbol,
                                 int device, instance_t *instance) {
  ol_symbol_handle_t variable = NULL;
  ol_result_t error = olGetSymbol(program, symbol->name, OL_SYMBOL_KIND_GLOBAL_VARIABLE, &variable);
  if (!error)
    error = olGetSymbolInfo(variable, OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS, sizeof(void *),
                            &instance->address);
  if (error || symbol->kind != OLM_SYMBOL_MANAGED)
    return error;
  void *block = olm_fortran_managed_static(symbol->handle, symbol->size);
  return upload(NULL, device, instance->address, &block, sizeof block);
}

/* Where no kernel can run, a twin is a block. */
static ol_result_t make_variable(const olm_symbol_t *symbol, int device, instance_t *instance) {
  if (symbol->kind != OLM_SYMBOL_TWIN)
    return OL_SUCCESS;
  ol_result_t error = olMemAlloc(olm_device_handle(device), OL_ALLOC_TYPE_DEVICE, symbol->size,
                                 (void **)&instance->address);
  return error ? error
               : upload(NULL, device, instance->address, symbol->handle->host, symbol->size);
}

static ol_result_t load_locked(image_t *image, int device) {
  ol_program_handle_t *program = &image->programs[device];
  ol_result_t error = OL_SUCCESS;
  if (image->ptx && olm_fortran()->is_cuda && !*program)
    error = olCreateProgram(olm_device_handle(device), image->ptx, strlen(image->ptx), program);
  instance_t *instances = olm_fortran_calloc(OLM_NOWHERE, image->count, sizeof *instances);
  for (size_t i = 0; !error && i < image->count; i++) {
    const olm_symbol_t *symbol = &image->symbols[i];
    if (!is_kernel(symbol) && symbol->size > 0)
      error = *program ? find_variable(*program, symbol, device, &instances[i])
                       : make_variable(symbol, device, &instances[i]);
  }
  if (error)
    free(instances);
  else
    image->instances[device] = instances;
  return error;
}

static ol_result_t load(image_t *image, int device) {
  if (image->instances[device])
    return OL_SUCCESS;
  pthread_mutex_lock(&lock);
  ol_result_t error = image->instances[device] ? OL_SUCCESS : load_locked(image, device);
  pthread_mutex_unlock(&lock);
  return error;
}

void *olm_twin_address(const void *address) {
  image_t *image = NULL;
  const olm_symbol_t *symbol = find(address, &image);
  if (!symbol || symbol->kind != OLM_SYMBOL_TWIN)
    return (void *)address;
  int device = olm_current_device();
  olm_fortran_check(OLM_NOWHERE, load(image, device));
  const instance_t *instance = &image->instances[device][symbol - image->symbols];
  return instance->address + ((const char *)address - symbol->handle->host);
}

/* `place` holds an address, or a descriptor, which starts with one. */
OLM_EXPORT void olm_fortran_translate(void **place) {
  *place = olm_twin_address(*place);
}

ol_result_t olm_kernel_find(const void *procedure, int device, olm_kernel_t *kernel) {
  static const ol_error_struct_t unknown = {
      OL_ERRC_NOT_FOUND, "the kernel has no device code; compile and link it with olmem-flang"};
  static const ol_error_struct_t not_cuda = {
      OL_ERRC_UNSUPPORTED,
      "Fortran kernels need an NVIDIA GPU; 'olmem devices' says why there is none"};
  image_t *image = NULL;
  const olm_symbol_t *symbol = find(procedure, &image);
  if (!symbol || !is_kernel(symbol))
    return &unknown;
  ol_result_t error = olm_fortran()->is_cuda ? load(image, device) : &not_cuda;
  if (error)
    return error;
  instance_t *instance = &image->instances[device][symbol - image->symbols];
  pthread_mutex_lock(&lock);
  if (!instance->kernel)
    error = olGetSymbol(image->programs[device], symbol->name, OL_SYMBOL_KIND_KERNEL,
                        &instance->kernel);
  *kernel = (olm_kernel_t){symbol, image->ptx, image->may_print, instance->kernel};
  pthread_mutex_unlock(&lock);
  return error;
}

void olm_kernels_load(int device) {
  for (image_t *image = images; image && olm_fortran()->is_cuda; image = image->next)
    load(image, device);
}

static ol_result_t publish_locked(const olm_symbol_t *symbol, instance_t *instance,
                                  const olm_stream_t *stream) {
  if (!instance->published)
    instance->published = olm_fortran_calloc(OLM_NOWHERE, 1, symbol->size);
  if (memcmp(instance->published, symbol->handle->host, symbol->size) == 0)
    return OL_SUCCESS;
  /* The stream's earlier kernels need the old value, and any stream's later ones the new. */
  ol_result_t error =
      upload(stream->queue, stream->device, instance->address, symbol->handle->host, symbol->size);
  if (!error)
    error = olSyncQueue(stream->queue);
  if (!error)
    memcpy(instance->published, symbol->handle->host, symbol->size);
  return error;
}

ol_result_t olm_descriptors_publish(const olm_stream_t *stream) {
  ol_result_t error = OL_SUCCESS;
  pthread_mutex_lock(&lock);
  for (image_t *image = images; image; image = image->next) {
    instance_t *instances = image->instances[stream->device];
    for (size_t i = 0; !error && instances && i < image->count; i++) {
      if (image->symbols[i].kind == OLM_SYMBOL_DESCRIPTOR && instances[i].address)
        error = publish_locked(&image->symbols[i], &instances[i], stream);
    }
  }
  pthread_mutex_unlock(&lock);
  return error;
}
