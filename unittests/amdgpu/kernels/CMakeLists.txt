# The target amdgpu_images: code objects from clang.
find_program(AMDGPU_CLANG clang-22)
find_program(AMDGPU_LLD ld.lld-22)
add_custom_target(amdgpu_images)
if(NOT AMDGPU_CLANG OR NOT AMDGPU_LLD)
  olmem_skip("the AMDGPU test kernels" "they need clang-22 and lld-22")
  return()
endif()

set(OLMEM_AMDGPU_TEST_TARGETS "gfx90a;gfx942;gfx1100" CACHE STRING
    "The AMD GPUs to build test kernels for, beside the simulated gfx900")

# Builds tests/PATH. The other arguments are clang's.
function(add_image path)
  set(file ${PROJECT_BINARY_DIR}/tests/${path})
  cmake_path(GET file PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${file} DEPENDS kernels.c kernels.h plain.c required.cl unresolved.c
                     WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
                     COMMAND ${AMDGPU_CLANG} --target=amdgcn-amd-amdhsa -nogpulib -ffreestanding
                             -O2 -Wall -Wextra ${ARGN} -o ${file})
  target_sources(amdgpu_images PRIVATE ${file})
endfunction()

foreach(gpu gfx900 ${OLMEM_AMDGPU_TEST_TARGETS})
  add_image(images/amdgpu/${gpu} -mcpu=${gpu} kernels.c required.cl)
endforeach()

set(variants amdgpu/images)
add_image(${variants}/plain -mcpu=gfx900 plain.c)
add_image(${variants}/version4 -mcpu=gfx900 -mcode-object-version=4 kernels.c)
add_image(${variants}/version5_debug -mcpu=gfx900:xnack- -mcode-object-version=5 -g kernels.c)
add_image(${variants}/other_gpu -mcpu=gfx906 required.cl)
add_image(${variants}/other_feature -mcpu=gfx900:xnack+ required.cl)
add_image(${variants}/stripped -mcpu=gfx900 -Wl,--strip-all required.cl)
add_image(${variants}/unlinked -mcpu=gfx900 -c required.cl)
add_image(${variants}/unresolved -mcpu=gfx900 -Wl,-z,undefs unresolved.c)
