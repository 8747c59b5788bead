/* libomptarget knows a MIG instance by the UUID of its whole GPU, and olmem by the instance's. */
#ifndef OLM_OPENMP_MIG_H
#define OLM_OPENMP_MIG_H

#include <stdbool.h>

enum { OLM_UUID_DIGITS = 32 };

/* The UUIDs of the driver's device with this number, in hexadecimal. Outside MIG they are the same.
 * False if there is no such device. */
bool olm_mig_identify(int ordinal, char whole[OLM_UUID_DIGITS + 1],
                      char instance[OLM_UUID_DIGITS + 1]);

#endif
