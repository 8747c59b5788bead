/* The blocks that the program has from olmem, with what the driver would know of each. */
#ifndef OLM_LAUNCHER_BLOCKS_H
#define OLM_LAUNCHER_BLOCKS_H

#include "account.h"
#include "gpus.h"

typedef struct block {
  CUdeviceptr base;
  size_t size;
  gpu_t *gpu;
  request_t kind;
  unsigned host_flags;
  bool syncs_copies; /* CU_POINTER_ATTRIBUTE_SYNC_MEMOPS */
  bool can_survive;
  bool is_survivor; /* of its context, and so no longer known to olmem */
  uint64_t id;      /* given by blocks_add, and never to another buffer */
} block_t;

/* False if there is no host memory. */
bool blocks_add(const block_t *block);
/* Copies the block that holds the address. */
bool blocks_find(CUdeviceptr address, block_t *block);
bool blocks_overlap(CUdeviceptr start, size_t size);
/* Both give false if the block has gone. */
bool blocks_update(const block_t *block);
bool blocks_remove(const block_t *block);
/* Removes the GPU's blocks, but for those that survivors.h describes. */
void blocks_end_context(const gpu_t *gpu);

/* The most device memory that has been live at once. */
uint64_t blocks_peak(const gpu_t *gpu);

#endif
