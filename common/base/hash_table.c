#include "base/hash_table.h"

#include "base/arithmetic.h"
#include "base/system.h"

enum { MOST_IN_ONE_BUCKET = 4, GROWTH = 8 };

static olm_hash_entry_t **bucket_of(const olm_hash_table_t *table, uint64_t key) {
  return table->buckets ? &table->buckets[olm_hash(key) & table->mask]
                        : (olm_hash_entry_t **)&table->only_bucket;
}

static void chain(olm_hash_table_t *table, olm_hash_entry_t *entry) {
  olm_hash_entry_t **bucket = bucket_of(table, entry->key);
  entry->next_in_bucket = *bucket;
  *bucket = entry;
}

static void grow(olm_hash_table_t *table) {
  size_t count = (table->mask + 1) * GROWTH;
  olm_hash_entry_t **buckets = olm_calloc(count, sizeof(olm_hash_entry_t *));
  if (!buckets)
    return;
  olm_free(table->buckets);
  table->buckets = buckets;
  table->mask = count - 1;
  for (olm_hash_entry_t *entry = table->oldest; entry; entry = entry->newer)
    chain(table, entry);
}

void olm_hash_insert(olm_hash_table_t *table, olm_hash_entry_t *entry, uint64_t key) {
  if (++table->count > table->mask + MOST_IN_ONE_BUCKET)
    grow(table);
  *entry = (olm_hash_entry_t){.key = key, .older = table->newest};
  *(table->newest ? &table->newest->newer : &table->oldest) = entry;
  table->newest = entry;
  chain(table, entry);
}

void olm_hash_remove(olm_hash_table_t *table, olm_hash_entry_t *entry) {
  olm_hash_entry_t **link = bucket_of(table, entry->key);
  while (*link != entry)
    link = &(*link)->next_in_bucket;
  *link = entry->next_in_bucket;
  *(entry->older ? &entry->older->newer : &table->oldest) = entry->newer;
  *(entry->newer ? &entry->newer->older : &table->newest) = entry->older;
  if (--table->count == 0) {
    olm_free(table->buckets);
    *table = (olm_hash_table_t){0};
  }
}

static olm_hash_entry_t *first_with_key(olm_hash_entry_t *entry, uint64_t key) {
  while (entry && entry->key != key)
    entry = entry->next_in_bucket;
  return entry;
}

olm_hash_entry_t *olm_hash_find(const olm_hash_table_t *table, uint64_t key) {
  return first_with_key(*bucket_of(table, key), key);
}

olm_hash_entry_t *olm_hash_find_next(const olm_hash_entry_t *entry) {
  return first_with_key(entry->next_in_bucket, entry->key);
}
