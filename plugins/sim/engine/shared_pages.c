#include "shared_pages.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STRIDE = 4096 };

/* Zeros are left out, so that what was never touched still costs nothing. */
static bool copy_to_file(int file, const char *pages, size_t size) {
  static const char zeros[STRIDE];
  for (size_t offset = 0; offset < size; offset += STRIDE) {
    size_t length = size - offset < STRIDE ? size - offset : STRIDE;
    if (memcmp(pages + offset, zeros, length) != 0 &&
        pwrite(file, pages + offset, length, (off_t)offset) != (ssize_t)length)
      return false;
  }
  return true;
}

/* An emulator shares nothing less. So a file is whole pages, and then the true size. */
static size_t whole_pages(size_t size) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  return (size + page - 1) / page * page;
}

int olm_sim_pages_share(void *pages, size_t size) {
  int file = memfd_create("simulated device", MFD_CLOEXEC);
  if (file < 0)
    return -1;
  if (pwrite(file, &size, sizeof size, (off_t)whole_pages(size)) == sizeof size &&
      copy_to_file(file, pages, size) &&
      mmap(pages, whole_pages(size), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) !=
          MAP_FAILED)
    return file;
  close(file);
  return -1;
}

void *olm_sim_pages_map(int file, size_t *size) {
  struct stat status;
  if (fstat(file, &status) != 0 ||
      pread(file, size, sizeof *size, status.st_size - (off_t)sizeof *size) != sizeof *size)
    return NULL;
  void *pages = mmap(NULL, whole_pages(*size), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  return pages == MAP_FAILED ? NULL : pages;
}

olm_sim_file_name olm_sim_file_name_of(int file) {
  struct stat status;
  return (olm_sim_file_name){fstat(file, &status) == 0 ? status.st_ino : 0, getpid(), file};
}

int olm_sim_file_open(olm_sim_file_name name) {
  char path[64];
  (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", name.process, name.descriptor);
  /* The number may be another file's by now. */
  struct stat status;
  return stat(path, &status) == 0 && status.st_ino == name.inode ? open(path, O_RDWR | O_CLOEXEC)
                                                                 : -1;
}
