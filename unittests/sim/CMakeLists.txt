olmem_add_test(sim_engine NO_LIBOLMEM SOURCES engine_graphs.c engine_memory.c engine_streams.c machine.c
               LIBRARIES olmem_sim_engine LABELS sim)

olmem_add_test(sim_cases LABELS sim
               SOURCES captures.c controls.c exhaustion.c foreign_streams.c graph_memory.c neighbours.c
                       ordering.c placement.c pressure.c remapping.c teardown.c
                       model.c model_blocks.c model_graphs.c model_imports.c model_ledger.c
                       model_pools.c model_queues.c model_user.c simulator.c)

olmem_add_test(sim_traces SOURCES traces.c LIBRARIES olmem_tools LABELS sim)
target_compile_definitions(sim_traces PRIVATE
                           OLMEM_TRACE_FOLDER="${PROJECT_SOURCE_DIR}/tools/traces")

# A second copy of the module is a second vendor that gives the same addresses.
set(twin ${PROJECT_BINARY_DIR}/tests/sim_twin/twin.so)
add_custom_command(OUTPUT ${twin} DEPENDS olmem_plugin_sim
                   COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:olmem_plugin_sim> ${twin})
add_custom_target(sim_twin DEPENDS ${twin})
add_dependencies(sim_cases sim_twin)

olmem_add_conformance(sim NAME basic_driver ENVIRONMENT OLMEM_SIM_DOUBLE_MAPPING=0
                      OLMEM_SIM_PEERS=0 OLMEM_SIM_REUSE_ADDRESSES=1)
