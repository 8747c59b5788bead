/* Makes the library's requests for host memory and threads fail. For tests that link olmem_core. */
#ifndef OLMEM_TEST_HOST_H
#define OLMEM_TEST_HOST_H

#include <stdbool.h>
#include <stdint.h>

/* The nth request from now fails, and if `lasting` every later one too. 0 ends that. */
void host_fail(uint64_t nth, bool lasting);
/* Whether the nth request has come. */
bool host_has_failed(void);
/* Allocations made, less those freed. */
int64_t host_allocations(void);

#endif
