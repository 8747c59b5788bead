find_path(HSA_INCLUDE_DIR hsa/hsa_ext_amd.h PATHS /opt/rocm/include)
if(NOT HSA_INCLUDE_DIR)
  olmem_skip("the AMDGPU plugin" "no hsa/hsa_ext_amd.h (libhsa-runtime-dev)")
  return()
endif()

olmem_add_plugin(amdgpu SOURCES copy.c devices.c fill.c ipc.c memory.c plugin.c pointers.c runtime.c
                 INCLUDES ${HSA_INCLUDE_DIR})
