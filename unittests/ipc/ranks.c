/* Two ranks on one GPU give olmem's device memory to a CUDA-aware MPI, and to NCCL if WITH_NCCL is
 * defined. ranks.sh builds and runs it. */
#include <cuda.h>
#include <mpi.h>
#include <olmem/olmem.h>
#ifdef WITH_NCCL
#include <nccl.h>
#endif

#include <stdio.h>
#include <stdlib.h>

/* The largest block lies over several chunks. */
enum { STEPS = 9, MOST_WORDS = 20 << 20, NEIGHBOUR = 666 };

#define REQUIRE(condition) require(condition, #condition)

static ol_device_handle_t gpu, host;
static int rank;

static void require(bool holds, const char *condition) {
  if (!holds) {
    fprintf(stderr, "rank %d: not true: %s\n", rank, condition);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  }
}

static bool note_device(ol_device_handle_t device, void *unused) {
  (void)unused;
  gpu = gpu ? gpu : device;
  host = device;
  return true;
}

static void *new_block(size_t count, int word) {
  void *block = NULL;
  REQUIRE(!olMemAlloc(gpu, OL_ALLOC_TYPE_DEVICE, count * sizeof word, &block));
  REQUIRE(!olMemFill(NULL, block, sizeof word, &word, count * sizeof word));
  return block;
}

static void check_and_free(void *block, size_t count, int word) {
  static int words[MOST_WORDS];
  REQUIRE(!olMemcpy(NULL, words, host, block, gpu, count * sizeof word));
  for (size_t i = 0; i < count; i++)
    REQUIRE(words[i] == word);
  REQUIRE(!olMemFree(block));
}

static void send_the_bytes(size_t count, int word) {
  void *block = new_block(count, rank == 0 ? word : 0);
  if (rank == 0)
    MPI_Send(block, (int)count, MPI_INT, 1, 0, MPI_COMM_WORLD);
  else
    MPI_Recv(block, (int)count, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  check_and_free(block, count, word);
}

static void send_the_handle(size_t count, int word) {
  void *block = rank == 0 ? new_block(count, word) : NULL;
  ol_mem_ipc_handle_t handle;
  REQUIRE(rank != 0 || !olMemExport(block, &handle));
  MPI_Bcast(&handle, sizeof handle, MPI_BYTE, 0, MPI_COMM_WORLD);
  REQUIRE(rank == 0 || !olMemImport(gpu, &handle, &block));
  MPI_Barrier(MPI_COMM_WORLD);
  check_and_free(block, count, word);
}

/* The sizes go up and down, so that blocks are cut from memory that MPI has seen before. */
static void run_steps(const char *name, void (*step)(size_t count, int word)) {
  const size_t counts[] = {75000, MOST_WORDS, 1 << 20};
  for (int i = 0; i < STEPS; i++) {
    size_t count = counts[i % 3] - 100 * (size_t)i;
    void *neighbour = new_block(count, NEIGHBOUR);
    step(count, i + 1);
    check_and_free(neighbour, count, NEIGHBOUR);
  }
  if (rank == 0)
    printf("%s arrived\n", name);
}

#ifdef WITH_NCCL
static ncclComm_t ranks;

static void reduce(size_t count, int word) {
  void *block = new_block(count, word);
  ol_queue_handle_t queue = NULL;
  void *stream = NULL;
  REQUIRE(!olCreateQueue(gpu, &queue) && !olGetQueueNative(queue, &stream));
  REQUIRE(!ncclAllReduce(block, block, count, ncclInt, ncclSum, ranks, stream));
  REQUIRE(!olSyncQueue(queue) && !olDestroyQueue(queue));
  check_and_free(block, count, 2 * word);
}

static void run_nccl(void) {
  /* NCCL refuses two ranks on one GPU unless it takes them for two machines. */
  setenv("NCCL_HOSTID", rank == 0 ? "first" : "second", 1);
  setenv("NCCL_SOCKET_IFNAME", "lo", 1);
  ncclUniqueId id;
  REQUIRE(rank != 0 || !ncclGetUniqueId(&id));
  MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
  REQUIRE(!ncclCommInitRank(&ranks, 2, id, rank));
  run_steps("sums", reduce);
  REQUIRE(!ncclCommDestroy(ranks));
}
#endif

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  REQUIRE(!olInit(NULL) && !olIterateDevices(note_device, NULL));
  /* MPI takes a pointer for a device's only if the calling thread has a context. */
  CUcontext context = NULL;
  REQUIRE(!cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
  run_steps("bytes", send_the_bytes);
  run_steps("handles", send_the_handle);
#ifdef WITH_NCCL
  run_nccl();
#endif
  MPI_Finalize();
  return olShutDown() ? EXIT_FAILURE : EXIT_SUCCESS;
}
