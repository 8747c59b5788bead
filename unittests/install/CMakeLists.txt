set(environment CC=${CMAKE_C_COMPILER} SANITIZE=${OLMEM_SANITIZE} OLMEM_SIM_DEVICES=1)
foreach(check install_and_move headers_stand_alone nothing_points_outside tool_finds_plugins
              with_pkg_config with_find_package in_llvms_place api_example_runs
              readme_example_runs plugin_example_loads)
  olmem_run_installed(install/${check} "${CMAKE_CURRENT_SOURCE_DIR}/check.sh;${check}" install
                      "${environment}")
endforeach()
# This one makes the tree that the others wait for.
set_tests_properties(install/install_and_move PROPERTIES FIXTURES_SETUP installed
                                                         FIXTURES_REQUIRED "")
