/* Which context has each GPU's pools, and the gate that keeps that from changing during a call. */
#ifndef OLM_LAUNCHER_GPUS_H
#define OLM_LAUNCHER_GPUS_H

#include "start.h"

#include <stdatomic.h>

/* The atomic fields are sequentially consistent. */
typedef struct gpu {
  /* The first context to ask for something that olmem serves. It is set behind the shared gate, and
   * cleared behind the closed one. */
  _Atomic(CUcontext) context;
  atomic_bool is_adopted;        /* the context is not the primary one; set before `context` */
  atomic_bool has_queues;        /* olmem has borrowed a stream of the context */
  atomic_bool hears_of_captures; /* from the first claim on */
  _Atomic uint64_t earlier_peak; /* reserved, in contexts that have ended */
  uint64_t live, peak_live;      /* of device memory; under the lock of blocks.c */
} gpu_t;

extern gpu_t gpus[MAX_GPUS];

/* While a thread shares the gate, no context ends and no capture begins. Neither form nests.
 * A free or a copy shares it while it waits, but the driver's own hold up other threads too. */
void gate_share(void);
void gate_close(void);
void gate_leave(void);

ol_device_handle_t gpu_device(const gpu_t *gpu);
/* Behind the gate. Null unless the context has the pools of its GPU. */
gpu_t *gpu_of(CUcontext context);
/* Behind the gate, with no capture under way. Gives the GPU's pools to the context if they are
 * nobody's. */
gpu_t *gpu_claim(CUdevice ordinal, CUcontext context, bool is_primary);
/* Keeps every context from claiming them, unless one has. For a program that uses olmem itself. */
void gpu_withhold(CUdevice ordinal);
/* Behind the closed gate. Ends olmem's blocks on the GPU, and its use of the context. */
void gpu_release(gpu_t *gpu);
uint64_t gpu_peak_reserved(gpu_t *gpu);
/* All 0 while no context has the pools. */
ol_mem_stats_t gpu_stats(const gpu_t *gpu, ol_alloc_type_t type);

/* Gives the driver all idle memory. False if there was none. */
bool gpus_trim(void);
/* Behind the shared gate, where the caller may wait for the device. Makes the releases that were
 * refused. False if there were none. */
bool gpus_repeat_releases(void);

/* Behind the closed gate. Tells olmem that the first capture begins, or that the last has ended. */
void gpus_notify_of_captures(bool begin);

#endif
