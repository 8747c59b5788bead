/* What olmem adds to the liboffload API. docs/api.md has the rules in full. */
#ifndef OLMEM_OLMEM_H
#define OLMEM_OLMEM_H

#include "OffloadAPI.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Stream-ordered memory */

/* Device memory is for work enqueued on Queue afterwards; the other kinds are also for the CPU at
 * once. Alignment 0 means the default. */
OL_FUNCTION(olMemAllocAsync, ol_queue_handle_t Queue, ol_alloc_type_t Type, size_t Size,
            size_t Alignment, void **Out);
/* Takes any block. Queue may reuse it at once, and others when Queue has passed this point. */
OL_FUNCTION(olMemFreeAsync, ol_queue_handle_t Queue, void *Address);
/* The queue that the block around Ptr was allocated on; null if none, or if it is destroyed. */
OL_FUNCTION(olMemGetQueue, const void *Ptr, ol_queue_handle_t *Queue);
/* Changes the queue that is reported, to none if Queue is null, and records a use on the old. */
OL_FUNCTION(olMemSetQueue, void *Ptr, ol_queue_handle_t Queue);
/* Says that Queue uses the block too, so that a later free respects it. */
OL_FUNCTION(olMemRecordUse, void *Ptr, ol_queue_handle_t Queue);

/* Native streams: a CUstream (0 is the default stream) or a Level Zero immediate command list */

/* The stream must outlive the queue. */
OL_FUNCTION(olCreateQueueFromNative, ol_device_handle_t Device, void *Native,
            ol_queue_handle_t *Queue);
/* For a stream whose lifetime the caller does not know: only calls that name the queue
 * touch the stream. The same stream gives the same queue, which the library owns. */
OL_FUNCTION(olBorrowQueue, ol_device_handle_t Device, void *Native, ol_queue_handle_t *Queue);
OL_FUNCTION(olGetQueueNative, ol_queue_handle_t Queue, void **Native);

/* A promise to put every capture on Queue's stream, or with null on any stream of the device,
 * between the two notices. Calls then need not ask the driver, and frees come back sooner. */
OL_FUNCTION(olAnnounceCaptures, ol_device_handle_t Device, ol_queue_handle_t Queue);
/* Before a capture begins, and after it has ended. They nest, and any thread may give them. */
OL_FUNCTION(olNotifyCaptureBegin, ol_device_handle_t Device);
OL_FUNCTION(olNotifyCaptureEnd, ol_device_handle_t Device);

/* Waits for all work on the device. */
OL_FUNCTION(olSyncDevice, ol_device_handle_t Device);
/* Waits likewise, and ends the device's blocks, queues, events, programs and registrations. Other
 * devices carry on. No other call may be using this one. */
OL_FUNCTION(olResetDevice, ol_device_handle_t Device);

/* Strided copies and fills: Height rows of Width bytes, a pitch apart */

OL_FUNCTION(olMemcpy2D, ol_queue_handle_t Queue, void *Dst, size_t DstPitch,
            ol_device_handle_t DstDevice, const void *Src, size_t SrcPitch,
            ol_device_handle_t SrcDevice, size_t Width, size_t Height);
OL_FUNCTION(olMemFill2D, ol_queue_handle_t Queue, void *Ptr, size_t Pitch, size_t PatternSize,
            const void *Pattern, size_t Width, size_t Height);

/* The default pools: one for each device and kind */

typedef struct ol_mem_stats_t {
  size_t Size;        /* set by the caller; only that many bytes are written */
  uint64_t LiveBytes; /* as requested */
  uint64_t LiveBlocks;
  uint64_t ReservedBytes; /* physical memory held from the driver */
  uint64_t PeakReservedBytes;
  uint64_t DriverCalls; /* every plugin call that this pool has caused, fences included */
  uint64_t PeakLiveBytes;
  uint64_t WithheldBytes; /* of freed blocks that importers still have */
} ol_mem_stats_t;

/* A limit of 0 means none. */
OL_FUNCTION(olMemSetLimit, ol_device_handle_t Device, ol_alloc_type_t Type, size_t ReservedBytes);
/* Releases all that is idle beyond KeepBytes. */
OL_FUNCTION(olMemTrim, ol_device_handle_t Device, ol_alloc_type_t Type, size_t KeepBytes);
OL_FUNCTION(olMemGetStats, ol_device_handle_t Device, ol_alloc_type_t Type, ol_mem_stats_t *Stats);

/* Pools that a program makes. olMemFree and olMemFreeAsync take any pool's block. */

typedef struct ol_mem_pool_impl_t *ol_mem_pool_handle_t;

typedef enum ol_mem_pool_flag_t {
  /* Each block is one plain allocation of the driver's, as CUDA's own IPC and MPI need. */
  OL_MEM_POOL_FLAG_WHOLE_ALLOCATIONS = 1 << 0,
  /* Its host memory can be exported to other processes. */
  OL_MEM_POOL_FLAG_SHAREABLE = 1 << 1,
  /* When memory runs out, no queue is made to wait for another. The caller waits instead. */
  OL_MEM_POOL_FLAG_NO_QUEUE_WAITS = 1 << 2,
  OL_MEM_POOL_FLAG_FORCE_UINT32 = 0x7fffffff
} ol_mem_pool_flag_t;

typedef struct ol_mem_pool_desc_t {
  size_t Size; /* of this struct; fields may be appended */
  ol_alloc_type_t Type;
  uint32_t Flags;
  size_t Limit; /* on reserved bytes; 0 means none */
} ol_mem_pool_desc_t;

/* A live block. The struct is valid during the callback. */
typedef struct ol_mem_block_t {
  size_t Size; /* set by the library; fields may be appended */
  void *Address;
  size_t Bytes;            /* as requested */
  ol_queue_handle_t Queue; /* as olMemGetQueue gives it */
} ol_mem_block_t;

/* Returns false to end the iteration. It may call the library. */
typedef bool (*ol_mem_block_iterate_cb_t)(const ol_mem_block_t *Block, void *UserData);

OL_FUNCTION(olCreateMemPool, ol_device_handle_t Device, const ol_mem_pool_desc_t *Description,
            ol_mem_pool_handle_t *Pool);
/* It does not wait. Live blocks stay valid, and the memory goes back as they are freed. */
OL_FUNCTION(olDestroyMemPool, ol_mem_pool_handle_t Pool);
OL_FUNCTION(olGetDefaultMemPool, ol_device_handle_t Device, ol_alloc_type_t Type,
            ol_mem_pool_handle_t *Pool);
/* As olMemAllocAsync, or with a null Queue as olMemAllocAligned. Alignment 0 means the default. */
OL_FUNCTION(olMemPoolAlloc, ol_mem_pool_handle_t Pool, ol_queue_handle_t Queue, size_t Size,
            size_t Alignment, void **Out);
OL_FUNCTION(olMemPoolSetLimit, ol_mem_pool_handle_t Pool, size_t ReservedBytes);
OL_FUNCTION(olMemPoolTrim, ol_mem_pool_handle_t Pool, size_t KeepBytes);
OL_FUNCTION(olMemPoolGetStats, ol_mem_pool_handle_t Pool, ol_mem_stats_t *Stats);
/* Lowers both peaks to what is live and reserved now. */
OL_FUNCTION(olMemPoolResetPeaks, ol_mem_pool_handle_t Pool);
/* Gives once each block that is live throughout the call, in no order. */
OL_FUNCTION(olMemPoolIterateBlocks, ol_mem_pool_handle_t Pool, ol_mem_block_iterate_cb_t Callback,
            void *UserData);

/* Sharing between processes. docs/sharing.md has the rules. */

/* Plain bytes, to be sent in any way. Whoever has them can write to the block. */
typedef struct ol_mem_ipc_handle_t {
  unsigned char Bytes[64];
} ol_mem_ipc_handle_t;

/* Ptr is the start of a block of device memory, or of any block of a shareable pool. Once it is
 * freed the handle is stale, and its memory is withheld until all importers have let go or died. */
OL_FUNCTION(olMemExport, const void *Ptr, ol_mem_ipc_handle_t *Handle);
/* Maps the whole block for Device. olMemFree or olMemFreeAsync closes it. */
OL_FUNCTION(olMemImport, ol_device_handle_t Device, const ol_mem_ipc_handle_t *Handle, void **Out);

/* Plugins */

/* One module that olInit found. The struct and its strings are valid during the callback. */
typedef struct ol_plugin_report_t {
  size_t Size;      /* set by the library; fields may be appended */
  const char *Name; /* the file's, without folder and suffix, such as "cuda" */
  const char *Path;
  const char *Reason;            /* why it gives no devices; null if it gives some */
  ol_platform_handle_t Platform; /* null if it gives no devices */
  uint32_t NumDevices;
} ol_plugin_report_t;

/* Returns false to end the iteration. */
typedef bool (*ol_plugin_iterate_cb_t)(const ol_plugin_report_t *Report, void *UserData);

OL_FUNCTION(olIteratePlugins, ol_plugin_iterate_cb_t Callback, void *UserData);

/* Kernels */

/* The size of each of the kernel's parameters, in an array that lives as long as its program. A
 * size of 0 marks local memory, whose argument is null and has the size that is wanted. */
OL_FUNCTION(olGetKernelParameterSizes, ol_symbol_handle_t Kernel, size_t *Count,
            const size_t **Sizes);

/* A launch property that gives the arguments as one buffer, laid out as the kernel expects, in
 * place of olLaunchKernel's arrays. Its data is an ol_packed_arguments_t *. */
#define OL_KERNEL_LAUNCH_PROP_TYPE_PACKED_ARGUMENTS ((ol_kernel_launch_prop_type_t)0x4f4c0001)

typedef struct ol_packed_arguments_t {
  const void *Data;
  size_t Size;
} ol_packed_arguments_t;

#ifdef __cplusplus
}
#endif

#endif
