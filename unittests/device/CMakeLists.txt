# Modules for the loader's tests, apart from the real plugins.
function(add_test_module name)
  olmem_add_test_library(test_plugin_${name} MODULE plugins/${name} fake_plugin.c)
  target_link_libraries(test_plugin_${name} PRIVATE olmem_headers)
  set_target_properties(test_plugin_${name} PROPERTIES OUTPUT_NAME ${name})
endfunction()

add_test_module(fake)
add_test_module(tableless)
target_compile_definitions(test_plugin_tableless PRIVATE olPluginGetTable=some_other_name)

olmem_add_test(device SOURCES loader.c LABELS device)
add_dependencies(device test_plugin_fake test_plugin_tableless)
