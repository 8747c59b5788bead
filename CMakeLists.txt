cmake_minimum_required(VERSION 3.22)

# Set before project(), which would otherwise fill in -O3.
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "C flags of a release build")
set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, RelWithDebInfo or Debug")

project(olmem VERSION 1.0.0 DESCRIPTION "An offload memory runtime with LLVM liboffload's API"
        LANGUAGES C)

option(BUILD_TESTING "Build the tests" ON)
option(OLMEM_WERROR "Treat warnings as errors" ${BUILD_TESTING})
option(OLMEM_REQUIRE_ALL "Fail instead of skipping a part whose dependency is missing" OFF)
option(OLMEM_ASSERTIONS "Check invariants and the order of locks, and abort on a fault" OFF)
option(OLMEM_COVERAGE "Count the lines of api and common that run" OFF)
set(OLMEM_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

include(cmake/Build.cmake)

add_subdirectory(common)
add_subdirectory(api)
olmem_add_folders(plugins/* clients/* tools examples)

if(BUILD_TESTING)
  enable_testing()
  include(cmake/Testing.cmake)
  olmem_add_folders(unittests)
endif()

include(cmake/Package.cmake)
