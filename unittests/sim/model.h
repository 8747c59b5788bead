/* A random user of the library, and a ledger that judges what the library gives it.
 *
 * The rule is that no byte of physical memory has two users that nothing orders. The ledger knows
 * the order that the user made, as vector clocks, and how far each stream has come, from the
 * simulator. It knows nothing of the manager's epochs. Streams run only when stepped or waited
 * for, so work that the manager has overlooked is still pending when its memory is given away. */
#ifndef OLMEM_TEST_MODEL_H
#define OLMEM_TEST_MODEL_H

#include "simulator.h"

#include <pthread.h>

enum { MAX_LANES = 256, MAX_BLOCKS = 64, MAX_PIECES = 128, MAX_USES = 4096, MAX_POINTS = 8 };
enum { MAX_GRAPHS = 3, MAX_GRAPH_BLOCKS = 12, BRANCHES = 2, MAX_IMPORTS = 3 };

enum lane_kind { OWN, WRAPPED, BORROWED, LANE_KINDS };

/* A queue, from its creation until its work is over. Lanes are never reused. */
struct lane {
  ol_queue_handle_t queue; /* null once destroyed */
  ol_device_handle_t device;
  void *stream; /* null once that is gone too */
  uint64_t stream_id;
  enum lane_kind kind;
  bool is_capturing;
  unsigned callers; /* threads that are in a call with the queue, outside the lock */
  /* How many operations of each other lane come before this lane's next. */
  uint64_t happens_after[MAX_LANES];
};

/* The physical memory behind a range of addresses. */
struct footprint {
  const char *address;
  size_t size;
  unsigned count;
  ol_sim_location_t pieces[MAX_PIECES];
};

/* Work on a block: the operation at `position`, counted from 1, in its lane. */
struct use {
  const struct lane *lane;
  uint64_t position;
  struct footprint memory;
};

/* A block that was allocated or freed during a capture. */
struct graph_block {
  struct footprint memory;
  bool is_live;
  unsigned branch; /* that allocated it, and frees it */
  /* Whether its free comes before the next work of each branch. */
  bool is_freed_before[BRANCHES];
};

/* Its blocks are nobody else's, be they live or freed, for as long as it can be launched. */
struct graph {
  void *handle; /* null during the capture, and once it is destroyed */
  struct lane *branches[BRANCHES];
  struct graph_block blocks[MAX_GRAPH_BLOCKS];
  unsigned block_count;
  struct lane *launched_on; /* last */
  uint64_t launch_position;
};

/* Its owner may have freed it, but nobody else may have its memory. */
struct import {
  void *address;           /* null if the place is free */
  struct footprint memory; /* at the owner's address */
};

/* Everything is under `lock`. */
struct ledger {
  pthread_mutex_t lock;
  struct lane lanes[MAX_LANES];
  unsigned lane_count;
  const struct footprint *live[MAX_BLOCKS];
  struct graph graphs[MAX_GRAPHS];
  struct import imports[MAX_IMPORTS];
  size_t live_bytes, peak_live_bytes; /* of `live` */
  struct use uses[MAX_USES];          /* those that may be unfinished */
  unsigned use_count;
  char violation[256]; /* the first one, or empty */
  /* How often memory came back with work pending, by what made that right. */
  unsigned ordered_by_queue, ordered_by_event, ordered_by_manager;
  /* How often the run came to the rarer things. */
  unsigned streams_destroyed, blocks_past_their_pool, resets, reused_in_capture, launches,
      imports_made;
};

void ledger_report(struct ledger *ledger, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

uint64_t lane_enqueued(const struct lane *lane);
bool lane_has_finished(const struct lane *lane, uint64_t position);
/* Whether the lane's next operation is sure to come after that of `earlier` at `position`. */
bool lane_happens_after(const struct ledger *ledger, const struct lane *lane,
                        const struct lane *earlier, uint64_t position);
/* Notes that `lane` was made to wait for the first `count` operations of `earlier`. */
void lane_note_wait(const struct ledger *ledger, struct lane *lane, const struct lane *earlier,
                    uint64_t count);

/* Judges a new block, which is for work on `lane`, or for anybody if that is null. */
void ledger_add_block(struct ledger *ledger, unsigned slot, struct footprint *memory,
                      struct lane *lane);
/* The same for the graph's next block, which may take memory that its branch has seen freed. */
void ledger_add_graph_block(struct ledger *ledger, struct graph *graph, struct graph_block *block);
/* Checks that its memory has stayed, unless the footprint has been emptied. */
void ledger_remove_block(struct ledger *ledger, unsigned slot);
void ledger_add_use(struct ledger *ledger, const struct lane *lane, uint64_t position,
                    const struct footprint *memory);
/* Forgets finished uses, and checks that the others' addresses, and the graphs', still lead to the
 * same memory. */
void ledger_review(struct ledger *ledger);

/* Unannounced captures are for one thread: with more, the manual leaves a window. */
enum model_captures { NO_CAPTURES, UNANNOUNCED, ANNOUNCED_BY_QUEUE, ANNOUNCED_BY_DEVICE };

struct model_options {
  unsigned threads, actions;
  bool avoids_events; /* it syncs instead, so that every event is one of the manager's fences */
  bool makes_pools;   /* and resets the other device */
  bool shares;
  enum model_captures captures;
};

/* Acts at random on several threads, and leaves nothing behind. The ledger has the verdict. */
const struct ledger *model_run(const struct fixture *f, struct model_options options);

#endif
