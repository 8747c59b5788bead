# These figures are the shipped build's, and a sanitizer would only slow them down.
if(OLMEM_SANITIZE OR OLMEM_COVERAGE)
  return()
endif()

olmem_add_test(waste SOURCES waste.c ../sim/simulator.c LIBRARIES olmem_tools LABELS waste)
target_compile_definitions(waste PRIVATE OLMEM_TRACE_FOLDER="${PROJECT_SOURCE_DIR}/tools/traces")
target_include_directories(waste PRIVATE ..) # before the tools, which have a support/ too

find_path(VALGRIND_INCLUDE_DIR valgrind/callgrind.h)
if(NOT TARGET olmem_plugin_cuda OR NOT VALGRIND_INCLUDE_DIR)
  olmem_skip("the instruction counts" "they need Valgrind and the cuda plugin")
  return()
endif()
set(folder ${PROJECT_BINARY_DIR}/tests/budgets)
file(WRITE ${folder}/compiler.txt
     "${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION} ${CMAKE_SYSTEM_PROCESSOR}")

olmem_add_test_library(null_cuda SHARED budgets null_defaults.c null_driver.c)
target_compile_options(null_cuda PRIVATE -Wno-unused-parameter)
target_include_directories(null_cuda PRIVATE ${PROJECT_SOURCE_DIR}/plugins/cuda)
target_include_directories(null_cuda SYSTEM PRIVATE ${OLMEM_CUDA_INCLUDE_DIR})
target_link_libraries(null_cuda PRIVATE olmem_headers)
set_target_properties(null_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

add_executable(pairs pairs.c)
olmem_warn(pairs)
target_link_libraries(pairs PRIVATE olmem_tools olmem)
add_dependencies(pairs null_cuda olmem_plugin_cuda)
set_target_properties(pairs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${folder})
