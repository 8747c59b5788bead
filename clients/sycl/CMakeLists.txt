# scripts/test installs DPC++ beside the build trees.
find_path(DPCPP_ROOT include/ur_api_funcs.def HINTS ENV CMPLR_ROOT ENV CONDA_PREFIX
          PATHS ${PROJECT_BINARY_DIR}/../dpcpp ${CMAKE_SYSTEM_PREFIX_PATH})
if(NOT DPCPP_ROOT OR CMAKE_CROSSCOMPILING)
  olmem_skip("the SYCL adapter" "it needs the headers of DPC++ 2025.3 in DPCPP_ROOT")
  return()
endif()

# The headers of all releases say version 0.12, so 2025.3 is known by its number of entries.
file(STRINGS ${DPCPP_ROOT}/include/ur_api_funcs.def entries REGEX "^_UR_API")
list(LENGTH entries count)
if(NOT count EQUAL 220)
  olmem_skip("the SYCL adapter" "the DPC++ in ${DPCPP_ROOT} is not 2025.3")
  return()
endif()

# Each function of the header gets a weak definition that refuses, so that no entry is null.
file(READ ${DPCPP_ROOT}/include/ur_api.h header)
string(REGEX REPLACE "///[^\n]*" "" header "${header}")
string(REGEX MATCHALL "UR_APICALL[ \n]+ur[A-Za-z0-9]+\\([^;]*\\)" prototypes "${header}")
set(refusals "#include <stdbool.h>\n#include <ur_api.h>\n")
foreach(prototype IN LISTS prototypes)
  string(APPEND refusals "__attribute__((weak)) ur_result_t ${prototype} {\n"
                         "  return UR_RESULT_ERROR_UNSUPPORTED_FEATURE;\n}\n")
endforeach()
file(CONFIGURE OUTPUT refusals.c CONTENT "${refusals}")

add_library(olmem_sycl MODULE account.c adapter.c buffer.c clock.c device.c event.c kernel.c
            launch.c platform.c pool.c program.c queue.c release.c spirv.c table.c usm.c
            ${CMAKE_CURRENT_BINARY_DIR}/refusals.c)
olmem_strict(olmem_sycl)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/refusals.c
                            PROPERTIES COMPILE_OPTIONS -Wno-unused-parameter)
# The folder has other libraries' headers too, which must not hide the system's.
target_compile_options(olmem_sycl PRIVATE -idirafter ${DPCPP_ROOT}/include)
target_compile_definitions(olmem_sycl PRIVATE UR_APIEXPORT=)
target_link_libraries(olmem_sycl PRIVATE olmem Threads::Threads ${CMAKE_DL_LIBS})
# C23 lets the parameters that an entry ignores go unnamed.
set_target_properties(olmem_sycl PROPERTIES OUTPUT_NAME olmem-sycl C_STANDARD 23)
add_dependencies(olmem_sycl olmem_plugins)
install(TARGETS olmem_sycl LIBRARY DESTINATION lib)
