find_library(LEVEL_ZERO_LOADER ze_loader)
find_path(OPENCL_INCLUDE_DIR CL/cl.h)
if(NOT TARGET olmem_plugin_level_zero OR NOT LEVEL_ZERO_LOADER OR NOT OPENCL_INCLUDE_DIR)
  olmem_skip("the Level Zero tests" "they need libze-dev and opencl-c-headers")
  return()
endif()

olmem_add_test_library(soft_ze SHARED level_zero driver/device.c driver/empty_tables.c driver/event.c
                       driver/ipc.c driver/list.c driver/memory.c driver/module.c driver/state.c
                       ${PROJECT_SOURCE_DIR}/plugins/level_zero/image.c)
target_include_directories(soft_ze SYSTEM PUBLIC ${LEVEL_ZERO_INCLUDE_DIR}
                           PRIVATE ${OPENCL_INCLUDE_DIR})
target_include_directories(soft_ze PRIVATE ${PROJECT_SOURCE_DIR}/plugins/level_zero)
target_link_libraries(soft_ze PRIVATE olmem_sim_engine)
# C23 lets the many parameters that a driver ignores go unnamed. The loader may unload a driver
# between its look at it and its use, and ours has threads.
set_target_properties(soft_ze PROPERTIES C_STANDARD 23)
target_link_options(soft_ze PRIVATE LINKER:-z,nodelete)
add_dependencies(conformance soft_ze)
add_subdirectory(kernels)

set(bare ZE_ENABLE_ALT_DRIVERS=$<TARGET_FILE:soft_ze>)
set(validated ${bare} ZE_ENABLE_VALIDATION_LAYER=1 ZE_ENABLE_PARAMETER_VALIDATION=1)
# What any test needs in its environment to see the software driver's two devices.
set_property(GLOBAL PROPERTY OLMEM_LEVEL_ZERO_TEST_ENVIRONMENT ${validated})

# These two run no kernels, so that the CPU faults on their device memory.
olmem_add_conformance(level_zero ENVIRONMENT ${validated} OLMEM_TEST_IMAGE=)
olmem_add_conformance(level_zero NAME misaligned
                      ENVIRONMENT ${validated} OLMEM_TEST_IMAGE= SOFT_ZE_IGNORE_ALIGNMENT=1
                                  SOFT_ZE_ISOLATED=1 SOFT_ZE_ONE_ENGINE=1 SOFT_ZE_FIXED_LIMITS=1)
if(OLMEM_SANITIZE)
  set(on_hardware NEOReadDebugKeys=1 DisableDeepBind=1)
endif()
olmem_add_conformance(level_zero NAME hardware HARDWARE ENVIRONMENT ${on_hardware})

# Both export the table functions. Were the driver first, the loader would call it and skip itself.
set(libraries ${LEVEL_ZERO_LOADER} soft_ze)
olmem_add_test(level_zero-driver NO_LIBOLMEM SOURCES strictness.c
               LIBRARIES ${libraries} LABELS level_zero ENVIRONMENT ${bare})

set(backend OLMEM_TEST_BACKEND=level_zero)
olmem_add_test(level_zero-backend SOURCES devices.c failures.c memory.c native.c queues.c setup.c
               LIBRARIES ${libraries} LABELS level_zero
               ENVIRONMENT ${backend} ${validated})
# With several drivers installed the loader wraps every handle, as it does here.
olmem_run_cases(level_zero-wrapped level_zero-backend level_zero
                "${backend};${bare};ZE_ENABLE_LOADER_INTERCEPT=1")

# It replaces the option that scripts/test sets and explains, and so repeats it.
set(vendor_leaks
    LSAN_OPTIONS=intercept_tls_get_addr=0:suppressions=${CMAKE_CURRENT_SOURCE_DIR}/lsan.supp)

# scripts/test installs a newer loader and Intel's OpenCL driver for CPUs beside the build trees.
find_path(LEVEL_ZERO_RECENT_DIR libze_loader.so.1 PATHS ${PROJECT_BINARY_DIR}/../level_zero/lib
          NO_DEFAULT_PATH)
if(LEVEL_ZERO_RECENT_DIR AND TARGET level_zero_images)
  set(recent ${validated} LD_LIBRARY_PATH=${LEVEL_ZERO_RECENT_DIR})
  olmem_run_cases(level_zero-backend-recent level_zero-backend level_zero "${backend};${recent}")

  set(with_kernels ${recent} SOFT_ZE_API_MINOR=14 ${vendor_leaks}
      SOFT_ZE_OPENCL=${LEVEL_ZERO_RECENT_DIR}/intel-ocl-cpu/libintelocl.so
      TSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/tsan.supp)
  set_property(GLOBAL PROPERTY OLMEM_LEVEL_ZERO_KERNEL_ENVIRONMENT ${with_kernels})
  olmem_add_conformance(level_zero NAME recent ENVIRONMENT ${with_kernels})
  olmem_add_test(level_zero-programs SOURCES programs.c setup.c LIBRARIES ${libraries}
                 LABELS level_zero ENVIRONMENT ${backend} ${with_kernels})
  add_dependencies(level_zero-programs level_zero_images)
else()
  olmem_skip("the tests on a recent Level Zero loader" "scripts/test setup installs all for them")
endif()

olmem_add_test(level_zero-absent SOURCES absent.c LABELS level_zero
               ENVIRONMENT ZE_ENABLE_ALT_DRIVERS=${CMAKE_CURRENT_BINARY_DIR}/no-such-driver.so)

find_file(LEVEL_ZERO_INTEL_DRIVER libze_intel_gpu.so.1 PATHS /usr/lib /usr/lib64
          PATH_SUFFIXES ${CMAKE_LIBRARY_ARCHITECTURE})
if(NOT LEVEL_ZERO_INTEL_DRIVER OR NOT TARGET level_zero_images)
  olmem_skip("the tests on Intel's driver" "they need intel-opencl-icd and clang-22")
  return()
endif()
# Its compiler gives C++'s delete a wrong size.
olmem_add_test(level_zero-intel SOURCES intel.c LABELS level_zero
               ENVIRONMENT ${backend} ZE_ENABLE_ALT_DRIVERS=${LEVEL_ZERO_INTEL_DRIVER}
                           ${vendor_leaks} ASAN_OPTIONS=new_delete_type_mismatch=0)
add_dependencies(level_zero-intel level_zero_images)
