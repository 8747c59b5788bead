/* A started library with two simulated devices, the host, and what OLMEM_PLUGIN_PATH adds. */
#ifndef OLMEM_TEST_LIBRARY_H
#define OLMEM_TEST_LIBRARY_H

#include "devices.h"

#include <olmem/sim.h>

/* Calls olInit. The case's end shuts down, if the case has not. */
void start_library(void);

/* Has the next start load the fake plugin, behaving as device/fake_plugin.c says for `behaviour`.
 */
void use_fake_plugin(const char *behaviour);

#endif
