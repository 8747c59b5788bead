/* Cases that drive the simulated device through its controls. */
#ifndef OLMEM_TEST_SIMULATOR_H
#define OLMEM_TEST_SIMULATOR_H

#include "support/blocks.h"
#include "support/devices.h"

#include <olmem/sim.h>

/* Set by sim_open and sim_init. */
extern const ol_sim_t *sim;

/* One case for each backing. The body sets what else it needs and then opens the library. */
#define BACKING_TEST(name)                                                                         \
  static void body_##name(void);                                                                   \
  TEST(name##_on_chunks) {                                                                         \
    choose_backing(true);                                                                          \
    body_##name();                                                                                 \
  }                                                                                                \
  TEST(name##_on_segments) {                                                                       \
    choose_backing(false);                                                                         \
    body_##name();                                                                                 \
  }                                                                                                \
  static void body_##name(void)

void choose_backing(bool virtual_memory);

/* fixture_open with the controls. When the case ends, the library must have given everything back
 * to the simulator, and must not have misused it or caused a fault. */
const struct fixture *sim_open(void);
void sim_close(void);
/* For a case that ends the library's life itself: olInit, and the first simulated device. */
ol_device_handle_t sim_init(void);
/* For a case that provokes faults or misuses. */
void expect_damage(void);

ol_sim_counts_t counts_of(const ol_sim_t *controls);
void assert_nothing_held(const ol_sim_t *controls);
void assert_no_damage(const ol_sim_t *controls);
void stop_failing(void);

/* A queue whose work runs only when stepped or waited for, and its stream. */
struct lazy_queue {
  ol_queue_handle_t queue;
  void *stream;
};
/* The fixture destroys it. */
struct lazy_queue new_lazy_queue(ol_device_handle_t device);
/* The caller destroys it. */
struct lazy_queue create_lazy_queue(ol_device_handle_t device);
void *new_lazy_stream(void);
bool is_busy(void *stream);
ol_queue_handle_t share_stream(ol_device_handle_t device, void *stream, bool is_borrowed);

/* Polls the statistics, which changes nothing, until a background thread has done its part. */
void await_reserved_at_most(ol_device_handle_t device, size_t bytes);

bool pieces_overlap(const ol_sim_location_t *a, const ol_sim_location_t *b);
/* Whether two ranges have a byte of physical memory in common. */
bool share_memory(const void *a, size_t a_size, const void *b, size_t b_size);

/* Single bytes spread over a block, so that large blocks are cheap to write and check. They lie at
 * multiples of a power of two, where those of an overlapping block would lie too. */
struct sample {
  char *first;
  size_t stride, count;
};
struct sample sample_of(void *block, size_t size);

#endif
