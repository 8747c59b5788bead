if(NOT TARGET olmem_plugin_cuda)
  olmem_skip("the interposer of olmem run" "it needs the cuda plugin")
  return()
endif()

# contract.h has the names of the two links beside the interposer: the driver's, and "lib".
add_library(olmem_driver_placeholder SHARED placeholder.c)
set_target_properties(olmem_driver_placeholder PROPERTIES OUTPUT_NAME cuda-driver SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(olmem_interposer SHARED account.c blocks.c captures.c contexts.c copies.c driver.c
                                    gpus.c hooks.c memory.c plugin_driver.c pointers.c releases.c
                                    settings.c site.c start.c survivors.c ../../common/base/parse.c)
olmem_strict(olmem_interposer)
target_include_directories(olmem_interposer PRIVATE ../../common)
target_include_directories(olmem_interposer SYSTEM PRIVATE ${OLMEM_CUDA_INCLUDE_DIR})
target_link_libraries(olmem_interposer PRIVATE olmem_driver_placeholder olmem Threads::Threads
                                               ${CMAKE_DL_LIBS})
target_link_options(olmem_interposer PRIVATE LINKER:--no-as-needed LINKER:-z,nodelete
                    LINKER:-Bsymbolic-functions LINKER:-soname,libcuda.so.1)
# One plain file, since the command makes the links that it needs.
set_target_properties(olmem_interposer PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1 NO_SONAME ON
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/olmem/run
                      BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN:$ORIGIN/lib")
add_dependencies(olmem_interposer olmem_plugins)
install(TARGETS olmem_interposer LIBRARY DESTINATION lib/olmem/run)
