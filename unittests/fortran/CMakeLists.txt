if(NOT TARGET olmem_fortran)
  olmem_run_test(fortran "sh;-c;echo Skipped: flang 22 is not installed && exit 77" fortran "")
  return()
endif()

add_library(fortran_probe STATIC probe.c)
olmem_warn(fortran_probe)
target_link_libraries(fortran_probe PRIVATE olmem_headers)

get_property(compiler GLOBAL PROPERTY OLMEM_FLANG_FILES)
set(wrapper ${PROJECT_BINARY_DIR}/bin/olmem-flang)
add_custom_command(OUTPUT checks.o checks.mod
  COMMAND ${wrapper} -c ${CMAKE_CURRENT_SOURCE_DIR}/checks.f90
  DEPENDS checks.f90 olmem_flang VERBATIM)
add_custom_target(fortran_checks DEPENDS checks.o)

# Each NAME.cuf becomes tests/fortran_NAME.
file(GLOB sources CONFIGURE_DEPENDS *.cuf)
set(options_attributes -fopenmp)
find_file(OLMEM_LIBDEVICE libdevice.10.bc PATH_SUFFIXES nvvm/libdevice
          PATHS ENV CUDAToolkit_ROOT /usr/local/cuda ${PROJECT_BINARY_DIR}/../cuda_12.0)
if(OLMEM_LIBDEVICE AND OLMEM_FLANG_CLANG AND NOT OLMEM_SANITIZE)
  string(REPLACE /nvvm/libdevice/libdevice.10.bc "" toolkit ${OLMEM_LIBDEVICE})
  set(options_kernels --cuda-path=${toolkit} --keep-ptx)
  olmem_run_test(fortran/kernels-gpu ${PROJECT_BINARY_DIR}/tests/fortran_kernels "fortran;gpu" "")
  set(ptx ${PROJECT_BINARY_DIR}/tests/fortran_kernels.ptx)
  olmem_run_test(fortran/kernels_assemble "${toolkit}/bin/ptxas;-arch=sm_75;${ptx};-o;kernels.cubin"
                 fortran "")
else()
  list(FILTER sources EXCLUDE REGEX "/kernels.cuf$")
endif()
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  set(program ${PROJECT_BINARY_DIR}/tests/fortran_${name})
  add_custom_command(OUTPUT ${program}
    COMMAND ${wrapper} -O2 ${OLMEM_SANITIZER_RUNTIMES} ${options_${name}} ${source} checks.o
            $<TARGET_FILE:fortran_probe> "-Wl,-rpath,$ORIGIN/../lib" -o ${program}
    DEPENDS ${source} ${compiler} checks.o fortran_checks fortran_probe olmem VERBATIM)
  list(APPEND programs ${program})
endforeach()
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_custom_target(fortran_programs ALL DEPENDS ${programs})
add_dependencies(fortran_programs olmem_plugins)

# A real GPU would come first, so these hide it.
set(on_host CUDA_VISIBLE_DEVICES=-1 ROCR_VISIBLE_DEVICES=-1 ZE_AFFINITY_MASK=63)
set(on_sim ${on_host} OLMEM_SIM_DEVICES=2 OLMEM_SIM_ON_DEMAND=1)
set(on_managed ${on_sim} NV_CUDAFOR_DEVICE_IS_MANAGED=1)
function(run_program name)
  foreach(where IN LISTS ARGN)
    olmem_run_test(fortran/${name}-${where} ${PROJECT_BINARY_DIR}/tests/fortran_${name} fortran
                   "${on_${where}}")
  endforeach()
endfunction()
run_program(allocation sim host managed)
run_program(assignment sim host managed)
run_program(pointers sim host)
run_program(streams sim host managed)
run_program(api sim host)
# libomp is not instrumented, so ThreadSanitizer would not see its barriers.
if(NOT OLMEM_SANITIZE MATCHES thread)
  set(with_openmp attributes)
  run_program(attributes sim host)
endif()
run_program(simulated sim)
if(TARGET olmem_cuda_standin)
  set(on_standin LD_LIBRARY_PATH=$<TARGET_FILE_DIR:olmem_cuda_standin>)
  foreach(name allocation assignment pointers streams api ${with_openmp})
    run_program(${name} standin)
  endforeach()
endif()

if(NOT OLMEM_SANITIZE)
  set(plain_only any_source_can_be_cuda_fortran serves_make_and_cmake kernels_compile_without_a_gpu)
endif()
set(script ${CMAKE_CURRENT_SOURCE_DIR}/check.sh)
foreach(check fatal_errors_name_the_statement installed_wrapper_builds_programs
              wrapper_refuses_what_it_cannot_do build_refuses_another_flang
              ${plain_only})
  olmem_run_installed(fortran/${check} "${script};${check}" fortran "${on_sim}")
endforeach()

if(NOT OLMEM_SANITIZE)
  olmem_run_test(fortran/agrees_with_plain_flang
                 "python3;${CMAKE_CURRENT_SOURCE_DIR}/spread.py;${wrapper};${OLMEM_FLANG}" fortran
                 "${on_sim}")
endif()
