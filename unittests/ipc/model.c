/* Three processes export, import, write, free and die at random. A model says what each block
 * holds, who may see it, and how much each process must withhold. */
#include "sim/simulator.h"
#include "support/partner.h"

enum { PROCESSES = 3, BLOCKS = 24, STEPS = 2500 };

struct block {
  size_t size; /* 0 for a slot that is not in use */
  uint8_t value;
  size_t owner;
  bool owner_died;
  char *address; /* the owner's; null once it is freed */
  ol_mem_ipc_handle_t handle;
  char *imported[PROCESSES];
  unsigned references[PROCESSES];
};

static struct partner *processes[PROCESSES];
static struct block blocks[BLOCKS];
static struct random dice;

static bool is_held(const struct block *block) {
  bool held = block->address != NULL;
  for (size_t i = 0; i < PROCESSES; i++)
    held |= block->references[i] > 0;
  return held;
}

static void create(struct block *block, size_t process) {
  size_t size = 1 + random_below(&dice, 3 * MIB >> random_below(&dice, 14));
  uint8_t value = (uint8_t)(1 + random_below(&dice, 255));
  struct answer answer = partner_export(processes[process], DEVICE, size, value);
  *block = (struct block){.size = size,
                          .value = value,
                          .owner = process,
                          .address = answer.address,
                          .handle = answer.handle};
}

static void import(struct block *block, size_t process) {
  if (!block->address && block->references[process] == 0) {
    partner_fails(processes[process], OL_ERRC_NOT_FOUND, IMPORT, .handle = block->handle);
    return;
  }
  char *address = partner_import(processes[process], block->handle);
  if (block->references[process]++ > 0)
    assert_ptr_equal(address, block->imported[process]);
  block->imported[process] = address;
}

/* Null if the process has no way to the block. */
static char *view_of(const struct block *block, size_t process) {
  if (block->references[process] > 0)
    return block->imported[process];
  return block->owner == process ? block->address : NULL;
}

static void check_and_write(struct block *block, size_t process) {
  char *view = view_of(block, process);
  if (!view)
    return;
  assert_partner_sees(processes[process], view, block->value, block->size);
  block->value = (uint8_t)random_next(&dice);
  partner_do(processes[process], FILL, .address = view, .value = block->value, .size = block->size);
}

static void let_go(struct block *block, size_t process) {
  char *view = view_of(block, process);
  if (!view)
    return;
  assert_partner_sees(processes[process], view, block->value, block->size);
  partner_do(processes[process], FREE, .address = view);
  if (block->references[process] > 0)
    block->references[process]--;
  else
    block->address = NULL;
}

static void replace(ol_device_handle_t device, size_t process) {
  partner_kill(processes[process]);
  processes[process] = partner_start(device);
  for (struct block *block = blocks; block < blocks + BLOCKS; block++) {
    block->references[process] = 0;
    if (block->owner == process) {
      block->address = NULL;
      block->owner_died = true;
    }
  }
}

static void check_count(size_t process) {
  size_t expected = 0;
  for (const struct block *block = blocks; block < blocks + BLOCKS; block++)
    if (block->owner == process && !block->owner_died && !block->address && is_held(block))
      expected += block->size;
  assert_int_equal(partner_do(processes[process], COUNT).count, expected);
}

TEST(processes_share_at_random) {
  const struct fixture *f = sim_open();
  dice = random_start(0);
  for (size_t i = 0; i < PROCESSES; i++)
    processes[i] = partner_start(f->device);
  for (size_t step = 0; step < STEPS; step++) {
    struct block *block = &blocks[random_below(&dice, BLOCKS)];
    size_t process = random_below(&dice, PROCESSES);
    uint64_t choice = random_below(&dice, 200);
    if (choice == 0)
      replace(f->device, process);
    else if (choice < 10)
      check_count(process);
    else if (block->size == 0 || (!is_held(block) && choice < 170))
      create(block, process);
    else if (choice < 60)
      check_and_write(block, process);
    else if (choice < 155)
      let_go(block, process);
    else
      import(block, process);
  }
}
