/* What an exporter and its importers say to each other, over a Unix socket of whole messages.
 *
 * An importer fetches a block's memory piece by piece, each request getting one reply. The first
 * fetch also takes a hold on the block, which lasts until a release or the end of the connection.
 * The importer numbers its holds. A release gets no reply. */
#ifndef OLM_IPC_PROTOCOL_H
#define OLM_IPC_PROTOCOL_H

#include "base/error.h"

#include <olmem/olmem.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Its last byte changes whenever anything in this file does. */
#define OLM_IPC_MAGIC "olmem\0\0\1"

/* The contents of an ol_mem_ipc_handle_t. Every byte of it is checked. */
typedef struct olm_ipc_handle {
  char magic[8];
  uint64_t server[2]; /* random, and public as the name of the socket */
  uint64_t address;   /* of the allocation, in the exporter */
  uint64_t secret[4]; /* random for each export */
} olm_ipc_handle_t;

_Static_assert(sizeof(olm_ipc_handle_t) == sizeof(ol_mem_ipc_handle_t), "a handle is 64 bytes");

typedef enum olm_ipc_verb { OLM_IPC_FETCH = 1, OLM_IPC_RELEASE } olm_ipc_verb_t;

typedef struct olm_ipc_request {
  uint64_t verb;
  uint64_t hold;
  uint64_t fetched; /* how many bytes of the span the importer has */
  olm_ipc_handle_t handle;
} olm_ipc_request_t;

typedef enum olm_ipc_kind {
  OLM_IPC_CHUNKS,     /* of virtual memory, one after another */
  OLM_IPC_ALLOCATION, /* one plain allocation of the driver's */
  OLM_IPC_PAGES,      /* host memory: part of one file */
} olm_ipc_kind_t;

/* The span is all that the importer maps. The block lies inside it. */
typedef struct olm_ipc_layout {
  uint64_t kind;
  uint64_t span;
  uint64_t block_offset;
  uint64_t block_size;
  uint64_t alignment;   /* of pages: what the span's address should have */
  uint64_t file_offset; /* of pages */
} olm_ipc_layout_t;

/* Each costs both processes a file descriptor for a moment. */
#define OLM_IPC_MAX_PIECES 64

typedef struct olm_ipc_reply {
  uint64_t hold;                  /* the request's */
  uint64_t code;                  /* an ol_errc_t. If it is not 0, only `text` follows. */
  char text[OLM_ERROR_TEXT_SIZE]; /* the reason, or else the name of the platform */
  olm_ipc_layout_t layout;
  uint64_t chunk_sizes[OLM_IPC_MAX_PIECES]; /* one for each file descriptor */
  uint8_t plugin_data[OL_PLUGIN_EXPORT_SIZE];
} olm_ipc_reply_t;

/* The file descriptors that travel with a reply. */
typedef struct olm_ipc_files {
  size_t count;
  int numbers[OLM_IPC_MAX_PIECES];
} olm_ipc_files_t;

void olm_ipc_files_close(olm_ipc_files_t *files);

/* The name is in the abstract namespace, so it vanishes with the exporter. */
socklen_t olm_ipc_address_of(const uint64_t server[2], struct sockaddr_un *address);
/* Whether the other end runs as this process's user. `process` gets its id, or 0. */
bool olm_ipc_is_same_user(int socket, pid_t *process);

/* Neither waits. They give 0 or an errno: EAGAIN to try later, EPIPE once the other end is gone or
 * speaks another protocol, EMFILE if the message came without its files. `files` may be null. */
int olm_ipc_send(int socket, const void *message, size_t size, const olm_ipc_files_t *files);
int olm_ipc_receive(int socket, void *message, size_t size, olm_ipc_files_t *files);

ol_result_t olm_ipc_random(void *bytes, size_t size);
/* The error for a system call that has failed with an errno. `action` completes "cannot ...". */
ol_result_t olm_ipc_system_error(int reason, const char *action);

#endif
