if(NOT TARGET olmem_interposer)
  return()
endif()
if(NOT Python3_FOUND)
  olmem_skip("the tests of olmem run" "Python 3 was not found")
  return()
endif()

function(add_launcher_tests name script)
  olmem_run_test(launcher/${name}
                 "${Python3_EXECUTABLE};-B;${CMAKE_CURRENT_SOURCE_DIR}/${script};-v" launcher
                 "OLMEM_TEST_BUILD=${PROJECT_BINARY_DIR};OLMEM_TEST_SANITIZE=${OLMEM_SANITIZE};${ARGN}")
endfunction()

# It knows nothing of olmem, and finds whichever libcuda.so.1 the environment offers.
add_executable(launcher_scenes scene.c contexts.c memory.c ordering.c waits.c)
olmem_warn(launcher_scenes)
target_include_directories(launcher_scenes SYSTEM PRIVATE ${OLMEM_CUDA_INCLUDE_DIR})
target_link_libraries(launcher_scenes PRIVATE olmem_cuda_standin Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(launcher_scenes PROPERTIES OUTPUT_NAME scenes SKIP_BUILD_RPATH ON
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/launcher)
add_dependencies(launcher_scenes olmem_command)

add_launcher_tests(command test_command.py)
add_launcher_tests(standin test_scenes.py)

# The vendors' runtimes are not built with the sanitizers, so cannot load a library that is.
if(OLMEM_SANITIZE)
  return()
endif()

add_launcher_tests(openmp test_openmp.py)
add_launcher_tests(gpu test_scenes.py OLMEM_TEST_HARDWARE=1)
