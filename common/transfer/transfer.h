/* Copies, fills, prefetch and registration, as the rest of the library sees them.
 * docs/transfers.md explains them. Callers have made the null checks of the API; `queue` may be
 * null wherever the API allows that. Sizes may be 0. */
#ifndef OLM_TRANSFER_TRANSFER_H
#define OLM_TRANSFER_TRANSFER_H

#include "device/device.h"

ol_result_t olm_transfer_copy(ol_queue_handle_t queue, void *dst, olm_device_t *dst_device,
                              const void *src, olm_device_t *src_device, size_t size);
/* Checks the pitches too. */
ol_result_t olm_transfer_copy_2d(ol_queue_handle_t queue, void *dst, size_t dst_pitch,
                                 olm_device_t *dst_device, const void *src, size_t src_pitch,
                                 olm_device_t *src_device, size_t width, size_t height);

/* Callers have checked that `pattern_size` is not 0 and divides `size` or `width`. */
ol_result_t olm_transfer_fill(ol_queue_handle_t queue, void *dst, size_t pattern_size,
                              const void *pattern, size_t size);
ol_result_t olm_transfer_fill_2d(ol_queue_handle_t queue, void *dst, size_t pitch,
                                 size_t pattern_size, const void *pattern, size_t width,
                                 size_t height);

/* Call after the device was synced: lets its plugin prepare for large fills, if there have been
 * any. */
void olm_transfer_prepare_fills(olm_device_t *device);

/* Callers have checked the flags. */
ol_result_t olm_transfer_prefetch(ol_queue_handle_t queue, size_t count, const void **addresses,
                                  const size_t *sizes, ol_mem_migration_flags_t flags);

/* Callers have checked that `size` is not 0. */
ol_result_t olm_transfer_register(olm_device_t *device, void *address, size_t size,
                                  ol_memory_register_flags_t flags, void **pinned);
ol_result_t olm_transfer_unregister(olm_device_t *device, void *address,
                                    ol_memory_register_flags_t flags);

/* Call after a queue was synced: unpins what was unregistered while its device was busy. */
void olm_transfer_collect(void);

/* Ends the device's registrations. Those of other devices stay, unless an error is returned. */
ol_result_t olm_transfer_reset(const olm_device_t *device);

/* Call once every queue has finished its work, before olm_memory_shut_down and the plugins' Stop.
 * Unpins what is still registered. Harmless after a partial init. */
void olm_transfer_shut_down(void);

/* MapPages and UnmapPages of ol_plugin_host_t. */
ol_plugin_status_t olm_pages_map(size_t size, size_t alignment, bool populate, void **address);
void olm_pages_unmap(void *address, size_t size);

#endif
