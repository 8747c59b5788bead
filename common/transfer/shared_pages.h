/* Pinned host memory that lies in a file, which other processes can map too. A forked child gets
 * neither the file nor the pages. */
#ifndef OLM_TRANSFER_SHARED_PAGES_H
#define OLM_TRANSFER_SHARED_PAGES_H

#include "device/device.h"

/* Allocate and Release for a shareable pool. */
ol_plugin_status_t olm_shared_pages_allocate(olm_device_t *device, size_t size, size_t alignment,
                                             void **address);
/* It takes what the next function gave, too. It may wait for the device as Unregister does, and a
 * failure changes nothing. */
ol_plugin_status_t olm_shared_pages_release(olm_device_t *device, void *address, size_t size);
/* Maps and pins whole pages of such a file, which stays the caller's. */
ol_plugin_status_t olm_shared_pages_import(olm_device_t *device, int file, size_t offset,
                                           size_t size, size_t alignment, void **address);

/* The file under an address of olm_shared_pages_allocate, and the address's offset in it. It stays
 * open until the release. -1 for any other address. */
int olm_shared_pages_file(const void *address, size_t *offset);
/* The address by which devices know a host block. It differs only where a driver pins in an alias.
 */
void *olm_shared_pages_device_address(void *address);

/* Call last. Forgets the pages that a driver would not unpin, which stay mapped. */
void olm_shared_pages_shut_down(void);

#endif
