#include "busy.h"

struct rig rig_for(const struct fixture *f, ol_device_handle_t device) {
  return (struct rig){device, must_load(device, suite_image(f))};
}

void raise_flag(void *flag) {
  __atomic_store_n((uint32_t *)flag, 1, __ATOMIC_RELEASE);
}

uint32_t *occupy(struct rig rig, ol_queue_handle_t queue) {
  uint32_t *flag = new_output(rig.device, sizeof *flag);
  test_defer(raise_flag, flag);
  assert_ok(launch_words(queue, rig.device, kernel_of(rig.program, "await_flag"), 1,
                         (void *[]){(void *)&flag}));
  return flag;
}

void take_turn(struct rig rig, ol_queue_handle_t queue, uint32_t *count, uint32_t turn) {
  assert_ok(olLaunchKernel(queue, rig.device, kernel_of(rig.program, "take_turn"), &one_work_item,
                           NULL, 2, (void *[]){(void *)&count, &turn},
                           (size_t[]){sizeof count, sizeof turn}));
}

void follow(ol_queue_handle_t queue, ol_queue_handle_t other) {
  ol_event_handle_t event = NULL;
  assert_ok(olCreateEvent(other, OL_EVENT_FLAGS_NONE, &event));
  assert_ok(olWaitEvents(queue, &event, 1));
  assert_ok(olDestroyEvent(event));
}

bool is_idle(ol_queue_handle_t queue) {
  bool idle = false;
  assert_ok(olQueryQueue(queue, &idle));
  return idle;
}
