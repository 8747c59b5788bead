olmem_add_test(threads SOURCES parallel.c pool.c LABELS threads ENVIRONMENT OLMEM_TEST_BACKEND=sim)
