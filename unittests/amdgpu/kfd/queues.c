/* Hardware queues: a thread for each, which watches the ring that the runtime writes. */
#include "internal.h"

#include <hsa/hsa.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

/* Present under ThreadSanitizer only. */
void AnnotateIgnoreReadsBegin(const char *file, int line) __attribute__((weak));
void AnnotateIgnoreReadsEnd(const char *file, int line) __attribute__((weak));

/* A doorbell is a plain store that wakes nobody, so an idle queue polls, ever more slowly. */
enum { SHORTEST_NAP_NS = 10000, LONGEST_NAP_NS = 1000000 };

#define NOT_RUNG UINT64_MAX

typedef struct queue_t {
  uint32_t node;
  bool is_dma;
  char *ring;
  uint64_t ring_bytes;
  /* Shared with the runtime: release and acquire. Bytes for DMA, packets otherwise. */
  _Atomic uint64_t *read_index;
  _Atomic uint64_t dma_read_index, dma_write_index, doorbell;
  atomic_bool stopping; /* sequentially consistent */
  pthread_t thread;
  /* The thread's own. */
  uint64_t announced;
  bool is_halted;
} queue_t;

static _Atomic uint32_t queue_limit; /* sequentially consistent */

void fake_kfd_limit_queues(uint32_t limit) {
  queue_limit = limit;
}

static bool step_dma(queue_t *queue) {
  uint64_t index = *queue->read_index;
  if (index == queue->doorbell)
    return false;
  size_t size = kfd_run_dma(queue->node, (const void *)(queue->ring + index % queue->ring_bytes));
  *queue->read_index = index + size;
  return size > 0;
}

/* The packet processor learns of new packets from the doorbell alone. */
static bool step_aql(queue_t *queue) {
  const amd_queue_t *shared =
      kfd_pointer((uintptr_t)queue->read_index - offsetof(amd_queue_t, read_dispatch_id));
  if (atomic_exchange(&queue->doorbell, NOT_RUNG) != NOT_RUNG)
    queue->announced = shared->write_dispatch_id;
  uint64_t index = *queue->read_index;
  void *packet = queue->ring + index * sizeof(hsa_kernel_dispatch_packet_t) % queue->ring_bytes;
  _Atomic uint16_t *header = packet;
  if (queue->is_halted || index >= queue->announced || (uint8_t)*header == HSA_PACKET_TYPE_INVALID)
    return false;
  kfd_outcome_t outcome = kfd_run_aql(queue->node, shared, packet);
  queue->is_halted = outcome == KFD_HALTED;
  if (outcome != KFD_DONE)
    return false;
  *header = HSA_PACKET_TYPE_INVALID;
  *queue->read_index = index + 1;
  return true;
}

static void *serve(void *argument) {
  queue_t *queue = argument;
  /* This thread is the GPU. What orders it with the program are stores inside the runtime, which
   * ThreadSanitizer cannot see, so its reads and writes are hidden as a real GPU's are. */
  if (AnnotateIgnoreReadsBegin)
    AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
  struct timespec nap = {.tv_nsec = SHORTEST_NAP_NS};
  while (!queue->stopping) {
    pthread_rwlock_rdlock(&kfd_contents_lock);
    bool stepped = queue->is_dma ? step_dma(queue) : step_aql(queue);
    pthread_rwlock_unlock(&kfd_contents_lock);
    if (stepped) {
      nap.tv_nsec = SHORTEST_NAP_NS;
      continue;
    }
    nanosleep(&nap, NULL);
    if (nap.tv_nsec < LONGEST_NAP_NS)
      nap.tv_nsec += nap.tv_nsec / 2;
  }
  if (AnnotateIgnoreReadsEnd)
    AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
  return NULL;
}

HSAKMT_STATUS hsaKmtCreateQueue(HSAuint32 NodeId, HSA_QUEUE_TYPE Type, HSAuint32 QueuePercentage,
                                HSA_QUEUE_PRIORITY Priority, void *QueueAddress,
                                HSAuint64 QueueSizeInBytes, HsaEvent *Event,
                                HsaQueueResource *QueueResource) {
  (void)QueuePercentage;
  (void)Priority;
  (void)Event;
  if (Type != HSA_QUEUE_SDMA && Type != HSA_QUEUE_COMPUTE_AQL)
    return HSAKMT_STATUS_NOT_SUPPORTED;
  if (Type == HSA_QUEUE_COMPUTE_AQL && queue_limit && kfd_counters.compute_queues >= queue_limit)
    return HSAKMT_STATUS_OUT_OF_RESOURCES;
  queue_t *queue = calloc(1, sizeof *queue);
  if (!queue)
    return HSAKMT_STATUS_NO_MEMORY;
  queue->node = NodeId;
  queue->is_dma = Type == HSA_QUEUE_SDMA;
  queue->ring = QueueAddress;
  queue->ring_bytes = QueueSizeInBytes;
  if (queue->is_dma) {
    QueueResource->QueueRptrValue = (uintptr_t)&queue->dma_read_index;
    QueueResource->QueueWptrValue = (uintptr_t)&queue->dma_write_index;
  } else {
    queue->doorbell = NOT_RUNG;
  }
  queue->read_index = kfd_pointer(QueueResource->QueueRptrValue);
  QueueResource->QueueDoorBell = (uintptr_t)&queue->doorbell;
  QueueResource->QueueId = (uintptr_t)queue;
  if (pthread_create(&queue->thread, NULL, serve, queue) != 0) {
    free(queue);
    return HSAKMT_STATUS_OUT_OF_RESOURCES;
  }
  kfd_counters.compute_queues += !queue->is_dma;
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtDestroyQueue(HSA_QUEUEID QueueId) {
  queue_t *queue = kfd_pointer(QueueId);
  queue->stopping = true;
  pthread_join(queue->thread, NULL);
  kfd_counters.compute_queues -= !queue->is_dma;
  free(queue);
  return HSAKMT_STATUS_SUCCESS;
}
