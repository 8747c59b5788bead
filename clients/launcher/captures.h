/* The graph captures that are under way. Each begins and ends behind the closed gate. */
#ifndef OLM_LAUNCHER_CAPTURES_H
#define OLM_LAUNCHER_CAPTURES_H

#include "gpus.h"

/* Behind the gate. Whether any stream of the process is being captured. */
bool capture_is_under_way(void);
bool capture_includes(CUstream stream);

/* These two come before and after the driver begins one. The first gives false if there is no host
 * memory, and the second returns the driver's result. */
bool capture_expect(CUstream stream);
CUresult capture_confirm(CUstream stream, CUresult result);

/* A capture ends by request, with the stream that began it, or with that stream's context. */
CUresult capture_end(CUstream stream, CUgraph *graph);
CUresult capture_destroy_stream(CUresult (*destroy)(CUstream), CUstream stream);
/* Behind the closed gate. */
void captures_end_context(CUcontext context);

#endif
