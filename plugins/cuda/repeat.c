#include "repeat.h"

enum { THREADS_IN_BLOCK = 256, ROWS_FOR_THREAD = 32, TALLEST_GRID = 65535 };

_Static_assert(OL_PLUGIN_REPEAT_ALIGNMENT == 16, "the kernel moves 16 bytes at a time");

/* Each thread reads 16 bytes of the row, and writes them to every row that is its block's. */
static const char ptx[] =
    ".version 6.0\n"
    ".target sm_50\n"
    ".address_size 64\n"
    ".visible .entry olmem_repeat_row(.param .u64 dst, .param .u64 pitch, .param .u64 src,\n"
    "                                 .param .u64 width, .param .u64 height) {\n"
    "  .reg .b32 %block, %threads, %thread, %w<4>;\n"
    "  .reg .b64 %to, %pitch, %from, %width, %height, %column, %row, %rows, %at;\n"
    "  .reg .pred %past;\n"
    "  ld.param.u64 %to, [dst];\n"
    "  ld.param.u64 %pitch, [pitch];\n"
    "  ld.param.u64 %from, [src];\n"
    "  ld.param.u64 %width, [width];\n"
    "  ld.param.u64 %height, [height];\n"
    "  mov.u32 %block, %ctaid.x;\n"
    "  mov.u32 %threads, %ntid.x;\n"
    "  mov.u32 %thread, %tid.x;\n"
    "  cvt.u64.u32 %column, %thread;\n"
    "  mad.wide.u32 %column, %block, %threads, %column;\n"
    "  shl.b64 %column, %column, 4;\n"
    "  setp.ge.u64 %past, %column, %width;\n"
    "  @%past ret;\n"
    "  add.u64 %from, %from, %column;\n"
    "  add.u64 %to, %to, %column;\n"
    "  ld.global.v4.b32 {%w0, %w1, %w2, %w3}, [%from];\n"
    "  mov.u32 %block, %ctaid.y;\n"
    "  cvt.u64.u32 %row, %block;\n"
    "  mov.u32 %block, %nctaid.y;\n"
    "  cvt.u64.u32 %rows, %block;\n"
    "NEXT_ROW:\n"
    "  mad.lo.u64 %at, %row, %pitch, %to;\n"
    "  st.global.v4.b32 [%at], {%w0, %w1, %w2, %w3};\n"
    "  add.u64 %row, %row, %rows;\n"
    "  setp.ge.u64 %past, %row, %height;\n"
    "  @!%past bra NEXT_ROW;\n"
    "  ret;\n"
    "}\n";

static CUresult load(cuda_device_t *device) {
  CUfunction kernel = NULL;
  CUmodule module = NULL;
  CUresult result = cu.ModuleLoadDataEx(&module, ptx, 0, NULL, NULL);
  if (result != CUDA_SUCCESS)
    return result;
  device->repeat_module = module;
  result = cu.ModuleGetFunction(&kernel, module, "olmem_repeat_row");
  if (result == CUDA_SUCCESS)
    atomic_store_explicit(&device->repeat_kernel, kernel, memory_order_release);
  return result;
}

/* Loading waits for the device. It is tried once: a driver may be installed without its compiler.
 */
bool cuda_can_repeat(void *device, bool may_wait) {
  cuda_device_t *self = device;
  if (may_wait && !atomic_exchange(&self->has_tried_repeat, true))
    (void)CUDA_CALL_RELAXED(self, load(self));
  return atomic_load_explicit(&self->repeat_kernel, memory_order_acquire) != NULL;
}

CUresult cuda_submit_repeat(const cuda_device_t *device, CUstream stream, const void *copy) {
  ol_plugin_copy_t rows = *(const ol_plugin_copy_t *)copy;
  size_t across = (rows.Width / OL_PLUGIN_REPEAT_ALIGNMENT - 1) / THREADS_IN_BLOCK + 1;
  size_t down = (rows.Height - 1) / ROWS_FOR_THREAD + 1;
  void *arguments[] = {&rows.Dst, &rows.DstPitch, &rows.Src, &rows.Width, &rows.Height};
  return cu.LaunchKernel(atomic_load_explicit(&device->repeat_kernel, memory_order_acquire),
                         (unsigned)across, down < TALLEST_GRID ? (unsigned)down : TALLEST_GRID, 1,
                         THREADS_IN_BLOCK, 1, 1, 0, stream, arguments, NULL);
}

void cuda_unload_repeat(cuda_device_t *device) {
  if (device->repeat_module)
    (void)CUDA_CALL_RELAXED(device, cu.ModuleUnload(device->repeat_module));
  device->repeat_module = NULL;
  device->repeat_kernel = NULL;
  device->has_tried_repeat = false;
}
