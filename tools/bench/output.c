/* The results as a table of ratios, and as JSON. */
#include "bench/bench.h"
#include "support/text.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

enum { NAME_WIDTH = 38, UNIT_WIDTH = 13, OLMEM_WIDTH = 9, PEER_WIDTH = 23 };

static const bench_cell_t *cell_at(const bench_t *bench, size_t row, size_t column) {
  return &bench->results[row].cells[column];
}

/* A failure is shown once, in the place of the row's main figure. */
static bool has_entry(const bench_cell_t *cell, size_t figure) {
  return isfinite(cell->values[figure]) || (figure == 0 && *cell->failure);
}

static bool column_has_entry(const bench_t *bench, size_t column) {
  for (size_t row = 0; row < bench->row_count; row++)
    if (has_entry(cell_at(bench, row, column), 0))
      return true;
  return false;
}

static bool line_has_entry(const bench_t *bench, size_t row, size_t figure) {
  if (!bench->rows[row].workload->figures[figure].unit)
    return false;
  for (size_t column = 0; column < BENCH_COLUMNS; column++)
    if (has_entry(cell_at(bench, row, column), figure))
      return true;
  return false;
}

static olm_short_text_t value_text(double value) {
  if (value >= 100)
    return olm_count_text(value);
  olm_short_text_t result;
  (void)snprintf(result.text, sizeof result.text, "%.*f", value >= 4 ? 1 : 3, value);
  return result;
}

/* Half the range of the rounds' ratios, as a share of their middle; 0 after one round. */
static double spread(const bench_cell_t *own, const bench_cell_t *peer, size_t figure) {
  double least = NAN;
  double most = NAN;
  for (unsigned round = 0; round < own->round_count && round < peer->round_count; round++) {
    double ratio = peer->rounds[round][figure] / own->rounds[round][figure];
    least = fmin(least, ratio);
    most = fmax(most, ratio);
  }
  return (most - least) / (most + least);
}

static void print_entry(const bench_t *bench, size_t row, size_t figure, size_t column) {
  const bench_cell_t *cell = cell_at(bench, row, column);
  double value = cell->values[figure];
  const bench_cell_t *own = cell_at(bench, row, 0);
  double ratio =
      bench_advantage(&bench->rows[row].workload->figures[figure], own->values[figure], value);
  char range[16] = "";
  if (cell->round_count > 1)
    (void)snprintf(range, sizeof range, "~%.0f%%", 100 * spread(own, cell, figure));
  char text[80];
  if (!isfinite(value))
    (void)snprintf(text, sizeof text, "%s", has_entry(cell, figure) ? "failed" : "-");
  else if (column == 0 || !isfinite(ratio))
    (void)snprintf(text, sizeof text, "%s", value_text(value).text);
  else
    (void)snprintf(text, sizeof text, "%s %5.*fx %-4s", value_text(value).text,
                   ratio < 10 ? 2 : ratio < 100, ratio, range);
  printf(" %*s", column == 0 ? OLMEM_WIDTH : PEER_WIDTH, text);
}

static void print_line(const bench_t *bench, size_t row, size_t figure) {
  const bench_figure_t *about = &bench->rows[row].workload->figures[figure];
  if (figure == 0)
    printf("%-*s", NAME_WIDTH, bench->rows[row].name);
  else
    printf("  %-*s", NAME_WIDTH - 2, about->label);
  printf(" %-*s", UNIT_WIDTH, about->unit);
  for (size_t column = 0; column < BENCH_COLUMNS; column++)
    if (column_has_entry(bench, column))
      print_entry(bench, row, figure, column);
  printf("\n");
}

void bench_print_table(const bench_t *bench) {
  const olm_listed_device_t *device = &bench->found;
  printf("%s:%u (%s). After a peer's figure comes how many times better olmem's is,\n"
         "and how far the rounds lay to either side of that.\n\n%*s",
         device->plugin, device->ordinal, device->name, NAME_WIDTH + 1 + UNIT_WIDTH, "");
  for (size_t column = 0; column < BENCH_COLUMNS; column++)
    if (column_has_entry(bench, column))
      printf(" %*s", column == 0 ? OLMEM_WIDTH : PEER_WIDTH, bench_columns[column].title);
  printf("\n");
  for (size_t row = 0; row < bench->row_count; row++)
    for (size_t figure = 0; figure < BENCH_MAX_FIGURES; figure++)
      if (line_has_entry(bench, row, figure))
        print_line(bench, row, figure);
  for (size_t column = 0; column < BENCH_COLUMNS; column++) {
    const char *title = bench_columns[column].title;
    for (size_t row = 0; row < bench->row_count; row++)
      if (*cell_at(bench, row, column)->failure)
        printf("%s failed in '%s': %s\n", title, bench->rows[row].name,
               cell_at(bench, row, column)->failure);
    if (*bench->absence[column])
      printf("%s was not run: %s\n", title, bench->absence[column]);
  }
}

static void write_member(FILE *out, const char *before, const char *key, const char *text) {
  fprintf(out, "%s\"%s\": ", before, key);
  olm_text_write_json(out, text);
}

/* Each peer's figure in each round. */
static void write_rounds(const bench_t *bench, size_t row, size_t figure, FILE *out) {
  const char *comma = "";
  for (size_t column = 0; column < BENCH_COLUMNS; column++) {
    const bench_cell_t *cell = cell_at(bench, row, column);
    if (!isfinite(cell->values[figure]))
      continue;
    fprintf(out, "%s\"%s\": [", comma, bench_columns[column].id);
    for (unsigned round = 0; round < cell->round_count; round++) {
      fputs(round ? ", " : "", out);
      if (isfinite(cell->rounds[round][figure]))
        fprintf(out, "%.6g", cell->rounds[round][figure]);
      else
        fputs("null", out);
    }
    fputs("]", out);
    comma = ", ";
  }
}

static void write_line(const bench_t *bench, size_t row, size_t figure, FILE *out) {
  const bench_figure_t *about = &bench->rows[row].workload->figures[figure];
  write_member(out, "    {", "row", bench->rows[row].name);
  write_member(out, ", ", "figure", about->label);
  write_member(out, ", ", "unit", about->unit);
  fprintf(out, ", \"more_is_better\": %s, \"values\": {", about->more_is_better ? "true" : "false");
  const char *comma = "";
  for (size_t column = 0; column < BENCH_COLUMNS; column++) {
    const bench_cell_t *cell = cell_at(bench, row, column);
    if (isfinite(cell->values[figure]))
      fprintf(out, "%s\"%s\": %.6g", comma, bench_columns[column].id, cell->values[figure]);
    else if (has_entry(cell, figure))
      write_member(out, comma, bench_columns[column].id, cell->failure);
    else
      continue;
    comma = ", ";
  }
  fputs("}, \"rounds\": {", out);
  write_rounds(bench, row, figure, out);
  double seconds = 0;
  for (size_t column = 0; column < BENCH_COLUMNS; column++)
    seconds += cell_at(bench, row, column)->seconds;
  fprintf(out, "}, \"row_seconds\": %.2f}", seconds);
}

static void write_peers(const bench_t *bench, FILE *out) {
  const char *before = "\n    {";
  for (size_t column = 0; column < BENCH_COLUMNS; column++) {
    const char *absence = bench->absence[column];
    if (!*absence && !column_has_entry(bench, column))
      continue;
    write_member(out, before, "id", bench_columns[column].id);
    write_member(out, ", ", "title", bench_columns[column].title);
    write_member(out, ", ", "not_run", *absence ? absence : NULL);
    fputs("}", out);
    before = ",\n    {";
  }
}

void bench_write_json(const bench_t *bench, char **argv, FILE *out) {
  fputs("{\n  \"command\": [", out);
  for (char **argument = argv; *argument; argument++) {
    fputs(argument == argv ? "" : ", ", out);
    olm_text_write_json(out, *argument);
  }
  write_member(out, "],\n  ", "plugin", bench->found.plugin);
  write_member(out, ",\n  ", "device", bench->found.name);
  fprintf(out, ",\n  \"cores\": %ld,\n  \"peers\": [", sysconf(_SC_NPROCESSORS_ONLN));
  write_peers(bench, out);
  fputs("\n  ],\n  \"results\": [", out);
  const char *separator = "\n";
  for (size_t row = 0; row < bench->row_count; row++) {
    for (size_t figure = 0; figure < BENCH_MAX_FIGURES; figure++) {
      if (!line_has_entry(bench, row, figure))
        continue;
      fputs(separator, out);
      write_line(bench, row, figure, out);
      separator = ",\n";
    }
  }
  fputs("\n  ]\n}\n", out);
}
