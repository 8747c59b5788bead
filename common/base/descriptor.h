/* File descriptors that a forked child closes. A child that kept a socket would hide its parent's
 * death from the other end, and one that kept a file would keep its memory. */
#ifndef OLM_BASE_DESCRIPTOR_H
#define OLM_BASE_DESCRIPTOR_H

#include <stdbool.h>
#include <sys/queue.h>

/* Its owner embeds it. All zeros is a closed one. */
typedef struct olm_descriptor {
  LIST_ENTRY(olm_descriptor) link;
  int number;
} olm_descriptor_t;

/* Keeps what `call` returns, with no fork between the two. The call must not block. False, with
 * errno set, if it failed. */
#define OLM_DESCRIPTOR_OPEN(descriptor, call)                                                      \
  (olm_descriptor_begin_open(), olm_descriptor_end_open(descriptor, call))
void olm_descriptor_begin_open(void);
bool olm_descriptor_end_open(olm_descriptor_t *descriptor, int number);

/* Harmless for a closed one. */
void olm_descriptor_close(olm_descriptor_t *descriptor);

#endif
