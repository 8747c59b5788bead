/* The interface between olmem and a backend. docs/plugins.md is the guide.
 *
 * A plugin is a module that exports olPluginGetTable. It wraps a driver and nothing more: olmem
 * pools, aligns, validates and orders. Any entry may be called from any thread, also on one queue
 * from several at once. Outputs are written on success only. Each struct here starts with its size
 * and only ever grows at its end. */
#ifndef OLMEM_PLUGIN_H
#define OLMEM_PLUGIN_H

#include "OffloadAPI.h"

#ifdef __cplusplus
extern "C" {
#endif

#define OL_PLUGIN_VERSION 1

/* An ol_errc_t, or OL_PLUGIN_DEVICE_LOST. Out of memory is OL_ERRC_OUT_OF_RESOURCES. */
typedef int32_t ol_plugin_status_t;

/* The device will never run work again. Callers see OL_ERRC_BACKEND_FAILURE. */
#define OL_PLUGIN_DEVICE_LOST (-1)

/* What olmem offers to a plugin. It stays valid until Stop returns. */
typedef struct ol_plugin_host_t {
  uint32_t Size;
  uint32_t Version;
  /* Says why the entry now running on this thread fails, and returns Status. */
  ol_plugin_status_t (*Fail)(ol_plugin_status_t Status, const char *Format, ...)
      __attribute__((format(printf, 2, 3)));
  /* Read an environment variable, leaving *Value alone if it is unset. An unreadable one gives
   * OL_ERRC_INVALID_VALUE, with the reason already given to Fail. */
  ol_plugin_status_t (*ReadSize)(const char *Name, uint64_t *Value);
  ol_plugin_status_t (*ReadCount)(const char *Name, uint64_t Largest, uint64_t *Value);
  /* Anonymous pages, huge where possible. Populate touches them, on several threads if large. */
  ol_plugin_status_t (*MapPages)(size_t Size, size_t Alignment, bool Populate, void **Address);
  void (*UnmapPages)(void *Address, size_t Size);
} ol_plugin_host_t;

typedef enum ol_plugin_device_flag_t {
  /* The virtual-memory entries work for this device's OL_ALLOC_TYPE_DEVICE memory. */
  OL_PLUGIN_DEVICE_VIRTUAL_MEMORY = 1 << 0,
  /* One chunk may be mapped at several addresses at once. */
  OL_PLUGIN_DEVICE_DOUBLE_MAPPING = 1 << 1,
  /* Release and Unregister may wait for the device, so olmem avoids them while it is busy. */
  OL_PLUGIN_DEVICE_RELEASE_WAITS = 1 << 2,
  /* Copy takes any host memory. Otherwise only what this plugin allocated or registered. */
  OL_PLUGIN_DEVICE_COPIES_PAGEABLE = 1 << 3,
  /* Copy is faster from pinned memory, so olmem stages large pageable copies. */
  OL_PLUGIN_DEVICE_PREFERS_PINNED = 1 << 4,
  /* Copy works between this device and every other of the plugin that has this flag. */
  OL_PLUGIN_DEVICE_COPIES_TO_PEERS = 1 << 5,
  /* The CPU can read and write this device's OL_ALLOC_TYPE_DEVICE memory. */
  OL_PLUGIN_DEVICE_HOST_ADDRESSABLE = 1 << 6,
  /* SyncEvent keeps a processor busy, so olmem's own threads poll the event and sleep instead. */
  OL_PLUGIN_DEVICE_SYNC_SPINS = 1 << 7,
  /* A caller's stream is not safe to use from two threads. So olmem touches it only in calls that
   * name it, on the thread that last did, and when memory is short. */
  OL_PLUGIN_DEVICE_PRIVATE_STREAMS = 1 << 8,
  /* Managed memory migrates by whole allocations, so each block gets one of its own. */
  OL_PLUGIN_DEVICE_WHOLE_MANAGED = 1 << 9,
  OL_PLUGIN_DEVICE_FORCE_UINT32 = 0x7fffffff
} ol_plugin_device_flag_t;

#define OL_PLUGIN_TEXT_SIZE 128
#define OL_PLUGIN_REPEAT_ALIGNMENT 16

/* olmem zeroes this and sets Size; the plugin writes no field that lies beyond Size. */
typedef struct ol_plugin_device_info_t {
  uint32_t Size;
  uint32_t Flags; /* ol_plugin_device_flag_t */
  void *Handle;   /* passed back as the Device of every entry */
  ol_device_type_t Type;
  char Name[OL_PLUGIN_TEXT_SIZE];
  char ProductName[OL_PLUGIN_TEXT_SIZE];
  char Uid[OL_PLUGIN_TEXT_SIZE];
  char Vendor[OL_PLUGIN_TEXT_SIZE];
  char DriverVersion[OL_PLUGIN_TEXT_SIZE];
  uint32_t VendorId;
  uint32_t NumComputeUnits;
  uint32_t MaxClockFrequency; /* MHz */
  uint32_t MemoryClockRate;   /* MHz */
  uint32_t AddressBits;
  uint32_t MaxWorkGroupSize;
  ol_dimensions_t MaxWorkGroupSizePerDimension;
  uint32_t MaxWorkSize;
  ol_dimensions_t MaxWorkSizePerDimension;
  uint64_t MaxMemAllocSize; /* the most that one Allocate of device memory can give */
  uint64_t GlobalMemSize;
  uint64_t WorkGroupLocalMemSize;
  ol_device_fp_capability_flags_t SingleFpConfig; /* 0: the type is not supported */
  ol_device_fp_capability_flags_t DoubleFpConfig;
  ol_device_fp_capability_flags_t HalfFpConfig;
  uint32_t NativeVectorWidth[7]; /* char, short, int, long, float, double, half */
  bool CooperativeLaunch;
  /* The largest alignment that Allocate is expected to meet. olmem checks, and pads if not. */
  uint64_t Alignment;
  /* With virtual memory: the power of two that divides every chunk's size and address. */
  uint64_t Granularity;
  /* Fill takes patterns whose size is a power of two up to this. 0: it takes none. */
  uint64_t MaxFillPattern;
} ol_plugin_device_info_t;

/* Height rows of Width bytes, neither 0. A null device stands for host memory. */
typedef struct ol_plugin_copy_t {
  size_t Size;
  void *Dst;
  size_t DstPitch;
  void *DstDevice;
  const void *Src;
  size_t SrcPitch;
  void *SrcDevice;
  size_t Width;
  size_t Height;
} ol_plugin_copy_t;

/* Height rows of Width bytes. Dst, Pitch and Width are multiples of PatternSize. */
typedef struct ol_plugin_fill_t {
  size_t Size;
  void *Dst;
  size_t Pitch;
  const void *Pattern; /* valid during the call only */
  size_t PatternSize;
  size_t Width;
  size_t Height;
} ol_plugin_fill_t;

/* The arguments are either NumArgs values, or one Packed buffer laid out as the kernel expects. */
typedef struct ol_plugin_launch_t {
  size_t Size;
  void *Kernel;
  const ol_kernel_launch_size_args_t *Shape;
  bool Cooperative;
  size_t NumArgs;
  void **Args;
  const size_t *ArgSizes;
  const void *Packed; /* or null */
  size_t PackedSize;
} ol_plugin_launch_t;

typedef void (*ol_plugin_gone_cb_t)(void *UserData);

#define OL_PLUGIN_EXPORT_SIZE 64

/* What another process needs in order to map an allocation. olmem carries it there. */
typedef struct ol_plugin_export_t {
  size_t Size;
  int Descriptor; /* a file descriptor, which olmem closes; it presets -1 for none */
  uint8_t Data[OL_PLUGIN_EXPORT_SIZE];
} ol_plugin_export_t;

/* Entries marked optional may be null; those of one group are all set or all null. */
typedef struct ol_plugin_t {
  uint32_t Size;
  uint32_t Version;
  const char *Name; /* the platform's, such as "CUDA" */
  const char *Vendor;
  ol_platform_backend_t Backend; /* read again after Start */

  /* A failure means no devices, with the reason kept; only OL_ERRC_INVALID_VALUE, for a bad
   * setting, fails olInit. Start may follow Stop. It should leave unused devices asleep. */
  ol_plugin_status_t (*Start)(const ol_plugin_host_t *Host, uint32_t *NumDevices);
  void (*Stop)(void);
  ol_plugin_status_t (*GetDevice)(uint32_t Index, ol_plugin_device_info_t *Info);

  /* Raw memory. Alignment is a wish. Release gets the Type, Address and Size of an Allocate. */
  ol_plugin_status_t (*Allocate)(void *Device, ol_alloc_type_t Type, size_t Size, size_t Alignment,
                                 void **Address);
  ol_plugin_status_t (*Release)(void *Device, ol_alloc_type_t Type, void *Address, size_t Size);

  /* With a null Queue these return once the data has landed, and are ordered against no queue.
   * Fill is optional. */
  ol_plugin_status_t (*Copy)(void *Device, void *Queue, const ol_plugin_copy_t *Copy);
  ol_plugin_status_t (*Fill)(void *Device, void *Queue, const ol_plugin_fill_t *Fill);
  /* Optional: a hint for managed memory. Queue is null only if olmem runs the queues. */
  ol_plugin_status_t (*Prefetch)(void *Device, void *Queue, const void *Address, size_t Size,
                                 bool ToHost);
  /* Optional: waits for all work on the device, that of streams unknown to olmem included. Start
   * may set or clear it in the table, by what the driver can do. */
  ol_plugin_status_t (*SyncDevice)(void *Device);

  /* Optional group: pinning, for all of the plugin's devices. Ranges never overlap, but may share
   * a page. Unregister gets the Address and Size of a Register. */
  ol_plugin_status_t (*Register)(void *Device, void *Address, size_t Size, void **Pinned);
  ol_plugin_status_t (*Unregister)(void *Device, void *Address, size_t Size);
  /* Optional: whether the driver knows this host address, be it pinned by someone else. */
  bool (*IsPinned)(void *Device, const void *Address);

  /* Optional group: virtual memory. A chunk is mapped and unmapped whole. Map also grants access,
   * to peers too, and leaves nothing mapped if it fails. None of these waits for the device. */
  ol_plugin_status_t (*ReserveAddresses)(void *Device, size_t Size, void **Address);
  ol_plugin_status_t (*FreeAddresses)(void *Device, void *Address, size_t Size);
  ol_plugin_status_t (*CreateChunk)(void *Device, size_t Size, uint64_t *Chunk);
  ol_plugin_status_t (*DestroyChunk)(void *Device, uint64_t Chunk, size_t Size);
  ol_plugin_status_t (*Map)(void *Device, void *Address, size_t Size, uint64_t Chunk);
  ol_plugin_status_t (*Unmap)(void *Device, void *Address, size_t Size);

  /* Optional group: in-order queues. Without it olmem runs each queue on a thread of its own,
   * through the null-queue forms above. Only the Sync entries and AwaitHold wait for queued work.
   * DestroyQueue is called once the queue is idle or lost; for a wrapped one at any time, and it
   * must not touch the stream then. It ends the queue's life even if it fails. */
  ol_plugin_status_t (*CreateQueue)(void *Device, void **Queue);
  ol_plugin_status_t (*DestroyQueue)(void *Device, void *Queue);
  ol_plugin_status_t (*SyncQueue)(void *Device, void *Queue);
  ol_plugin_status_t (*QueryQueue)(void *Device, void *Queue, bool *Idle);
  /* An event is recorded once and may outlive its queue. It may be released while it is pending
   * or while a queue waits for it. WaitEvent takes an event of any of the plugin's devices. */
  ol_plugin_status_t (*RecordEvent)(void *Device, void *Queue, bool Timed, void **Event);
  void (*ReleaseEvent)(void *Device, void *Event);
  ol_plugin_status_t (*SyncEvent)(void *Device, void *Event);
  ol_plugin_status_t (*QueryEvent)(void *Device, void *Event, bool *Done);
  ol_plugin_status_t (*WaitEvent)(void *Device, void *Queue, void *Event);
  ol_plugin_status_t (*ElapsedTime)(void *Device, void *Start, void *End, float *Milliseconds);
  /* A hold stops a queue until the host lets it go; olmem uses it on shared streams.
   * AwaitHold returns when the queue has come to the hold, or the device is lost. ReleaseHold
   * follows it exactly once, whatever it returned, and ends the hold's life. */
  ol_plugin_status_t (*HoldQueue)(void *Device, void *Queue, void **Hold);
  ol_plugin_status_t (*AwaitHold)(void *Device, void *Hold);
  void (*ReleaseHold)(void *Device, void *Hold);

  /* Optional group: native streams. No other stream gets a stream's id while it has work; where the
   * driver has no such id, GetStreamId fails with OL_ERRC_UNSUPPORTED. A plugin with IsCapturing
   * fails so only for a stream that is being captured. A handle from 256 up names one stream at a
   * time. */
  ol_plugin_status_t (*WrapStream)(void *Device, void *Native, void **Queue);
  ol_plugin_status_t (*GetStream)(void *Device, void *Queue, void **Native);
  ol_plugin_status_t (*GetStreamId)(void *Device, void *Native, uint64_t *Id);
  /* Optional: whether recording on, querying or waiting for the queue would disturb a capture. */
  bool (*IsCapturing)(void *Device, void *Queue);

  /* Optional group: programs. The plugin checks images, and a launch against the device's limits.
   * An image is valid during the call only. Loading runs its constructors. Unloading comes once the
   * queues are idle, runs its destructors, and ends the life of the program and its kernels even if
   * it fails. A name that is not there gives OL_ERRC_NOT_FOUND. Launch takes a null Queue as Copy
   * does, and no dimension is 0. Without the queue group its arguments are never packed or null. */
  bool (*IsValidImage)(void *Device, const void *Image, size_t Size);
  ol_plugin_status_t (*LoadProgram)(void *Device, const void *Image, size_t Size, void **Program);
  ol_plugin_status_t (*UnloadProgram)(void *Device, void *Program);
  ol_plugin_status_t (*GetGlobal)(void *Device, void *Program, const char *Name, void **Address,
                                  size_t *Size);
  ol_plugin_status_t (*GetKernel)(void *Device, void *Program, const char *Name, void **Kernel);
  /* The group size that keeps the device busiest, and how many groups it can run at once. */
  ol_plugin_status_t (*GetBestGroupSize)(void *Device, void *Kernel, size_t SharedBytes,
                                         size_t *GroupSize);
  ol_plugin_status_t (*GetResidentGroups)(void *Device, void *Kernel,
                                          const ol_kernel_launch_size_args_t *Shape,
                                          uint32_t *Count);
  ol_plugin_status_t (*Launch)(void *Device, void *Queue, const ol_plugin_launch_t *Launch);

  /* Optional group, for checking mode: tells the vendor's sanitizer which bytes of pooled device or
   * managed memory may be touched. A block lies within one Allocate. Calls come one at a time. A
   * watch starts with its whole range allowed; null means that no sanitizer listens. AllowAccess
   * replaces what is allowed with a part of that range, or with a Size of 0 nothing. A watch ends
   * before its memory's release. */
  void *(*WatchBlock)(void *Device, void *Address, size_t Size);
  void (*AllowAccess)(void *Device, void *Watch, void *Address, size_t Size);
  void (*UnwatchBlock)(void *Device, void *Watch);

  /* Optional group, with IsCapturing: allocation during a capture. GetCapture gives 0 if the stream
   * is not being captured; else an id that the streams forked into that capture share, and that is
   * never reused. It fails with OL_ERRC_UNSUPPORTED where IsCapturing is true but no graph can come
   * of it, as after the capture has failed. WatchGraph is called during the capture. If it
   * succeeds, Gone is called exactly once, on any thread and perhaps after Stop: when the graph,
   * its copies and all their launches are over, or the capture has failed. Gone calls no driver. */
  ol_plugin_status_t (*GetCapture)(void *Device, void *Queue, uint64_t *Capture);
  ol_plugin_status_t (*WatchGraph)(void *Device, void *Queue, ol_plugin_gone_cb_t Gone,
                                   void *UserData);

  /* Optional. The last step of olResetDevice: olmem has given back all that it had of the device,
   * and the program may now end its context. The plugin lets go of what it keeps there, and starts
   * afresh at the next call on the device. */
  void (*ResetDevice)(void *Device);

  /* Optional, with programs: as olGetKernelParameterSizes, or OL_ERRC_UNSUPPORTED if the image does
   * not say. If it succeeds, olmem holds listed arguments against it before each Launch. */
  ol_plugin_status_t (*GetParameterSizes)(void *Device, void *Kernel, size_t *Count,
                                          const size_t **Sizes);

  /* Optional group: sharing device memory with other processes. ExportAllocation gets the Address
   * and Size of an Allocate, once for each import, and nothing undoes it. ImportAllocation runs in
   * the other process, for any of the plugin's devices, and grants access as Allocate does. Each of
   * its successes gets one CloseAllocation, which may wait as Release does. */
  ol_plugin_status_t (*ExportAllocation)(void *Device, void *Address, size_t Size,
                                         ol_plugin_export_t *Export);
  ol_plugin_status_t (*ImportAllocation)(void *Device, const ol_plugin_export_t *Export,
                                         size_t Size, void **Address);
  ol_plugin_status_t (*CloseAllocation)(void *Device, void *Address, size_t Size);
  /* Optional group, with virtual memory: the same for chunks. olmem closes the file descriptor in
   * both processes. It maps and destroys an imported chunk like any other. */
  ol_plugin_status_t (*ExportChunk)(void *Device, uint64_t Chunk, int *Descriptor);
  ol_plugin_status_t (*ImportChunk)(void *Device, int Descriptor, uint64_t *Chunk);

  /* Optional. How much device memory the driver could still give. With it olmem leaves others some,
   * and refuses at once what cannot fit. It must be legal during a capture. */
  ol_plugin_status_t (*GetMemoryInfo)(void *Device, uint64_t *FreeBytes);

  /* Optional. Whether, from now on, a Copy within the device may have a SrcPitch of 0, which
   * repeats one row. OL_PLUGIN_REPEAT_ALIGNMENT then divides Dst, DstPitch, Src and Width. With
   * MayWait the plugin may first prepare for that, as by loading a kernel, and so wait for the
   * device. */
  bool (*CanRepeat)(void *Device, bool MayWait);

  /* Optional: GetStreamId, for a stream that is known not to be capturing. */
  ol_plugin_status_t (*GetUncapturedStreamId)(void *Device, void *Native, uint64_t *Id);
} ol_plugin_t;

/* The one symbol that a plugin must export. The table lives as long as the module. */
__attribute__((visibility("default"))) const ol_plugin_t *olPluginGetTable(void);

#ifdef __cplusplus
}
#endif

#endif
