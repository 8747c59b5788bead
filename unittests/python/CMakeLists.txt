if(NOT Python3_FOUND OR NOT TARGET olmem_python OR NOT TARGET olmem_cuda_standin)
  olmem_skip("the tests of the Python module" "they need Python 3.10, C++ and the CUDA plugin")
  return()
endif()
enable_language(CXX)

# One library stands in for two of PyTorch's.
set(folder ${PROJECT_BINARY_DIR}/tests/torch-standin)
olmem_add_test_library(olmem_torch_standin SHARED torch-standin standin/allocator.cpp)
set_target_properties(olmem_torch_standin PROPERTIES OUTPUT_NAME c10_cuda CXX_STANDARD 17)
file(MAKE_DIRECTORY ${folder})
file(CREATE_LINK libc10_cuda.so ${folder}/libtorch_cuda.so SYMBOLIC)

set(module ${OLMEM_TEST_PREFIX}/lib/olmem/python)
function(run_python file case)
  set(command ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${file}.py -v ${case})
  olmem_run_installed(python/${file}.${case} "${command}" python "${ARGN};${sanitizer_environment}")
endfunction()

# A sanitizer must be loaded first, and finds what it wraps of the C++ library only then.
if(OLMEM_SANITIZER_RUNTIMES)
  string(JOIN : preload ${OLMEM_SANITIZER_RUNTIMES} libstdc++.so.6)
  set(sanitizer_environment LD_PRELOAD=${preload} ASAN_OPTIONS=detect_leaks=0)
endif()

foreach(case Torch CuPy Programs)
  run_python(module ${case}
             PYTHONPATH=${module}:${CMAKE_CURRENT_SOURCE_DIR}:${CMAKE_CURRENT_SOURCE_DIR}/standin
             LD_LIBRARY_PATH=$<TARGET_FILE_DIR:olmem_cuda_standin>:${folder})
endforeach()
foreach(case Tensors Statistics Pools Sharing Programs)
  run_python(torch ${case} PYTHONPATH=${module})
endforeach()
run_python(workloads Workloads PYTHONPATH=${module})
run_python(cupy Arrays PYTHONPATH=${module})
run_python(cupy Programs PYTHONPATH=${module})

# PyTorch's real c10 libraries, which `scripts/test setup` unpacks. A sanitizer cannot see into them.
find_path(OLMEM_TORCH_DIR lib/libc10_cuda.so PATHS ${PROJECT_BINARY_DIR}/../torch/torch
          NO_DEFAULT_PATH DOC "A folder like site-packages/torch, of a build for CUDA 13")
find_path(OLMEM_CUDA_CRT_DIR crt/host_defines.h
          HINTS ${OLMEM_CUDA_INCLUDE_DIR} ${OLMEM_TORCH_DIR}/../nvidia/cu13/include)
if(OLMEM_SANITIZE OR OLMEM_COVERAGE OR CMAKE_CROSSCOMPILING)
  return()
elseif(NOT OLMEM_TORCH_DIR OR NOT OLMEM_CUDA_CRT_DIR)
  olmem_skip("the tests of PyTorch's full allocator" "PyTorch's c10 libraries were not found")
  return()
endif()

olmem_add_test_library(olmem_cudart_standin SHARED c10 c10/cudart.c)
target_include_directories(olmem_cudart_standin SYSTEM
                           PUBLIC ${OLMEM_CUDA_INCLUDE_DIR} ${OLMEM_CUDA_CRT_DIR})
target_link_libraries(olmem_cudart_standin PRIVATE olmem_cuda_standin)
target_link_options(olmem_cudart_standin PRIVATE LINKER:--default-symver)
set_target_properties(olmem_cudart_standin PROPERTIES OUTPUT_NAME cudart SOVERSION 13
                      C_VISIBILITY_PRESET default)

olmem_add_test_library(olmem_c10_calls MODULE c10 c10/calls.cpp)
target_include_directories(olmem_c10_calls SYSTEM PRIVATE ${OLMEM_TORCH_DIR}/include)
target_link_libraries(olmem_c10_calls PRIVATE ${OLMEM_TORCH_DIR}/lib/libc10_cuda.so
                      ${OLMEM_TORCH_DIR}/lib/libc10.so olmem_cudart_standin)
target_compile_options(olmem_c10_calls PRIVATE -O0)
set_target_properties(olmem_c10_calls PROPERTIES CXX_STANDARD 20)

set(compiler "${CMAKE_CXX_COMPILER} -Wall -Wextra -Wconversion -Werror -isystem ${OLMEM_CUDA_CRT_DIR}")
run_python(allocator Allocator PYTHONPATH=${module} TORCH=${OLMEM_TORCH_DIR} "CXX=${compiler}"
           CALLS=$<TARGET_FILE:olmem_c10_calls> CUDA_HOME=${OLMEM_CUDA_INCLUDE_DIR}/..
           XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/tests/c10
           LD_LIBRARY_PATH=$<TARGET_FILE_DIR:olmem_cuda_standin>:${PROJECT_BINARY_DIR}/tests/c10)
