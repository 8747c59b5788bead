if(NOT Python3_FOUND)
  olmem_skip("the tests of the binary interface" "Python 3 was not found")
  return()
endif()

set(check ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/interface.py --cc ${CMAKE_C_COMPILER}
    --lib ${PROJECT_BINARY_DIR}/lib)
olmem_run_test(abi/is_as_recorded "${check};check" abi "")
add_custom_target(record_interface ${check} record)

set(layers ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/layers.py)
olmem_run_test(abi/layers_are_in_order "${layers};${PROJECT_SOURCE_DIR};${PROJECT_BINARY_DIR}" abi "")
olmem_run_test(abi/layer_faults_are_found
               "${Python3_EXECUTABLE};-B;${CMAKE_CURRENT_SOURCE_DIR}/test_layers.py" abi
               CC=${CMAKE_C_COMPILER})

if(LLVM22_PREFIX)
  olmem_run_test(abi/matches_llvm_22 "${check};--llvm;${LLVM22_PREFIX};compare" abi "")
else()
  olmem_skip("the comparison with LLVM 22" "liboffload-22-dev is not installed")
endif()

if(NOT OLMEM_ASSERTIONS AND NOT OLMEM_SANITIZE AND NOT OLMEM_COVERAGE)
  olmem_run_test(abi/release_has_no_test_code
                 "${CMAKE_CURRENT_SOURCE_DIR}/release.sh;$<TARGET_FILE:olmem>" abi "")
endif()
