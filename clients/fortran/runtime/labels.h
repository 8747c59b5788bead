/* The stream= values of blocks on a device where they name no native stream, such as the host. They
 * order nothing, but the stream query gives them back. */
#ifndef OLM_FORTRAN_LABELS_H
#define OLM_FORTRAN_LABELS_H

#include <stdbool.h>

/* False if memory ran out. */
bool olm_label_add(const void *block, void *stream);
/* Null if the block has none. */
void *olm_label_find(const void *block);
void olm_label_remove(const void *block);

#endif
