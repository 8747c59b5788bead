/* The model's user: it keeps the API's rules, and otherwise does anything. Its threads share all
 * queues, blocks, pools and graphs. They hold the ledger's lock but for the calls that are meant to
 * race. */
#ifndef OLMEM_TEST_MODEL_USER_H
#define OLMEM_TEST_MODEL_USER_H

#include "model.h"

enum { ACTIVE_LANES = 6, MAX_READS = 16384, MAX_SAMPLE = 64, MAX_POOLS = 3 };

/* The place among the active lanes of the only one that is on the other device. */
enum { PEER_PLACE = ACTIVE_LANES - 1 };

#define LARGEST_BLOCK (96 * MIB)

/* Work on a block that later work must follow. It is over once `position` is finished. */
struct point {
  struct lane *lane;
  uint64_t position;
  bool is_declared; /* with olMemRecordUse */
};

struct block {
  bool is_live, is_in_call;
  ol_device_handle_t device;
  ol_alloc_type_t kind;
  const struct pool *pool; /* null unless it is of a made pool that still exists */
  const struct lane *allocated_on;
  bool has_met[MAX_LANES]; /* the lanes whose streams its free may touch */
  struct footprint memory;
  uint8_t value; /* what its sample holds, or 0 if it was never written */
  /* The allocation or the last write, whose lane is null if anybody may follow; then the reads. */
  struct point points[MAX_POINTS];
  unsigned point_count;
};

struct read {
  uint8_t expected, count;
  uint8_t found[MAX_SAMPLE];
};

/* A made pool of the first device's memory. */
struct pool {
  ol_mem_pool_handle_t handle; /* null if the place is free */
  bool has_whole_allocations;
  unsigned callers; /* threads that are in a call with it, outside the lock */
};

/* Everything is under the ledger's lock. */
struct user {
  struct ledger ledger;
  const struct fixture *fixture;
  struct model_options options;
  struct lane *active[ACTIVE_LANES];
  struct block blocks[MAX_BLOCKS];
  struct read reads[MAX_READS];
  unsigned read_count;
  uint8_t last_value;
  struct pool pools[MAX_POOLS];
  struct graph *capture; /* the one that is being captured, or null */
};

typedef void action_t(struct user *user, struct random *random);

#define check(user, call) check_result(user, call, __func__, #call)
void check_result(struct user *user, ol_result_t result, const char *function, const char *call);

/* ---- model_queues.c ---- */

/* Around a call that names the lane's queue. */
void leave_lock(struct user *user, struct lane *lane);
void retake_lock(struct user *user, struct lane *lane);

/* Whether ordinary calls may name its queue. */
bool lane_is_usable(const struct lane *lane);
struct lane *pick_lane(struct user *user, struct random *random);
/* The queue, found as an allocator hook finds it if it is borrowed. It needs no lock. */
ol_queue_handle_t queue_of(const struct lane *lane);
void open_lane(struct user *user, unsigned place, enum lane_kind kind);
void close_lane(struct user *user, struct lane *lane);
void forget_finished_lanes(struct user *user);

bool is_ordered(struct user *user, struct lane *lane, const struct point *point);
/* False if it cannot be done, because the point's queue is not usable. */
bool order_after(struct user *user, struct lane *lane, const struct point *point);

action_t replace_queue, wait_for_event, sync_queue, query_queue, step_queue;

/* ---- model_blocks.c ---- */

struct block *pick_block(struct user *user, struct random *random, bool is_live);
size_t pick_size(struct random *random, ol_alloc_type_t kind);
/* For a block that is about to be freed. */
void forget_block(struct user *user, struct block *block);
/* Both are about the blocks whose free may touch the lane's stream. */
bool is_freeing_block_of(const struct user *user, const struct lane *lane);
void free_blocks_of(struct user *user, const struct lane *lane);

action_t allocate, free_block, use_some_block, run_ahead;

/* ---- model_pools.c ---- */

action_t trim, set_limit, replace_pool, count_pool, reset_peer;
void destroy_pools(struct user *user);

/* ---- model_imports.c ---- */

action_t replace_import;
void close_imports(struct user *user);

/* ---- model_graphs.c ---- */

/* Shows the library a capture. Until it has seen one, it may wait for the device at any time. */
void prepare_captures(struct user *user);
action_t capture_step, launch_graph, destroy_graph, free_some_survivors;
/* Frees the blocks that have outlived a capture on the lane. */
void free_survivors_of(struct user *user, const struct lane *lane);
void destroy_graphs(struct user *user);

#endif
