#include "model.h"

#include <inttypes.h>
#include <stdio.h>

void ledger_report(struct ledger *ledger, const char *format, ...) {
  if (ledger->violation[0])
    return;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(ledger->violation, sizeof ledger->violation, format, arguments);
  va_end(arguments);
}

/* ---- Order ---- */

static bool read_progress(const struct lane *lane, ol_sim_progress_t *progress) {
  return sim->GetProgressById(lane->stream_id, progress);
}

uint64_t lane_enqueued(const struct lane *lane) {
  ol_sim_progress_t progress;
  return read_progress(lane, &progress) ? progress.Enqueued : 0;
}

bool lane_has_finished(const struct lane *lane, uint64_t position) {
  ol_sim_progress_t progress;
  return !read_progress(lane, &progress) || progress.Finished >= position;
}

bool lane_happens_after(const struct ledger *ledger, const struct lane *lane,
                        const struct lane *earlier, uint64_t position) {
  return lane == earlier || lane->happens_after[earlier - ledger->lanes] >= position;
}

void lane_note_wait(const struct ledger *ledger, struct lane *lane, const struct lane *earlier,
                    uint64_t count) {
  for (unsigned i = 0; i < ledger->lane_count; i++) {
    uint64_t known = earlier == &ledger->lanes[i] ? count : earlier->happens_after[i];
    if (known > lane->happens_after[i])
      lane->happens_after[i] = known;
  }
}

/* ---- Memory ---- */

static bool footprint_take(struct footprint *memory) {
  memory->count = 0;
  for (size_t done = 0; done < memory->size;) {
    assert_that(memory->count < MAX_PIECES, "the block has too many chunks for the model");
    ol_sim_location_t *piece = &memory->pieces[memory->count++];
    if (!sim->Locate(memory->address + done, piece))
      return false;
    if (piece->Length > memory->size - done)
      piece->Length = memory->size - done;
    done += piece->Length;
  }
  return true;
}

static bool footprint_is_unchanged(const struct footprint *memory) {
  struct footprint now;
  now.address = memory->address;
  now.size = memory->size;
  return footprint_take(&now) && now.count == memory->count &&
         memcmp(now.pieces, memory->pieces, now.count * sizeof *now.pieces) == 0;
}

/* Given one footprint twice, it tells whether the block aliases itself. */
static bool footprints_overlap(const struct footprint *a, const struct footprint *b) {
  for (unsigned i = 0; i < a->count; i++)
    for (unsigned j = 0; j < b->count; j++)
      if (&a->pieces[i] != &b->pieces[j] && pieces_overlap(&a->pieces[i], &b->pieces[j]))
        return true;
  return false;
}

void ledger_add_use(struct ledger *ledger, const struct lane *lane, uint64_t position,
                    const struct footprint *memory) {
  assert_that(ledger->use_count < MAX_USES, "too much pending work for the model");
  ledger->uses[ledger->use_count++] = (struct use){lane, position, *memory};
}

static void review_graph(struct ledger *ledger, const struct graph *graph) {
  for (unsigned i = 0; i < graph->block_count; i++) {
    const struct footprint *memory = &graph->blocks[i].memory;
    if (!footprint_is_unchanged(memory))
      ledger_report(ledger, "%zu bytes at %p of a graph lost their memory", memory->size,
                    (void *)memory->address);
  }
}

static void review_import(struct ledger *ledger, const struct import *import) {
  if (!footprint_is_unchanged(&import->memory))
    ledger_report(ledger, "%zu imported bytes at %p lost their memory", import->memory.size,
                  (void *)import->memory.address);
}

void ledger_review(struct ledger *ledger) {
  for (unsigned i = 0; i < MAX_IMPORTS; i++)
    if (ledger->imports[i].address)
      review_import(ledger, &ledger->imports[i]);
  for (unsigned i = 0; i < MAX_GRAPHS; i++)
    review_graph(ledger, &ledger->graphs[i]);
  for (unsigned i = 0; i < ledger->use_count;) {
    struct use *use = &ledger->uses[i];
    /* In this order, since the mapping may rightly change as soon as the use is over. */
    bool is_in_place = footprint_is_unchanged(&use->memory);
    if (lane_has_finished(use->lane, use->position)) {
      *use = ledger->uses[--ledger->use_count];
      continue;
    }
    if (!is_in_place)
      ledger_report(ledger, "unordered: %zu bytes at %p lost their memory with work pending",
                    use->memory.size, (void *)use->memory.address);
    i++;
  }
}

/* A wait that the manager has added is not in the clocks. But a sync runs only what the lane
 * depends on, so it finishes the use exactly if there is such a wait. */
static bool manager_has_ordered(struct lane *lane, const struct use *use) {
  return olSyncQueue(lane->queue) == OL_SUCCESS && lane_has_finished(use->lane, use->position);
}

static const char *describe(const struct lane *lane) {
  static const char *const kinds[LANE_KINDS] = {"own", "wrapped", "borrowed"};
  static const char *const ended[LANE_KINDS] = {"ended own", "ended wrapped", "ended borrowed"};
  return (lane->queue ? kinds : ended)[lane->kind];
}

static void judge_reuse(struct ledger *ledger, const struct footprint *memory, struct lane *lane,
                        const struct use *use) {
  if (lane == use->lane)
    ledger->ordered_by_queue++;
  else if (lane && lane_happens_after(ledger, lane, use->lane, use->position))
    ledger->ordered_by_event++;
  else if (lane && manager_has_ordered(lane, use))
    ledger->ordered_by_manager++;
  else
    ledger_report(ledger,
                  "unordered: %zu bytes at %p went to lane %td while operation %" PRIu64
                  " of %s lane %td on %zu bytes at %p was pending",
                  memory->size, (void *)memory->address, lane ? lane - ledger->lanes : -1,
                  use->position, describe(use->lane), use->lane - ledger->lanes, use->memory.size,
                  (void *)use->memory.address);
}

static void report_sharing(struct ledger *ledger, const struct footprint *memory,
                           const struct footprint *other, const char *whose) {
  ledger_report(ledger, "%zu new bytes at %p share memory with %zu bytes at %p of %s", memory->size,
                (void *)memory->address, other->size, (void *)other->address, whose);
}

/* `capture` is the graph that the block is for, if any. */
static void judge_block(struct ledger *ledger, struct footprint *memory, struct lane *lane,
                        const struct graph *capture) {
  if (!footprint_take(memory))
    ledger_report(ledger, "%zu new bytes at %p are not all mapped", memory->size,
                  (void *)memory->address);
  if (footprints_overlap(memory, memory))
    report_sharing(ledger, memory, memory, "the same block");
  for (unsigned i = 0; i < MAX_BLOCKS; i++)
    if (ledger->live[i] && footprints_overlap(memory, ledger->live[i]))
      report_sharing(ledger, memory, ledger->live[i], "a live block");
  for (unsigned i = 0; i < MAX_IMPORTS; i++)
    if (footprints_overlap(memory, &ledger->imports[i].memory))
      report_sharing(ledger, memory, &ledger->imports[i].memory, "an import");
  for (const struct graph *graph = ledger->graphs; graph < ledger->graphs + MAX_GRAPHS; graph++)
    for (unsigned i = 0; graph != capture && i < graph->block_count; i++)
      if (footprints_overlap(memory, &graph->blocks[i].memory))
        report_sharing(ledger, memory, &graph->blocks[i].memory, "a graph");
  for (unsigned i = 0; i < ledger->use_count; i++) {
    const struct use *use = &ledger->uses[i];
    if (footprints_overlap(memory, &use->memory) && !lane_has_finished(use->lane, use->position))
      judge_reuse(ledger, memory, lane, use);
  }
}

void ledger_add_block(struct ledger *ledger, unsigned slot, struct footprint *memory,
                      struct lane *lane) {
  judge_block(ledger, memory, lane, NULL);
  ledger->live[slot] = memory;
  ledger->live_bytes += memory->size;
  if (ledger->live_bytes > ledger->peak_live_bytes)
    ledger->peak_live_bytes = ledger->live_bytes;
}

/* A graph may be launched on any stream, so no earlier work is ordered before it. */
void ledger_add_graph_block(struct ledger *ledger, struct graph *graph, struct graph_block *block) {
  judge_block(ledger, &block->memory, NULL, graph);
  for (const struct graph_block *other = graph->blocks; other < block; other++) {
    if (!footprints_overlap(&block->memory, &other->memory))
      continue;
    if (!other->is_freed_before[block->branch])
      report_sharing(ledger, &block->memory, &other->memory, "an unordered block of its capture");
    ledger->reused_in_capture++;
  }
  graph->block_count++;
}

void ledger_remove_block(struct ledger *ledger, unsigned slot) {
  const struct footprint *memory = ledger->live[slot];
  if (memory->count > 0 && !footprint_is_unchanged(memory))
    ledger_report(ledger, "%zu live bytes at %p lost their memory", memory->size,
                  (void *)memory->address);
  ledger->live_bytes -= memory->size;
  ledger->live[slot] = NULL;
}
