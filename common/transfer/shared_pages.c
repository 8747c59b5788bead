#include "transfer/shared_pages.h"

#include "base/arithmetic.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "base/interval_index.h"
#include "base/lock.h"
#include "base/system.h"
#include "transfer/transfer.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

/* Constant while it is in the index. */
typedef struct pages {
  olm_interval_t range;
  char *pinned;
  olm_descriptor_t file; /* closed for an import */
  bool is_imported;
} pages_t;

static olm_lock_t lock = OLM_LOCK_INIT(OLM_RANK_LEAF);
static olm_interval_index_t all_pages; /* lock */
static atomic_size_t alias_count;      /* relaxed: whoever has an address saw it counted */

static pages_t *find(const void *address) {
  olm_lock(&lock);
  olm_interval_t *range = olm_interval_find(&all_pages, address, 1);
  olm_unlock(&lock);
  return (pages_t *)range;
}

static size_t whole_pages(size_t size) {
  return olm_align_up(size, (size_t)sysconf(_SC_PAGESIZE));
}

static bool needs_pinning(const olm_device_t *device) {
  return !(device->info.Flags & OL_PLUGIN_DEVICE_HOST_ADDRESSABLE);
}

static ol_plugin_status_t pin(olm_device_t *device, void *address, size_t size, void **pinned) {
  *pinned = address;
  if (!needs_pinning(device))
    return OL_ERRC_SUCCESS;
  if (!device->ops->Register)
    return olm_plugin_fail(OL_ERRC_UNSUPPORTED, "this backend cannot pin shared host memory");
  return device->ops->Register(device->handle, address, size, pinned);
}

static ol_plugin_status_t map(pages_t *pages, olm_device_t *device, int file, size_t offset,
                              size_t size, size_t alignment, void **address) {
  void *base = NULL;
  ol_plugin_status_t status = olm_pages_map(size, alignment, false, &base);
  if (status)
    return status;
  void *pinned = NULL;
  int flags = MAP_SHARED | MAP_FIXED | (needs_pinning(device) ? MAP_POPULATE : 0);
  if (mmap(base, size, PROT_READ | PROT_WRITE, flags, file, (off_t)offset) == MAP_FAILED ||
      madvise(base, size, MADV_DONTFORK) != 0)
    status = olm_plugin_fail(OL_ERRC_OUT_OF_RESOURCES, "cannot map shared host memory: %m");
  else
    status = pin(device, base, size, &pinned);
  if (status) {
    olm_pages_unmap(base, size);
    return status;
  }
  pages->range = (olm_interval_t){.base = base, .size = size};
  pages->pinned = pinned;
  atomic_fetch_add_explicit(&alias_count, pinned != base, memory_order_relaxed);
  olm_lock(&lock);
  olm_interval_insert(&all_pages, &pages->range);
  olm_unlock(&lock);
  *address = base;
  return OL_ERRC_SUCCESS;
}

static ol_plugin_status_t create_file(olm_descriptor_t *file, size_t size) {
  /* The kernel would grant any size, and kill the process that touches too much of it. */
  struct sysinfo machine;
  if (sysinfo(&machine) == 0 && size / machine.mem_unit > machine.totalram)
    return olm_plugin_fail(OL_ERRC_OUT_OF_RESOURCES, "the host has less than %zu bytes", size);
  /* The seals keep an importer from cutting the file short, under this process's feet. */
  if (!OLM_DESCRIPTOR_OPEN(file, memfd_create("olmem", MFD_CLOEXEC | MFD_ALLOW_SEALING)) ||
      ftruncate(file->number, (off_t)size) != 0 ||
      fcntl(file->number, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
    return olm_plugin_fail(OL_ERRC_OUT_OF_RESOURCES, "cannot make a file for shared memory: %m");
  return OL_ERRC_SUCCESS;
}

static void destroy(pages_t *pages) {
  olm_descriptor_close(&pages->file);
  olm_free(pages);
}

static ol_plugin_status_t fail_for_host_memory(void) {
  return olm_plugin_fail(OL_ERRC_OUT_OF_RESOURCES, "out of host memory");
}

ol_plugin_status_t olm_shared_pages_allocate(olm_device_t *device, size_t size, size_t alignment,
                                             void **address) {
  pages_t *pages = olm_calloc(1, sizeof *pages);
  if (!pages)
    return fail_for_host_memory();
  size = whole_pages(size);
  ol_plugin_status_t status = create_file(&pages->file, size);
  if (!status)
    status = map(pages, device, pages->file.number, 0, size, alignment, address);
  if (status)
    destroy(pages);
  return status;
}

ol_plugin_status_t olm_shared_pages_import(olm_device_t *device, int file, size_t offset,
                                           size_t size, size_t alignment, void **address) {
  pages_t *pages = olm_calloc(1, sizeof *pages);
  if (!pages)
    return fail_for_host_memory();
  pages->is_imported = true;
  ol_plugin_status_t status = map(pages, device, file, offset, size, alignment, address);
  if (status)
    destroy(pages);
  return status;
}

ol_plugin_status_t olm_shared_pages_release(olm_device_t *device, void *address, size_t size) {
  size = whole_pages(size);
  ol_plugin_status_t status =
      needs_pinning(device) ? device->ops->Unregister(device->handle, address, size) : 0;
  if (status && status != OL_PLUGIN_DEVICE_LOST)
    return status;
  pages_t *pages = find(address);
  olm_lock(&lock);
  olm_interval_remove(&all_pages, &pages->range);
  olm_unlock(&lock);
  atomic_fetch_sub_explicit(&alias_count, pages->pinned != address, memory_order_relaxed);
  olm_pages_unmap(address, size);
  destroy(pages);
  return OL_ERRC_SUCCESS;
}

int olm_shared_pages_file(const void *address, size_t *offset) {
  const pages_t *pages = find(address);
  if (!pages || pages->is_imported)
    return -1;
  *offset = olm_interval_offset(&pages->range, address);
  return pages->file.number;
}

void *olm_shared_pages_device_address(void *address) {
  const pages_t *pages = OLM_LOAD_RELAXED(alias_count) > 0 ? find(address) : NULL;
  return pages ? pages->pinned + olm_interval_offset(&pages->range, address) : address;
}

void olm_shared_pages_shut_down(void) {
  for (pages_t *pages; (pages = (pages_t *)all_pages.root);) {
    olm_interval_remove(&all_pages, &pages->range);
    destroy(pages);
  }
  OLM_STORE_RELAXED(alias_count, 0);
}
