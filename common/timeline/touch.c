#include "timeline/touch.h"

#include "base/error.h"
#include "base/system.h"
#include "timeline/table.h"

/* A thread that captures in a loop shows itself well within this. */
enum { PROBE_MILLISECONDS = 3 };

/* Sequentially consistent. */
typedef struct captures {
  _Atomic uint32_t under_way; /* by the caller's notices */
  atomic_bool announced;      /* for all of the device's streams */
  atomic_bool unannounced;    /* one has been seen that came without notice */
} captures_t;

static captures_t by_device[OLM_MAX_DEVICES];

static _Atomic uint64_t last_thread_number;
/* Unlike a pthread_t it is never reused. 0 until the thread has named a queue. */
static __attribute__((tls_model("initial-exec"))) _Thread_local uint64_t thread_number;

static const ol_error_struct_t may_be_gone = {OL_ERRC_UNSUPPORTED,
                                              "a borrowed stream has work that no event covers"};
static const ol_error_struct_t is_capturing = {OL_ERRC_UNSUPPORTED,
                                               "a queue's stream is capturing a graph"};
static const ol_error_struct_t is_not_ours = {
    OL_ERRC_UNSUPPORTED, "another thread may be using a queue's stream: call from the thread that "
                         "last used that queue, or call olAnnounceCaptures"};

static captures_t *captures_of(const olm_timeline_t *timeline) {
  return &by_device[olm_timeline_device(timeline)->index];
}

void olm_touch_note_caller(olm_timeline_t *timeline) {
  if (OLM_UNLIKELY(!thread_number))
    thread_number = ++last_thread_number;
  if (OLM_LOAD_RELAXED(timeline->last_caller) != thread_number)
    OLM_STORE_RELAXED(timeline->last_caller, thread_number);
}

bool olm_timeline_capturing(olm_timeline_t *timeline) {
  const olm_device_t *device = olm_timeline_device(timeline);
  if (!(OLM_LOAD_ACQUIRE(timeline->duties) & OLM_DUTY_CHECK_CAPTURE) ||
      !device->ops->IsCapturing(device->handle, timeline->stream))
    return false;
  OLM_STORE_RELAXED(timeline->seen_capturing, true);
  if (!olm_captures_under_way(device))
    captures_of(timeline)->unannounced = true;
  return true;
}

static bool is_announced(const olm_timeline_t *timeline) {
  return timeline->announced || captures_of(timeline)->announced;
}

void olm_touch_update(olm_timeline_t *timeline) {
  OLM_ASSERT_HELD(&timeline->lock);
  bool shared = olm_timeline_is(timeline, OLM_TIMELINE_EXPOSED) ||
                olm_timeline_is(timeline, OLM_TIMELINE_BORROWED);
  bool may_capture = shared && olm_timeline_device(timeline)->ops->IsCapturing &&
                     (!is_announced(timeline) || captures_of(timeline)->under_way > 0);
  unsigned others = OLM_LOAD_RELAXED(timeline->duties) & ~(unsigned)OLM_DUTY_CHECK_CAPTURE;
  OLM_STORE_RELEASE(timeline->duties, others | (may_capture ? OLM_DUTY_CHECK_CAPTURE : 0));
}

bool olm_touch_is_alive(const olm_timeline_t *timeline) {
  return OLM_LOAD_RELAXED(timeline->queue) &&
         (!olm_timeline_is(timeline, OLM_TIMELINE_BORROWED) || timeline->is_default);
}

/* Asking whether a stream is capturing is safe from any thread. */
static void probe(olm_timeline_t *timeline) {
  int64_t deadline = olm_milliseconds_now() + PROBE_MILLISECONDS;
  for (unsigned round = 0; !timeline->probed; olm_poll_pause(&round))
    timeline->probed = olm_timeline_capturing(timeline) || olm_milliseconds_now() >= deadline;
}

/* For a stream that is alive, in a call that does not name it. */
static bool is_ours(olm_timeline_t *timeline, olm_touch_t touch) {
  if (olm_timeline_is(timeline, OLM_TIMELINE_PRIVATE))
    return true;
  if (thread_number && OLM_LOAD_RELAXED(timeline->last_caller) == thread_number)
    return true;
  if (olm_timeline_device(timeline)->info.Flags & OL_PLUGIN_DEVICE_PRIVATE_STREAMS)
    return touch == OLM_TOUCH_URGENT;
  if (!(OLM_LOAD_RELAXED(timeline->duties) & OLM_DUTY_CHECK_CAPTURE))
    return true;
  if (is_announced(timeline))
    return false;
  if (timeline->is_default)
    return true;
  if (touch == OLM_TOUCH_URGENT)
    probe(timeline);
  return touch == OLM_TOUCH_URGENT && !OLM_LOAD_RELAXED(timeline->seen_capturing);
}

static ol_result_t refusal_of(olm_timeline_t *timeline, olm_touch_t touch) {
  bool named = touch == OLM_TOUCH_NAMED && OLM_LOAD_RELAXED(timeline->queue) && !timeline->is_gone;
  if (!named && !olm_touch_is_alive(timeline))
    return &may_be_gone;
  if (olm_timeline_capturing(timeline))
    return &is_capturing;
  return named || is_ours(timeline, touch) ? OL_SUCCESS : &is_not_ours;
}

ol_result_t olm_touch_ask(olm_timeline_t *timeline, olm_touch_t touch) {
  OLM_ASSERT_HELD(&timeline->lock);
  if (touch == OLM_TOUCH_NONE)
    return &is_not_ours;
  ol_result_t refusal = refusal_of(timeline, touch);
  unsigned others = OLM_LOAD_RELAXED(timeline->duties) & ~(unsigned)OLM_DUTY_RECORD_FENCE;
  OLM_STORE_RELEASE(timeline->duties, others | (refusal ? OLM_DUTY_RECORD_FENCE : 0));
  return refusal;
}

static void update(olm_timeline_t *timeline, void *unused) {
  (void)unused;
  olm_touch_update(timeline);
}

void olm_captures_announce(const olm_device_t *device, olm_timeline_t *timeline) {
  if (!timeline) {
    by_device[device->index].announced = true;
    olm_table_visit_shared(device, update, NULL);
    return;
  }
  olm_mutex_lock(&timeline->lock);
  timeline->announced = true;
  olm_touch_update(timeline);
  olm_mutex_unlock(&timeline->lock);
}

/* Taking each timeline's lock also waits for whoever is touching its stream now. */
void olm_captures_begin(const olm_device_t *device) {
  by_device[device->index].under_way++;
  olm_table_visit_shared(device, update, NULL);
}

ol_result_t olm_captures_end(const olm_device_t *device) {
  _Atomic uint32_t *under_way = &by_device[device->index].under_way;
  uint32_t count = *under_way;
  do {
    if (count == 0)
      return olm_error(OL_ERRC_INVALID_ARGUMENT, "no olNotifyCaptureBegin is open on this device");
  } while (!atomic_compare_exchange_weak(under_way, &count, count - 1));
  olm_table_visit_shared(device, update, NULL);
  return OL_SUCCESS;
}

bool olm_captures_announced(const olm_device_t *device) {
  return by_device[device->index].announced;
}

bool olm_captures_ruled_out(const olm_device_t *device) {
  return olm_captures_announced(device) && !olm_captures_under_way(device);
}

bool olm_captures_under_way(const olm_device_t *device) {
  return by_device[device->index].under_way > 0;
}

bool olm_captures_unannounced(const olm_device_t *device) {
  return by_device[device->index].unannounced && !by_device[device->index].announced;
}

bool olm_captures_allow_sync(const olm_device_t *device) {
  return !olm_captures_under_way(device) && !olm_captures_unannounced(device);
}

void olm_touch_shut_down(void) {
  for (captures_t *captures = by_device; captures < by_device + olm_device_count; captures++) {
    captures->under_way = 0;
    captures->announced = captures->unannounced = false;
  }
}
