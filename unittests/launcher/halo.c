/* Two ranks pass device memory to a CUDA-aware MPI. The blocks are new in each step, and have
 * neighbours that must not arrive in their place. */
#include <cuda.h>
#include <mpi.h>

#include <stdio.h>

enum { STEPS = 10, MOST_WORDS = 1 << 20 };

int main(int argc, char **argv) {
  static unsigned words[MOST_WORDS];
  CUcontext context = NULL;
  int rank = 0;
  int wrong = cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (unsigned step = 0; step < STEPS; step++) {
    unsigned count = step % 2 ? 75000 + 100 * step : MOST_WORDS - 100 * step;
    CUdeviceptr neighbour = 0;
    CUdeviceptr halo = 0;
    wrong += cuMemAlloc(&neighbour, count * sizeof *words) || cuMemsetD32(neighbour, 666, count);
    wrong += cuMemAlloc(&halo, count * sizeof *words) || cuMemsetD32(halo, rank ? 0 : step, count);
    wrong += cuCtxSynchronize() != CUDA_SUCCESS;
    if (rank == 0)
      MPI_Send((void *)halo, (int)count, MPI_UNSIGNED, 1, 0, MPI_COMM_WORLD);
    else
      MPI_Recv((void *)halo, (int)count, MPI_UNSIGNED, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    wrong += cuMemcpyDtoH(words, halo, count * sizeof *words) != CUDA_SUCCESS;
    for (unsigned i = 0; i < count; i++)
      wrong += words[i] != step;
    wrong += cuMemFree(halo) || cuMemFree(neighbour);
  }
  printf("%d wrong\n", wrong);
  MPI_Finalize();
  return wrong != 0;
}
