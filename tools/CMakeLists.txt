# What the command, the benchmark and their tests share.
file(GLOB shared_sources CONFIGURE_DEPENDS support/*.c trace/*.c)
add_library(olmem_tools STATIC ${shared_sources} ../common/base/parse.c)
olmem_strict(olmem_tools)
target_include_directories(olmem_tools PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ../common)
target_link_libraries(olmem_tools PUBLIC olmem_headers m)

file(GLOB command_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(olmem_command ${command_sources})
olmem_strict(olmem_command)
target_compile_definitions(olmem_command PRIVATE OLMEM_VERSION="${PROJECT_VERSION}")
target_link_libraries(olmem_command PRIVATE olmem_tools olmem)
set_target_properties(olmem_command PROPERTIES OUTPUT_NAME olmem)
add_dependencies(olmem_command olmem_plugins)
install(TARGETS olmem_command RUNTIME DESTINATION bin)

olmem_add_folders(bench)
