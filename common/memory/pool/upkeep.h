/* The thread that sheds memory while the program makes no calls. It runs while pools hold any. */
#ifndef OLM_MEMORY_POOL_UPKEEP_H
#define OLM_MEMORY_POOL_UPKEEP_H

#include <stdbool.h>

/* For init, and for the start of shutdown. */
void olm_upkeep_allow(void);
void olm_upkeep_stop(void);

/* Sees that it runs. `soon`: olm_shed has left something for later. It never waits. */
void olm_upkeep_request(bool soon);

/* Between these two it leaves all pools alone. */
void olm_upkeep_pause(void);
void olm_upkeep_resume(void);

#endif
