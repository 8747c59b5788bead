# The other process, for any test that uses support/partner.h.
add_executable(partner partner_main.c)
olmem_warn(partner)
target_include_directories(partner PRIVATE ..)
target_link_libraries(partner PRIVATE olmem)
set_target_properties(partner PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_dependencies(conformance partner)

olmem_add_test_program(ipc_cases SOURCES deaths.c model.c socket.c threads.c ../sim/simulator.c
                       LIBRARIES olmem_core olmem_api)
add_dependencies(ipc_cases partner)
olmem_run_cases(ipc-chunks ipc_cases ipc "")
olmem_run_cases(ipc-segments ipc_cases ipc OLMEM_VIRTUAL_MEMORY=0)
olmem_run_installed(ipc/ranks ${CMAKE_CURRENT_SOURCE_DIR}/ranks.sh ipc "")
