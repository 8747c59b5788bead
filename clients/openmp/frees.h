/* Freeing a GPU's block, which kernels on streams that olmem never sees may still be using. */
#ifndef OLM_OPENMP_FREES_H
#define OLM_OPENMP_FREES_H

#include <olmem/olmem.h>

/* Waits for the device, unless the block is small: that is kept until a later wait. */
void olm_free_on_gpu(ol_device_handle_t device, void *block);

/* Waits for the device and frees what is kept. False if nothing was. */
bool olm_free_kept(ol_device_handle_t device);

#endif
