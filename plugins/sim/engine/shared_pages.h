/* Simulated device memory is private until it is exported, since shared pages are slower. It then
 * moves into a file in memory, which another process can map. */
#ifndef OLM_SIM_SHARED_PAGES_H
#define OLM_SIM_SHARED_PAGES_H

#include <stddef.h>
#include <stdint.h>

/* Puts a new file under the pages, with their contents. Nothing may touch them meanwhile. Gives its
 * descriptor, or -1. */
int olm_sim_pages_share(void *pages, size_t size);
/* Maps the whole file. Null if that fails. */
void *olm_sim_pages_map(int file, size_t *size);

/* For stand-ins of drivers whose handles are plain bytes: names a file while it stays open. */
typedef struct olm_sim_file_name {
  uint64_t inode;
  int32_t process;
  int32_t descriptor;
} olm_sim_file_name;

olm_sim_file_name olm_sim_file_name_of(int file);
/* A new descriptor, or -1. */
int olm_sim_file_open(olm_sim_file_name name);

#endif
