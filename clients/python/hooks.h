/* Device memory in CUDA's terms: devices by their ordinal, and raw streams. The first call starts
 * olmem, and nothing shuts it down, because tensors are freed as late as in static destructors. */
#ifndef OLM_PYTHON_HOOKS_H
#define OLM_PYTHON_HOOKS_H

#include <olmem/olmem.h>

#ifdef __cplusplus
extern "C" {
#endif

#define OLM_HOOK __attribute__((visibility("default")))

OLM_HOOK const char *olm_hook_runtime_path(void);
int olm_hook_count_gpus(void);
OLM_HOOK ol_result_t olm_hook_get_device(int device, ol_device_handle_t *handle);
/* For a stream that may be destroyed at any time. */
OLM_HOOK ol_result_t olm_hook_find_queue(int device, void *stream, ol_queue_handle_t *queue);
/* For a stream that is never destroyed. Each call makes a queue, but for the default stream. */
OLM_HOOK ol_result_t olm_hook_wrap_stream(int device, void *stream, ol_queue_handle_t *queue);

/* A size of 0 gives null, which the next two ignore. */
OLM_HOOK ol_result_t olm_hook_allocate(int device, void *stream, size_t size, void **block);
/* Respects `stream`, which must be alive, and the stream of the allocation, which need not be. */
OLM_HOOK ol_result_t olm_hook_free(int device, void *stream, void *block);
/* Ignores memory that is not olmem's. */
OLM_HOOK ol_result_t olm_hook_record_stream(void *stream, void *address);

/* Releases what is idle. Waiting for the device first releases more, but ruins a capture. */
OLM_HOOK ol_result_t olm_hook_trim(int device, bool waits);
/* Waits for each device that holds memory, and releases all that is not live. */
OLM_HOOK ol_result_t olm_hook_empty_cache(void);
OLM_HOOK ol_result_t olm_hook_set_limit(int device, size_t bytes);
OLM_HOOK ol_result_t olm_hook_get_stats(int device, ol_mem_stats_t *stats);
/* The reserved bytes, and their peak since the last sample. */
OLM_HOOK ol_result_t olm_hook_sample_reserved(int device, uint64_t *now, uint64_t *peak);
OLM_HOOK ol_result_t olm_hook_get_capacity(int device, uint64_t *bytes);

#ifdef __cplusplus
}
#endif

#endif
