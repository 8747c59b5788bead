/* What a scene of the workload runs on. Any call may fail, so a scene goes on with what it has:
 * each function here accepts the null that another gave, and then does nothing. */
#ifndef OLMEM_TEST_STAGE_H
#define OLMEM_TEST_STAGE_H

#include "sim/simulator.h"

#define HOST OL_ALLOC_TYPE_HOST
#define MANAGED OL_ALLOC_TYPE_MANAGED

/* What each pool of the first device may reserve in the scenes that run out. */
#define BUDGET (40 * MIB)

extern ol_device_handle_t gpu, peer, cpu;

/* A live block, of which a sample of bytes holds `value` if it is `trusted`. */
struct block {
  char *address; /* null once it is freed */
  size_t size;
  ol_device_handle_t device;
  ol_alloc_type_t kind;
  uint8_t value;
  bool trusted;
  bool written_later; /* by queued work, which may yet fail */
};

/* Checks that a failure is clear and has left the manager sound. */
#define succeeds(call) judge(call, #call)
bool judge(ol_result_t result, const char *call);
/* How many calls have failed since the stage was opened. */
unsigned count_failures(void);

/* A new block is written at once, on the queue if there is one. */
struct block *take(ol_device_handle_t device, ol_alloc_type_t kind, size_t size, size_t alignment);
struct block *take_on(ol_queue_handle_t queue, ol_alloc_type_t kind, size_t size);
void mark(ol_queue_handle_t queue, struct block *block);
/* With a null queue it is olMemFree. */
void give(ol_queue_handle_t queue, struct block *block);

/* Its work runs only when something waits for it. The stage destroys it, unless the scene has. */
ol_queue_handle_t open_queue(ol_device_handle_t device);
ol_queue_handle_t open_native_queue(bool borrowed, void **stream);
void close_queue(ol_queue_handle_t queue);
bool sync_queue(ol_queue_handle_t queue);

/* Of the first device's memory. The stage destroys it, unless the scene has. */
ol_mem_pool_handle_t open_pool(uint32_t flags);
struct block *take_from(ol_mem_pool_handle_t pool, ol_queue_handle_t queue, size_t size);
void close_pool(ol_mem_pool_handle_t pool);

/* Its blocks and queues end. */
void reset_device(ol_device_handle_t device);

/* Ordinary memory that outlives the library's use of it. */
char *pageable(void);
#define PAGEABLE_SIZE (4 * MIB)

/* Gives whether the library has started, with its simulated devices. */
bool stage_open(void);
/* With no fault to come: waits for all work, checks the blocks' bytes and gives everything back. */
void stage_clear(bool device_is_lost);

/* share_scene.c */
void share_blocks(void);

/* program_scene.c */
void launch_kernels(void);

/* pool_scenes.c */
void use_made_pools(void);
void use_whole_allocations(void);
void allocate_in_captures(void);
void run_ahead(void);
void reset_a_device(void);

struct scene {
  const char *name;
  void (*play)(void);
};
extern const struct scene scenes[];
extern const size_t scene_count;

#endif
