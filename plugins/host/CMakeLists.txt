# The simulated device runs the same programs.
add_library(olmem_host_programs STATIC image.c program.c)
olmem_strict(olmem_host_programs)
target_include_directories(olmem_host_programs INTERFACE ..)
target_link_libraries(olmem_host_programs PUBLIC olmem_headers ${CMAKE_DL_LIBS})

olmem_add_plugin(host SOURCES host.c locks.c properties.c LIBRARIES olmem_host_programs)
