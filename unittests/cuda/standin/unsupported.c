/* The OpenMP runtimes refuse a driver that lacks any of these, but call none to move data. This
 * file is without cuda.h, so that one signature serves for all. */
enum { NOT_SUPPORTED = 801 };

#define UNSUPPORTED(name)                                                                          \
  __attribute__((visibility("default"), weak)) int name(void) {                                    \
    return NOT_SUPPORTED;                                                                          \
  }

UNSUPPORTED(cuLaunchHostFunc)
UNSUPPORTED(cuLinkAddData)
UNSUPPORTED(cuLinkComplete)
UNSUPPORTED(cuLinkCreate)
UNSUPPORTED(cuLinkDestroy)
UNSUPPORTED(cuMemcpyPeerAsync)
UNSUPPORTED(cuModuleLoad)
UNSUPPORTED(cuModuleLoadData)
