#include "device/command.h"

#include <string.h>

/* Enough for the widest vector type, since a kernel argument's own alignment is not known. */
#define ALIGNMENT 64

/* Where copies go. Without a `next` they are only measured. */
typedef struct storage {
  char *next;
  size_t size; /* SIZE_MAX once it has overflowed */
} storage_t;

/* Null stays null: that is how an argument asks for local memory. */
static void *keep(storage_t *storage, const void *data, size_t size) {
  if (!data)
    return NULL;
  if (__builtin_add_overflow(storage->size, size, &storage->size) ||
      __builtin_add_overflow(storage->size, ALIGNMENT, &storage->size))
    storage->size = SIZE_MAX;
  if (!storage->next)
    return NULL;
  char *copy = storage->next + -(uintptr_t)storage->next % ALIGNMENT;
  storage->next = copy + size;
  return memcpy(copy, data, size);
}

static const ol_plugin_fill_t *keep_fill(storage_t *storage, ol_plugin_fill_t fill) {
  fill.Pattern = keep(storage, fill.Pattern, fill.PatternSize);
  return keep(storage, &fill, sizeof fill);
}

static const ol_plugin_launch_t *keep_launch(storage_t *storage, ol_plugin_launch_t launch) {
  void **values = keep(storage, launch.Args, launch.NumArgs * sizeof *values);
  for (size_t i = 0; i < launch.NumArgs; i++) {
    void *value = keep(storage, launch.Args[i], launch.ArgSizes[i]);
    if (values)
      values[i] = value;
  }
  launch.Args = values;
  launch.ArgSizes = keep(storage, launch.ArgSizes, launch.NumArgs * sizeof *launch.ArgSizes);
  launch.Shape = keep(storage, launch.Shape, sizeof *launch.Shape);
  launch.Packed = keep(storage, launch.Packed, launch.PackedSize);
  return keep(storage, &launch, sizeof launch);
}

static olm_command_t keep_command(storage_t *storage, olm_command_t command) {
  switch (command.kind) {
  case OLM_COMMAND_COPY:
    command.copy = keep(storage, command.copy, sizeof *command.copy);
    break;
  case OLM_COMMAND_FILL:
    command.fill = keep_fill(storage, *command.fill);
    break;
  case OLM_COMMAND_PREFETCH:
    command.prefetch = keep(storage, command.prefetch, sizeof *command.prefetch);
    break;
  case OLM_COMMAND_LAUNCH:
    command.launch = keep_launch(storage, *command.launch);
    break;
  }
  return command;
}

size_t olm_command_saved_size(olm_command_t command) {
  storage_t storage = {0};
  keep_command(&storage, command);
  return storage.size;
}

olm_command_t olm_command_save(olm_command_t command, void *storage) {
  return keep_command(&(storage_t){.next = storage}, command);
}
