# How a test is built and handed to CTest. docs/testing.md is the guide.

find_path(CMOCKA_INCLUDE_DIR cmocka.h REQUIRED)
find_library(CMOCKA_LIBRARY cmocka REQUIRED)
add_library(olmem_cmocka INTERFACE)
target_include_directories(olmem_cmocka SYSTEM INTERFACE ${CMOCKA_INCLUDE_DIR})
target_link_libraries(olmem_cmocka INTERFACE ${CMOCKA_LIBRARY})

find_package(Python3 3.10 COMPONENTS Interpreter QUIET)
find_path(LLVM22_PREFIX include/offload/OffloadAPI.h PATHS /usr/lib/llvm-22 NO_DEFAULT_PATH)

# Where the install test leaves the installed tree.
set(OLMEM_TEST_PREFIX ${PROJECT_BINARY_DIR}/installed)

# The sanitizers' libraries, for programs that the C compiler does not link.
string(REPLACE "," ";" sanitizers "${OLMEM_SANITIZE}")
set(runtime_address asan)
set(runtime_undefined ubsan)
set(runtime_thread tsan)
foreach(sanitizer IN LISTS sanitizers)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=lib${runtime_${sanitizer}}.so
                  OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
  list(APPEND OLMEM_SANITIZER_RUNTIMES ${runtime})
endforeach()

# Builds the target NAME as tests/NAME, which still finds its libraries when the build tree is
# moved. It links libolmem, unless NO_LIBOLMEM is given or LIBRARIES has olmem_core. Adding
# olmem_api to that gives it the whole library with its insides in reach.
function(olmem_add_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "NO_LIBOLMEM" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  olmem_warn(${name})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} olmem_test_support)
  if(olmem_core IN_LIST arg_LIBRARIES)
    target_link_libraries(${name} PRIVATE olmem_test_internals)
  elseif(NOT arg_NO_LIBOLMEM)
    target_link_libraries(${name} PRIVATE olmem)
  endif()
  add_dependencies(${name} olmem_plugins)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests
                        BUILD_RPATH "$ORIGIN")
endfunction()

# Builds a stand-in or a module that tests load, in tests/FOLDER. TYPE is SHARED or MODULE.
function(olmem_add_test_library name type folder)
  add_library(${name} ${type} ${ARGN})
  olmem_warn(${name})
  set_target_properties(${name} PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/${folder})
  if(type STREQUAL MODULE)
    set_target_properties(${name} PROPERTIES PREFIX "")
  endif()
endfunction()

# One test that runs any command. It skips by printing why and exiting with 77.
function(olmem_run_test name command labels environment)
  add_test(NAME ${name} COMMAND ${command})
  set_tests_properties(${name} PROPERTIES LABELS "${labels}" ENVIRONMENT "${environment}"
                       TIMEOUT 300 SKIP_RETURN_CODE 77)
endfunction()

# The same, once the project is installed. unittests/support/script.sh describes the variables.
function(olmem_run_installed name command labels environment)
  string(JOIN " " sanitizer_libraries ${OLMEM_SANITIZER_RUNTIMES})
  list(APPEND environment PREFIX=${OLMEM_TEST_PREFIX} BUILD=${PROJECT_BINARY_DIR}
       CMAKE=${CMAKE_COMMAND} "SANITIZER_LIBRARIES=${sanitizer_libraries}")
  olmem_run_test(${name} "${command}" "${labels}" "${environment}")
  set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED installed)
endfunction()

# One test, NAME/FILE.CASE, for each case of a program that uses unittests/support/test.h.
function(olmem_run_cases name target labels environment)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${name}-cases.cmake)
  # In these builds starting a process takes several times as long as most conformance cases, so
  # the test is NAME/FILE.
  set(by_file FALSE)
  if(target STREQUAL conformance AND (OLMEM_SANITIZE OR OLMEM_COVERAGE OR CMAKE_CROSSCOMPILING))
    set(by_file TRUE)
  endif()
  file(GENERATE OUTPUT ${script} CONTENT "
set(name [[${name}]])
set(program [[$<TARGET_FILE:${target}>]])
set(emulator [[${CMAKE_CROSSCOMPILING_EMULATOR}]])
set(labels [[${labels}]])
set(by_file ${by_file})
set(environment [[${environment}]])
set(cmake [[${CMAKE_COMMAND}]])
include([[${CMAKE_CURRENT_FUNCTION_LIST_DIR}/ListCases.cmake]])
")
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${script})
endfunction()

# Builds a program and runs its cases. One that has a main of its own is a single test.
function(olmem_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "NO_LIBOLMEM" "" "SOURCES;LABELS;ENVIRONMENT;LIBRARIES")
  if(arg_NO_LIBOLMEM)
    set(alone NO_LIBOLMEM)
  endif()
  olmem_add_test_program(${name} ${alone} SOURCES ${arg_SOURCES} LIBRARIES ${arg_LIBRARIES})
  foreach(source IN LISTS arg_SOURCES)
    file(STRINGS ${source} own_main REGEX "^int main\\(")
    if(own_main)
      olmem_run_test(${name} ${name} "${arg_LABELS}" "${arg_ENVIRONMENT}")
      return()
    endif()
  endforeach()
  olmem_run_cases(${name} ${name} "${arg_LABELS}" "${arg_ENVIRONMENT}")
endfunction()

# Runs the conformance suite on a backend. A missing device is a failure, or with HARDWARE a skip.
function(olmem_add_conformance backend)
  cmake_parse_arguments(PARSE_ARGV 1 arg "HARDWARE" "NAME" "ENVIRONMENT")
  string(JOIN - name ${backend} ${arg_NAME})
  set(environment OLMEM_TEST_BACKEND=${backend} ${arg_ENVIRONMENT})
  if(arg_HARDWARE)
    list(APPEND environment OLMEM_TEST_HARDWARE=1)
  endif()
  olmem_run_cases(${name} conformance "${backend};conformance" "${environment}")
endfunction()
