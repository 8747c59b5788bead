/* Graphs and user objects. A graph never changes after its capture, so its handle, those of its
 * clones and those of their instances are each a reference to the engine's one graph. */
#include "streams.h"

#include <stdlib.h>

struct CUuserObject_st {
  CUhostFn destroy;
  void *data;
  atomic_uint references;
};

static CUresult retain_graph(void *graph) {
  REQUIRE(graph);
  olm_sim_graph_retain(graph);
  return CUDA_SUCCESS;
}

static CUresult release_graph(void *graph) {
  REQUIRE(graph);
  olm_sim_graph_release(graph);
  return CUDA_SUCCESS;
}

CUresult cuGraphClone(CUgraph *phGraphClone, CUgraph originalGraph) {
  BEGIN(USUAL);
  *phGraphClone = originalGraph;
  return retain_graph(originalGraph);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph,
                                     unsigned long long flags) {
  BEGIN(USUAL);
  REQUIRE(flags == 0);
  *phGraphExec = (CUgraphExec)hGraph;
  return retain_graph(hGraph);
}

CUresult cuGraphDestroy(CUgraph hGraph) {
  BEGIN(USUAL);
  return release_graph(hGraph);
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec) {
  BEGIN(USUAL);
  return release_graph(hGraphExec);
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
  BEGIN(USUAL);
  REQUIRE(hGraphExec);
  LOCK_BLOCK();
  CUstream stream;
  TRY(use_stream(hStream, false, &stream));
  follow_linked_streams(stream);
  return result_of(olm_sim_stream_launch(stream->engine, (olm_sim_graph *)hGraphExec));
}

/* ---- User objects ---- */

CUresult cuUserObjectCreate(CUuserObject *object_out, void *ptr, CUhostFn destroy,
                            unsigned initialRefcount, unsigned flags) {
  BEGIN(ANY_TIME);
  REQUIRE(destroy && initialRefcount > 0 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  CUuserObject object = malloc(sizeof *object);
  if (!object)
    return CUDA_ERROR_OUT_OF_MEMORY;
  *object = (struct CUuserObject_st){destroy, ptr, initialRefcount};
  *object_out = object;
  return CUDA_SUCCESS;
}

static void release_object(void *data) {
  CUuserObject object = data;
  if (--object->references == 0) {
    object->destroy(object->data);
    free(object);
  }
}

CUresult cuUserObjectRelease(CUuserObject object, unsigned count) {
  BEGIN(ANY_TIME);
  REQUIRE(count == 1);
  release_object(object);
  return CUDA_SUCCESS;
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count,
                                 unsigned flags) {
  BEGIN(ANY_TIME);
  REQUIRE(graph && count == 1);
  TRY(result_of(olm_sim_graph_watch((olm_sim_graph *)graph, release_object, object)));
  if (!(flags & CU_GRAPH_USER_OBJECT_MOVE))
    object->references++;
  return CUDA_SUCCESS;
}
