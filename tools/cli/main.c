/* The olmem command: reads the command line and runs a subcommand. */
#include "base/parse.h"
#include "cli/commands.h"
#include "support/measure.h"
#include "support/problem.h"
#include "support/text.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: olmem devices [--json]\n"
    "       olmem replay TRACE [--device DEVICE] [--limit LIMIT] [--passes N] [--busy] [--json]\n"
    "       olmem report TRACE [-o PAGE] [--device DEVICE] [--limit LIMIT]\n"
    "       olmem run [OPTION...] -- PROGRAM [ARGUMENT...]\n"
    "\n"
    "  devices   list the devices, and say why a backend has none\n"
    "  replay    make a trace's calls, and print their time and the memory reserved\n"
    "  report    write a web page of a trace's memory over time, its sizes and its peak\n"
    "  run       give olmem's memory and copies to a program; see 'olmem run --help'\n"
    "\n"
    "  TRACE             a file of 'a ID BYTES' and 'f ID' lines; - is standard input\n"
    "  --device DEVICE   a number or name from 'olmem devices', such as 0, cuda:1, sim or host\n"
    "                    (default: the first GPU, else a simulated one, else the host)\n"
    "  --limit LIMIT     the most memory to reserve: a size (12G), a share of the device (50%)\n"
    "                    or a multiple of the trace's peak (1.03x)\n"
    "  --passes N        how many times to replay the trace (default 6)\n"
    "  --busy            keep work in flight on the device meanwhile\n"
    "  --json            print JSON\n"
    "  -o, --output PAGE where to write the page (default: standard output)\n";

static const struct option long_options[] = {
    {"device", required_argument, NULL, 'd'},
    {"limit", required_argument, NULL, 'l'},
    {"passes", required_argument, NULL, 'p'},
    {"output", required_argument, NULL, 'o'},
    {"busy", no_argument, NULL, 'b'},
    {"json", no_argument, NULL, 'j'},
    {0},
};

typedef struct command {
  const char *name;
  bool (*run)(const olm_options_t *options);
  bool takes_trace;
  const char *option_codes;
} command_t;

static const command_t commands[] = {
    {"devices", olm_command_devices, false, "j"},
    {"replay", olm_command_replay, true, "dlpbj"},
    {"report", olm_command_report, true, "dlo"},
};

static bool parse_limit(const char *text, olm_limit_t *limit) {
  double number = 0;
  *limit = (olm_limit_t){0};
  if (olm_parse_quantity(text, "%", &number) && number > 0 && number <= 100)
    limit->percent_of_capacity = number;
  else if (olm_parse_quantity(text, "x", &number) && number > 0)
    limit->times_peak = number;
  else if (olm_parse_lacks_unit(text) || !olm_parse_size(text, &limit->bytes))
    return olm_fail("--limit takes a size such as 12G, a share of the device such as 50%%, or a "
                    "multiple of the peak such as 1.03x, not '%s'",
                    text);
  return true;
}

static bool parse_passes(const char *text, unsigned *passes) {
  uint64_t number = 0;
  if (!olm_text_to_number(text, &number) || number < 1 || number > OLM_MAX_PASSES)
    return olm_fail("--passes takes a number from 1 to %d, not '%s'", OLM_MAX_PASSES, text);
  *passes = (unsigned)number;
  return true;
}

static bool apply_option(const command_t *command, int code, olm_options_t *options) {
  for (const struct option *option = long_options; option->name; option++)
    if (option->val == code && !strchr(command->option_codes, code))
      return olm_fail("%s takes no --%s", command->name, option->name);
  if (code == 'l')
    return parse_limit(optarg, &options->limit);
  if (code == 'p')
    return parse_passes(optarg, &options->passes);
  if (code == 'd')
    options->device = optarg;
  else if (code == 'o')
    options->output = optarg;
  else if (code == 'b')
    options->busy = true;
  else
    options->json = true;
  return true;
}

/* argv[0] is the subcommand's name. */
static bool parse_options(const command_t *command, int argc, char **argv, olm_options_t *options) {
  for (int code; (code = getopt_long(argc, argv, ":o:", long_options, NULL)) != -1;) {
    if (code == ':' || code == '?')
      return olm_bad_option(code, argv);
    if (!apply_option(command, code, options))
      return false;
  }
  if (command->takes_trace) {
    if (optind == argc)
      return olm_fail("%s needs a trace", command->name);
    options->trace = argv[optind++];
  }
  return optind == argc || olm_fail("unexpected argument '%s'", argv[optind]);
}

static const command_t *find_command(const char *name) {
  for (size_t i = 0; i < OLM_COUNT(commands); i++)
    if (strcmp(name, commands[i].name) == 0)
      return &commands[i];
  olm_fail("unknown command '%s'", name);
  return NULL;
}

int main(int argc, char **argv) {
  if (argc < 2) {
    fputs(usage, stderr);
    return OLM_EXIT_USAGE;
  }
  if (strcmp(argv[1], "run") == 0)
    return olm_command_run(argc - 1, argv + 1);
  for (int i = 1; i < argc; i++)
    if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0)
      return fputs(usage, stdout) == EOF;
  if (strcmp(argv[1], "--version") == 0)
    return puts("olmem " OLMEM_VERSION) == EOF;

  olm_options_t options = {.passes = 6};
  const command_t *command = find_command(argv[1]);
  if (!command || !parse_options(command, argc - 1, argv + 1, &options)) {
    fprintf(stderr, "olmem: %s\nTry 'olmem --help'.\n", olm_problem());
    return OLM_EXIT_USAGE;
  }
  if (!command->run(&options) || !olm_finish_file(stdout, "the output")) {
    fprintf(stderr, "olmem: %s\n", olm_problem());
    return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
}
