olmem_add_test(base SOURCES errors.c hash_table.c interval_index.c settings.c
               LIBRARIES olmem_core olmem_api LABELS base)
