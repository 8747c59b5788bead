# The target level_zero_images: SPIR-V from clang, and native binaries from Intel's compiler.
find_program(LEVEL_ZERO_CLANG clang-22)
find_program(LEVEL_ZERO_OCLOC ocloc)
if(NOT LEVEL_ZERO_CLANG OR NOT LEVEL_ZERO_OCLOC)
  olmem_skip("the Level Zero kernels" "they need clang-22 and ocloc (intel-opencl-icd)")
  return()
endif()

set(folder ${PROJECT_BINARY_DIR}/tests/level_zero)
set(suite_folder ${PROJECT_BINARY_DIR}/tests/images/level_zero)
file(MAKE_DIRECTORY ${folder} ${suite_folder})

# Intel's 22.43 reads SPIR-V up to version 1.2.
macro(add_spirv name into)
  add_custom_command(OUTPUT ${into}/${name}.spv DEPENDS ${name}.cl VERBATIM
                     COMMAND ${LEVEL_ZERO_CLANG} --target=spirv64v1.2 -cl-std=CL2.0 -O2 -c
                             ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cl -o ${into}/${name}.spv)
  list(APPEND images ${into}/${name}.spv)
endmacro()

macro(add_native name)
  add_custom_command(OUTPUT ${folder}/${name} DEPENDS ${folder}/features.spv VERBATIM
                     COMMAND ${LEVEL_ZERO_OCLOC} compile -q -spirv_input -file features.spv ${ARGN}
                             -options -ze-take-global-address -output ${name} -output_no_suffix
                     WORKING_DIRECTORY ${folder})
  list(APPEND images ${folder}/${name})
endmacro()

add_spirv(conformance ${suite_folder})
add_spirv(constructor ${folder})
add_spirv(doubles ${folder})
add_spirv(features ${folder})
add_native(features.bin -device dg1 --format patchtokens)
add_native(features.zebin -device dg1 --format zebin)
add_native(features.bare -device dg1 -exclude_ir)
add_native(features.fat -device tgllp,dg1)
add_custom_target(level_zero_images DEPENDS ${images})
add_dependencies(conformance level_zero_images)
