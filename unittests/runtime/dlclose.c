/* This program does not link the library, but opens it. */
#include "support/test.h"

#include <dlfcn.h>
#include <olmem/olmem.h>
#include <pthread.h>
#include <unistd.h>

static void *library;

#define CALL(name, ...) ((__typeof__(name) *)dlsym(library, #name))(__VA_ARGS__)

static bool keep_device(ol_device_handle_t device, void *last) {
  *(ol_device_handle_t *)last = device;
  return true;
}

static bool allocate_and_free(void) {
  ol_device_handle_t host = NULL;
  void *block;
  return !CALL(olIterateDevices, keep_device, (void *)&host) && host &&
         !CALL(olMemAlloc, host, OL_ALLOC_TYPE_HOST, 64, &block) && !CALL(olMemFree, block);
}

static pthread_barrier_t barrier;

static void *outlive_the_library(void *worked) {
  *(bool *)worked = allocate_and_free();
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
  return NULL;
}

TEST(threads_and_errors_outlive_a_dlclose) {
  for (int round = 0; round < 3; round++) {
    library = dlopen(test_build_path("lib/libolmem.so"), RTLD_NOW);
    assert_that(library, "%s", dlerror());
    assert_null(CALL(olInit, NULL));
    bool worked = false;
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    assert_int_equal(pthread_create(&thread, NULL, outlive_the_library, &worked), 0);
    pthread_barrier_wait(&barrier);
    ol_result_t error = CALL(olMemFree, NULL);
    assert_null(CALL(olShutDown, ));
    assert_int_equal(dlclose(library), 0);
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);
    pthread_barrier_destroy(&barrier);
    assert_true(worked);
    assert_string_equal(error->Details, "Address is null");
  }
}

TEST(plugins_are_found_after_a_relative_load_and_a_change_of_folder) {
  assert_int_equal(chdir(test_build_path("lib")), 0);
  library = dlopen("./libolmem.so", RTLD_NOW);
  assert_that(library, "%s", dlerror());
  assert_int_equal(chdir("/"), 0);
  assert_null(CALL(olInit, NULL));
  assert_true(allocate_and_free());
  assert_null(CALL(olShutDown, ));
}
