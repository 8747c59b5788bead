find_program(OLMEM_FLANG NAMES flang-22 flang DOC "The Fortran compiler that olmem-flang runs")
if(NOT OLMEM_FLANG)
  olmem_skip("the CUDA Fortran runtime" "flang-22 was not found")
  return()
endif()

# The allocator's signature differs between releases, and a mismatch would link without a word.
set(flang_release 22)
execute_process(COMMAND ${OLMEM_FLANG} -dumpversion OUTPUT_VARIABLE version
                OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT version MATCHES "^${flang_release}\\.")
  olmem_skip("the CUDA Fortran runtime"
             "${OLMEM_FLANG} is release '${version}', but the runtime is for ${flang_release}")
  return()
endif()

file(REAL_PATH ${OLMEM_FLANG} flang_file)
cmake_path(GET flang_file PARENT_PATH flang_bin)
find_path(OLMEM_FLANG_INCLUDE_DIR flang/ISO_Fortran_binding.h PATHS ${flang_bin}/../include
          NO_DEFAULT_PATH)
if(NOT OLMEM_FLANG_INCLUDE_DIR)
  olmem_skip("the CUDA Fortran runtime" "flang/ISO_Fortran_binding.h was not found")
  return()
endif()

if(CMAKE_CROSSCOMPILING)
  olmem_skip("the CUDA Fortran runtime" "its modules need a native build")
  return()
endif()

# olmem-flang, which finds all else in this folder
set(data ${PROJECT_BINARY_DIR}/lib/olmem/fortran)
set(wrapper ${PROJECT_BINARY_DIR}/bin/olmem-flang)
configure_file(compiler/olmem-flang.in ${wrapper} @ONLY)
install(PROGRAMS ${wrapper} DESTINATION bin)
install(DIRECTORY ${data} DESTINATION lib/olmem PATTERN __pycache__ EXCLUDE)
file(MAKE_DIRECTORY ${data}/modules ${data}/olmem_flang)

file(GLOB steps CONFIGURE_DEPENDS compiler/olmem_flang/*.py)
add_custom_command(OUTPUT compiler.stamp
  COMMAND ${CMAKE_COMMAND} -E copy ${steps} ${data}/olmem_flang
  COMMAND ${CMAKE_COMMAND} -E touch compiler.stamp
  DEPENDS ${steps} ${wrapper} VERBATIM)

# Modules
set(modules ${CMAKE_CURRENT_SOURCE_DIR}/modules)
add_custom_command(OUTPUT olmem_device.stamp
  COMMAND ${OLMEM_FLANG} -fc1 -w -fsyntax-only -module-dir ${data}/modules
          ${modules}/olmem_device.cuf
  COMMAND ${CMAKE_COMMAND} -E touch olmem_device.stamp
  DEPENDS modules/olmem_device.cuf VERBATIM)
set(made olmem_device.stamp)
file(GLOB includes modules/cudafor*.inc)
add_custom_command(OUTPUT cudafor.o
  COMMAND ${OLMEM_FLANG} -fc1 -w -O2 -mrelocation-model pic -pic-level 2 -emit-obj
          -module-dir ${data}/modules ${modules}/cudafor.cuf -o cudafor.o
  DEPENDS modules/cudafor.cuf ${includes} VERBATIM)

# The library that device code is linked with
find_program(OLMEM_FLANG_CLANG clang PATHS ${flang_bin} NO_DEFAULT_PATH)
find_program(OLMEM_FLANG_LLVM_LINK llvm-link PATHS ${flang_bin} NO_DEFAULT_PATH)
if(OLMEM_FLANG_CLANG AND OLMEM_FLANG_LLVM_LINK)
  file(GLOB device_sources CONFIGURE_DEPENDS device/*.c)
  list(TRANSFORM device_sources REPLACE ".*/(.*)c$" "\\1bc" OUTPUT_VARIABLE bitcode)
  add_custom_command(OUTPUT ${data}/device.bc
    COMMAND ${OLMEM_FLANG_CLANG} --target=nvptx64-nvidia-cuda -march=sm_70 --cuda-feature=+ptx78
            -nogpulib -ffreestanding -O2 -Wall -Wextra -Wconversion
            $<$<BOOL:${OLMEM_WERROR}>:-Werror> -isystem ${OLMEM_FLANG_INCLUDE_DIR} -c -emit-llvm
            ${device_sources}
    COMMAND ${OLMEM_FLANG_LLVM_LINK} ${bitcode} -o ${data}/device.bc
    DEPENDS ${device_sources} COMMAND_EXPAND_LISTS VERBATIM)
  list(APPEND made ${data}/device.bc)
else()
  olmem_skip("CUDA Fortran's kernels" "clang and llvm-link were not found in ${flang_bin}")
endif()
add_custom_target(olmem_flang DEPENDS compiler.stamp ${made})

# Static, like flang's own runtime, whose allocator table it writes.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS runtime/*.c)
add_library(olmem_fortran STATIC ${sources} cudafor.o)
olmem_strict(olmem_fortran)
target_include_directories(olmem_fortran SYSTEM PRIVATE ${OLMEM_FLANG_INCLUDE_DIR})
target_link_libraries(olmem_fortran PRIVATE olmem_headers)
set_target_properties(olmem_fortran PROPERTIES OUTPUT_NAME olmem-fortran)
add_dependencies(olmem_fortran olmem_flang)
install(TARGETS olmem_fortran ARCHIVE DESTINATION lib)

# All that a command which runs olmem-flang depends on.
set_property(GLOBAL PROPERTY OLMEM_FLANG_FILES ${steps} ${device_sources}
             ${modules}/olmem_device.cuf olmem_fortran)

set(benchmark ${PROJECT_SOURCE_DIR}/tools/bench/allocate.cuf)
add_custom_target(olmem-bench-fortran
  COMMAND ${wrapper} -O2 ${benchmark} -o ${PROJECT_BINARY_DIR}/bin/olmem-bench-fortran VERBATIM)
add_dependencies(olmem-bench-fortran olmem_fortran olmem olmem_plugins)
