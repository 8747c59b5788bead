/* The program's contexts. olmem lets go of one before the driver ends it. */
#ifndef OLM_LAUNCHER_CONTEXTS_H
#define OLM_LAUNCHER_CONTEXTS_H

#include "account.h"
#include "gpus.h"

/* Behind the gate. Whether olmem may serve a request on this stream now, and if so on which GPU. */
outcome_t context_admit(CUstream stream, gpu_t **gpu);

/* Behind the gate. Waits as cuMemFree would for memory of this context, and gives its result. */
CUresult contexts_wait(CUcontext owner);

/* The hooks. One that is given a result returns it. */
CUresult context_retain_primary(CUcontext *out, CUdevice device);
CUresult context_release_primary(CUresult (*release)(CUdevice), CUdevice device);
CUresult context_reset_primary(CUresult (*reset)(CUdevice), CUdevice device);
CUresult context_note_created(CUresult result, const CUcontext *context, CUdevice device);
CUresult context_note_attached(CUresult result, const CUcontext *context);
CUresult context_detach(CUcontext context);
CUresult context_destroy(CUresult (*destroy)(CUcontext), CUcontext context);

#endif
