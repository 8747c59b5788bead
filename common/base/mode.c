#include "base/mode.h"

struct olm_mode_word olm_mode_word = {.bits = OLM_MODE_STOPPED};
