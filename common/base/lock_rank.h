/* The order of all locks, outermost first. A thread takes a lock only if it comes later here than
 * every lock that it holds, so the library cannot deadlock on its own. Test builds check this. */
#ifndef OLM_BASE_LOCK_RANK_H
#define OLM_BASE_LOCK_RANK_H

typedef enum __attribute__((packed)) olm_lock_rank {
  OLM_RANK_INIT = 1,

  /* memory/ */
  OLM_RANK_MEMORY,

  /* timeline/ */
  OLM_RANK_TIMELINE,

  /* Leaves: nothing is taken under them. */
  OLM_RANK_LEAF,
} olm_lock_rank_t;

#endif
