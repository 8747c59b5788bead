file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(olmem_test_support STATIC ${support_sources})
olmem_warn(olmem_test_support)
target_include_directories(olmem_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(olmem_test_support PUBLIC olmem_headers olmem_cmocka Threads::Threads
                                                ${CMAKE_DL_LIBS})

list(TRANSFORM CMAKE_CROSSCOMPILING_EMULATOR REPLACE ".+" "\"\\0\"," OUTPUT_VARIABLE words)
string(JOIN "" words ${words})
set_source_files_properties(support/partner.c PROPERTIES COMPILE_DEFINITIONS EMULATOR=${words})

# What the release leaves out, for the tests that link olmem_core.
add_library(olmem_test_internals OBJECT faults/host.c memory/verify.c)
olmem_warn(olmem_test_internals)
target_link_libraries(olmem_test_internals PRIVATE olmem_core olmem_test_support)
foreach(name calloc calloc_lines realloc free table_map table_unmap thread_start)
  target_link_options(olmem_test_internals INTERFACE LINKER:--wrap=olm_${name})
endforeach()

file(GLOB conformance_sources CONFIGURE_DEPENDS conformance/*.c)
olmem_add_test_program(conformance SOURCES ${conformance_sources})
olmem_add_conformance(host)
olmem_add_conformance(sim)
olmem_add_conformance(sim NAME segments ENVIRONMENT OLMEM_VIRTUAL_MEMORY=0)
olmem_add_conformance(sim NAME unpooled ENVIRONMENT LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD=0)

olmem_add_folders(*)
