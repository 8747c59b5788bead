/* The queue behind the integer by which Fortran names a stream. On CUDA that is a CUstream. */
#ifndef OLM_FORTRAN_STREAMS_H
#define OLM_FORTRAN_STREAMS_H

#include "device.h"

typedef struct olm_stream {
  ol_queue_handle_t queue;
  int device;
} olm_stream_t;

ol_result_t olm_stream_find(int64_t value, olm_stream_t *stream);
/* The same, for work that is about to be enqueued. On devices other than CUDA's it first waits for
 * what CUDA orders before that work: the default stream and the blocking ones wait for each other.
 */
ol_result_t olm_stream_begin_work(int64_t value, olm_stream_t *stream);
ol_result_t olm_stream_wait(int64_t value);
/* The value that names a queue; 0 if there is none. */
int64_t olm_stream_of_queue(ol_queue_handle_t queue);

/* Stream 0 of a device. */
ol_result_t olm_default_queue(int device, ol_queue_handle_t *queue);
/* Waits for that and for the device's blocking streams. */
ol_result_t olm_default_stream_wait(int device);

/* What cudaforSetDefaultStream has chosen for this thread's launches and assignments. */
extern _Thread_local int64_t olm_thread_stream;

/* Gives a new stream of the current device a queue of its own, which frees faster than a borrowed
 * one. `native` is null on devices other than CUDA's. */
ol_result_t olm_stream_add(void *native, bool is_blocking, int64_t *value);
/* Comes before a stream's destruction. False if the stream was not added. */
bool olm_stream_remove(int64_t value);

#endif
