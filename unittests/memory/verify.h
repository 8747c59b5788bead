/* The allocator's invariants, checked from its structures alone. */
#ifndef OLMEM_TEST_VERIFY_H
#define OLMEM_TEST_VERIFY_H

/* Call it while no other call is in flight. Returns the broken invariant, or null. */
const char *olm_memory_verify(void);

#endif
