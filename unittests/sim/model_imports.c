/* The model's user imports its own blocks, and goes on using and freeing them as their owner. */
#include "model_user.h"

#include "support/partner.h"

static void close_import(struct user *user, struct import *import) {
  void *address = import->address;
  if (!address)
    return;
  ledger_review(&user->ledger);
  *import = (struct import){0};
  check(user, olMemFree(address));
}

void replace_import(struct user *user, struct random *random) {
  struct import *import = &user->ledger.imports[random_below(random, MAX_IMPORTS)];
  struct block *block = pick_block(user, random, true);
  close_import(user, import);
  if (!user->options.shares || !block || block->kind != DEVICE ||
      block->device != user->fixture->device)
    return;
  import->address = must_import(block->device, must_export((void *)block->memory.address));
  import->memory = block->memory;
  user->ledger.imports_made++;
}

void close_imports(struct user *user) {
  for (unsigned i = 0; i < MAX_IMPORTS; i++)
    close_import(user, &user->ledger.imports[i]);
}
