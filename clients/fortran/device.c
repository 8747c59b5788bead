#include "device.h"

#include "../backend.h"
#include "labels.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Written once, under `started`. */
static olm_fortran_t runtime;
static pthread_once_t started = PTHREAD_ONCE_INIT;

static const olm_location_t nowhere = {NULL, 0};

void olm_fortran_stop(olm_location_t location, const char *format, ...) {
  char message[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  /* flang takes the message for a format. */
  char escaped[2 * sizeof message];
  size_t length = 0;
  for (const char *at = message; *at; at++) {
    if (*at == '%')
      escaped[length++] = '%';
    escaped[length++] = *at;
  }
  escaped[length] = '\0';
  _FortranAReportFatalUserError(escaped, location.file, location.line);
}

void olm_fortran_check(olm_location_t location, ol_result_t result) {
  if (result)
    olm_fortran_stop(location, "%s", result->Details);
}

/* GPUs are listed first, then simulated devices, and the host last. */
static bool note_device(ol_device_handle_t device, void *unused) {
  (void)unused;
  if (!runtime.device)
    runtime.device = device;
  runtime.host = device;
  return true;
}

static bool read_flag(const char *name) {
  const char *value = getenv(name);
  if (!value || strcmp(value, "") == 0 || strcmp(value, "0") == 0)
    return false;
  if (strcmp(value, "1") != 0)
    olm_fortran_stop(nowhere, "%s is '%s', but must be 0 or 1", name, value);
  return true;
}

static void start(void) {
  runtime.device_is_managed = read_flag("NV_CUDAFOR_DEVICE_IS_MANAGED");
  olm_fortran_check(nowhere, olInit(NULL));
  olm_fortran_check(nowhere, olIterateDevices(note_device, NULL));
  runtime.is_cuda = olm_backend_of(runtime.device) == OL_PLATFORM_BACKEND_CUDA;

  ol_result_t error = olBorrowQueue(runtime.device, NULL, &runtime.default_stream);
  if (runtime.is_cuda)
    olm_fortran_check(nowhere, error);
}

const olm_fortran_t *olm_fortran(void) {
  pthread_once(&started, start);
  return &runtime;
}

static ol_alloc_type_t kind_of(olm_slot_t slot) {
  if (slot == OLM_SLOT_PINNED)
    return OL_ALLOC_TYPE_HOST;
  bool on_device = slot == OLM_SLOT_DEVICE && !olm_fortran()->device_is_managed;
  return on_device ? OL_ALLOC_TYPE_DEVICE : OL_ALLOC_TYPE_MANAGED;
}

static ol_result_t allocate_labelled(ol_alloc_type_t kind, size_t size, void *label, void **block) {
  static const ol_error_struct_t no_room = {OL_ERRC_OUT_OF_RESOURCES,
                                            "no host memory is left to note the stream in"};
  void *made = NULL;
  ol_result_t error = olMemAlloc(runtime.device, kind, size, &made);
  if (error)
    return error;
  if (!olm_label_add(made, label)) {
    olMemFree(made);
    return &no_room;
  }
  *block = made;
  return OL_SUCCESS;
}

ol_result_t olm_fortran_block_allocate(olm_slot_t slot, size_t size, const int64_t *stream,
                                       void **block) {
  ol_device_handle_t device = olm_fortran()->device;
  ol_alloc_type_t kind = kind_of(slot);
  size = size ? size : 1;
  if (!stream)
    return olMemAlloc(device, kind, size, block);

  void *native = (void *)(intptr_t)*stream;
  ol_queue_handle_t queue = NULL;
  ol_result_t error = olBorrowQueue(device, native, &queue);
  if (!error)
    return olMemAllocAsync(queue, kind, size, 0, block);
  /* Only CUDA can hold a program to naming a real stream. Elsewhere the value is just kept. */
  return runtime.is_cuda ? error : allocate_labelled(kind, size, native, block);
}

static ol_queue_handle_t queue_of(const void *address) {
  ol_queue_handle_t queue = NULL;
  return olMemGetQueue(address, &queue) == OL_SUCCESS ? queue : NULL;
}

ol_result_t olm_fortran_block_release(void *block) {
  ol_queue_handle_t queue = queue_of(block);
  if (queue)
    return olMemFreeAsync(queue, block);
  /* As with cudaFree, kernels on streams that olmem never saw may still be using the block. */
  ol_result_t error = olSyncDevice(olm_fortran()->device);
  if (error)
    return error;
  olm_label_remove(block);
  return olMemFree(block);
}

void *olm_fortran_block_base(const void *address) {
  void *base = NULL;
  return olGetMemInfo(address, OL_MEM_INFO_BASE, sizeof base, &base) == OL_SUCCESS ? base : NULL;
}

bool olm_fortran_block_is_on_device(const void *address) {
  ol_alloc_type_t kind = OL_ALLOC_TYPE_HOST;
  return olGetMemInfo(address, OL_MEM_INFO_TYPE, sizeof kind, &kind) == OL_SUCCESS &&
         kind == OL_ALLOC_TYPE_DEVICE;
}

ol_result_t olm_wait_for_default_stream(void) {
  ol_queue_handle_t queue = olm_fortran()->default_stream;
  return queue ? olSyncQueue(queue) : olSyncDevice(runtime.device);
}

ol_result_t olm_wait_for_stream_of(const void *address) {
  ol_queue_handle_t queue = queue_of(address);
  return queue && queue != olm_fortran()->default_stream ? olSyncQueue(queue) : OL_SUCCESS;
}

OLM_EXPORT void *CUF(GetAssociatedStream)(void *address) {
  void *native = NULL;
  ol_queue_handle_t queue = queue_of(address);
  if (queue)
    return olGetQueueNative(queue, &native) == OL_SUCCESS ? native : NULL;
  return olm_label_find(olm_fortran_block_base(address));
}

/* The query has had two names, and bind(c) interfaces give them with and without flang's prefix. */
#define STREAM_QUERY __attribute__((alias("_FortranACUFGetAssociatedStream")))
OLM_EXPORT void *CUF(AssociatedGetStream)(void *address) STREAM_QUERY;
OLM_EXPORT void *CUFGetAssociatedStream(void *address) STREAM_QUERY;
OLM_EXPORT void *CUFAssociatedGetStream(void *address) STREAM_QUERY;

OLM_EXPORT void CUF(Init)(void) {
  olm_fortran();
}
