# Read by CTest for each olmem_run_cases. A program that cannot list its cases, because it is not
# built or its hardware is absent, becomes one test, which then fails or skips with the reason.
execute_process(COMMAND "${cmake}" -E env ${environment} ${emulator} "${program}" --list
                RESULT_VARIABLE status OUTPUT_VARIABLE listing ERROR_QUIET TIMEOUT 60)
string(REGEX MATCHALL "[^\n]+" cases "${listing}")
if(by_file)
  list(TRANSFORM cases REPLACE "\\..*" "")
  list(REMOVE_DUPLICATES cases)
endif()

set(tests "")
if(status EQUAL 0 AND cases)
  foreach(case IN LISTS cases)
    add_test("${name}/${case}" ${emulator} "${program}" "${case}")
    list(APPEND tests "${name}/${case}")
  endforeach()
else()
  add_test("${name}" ${emulator} "${program}")
  set(tests "${name}")
endif()
set_tests_properties(${tests} PROPERTIES LABELS "${labels}" ENVIRONMENT "${environment}"
                                         TIMEOUT 300 SKIP_RETURN_CODE 77)
