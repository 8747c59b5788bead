olmem_add_test(memory SOURCES address_map.c bins.c contention.c invariants.c size_class.c
               LIBRARIES olmem_core olmem_api LABELS memory)
