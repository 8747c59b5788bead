cmake_minimum_required(VERSION 3.22)

# Set before project(), which would otherwise fill in -O3.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "C flags of a release build")
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, RelWithDebInfo or Debug")
endif()

project(olmem VERSION 1.0.0 DESCRIPTION "An offload memory runtime with LLVM liboffload's API"
        LANGUAGES C)

if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests" ON)
else()
  set(BUILD_TESTING OFF) # in this folder only: the parent's switch is for the parent's tests
endif()
option(OLMEM_EXAMPLES "Build the examples and the benchmark" ${PROJECT_IS_TOP_LEVEL})
option(OLMEM_WERROR "Treat warnings as errors" ${BUILD_TESTING})
option(OLMEM_REQUIRE_ALL "Fail instead of skipping a part whose dependency is missing" OFF)
option(OLMEM_ASSERTIONS "Check invariants and the order of locks, and abort on a fault" OFF)
option(OLMEM_COVERAGE "Count the lines of api and common that run" OFF)
set(OLMEM_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

include(cmake/Build.cmake)

add_subdirectory(common)
add_subdirectory(api)
olmem_add_folders(plugins/* clients/* tools)
if(OLMEM_EXAMPLES OR BUILD_TESTING)
  olmem_add_folders(tools/bench examples)
endif()

if(BUILD_TESTING)
  enable_testing()
  include(cmake/Testing.cmake)
  olmem_add_folders(unittests)
endif()

include(cmake/Package.cmake)
