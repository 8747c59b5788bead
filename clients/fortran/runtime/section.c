#include "section.h"

#include "blocks.h"
#include "streams.h"

#include <stdlib.h>

static const ol_error_struct_t no_buffer = {OL_ERRC_OUT_OF_RESOURCES,
                                            "no host memory is left to stage an assignment in"};

olm_section_t olm_section_of(const CFI_cdesc_t *array, olm_side_t side) {
  olm_section_t section = {.first = olm_place_of(array->base_addr, side),
                           .element = olm_element_of(array),
                           .rank = array->rank};
  for (int d = 0; d < section.rank; d++) {
    section.extent[d] = array->dim[d].extent > 0 ? (size_t)array->dim[d].extent : 0;
    section.stride[d] = array->dim[d].sm;
  }
  return section;
}

static size_t count_elements(const olm_section_t *section) {
  size_t count = 1;
  for (int d = 0; d < section->rank; d++)
    count *= section->extent[d];
  return count;
}

/* From the first element of a dimension to its last. */
static ptrdiff_t reach(const olm_section_t *section, int d) {
  return (ptrdiff_t)(section->extent[d] - 1) * section->stride[d];
}

/* Where the element that comes `index`th in Fortran's order is. */
static char *element_at(const olm_section_t *section, size_t index) {
  char *address = section->first.address;
  for (int d = 0; d < section->rank; d++) {
    address += (ptrdiff_t)(index % section->extent[d]) * section->stride[d];
    index /= section->extent[d];
  }
  return address;
}

static void drop_dimension(olm_section_t *section, int d) {
  section->rank--;
  for (; d < section->rank; d++) {
    section->extent[d] = section->extent[d + 1];
    section->stride[d] = section->stride[d + 1];
  }
}

/* Two sections of one shape and direction, as equal rectangles: `height` rows, each an element of
 * the sections, which now have one element for each rectangle. */
typedef struct plan {
  olm_section_t to, from;
  size_t to_pitch, from_pitch;
  size_t height;
} plan_t;

static bool continues(const olm_section_t *section, int d) {
  ptrdiff_t below = d == 0 ? (ptrdiff_t)section->element.size
                           : section->stride[d - 1] * (ptrdiff_t)section->extent[d - 1];
  return section->extent[d] == 1 || section->stride[d] == below;
}

static void merge_down(olm_section_t *section, int d) {
  *(d == 0 ? &section->element.size : &section->extent[d - 1]) *= section->extent[d];
  drop_dimension(section, d);
}

static olm_section_t ascending(olm_section_t section) {
  for (int d = 0; d < section.rank; d++) {
    if (section.stride[d] < 0) {
      section.first.address += reach(&section, d);
      section.stride[d] = -section.stride[d];
    }
  }
  return section;
}

static plan_t make_plan(const olm_section_t *to, const olm_section_t *from) {
  plan_t plan = {.to = ascending(*to), .from = ascending(*from), .height = 1};
  for (int d = 0; d < plan.to.rank;) {
    if (continues(&plan.to, d) && continues(&plan.from, d)) {
      merge_down(&plan.to, d);
      merge_down(&plan.from, d);
    } else {
      d++;
    }
  }
  plan.to_pitch = plan.from_pitch = plan.to.element.size;

  /* The longest dimension becomes the rows, which leaves the fewest rectangles. */
  int longest = 0;
  for (int d = 1; d < plan.to.rank; d++) {
    if (plan.to.extent[d] > plan.to.extent[longest])
      longest = d;
  }
  if (plan.to.rank > 0) {
    plan.height = plan.to.extent[longest];
    plan.to_pitch = (size_t)plan.to.stride[longest];
    plan.from_pitch = (size_t)plan.from.stride[longest];
    drop_dimension(&plan.to, longest);
    drop_dimension(&plan.from, longest);
  }
  return plan;
}

static ol_result_t copy_directly(const olm_section_t *to, const olm_section_t *from) {
  plan_t plan = make_plan(to, from);
  ol_result_t error = OL_SUCCESS;
  for (size_t i = 0, count = count_elements(&plan.to); !error && i < count; i++)
    error = olMemcpy2D(NULL, element_at(&plan.to, i), plan.to_pitch, olm_place_handle(to->first),
                       element_at(&plan.from, i), plan.from_pitch, olm_place_handle(from->first),
                       plan.to.element.size, plan.height);
  return error;
}

static ol_result_t fill(const olm_section_t *to, const void *element) {
  /* Only a queue can tell olmem which device another allocator's memory is on. */
  bool is_foreign = to->first.device >= 0 && !olm_block_base(to->first.address);
  ol_queue_handle_t queue = NULL;
  ol_result_t error = is_foreign ? olm_default_queue(to->first.device, &queue) : OL_SUCCESS;
  plan_t plan = make_plan(to, to);
  for (size_t i = 0, count = count_elements(&plan.to); !error && i < count; i++)
    error = olMemFill2D(queue, element_at(&plan.to, i), plan.to_pitch, to->element.size, element,
                        plan.to.element.size, plan.height);
  return error || !queue ? error : olSyncQueue(queue);
}

/* A packed section in `buffer` with the shape of `model`, that runs the same way in each dimension.
 */
static olm_section_t mirror(const olm_section_t *model, char *buffer) {
  olm_section_t packed = *model;
  packed.first = olm_host_place(buffer);
  ptrdiff_t stride = (ptrdiff_t)model->element.size;
  for (int d = 0; d < packed.rank; d++) {
    packed.stride[d] = model->stride[d] < 0 ? -stride : stride;
    if (model->stride[d] < 0)
      packed.first.address -= reach(&packed, d);
    stride *= (ptrdiff_t)model->extent[d];
  }
  return packed;
}

/* Through the host, for what no copy engine does: reversal, overlap and conversion. A
 * scalar comes this way too, to become the pattern of a fill. */
static ol_result_t assign_staged(const olm_section_t *to, const olm_section_t *from) {
  size_t count = count_elements(from);
  char *buffer = calloc(count, from->element.size + to->element.size);
  if (!buffer)
    return &no_buffer;
  olm_section_t element = {.element = to->element};
  olm_section_t fetched = mirror(from, buffer);
  olm_section_t result = mirror(from->rank ? to : &element, buffer + count * from->element.size);
  ol_result_t error = from->element.size ? copy_directly(&fetched, from) : OL_SUCCESS;
  if (!error) {
    for (size_t i = 0; i < count; i++)
      olm_element_convert(to->element, element_at(&result, i), from->element,
                          element_at(&fetched, i));
    error = from->rank ? copy_directly(to, &result) : fill(to, result.first.address);
  }
  free(buffer);
  return error;
}

static uintptr_t lowest_byte(const olm_section_t *section) {
  return (uintptr_t)ascending(*section).first.address;
}

static uintptr_t end_byte(const olm_section_t *section) {
  olm_section_t upward = ascending(*section);
  return (uintptr_t)element_at(&upward, count_elements(section) - 1) + section->element.size;
}

static bool can_copy_directly(const olm_section_t *to, const olm_section_t *from) {
  if (to->rank != from->rank || !olm_elements_match(to->element, from->element))
    return false;
  for (int d = 0; d < to->rank; d++) {
    if (to->extent[d] > 1 && (to->stride[d] < 0) != (from->stride[d] < 0))
      return false;
  }
  return end_byte(to) <= lowest_byte(from) || end_byte(from) <= lowest_byte(to);
}

static ol_result_t wait_for_place(olm_place_t place, int current) {
  if (place.memory == OLM_MEMORY_PAGEABLE)
    return OL_SUCCESS;
  ol_result_t error = olm_block_wait_for_stream(place.address);
  if (error || place.device < 0 || place.device == current)
    return error;
  return olm_default_stream_wait(place.device);
}

ol_result_t olm_wait_before_transfer(olm_place_t to, olm_place_t from) {
  int current = olm_current_device();
  ol_result_t error = olm_stream_wait(olm_thread_stream);
  if (!error)
    error = wait_for_place(to, current);
  return error ? error : wait_for_place(from, current);
}

ol_result_t olm_section_assign(const olm_section_t *to, const olm_section_t *from) {
  if (count_elements(to) == 0 || to->element.size == 0)
    return OL_SUCCESS;
  ol_result_t error = olm_wait_before_transfer(to->first, from->first);
  if (error)
    return error;
  return can_copy_directly(to, from) ? copy_directly(to, from) : assign_staged(to, from);
}

ol_result_t olm_copy_bytes(olm_place_t to, olm_place_t from, size_t size) {
  olm_element_t bytes = {CFI_type_other, size};
  return olm_section_assign(&(olm_section_t){.first = to, .element = bytes},
                            &(olm_section_t){.first = from, .element = bytes});
}
