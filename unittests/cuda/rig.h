/* What a CUDA program that uses olmem has of its own: the driver, streams and kernels. */
#ifndef OLMEM_TEST_CUDA_RIG_H
#define OLMEM_TEST_CUDA_RIG_H

#include "driver.h"
#include "standin/control.h"
#include "support/fixture.h"

/* The entries that the tests need besides those of `cu`. */
#define RIG_ENTRIES(X)                                                                             \
  X(CtxSetCurrent, "", 4000)                                                                       \
  X(DevicePrimaryCtxGetState, "", 7000)                                                            \
  X(StreamBeginCapture, "_v2", 10010)                                                              \
  X(StreamEndCapture, "", 10000)                                                                   \
  X(GraphInstantiateWithFlags, "", 11040)                                                          \
  X(GraphLaunch, "", 10000)                                                                        \
  X(GraphExecDestroy, "", 10000)                                                                   \
  X(GraphDestroy, "", 10000)

extern struct more_entries {
#define RIG_DECLARE_ENTRY(name, suffix, version) PFN_cu##name##_v##version name;
  RIG_ENTRIES(RIG_DECLARE_ENTRY)
} cu_more;

/* Null on a real driver. */
extern const standin_control_t *standin;

#define assert_cuda(call) assert_int_equal(call, CUDA_SUCCESS)

/* Fills in the above, and wakes no device. */
void open_driver(void);
/* Opens the fixture and the driver, and makes the device's primary context current. */
const struct fixture *rig_open(void);

#define CUDA_TEST(name)                                                                            \
  static void body_##name(const struct fixture *f);                                                \
  static void case_##name(void) {                                                                  \
    body_##name(rig_open());                                                                       \
  }                                                                                                \
  TEST_WITH(name, .run = case_##name, .obstacle = fixture_obstacle)                                \
  static void body_##name(__attribute__((unused)) const struct fixture *f)

CUstream create_stream(unsigned flags);
/* These two last until the case ends. */
CUstream new_stream(void);
ol_queue_handle_t wrap(CUstream stream);

ol_queue_handle_t borrow(CUstream stream);
void *alloc_on(ol_queue_handle_t queue, size_t size);

/* A kernel that runs until it is stopped, but for some seconds at most. */
void spin(CUstream stream);
void stop_spinning(void);
void spin_for(CUstream stream, uint64_t microseconds);
/* Fails if something has waited for the stream's kernel. */
#define assert_spinning(stream) assert_int_equal(cu.StreamQuery(stream), CUDA_ERROR_NOT_READY)

/* Kernels that write a sequence of words from `seed` on, and that look for it. */
void stamp(CUstream stream, void *block, size_t size, uint32_t seed);
void check(CUstream stream, void *block, size_t size, uint32_t seed);
/* Stops the spinning, waits for the device, and fails if any check did. */
void settle(void);

#endif
