if(NOT TARGET olmem_plugin_cuda)
  return()
endif()
set(plugin ${PROJECT_SOURCE_DIR}/plugins/cuda)

# The stand-in driver has a folder to itself, so that only LD_LIBRARY_PATH brings it in.
file(GLOB standin_sources CONFIGURE_DEPENDS standin/*.c)
olmem_add_test_library(olmem_cuda_standin SHARED cuda-standin ${standin_sources})
target_include_directories(olmem_cuda_standin SYSTEM PRIVATE ${OLMEM_CUDA_INCLUDE_DIR})
target_link_libraries(olmem_cuda_standin PRIVATE olmem_sim_engine)
target_link_options(olmem_cuda_standin PRIVATE LINKER:-Bsymbolic-functions)
set_target_properties(olmem_cuda_standin PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

# The images that the tests load. Those that need the toolkit's compilers are optional.
set(images_folder ${PROJECT_BINARY_DIR}/tests/cuda-images)
find_program(OLMEM_PTXAS ptxas HINTS ${OLMEM_CUDA_INCLUDE_DIR}/../bin
                                     ${OLMEM_CUDA_INCLUDE_DIR}/../../../bin)
cmake_path(GET OLMEM_PTXAS PARENT_PATH toolkit_bin)
find_program(OLMEM_FATBINARY fatbinary HINTS ${toolkit_bin})
set(images "")

function(compile_images folder ptxas fatbinary)
  foreach(name kernels constructors)
    set(stem ${folder}/${name})
    configure_file(${name}.ptx ${stem}.ptx COPYONLY)
    if(NOT ptxas OR NOT fatbinary)
      continue()
    endif()
    set(parts --64 --image3=kind=elf,sm=80,file=${stem}.sm_80.cubin
              --image3=kind=elf,sm=90,file=${stem}.sm_90.cubin
              --image3=kind=ptx,sm=75,file=${stem}.ptx)
    set(made ${stem}.sm_80.cubin ${stem}.sm_90.cubin ${stem}.fatbin ${stem}.compressed.fatbin)
    add_custom_command(
      OUTPUT ${made} DEPENDS ${stem}.ptx VERBATIM
      COMMAND ${ptxas} -arch sm_80 ${stem}.ptx -o ${stem}.sm_80.cubin
      COMMAND ${ptxas} -arch sm_90 ${stem}.ptx -o ${stem}.sm_90.cubin
      COMMAND ${fatbinary} ${parts} --compress=false --create=${stem}.fatbin
      COMMAND ${fatbinary} ${parts} --compress-all --create=${stem}.compressed.fatbin)
    list(APPEND images ${made})
  endforeach()
  set(images ${images} PARENT_SCOPE)
endfunction()

compile_images(${images_folder} ${OLMEM_PTXAS} ${OLMEM_FATBINARY})
# scripts/test installs these releases' compilers beside the build trees.
foreach(release 12.0 12.2)
  set(bin ${PROJECT_BINARY_DIR}/../cuda_${release}/bin)
  if(EXISTS ${bin}/ptxas)
    compile_images(${images_folder}/${release} ${bin}/ptxas ${bin}/fatbinary)
  else()
    olmem_skip("the tests of CUDA ${release}'s cubins" "scripts/test setup installs its ptxas")
  endif()
endforeach()
add_custom_target(cuda_test_images DEPENDS ${images})
configure_file(kernels.ptx ${PROJECT_BINARY_DIR}/tests/images/cuda/kernels.ptx COPYONLY)

# Cases that hold on any driver, and cases that make the stand-in fail.
add_library(cuda_test_rig OBJECT rig.c ${plugin}/driver.c)
olmem_warn(cuda_test_rig)
target_include_directories(cuda_test_rig PUBLIC ${plugin})
target_include_directories(cuda_test_rig SYSTEM PUBLIC ${OLMEM_CUDA_INCLUDE_DIR})
target_link_libraries(cuda_test_rig PUBLIC olmem_test_support)
olmem_add_test_program(cuda_cases SOURCES busy.c assumptions.c memory.c ordering.c guest.c graphs.c programs.c
                       sharing.c LIBRARIES cuda_test_rig)
olmem_add_test_program(cuda_faults SOURCES faults.c peers.c LIBRARIES cuda_test_rig)
add_dependencies(cuda_cases olmem_cuda_standin cuda_test_images partner)
add_dependencies(cuda_faults olmem_cuda_standin)
olmem_add_test(cuda_images NO_LIBOLMEM SOURCES images.c ${plugin}/image.c LABELS cuda)
target_include_directories(cuda_images PRIVATE ${plugin})
add_dependencies(cuda_images cuda_test_images)

set(on_standin LD_LIBRARY_PATH=$<TARGET_FILE_DIR:olmem_cuda_standin>)
add_dependencies(conformance olmem_cuda_standin)
olmem_add_conformance(cuda NAME standin ENVIRONMENT ${on_standin})
olmem_add_conformance(cuda NAME standin-segments ENVIRONMENT ${on_standin} OLMEM_VIRTUAL_MEMORY=0)
olmem_run_cases(cuda-standin-cases cuda_cases cuda "OLMEM_TEST_BACKEND=cuda;${on_standin}")
olmem_run_cases(cuda-standin-faults cuda_faults cuda "OLMEM_TEST_BACKEND=cuda;${on_standin}")

olmem_add_conformance(cuda NAME gpu HARDWARE)
olmem_run_cases(cuda-gpu-cases cuda_cases cuda "OLMEM_TEST_BACKEND=cuda;OLMEM_TEST_HARDWARE=1")
olmem_run_test(cuda-standin/progress-on-one-connection "conformance;progress" cuda
               "OLMEM_TEST_BACKEND=cuda;CUDA_DEVICE_MAX_CONNECTIONS=1;${on_standin}")
