/* Device globals. They are apart from the other kernels because DPC++ copies to and from the wrong
 * instance of one if a program has several images, or specialization constants. */
#include "cases.hpp"

static oneapi::device_global<int> through_pointer;
static oneapi::device_global<int[4], decltype(oneapi::properties(oneapi::device_image_scope))>
    in_image;

CASE(device_globals_are_read_and_written) {
  int found[4] = {1, 2, 3, 4}, single = 10;
  queue.memcpy(in_image, found);
  queue.memcpy(through_pointer, &single);
  queue.single_task([] { through_pointer.get() += in_image[2] += in_image[3]; });
  queue.memcpy(found, in_image, 2 * sizeof(int), 2 * sizeof(int));
  queue.memcpy(&single, through_pointer).wait();
  CHECK(found[0] == 7 && found[1] == 4 && single == 17);
}
