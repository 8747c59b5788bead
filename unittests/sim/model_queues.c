/* What the model's user does with queues and streams. */
#include "model_user.h"

void leave_lock(struct user *user, struct lane *lane) {
  lane->callers++;
  pthread_mutex_unlock(&user->ledger.lock);
}

void retake_lock(struct user *user, struct lane *lane) {
  pthread_mutex_lock(&user->ledger.lock);
  lane->callers--;
}

bool lane_is_usable(const struct lane *lane) {
  return lane->queue && !lane->is_capturing;
}

struct lane *pick_lane(struct user *user, struct random *random) {
  struct lane *lane = NULL;
  do
    lane = user->active[random_below(random, ACTIVE_LANES)];
  while (lane->is_capturing);
  return lane;
}

ol_queue_handle_t queue_of(const struct lane *lane) {
  ol_queue_handle_t queue = lane->queue;
  if (lane->kind == BORROWED)
    assert_ok(olBorrowQueue(lane->device, lane->stream, &queue));
  assert_that(queue == lane->queue, "a borrowed stream has changed its queue");
  return queue;
}

/* ---- Lifetime ---- */

void open_lane(struct user *user, unsigned place, enum lane_kind kind) {
  struct lane *lane = &user->ledger.lanes[user->ledger.lane_count++];
  lane->device = place == PEER_PLACE ? user->fixture->peer : user->fixture->device;
  lane->kind = place == PEER_PLACE ? OWN : kind;
  if (lane->kind == OWN) {
    struct lazy_queue lazy = create_lazy_queue(lane->device);
    lane->queue = lazy.queue;
    lane->stream = lazy.stream;
  } else {
    lane->stream = new_lazy_stream();
    assert_ok(lane->kind == WRAPPED
                  ? olCreateQueueFromNative(lane->device, lane->stream, &lane->queue)
                  : olBorrowQueue(lane->device, lane->stream, &lane->queue));
    if (user->options.captures == ANNOUNCED_BY_QUEUE)
      assert_ok(olAnnounceCaptures(lane->device, lane->queue));
  }
  ol_sim_progress_t progress;
  assert_that(sim->GetProgress(lane->stream, &progress), "the new stream is gone");
  lane->stream_id = progress.StreamId;
  user->active[place] = lane;
}

void close_lane(struct user *user, struct lane *lane) {
  check(user, olDestroyQueue(lane->queue));
  lane->queue = NULL;
}

void forget_finished_lanes(struct user *user) {
  for (unsigned i = 0; i < user->ledger.lane_count; i++) {
    struct lane *lane = &user->ledger.lanes[i];
    if (lane->queue || !lane->stream || !lane_has_finished(lane, lane_enqueued(lane)))
      continue;
    if (lane->kind != OWN)
      sim->DestroyStream(lane->stream);
    lane->stream = NULL;
  }
}

/* The library is not told, the stream's work stays pending, and the next stream gets its handle. */
static void destroy_borrowed_stream(struct user *user, struct lane *lane) {
  free_blocks_of(user, lane);
  free_survivors_of(user, lane);
  assert_that(sim->DestroyStream(lane->stream), "the borrowed stream is gone");
  lane->queue = NULL;
  lane->stream = NULL;
  user->ledger.streams_destroyed++;
}

void replace_queue(struct user *user, struct random *random) {
  static const enum lane_kind kinds[] = {OWN, OWN, WRAPPED, BORROWED, BORROWED};
  unsigned place = (unsigned)random_below(random, ACTIVE_LANES);
  struct lane *lane = user->active[place];
  if (lane->callers > 0 || lane->is_capturing || user->ledger.lane_count == MAX_LANES ||
      (lane->kind == BORROWED && is_freeing_block_of(user, lane)))
    return;
  if (lane->kind != BORROWED || random_below(random, 4) == 0)
    close_lane(user, lane);
  else
    destroy_borrowed_stream(user, lane);
  forget_finished_lanes(user);
  /* One lane is always borrowed, so that there is a stream to capture. */
  open_lane(user, place,
            place == BORROWED ? BORROWED : kinds[random_below(random, COUNT_OF(kinds))]);
}

/* ---- Order ---- */

static void wait_for_lane(struct user *user, struct lane *lane, struct lane *earlier) {
  if (user->options.avoids_events) {
    check(user, olSyncQueue(earlier->queue));
    return;
  }
  ol_event_handle_t event = NULL;
  uint64_t count = lane_enqueued(earlier);
  assert_ok(olCreateEvent(earlier->queue, OL_EVENT_FLAGS_NONE, &event));
  check(user, olWaitEvents(lane->queue, &event, 1));
  check(user, olDestroyEvent(event));
  lane_note_wait(&user->ledger, lane, earlier, count);
}

bool is_ordered(struct user *user, struct lane *lane, const struct point *point) {
  return !point->lane || lane_happens_after(&user->ledger, lane, point->lane, point->position) ||
         lane_has_finished(point->lane, point->position);
}

bool order_after(struct user *user, struct lane *lane, const struct point *point) {
  if (is_ordered(user, lane, point))
    return true;
  if (!lane_is_usable(point->lane))
    return false;
  wait_for_lane(user, lane, point->lane);
  return true;
}

void wait_for_event(struct user *user, struct random *random) {
  struct lane *lane = pick_lane(user, random);
  wait_for_lane(user, lane, pick_lane(user, random));
}

void sync_queue(struct user *user, struct random *random) {
  struct lane *lane = pick_lane(user, random);
  leave_lock(user, lane);
  ol_result_t result = olSyncQueue(lane->queue);
  retake_lock(user, lane);
  check(user, result);
}

void query_queue(struct user *user, struct random *random) {
  bool is_idle = false;
  check(user, olQueryQueue(pick_lane(user, random)->queue, &is_idle));
}

/* Destroyed queues advance too. */
void step_queue(struct user *user, struct random *random) {
  struct ledger *ledger = &user->ledger;
  struct lane *lane = &ledger->lanes[random_below(random, ledger->lane_count)];
  void *stream = lane->stream ? lane->stream : pick_lane(user, random)->stream;
  for (uint64_t steps = 1 + random_below(random, 8); steps > 0 && sim->Step(stream);)
    steps--;
}
