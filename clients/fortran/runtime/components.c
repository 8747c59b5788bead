/* When flang's runtime copies an object, it takes managed and pinned components from malloc: its
 * records of types know of device components only. This moves them to where they belong. */
#include "blocks.h"
#include "types.h"

#include <stdlib.h>

typedef struct wanted {
  const char *type, *component;
  olm_slot_t slot;
  olm_location_t location;
} wanted_t;

static void move(CFI_cdesc_t *array, const wanted_t *wanted) {
  olm_set_slot(array, wanted->slot);
  if (!array->base_addr || olm_block_base(array->base_addr))
    return;
  size_t size = olm_count_elements(array) * array->elem_len;
  void *block = NULL;
  olm_fortran_check(wanted->location, olm_block_allocate(wanted->slot, size, NULL, &block));
  memcpy(block, array->base_addr, size);
  free(array->base_addr);
  array->base_addr = block;
}

static void visit_array(const CFI_cdesc_t *array, const wanted_t *wanted);

static void visit_object(char *object, const olm_type_t *type, const wanted_t *wanted) {
  for (size_t i = 0; i < olm_count_components(type); i++) {
    const olm_component_t *component = &type->components.address[i];
    const olm_type_t *inner = component->type.address;
    char *start = object + component->offset;
    if (component->genre == OLM_GENRE_ALLOCATABLE) {
      if (OLM_IS_NAMED(type, wanted->type) && OLM_IS_NAMED(component, wanted->component))
        move((CFI_cdesc_t *)start, wanted);
      visit_array((CFI_cdesc_t *)start, wanted);
    } else if (component->genre == OLM_GENRE_DATA && inner) {
      int64_t count = 1;
      const olm_type_value_t *bounds = component->bounds.address;
      for (int d = 0; d < component->rank && count > 0; d++, bounds += 2)
        count *= bounds[1].value - bounds[0].value + 1;
      for (int64_t element = 0; element < count; element++)
        visit_object(start + (size_t)element * inner->size, inner, wanted);
    }
  }
}

static void visit_array(const CFI_cdesc_t *array, const wanted_t *wanted) {
  const olm_type_t *type = olm_derived_type_of(array);
  size_t count = type && array->base_addr ? olm_count_elements(array) : 0;
  for (size_t i = 0; i < count; i++) {
    char *object = array->base_addr;
    size_t rest = i;
    for (int d = 0; d < array->rank; d++) {
      object += (ptrdiff_t)(rest % (size_t)array->dim[d].extent) * array->dim[d].sm;
      rest /= (size_t)array->dim[d].extent;
    }
    visit_object(object, type, wanted);
  }
}

OLM_EXPORT void olm_fortran_place_components(const CFI_cdesc_t *objects, const char *type,
                                             const char *component, int slot, const char *file,
                                             int line) {
  if (!olm_block_is_on_device(objects->base_addr))
    visit_array(objects, &(wanted_t){type, component, (olm_slot_t)slot, {file, line}});
}
