if(NOT TARGET olmem_plugin_amdgpu)
  return()
endif()

add_subdirectory(kernels)
add_dependencies(conformance amdgpu_images)

olmem_add_conformance(amdgpu NAME hardware HARDWARE)
set(backend OLMEM_TEST_BACKEND=amdgpu)
olmem_add_test_program(amdgpu_kernels SOURCES busy.c launches.c scheduling.c)
add_dependencies(amdgpu_kernels amdgpu_images)
olmem_run_cases(amdgpu_kernels-hardware amdgpu_kernels amdgpu "${backend};OLMEM_TEST_HARDWARE=1")

# The stand-in replaces libhsakmt.so.1, which later runtimes have built in, and knows the private
# layout of this release's copy kernels.
find_path(HSAKMT_INCLUDE_DIR hsakmt.h)
find_package(hsa-runtime64 1.5...<1.6 QUIET CONFIG)
if(NOT HSAKMT_INCLUDE_DIR OR NOT hsa-runtime64_FOUND)
  olmem_skip("the AMDGPU tests on simulated GPUs"
             "they need ROCr 5.2 (Debian 12's libhsa-runtime-dev and libhsakmt-dev)")
  return()
endif()

olmem_add_test_library(fake_kfd SHARED amdgpu kfd/aql.c kfd/code_object.c kfd/dispatch.c kfd/dma.c
                       kfd/events.c kfd/inert.c kfd/memory.c kfd/queues.c kfd/rocm6.c kfd/topology.c
                       kfd/twins.c)
target_include_directories(fake_kfd SYSTEM PRIVATE ${HSAKMT_INCLUDE_DIR} ${MSGPACK_INCLUDE_DIR}
                           PUBLIC ${HSA_INCLUDE_DIR})
target_compile_definitions(fake_kfd PUBLIC LITTLEENDIAN_CPU)
target_link_libraries(fake_kfd PRIVATE olmem_sim_engine ${CMAKE_DL_LIBS} ${MSGPACK_LIBRARY})
olmem_export(fake_kfd kfd/exports.map)
set_target_properties(fake_kfd PROPERTIES OUTPUT_NAME hsakmt SOVERSION 1 C_VISIBILITY_PRESET default)

# What a process needs in order to see the simulated GPUs. unittests/mixed reads it too.
set(environment LD_LIBRARY_PATH=$<TARGET_FILE_DIR:fake_kfd>)
if(OLMEM_SANITIZE MATCHES thread)
  list(APPEND environment TSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/tsan.supp)
endif()
set_property(GLOBAL PROPERTY OLMEM_AMDGPU_TEST_ENVIRONMENT ${environment})

olmem_add_conformance(amdgpu ENVIRONMENT ${environment})
# Every fallback at once: copy kernels, managed memory from the host pool, and staging between GPUs.
set(fallbacks ${environment} HSA_ENABLE_SDMA=0 FAKE_KFD_SVM=0 FAKE_KFD_PEERS=0)
olmem_add_conformance(amdgpu NAME fallbacks ENVIRONMENT ${fallbacks})

olmem_run_cases(amdgpu_kernels amdgpu_kernels amdgpu "${backend};${environment}")
olmem_run_cases(amdgpu_kernels-fallbacks amdgpu_kernels amdgpu "${backend};${fallbacks}")
add_dependencies(amdgpu_kernels fake_kfd)

olmem_add_test(amdgpu_backend SOURCES busy.c devices.c foreign.c guard.c hardware_queues.c images.c
                                      memory.c signals.c transfers.c
               LIBRARIES fake_kfd hsa-runtime64::hsa-runtime64 LABELS amdgpu
               ENVIRONMENT ${environment} ${backend})
add_dependencies(amdgpu_backend amdgpu_images)

# ROCr 6.1 is the last release that conda-forge has with libhsakmt.so.1 outside it.
find_path(HSA_RECENT_DIR libhsa-runtime64.so.1 PATHS ${PROJECT_BINARY_DIR}/../rocr/lib
          NO_DEFAULT_PATH)
if(NOT HSA_RECENT_DIR)
  olmem_skip("the AMDGPU tests on ROCr 6.1" "`scripts/test setup` installs it")
elseif(NOT OLMEM_SANITIZE)
  set(recent LD_LIBRARY_PATH=$<TARGET_FILE_DIR:fake_kfd>:${HSA_RECENT_DIR})
  olmem_add_conformance(amdgpu NAME recent ENVIRONMENT ${recent})
  olmem_run_cases(amdgpu_kernels-recent amdgpu_kernels amdgpu "${backend};${recent}")
  olmem_run_cases(amdgpu_backend-recent amdgpu_backend amdgpu "${backend};${recent}")
endif()

olmem_add_test_library(fake_old_hsa SHARED amdgpu/old old_runtime.c)
set_target_properties(fake_old_hsa PROPERTIES OUTPUT_NAME hsa-runtime64 SOVERSION 1
                      C_VISIBILITY_PRESET default)

olmem_add_test(amdgpu_absent SOURCES absent.c LABELS amdgpu ENVIRONMENT ${environment})
add_dependencies(amdgpu_absent fake_kfd fake_old_hsa)
add_dependencies(conformance fake_kfd)
