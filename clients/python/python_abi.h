/* The little that is needed of Python's stable ABI. Declared here, so that the module builds
 * without Python's headers, and one build serves every release from 3.10. */
#ifndef OLM_PYTHON_ABI_H
#define OLM_PYTHON_ABI_H

#include <stddef.h>

typedef struct PyObject PyObject;

typedef struct PyMethodDef {
  const char *name;
  PyObject *(*function)(PyObject *self, PyObject *argument);
  int flags;
  const char *documentation;
} PyMethodDef;

enum { METH_O = 8 };

#pragma GCC visibility push(default)
PyObject *PyCFunction_NewEx(PyMethodDef *definition, PyObject *self, PyObject *module);
void *PyCapsule_GetPointer(PyObject *capsule, const char *name);
PyObject *PyCapsule_New(void *pointer, const char *name, void (*destructor)(PyObject *));
void PyErr_Clear(void);
void PyErr_Fetch(PyObject **type, PyObject **value, PyObject **traceback);
PyObject *PyErr_NoMemory(void);
PyObject *PyErr_Occurred(void);
void PyErr_Restore(PyObject *type, PyObject *value, PyObject *traceback);
void PyEval_RestoreThread(void *thread);
void *PyEval_SaveThread(void);
size_t PyLong_AsSize_t(PyObject *number);
PyObject *PyLong_FromSize_t(size_t value);
PyObject *PyNumber_Index(PyObject *object);
PyObject *PyObject_CallFunction(PyObject *function, const char *format, ...);
PyObject *PyObject_CallFunctionObjArgs(PyObject *function, ...);
PyObject *PyObject_CallNoArgs(PyObject *function);
PyObject *PyObject_GetAttr(PyObject *object, PyObject *name);
PyObject *PyTuple_GetItem(PyObject *tuple, ptrdiff_t index);
void Py_DecRef(PyObject *object);
void Py_IncRef(PyObject *object);
int Py_IsInitialized(void);
#pragma GCC visibility pop

#endif
