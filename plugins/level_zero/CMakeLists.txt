# Only the headers are needed to build. The loader is opened at run time.
find_path(LEVEL_ZERO_INCLUDE_DIR level_zero/ze_api.h)
if(NOT LEVEL_ZERO_INCLUDE_DIR)
  olmem_skip("the Level Zero plugin" "level_zero/ze_api.h was not found (libze-dev)")
  return()
endif()

olmem_add_plugin(level_zero
  SOURCES command.c device.c driver.c event.c image.c ipc.c kernel.c memory.c plugin.c program.c
          queue.c spirv.c
  INCLUDES ${LEVEL_ZERO_INCLUDE_DIR})
