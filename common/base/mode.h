/* The one word that tells an entry point what to do. */
#ifndef OLM_BASE_MODE_H
#define OLM_BASE_MODE_H

#include "base/atomics.h"

/* Each is a reason to leave the fast path. */
enum {
  OLM_MODE_STOPPED = 1 << 0,
  OLM_MODE_FORKED = 1 << 1, /* a child of a process that had started the library */
  OLM_MODE_TRACE = 1 << 2,
  OLM_MODE_FREE_WAITS = 1 << 3,
  OLM_MODE_CHECK = 1 << 4,
  OLM_MODE_RECORD = 1 << 5,
  OLM_MODE_LOSS = 1 << 6, /* some device has been lost; any thread may set it */
};

/* Every call reads it, so it has a cache line to itself. Written under the init lock (release). */
extern __attribute__((visibility("hidden"))) struct olm_mode_word {
  _Alignas(OLM_CACHE_LINE) atomic_uint bits;
  atomic_uint losses; /* how often a plugin has reported a lost device; sequentially consistent */
} olm_mode_word;

static inline unsigned olm_mode(void) {
  return OLM_LOAD_ACQUIRE(olm_mode_word.bits);
}

static inline bool olm_mode_is_plain(void) {
  return OLM_LIKELY(olm_is_zero(&olm_mode_word.bits));
}

static inline void olm_mode_note_loss(void) {
  olm_mode_word.losses++;
  olm_mode_word.bits |= OLM_MODE_LOSS;
}

#endif
