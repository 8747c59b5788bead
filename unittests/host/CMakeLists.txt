function(add_image name folder source)
  olmem_add_test_library(host_image_${name} MODULE ${folder} ${source})
  target_link_libraries(host_image_${name} PRIVATE olmem_headers)
  set_target_properties(host_image_${name} PROPERTIES OUTPUT_NAME ${name}
                        C_VISIBILITY_PRESET default)
  add_dependencies(host_programs host_image_${name})
endfunction()

olmem_add_test(host_programs SOURCES programs.c LABELS host ENVIRONMENT OLMEM_TEST_BACKEND=host)
olmem_run_cases(sim_programs host_programs sim OLMEM_TEST_BACKEND=sim)

add_image(kernels images/host kernels.c)
add_dependencies(conformance host_image_kernels)

foreach(name awkward incomplete undeletable)
  add_image(${name} host-images awkward.c)
endforeach()
target_compile_definitions(host_image_incomplete PRIVATE NEEDS_MORE)
target_link_options(host_image_undeletable PRIVATE LINKER:-z,nodelete)
