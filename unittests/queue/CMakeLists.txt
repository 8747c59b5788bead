olmem_add_test(queue SOURCES capture.c tasks.c LABELS queue)
add_dependencies(queue test_plugin_fake)
