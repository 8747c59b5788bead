/* A chained hash table that also keeps its entries in the order of insertion. Several entries may
 * share a key. The caller locks. */
#ifndef OLM_BASE_HASH_TABLE_H
#define OLM_BASE_HASH_TABLE_H

#include <stddef.h>
#include <stdint.h>

/* Its owner embeds it. */
typedef struct olm_hash_entry {
  uint64_t key;
  struct olm_hash_entry *next_in_bucket;
  struct olm_hash_entry *older;
  struct olm_hash_entry *newer;
} olm_hash_entry_t;

/* All zeros is an empty table, and an empty table holds no memory. */
typedef struct olm_hash_table {
  olm_hash_entry_t *oldest;
  olm_hash_entry_t *newest;
  size_t count;
  size_t mask;                /* the number of buckets, less one */
  olm_hash_entry_t **buckets; /* null while one bucket is enough */
  olm_hash_entry_t *only_bucket;
} olm_hash_table_t;

/* It cannot fail: a table that finds no memory to grow gets slower, and tries again. */
void olm_hash_insert(olm_hash_table_t *table, olm_hash_entry_t *entry, uint64_t key);
void olm_hash_remove(olm_hash_table_t *table, olm_hash_entry_t *entry);

/* The newest entry with the key, and the next older one with the same key. Null if none. */
olm_hash_entry_t *olm_hash_find(const olm_hash_table_t *table, uint64_t key);
olm_hash_entry_t *olm_hash_find_next(const olm_hash_entry_t *entry);

#endif
