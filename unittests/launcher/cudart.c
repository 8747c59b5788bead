/* A program with a static CUDA runtime, which finds the driver through cuGetProcAddress alone. */
#include <cuda_runtime_api.h>

#include <stdio.h>
#include <string.h>

#define SHOW(value) printf("%s: %lld\n", #value, (long long)(value))

enum { SIZE = 8 << 20 };

static unsigned char sent[SIZE], received[SIZE];

static void use_memory(int value) {
  void *block = NULL;
  void *ordered = NULL;
  void *pinned = NULL;
  struct cudaPointerAttributes attributes;
  memset(sent, value, SIZE);
  SHOW(cudaMalloc(&block, SIZE));
  SHOW(cudaMallocAsync(&ordered, SIZE, NULL));
  SHOW(cudaMallocHost(&pinned, SIZE));
  SHOW(cudaPointerGetAttributes(&attributes, block));
  SHOW(attributes.type + 10 * attributes.device + (attributes.devicePointer != block) * 100);
  SHOW(cudaPointerGetAttributes(&attributes, pinned));
  SHOW(attributes.type + 10 * attributes.device + (attributes.hostPointer != pinned) * 100);
  SHOW(cudaMemcpy(block, sent, SIZE, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpyAsync(ordered, block, SIZE, cudaMemcpyDeviceToDevice, NULL));
  SHOW(cudaMemcpy(received, ordered, SIZE, cudaMemcpyDefault));
  SHOW(memcmp(sent, received, SIZE));
  SHOW(cudaFreeAsync(ordered, NULL));
  SHOW(cudaFreeHost(pinned));
  SHOW(cudaFree((char *)block + 512));
  SHOW(cudaGetLastError());
}

static void capture(void) {
  cudaStream_t stream = NULL;
  cudaGraph_t graph = NULL;
  void *temporary = NULL;
  SHOW(cudaStreamCreate(&stream));
  SHOW(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  SHOW(cudaMallocAsync(&temporary, SIZE, stream));
  SHOW(cudaFreeAsync(temporary, stream));
  SHOW(cudaStreamEndCapture(stream, &graph));
}

int main(void) {
  for (int turn = 1; turn <= 3; turn++) {
    use_memory(turn);
    if (turn == 2)
      capture();
    if (turn < 3)
      SHOW(cudaDeviceReset());
  }
  puts("the end");
  return 0;
}
