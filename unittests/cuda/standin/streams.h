/* The insides of streams and events. */
#ifndef OLMEM_CUDA_STANDIN_STREAMS_H
#define OLMEM_CUDA_STANDIN_STREAMS_H

#include "standin.h"

typedef enum stream_kind { FREE_SLOT, NON_BLOCKING, BLOCKING, PER_THREAD, LEGACY } stream_kind_t;

/* Shared by the stream that began it and those that have joined it. */
typedef struct capture {
  CUstream origin;
  CUstreamCaptureMode mode;
  uint64_t thread;
  bool is_invalidated;
  olm_sim_graph *graph;
} capture_t;

struct CUstream_st {
  stream_kind_t kind;
  CUcontext context;
  olm_sim_stream *engine;
  uint64_t thread; /* the owner of a per-thread stream */
  capture_t *capture;
  olm_sim_event *word_wait; /* behind its latest wait for a word, or null */
};

struct CUevent_st {
  CUcontext context;
  bool timed;
  olm_sim_event *latest; /* null until recorded */
  uint64_t capture_id;   /* not 0 if its last record was captured, as this node */
  olm_sim_node node;
};

/* Guards every stream, event and capture. It is never held while waiting. */
extern pthread_mutex_t stream_lock;
extern struct CUstream_st streams[];
extern size_t slots_used;

#define FOR_EACH_STREAM(name)                                                                      \
  for (struct CUstream_st * (name) = streams; (name) < streams + slots_used; (name)++)

static inline void unlock(pthread_mutex_t *const *mutex) {
  pthread_mutex_unlock(*mutex);
}

/* Holds the lock until the block ends. */
#define LOCK_BLOCK()                                                                               \
  __attribute__((cleanup(unlock), unused)) pthread_mutex_t *const held =                           \
      (pthread_mutex_lock(&stream_lock), &stream_lock)

uint64_t this_thread(void);

/* ---- stream.c. The lock is held. ---- */

CUresult find_stream(CUstream handle, CUstream *stream);
/* Finds a stream of the current context for an operation that is `capturable` or not. */
CUresult use_stream(CUstream handle, bool capturable, CUstream *stream);
/* For the legacy stream: a capturing stream that it would wait for. */
CUstream linked_capture(CUstream stream);
/* Comes before each operation. */
void follow_linked_streams(CUstream stream);

/* ---- capture.c. The lock is held. ---- */

CUresult invalidate(CUstream stream, CUresult result);
CUresult check_capturing_thread(CUstream stream);
/* For a stream that is being destroyed. */
void abandon_capture(CUstream stream);
CUresult check_not_captured(CUevent event);
/* cuStreamWaitEvent, where the stream or the event is captured. */
CUresult wait_in_capture(CUstream stream, CUevent event);

#endif
