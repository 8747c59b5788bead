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
} queue_t;

static bool step_dma(queue_t *queue) {
  uint64_t index = *queue->read_index;
  if (index == queue->doorbell)
    return false;
  const void *command = queue->ring + index % queue->ring_bytes;
  *queue->read_index = index + kfd_run_dma(queue->node, command);
  return true;
}

static bool step_aql(queue_t *queue) {
  uint64_t index = *queue->read_index;
  void *packet = queue->ring + index * sizeof(hsa_kernel_dispatch_packet_t) % queue->ring_bytes;
  _Atomic uint16_t *header = packet;
  if ((uint8_t)*header == HSA_PACKET_TYPE_INVALID)
    return false;
  kfd_run_aql(queue->node, packet);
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
  }
  queue->read_index = kfd_pointer(QueueResource->QueueRptrValue);
  QueueResource->QueueDoorBell = (uintptr_t)&queue->doorbell;
  QueueResource->QueueId = (uintptr_t)queue;
  if (pthread_create(&queue->thread, NULL, serve, queue) != 0) {
    free(queue);
    return HSAKMT_STATUS_OUT_OF_RESOURCES;
  }
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtDestroyQueue(HSA_QUEUEID QueueId) {
  queue_t *queue = kfd_pointer(QueueId);
  queue->stopping = true;
  pthread_join(queue->thread, NULL);
  free(queue);
  return HSAKMT_STATUS_SUCCESS;
}
