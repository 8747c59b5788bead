olmem_add_test(debug_tracing SOURCES tracing.c LABELS debug)
olmem_add_test(debug_cases SOURCES checking.c recording.c LABELS debug)
add_dependencies(debug_cases olmem_command olmem_example_tour)
olmem_run_cases(debug_cases-host debug_cases debug OLMEM_TEST_BACKEND=host)
olmem_add_conformance(host NAME checked ENVIRONMENT OLMEM_CHECK=1)
olmem_add_conformance(sim NAME checked ENVIRONMENT OLMEM_CHECK=1)

if(TARGET olmem_plugin_cuda AND EXISTS ${OLMEM_CUDA_INCLUDE_DIR}/nvtx3/nvToolsExtMem.h)
  olmem_add_test_library(nvtx_tool MODULE . nvtx_tool.c)
  target_include_directories(nvtx_tool SYSTEM PRIVATE ${OLMEM_CUDA_INCLUDE_DIR})
  olmem_add_test(debug_nvtx SOURCES nvtx.c LABELS debug cuda ENVIRONMENT OLMEM_TEST_BACKEND=cuda
                 LD_LIBRARY_PATH=$<TARGET_FILE_DIR:olmem_cuda_standin>)
  add_dependencies(debug_nvtx nvtx_tool olmem_cuda_standin)
endif()

set(judge ${CMAKE_CURRENT_SOURCE_DIR}/sanitizers.sh)

# The library is not built with the sanitizer here, just as a user's copy is not.
if(OLMEM_SANITIZE)
  return()
endif()
foreach(tool asan valgrind)
  olmem_add_test_program(debug_${tool} SOURCES host_access.c)
  olmem_run_test(debug/${tool} "${judge};${tool};$<TARGET_FILE:debug_${tool}>" debug "")
endforeach()
target_compile_options(debug_asan PRIVATE -fsanitize=address)
target_link_options(debug_asan PRIVATE -fsanitize=address)

if(TARGET olmem_plugin_cuda)
  set(plugin ${PROJECT_SOURCE_DIR}/plugins/cuda)
  olmem_add_test_program(debug_kernel SOURCES kernel_overrun.c ${plugin}/driver.c)
  target_include_directories(debug_kernel PRIVATE ${plugin})
  target_include_directories(debug_kernel SYSTEM PRIVATE ${OLMEM_CUDA_INCLUDE_DIR})
  olmem_run_test(debug/compute-sanitizer "${judge};compute-sanitizer;$<TARGET_FILE:debug_kernel>"
                 "debug;cuda" "")
endif()
