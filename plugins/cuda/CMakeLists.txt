# Only the toolkit's headers are needed: the driver is opened at run time.
find_path(OLMEM_CUDA_INCLUDE_DIR cudaTypedefs.h
          HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT ENV CUDA_PATH ENV CUDA_HOME
          PATHS /usr/local/cuda /opt/cuda ENV CONDA_PREFIX
          PATH_SUFFIXES include targets/x86_64-linux/include targets/sbsa-linux/include
                        nvidia/cu13/include
          DOC "The folder with the CUDA Toolkit's cuda.h")
if(NOT OLMEM_CUDA_INCLUDE_DIR)
  olmem_skip("the cuda plugin" "cuda.h was not found; set CUDAToolkit_ROOT")
  return()
endif()
file(STRINGS ${OLMEM_CUDA_INCLUDE_DIR}/cuda.h version REGEX "^#define CUDA_VERSION ")
string(REGEX MATCH "[0-9]+" version "${version}")
if(version LESS 12000)
  olmem_skip("the cuda plugin" "${OLMEM_CUDA_INCLUDE_DIR}/cuda.h is older than CUDA 12.0")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
if(EXISTS ${OLMEM_CUDA_INCLUDE_DIR}/nvtx3/nvToolsExtMem.h)
  add_compile_definitions(OLM_CUDA_HAS_NVTX)
else()
  olmem_skip("annotations for compute-sanitizer" "the toolkit has no nvtx3/nvToolsExtMem.h")
  list(FILTER sources EXCLUDE REGEX "/watch\\.c$")
endif()
olmem_add_plugin(cuda SOURCES ${sources} INCLUDES ${OLMEM_CUDA_INCLUDE_DIR})
# As for libolmem: each call passes through small functions in several files.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND NOT OLMEM_SANITIZE)
  set_target_properties(olmem_plugin_cuda PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
endif()
