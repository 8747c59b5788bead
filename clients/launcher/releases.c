#include "releases.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#define THREAD_PREFIX "olmem-"

static _Thread_local bool is_forbidden;
static atomic_bool was_refused; /* sequentially consistent */

void releases_forbid(bool forbidden) {
  is_forbidden = forbidden;
}

static bool is_thread_of_olmem(void) {
  char name[16] = "";
  pthread_getname_np(pthread_self(), name, sizeof name);
  return strncmp(name, THREAD_PREFIX, strlen(THREAD_PREFIX)) == 0;
}

bool release_may_go_ahead(void) {
  if (!is_forbidden && !is_thread_of_olmem())
    return true;
  was_refused = true;
  return false;
}

bool releases_take_refusal(void) {
  return was_refused && atomic_exchange(&was_refused, false);
}
