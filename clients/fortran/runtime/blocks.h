/* The blocks that Fortran's variables live in, and their streams. */
#ifndef OLM_FORTRAN_BLOCKS_H
#define OLM_FORTRAN_BLOCKS_H

#include "device.h"
#include "flang.h"

/* On the stream's device, or with a null stream on the current one. */
ol_result_t olm_block_allocate(olm_slot_t slot, size_t size, const int64_t *stream, void **block);
/* In the order of the block's stream. If it has none, this waits for its device. */
ol_result_t olm_block_release(void *block);

/* The start of the block around an address, or null if there is none. */
void *olm_block_base(const void *address);
/* The device of the block around an address; -1 if there is none, or it is of another platform. */
int olm_block_device(const void *address);
/* Whether an address lies in a block that the CPU must not touch. */
bool olm_block_is_on_device(const void *address);

/* A filter, for callers that mostly see other memory. It is true for the start of each block of
 * this runtime, and for all of a range that has been noted. */
bool olm_block_may_be_at(const void *address);
void olm_block_note_range(const void *start, size_t size);

/* The stream that the block around an address was allocated on; 0 for none. */
int64_t olm_block_stream(const void *address);
ol_result_t olm_block_wait_for_stream(const void *address);

#endif
