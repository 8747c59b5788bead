# A stand-in for one release's libLLVMOffload. It only forwards, so a process has one set of pools.
function(olmem_add_facade major)
  set(target olmem_llvm${major})
  add_library(${target} SHARED llvm${major}.c)
  olmem_strict(${target})
  target_include_directories(${target} PRIVATE ..)
  target_link_libraries(${target} PRIVATE olmem)
  olmem_export(${target} facade.map)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME LLVMOffload SUFFIX .so.${major}.1
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/olmem/compat
                        INSTALL_RPATH "$ORIGIN/../..")
  install(TARGETS ${target} LIBRARY DESTINATION lib/olmem/compat)
endfunction()

olmem_add_facade(22)
olmem_add_facade(23)

# lib/olmem is also laid out as an installation of LLVM 23, for clients that are built its way.
set(prefix ${PROJECT_BINARY_DIR}/lib/olmem)
set(header ${CMAKE_CURRENT_SOURCE_DIR}/../include/olmem/OffloadAPI.h)
configure_file(${header} ${prefix}/include/offload/OffloadAPI.h COPYONLY)

file(READ ${header} declarations)
string(REGEX MATCHALL "typedef enum ol_[a-z_]+ {[^}]*}" enums "${declarations}")
set(enum_printers "")
foreach(enum IN LISTS enums)
  string(REGEX MATCH "ol_[a-z_]+" type "${enum}")
  string(REGEX MATCHALL "OL_[A-Z0-9_]+" names "${enum}")
  list(FILTER names EXCLUDE REGEX "_(LAST|FORCE_UINT32)$")
  string(APPEND enum_printers
         "inline llvm::raw_ostream &operator<<(llvm::raw_ostream &Out, ${type} Value) {\n"
         "  switch (Value) {\n")
  foreach(name IN LISTS names)
    string(APPEND enum_printers "  case ${name}:\n    return Out << \"${name}\";\n")
  endforeach()
  string(APPEND enum_printers "  default:\n    return Out << \"unknown enumerator\";\n  }\n}\n\n")
endforeach()
configure_file(OffloadPrint.hpp.in ${prefix}/include/offload/OffloadPrint.hpp @ONLY)

# This folder is as deep as compat, so the facade finds libolmem from either. The name without a
# release stays out of compat, where it would reach clients of LLVM 22 too.
file(MAKE_DIRECTORY ${prefix}/lib)
foreach(name libLLVMOffload.so libLLVMOffload.so.23.1)
  file(CREATE_LINK ../compat/libLLVMOffload.so.23.1 ${prefix}/lib/${name} SYMBOLIC)
endforeach()
install(DIRECTORY ${prefix}/include ${prefix}/lib DESTINATION lib/olmem)
