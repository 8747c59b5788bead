/* The olmem command's subcommands. Each returns false with the problem set. */
#ifndef OLM_COMMANDS_H
#define OLM_COMMANDS_H

#include <stdbool.h>
#include <stdint.h>

/* At most one field is not 0. */
typedef struct olm_limit {
  uint64_t bytes;
  double percent_of_capacity;
  double times_peak;
} olm_limit_t;

enum { OLM_MAX_PASSES = 10000 };

typedef struct olm_options {
  const char *trace;
  const char *device;
  const char *output;
  olm_limit_t limit;
  unsigned passes;
  bool busy;
  bool json;
} olm_options_t;

bool olm_command_devices(const olm_options_t *options);
bool olm_command_replay(const olm_options_t *options);
bool olm_command_report(const olm_options_t *options);

/* Reads its own options, from argv[1] on. It returns an exit status, unless it becomes the program.
 */
int olm_command_run(int argc, char **argv);

#endif
