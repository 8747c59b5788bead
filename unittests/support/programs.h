/* Images, and the kernels that every backend has for the conformance suite. docs/testing.md lists
 * them. Shutdown destroys the programs that a case leaves. */
#ifndef OLMEM_TEST_PROGRAMS_H
#define OLMEM_TEST_PROGRAMS_H

#include "fixture.h"
#include "image.h"

extern const ol_kernel_launch_size_args_t one_work_item;

/* The folder of tests/images that has the fixture's backend's. */
const char *image_folder(const struct fixture *f);
/* The first of them that the device takes, or OLMEM_TEST_IMAGE. Skips if there is none. */
struct image suite_image(const struct fixture *f);

/* Wipes the image afterwards, since it need not outlive the call. */
ol_program_handle_t must_load(ol_device_handle_t device, struct image image);
ol_symbol_handle_t kernel_of(ol_program_handle_t program, const char *name);
ol_symbol_handle_t global_of(ol_program_handle_t program, const char *name);
void *address_of(ol_program_handle_t program, const char *name);
uint64_t value_of(ol_device_handle_t device, ol_program_handle_t program, const char *name);

/* Zeroed host memory of the device's, which is freed when the case ends. */
void *new_output(ol_device_handle_t device, size_t size);

/* With one work item and no properties. The arguments are the addresses of 8-byte values. */
ol_result_t launch_words(ol_queue_handle_t queue, ol_device_handle_t device,
                         ol_symbol_handle_t kernel, size_t count, void **arguments);

#endif
