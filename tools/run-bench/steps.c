/* A time loop over nine arrays, of 4 KiB to 256 MiB, each with a temporary that is mapped anew in
 * every step. It prints the time of a step, and the GPU's memory in use at its peak and at the end.
 *
 *   steps fixed|drifting|tofrom STEPS
 *
 * With `drifting` the temporaries' sizes change, as in adaptive meshes and particle codes. With
 * `tofrom` the arrays stay on the host between steps. */
#include <dlfcn.h>
#include <math.h>
#include <omp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ARRAYS = 9, SMALLEST = 4096 / sizeof(double), PERIOD = 1000 };

/* The driver's own figure, and not the interposer's, which counts idle memory as free. */
static double mebibytes_in_use(void) {
  void *driver = dlopen("libcuda-driver.so.1", RTLD_NOW);
  if (!driver)
    driver = dlopen("libcuda.so.1", RTLD_NOW);
  int (*get_info)(size_t *, size_t *) = driver ? dlsym(driver, "cuMemGetInfo_v2") : NULL;
  size_t available = 0;
  size_t total = 0;
  if (get_info)
    get_info(&available, &total);
  return (double)(total - available) / (1 << 20);
}

/* Adds 1 to each value, the first `part` of them by way of the temporary. `peak` may be null. */
static void advance(double *values, size_t count, double *temporary, size_t part, double *peak) {
#pragma omp target data map(tofrom : values [0:count]) map(alloc : temporary [0:part])
  {
#pragma omp target teams distribute parallel for
    for (size_t i = 0; i < part; i++)
      temporary[i] = values[i] + 1;
#pragma omp target teams distribute parallel for
    for (size_t i = 0; i < count; i++)
      values[i] = i < part ? temporary[i] : values[i] + 1;
    if (peak)
      *peak = fmax(*peak, mebibytes_in_use());
  }
}

static size_t count_of(int array) {
  return (size_t)SMALLEST << 2 * array;
}

static void run_steps(double **arrays, double *temporary, long steps, bool drifts, double *peak) {
  unsigned seed = 1;
  for (long step = 0; step < steps; step++) {
    for (int k = 0; k < ARRAYS; k++) {
      size_t count = count_of(k);
      size_t part = drifts ? count / 2 + (size_t)rand_r(&seed) % (count / 2) : count;
      advance(arrays[k], count, temporary, part, peak);
    }
  }
}

static double *make_array(size_t count, bool resident) {
  double *values = malloc(count * sizeof *values);
#pragma omp parallel for
  for (size_t i = 0; i < count; i++)
    values[i] = (double)(i % PERIOD);
#pragma omp target enter data map(to : values [0:count]) if (resident)
  return values;
}

static bool has_advanced(double *values, size_t count, bool resident, long steps) {
#pragma omp target exit data map(from : values [0:count]) if (resident)
  for (size_t i = 0; i < count; i++)
    if (values[i] != (double)(i % PERIOD + (size_t)steps))
      return false;
  return true;
}

int main(int argc, char **argv) {
  int on_host = 1;
#pragma omp target map(from : on_host)
  on_host = omp_is_initial_device();
  if (argc != 3 || on_host)
    return fputs("usage, on a GPU: steps fixed|drifting|tofrom STEPS\n", stderr), 2;
  bool drifts = strcmp(argv[1], "drifting") == 0;
  bool resident = strcmp(argv[1], "tofrom") != 0;
  long steps = strtol(argv[2], NULL, 10);
  double *arrays[ARRAYS];
  for (int k = 0; k < ARRAYS; k++)
    arrays[k] = make_array(count_of(k), resident);
  double *temporary = malloc(count_of(ARRAYS - 1) * sizeof *temporary);

  double start = omp_get_wtime();
  run_steps(arrays, temporary, steps, drifts, NULL);
  double seconds = omp_get_wtime() - start;
  /* Asking for the memory in use is slow, so the same sizes come again, untimed. */
  double peak = 0;
  long repeats = drifts ? steps : 1;
  run_steps(arrays, temporary, repeats, drifts, &peak);
  printf("%.3f ms %.0f MiB %.0f MiB\n", seconds * 1e3 / (double)steps, peak, mebibytes_in_use());

  for (int k = 0; k < ARRAYS; k++)
    if (!has_advanced(arrays[k], count_of(k), resident, steps + repeats))
      return fputs("the result is wrong\n", stderr), 1;
  return 0;
}
