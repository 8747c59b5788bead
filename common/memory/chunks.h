/* Virtual-memory backing: creating, remapping and releasing physical chunks. Everything here needs
 * `grow`, and takes the pool's lock by itself. */
#ifndef OLM_MEMORY_CHUNKS_H
#define OLM_MEMORY_CHUNKS_H

#include "memory/heap.h"
#include "memory/mappings.h"

#define OLM_LARGEST_CHUNK (32 * OLM_MIB)

/* Gives a heap its addresses, if it has none yet. */
ol_plugin_status_t olm_chunks_reserve_addresses(olm_pool_t *pool, unsigned heap);

/* Finishes what olm_mappings_claim began: unmaps the stale mappings and fills every hole under the
 * block. If it fails, the block pins nothing. */
ol_plugin_status_t olm_chunks_back(const olm_block_t *block, olm_timeline_t *user,
                                   olm_mapping_t *stale);

/* Releases idle chunks until no more than `keep` bytes are reserved. */
ol_plugin_status_t olm_chunks_trim(olm_pool_t *pool, size_t keep);

void olm_chunks_destroy(olm_pool_t *pool);

#endif
