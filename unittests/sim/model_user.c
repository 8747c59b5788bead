/* A run of the model: which action comes next, and the end. */
#include "model_user.h"

void check_result(struct user *user, ol_result_t result, const char *function, const char *call) {
  if (result)
    ledger_report(&user->ledger, "%s failed in %s: %s", call, function, result->Details);
}

static void act(struct user *user, struct random *random) {
  static const struct {
    unsigned per_mille;
    action_t *run;
  } actions[] = {{285, allocate},         {255, free_block},  {170, use_some_block},
                 {1, run_ahead},          {82, step_queue},   {8, replace_import},
                 {30, wait_for_event},    {10, sync_queue},   {12, query_queue},
                 {8, replace_queue},      {6, trim},          {4, set_limit},
                 {5, replace_pool},       {2, count_pool},    {2, reset_peer},
                 {100, capture_step},     {12, launch_graph}, {4, destroy_graph},
                 {4, free_some_survivors}};
  uint64_t choice = random_below(random, 1000);
  size_t i = 0;
  for (; choice >= actions[i].per_mille; i++)
    choice -= actions[i].per_mille;
  actions[i].run(user, random);
  if (actions[i].run == allocate || actions[i].run == trim)
    ledger_review(&user->ledger);
}

static void run_thread(unsigned index, void *shared) {
  struct user *user = shared;
  struct random random = random_start(index);
  bool is_over = false;
  for (unsigned i = 0; i < user->options.actions / user->options.threads && !is_over; i++) {
    pthread_mutex_lock(&user->ledger.lock);
    act(user, &random);
    is_over = user->ledger.violation[0] != '\0';
    pthread_mutex_unlock(&user->ledger.lock);
  }
}

static void finish(struct user *user) {
  destroy_graphs(user);
  destroy_pools(user);
  close_imports(user);
  for (unsigned i = 0; i < MAX_BLOCKS; i++)
    if (user->blocks[i].is_live)
      check(user, olMemFree((void *)user->blocks[i].memory.address));
  ledger_review(&user->ledger);
  for (unsigned i = 0; i < ACTIVE_LANES; i++)
    close_lane(user, user->active[i]);
  check(user, olSyncDevice(user->fixture->device));
  check(user, olSyncDevice(user->fixture->peer));
  forget_finished_lanes(user);

  for (unsigned i = 0; i < user->read_count; i++) {
    const struct read *read = &user->reads[i];
    for (unsigned j = 0; j < read->count; j++)
      if (read->found[j] != read->expected)
        ledger_report(&user->ledger, "read %u found %u where %u was written", i, read->found[j],
                      read->expected);
  }
}

const struct ledger *model_run(const struct fixture *f, struct model_options options) {
  struct user *user = test_buffer(sizeof *user);
  pthread_mutex_init(&user->ledger.lock, NULL);
  user->fixture = f;
  user->options = options;
  if (options.captures == ANNOUNCED_BY_DEVICE)
    assert_ok(olAnnounceCaptures(f->device, NULL));
  for (unsigned i = 0; i < ACTIVE_LANES; i++)
    open_lane(user, i, (enum lane_kind)(i % LANE_KINDS));
  prepare_captures(user);
  run_threads(options.threads, run_thread, user);
  finish(user);
  return &user->ledger;
}
