olmem_add_test(runtime SOURCES process.c LABELS runtime)
olmem_run_test(runtime/process-while-debugging "runtime;process" runtime
               "OLMEM_CHECK=1;OLMEM_RECORD=/dev/null")
olmem_add_test(runtime_faults SOURCES host_faults.c LIBRARIES olmem_core olmem_api LABELS runtime)
olmem_add_test(runtime_dlclose NO_LIBOLMEM SOURCES dlclose.c LABELS runtime)
add_dependencies(runtime_dlclose olmem)
