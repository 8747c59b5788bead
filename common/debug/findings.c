/* The wording of what checking mode finds. */
#include "base/error.h"
#include "debug/checked.h"

#include <stdio.h>

#define PREFIX "olmem: check: "

typedef struct description {
  char text[96];
} description_t;

static description_t describe(const olm_guarded_t *memory) {
  static const char *const kinds[] = {[OL_ALLOC_TYPE_HOST] = "host",
                                      [OL_ALLOC_TYPE_DEVICE] = "device",
                                      [OL_ALLOC_TYPE_MANAGED] = "managed"};
  description_t description;
  (void)snprintf(description.text, sizeof description.text,
                 "%zu bytes of %s memory at %p on device %u", memory->size, kinds[memory->type],
                 (void *)memory->base, memory->device->index);
  return description;
}

static ol_result_t report(const olm_checked_t *block, ol_errc_t code, const char *finding) {
  char text[4 * sizeof(olm_site_t) + 2 * sizeof(description_t)];
  (void)snprintf(text, sizeof text, "%s: a block of %s, allocated by %s, %s%s", finding,
                 describe(&block->memory).text, block->allocated_by.text,
                 block->freed ? "freed by " : "never freed", block->freed_by.text);
  (void)fprintf(stderr, PREFIX "%s\n", text);
  return olm_error(code, "%s", text);
}

ol_result_t olm_findings_inspect(olm_checked_t *block) {
  olm_damage_t damage = olm_guards_inspect(&block->memory);
  if (damage.count == 0)
    return OL_SUCCESS;
  const char *fault = "overrun";
  if (block->memory.poisoned)
    fault = "write after free";
  else if (damage.first < 0)
    fault = "underrun";
  char finding[sizeof(description_t)];
  (void)snprintf(finding, sizeof finding, "%s of %zu byte%s at offset %td", fault, damage.count,
                 damage.count == 1 ? "" : "s", damage.first);
  return report(block, OL_ERRC_INVALID_VALUE, finding);
}

ol_result_t olm_findings_stale_free(const olm_checked_t *block, const void *address,
                                    const olm_site_t *site) {
  char finding[sizeof(description_t) + sizeof *site];
  (void)snprintf(finding, sizeof finding, "stale free of %p by %s", address, site->text);
  return report(block, OL_ERRC_INVALID_ARGUMENT, finding);
}

void olm_findings_list_leaks(const olm_hash_table_t *blocks) {
  size_t count = 0;
  size_t bytes = 0;
  for (const olm_hash_entry_t *entry = blocks->oldest; entry; entry = entry->newer) {
    const olm_checked_t *block = (const olm_checked_t *)entry;
    if (block->freed)
      continue;
    (void)fprintf(stderr, PREFIX "leak of %s, allocated by %s\n", describe(&block->memory).text,
                  block->allocated_by.text);
    count++;
    bytes += block->memory.size;
  }
  if (count > 0)
    (void)fprintf(stderr, PREFIX "%zu bytes leaked in %zu block%s\n", bytes, count,
                  count == 1 ? "" : "s");
}
