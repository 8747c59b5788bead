/* CuPy's allocator, as a Python function. CuPy's own C hook has no stream and cannot fail. */
#include "hooks.h"
#include "python_abi.h"

#include <stdlib.h>

/* What _cupy.py hands over, in its order. Set once and kept, under the GIL. */
enum { GET_DEVICE, GET_STREAM, MEMORY, POINTER, PTR, ZERO, RETRY, PARTS };
static PyObject *cupy[PARTS];

/* The reference keeps the stream's identity and its queue valid for a free on the same stream.
 * The collector does not see into a capsule, so it cannot finalise the stream first. */
typedef struct block {
  void *address;
  int device;
  PyObject *stream;
  ol_queue_handle_t queue; /* null if each thread has another under this name */
} block_t;

/* The latest allocation's stream, which is kept alive, and what was found for it. Under the GIL. */
static block_t latest;

#define PER_THREAD_STREAM ((void *)2)

#define CALL(function, ...) PyObject_CallFunctionObjArgs(function, __VA_ARGS__, NULL)

/* Takes over the reference. It may be null, and a failure leaves an exception set. */
static size_t take_number(PyObject *number) {
  size_t value = number ? PyLong_AsSize_t(number) : 0;
  Py_DecRef(number);
  return value;
}

static void *handle_of(PyObject *stream) {
  return (void *)take_number(stream ? PyObject_GetAttr(stream, cupy[PTR]) : NULL);
}

/* It fails only if the device is lost or the driver has shut down, and then nothing is left. */
static void free_on_current_stream(const block_t *block) {
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyObject *device = PyLong_FromSize_t((size_t)block->device);
  PyObject *current = device ? CALL(cupy[GET_STREAM], device) : NULL;
  PyErr_Clear();
  if (current == block->stream && block->queue) {
    olMemFreeAsync(block->queue, block->address);
  } else {
    void *stream = handle_of(current); /* the default one will do if CuPy has shut down */
    if (!PyErr_Occurred())
      olm_hook_free(block->device, stream, block->address);
  }
  Py_DecRef(current);
  Py_DecRef(device);
  PyErr_Restore(type, value, traceback);
}

static void release(PyObject *capsule) {
  block_t *block = PyCapsule_GetPointer(capsule, NULL);
  /* At exit, streams and modules go in any order, and the driver takes the memory back. */
  if (Py_IsInitialized()) {
    free_on_current_stream(block);
    Py_DecRef(block->stream);
  }
  free(block);
}

/* A MemoryPointer that owns the block, which is freed if that cannot be made. */
static PyObject *wrap(block_t block, PyObject *size, PyObject *device) {
  block_t *kept = malloc(sizeof *kept);
  PyObject *owner = kept ? PyCapsule_New(kept, NULL, release) : PyErr_NoMemory();
  if (!kept || !owner) {
    free(kept);
    free_on_current_stream(&block);
    return NULL;
  }
  *kept = block;
  Py_IncRef(block.stream);
  PyObject *address = PyLong_FromSize_t((size_t)block.address);
  PyObject *memory = address ? CALL(cupy[MEMORY], address, size, owner, device) : NULL;
  PyObject *pointer = memory ? CALL(cupy[POINTER], memory, cupy[ZERO]) : NULL;
  Py_DecRef(memory);
  Py_DecRef(address);
  Py_DecRef(owner);
  return pointer;
}

static PyObject *retry(PyObject *size, ol_result_t error) {
  return PyObject_CallFunction(cupy[RETRY], "Oiy", size, (int)error->Code, error->Details);
}

static PyObject *allocate_in(ol_queue_handle_t queue, block_t block, PyObject *size,
                             PyObject *device) {
  size_t bytes = take_number(PyNumber_Index(size));
  if (PyErr_Occurred())
    return NULL;
  /* It may wait for the GPU, which may be waiting for a callback in Python. */
  void *thread = PyEval_SaveThread();
  ol_result_t error =
      bytes ? olMemAllocAsync(queue, OL_ALLOC_TYPE_DEVICE, bytes, 0, &block.address) : OL_SUCCESS;
  PyEval_RestoreThread(thread);
  return error ? retry(size, error) : wrap(block, size, device);
}

static PyObject *allocate_on(PyObject *size, PyObject *device, PyObject *stream) {
  block_t block = {.device = (int)PyLong_AsSize_t(device), .stream = stream};
  if (stream == latest.stream && block.device == latest.device)
    return allocate_in(latest.queue, latest, size, device);
  void *handle = handle_of(stream);
  if (PyErr_Occurred())
    return NULL;
  ol_queue_handle_t queue = NULL;
  ol_result_t error = olm_hook_find_queue(block.device, handle, &queue);
  if (error)
    return retry(size, error);
  if (handle != PER_THREAD_STREAM) {
    PyObject *previous = latest.stream;
    Py_IncRef(stream);
    block.queue = queue;
    latest = block;
    Py_DecRef(previous);
  }
  return allocate_in(queue, block, size, device);
}

static PyObject *allocate(PyObject *unused, PyObject *size) {
  (void)unused;
  PyObject *device =
      olm_hook_count_gpus() == 1 ? PyLong_FromSize_t(0) : PyObject_CallNoArgs(cupy[GET_DEVICE]);
  PyObject *stream = device ? CALL(cupy[GET_STREAM], device) : NULL;
  PyObject *pointer = stream ? allocate_on(size, device, stream) : NULL;
  Py_DecRef(stream);
  Py_DecRef(device);
  return pointer;
}

OLM_HOOK PyObject *olm_cupy_make_allocator(PyObject *parts);
PyObject *olm_cupy_make_allocator(PyObject *parts) {
  static PyMethodDef definition = {"olmem_allocate", allocate, METH_O, NULL};
  Py_IncRef(parts);
  for (ptrdiff_t i = 0; i < PARTS; i++)
    if (!(cupy[i] = PyTuple_GetItem(parts, i)))
      return NULL;
  return PyCFunction_NewEx(&definition, NULL, NULL);
}
