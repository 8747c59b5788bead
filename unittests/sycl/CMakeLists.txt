olmem_add_test(sycl_libsycl NO_LIBOLMEM SOURCES libsycl.c LIBRARIES olmem_llvm23 LABELS sycl)

# unittests/compat reports it if LLVM's header is absent.
if(LLVM22_PREFIX)
  olmem_add_test(sycl_adapter NO_LIBOLMEM SOURCES adapter.c LIBRARIES olmem_llvm22 LABELS sycl)
  target_include_directories(sycl_adapter SYSTEM PRIVATE ${LLVM22_PREFIX}/include)
endif()

# TSan would not see how DPC++'s runtime, which is not built with it, orders its threads.
if(NOT TARGET olmem_sycl OR OLMEM_SANITIZE MATCHES thread)
  return()
endif()
if(NOT EXISTS ${DPCPP_ROOT}/bin/icpx OR NOT Python3_FOUND)
  olmem_skip("the tests of the SYCL adapter" "they need DPC++'s compiler and Python 3")
  return()
endif()

# The rest of the arguments are the test's environment.
function(add_sycl_test name class)
  string(JOIN " " sanitizers ${OLMEM_SANITIZER_RUNTIMES})
  set(environment DPCPP=${DPCPP_ROOT} CC=${CMAKE_C_COMPILER} "SANITIZER_LIBRARIES=${sanitizers}"
                  OLMEM_TEST_BUILD=${PROJECT_BINARY_DIR} ${ARGN})
  olmem_run_test(sycl/${name}
                 "${Python3_EXECUTABLE};-B;${CMAKE_CURRENT_SOURCE_DIR}/test_sycl.py;-v;${class}" sycl
                 "${environment}")
  if(name STREQUAL compile)
    set_tests_properties(sycl/${name} PROPERTIES FIXTURES_SETUP sycl_programs)
  else()
    set_tests_properties(sycl/${name} PROPERTIES FIXTURES_REQUIRED sycl_programs)
  endif()
endfunction()

add_sycl_test(compile Compile)
add_sycl_test(memory Memory)
add_sycl_test(selection Selection)
get_property(on_amdgpu GLOBAL PROPERTY OLMEM_AMDGPU_TEST_ENVIRONMENT)
if(on_amdgpu)
  add_sycl_test(amdgpu StandIn DEVICE=Vega ${on_amdgpu})
endif()
if(TARGET olmem_cuda_standin)
  add_sycl_test(cuda StandIn DEVICE=CUDA LD_LIBRARY_PATH=$<TARGET_FILE_DIR:olmem_cuda_standin>)
endif()
get_property(with_kernels GLOBAL PROPERTY OLMEM_LEVEL_ZERO_KERNEL_ENVIRONMENT)
if(with_kernels)
  add_sycl_test(level_zero LevelZero ${with_kernels})
endif()
if(NOT OLMEM_SANITIZE)
  if(with_kernels)
    add_sycl_test(example Example ${with_kernels})
  endif()
  add_sycl_test(gpu Gpu)
endif()
