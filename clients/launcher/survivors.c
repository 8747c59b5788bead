#include "survivors.h"

#include "blocks.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct postponed {
  CUresult (*call)(CUdeviceptr, size_t);
  CUdeviceptr start;
  size_t size;
  struct postponed *next;
} postponed_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* comes before that of blocks.c */
/* Under the lock. They stay in order, since addresses can be freed only once they are unmapped. */
static postponed_t *first;
static postponed_t **end = &first;

/* Without host memory the call is never made, which loses only the memory. */
static CUresult call_or_postpone(postponed_t request) {
  if (!blocks_overlap(request.start, request.size))
    return request.call(request.start, request.size);
  postponed_t *kept = malloc(sizeof *kept);
  if (kept) {
    *kept = request;
    pthread_mutex_lock(&lock);
    *end = kept;
    end = &kept->next;
    pthread_mutex_unlock(&lock);
  }
  return CUDA_SUCCESS;
}

CUresult survivors_unmap(CUdeviceptr start, size_t size) {
  return call_or_postpone((postponed_t){driver.MemUnmap, start, size, NULL});
}

CUresult survivors_free_addresses(CUdeviceptr start, size_t size) {
  return call_or_postpone((postponed_t){driver.MemAddressFree, start, size, NULL});
}

void survivors_catch_up(void) {
  pthread_mutex_lock(&lock);
  for (end = &first; *end;) {
    postponed_t *request = *end;
    if (blocks_overlap(request->start, request->size)) {
      end = &request->next;
      continue;
    }
    request->call(request->start, request->size);
    *end = request->next;
    free(request);
  }
  pthread_mutex_unlock(&lock);
}
