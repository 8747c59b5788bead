/* The order of all locks, outermost first. A thread takes a lock only if it comes later here than
 * every lock that it holds, so the library cannot deadlock on its own. Test builds check this. */
#ifndef OLM_BASE_LOCK_RANK_H
#define OLM_BASE_LOCK_RANK_H

typedef enum __attribute__((packed)) olm_lock_rank {
  OLM_RANK_INIT = 1,
  OLM_RANK_REGISTRATIONS,
  OLM_RANK_RECORD,
  OLM_RANK_IPC_FETCH,
  OLM_RANK_IPC_COLLECT,
  OLM_RANK_CHECK,
  OLM_RANK_IPC_SERVER,
  OLM_RANK_IPC_EXPORTS,
  OLM_RANK_IPC_IMPORTS,
  OLM_RANK_SYMBOLS,
  OLM_RANK_BORROWED_STREAMS,
  OLM_RANK_QUEUE_LIST,

  /* memory/ */
  OLM_RANK_UPKEEP,
  OLM_RANK_POOLS,
  OLM_RANK_GROW,
  OLM_RANK_CACHE_LISTS,
  OLM_RANK_CACHE,
  OLM_RANK_DEFERRED,
  OLM_RANK_SIZE_CLASS,
  OLM_RANK_ARENA,

  /* timeline/ */
  OLM_RANK_GRAPHS,
  OLM_RANK_TIMELINE_TABLE,
  OLM_RANK_TIMELINE,
  OLM_RANK_WAITED_FENCES,
  OLM_RANK_BUSY_QUEUES,

  /* queue/: it is held while an event is queried. */
  OLM_RANK_QUEUE_EVENTS,

  /* device/ */
  OLM_RANK_STREAM_ISSUE,
  OLM_RANK_BACKLOG,

  /* threads/ */
  OLM_RANK_WORKER,
  OLM_RANK_THREAD_POOL,

  /* Leaves: nothing is taken under them. */
  OLM_RANK_LEAF,
} olm_lock_rank_t;

#endif
