#include "base/address_set.h"

#include <stddef.h>
#include <stdint.h>

/* Fibonacci hashing: the top bits of the product depend on every bit of the address. */
static size_t bucket_of(const void *address) {
  return (uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - OLM_ADDRESS_SET_BITS);
}

void olm_address_set_add(olm_address_set_t *set, olm_address_entry_t *entry) {
  olm_address_entry_t **bucket = &set->buckets[bucket_of(entry->address)];
  entry->next_in_bucket = *bucket;
  *bucket = entry;
  entry->older = set->newest;
  entry->newer = NULL;
  *(set->newest ? &set->newest->newer : &set->oldest) = entry;
  set->newest = entry;
}

void olm_address_set_remove(olm_address_set_t *set, olm_address_entry_t *entry) {
  olm_address_entry_t **link = &set->buckets[bucket_of(entry->address)];
  while (*link != entry)
    link = &(*link)->next_in_bucket;
  *link = entry->next_in_bucket;
  *(entry->older ? &entry->older->newer : &set->oldest) = entry->newer;
  *(entry->newer ? &entry->newer->older : &set->newest) = entry->older;
}

olm_address_entry_t *olm_address_set_find(const olm_address_set_t *set, const void *address) {
  olm_address_entry_t *entry = set->buckets[bucket_of(address)];
  while (entry && entry->address != address)
    entry = entry->next_in_bucket;
  return entry;
}
