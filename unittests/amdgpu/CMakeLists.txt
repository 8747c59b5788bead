if(NOT TARGET olmem_plugin_amdgpu)
  return()
endif()

olmem_add_conformance(amdgpu NAME hardware HARDWARE)

# The stand-in replaces libhsakmt.so.1, which later runtimes have built in, and knows the private
# layout of this release's copy kernels.
find_path(HSAKMT_INCLUDE_DIR hsakmt.h)
find_package(hsa-runtime64 1.5...<1.6 QUIET CONFIG)
if(NOT HSAKMT_INCLUDE_DIR OR NOT hsa-runtime64_FOUND)
  olmem_skip("the AMDGPU tests on simulated GPUs"
             "they need ROCr 5.2 (Debian 12's libhsa-runtime-dev and libhsakmt-dev)")
  return()
endif()

olmem_add_test_library(fake_kfd SHARED amdgpu kfd/aql.c kfd/dma.c kfd/events.c kfd/inert.c
                       kfd/memory.c kfd/queues.c kfd/topology.c)
target_include_directories(fake_kfd SYSTEM PRIVATE ${HSAKMT_INCLUDE_DIR} PUBLIC ${HSA_INCLUDE_DIR})
target_link_libraries(fake_kfd PRIVATE olmem_sim_engine)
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
olmem_add_conformance(amdgpu NAME fallbacks
                      ENVIRONMENT ${environment} HSA_ENABLE_SDMA=0 FAKE_KFD_SVM=0 FAKE_KFD_PEERS=0)

olmem_add_test(amdgpu_backend SOURCES devices.c foreign.c guard.c memory.c signals.c transfers.c
               LIBRARIES fake_kfd hsa-runtime64::hsa-runtime64 LABELS amdgpu
               ENVIRONMENT ${environment} OLMEM_TEST_BACKEND=amdgpu)

olmem_add_test_library(fake_old_hsa SHARED amdgpu/old old_runtime.c)
set_target_properties(fake_old_hsa PROPERTIES OUTPUT_NAME hsa-runtime64 SOVERSION 1
                      C_VISIBILITY_PRESET default)

olmem_add_test(amdgpu_absent SOURCES absent.c LABELS amdgpu ENVIRONMENT ${environment})
add_dependencies(amdgpu_absent fake_kfd fake_old_hsa)
add_dependencies(conformance fake_kfd)
