/* Graphs of kernels and copies. Of the nodes that are ready, the last to be added runs first, so a missing dependency
 * gives a wrong result every time. */
#include "kernel.h"

#include <stdlib.h>
#include <string.h>

enum { DEVICE_MEMORY = 2 };

typedef struct node {
    launch launch; /* A copy has no kernel. */
    CUdeviceptr to, from;
    size_t bytes;
    int after; /* The node that it depends on, counting from 1; or 0. That number is also a node's handle. */
} node;

typedef struct graph {
    struct graph *next;
    const emulated_card *card;
    bool is_executable;
    node *nodes;
    int count;
} graph;

struct emulated_counts emulated_counts;
static graph *graphs;

#define ENTER_OR_FAIL()           \
    ENTER();                      \
    if (emulated_fails(__func__)) \
    return OUT_OF_MEMORY

/* Where the list points to it. */
static graph **find_graph(const emulated_card *card, const void *handle, bool is_executable) {
    for (graph **link = &graphs; *link; link = &(*link)->next)
        if (*link == handle && (*link)->card == card && (*link)->is_executable == is_executable)
            return link;
    emulated_misuse(INVALID_VALUE, "a graph is destroyed, of the wrong kind, or not of the current context");
    return NULL;
}

static graph *add_graph(const emulated_card *card, bool is_executable) {
    graph *g = emulated_new(sizeof *g);
    *g = (graph){graphs, card, .is_executable = is_executable};
    emulated_counts.graphs_made += is_executable;
    emulated_counts.graphs_alive++;
    return graphs = g;
}

CUresult cuGraphCreate(CUgraph *handle, unsigned flags) {
    ENTER_OR_FAIL();
    if (flags)
        return emulated_misuse(INVALID_VALUE, "a graph's flags must be 0");
    *handle = add_graph(call.card, false);
    return 0;
}

static CUresult destroy(void *handle, bool is_executable) {
    ENTER();
    graph **link = find_graph(call.card, handle, is_executable), *g = handle;
    if (!link)
        return INVALID_VALUE;
    *link = g->next;
    free(g->nodes);
    free(g);
    emulated_counts.graphs_alive--;
    return 0;
}

CUresult cuGraphDestroy(CUgraph handle) {
    return destroy(handle, false);
}

CUresult cuGraphExecDestroy(CUgraphExec handle) {
    return destroy(handle, true);
}

static CUresult add_node(const emulated_card *card, CUgraphNode *made, graph *g, const CUgraphNode *dependencies,
                         size_t count, node *n) {
    if (!find_graph(card, g, false))
        return INVALID_VALUE;
    if (count > 1 || (count && (!dependencies || (uintptr_t)*dependencies - 1 >= (uintptr_t)g->count)))
        return emulated_misuse(INVALID_VALUE, "a node depends on no node of its graph, or on more than is emulated");
    n->after = count ? (int)(uintptr_t)*dependencies : 0;
    node *nodes = realloc(g->nodes, (size_t)(g->count + 1) * sizeof *n);
    if (!nodes)
        abort();
    g->nodes = nodes;
    g->nodes[g->count++] = *n;
    *made = (CUgraphNode)(uintptr_t)g->count;
    return 0;
}

CUresult cuGraphAddKernelNode_v2(CUgraphNode *made, CUgraph handle, const CUgraphNode *dependencies, size_t count,
                                 const CUDA_KERNEL_NODE_PARAMS *p) {
    ENTER_OR_FAIL();
    node n = {0};
    CUresult error = prepare_launch(call.card, p, &n.launch);
    return error ? error : add_node(call.card, made, handle, dependencies, count, &n);
}

CUresult cuGraphAddMemcpyNode(CUgraphNode *made, CUgraph handle, const CUgraphNode *dependencies, size_t count,
                              const CUDA_MEMCPY3D *p, CUcontext context) {
    ENTER_OR_FAIL();
    if (context != call.card || p->reserved0 || p->reserved1 || p->srcLOD || p->dstLOD || !p->WidthInBytes ||
        (p->srcPitch && p->srcPitch < p->WidthInBytes) || (p->dstPitch && p->dstPitch < p->WidthInBytes))
        return emulated_misuse(INVALID_VALUE, "a copy's node has a wrong context, width, pitch or reserved field");
    if (p->srcMemoryType != DEVICE_MEMORY || p->dstMemoryType != DEVICE_MEMORY || p->Height != 1 || p->Depth != 1 ||
        p->srcY || p->srcZ || p->dstY || p->dstZ)
        return emulated_misuse(INVALID_VALUE, "only a node that copies one row within a card is emulated");
    node n = {.to = p->dstDevice + p->dstXInBytes, .from = p->srcDevice + p->srcXInBytes, .bytes = p->WidthInBytes};
    CUresult error = copy_within(call.card, NULL, n.to, n.from, n.bytes);
    return error ? error : add_node(call.card, made, handle, dependencies, count, &n);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *made, CUgraph handle, unsigned long long flags) {
    ENTER_OR_FAIL();
    if (!find_graph(call.card, handle, false))
        return INVALID_VALUE;
    if (flags)
        return emulated_misuse(INVALID_VALUE, "no flag of an executable graph is emulated");
    const graph *source = handle;
    graph *g = *made = add_graph(call.card, true);
    g->nodes = emulated_new((size_t)source->count * sizeof(node));
    for (; g->count < source->count; g->count++)
        g->nodes[g->count] = source->nodes[g->count];
    return 0;
}

static CUresult enqueue_dependents(const graph *g, emulated_stream *stream, int after) {
    CUresult error = 0;
    for (int number = g->count; number > after && !error; number--) {
        const node *n = &g->nodes[number - 1];
        if (n->after != after)
            continue;
        if (!n->launch.kernel)
            error = copy_within(g->card, stream, n->to, n->from, n->bytes);
        else if (find_kernel(g->card, (CUfunction)n->launch.kernel))
            emulated_enqueue(stream, run_grid, &n->launch, sizeof n->launch);
        else
            error = emulated_misuse(INVALID_HANDLE, "a graph's kernel was unloaded");
        error = error ? error : enqueue_dependents(g, stream, number);
    }
    return error;
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream given) {
    ENTER_OR_FAIL();
    emulated_stream *stream = emulated_stream_of(call.card, given);
    if (!stream || !find_graph(call.card, handle, true))
        return INVALID_VALUE;
    emulated_counts.replays++;
    return enqueue_dependents(handle, stream, 0);
}
