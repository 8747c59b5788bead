/* What the model's user does with graphs. A capture lasts for many actions, so that everything else
 * goes on beside it. */
#include "model_user.h"

static bool is_announced(const struct user *user) {
  return user->options.captures != UNANNOUNCED;
}

/* Only a stream that the program has, and that no other thread is naming, can be captured. */
static struct lane *pick_stream(struct user *user, struct random *random) {
  for (unsigned i = 0; i < ACTIVE_LANES; i++) {
    struct lane *lane = pick_lane(user, random);
    if (lane->kind != OWN && lane->callers == 0)
      return lane;
  }
  return NULL;
}

static void begin_capture(struct user *user, struct random *random) {
  struct graph *graph = &user->ledger.graphs[random_below(random, MAX_GRAPHS)];
  struct lane *lane = pick_stream(user, random);
  if (!lane || graph->handle || graph->block_count > 0)
    return;
  *graph = (struct graph){.branches = {lane}};
  if (is_announced(user))
    check(user, olNotifyCaptureBegin(lane->device));
  assert_that(sim->BeginCapture(lane->stream), "the capture did not begin");
  lane->is_capturing = true;
  user->capture = graph;
}

/* The blocks that were not freed in the capture stay, until free_survivors. */
static void forget_freed_blocks(struct graph *graph) {
  for (unsigned i = 0; i < graph->block_count;) {
    if (graph->blocks[i].is_live)
      i++;
    else
      graph->blocks[i] = graph->blocks[--graph->block_count];
  }
}

static void end_capture(struct user *user, bool keeps_graph) {
  struct graph *graph = user->capture;
  void *stream = graph->branches[0]->stream;
  if (!(keeps_graph ? sim->KeepCapture(stream, &graph->handle) : sim->EndCapture(stream)))
    ledger_report(&user->ledger, "a capture was spoiled");
  if (is_announced(user))
    check(user, olNotifyCaptureEnd(user->fixture->device));
  for (unsigned i = 0; i < BRANCHES && graph->branches[i]; i++)
    graph->branches[i]->is_capturing = false;
  if (!graph->handle)
    forget_freed_blocks(graph);
  user->capture = NULL;
}

/* Forks the second branch, or makes either wait for the other. */
static void join_branches(struct user *user, struct random *random, unsigned branch) {
  struct graph *graph = user->capture;
  if (!graph->branches[1]) {
    graph->branches[1] = pick_stream(user, random);
    if (!graph->branches[1])
      return;
    graph->branches[1]->is_capturing = true;
    branch = 1;
  }
  assert_that(sim->JoinCapture(graph->branches[branch]->stream, graph->branches[!branch]->stream),
              "the streams did not join");
  for (unsigned i = 0; i < graph->block_count; i++)
    graph->blocks[i].is_freed_before[branch] |= graph->blocks[i].is_freed_before[!branch];
}

static void allocate_in_capture(struct user *user, struct random *random, unsigned branch) {
  struct graph *graph = user->capture;
  struct lane *lane = graph->branches[branch];
  /* Sizes recur within a capture, as those of a program's temporaries do. */
  size_t size = graph->block_count > 0 && random_below(random, 2) == 0
                    ? graph->blocks[random_below(random, graph->block_count)].memory.size
                    : pick_size(random, DEVICE);
  void *address = NULL;
  ol_result_t result = olMemAllocAsync(queue_of(lane), DEVICE, size, 0, &address);
  if (result) {
    check(user, result->Code == OL_ERRC_OUT_OF_RESOURCES ? OL_SUCCESS : result);
    return;
  }
  struct graph_block *block = &graph->blocks[graph->block_count];
  *block = (struct graph_block){{.address = address, .size = size}, .is_live = true, branch};
  ledger_add_graph_block(&user->ledger, graph, block);
  assert_that(sim->Write(lane->stream, address, 1, 1), "the capture took no write");
}

static void free_in_capture(struct user *user, struct random *random) {
  struct graph *graph = user->capture;
  struct graph_block *block =
      graph->block_count ? &graph->blocks[random_below(random, graph->block_count)] : NULL;
  if (!block || !block->is_live)
    return;
  check(user, olMemFreeAsync(graph->branches[block->branch]->queue, (void *)block->memory.address));
  block->is_live = false;
  block->is_freed_before[block->branch] = true;
}

/* The library must assume that the graph uses it. */
static void free_older_block_in_capture(struct user *user, struct random *random, unsigned branch) {
  struct graph *graph = user->capture;
  struct lane *lane = graph->branches[branch];
  struct block *block = pick_block(user, random, true);
  if (!block || block->device != lane->device)
    return;
  for (unsigned i = 0; i < block->point_count; i++)
    if (!block->points[i].is_declared && !is_ordered(user, lane, &block->points[i]))
      return;
  struct graph_block *held = &graph->blocks[graph->block_count++];
  *held = (struct graph_block){.memory = block->memory};
  held->is_freed_before[branch] = true;
  forget_block(user, block);
  check(user, olMemFreeAsync(lane->queue, (void *)block->memory.address));
}

void prepare_captures(struct user *user) {
  if (user->options.captures != UNANNOUNCED)
    return;
  struct lane *lane = user->active[BORROWED];
  assert_true(sim->BeginCapture(lane->stream));
  assert_ok(olMemFreeAsync(lane->queue, must_alloc_async(lane->queue, DEVICE, 1)));
  assert_true(sim->EndCapture(lane->stream));
}

void capture_step(struct user *user, struct random *random) {
  if (user->options.captures == NO_CAPTURES)
    return;
  if (!user->capture) {
    if (random_below(random, 8) == 0)
      begin_capture(user, random);
    return;
  }
  unsigned branch = user->capture->branches[1] && random_below(random, 2) == 0;
  uint64_t choice = random_below(random, 20);
  if (choice == 0 || user->capture->block_count == MAX_GRAPH_BLOCKS)
    end_capture(user, random_below(random, 4) > 0);
  else if (choice < 3)
    join_branches(user, random, branch);
  else if (choice < 5)
    free_older_block_in_capture(user, random, branch);
  else if (choice < 11)
    allocate_in_capture(user, random, branch);
  else
    free_in_capture(user, random);
}

void launch_graph(struct user *user, struct random *random) {
  struct graph *graph = &user->ledger.graphs[random_below(random, MAX_GRAPHS)];
  struct lane *lane = pick_stream(user, random);
  struct point last_launch = {graph->launched_on, graph->launch_position, false};
  if (!graph->handle || !lane || !order_after(user, lane, &last_launch))
    return;
  uint64_t before = lane_enqueued(lane);
  assert_that(sim->LaunchGraph(graph->handle, lane->stream), "the graph was not launched");
  graph->launched_on = lane;
  graph->launch_position = lane_enqueued(lane);
  for (unsigned i = 0; i < graph->block_count; i++)
    ledger_add_use(&user->ledger, lane, before + 1, &graph->blocks[i].memory);
  user->ledger.launches++;
}

static void destroy(struct user *user, struct graph *graph) {
  if (!graph->handle)
    return;
  ledger_review(&user->ledger);
  forget_freed_blocks(graph);
  sim->DestroyGraph(graph->handle);
  graph->handle = NULL;
}

void destroy_graph(struct user *user, struct random *random) {
  destroy(user, &user->ledger.graphs[random_below(random, MAX_GRAPHS)]);
}

static void free_survivors(struct user *user, struct graph *graph) {
  for (unsigned i = 0; i < graph->block_count; i++) {
    if (graph->blocks[i].is_live)
      check(user, olMemFree((void *)graph->blocks[i].memory.address));
    graph->blocks[i].is_live = false;
  }
  if (!graph->handle)
    graph->block_count = 0;
}

void free_some_survivors(struct user *user, struct random *random) {
  struct graph *graph = &user->ledger.graphs[random_below(random, MAX_GRAPHS)];
  if (graph != user->capture)
    free_survivors(user, graph);
}

void free_survivors_of(struct user *user, const struct lane *lane) {
  for (struct graph *graph = user->ledger.graphs; graph < user->ledger.graphs + MAX_GRAPHS; graph++)
    if (graph->branches[0] == lane || graph->branches[1] == lane)
      free_survivors(user, graph);
}

void destroy_graphs(struct user *user) {
  if (user->capture)
    end_capture(user, false);
  for (unsigned i = 0; i < MAX_GRAPHS; i++) {
    destroy(user, &user->ledger.graphs[i]);
    free_survivors(user, &user->ledger.graphs[i]);
  }
}
