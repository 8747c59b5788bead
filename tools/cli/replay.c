/* olmem replay */
#include "cli/player.h"
#include "cli/progress.h"
#include "support/measure.h"
#include "support/problem.h"
#include "support/text.h"

#include <inttypes.h>

/* The progress bar is drawn between batches, outside the timed part. */
enum { BATCH = 4096 };

typedef struct figures {
  double ns_per_pair;
  uint64_t peak_reserved; /* since the start, as the library's peak cannot be reset */
  double reserved_over_live;
  double driver_calls_per_1000;
} figures_t;

typedef struct replay {
  olm_player_t player;
  olm_progress_t progress;
  unsigned passes;
  uint64_t driver_calls; /* up to the last figures taken */
  figures_t first;
  figures_t later;
} replay_t;

static bool play_pass(replay_t *replay, unsigned pass, double *ns_per_pair) {
  const olm_trace_t *trace = &replay->player.trace;
  uint64_t elapsed = 0;
  for (size_t first = 0; first < trace->op_count; first += BATCH) {
    olm_progress_update(&replay->progress,
                        (pass + (double)first / (double)trace->op_count) / replay->passes);
    size_t end = first + BATCH < trace->op_count ? first + BATCH : trace->op_count;
    uint64_t start = olm_clock_ns();
    if (!olm_player_play(&replay->player, first, end))
      return olm_fail("%s (in pass %u)", olm_problem(), pass + 1);
    elapsed += olm_clock_ns() - start;
  }
  *ns_per_pair = (double)elapsed / (double)trace->allocation_count;
  return replay->player.is_busy || olm_player_sync(&replay->player);
}

static bool measure_passes(replay_t *replay, unsigned first, unsigned count, figures_t *figures) {
  const olm_trace_t *trace = &replay->player.trace;
  double times[OLM_MAX_PASSES];
  for (unsigned i = 0; i < count; i++)
    if (!play_pass(replay, first + i, &times[i]))
      return false;
  ol_mem_stats_t stats;
  if (!olm_player_stats(&replay->player, &stats))
    return false;
  *figures = (figures_t){
      .ns_per_pair = olm_median(times, count),
      .peak_reserved = stats.PeakReservedBytes,
      .reserved_over_live = (double)stats.PeakReservedBytes / (double)trace->peak_bytes,
      .driver_calls_per_1000 = 1000.0 * (double)(stats.DriverCalls - replay->driver_calls) /
                               ((double)trace->allocation_count * count)};
  replay->driver_calls = stats.DriverCalls;
  return true;
}

static void print_figures(const char *label, const figures_t *figures) {
  printf("%-14s %10s %14s %19.3f %28.2f\n", label, olm_count_text(figures->ns_per_pair).text,
         olm_size_text(figures->peak_reserved).text, figures->reserved_over_live,
         figures->driver_calls_per_1000);
}

static void print_text(const replay_t *replay) {
  const olm_player_t *player = &replay->player;
  printf("%s: %s allocations, peak live %s\n", player->path,
         olm_count_text((double)player->trace.allocation_count).text,
         olm_size_text(player->trace.peak_bytes).text);
  printf("on %s:%u (%s)", player->device.plugin, player->device.ordinal, player->device.name);
  if (player->limit)
    printf(", limit %s", olm_size_text(player->limit).text);
  if (player->is_busy)
    printf(", kept busy");
  printf("\n\n%-14s %10s %14s %19s %28s\n", "", "ns a pair", "peak reserved", "reserved over live",
         "driver calls a 1,000 allocs");
  print_figures("first pass", &replay->first);
  if (replay->passes > 1)
    print_figures("later passes", &replay->later);
}

static void print_figures_json(const figures_t *figures) {
  printf("{\"ns_per_pair\": %.1f, \"peak_reserved_bytes\": %" PRIu64
         ", \"reserved_over_live\": %.4f, \"driver_calls_per_1000\": %.3f}",
         figures->ns_per_pair, figures->peak_reserved, figures->reserved_over_live,
         figures->driver_calls_per_1000);
}

static void print_json(const replay_t *replay) {
  const olm_player_t *player = &replay->player;
  printf("{\n  \"trace\": ");
  olm_text_write_json(stdout, player->path);
  printf(",\n  \"plugin\": ");
  olm_text_write_json(stdout, player->device.plugin);
  printf(",\n  \"device\": ");
  olm_text_write_json(stdout, player->device.name);
  printf(",\n  \"allocations\": %zu,\n  \"peak_live_bytes\": %" PRIu64
         ",\n  \"limit_bytes\": %" PRIu64
         ",\n  \"passes\": %u,\n  \"busy\": %s,\n  \"first_pass\": ",
         player->trace.allocation_count, player->trace.peak_bytes, player->limit, replay->passes,
         player->is_busy ? "true" : "false");
  print_figures_json(&replay->first);
  printf(",\n  \"later_passes\": ");
  if (replay->passes > 1)
    print_figures_json(&replay->later);
  else
    printf("null");
  printf("\n}\n");
}

bool olm_command_replay(const olm_options_t *options) {
  replay_t replay = {.passes = options->passes, .progress = olm_progress_start()};
  if (!olm_player_open(&replay.player, options))
    return false;
  bool done = measure_passes(&replay, 0, 1, &replay.first) &&
              (replay.passes == 1 || measure_passes(&replay, 1, replay.passes - 1, &replay.later));
  olm_progress_end(&replay.progress);
  if (done && options->json)
    print_json(&replay);
  else if (done)
    print_text(&replay);
  olm_player_close(&replay.player);
  return done;
}
