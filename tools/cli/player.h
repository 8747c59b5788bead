/* Makes a trace's calls on one device. */
#ifndef OLM_PLAYER_H
#define OLM_PLAYER_H

#include "cli/commands.h"
#include "cli/load.h"
#include "support/devices.h"
#include "trace/trace.h"

/* A trace's further queues share these, since it may have made and destroyed thousands. */
enum { OLM_PLAYER_QUEUES = 64 };

typedef struct olm_player {
  const char *path;
  olm_trace_t trace;
  olm_listed_device_t device;
  uint64_t limit; /* of each pool; 0 for none */
  void **blocks;  /* by slot; null if not live */
  ol_queue_handle_t queues[OLM_PLAYER_QUEUES];
  unsigned queue_count;
  bool is_busy;
  olm_load_t loads[OLM_PLAYER_QUEUES];
} olm_player_t;

/* Reads the trace, printing any warning, and starts the library. */
bool olm_player_open(olm_player_t *player, const olm_options_t *options);
void olm_player_close(olm_player_t *player);

/* Plays the operations from `first` up to `end`. The problem names the line that failed. */
bool olm_player_play(olm_player_t *player, size_t first, size_t end);
bool olm_player_sync(const olm_player_t *player);

/* The sums over the pools that the trace uses. */
bool olm_player_stats(const olm_player_t *player, ol_mem_stats_t *total);

#endif
