# What pkg-config and find_package read. Both find the prefix from their own place.

include(CMakePackageConfigHelpers)

install(EXPORT olmem FILE olmemConfig.cmake NAMESPACE olmem:: DESTINATION lib/cmake/olmem)
write_basic_package_version_file(olmemConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/olmemConfigVersion.cmake DESTINATION lib/cmake/olmem)

configure_file(cmake/olmem.pc.in olmem.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/olmem.pc DESTINATION lib/pkgconfig)

if(SKBUILD)
  install(FILES clients/python/_olmem_commands.py DESTINATION ${OLMEM_PYTHON_DIR})
endif()
if(NOT PROJECT_IS_TOP_LEVEL OR SKBUILD)
  return()
endif()

# `cpack -G DEB`. Only that package gets the file which shows the module to Debian's Python.
file(WRITE ${PROJECT_BINARY_DIR}/debian/olmem.pth "../../olmem/python\n")
install(FILES ${PROJECT_BINARY_DIR}/debian/olmem.pth DESTINATION lib/python3/dist-packages
        COMPONENT debian EXCLUDE_FROM_ALL)
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} olmem ALL /
                                 ${PROJECT_BINARY_DIR} olmem debian /)
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The olmem maintainers")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "It pools GPU memory for C, OpenMP, SYCL, CUDA Fortran, PyTorch and CuPy programs.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "python3, g++, flang-22, llvm-22")
# The interposer links a placeholder, in whose place `olmem run` puts the driver.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR}/clients/launcher)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
    GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_STRIP_FILES ON)
include(CPack)
