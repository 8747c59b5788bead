/* Each line is written at once, so a crash or an exit without olShutDown loses nothing. */
#include "debug/record.h"

#include "base/error.h"
#include "base/hash_table.h"
#include "base/lock.h"
#include "base/system.h"
#include "timeline/timeline.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* Guards everything here. */
static olm_mutex_t lock = OLM_MUTEX_INIT(OLM_RANK_RECORD);
static int file = -1;
static olm_hash_table_t live_blocks;

/* It outlives a shutdown, so that the next start can go on with the same recording. */
static struct recording {
  pid_t process;
  char path[PATH_MAX + 16];
  off_t size;
  uint64_t began;
  bool given_up;
} recording;

typedef struct line {
  char text[2 * OL_PLUGIN_TEXT_SIZE];
  size_t length;
} line_t;

__attribute__((format(printf, 2, 3))) static void append(line_t *line, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  line->length += (size_t)vsnprintf(line->text + line->length, sizeof line->text - line->length,
                                    format, arguments);
  va_end(arguments);
}

static uint64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec;
}

static void close_file(void) {
  if (file >= 0)
    close(file);
  file = -1;
}

static void give_up(int cause) {
  (void)fprintf(stderr, "olmem: warning: the recording in %s stops here: %s\n", recording.path,
                strerror(cause));
  recording.given_up = true;
  close_file();
}

/* Gives 0 or an errno. A closed pipe or a file size limit must not end the program. */
static int write_without_signals(const char *text, size_t length) {
  sigset_t fatal;
  sigset_t before;
  sigemptyset(&fatal);
  sigaddset(&fatal, SIGPIPE);
  sigaddset(&fatal, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &fatal, &before);
  int cause = 0;
  for (size_t done = 0; done < length && !cause;) {
    ssize_t written = write(file, text + done, length - done);
    if (written >= 0)
      done += (size_t)written;
    else if (errno != EINTR)
      cause = errno;
  }
  if (cause == EPIPE || cause == EFBIG)
    sigtimedwait(&fatal, NULL, &(struct timespec){0});
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return cause;
}

static void write_line(line_t *line) {
  OLM_ASSERT_HELD(&lock);
  if (file < 0)
    return;
  append(line, "\n");
  int caller_errno = errno;
  int cause = write_without_signals(line->text, line->length);
  if (cause) {
    /* Half a number would read as another number. A pipe cannot be cut, and has no reader. */
    (void)!ftruncate(file, recording.size);
    give_up(cause);
  } else {
    recording.size += (off_t)line->length;
  }
  errno = caller_errno;
}

static void write_call(line_t *line, const olm_timeline_t *timeline) {
  append(line, " t=%" PRIu64, now() - recording.began);
  if (timeline)
    append(line, " q=%" PRIu64, OLM_LOAD_RELAXED(timeline->queue_id));
  write_line(line);
}

static void write_free(olm_hash_entry_t *block, const olm_timeline_t *timeline) {
  line_t line = {0};
  append(&line, "f %p", (void *)block->key);
  write_call(&line, timeline);
  olm_hash_remove(&live_blocks, block);
  olm_free(block);
}

static void write_heading(void) {
  line_t line = {0};
  append(&line, "olmem-trace 1");
  write_line(&line);
}

static void write_devices(void) {
  for (uint32_t i = 0; i < olm_device_count; i++) {
    const char *name = olm_devices[i]->info.Name;
    line_t line = {0};
    int length = (int)strcspn(name, "\r\n");
    append(&line, "d %u %.*s", i, length, name);
    if (length > 0)
      write_line(&line);
  }
}

/* Gives 0 or an errno, which is EWOULDBLOCK if another process is recording there. */
static int open_file(const char *path) {
  file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  struct stat status;
  if (file < 0 || fstat(file, &status) != 0) {
    int cause = errno;
    close_file();
    return cause;
  }
  bool regular = S_ISREG(status.st_mode);
  if (regular && flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close_file();
    return EWOULDBLOCK;
  }
  if (recording.process == getpid() && strcmp(recording.path, path) == 0 &&
      (!regular || status.st_size == recording.size)) {
    if (recording.given_up)
      close_file();
    return 0;
  }
  recording = (struct recording){.process = getpid(), .began = now()};
  (void)snprintf(recording.path, sizeof recording.path, "%s", path);
  if (regular && ftruncate(file, 0) != 0)
    give_up(errno);
  write_heading();
  return 0;
}

ol_result_t olm_record_start(const char *path) {
  olm_mutex_lock(&lock);
  int cause = open_file(path);
  if (cause == EWOULDBLOCK) {
    char own_path[sizeof recording.path];
    (void)snprintf(own_path, sizeof own_path, "%s.%d", path, (int)getpid());
    cause = open_file(own_path);
  }
  if (cause == ENOSPC || cause == EDQUOT) {
    (void)snprintf(recording.path, sizeof recording.path, "%s", path);
    give_up(cause);
    cause = 0;
  }
  write_devices();
  olm_mutex_unlock(&lock);
  if (cause)
    return olm_error(OL_ERRC_INVALID_VALUE,
                     "OLMEM_RECORD is \"%.256s\", which cannot be written: %s", path,
                     strerror(cause));
  return OL_SUCCESS;
}

/* Shutdown ends the blocks that are live, and a later start may give out their addresses. */
void olm_record_stop(void) {
  olm_mutex_lock(&lock);
  while (live_blocks.oldest)
    write_free(live_blocks.oldest, NULL);
  close_file();
  olm_mutex_unlock(&lock);
}

void olm_record_abandon(void) {
  close_file();
}

void olm_record_alloc(const olm_alloc_args_t *args, void *address) {
  line_t line = {0};
  append(&line, "a %p %zu dev=%u", address, args->size, olm_pool_device(args->pool)->index);
  if (olm_pool_type(args->pool) != OL_ALLOC_TYPE_DEVICE)
    append(&line, " kind=%s", olm_pool_type(args->pool) == OL_ALLOC_TYPE_HOST ? "host" : "managed");
  if (args->alignment)
    append(&line, " align=%zu", args->alignment);

  olm_mutex_lock(&lock);
  olm_hash_entry_t *block = file >= 0 ? olm_calloc(1, sizeof *block) : NULL;
  if (block) {
    olm_hash_insert(&live_blocks, block, (uintptr_t)address);
    write_call(&line, args->timeline);
  } else if (file >= 0) {
    give_up(ENOMEM);
  }
  olm_mutex_unlock(&lock);
}

void olm_record_begin_free(void) {
  olm_mutex_lock(&lock);
}

void olm_record_note_free(const olm_timeline_t *timeline, const void *address) {
  OLM_ASSERT_HELD(&lock);
  olm_hash_entry_t *block = olm_hash_find(&live_blocks, (uintptr_t)address);
  if (block)
    write_free(block, timeline);
}

void olm_record_end_free(const olm_timeline_t *timeline, const void *address) {
  olm_record_note_free(timeline, address);
  olm_mutex_unlock(&lock);
}
