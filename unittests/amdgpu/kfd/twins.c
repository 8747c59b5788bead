/* The twins of kernels/kernels.c and kernels/required.cl. */
#include "../kernels/kernels.h"
#include "internal.h"
#include "twin.h"

#include <string.h>
#include <time.h>

/* What the pointer in an argument points to. */
static void *target(const fake_kfd_launch_t *launch, size_t index, uint64_t size) {
  return fake_kfd_memory(launch, fake_kfd_number(launch, index), size);
}

TWIN(bump_tally) {
  ++*(uint64_t *)fake_kfd_global(launch, "the_tally");
}

TWIN(add_mixed) {
  *(uint64_t *)target(launch, 1, sizeof(uint64_t)) =
      fake_kfd_number(launch, 0) + fake_kfd_number(launch, 2) + fake_kfd_number(launch, 3);
}

TWIN(stamp_words) {
  uint64_t count = fake_kfd_number(launch, 1);
  uint64_t seed = fake_kfd_number(launch, 2);
  uint32_t *words = count ? target(launch, 0, count * sizeof *words) : NULL;
  for (uint64_t i = 0; i < count; i++)
    words[i] = (uint32_t)(seed + i);
}

TWIN(report_shape) {
  uint32_t *out = target(launch, 0, 6 * sizeof *out);
  memcpy(out, launch->groups, sizeof launch->groups);
  memcpy(out + 3, launch->group_size, sizeof launch->group_size);
}

TWIN(add_wide) {
  const wide_t *wide = fake_kfd_argument(launch, 1);
  *(uint64_t *)target(launch, 2, sizeof(uint64_t)) =
      fake_kfd_number(launch, 0) + wide->first + wide->rest[0] + wide->rest[599];
}

TWIN(sum_local) {
  const uint64_t words = fake_kfd_number(launch, 1);
  const uint64_t lengths[] = {OWN_LOCAL_WORDS, words, words, words};
  const uint64_t offsets[] = {0, launch->dynamic_local, fake_kfd_number(launch, 2),
                              fake_kfd_number(launch, 3)};
  uint32_t *blocks[4];
  for (uint32_t block = 0; block < 4; block++) {
    blocks[block] = fake_kfd_local_memory(launch, offsets[block], lengths[block] * sizeof **blocks);
    for (uint64_t i = 0; i < lengths[block]; i++)
      blocks[block][i] = block + 1;
  }
  uint32_t *sum = target(launch, 0, sizeof *sum);
  *sum = launch->group_size[0] - 1;
  for (uint32_t block = 0; block < 4; block++)
    for (uint64_t i = 0; i < lengths[block]; i++)
      *sum += blocks[block][i];
}

TWIN(take_turn) {
  uint32_t *count = target(launch, 0, sizeof *count);
  if (*count == fake_kfd_number(launch, 1))
    ++*count;
}

TWIN(await_flag) {
  const uint32_t *flag = target(launch, 0, sizeof *flag);
  while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE)) {
    pthread_rwlock_unlock(&kfd_contents_lock); /* an export does not wait for kernels */
    nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    pthread_rwlock_rdlock(&kfd_contents_lock);
  }
}

TWIN(trap) {
  launch->has_trapped = true;
}

TWIN(small_group) {}

TWIN(required_group) {}

static uint32_t append_to_history(const fake_kfd_launch_t *launch, uint32_t digit) {
  uint32_t *history = fake_kfd_global(launch, "history");
  return *history = *history * 10 + digit;
}

TWIN(construct_first) {
  append_to_history(launch, 1);
}

TWIN(construct_second) {
  append_to_history(launch, 2);
}

TWIN(destruct_first) {
  append_to_history(launch, 3);
}

TWIN(destruct_last) {
  uint64_t epitaph = *(uint64_t *)fake_kfd_global(launch, "epitaph");
  if (epitaph)
    *(uint32_t *)fake_kfd_memory(launch, epitaph, sizeof(uint32_t)) = append_to_history(launch, 4);
}
