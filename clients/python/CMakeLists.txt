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
add_library(olmem_python MODULE hooks.c torch.cpp)
olmem_strict(olmem_python)
target_link_libraries(olmem_python PRIVATE olmem Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(olmem_python PROPERTIES OUTPUT_NAME olmem-python CXX_STANDARD 17
                      CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
                      INSTALL_RPATH "${OLMEM_PYTHON_RPATH}"
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${package})
add_dependencies(olmem_python olmem_plugins)
install(TARGETS olmem_python LIBRARY DESTINATION ${OLMEM_PYTHON_DIR}/olmem)

foreach(file __init__.py _cupy.py _hooks.py _torch.py py.typed)
  configure_file(olmem/${file} ${PROJECT_BINARY_DIR}/${package}/${file} COPYONLY)
  install(FILES olmem/${file} DESTINATION ${OLMEM_PYTHON_DIR}/olmem)
endforeach()
