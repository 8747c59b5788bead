# Both <olmem/OffloadAPI.h> and, as with LLVM's, <OffloadAPI.h> find the header.
add_library(olmem_headers INTERFACE)
target_include_directories(olmem_headers INTERFACE include include/olmem)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(olmem_api OBJECT ${sources})
olmem_strict(olmem_api)
target_link_libraries(olmem_api PUBLIC olmem_core)

add_library(olmem SHARED)
add_library(olmem::olmem ALIAS olmem)
# The parent's programs name only the library, which is of no use without its plugins.
if(NOT PROJECT_IS_TOP_LEVEL)
  add_dependencies(olmem olmem_plugins)
endif()
target_link_libraries(olmem PRIVATE olmem_api olmem_core PUBLIC $<BUILD_INTERFACE:olmem_headers>)
olmem_export(olmem olmem.map)
# Threads and error objects outlive a dlclose, so the code must too.
target_link_options(olmem PRIVATE LINKER:-z,nodelete)
set_target_properties(olmem PROPERTIES INSTALL_RPATH "")

# A large allocation passes through a dozen small functions in several files. Only GCC can do this
# with the ordinary linker, and without a flag on each test that links these objects.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND NOT OLMEM_SANITIZE)
  set_target_properties(olmem_core olmem_api olmem PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
endif()

install(TARGETS olmem EXPORT olmem LIBRARY DESTINATION lib
        INCLUDES DESTINATION include include/olmem)
install(DIRECTORY include/olmem DESTINATION include)

# Clang leaves a sanitizer's symbols for the program to supply.
if(NOT OLMEM_SANITIZE)
  target_link_options(olmem PRIVATE LINKER:-z,defs)
endif()

add_subdirectory(compat)
