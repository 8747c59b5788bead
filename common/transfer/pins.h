/* The ranges that plugins have pinned. A pin serves all devices of its platform.
 *
 * Where unpinning would wait for the device, a pin that nobody uses stays, stale, until a releaser
 * has unpinned it. The program may have unmapped its pages by then, so nothing is copied
 * through it. */
#ifndef OLM_TRANSFER_PINS_H
#define OLM_TRANSFER_PINS_H

#include "base/interval_index.h"
#include "device/device.h"

typedef struct olm_pin olm_pin_t;

typedef enum olm_pin_cover {
  OLM_PIN_NONE,
  OLM_PIN_WHOLE,
  OLM_PIN_PARTIAL, /* shares a page with a pin, but lies inside none that is in use */
} olm_pin_cover_t;

/* These may be called at any time. `pinned`, the device's address, is set if the cover is whole. */
olm_pin_cover_t olm_pins_cover(const olm_device_t *device, const void *address, size_t size,
                               void **pinned);
bool olm_pins_touch(const void *address, size_t size); /* whether any platform covers any of it */
/* The CPU's address for one that a pin gave to a device. Any other is returned as it is. */
void *olm_pins_host_address(const void *address);
bool olm_pins_exist(void);
bool olm_pins_any_stale(void);

/* The rest are called by one thread at a time. */

/* It waits for the device if the range shares a page with a stale pin. */
ol_result_t olm_pins_acquire(olm_device_t *device, void *address, size_t size, olm_pin_t **pin,
                             void **pinned);
ol_result_t olm_pins_release(olm_pin_t *pin);
/* Ends the stale pins of each platform whose queues are idle. */
void olm_pins_collect(void);

/* The device through which the plugin pinned it. */
olm_device_t *olm_pin_device(const olm_pin_t *pin);
/* Pins it anew through another device of the platform. */
ol_result_t olm_pins_move(olm_pin_t *pin, olm_device_t *heir);
/* Ends the stale pins that were made through the device. */
void olm_pins_end(const olm_device_t *device);
void olm_pins_shut_down(void);

#endif
