/* A hash table of entries by address, which also keeps their order. It never allocates, so it
 * cannot fail. All zeroes is the empty set. The caller locks. */
#ifndef OLM_BASE_ADDRESS_SET_H
#define OLM_BASE_ADDRESS_SET_H

#define OLM_ADDRESS_SET_BITS 17

/* Its owner embeds it as the first member, and sets `address`. */
typedef struct olm_address_entry {
  void *address;
  struct olm_address_entry *next_in_bucket;
  struct olm_address_entry *older;
  struct olm_address_entry *newer;
} olm_address_entry_t;

typedef struct olm_address_set {
  olm_address_entry_t *oldest;
  olm_address_entry_t *newest;
  olm_address_entry_t *buckets[1 << OLM_ADDRESS_SET_BITS];
} olm_address_set_t;

void olm_address_set_add(olm_address_set_t *set, olm_address_entry_t *entry);
void olm_address_set_remove(olm_address_set_t *set, olm_address_entry_t *entry);
olm_address_entry_t *olm_address_set_find(const olm_address_set_t *set, const void *address);

#endif
