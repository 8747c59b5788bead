/* The recorder, which writes docs/trace-format.md's lines to the file that OLMEM_RECORD names. */
#ifndef OLM_DEBUG_RECORD_H
#define OLM_DEBUG_RECORD_H

#include "debug/check.h"

/* Both are for init and shutdown. Stopping is harmless when nothing is being recorded. */
ol_result_t olm_record_start(const char *path);
void olm_record_stop(void);
/* In a forked child. */
void olm_record_abandon(void);

void olm_record_alloc(const olm_alloc_args_t *args, void *address);

/* A free goes between these two, so that its line precedes that of the address's next user.
 * `address` is null if the free failed. */
void olm_record_begin_free(void);
void olm_record_end_free(const olm_timeline_t *timeline, const void *address);
/* Between those two, for further frees. */
void olm_record_note_free(const olm_timeline_t *timeline, const void *address);

#endif
