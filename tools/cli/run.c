/* olmem run: turns its options into the environment, and then becomes the program. */
#include "cli/run.h"

#include "../../clients/launcher/contract.h"
#include "base/parse.h"
#include "cli/commands.h"
#include "support/measure.h"
#include "support/problem.h"

#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* As env and the shell have them. */
enum { EXIT_CANNOT_PREPARE = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static const char usage[] =
    "usage: olmem run [--stats] [--record FILE] [--check] [--limit LIMIT] [--ipc] [--sycl]\n"
    "                 -- PROGRAM [ARGUMENT...]\n"
    "\n"
    "Runs an OpenMP or CUDA program as it is, with olmem's memory and copies on NVIDIA GPUs.\n"
    "\n"
    "  --stats         end each process with an account of what olmem served\n"
    "  --record FILE   record allocations for 'olmem report'; rank N writes FILE.N\n"
    "  --check         report overruns, stale frees and leaks\n"
    "  --limit LIMIT   the most memory to reserve on a GPU: a size (12G) or a share (50%)\n"
    "  --ipc           let CUDA IPC share the memory; the default in a job of several ranks\n"
    "  --sycl          the program is SYCL's, built by DPC++ 2025.3: give it olmem's devices\n";

static bool set(const char *name, const char *value) {
  return setenv(name, value, true) == 0 || olm_granted(NULL);
}

static bool set_default(const char *name, const char *value) {
  const char *given = getenv(name);
  return (given && !olm_parse_is_blank(given)) || set(name, value);
}

static bool take_limit(const char *name, const char *text) {
  olm_amount_t limit;
  if (!olm_parse_amount(text, &limit) || limit.share > 1)
    return olm_fail("--limit takes a size such as 12G or a share of the device such as 50%%, not "
                    "'%s'",
                    text);
  return set(name, text);
}

static bool set_start_time(void) {
  struct timespec now;
  char text[32];
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  (void)snprintf(text, sizeof text, "%lld%09ld", (long long)now.tv_sec, now.tv_nsec);
  return set(OLM_RUN_STARTED, text);
}

/* The program may change folder, and must not run for hours to find that it recorded nothing. */
static bool take_recording(const char *name, const char *file) {
  char here[PATH_MAX] = "";
  char path[PATH_MAX];
  if (*file != '/' && !getcwd(here, sizeof here))
    return olm_fail("cannot tell the current folder: %s", strerror(errno));
  if (snprintf(path, sizeof path, "%s%s%s", here, *here ? "/" : "", file) >= PATH_MAX)
    return olm_fail("cannot record to '%.200s': %s", file, strerror(ENAMETOOLONG));
  struct stat status;
  bool exists = stat(path, &status) == 0;
  if (exists && S_ISDIR(status.st_mode))
    return olm_fail("cannot record to '%s': %s", file, strerror(EISDIR));
  if (!set(name, path) || !set_start_time())
    return false;
  return access(exists ? path : dirname(path), W_OK) == 0 ||
         olm_fail("cannot record to '%s': %s", file, strerror(errno));
}

/* An option sets a variable, to 1 if it takes no value. */
static const struct run_option {
  const char *name;
  const char *variable;
  bool (*take_value)(const char *variable, const char *value);
} options[] = {
    {"stats", OLM_RUN_STATS, NULL},           {"record", OLM_RUN_RECORD, take_recording},
    {"check", "OLMEM_CHECK", NULL},           {"limit", "OLMEM_LIMIT", take_limit},
    {"ipc", "OLMEM_WHOLE_ALLOCATIONS", NULL}, {"sycl", OLM_RUN_SYCL, NULL},
};

/* Stops at the program, whose arguments are its own. */
static bool read_options(int argc, char **argv, bool *wants_help) {
  struct option known[OLM_COUNT(options) + 2] = {[OLM_COUNT(options)] = {"help", .val = 'h'}};
  for (size_t i = 0; i < OLM_COUNT(options); i++)
    known[i] = (struct option){options[i].name, .has_arg = options[i].take_value != NULL};
  for (int code, index = 0; (code = getopt_long(argc, argv, "+:h", known, &index)) != -1;) {
    *wants_help = code == 'h';
    if (code != 0)
      return *wants_help || olm_bad_option(code, argv);
    const struct run_option *option = &options[index];
    if (!(option->take_value ? option->take_value(option->variable, optarg)
                             : set(option->variable, "1")))
      return false;
  }
  return optind < argc || olm_fail("run needs a program");
}

/* LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD is left to libomptarget. The interposer fills in the
 * blanks, for each process. */
static bool set_defaults(void) {
  return set_default("OLMEM_POOL_THRESHOLD", "none") &&
         set_default("OLMEM_WHOLE_ALLOCATIONS", "") && set_default("OLMEM_RECORD", "");
}

static void announce(const char *obstacle) {
  bool wants_account = getenv(OLM_RUN_STATS);
  if (obstacle && (wants_account || getenv(OLM_RUN_RECORD) || getenv("OLMEM_CHECK")))
    fprintf(stderr, "olmem: nothing is served, because %s\n", obstacle);
  else if (wants_account)
    fputs("olmem: each process that loads the CUDA driver will give an account as it exits\n",
          stderr);
}

static bool prepare_cuda(void) {
  const char *obstacle = NULL;
  if (!olm_run_interpose(&obstacle) || (!obstacle && !set_defaults()))
    return false;
  announce(obstacle);
  return true;
}

/* DPC++ passes over an adapter that it cannot load, and would run the program without olmem. */
static bool prepare_sycl(void) {
  char libraries[PATH_MAX];
  char adapter[PATH_MAX + sizeof OLM_RUN_SYCL_ADAPTER];
  if (!olm_run_locate_libraries(libraries))
    return olm_fail("cannot tell where libolmem is");
  (void)snprintf(adapter, sizeof adapter, "%s/" OLM_RUN_SYCL_ADAPTER, libraries);
  if (access(adapter, R_OK) != 0)
    return olm_fail("olmem was built without DPC++ 2025.3, so there is no %s", adapter);
  if (strpbrk(adapter, ",:;"))
    return olm_fail("DPC++ cannot load %s, as the path has a comma, colon or semicolon", adapter);
  const char *recording = getenv(OLM_RUN_RECORD);
  /* The list in DPC++'s own sycl.conf would hide the host and the simulated devices. A group must
   * divide its range, and DPC++ on its own pads a plain range only to a multiple of 16. */
  return set("UR_ADAPTERS_FORCE_LOAD", adapter) &&
         set_default("SYCL_DEVICE_ALLOWLIST", "DriverVersion:{{.*}}") &&
         set_default("SYCL_PARALLEL_FOR_RANGE_ROUNDING_PARAMS", "256:256:1024") &&
         (!recording || set("OLMEM_RECORD", recording));
}

int olm_command_run(int argc, char **argv) {
  bool wants_help = false;
  unsetenv(OLM_RUN_SYCL); /* an outer command's */
  if (!read_options(argc, argv, &wants_help)) {
    fprintf(stderr, "olmem: %s\nTry 'olmem run --help'.\n", olm_problem());
    return OLM_EXIT_USAGE;
  }
  if (wants_help)
    return fputs(usage, stdout) == EOF;
  if (!(getenv(OLM_RUN_SYCL) ? prepare_sycl() : prepare_cuda())) {
    fprintf(stderr, "olmem: %s\n", olm_problem());
    return EXIT_CANNOT_PREPARE;
  }
  execvp(argv[optind], argv + optind);
  int cause = errno;
  fprintf(stderr, "olmem: cannot run '%s': %s\n", argv[optind], strerror(cause));
  return cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
