/* What checking mode knows of a block, from its allocation until it leaves the quarantine. The
 * pool takes it for live all that time, and gets it back only when no queue can be using it. */
#ifndef OLM_DEBUG_CHECKED_H
#define OLM_DEBUG_CHECKED_H

#include "base/hash_table.h"
#include "debug/guards.h"
#include "debug/site.h"
#include "timeline/fence_set.h"

#include <sys/queue.h>

typedef struct olm_checked {
  olm_hash_entry_t entry; /* by `allocation` */
  void *allocation;       /* the pool's block, guards included */
  olm_pool_t *pool;
  olm_guarded_t memory;
  olm_site_t allocated_by;

  bool freed; /* the rest is for a freed block */
  olm_site_t freed_by;
  bool was_exported;      /* so importers may still use its bytes */
  olm_fence_set_t fences; /* behind the work that may still use it */
  size_t pending_bytes;   /* what it adds to its pool's */
  STAILQ_ENTRY(olm_checked) link;
} olm_checked_t;

/* Everything that follows needs checking mode's lock. */

/* findings.c: each prints a line on standard error */

/* Inspects the block. Gives an error that describes any damage. */
ol_result_t olm_findings_inspect(olm_checked_t *block);
/* The error for a free of `address`, which lies in a block that was freed already. */
ol_result_t olm_findings_stale_free(const olm_checked_t *block, const void *address,
                                    const olm_site_t *site);
void olm_findings_list_leaks(const olm_hash_table_t *blocks);

/* quarantine.c */

/* Every block, live or freed. */
extern olm_hash_table_t olm_checked_blocks;

/* Takes a block whose fences are set. If they have passed, it gives any damage found. */
ol_result_t olm_quarantine_admit(olm_checked_t *block);
/* Frees every block of the pool, or with null of all pools, whose work is done. */
void olm_quarantine_empty(const olm_pool_t *pool);
/* See olm_quarantine_hooks_t. */
size_t olm_quarantine_withheld(const olm_pool_t *pool, olm_fence_set_t *fences);
size_t olm_quarantine_pending(const olm_pool_t *pool); /* this one needs no lock */
/* Once its queues have ended: inspects and forgets every block of the device, or with null of all,
 * live ones too. Gives the first damage that no free has returned. */
ol_result_t olm_quarantine_end(const olm_device_t *device);

#endif
