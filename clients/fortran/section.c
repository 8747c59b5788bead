#include "section.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static const ol_error_struct_t no_buffer = {OL_ERRC_OUT_OF_RESOURCES,
                                            "no host memory is left to stage an assignment in"};

ol_device_handle_t olm_device_holding(const void *address, bool device_side) {
  const olm_fortran_t *runtime = olm_fortran();
  if (!device_side)
    return runtime->host;
  /* Static device variables lie in the program's image. Any other address that is not a block's
   * is device memory that another allocator gave. */
  Dl_info image;
  bool is_static = !olm_fortran_block_base(address) && dladdr(address, &image);
  return is_static ? runtime->host : runtime->device;
}

olm_section_t olm_section_of(const CFI_cdesc_t *array, bool device_side) {
  olm_section_t section = {.first = array->base_addr,
                           .device = olm_device_holding(array->base_addr, device_side),
                           .element_size = array->elem_len,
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
  char *address = section->first;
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
  ptrdiff_t below = d == 0 ? (ptrdiff_t)section->element_size
                           : section->stride[d - 1] * (ptrdiff_t)section->extent[d - 1];
  return section->extent[d] == 1 || section->stride[d] == below;
}

static void merge_down(olm_section_t *section, int d) {
  *(d == 0 ? &section->element_size : &section->extent[d - 1]) *= section->extent[d];
  drop_dimension(section, d);
}

static olm_section_t ascending(olm_section_t section) {
  for (int d = 0; d < section.rank; d++) {
    if (section.stride[d] < 0) {
      section.first += reach(&section, d);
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
  plan.to_pitch = plan.from_pitch = plan.to.element_size;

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
    error = olMemcpy2D(NULL, element_at(&plan.to, i), plan.to_pitch, to->device,
                       element_at(&plan.from, i), plan.from_pitch, from->device,
                       plan.to.element_size, plan.height);
  return error;
}

static ol_result_t fill(const olm_section_t *to, const void *element) {
  /* Only a queue can tell olmem which device another allocator's memory is on. */
  bool is_foreign = to->device != olm_fortran()->host && !olm_fortran_block_base(to->first);
  ol_queue_handle_t queue = is_foreign ? olm_fortran()->default_stream : NULL;
  plan_t plan = make_plan(to, to);
  ol_result_t error = OL_SUCCESS;
  for (size_t i = 0, count = count_elements(&plan.to); !error && i < count; i++)
    error = olMemFill2D(queue, element_at(&plan.to, i), plan.to_pitch, to->element_size, element,
                        plan.to.element_size, plan.height);
  return error || !queue ? error : olSyncQueue(queue);
}

/* A packed section in `buffer` with the shape of `model`, that runs the same way in each dimension.
 */
static olm_section_t mirror(const olm_section_t *model, char *buffer) {
  olm_section_t packed = *model;
  packed.first = buffer;
  packed.device = olm_fortran()->host;
  ptrdiff_t stride = (ptrdiff_t)model->element_size;
  for (int d = 0; d < packed.rank; d++) {
    packed.stride[d] = model->stride[d] < 0 ? -stride : stride;
    if (model->stride[d] < 0)
      packed.first -= reach(&packed, d);
    stride *= (ptrdiff_t)model->extent[d];
  }
  return packed;
}

static void convert_element(char *to, size_t to_size, const char *from, size_t from_size,
                            size_t character_size) {
  const union {
    uint8_t narrow;
    uint16_t wide;
    uint32_t widest;
  } blanks[] = {{.narrow = ' '}, {.wide = ' '}, {.widest = ' '}};
  memcpy(to, from, to_size < from_size ? to_size : from_size);
  for (size_t at = from_size; at < to_size; at += character_size)
    memcpy(to + at, &blanks[character_size / 2], character_size);
}

/* Through the host, for what no copy engine does: reversal, overlap and a change of length. A
 * scalar comes this way too, to become the pattern of a fill. */
static ol_result_t assign_staged(const olm_section_t *to, const olm_section_t *from,
                                 size_t character_size) {
  size_t count = count_elements(from);
  char *buffer = calloc(count, from->element_size + to->element_size);
  if (!buffer)
    return &no_buffer;
  olm_section_t element = {.element_size = to->element_size};
  olm_section_t fetched = mirror(from, buffer);
  olm_section_t result = mirror(from->rank ? to : &element, buffer + count * from->element_size);
  ol_result_t error = from->element_size ? copy_directly(&fetched, from) : OL_SUCCESS;
  if (!error) {
    for (size_t i = 0; i < count; i++)
      convert_element(element_at(&result, i), to->element_size, element_at(&fetched, i),
                      from->element_size, character_size);
    error = from->rank ? copy_directly(to, &result) : fill(to, result.first);
  }
  free(buffer);
  return error;
}

static uintptr_t lowest_byte(const olm_section_t *section) {
  return (uintptr_t)ascending(*section).first;
}

static uintptr_t end_byte(const olm_section_t *section) {
  olm_section_t upward = ascending(*section);
  return (uintptr_t)element_at(&upward, count_elements(section) - 1) + section->element_size;
}

static bool can_copy_directly(const olm_section_t *to, const olm_section_t *from) {
  if (to->rank != from->rank || to->element_size != from->element_size)
    return false;
  for (int d = 0; d < to->rank; d++) {
    if (to->extent[d] > 1 && (to->stride[d] < 0) != (from->stride[d] < 0))
      return false;
  }
  return end_byte(to) <= lowest_byte(from) || end_byte(from) <= lowest_byte(to);
}

ol_result_t olm_section_assign(const olm_section_t *to, const olm_section_t *from,
                               size_t character_size) {
  if (count_elements(to) == 0 || to->element_size == 0)
    return OL_SUCCESS;
  ol_result_t error = olm_wait_for_default_stream();
  if (!error)
    error = olm_wait_for_stream_of(to->first);
  if (!error)
    error = olm_wait_for_stream_of(from->first);
  if (error)
    return error;
  return can_copy_directly(to, from) ? copy_directly(to, from)
                                     : assign_staged(to, from, character_size);
}
