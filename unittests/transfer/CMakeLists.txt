olmem_add_test(transfer SOURCES locks.c LABELS transfer ENVIRONMENT OLMEM_TEST_BACKEND=sim)
