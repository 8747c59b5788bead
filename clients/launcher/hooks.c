/* Exports the functions of hooks.def. The real driver is a dependency of this library, so the
 * dynamic linker and dlsym find every other function there. */
#include "account.h"
#include "captures.h"
#include "contexts.h"
#include "copies.h"
#include "memory.h"
#include "pointers.h"

static CUresult substitute_hook(CUresult result, void **found);

/* Repeats a call that ran out of memory, if the pools had idle memory to give back. */
#define RETRYING(call)                                                                             \
  ((result = (call)) == CUDA_ERROR_OUT_OF_MEMORY && gpus_trim() ? (call) : result)
/* `serve` either sets `result` and gives true, or leaves the call to the driver. */
#define SERVED_OR(serve, call) ((serve) ? result : RETRYING(call))
/* A stream by a handle that means the same to either twin of a function. */
#define NAMED(stream) ((stream) ? (stream) : null_stream)
/* These three read the parameters by name. */
#define BEGINNING_CAPTURE(call)                                                                    \
  (capture_expect(NAMED(stream)) ? capture_confirm(NAMED(stream), call) : CUDA_ERROR_OUT_OF_MEMORY)
#define COPYING(direction, stream, call)                                                           \
  SERVED_OR(copy_serve(direction, to, from, size, NAMED(stream), &result), call)
#define FILLING(call)                                                                              \
  (pointer_overruns(to, count, sizeof value) ? CUDA_ERROR_INVALID_VALUE : (call))

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and lists */

/* cuda.h makes macros of many of the exported names, so they are given as labels. */
#define ENTRY(name, default_stream, parameters, expression)                                        \
  EXPORT CUresult hook_##name parameters __asm__("cu" #name);                                      \
  CUresult hook_##name parameters {                                                                \
    __attribute__((unused)) CUstream null_stream = default_stream;                                 \
    __attribute__((unused)) CUresult result = CUDA_SUCCESS;                                        \
    CUresult(*real) parameters = driver.name;                                                      \
    return real ? (expression) : CUDA_ERROR_NOT_SUPPORTED;                                         \
  }
#include "hooks.def"
#undef ENTRY

/* The driver has chosen a version of the function, which is then known by its address. */
static CUresult substitute_hook(CUresult result, void **found) {
  static const struct {
    void *const *real;
    void *hook;
  } hooks[] = {
#define ENTRY(name, default_stream, parameters, expression)                                        \
  {(void *const *)&driver.name, (void *)hook_##name},
#include "hooks.def"
  };
  if (result != CUDA_SUCCESS || !found || !*found)
    return result;
  for (size_t i = 0; i < sizeof hooks / sizeof *hooks; i++)
    if (*found == *hooks[i].real)
      *found = hooks[i].hook;
  return result;
}

/* NOLINTEND(bugprone-macro-parentheses) */
