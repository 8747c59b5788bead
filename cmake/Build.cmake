# Settings and functions that every folder shares.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_definitions(_GNU_SOURCE)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
else()
  # A parent that has chosen no build type would get an allocator without optimisation.
  add_compile_options($<$<AND:$<CONFIG:>,$<COMPILE_LANGUAGE:C,CXX>>:-O2>)
endif()

# The build tree mirrors the installed one, and both can be moved.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib")

# Where the Python package goes, and the way from inside it to lib/. In a wheel the package's folder
# is the prefix.
if(SKBUILD)
  set(OLMEM_PYTHON_DIR ${SKBUILD_PLATLIB_DIR})
  set(OLMEM_PYTHON_RPATH "$ORIGIN/lib")
else()
  set(OLMEM_PYTHON_DIR lib/olmem/python)
  set(OLMEM_PYTHON_RPATH "$ORIGIN/../../..")
endif()

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

if(OLMEM_SANITIZE)
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:C,CXX>:-fsanitize=${OLMEM_SANITIZE};-fno-sanitize-recover=all>"
    "$<$<COMPILE_LANGUAGE:C,CXX>:-fno-omit-frame-pointer;-g>")
  add_link_options(-fsanitize=${OLMEM_SANITIZE})
endif()

# The warnings that all code passes, tests included.
function(olmem_warn target)
  target_compile_options(${target} PRIVATE -Wall -Wextra $<$<BOOL:${OLMEM_WERROR}>:-Werror>)
endfunction()

# The warnings that the product's own source passes.
function(olmem_strict target)
  olmem_warn(${target})
  target_compile_options(${target} PRIVATE -Wconversion)
endfunction()

# The target exports what the version script says, and nothing else.
function(olmem_export target script)
  cmake_path(ABSOLUTE_PATH script)
  target_link_options(${target} PRIVATE LINKER:--version-script=${script})
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${script})
endfunction()

function(olmem_skip what why)
  if(OLMEM_REQUIRE_ALL)
    message(FATAL_ERROR "Cannot build ${what}: ${why}")
  endif()
  message(STATUS "Skipping ${what}: ${why}")
endfunction()

# Adds each folder that matches one of the patterns and has a CMakeLists.txt.
function(olmem_add_folders)
  foreach(pattern IN LISTS ARGN)
    file(GLOB lists CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${pattern}/CMakeLists.txt)
    foreach(list IN LISTS lists)
      cmake_path(GET list PARENT_PATH folder)
      add_subdirectory(${folder})
    endforeach()
  endforeach()
endfunction()

# Builds and installs lib/olmem/plugins/NAME.so, as the target olmem_plugin_NAME. INCLUDES are a
# vendor's, so their warnings are off. The target olmem_plugins builds every plugin.
add_custom_target(olmem_plugins)
function(olmem_add_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;INCLUDES")
  set(target olmem_plugin_${name})
  add_library(${target} MODULE ${arg_SOURCES})
  olmem_strict(${target})
  target_include_directories(${target} SYSTEM PRIVATE ${arg_INCLUDES})
  target_link_libraries(${target} PRIVATE olmem_headers Threads::Threads ${CMAKE_DL_LIBS}
                                          ${arg_LIBRARIES})
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${name} INSTALL_RPATH ""
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/olmem/plugins)
  add_dependencies(olmem_plugins ${target})
  install(TARGETS ${target} LIBRARY DESTINATION lib/olmem/plugins)
endfunction()
