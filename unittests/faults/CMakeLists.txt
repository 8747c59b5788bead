olmem_add_test_program(faults SOURCES pool_scenes.c program_scene.c refusals.c scenes.c stage.c sweep.c
                                      share_scene.c ../sim/simulator.c
                       LIBRARIES olmem_core olmem_api)
add_dependencies(faults host_image_kernels)

olmem_add_test(faults_lifetime SOURCES lifetime.c stage.c ../sim/simulator.c
               LIBRARIES olmem_core olmem_api LABELS faults)

if(TARGET olmem_plugin_cuda)
  olmem_add_test(faults_programs SOURCES programs.c LIBRARIES olmem_core olmem_api LABELS faults
                 ENVIRONMENT OLMEM_TEST_BACKEND=cuda
                             LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/tests/cuda-standin)
  add_dependencies(faults_programs olmem_cuda_standin)
endif()

olmem_run_cases(faults-chunks faults faults "")
# In the slower builds the other settings would take several minutes more.
if(NOT OLMEM_SANITIZE MATCHES thread)
  olmem_run_cases(faults-segments faults faults OLMEM_VIRTUAL_MEMORY=0)
endif()
if(NOT OLMEM_SANITIZE)
  olmem_run_cases(faults-debugging faults faults "OLMEM_CHECK=1;OLMEM_RECORD=/dev/null")
endif()
if(NOT OLMEM_SANITIZE AND NOT OLMEM_COVERAGE)
  olmem_run_cases(faults-moved faults faults "OLMEM_SIM_DOUBLE_MAPPING=0;OLMEM_SIM_PEERS=0")
  olmem_run_cases(faults-unpooled faults faults LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD=0)
endif()
