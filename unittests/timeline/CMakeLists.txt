olmem_add_test(timeline SOURCES epochs.c fence_set.c settle.c ../sim/simulator.c
               LIBRARIES olmem_core olmem_api LABELS timeline)
