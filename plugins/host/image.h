/* Shared objects for this processor. The dynamic loader maps whatever their headers say, and
 * faults on a page that the file lacks, so the headers are held against the real size here first.
 * An image may be unaligned. */
#ifndef OLM_HOST_IMAGE_H
#define OLM_HOST_IMAGE_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

/* Why the image cannot be loaded, or null. The rest take only an image that has passed. */
const char *olm_host_image_check(const void *image, size_t size);

/* Makes the image's code use its own functions and variables, whatever else the process has under
 * those names. */
void olm_host_image_bind_locally(void *image);

/* Finds a symbol that the image itself defines and exports. */
bool olm_host_image_find(const void *image, const char *name, Elf64_Sym *symbol);

#endif
