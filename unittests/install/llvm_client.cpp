// A client that knows only LLVM's names for the headers and the library.
#include <OffloadAPI.h>
#include <OffloadPrint.hpp>

int main() {
  if (olInit(nullptr))
    return 1;
  ol_result_t listed = olIterateDevices(
      [](ol_device_handle_t device, void *) {
        ol_device_type_t type = OL_DEVICE_TYPE_DEFAULT;
        ol_dimensions_t limit = {};
        olGetDeviceInfo(device, OL_DEVICE_INFO_TYPE, sizeof type, &type);
        olGetDeviceInfo(device, OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE_PER_DIMENSION, sizeof limit,
                        &limit);
        llvm::outs() << type << " " << limit << "\n";
        return true;
      },
      nullptr);
  llvm::outs() << listed << " " << olMemFree(nullptr) << " " << OL_ALLOC_TYPE_LAST << "\n";
  return olShutDown() ? 1 : 0;
}
