# A parent project wants the library, and must not have a language enabled behind its back.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  olmem_skip("the Python module" "no C++ compiler was found")
  return()
endif()
enable_language(CXX)

set(package lib/olmem/python/olmem)

# Only the module calls these hooks, so they live in its folder and are no public interface.
add_library(olmem_python MODULE cupy.c hooks.c pluggable.cpp)
olmem_strict(olmem_python)
target_link_libraries(olmem_python PRIVATE olmem Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(olmem_python PROPERTIES OUTPUT_NAME olmem-python CXX_STANDARD 17
                      CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
                      INSTALL_RPATH "${OLMEM_PYTHON_RPATH}"
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${package})
add_dependencies(olmem_python olmem_plugins)
install(TARGETS olmem_python LIBRARY DESTINATION ${OLMEM_PYTHON_DIR}/olmem)

# Puts files in a folder beside or inside the package.
function(add_to_package folder)
  foreach(file IN LISTS ARGN)
    cmake_path(GET file FILENAME name)
    configure_file(${file} ${PROJECT_BINARY_DIR}/lib/olmem/python/${folder}/${name} COPYONLY)
  endforeach()
  install(FILES ${ARGN} DESTINATION ${OLMEM_PYTHON_DIR}/${folder})
endfunction()

file(GLOB modules CONFIGURE_DEPENDS olmem/*.py olmem/py.typed)
add_to_package(olmem ${modules})

# PyTorch's allocator is compiled where it is used, for the release that is there.
set(headers ${PROJECT_SOURCE_DIR}/api/include/olmem)
file(GLOB sources CONFIGURE_DEPENDS torch/*)
add_to_package(olmem/src hooks.h ${sources})
add_to_package(olmem/src/olmem ${headers}/olmem.h ${headers}/OffloadAPI.h)

# The entry point by which PyTorch finds the module. A wheel has it from pyproject.toml.
if(NOT SKBUILD)
  file(CONFIGURE OUTPUT METADATA @ONLY
       CONTENT "Metadata-Version: 2.1\nName: olmem\nVersion: @PROJECT_VERSION@\n")
  add_to_package(olmem-${PROJECT_VERSION}.dist-info entry_points.txt
                 ${CMAKE_CURRENT_BINARY_DIR}/METADATA)
endif()
