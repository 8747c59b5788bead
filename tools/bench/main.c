/* olmem-bench: reads the command line, runs the table and prints it. */
#include "bench/harness.h"
#include "support/text.h"

#include <errno.h>
#include <getopt.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: olmem-bench [OPTION...] [TRACE...]\n"
    "Runs the same workloads on olmem and on the installed peers, and prints a table of ratios.\n"
    "The traces default to those that come with the source.\n"
    "\n"
    "  --device DEVICE   as for 'olmem replay'\n"
    "  --rows LIST       shell patterns with commas between, such as 'pair*,trace*'\n"
    "  --peers LIST      the same, such as 'olmem,umf'\n"
    "  --list            name the rows and the peers, and run nothing\n"
    "  --json FILE       write the results there too\n"
    "  --rounds N        how often to go through the table (default 5)\n"
    "  --round MS        the length of each timed sample of a round (default 20)\n"
    "  --timeout S       give up a cell after this long (default 20)\n"
    "  --deadline S      start no row after this long\n"
    "  --modules FOLDER  where the peers' modules are (default ../lib/olmem/bench)\n";

static const struct option long_options[] = {
    {"device", required_argument, NULL, 'd'},   {"rows", required_argument, NULL, 'r'},
    {"peers", required_argument, NULL, 'p'},    {"list", no_argument, NULL, 'l'},
    {"json", required_argument, NULL, 'j'},     {"round", required_argument, NULL, 'R'},
    {"rounds", required_argument, NULL, 'n'},   {"timeout", required_argument, NULL, 'T'},
    {"deadline", required_argument, NULL, 'D'}, {"modules", required_argument, NULL, 'm'},
    {"help", no_argument, NULL, 'h'},           {0},
};

typedef struct options {
  const char *rows;
  const char *json;
  bool list;
  bool help;
} options_t;

static bool parse_duration(int code, bench_t *bench) {
  enum { LONGEST = 1000000 };
  uint64_t number = 0;
  if (!olm_text_to_number(optarg, &number) || number < 1 || number > LONGEST)
    return olm_fail("a time must be a whole number from 1 to %d, not '%s'", LONGEST, optarg);
  if (code == 'R')
    bench->sample_ns = number * 1000000;
  else if (code == 'T')
    bench->row_seconds = (unsigned)number;
  else
    bench->deadline_ns = olm_clock_ns() + number * 1000000000;
  return true;
}

static bool parse_rounds(bench_t *bench) {
  uint64_t number = 0;
  if (!olm_text_to_number(optarg, &number) || number < 1 || number > BENCH_MAX_ROUNDS)
    return olm_fail("--rounds takes a number from 1 to %d, not '%s'", BENCH_MAX_ROUNDS, optarg);
  bench->rounds = (unsigned)number;
  return true;
}

static bool parse_options(int argc, char **argv, bench_t *bench, options_t *options) {
  for (int code; (code = getopt_long(argc, argv, ":h", long_options, NULL)) != -1;) {
    if (code == ':' || code == '?')
      return olm_bad_option(code, argv);
    if (code == 'd')
      bench->device = optarg;
    else if (code == 'p')
      bench->peers = optarg;
    else if (code == 'm')
      bench->module_folder = optarg;
    else if (code == 'r')
      options->rows = optarg;
    else if (code == 'j')
      options->json = optarg;
    else if (code == 'l')
      options->list = true;
    else if (code == 'h')
      options->help = true;
    else if (!(code == 'n' ? parse_rounds(bench) : parse_duration(code, bench)))
      return false;
  }
  return true;
}

static const char *default_module_folder(void) {
  static char folder[PATH_MAX + 32];
  char program[PATH_MAX];
  (void)snprintf(folder, sizeof folder, "%s/../lib/olmem/bench",
                 realpath("/proc/self/exe", program) ? dirname(program) : ".");
  return folder;
}

static bool create_rows(bench_t *bench, const char *patterns, char **paths, size_t count) {
  if (count > 0)
    return bench_rows_create(bench, patterns, paths, count);
  glob_t found = {0};
  if (glob(OLMEM_TRACE_FOLDER "/*.trace", 0, NULL, &found) != 0)
    fputs("olmem-bench: no traces in " OLMEM_TRACE_FOLDER "; name some to replay them\n", stderr);
  bool done = bench_rows_create(bench, patterns, found.gl_pathv, found.gl_pathc);
  globfree(&found);
  return done;
}

static bool list(const bench_t *bench) {
  puts("Rows:");
  for (size_t row = 0; row < bench->row_count; row++)
    printf("  %s\n", bench->rows[row].name);
  puts("Peers:");
  for (size_t column = 0; column < BENCH_COLUMNS; column++)
    printf("  %-12s%s\n", bench_columns[column].id, bench_columns[column].title);
  return true;
}

/* A peer's failure is a result; olmem's is an error. */
static bool olmem_passed(const bench_t *bench) {
  for (size_t row = 0; row < bench->row_count; row++)
    if (*bench->results[row].cells[0].failure)
      return olm_fail("olmem failed in '%s'", bench->rows[row].name);
  return !*bench->absence[0] || olm_fail("%s", bench->absence[0]);
}

/* The file is opened first, so that a wrong path does not waste a run. */
static bool run(bench_t *bench, const char *json_path, char **argv) {
  FILE *json = json_path ? fopen(json_path, "w") : NULL;
  if (json_path && !json)
    return olm_fail("cannot write %s: %s", json_path, strerror(errno));
  bool ran = bench_run(bench);
  if (ran)
    bench_print_table(bench);
  if (ran && json)
    bench_write_json(bench, argv, json);
  return (!json || olm_finish_file(json, json_path)) && ran && olmem_passed(bench);
}

int main(int argc, char **argv) {
  bench_t bench = {.module_folder = default_module_folder(),
                   .sample_ns = 20000000,
                   .rounds = 5,
                   .row_seconds = 20,
                   .deadline_ns = UINT64_MAX};
  options_t options = {0};
  if (!parse_options(argc, argv, &bench, &options)) {
    fprintf(stderr, "olmem-bench: %s\nTry 'olmem-bench --help'.\n", olm_problem());
    return OLM_EXIT_USAGE;
  }
  if (options.help)
    return fputs(usage, stdout) == EOF;
  bool done = create_rows(&bench, options.rows, argv + optind, (size_t)(argc - optind)) &&
              (options.list ? list(&bench) : run(&bench, options.json, argv)) &&
              olm_finish_file(stdout, "the output");
  bench_rows_destroy(&bench);
  if (!done)
    fprintf(stderr, "olmem-bench: %s\n", olm_problem());
  return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
