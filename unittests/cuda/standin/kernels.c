/* What the kernels of ../kernels.ptx and ../constructors.ptx do. Those files describe them. */
#include "standin.h"

enum { PIECE_WORDS = 16384 };

static bool move(void *to, const void *from, size_t size) {
  olm_sim_copy copy = {.dst = to, .src = from, .width = size, .height = 1};
  return to && from && olm_sim_copy_run(machine, &copy) == OLM_SIM_OK;
}

static olm_sim_status status_of(bool moved) {
  return moved ? OLM_SIM_OK : OLM_SIM_FAULT;
}

static uint64_t load(CUdeviceptr address) {
  uint64_t value = 0;
  if (!move(&value, pointer_of(address), sizeof value))
    crash("a kernel read a word that is not there");
  return value;
}

static olm_sim_status store(CUdeviceptr address, uint64_t value) {
  return status_of(move(pointer_of(address), &value, sizeof value));
}

static olm_sim_status spin_until(CUcontext context, void *data) {
  const uint64_t *arguments = ((launch_t *)data)->arguments;
  await_word(context, pointer_of(arguments[0]), 1, arguments[1]);
  return OLM_SIM_OK;
}

/* Writes the sequence, or with `checks` compares it. Only `move` touches shared memory, so the
 * words on the stack are spared a sanitizer's cost. */
__attribute__((no_sanitize("thread", "address", "undefined"))) static olm_sim_status
walk_words(const uint64_t *arguments, bool checks) {
  uint32_t words[PIECE_WORDS];
  for (uint64_t done = 0; done < arguments[1]; done += PIECE_WORDS) {
    size_t count = arguments[1] - done < PIECE_WORDS ? arguments[1] - done : PIECE_WORDS;
    void *piece = pointer_of(arguments[0] + done * sizeof *words);
    if (checks && !move(words, piece, count * sizeof *words))
      return OLM_SIM_FAULT;
    for (size_t i = 0; i < count; i++) {
      uint32_t wanted = (uint32_t)(arguments[2] + done + i);
      if (checks && words[i] != wanted)
        return store(arguments[3], (uintptr_t)piece + i * sizeof *words);
      words[i] = wanted;
    }
    if (!checks && !move(piece, words, count * sizeof *words))
      return OLM_SIM_FAULT;
  }
  return OLM_SIM_OK;
}

static olm_sim_status stamp_words(CUcontext context, void *data) {
  (void)context;
  return walk_words(((launch_t *)data)->arguments, false);
}

static olm_sim_status check_words(CUcontext context, void *data) {
  (void)context;
  return walk_words(((launch_t *)data)->arguments, true);
}

static olm_sim_status add_mixed(CUcontext context, void *data) {
  (void)context;
  const uint64_t *arguments = ((launch_t *)data)->arguments;
  return store(arguments[1], arguments[0] + arguments[2] + arguments[3]);
}

static olm_sim_status measure_shared(CUcontext context, void *data) {
  (void)context;
  const launch_t *launch = data;
  return store(launch->arguments[0], launch->shared_bytes);
}

static olm_sim_status report_shape(CUcontext context, void *data) {
  (void)context;
  const launch_t *launch = data;
  return status_of(move(pointer_of(launch->arguments[0]), launch->shape, sizeof launch->shape));
}

static olm_sim_status bump_tally(CUcontext context, void *data) {
  (void)context;
  CUdeviceptr tally = module_global(((launch_t *)data)->module, "the_tally");
  return store(tally, load(tally) + 1);
}

/* The plugin's own kernel, of plugins/cuda/repeat.c. */
static olm_sim_status repeat_row(CUcontext context, void *data) {
  (void)context;
  const launch_t *launch = data;
  const uint64_t *arguments = launch->arguments;
  uint64_t width = arguments[3];
  bool moved = (arguments[0] | arguments[1] | arguments[2] | width) % 16 == 0 &&
               (uint64_t)launch->shape[0] * launch->shape[3] * 16 >= width &&
               launch->shape[1] <= arguments[4];
  for (uint64_t row = 0; moved && row < arguments[4]; row++)
    moved = move(pointer_of(arguments[0] + row * arguments[1]), pointer_of(arguments[2]), width);
  return status_of(moved);
}

/* Here a constructor's or destructor's address is the digit that it appends. */
static olm_sim_status run_array(CUmodule module, const char *start_name, const char *end_name,
                                bool backwards) {
  CUdeviceptr start = load(module_global(module, start_name));
  size_t count = (load(module_global(module, end_name)) - start) / sizeof(uint64_t);
  CUdeviceptr trail = module_global(module, "the_trail");
  for (size_t i = 0; i < count; i++) {
    uint64_t digit = load(start + (backwards ? count - 1 - i : i) * sizeof(uint64_t));
    store(trail, load(trail) * 10 + digit);
  }
  CUdeviceptr report = load(module_global(module, "the_report"));
  return report ? store(report, load(trail)) : OLM_SIM_OK;
}

static olm_sim_status construct(CUcontext context, void *data) {
  (void)context;
  return run_array(((launch_t *)data)->module, "__init_array_start", "__init_array_end", false);
}

static olm_sim_status destruct(CUcontext context, void *data) {
  (void)context;
  return run_array(((launch_t *)data)->module, "__fini_array_start", "__fini_array_end", true);
}

const kernel_t kernels[] = {
    {"spin_until", spin_until, {8, 8}},
    {"stamp_words", stamp_words, {8, 8, 4}},
    {"check_words", check_words, {8, 8, 4, 8}},
    {"add_mixed", add_mixed, {1, 8, 2, 4}},
    {"measure_shared", measure_shared, {8}},
    {"report_shape", report_shape, {8}},
    {"bump_tally", bump_tally, {0}},
    {"olmem_repeat_row", repeat_row, {8, 8, 8, 8, 8}},
    {"nvptx$device$init", construct, {0}},
    {"nvptx$device$fini", destruct, {0}},
    {0},
};

const global_t globals[] = {
    {"the_tally", 7},
    {"the_trail", 0},
    {"the_report", 0},
    {"__init_array_start", 0},
    {"__init_array_end", 0},
    {"__fini_array_start", 0},
    {"__fini_array_end", 0},
    {"__init_array_object_append_1_c0de_200", 1},
    {"__init_array_object_append_2_c0de_1000", 2},
    {"__init_array_object_append_3_c0de_65535", 3},
    {"__fini_array_object_append_4_c0de_65535", 4},
    {"__fini_array_object_append_5_c0de_200", 5},
    {0},
};
