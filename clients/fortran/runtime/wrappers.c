/* olmem-flang links with --wrap for these functions, so the program's calls of them come here.
 *
 * Plain Fortran and flang's runtime know of no CUDA attribute. They hand function results and
 * intent(out) arrays to free, and copy an object's device components with memmove. */
#include "blocks.h"
#include "section.h"
#include "streams.h"

/* Weak, so that the library also links without the options. */
#define WRAPPED __attribute__((weak))

WRAPPED void __real_free(void *address);
WRAPPED olm_flang_copy_t __real_memcpy, __real_memmove;

OLM_EXPORT void __wrap_free(void *address) {
  if (olm_block_may_be_at(address) && olm_block_base(address))
    olm_fortran_check(OLM_NOWHERE, olm_block_release(address));
  else
    __real_free(address);
}

static bool is_on_device(const void *address) {
  return olm_block_may_be_at(address) && olm_block_is_on_device(address);
}

static void *copy(void *to, const void *from, size_t size, olm_flang_copy_t *on_host) {
  if (!is_on_device(to) && !is_on_device(from))
    return on_host(to, from, size);
  olm_fortran_check(OLM_NOWHERE, olm_copy_bytes(olm_place_of(to, OLM_SIDE_HOST),
                                                olm_place_of(from, OLM_SIDE_HOST), size));
  return to;
}

OLM_EXPORT void *__wrap_memcpy(void *to, const void *from, size_t size) {
  return copy(to, from, size, __real_memcpy);
}

OLM_EXPORT void *__wrap_memmove(void *to, const void *from, size_t size) {
  return copy(to, from, size, __real_memmove);
}

/* C code may destroy a stream that Fortran made, whose queue must end first. */
#define WRAP_STREAM_DESTROY(name)                                                                  \
  WRAPPED int __real_##name(void *stream);                                                         \
  OLM_EXPORT int __wrap_##name(void *stream) {                                                     \
    olm_stream_remove((intptr_t)stream);                                                           \
    return __real_##name(stream);                                                                  \
  }

WRAP_STREAM_DESTROY(cudaStreamDestroy)
WRAP_STREAM_DESTROY(cuStreamDestroy_v2)
