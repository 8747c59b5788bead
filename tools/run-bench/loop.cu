/* Loops on the CUDA runtime. Each prints the time of a turn.
 *
 *   loop allocate TURNS   cudaMalloc, a kernel and cudaFree, of 4 MiB
 *   loop compute TURNS    a kernel on one block that is allocated once */
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>

constexpr unsigned WORDS = 1 << 20, THREADS = 256;

__global__ void stamp(unsigned *words, unsigned seed) {
  unsigned i = blockIdx.x * THREADS + threadIdx.x;
  words[i] = seed + i;
}

int main(int argc, char **argv) {
  using clock = std::chrono::steady_clock;
  if (argc != 3)
    return std::fputs("usage: loop allocate|compute TURNS\n", stderr), 2;
  std::string mode = argv[1];
  unsigned turns = std::strtoul(argv[2], nullptr, 10);
  unsigned *words = nullptr;
  cudaMalloc(&words, WORDS * sizeof *words);
  stamp<<<WORDS / THREADS, THREADS>>>(words, 0);
  cudaDeviceSynchronize();
  auto start = clock::now();

  for (unsigned turn = 1; turn <= turns; turn++) {
    if (mode == "allocate") {
      cudaFree(words);
      cudaMalloc(&words, WORDS * sizeof *words);
    }
    stamp<<<WORDS / THREADS, THREADS>>>(words, turn);
  }
  unsigned last = 0;
  cudaMemcpy(&last, words + WORDS - 1, sizeof last, cudaMemcpyDeviceToHost);
  std::chrono::duration<double, std::milli> time = clock::now() - start;
  if (cudaGetLastError() != cudaSuccess || last != turns + WORDS - 1)
    return std::fputs("the result is wrong\n", stderr), 1;
  std::printf("%.6f ms\n", time.count() / turns);
  return 0;
}
