/* The driver's releases of plain and pinned memory wait for the device, and hold up all other
 * threads meanwhile. A program may end a kernel from the host, so olmem may make one only where the
 * program has asked for such a wait. Elsewhere it is refused, and olmem keeps the memory. */
#ifndef OLM_LAUNCHER_RELEASES_H
#define OLM_LAUNCHER_RELEASES_H

#include <stdbool.h>

/* For the calling thread. olmem's own threads are always refused. */
void releases_forbid(bool forbidden);
/* The plugin's question. */
bool release_may_go_ahead(void);
/* Whether one has been refused since this last gave true. */
bool releases_take_refusal(void);

#endif
