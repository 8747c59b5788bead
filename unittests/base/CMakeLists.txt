olmem_add_test(base SOURCES hash_table.c interval_index.c LIBRARIES olmem_core LABELS base)
