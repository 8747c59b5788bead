#include "device/platform.h"

#include <stdarg.h>
#include <stdio.h>

void olm_platform_refuse(olm_platform_t *platform, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(platform->reason, sizeof platform->reason, format, arguments);
  va_end(arguments);
}

ol_result_t olm_platform_get_info(const olm_platform_t *platform, ol_platform_info_t property,
                                  olm_query_t query) {
  switch (property) {
  case OL_PLATFORM_INFO_NAME:
    return olm_query_answer_text(query, platform->plugin.Name);
  case OL_PLATFORM_INFO_VENDOR_NAME:
    return olm_query_answer_text(query, platform->plugin.Vendor);
  case OL_PLATFORM_INFO_VERSION:
    return olm_query_answer_text(query, "v0.0.1"); /* the API's, as in OL_VERSION_* */
  case OL_PLATFORM_INFO_BACKEND:
    return OLM_ANSWER(query, ol_platform_backend_t, platform->plugin.Backend);
  default:
    return olm_query_unknown("platform", property);
  }
}
