find_path(HSA_INCLUDE_DIR hsa/hsa_ext_amd.h PATHS /opt/rocm/include)
if(NOT HSA_INCLUDE_DIR)
  olmem_skip("the AMDGPU plugin" "no hsa/hsa_ext_amd.h (libhsa-runtime-dev)")
  return()
endif()
find_path(MSGPACK_INCLUDE_DIR msgpack.h)
find_library(MSGPACK_LIBRARY NAMES msgpack-c msgpackc)
if(NOT MSGPACK_INCLUDE_DIR OR NOT MSGPACK_LIBRARY)
  olmem_skip("the AMDGPU plugin" "no msgpack-c (libmsgpack-dev)")
  return()
endif()

olmem_add_plugin(amdgpu
  SOURCES copy.c devices.c engine.c fill.c image.c ipc.c launch.c memory.c metadata.c plugin.c
          pointers.c program.c queue.c runtime.c scheduler.c
  INCLUDES ${HSA_INCLUDE_DIR} ${MSGPACK_INCLUDE_DIR} LIBRARIES ${MSGPACK_LIBRARY})
# ROCm 5's hsa.h knows the byte order of x86 alone.
target_compile_definitions(olmem_plugin_amdgpu PRIVATE LITTLEENDIAN_CPU)
