/* The adapter's table, and the functions that hand its parts to the loader. */
#include "adapter.h"
#include "release.h"

#include <stdlib.h>
#include <string.h>

/* DPC++ ships no header for the table, but this list has the entries in their order. */
typedef struct table {
#define _UR_API(name) __typeof__(name) *(name);
#include <ur_api_funcs.def>
#undef _UR_API
} table_t;

static const table_t table = {
#define _UR_API(name) name,
#include <ur_api_funcs.def>
#undef _UR_API
};

void olm_ur_object_init(olm_ur_object_t *object) {
  object->table = &table;
  atomic_init(&object->references, 1);
}

void *olm_ur_object_create(size_t size) {
  olm_ur_object_t *object = calloc(1, size);
  if (object)
    olm_ur_object_init(object);
  return object;
}

/* Another release's part has another size, so nothing may be written to it. */
static ur_result_t copy_part(void *part, size_t start, size_t end) {
  if (!olm_ur_release_matches())
    return UR_RESULT_ERROR_UNSUPPORTED_VERSION;
  memcpy(part, (const char *)&table + start, end - start);
  return UR_RESULT_SUCCESS;
}

/* A part runs from its first entry up to the first of the next part. */
#define PART(name, first, next)                                                                    \
  __attribute__((visibility("default")))                                                           \
  ur_result_t urGet##name##ProcAddrTable(ur_api_version_t, void *part) {                           \
    return copy_part(part, offsetof(table_t, first), offsetof(table_t, next));                     \
  }

PART(Adapter, urAdapterGet, urPlatformGet)
PART(Platform, urPlatformGet, urContextCreate)
PART(Context, urContextCreate, urEventGetInfo)
PART(Event, urEventGetInfo, urProgramCreateWithIL)
PART(Program, urProgramCreateWithIL, urProgramBuildExp)
PART(ProgramExp, urProgramBuildExp, urKernelCreate)
PART(Kernel, urKernelCreate, urQueueGetInfo)
PART(Queue, urQueueGetInfo, urSamplerCreate)
PART(Sampler, urSamplerCreate, urMemImageCreate)
PART(Mem, urMemImageCreate, urPhysicalMemCreate)
PART(PhysicalMem, urPhysicalMemCreate, urEnqueueKernelLaunch)
PART(Enqueue, urEnqueueKernelLaunch, urEnqueueUSMDeviceAllocExp)
PART(EnqueueExp, urEnqueueUSMDeviceAllocExp, urUSMHostAlloc)
PART(USM, urUSMHostAlloc, urUSMPoolCreateExp)
PART(USMExp, urUSMPoolCreateExp, urBindlessImagesUnsampledImageHandleDestroyExp)
PART(BindlessImagesExp, urBindlessImagesUnsampledImageHandleDestroyExp, urCommandBufferCreateExp)
PART(CommandBufferExp, urCommandBufferCreateExp, urMemoryExportAllocExportableMemoryExp)
PART(MemoryExportExp, urMemoryExportAllocExportableMemoryExp, urUsmP2PEnablePeerAccessExp)
PART(UsmP2PExp, urUsmP2PEnablePeerAccessExp, urVirtualMemGranularityGetInfo)
PART(VirtualMem, urVirtualMemGranularityGetInfo, urDeviceGet)
PART(Device, urDeviceGet, urLoaderConfigCreate)

/* Releases before 2025.3 ask for this part first. */
PART(Global, urAdapterGet, urAdapterGet)
