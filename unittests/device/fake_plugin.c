/* The least that a plugin can be, with the one flaw that the variable FAKE_PLUGIN names. */
#include <olmem/plugin.h>

#include <stdlib.h>
#include <string.h>

static const ol_plugin_host_t *host;
static int device;

static bool is(const char *behaviour) {
  const char *chosen = getenv("FAKE_PLUGIN");
  return chosen && strcmp(chosen, behaviour) == 0;
}

static ol_plugin_status_t start(const ol_plugin_host_t *given, uint32_t *count) {
  host = given;
  if (is("no driver"))
    return host->Fail(OL_ERRC_NOT_FOUND, "libfake.so.%d is not installed", 1);
  if (is("silent failure"))
    return 9999;
  uint64_t devices = 1;
  ol_plugin_status_t status = host->ReadCount("FAKE_DEVICES", 1000, &devices);
  *count = (uint32_t)devices;
  return status;
}

static void stop(void) {}

static ol_plugin_status_t get_device(uint32_t index, ol_plugin_device_info_t *info) {
  if (is("no description"))
    return host->Fail(OL_ERRC_BACKEND_FAILURE, "card %u does not answer", index);
  memset(info->Name, 'x', sizeof info->Name); /* without a terminator */
  info->Handle = is("null handle") ? NULL : &device;
  info->Flags = OL_PLUGIN_DEVICE_COPIES_PAGEABLE;
  info->Flags |= is("false virtual memory") ? OL_PLUGIN_DEVICE_VIRTUAL_MEMORY : 0;
  info->Type = OL_DEVICE_TYPE_GPU;
  info->MaxMemAllocSize = info->GlobalMemSize = 1 << 30;
  info->Alignment = is("odd alignment") ? 48 : 4096;
  info->MaxFillPattern = is("false fill") ? 4 : 0;
  return OL_ERRC_SUCCESS;
}

static ol_plugin_status_t allocate(void *handle, ol_alloc_type_t type, size_t size,
                                   size_t alignment, void **address) {
  (void)handle, (void)type, (void)alignment;
  return host->MapPages(size, 4096, false, address);
}

static ol_plugin_status_t release(void *handle, ol_alloc_type_t type, void *address, size_t size) {
  (void)handle, (void)type;
  host->UnmapPages(address, size);
  return OL_ERRC_SUCCESS;
}

static ol_plugin_status_t copy(void *handle, void *queue, const ol_plugin_copy_t *rows) {
  if (handle != &device || queue)
    return host->Fail(OL_ERRC_INVALID_ARGUMENT, "a foreign device or queue");
  if (is("failing copies"))
    return host->Fail(OL_ERRC_HOST_IO, "the bus is down");
  for (size_t row = 0; row < rows->Height; row++)
    memcpy((char *)rows->Dst + row * rows->DstPitch, (const char *)rows->Src + row * rows->SrcPitch,
           rows->Width);
  return OL_ERRC_SUCCESS;
}

static ol_plugin_status_t unreachable(void *handle, void *queue) {
  (void)handle, (void)queue;
  abort();
}

const ol_plugin_t *olPluginGetTable(void) {
  static struct {
    ol_plugin_t table;
    void *entry_from_the_future;
  } longer;
  ol_plugin_t *table = &longer.table;
  *table =
      (ol_plugin_t){.Size = is("longer") ? sizeof longer : sizeof *table,
                    .Version = is("newer version") ? OL_PLUGIN_VERSION + 1 : OL_PLUGIN_VERSION,
                    .Name = is("no name") ? NULL : "FAKE",
                    .Vendor = "nobody",
                    .Backend = is("gpu") ? OL_PLATFORM_BACKEND_CUDA : OL_PLATFORM_BACKEND_UNKNOWN,
                    .Start = start,
                    .Stop = is("no stop") ? NULL : stop,
                    .GetDevice = get_device,
                    .Allocate = allocate,
                    .Release = release,
                    .Copy = is("no copy") ? NULL : copy,
                    .SyncQueue = is("half a group") || is("older") ? unreachable : NULL};
  if (is("odd backend"))
    table->Backend = OL_PLATFORM_BACKEND_LAST;
  if (is("older"))
    table->Size = offsetof(ol_plugin_t, Fill);
  if (is("too short"))
    table->Size = offsetof(ol_plugin_t, Copy);
  if (is("ragged"))
    table->Size -= 4;
  return is("no table") ? NULL : table;
}
