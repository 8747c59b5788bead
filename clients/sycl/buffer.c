#include "buffer.h"

#include <stdlib.h>

typedef struct copy {
  void *address; /* null until the device first uses the buffer */
  bool current;
} copy_t;

struct ur_mem_handle_t_ {
  olm_ur_object_t object;
  /* Constant. */
  ur_context_handle_t context;
  ur_mem_handle_t whole; /* itself, unless it is a sub-buffer */
  size_t offset, size;
  bool pinned; /* it has one copy, in host memory, for all devices */

  /* A sub-buffer has neither. */
  pthread_mutex_t lock; /* for the copies */
  copy_t copies[];      /* by the device's index */
};

/* ---- Life ---- */

static ol_result_t allocate(ur_mem_handle_t whole, ur_device_handle_t device, copy_t **copy) {
  *copy = &whole->copies[whole->pinned ? 0 : device->index];
  return (*copy)->address
             ? OL_SUCCESS
             : olMemAlloc(device->handle, whole->pinned ? OL_ALLOC_TYPE_HOST : OL_ALLOC_TYPE_DEVICE,
                          whole->size, &(*copy)->address);
}

/* For NVIDIA, specialization constants arrive so. */
static ol_result_t initialize(ur_mem_handle_t buffer, const void *contents) {
  copy_t *copy;
  ol_result_t error = allocate(buffer, buffer->context->devices[0], &copy);
  copy->current = true;
  return error ? error
               : olMemcpy(NULL, copy->address, olm_ur_host, contents, olm_ur_host, buffer->size);
}

/* DPC++ lends host memory only to devices that say they share it. */
ur_result_t urMemBufferCreate(ur_context_handle_t context, ur_mem_flags_t flags, size_t size,
                              const ur_buffer_properties_t *properties, ur_mem_handle_t *made) {
  if (flags & UR_MEM_FLAG_USE_HOST_POINTER)
    return UR_RESULT_ERROR_UNSUPPORTED_FEATURE;
  ur_mem_handle_t buffer =
      olm_ur_object_create(sizeof *buffer + context->platform->device_count * sizeof(copy_t));
  if (!buffer)
    return UR_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  urContextRetain(context);
  buffer->context = context;
  buffer->whole = buffer;
  buffer->size = size;
  buffer->pinned = flags & UR_MEM_FLAG_ALLOC_HOST_POINTER;
  pthread_mutex_init(&buffer->lock, NULL);
  ol_result_t error = flags & UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER
                          ? initialize(buffer, properties->pHost)
                          : OL_SUCCESS;
  if (error)
    urMemRelease(buffer);
  else
    *made = buffer;
  return olm_ur_check(error);
}

ur_result_t urMemBufferPartition(ur_mem_handle_t parent, ur_mem_flags_t, ur_buffer_create_type_t,
                                 const ur_buffer_region_t *region, ur_mem_handle_t *made) {
  if (region->origin > parent->size || region->size > parent->size - region->origin)
    return UR_RESULT_ERROR_INVALID_BUFFER_SIZE;
  ur_mem_handle_t buffer = olm_ur_object_create(sizeof *buffer);
  if (!buffer)
    return UR_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  urMemRetain(parent->whole);
  buffer->context = parent->context;
  buffer->whole = parent->whole;
  buffer->offset = parent->offset + region->origin;
  buffer->size = region->size;
  *made = buffer;
  return UR_RESULT_SUCCESS;
}

ur_result_t urMemRetain(ur_mem_handle_t buffer) {
  return olm_ur_retain(&buffer->object);
}

ur_result_t urMemRelease(ur_mem_handle_t buffer) {
  if (!olm_ur_release(&buffer->object))
    return UR_RESULT_SUCCESS;
  if (buffer->whole != buffer) {
    urMemRelease(buffer->whole);
  } else {
    for (uint32_t i = 0; i < buffer->context->platform->device_count; i++)
      if (buffer->copies[i].address)
        olMemFree(buffer->copies[i].address);
    pthread_mutex_destroy(&buffer->lock);
    urContextRelease(buffer->context);
  }
  free(buffer);
  return UR_RESULT_SUCCESS;
}

ur_result_t urMemGetInfo(ur_mem_handle_t buffer, ur_mem_info_t name, size_t capacity, void *value,
                         size_t *size) {
  olm_ur_query_t query = {capacity, value, size};
  switch (name) {
  case UR_MEM_INFO_SIZE:
    return OLM_UR_ANSWER(query, size_t, buffer->size);
  case UR_MEM_INFO_CONTEXT:
    return OLM_UR_ANSWER(query, ur_context_handle_t, buffer->context);
  case UR_MEM_INFO_REFERENCE_COUNT:
    return OLM_UR_ANSWER(query, uint32_t, buffer->object.references);
  default:
    return UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
  }
}

/* ---- Moving between devices ---- */

/* The lane already waits for the last writer. The caller waits for the copy, because other readers
 * on this device will not depend on this command. */
static ol_result_t update(ur_mem_handle_t whole, copy_t *stale, ol_queue_handle_t lane) {
  for (uint32_t i = 0; i < whole->context->platform->device_count; i++) {
    if (!whole->copies[i].current)
      continue;
    ol_result_t error = olMemcpy(lane, stale->address, olm_ur_host, whole->copies[i].address,
                                 olm_ur_host, whole->size);
    return error ? error : olSyncQueue(lane);
  }
  return OL_SUCCESS;
}

ur_result_t olm_ur_buffer_acquire(ur_mem_handle_t buffer, const olm_ur_command_t *command,
                                  bool writes, char **address) {
  ur_mem_handle_t whole = buffer->whole;
  ur_device_handle_t device = command->request.queue->device;
  copy_t *copy;
  pthread_mutex_lock(&whole->lock);
  ol_result_t error = allocate(whole, device, &copy);
  if (!error && !copy->current)
    error = update(whole, copy, command->lane);
  if (!error) {
    for (uint32_t i = 0; writes && i < device->platform->device_count; i++)
      whole->copies[i].current = false;
    copy->current = true;
    *address = (char *)copy->address + buffer->offset;
  }
  pthread_mutex_unlock(&whole->lock);
  return olm_ur_check(error);
}

/* ---- Copies ---- */

/* One side of a copy: a box in a buffer, or else in host memory. A pitch of 0 means no gaps. */
typedef struct side {
  ur_mem_handle_t buffer;
  const void *host;
  ur_rect_offset_t origin;
  size_t row_pitch, slice_pitch;
} side_t;

static ur_result_t locate(const olm_ur_command_t *command, side_t *side, ur_rect_region_t box,
                          bool writes, char **address) {
  *address = (char *)side->host;
  ur_result_t result = side->buffer ? olm_ur_buffer_acquire(side->buffer, command, writes, address)
                                    : UR_RESULT_SUCCESS;
  if (side->row_pitch == 0)
    side->row_pitch = box.width;
  if (side->slice_pitch == 0)
    side->slice_pitch = side->row_pitch * box.height;
  if (!result)
    *address +=
        side->origin.x + side->origin.y * side->row_pitch + side->origin.z * side->slice_pitch;
  return result;
}

static ur_result_t copy_box(olm_ur_request_t request, side_t to, side_t from,
                            ur_rect_region_t box) {
  olm_ur_command_t command;
  char *target = NULL, *source = NULL;
  ur_result_t result = olm_ur_begin(&command, request);
  if (!result)
    result = locate(&command, &from, box, false, &source);
  if (!result)
    result = locate(&command, &to, box, true, &target);
  for (size_t z = 0; !result && box.width > 0 && box.height > 0 && z < box.depth; z++)
    result = olm_ur_check(olMemcpy2D(command.lane, target + z * to.slice_pitch, to.row_pitch,
                                     olm_ur_host, source + z * from.slice_pitch, from.row_pitch,
                                     olm_ur_host, box.width, box.height));
  return olm_ur_end(&command, result);
}

/* For the functions below, whose parameters have these names. */
#define REQUEST(type, blocking)                                                                    \
  ((olm_ur_request_t){queue, UR_COMMAND_MEM_##type, wait_count, waits, event, blocking})

ur_result_t urEnqueueMemBufferRead(ur_queue_handle_t queue, ur_mem_handle_t buffer, bool blocking,
                                   size_t offset, size_t size, void *to, uint32_t wait_count,
                                   const ur_event_handle_t *waits, ur_event_handle_t *event) {
  return copy_box(REQUEST(BUFFER_READ, blocking), (side_t){.host = to},
                  (side_t){buffer, .origin.x = offset}, (ur_rect_region_t){size, 1, 1});
}

ur_result_t urEnqueueMemBufferWrite(ur_queue_handle_t queue, ur_mem_handle_t buffer, bool blocking,
                                    size_t offset, size_t size, const void *from,
                                    uint32_t wait_count, const ur_event_handle_t *waits,
                                    ur_event_handle_t *event) {
  return copy_box(REQUEST(BUFFER_WRITE, blocking), (side_t){buffer, .origin.x = offset},
                  (side_t){.host = from}, (ur_rect_region_t){size, 1, 1});
}

ur_result_t urEnqueueMemBufferCopy(ur_queue_handle_t queue, ur_mem_handle_t from,
                                   ur_mem_handle_t to, size_t from_offset, size_t to_offset,
                                   size_t size, uint32_t wait_count, const ur_event_handle_t *waits,
                                   ur_event_handle_t *event) {
  return copy_box(REQUEST(BUFFER_COPY, false), (side_t){to, .origin.x = to_offset},
                  (side_t){from, .origin.x = from_offset}, (ur_rect_region_t){size, 1, 1});
}

ur_result_t urEnqueueMemBufferReadRect(ur_queue_handle_t queue, ur_mem_handle_t buffer,
                                       bool blocking, ur_rect_offset_t origin,
                                       ur_rect_offset_t host_origin, ur_rect_region_t box,
                                       size_t row_pitch, size_t slice_pitch, size_t host_row_pitch,
                                       size_t host_slice_pitch, void *to, uint32_t wait_count,
                                       const ur_event_handle_t *waits, ur_event_handle_t *event) {
  return copy_box(REQUEST(BUFFER_READ_RECT, blocking),
                  (side_t){NULL, to, host_origin, host_row_pitch, host_slice_pitch},
                  (side_t){buffer, NULL, origin, row_pitch, slice_pitch}, box);
}

ur_result_t urEnqueueMemBufferWriteRect(ur_queue_handle_t queue, ur_mem_handle_t buffer,
                                        bool blocking, ur_rect_offset_t origin,
                                        ur_rect_offset_t host_origin, ur_rect_region_t box,
                                        size_t row_pitch, size_t slice_pitch, size_t host_row_pitch,
                                        size_t host_slice_pitch, void *from, uint32_t wait_count,
                                        const ur_event_handle_t *waits, ur_event_handle_t *event) {
  return copy_box(REQUEST(BUFFER_WRITE_RECT, blocking),
                  (side_t){buffer, NULL, origin, row_pitch, slice_pitch},
                  (side_t){NULL, from, host_origin, host_row_pitch, host_slice_pitch}, box);
}

ur_result_t urEnqueueMemBufferCopyRect(ur_queue_handle_t queue, ur_mem_handle_t from,
                                       ur_mem_handle_t to, ur_rect_offset_t from_origin,
                                       ur_rect_offset_t to_origin, ur_rect_region_t box,
                                       size_t from_row_pitch, size_t from_slice_pitch,
                                       size_t to_row_pitch, size_t to_slice_pitch,
                                       uint32_t wait_count, const ur_event_handle_t *waits,
                                       ur_event_handle_t *event) {
  return copy_box(REQUEST(BUFFER_COPY_RECT, false),
                  (side_t){to, NULL, to_origin, to_row_pitch, to_slice_pitch},
                  (side_t){from, NULL, from_origin, from_row_pitch, from_slice_pitch}, box);
}

/* ---- Fills and maps ---- */

ur_result_t urEnqueueMemBufferFill(ur_queue_handle_t queue, ur_mem_handle_t buffer,
                                   const void *pattern, size_t pattern_size, size_t offset,
                                   size_t size, uint32_t wait_count, const ur_event_handle_t *waits,
                                   ur_event_handle_t *event) {
  olm_ur_command_t command;
  char *address = NULL;
  ur_result_t result = olm_ur_begin(&command, REQUEST(BUFFER_FILL, false));
  if (!result)
    result = olm_ur_buffer_acquire(buffer, &command, true, &address);
  if (!result && size > 0)
    result = olm_ur_check(olMemFill(command.lane, address + offset, pattern_size, pattern, size));
  return olm_ur_end(&command, result);
}

/* DPC++ maps only what is in host memory, so there is nothing to copy. */
ur_result_t urEnqueueMemBufferMap(ur_queue_handle_t queue, ur_mem_handle_t buffer, bool blocking,
                                  ur_map_flags_t, size_t offset, size_t, uint32_t wait_count,
                                  const ur_event_handle_t *waits, ur_event_handle_t *event,
                                  void **mapped) {
  if (!buffer->whole->pinned)
    return UR_RESULT_ERROR_UNSUPPORTED_FEATURE;
  olm_ur_command_t command;
  char *address = NULL;
  ur_result_t result = olm_ur_begin(&command, REQUEST(BUFFER_MAP, blocking));
  if (!result)
    result = olm_ur_buffer_acquire(buffer, &command, true, &address);
  if (!result)
    *mapped = address + offset;
  return olm_ur_end(&command, result);
}

ur_result_t urEnqueueMemUnmap(ur_queue_handle_t queue, ur_mem_handle_t, void *, uint32_t wait_count,
                              const ur_event_handle_t *waits, ur_event_handle_t *event) {
  olm_ur_command_t command;
  return olm_ur_end(&command, olm_ur_begin(&command, REQUEST(UNMAP, false)));
}
