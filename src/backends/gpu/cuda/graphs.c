/* The runs that begin at one step share a *site*, which remembers the latest few. A run gets a graph when it comes for
 * the second time. A site whose graphs are not replayed enough to pay for their making is given up. */
#include "backends/gpu/cuda/graphs.h"

#include "backends/gpu/cuda/card.h"
#include "base/log.h"
#include "base/table.h"

#include <stdlib.h>

enum { FEWEST_COMMANDS = 3, RUNS_PER_SITE = 8, MOST_GRAPHS = 512 };
/* A site's debt rises by 1 for each run that has no graph and by BUILD_COST for each graph. A replay takes 1 off. */
enum { BUILD_COST = 8, MOST_DEBT = 128 };

typedef struct known_run {
    uint64_t hash;
    int64_t last_use;
    CUgraphExec graph; /* NULL if it has come only once. */
    char *key;         /* Of a graph: its commands, and then their addresses. */
    int count;
    int64_t frees; /* The card's, when the graph was made. */
} known_run;

typedef struct site {
    known_run runs[RUNS_PER_SITE];
    int debt;
} site;

struct frit_graphs {
    frit_cuda_card *card;
    frit_log_level log;
    pthread_mutex_t mutex; /* Only one thread at a time may use a CUDA graph. */
    site **sites;          /* By step, and NULL until a run begins there. */
    int site_count, graph_count;
    int64_t uses;
    bool has_failed, has_replayed;
};

#define CALL(g, name, ...) frit_cuda_outcome(&(g)->card->gpu, frit_cuda.name(__VA_ARGS__), #name)

/* The driver keeps a graph that is still in the queue until it has run. */
static void forget(frit_graphs *g, known_run *known) {
    if (known->graph) {
        frit_cuda.cuGraphExecDestroy(known->graph);
        g->graph_count--;
    }
    free(known->key);
    *known = (known_run){0};
}

static void clear_site(frit_graphs *g, site *s) {
    for (int i = 0; s && i < RUNS_PER_SITE; i++)
        forget(g, &s->runs[i]);
}

static void end_graphs(void *resource) {
    frit_graphs *g = resource;
    frit_enter_card(&g->card->gpu);
    for (int i = 0; i < g->site_count; i++) {
        clear_site(g, g->sites[i]);
        free(g->sites[i]);
    }
    frit_leave_card();
}

frit_graphs *frit_begin_graphs(frit_arena *arena, frit_gpu *gpu, int step_count, frit_log_level log) {
    frit_graphs *g = FRIT_NEW(arena, frit_graphs);
    *g = (frit_graphs){(frit_cuda_card *)gpu, log, PTHREAD_MUTEX_INITIALIZER, FRIT_ARRAY(arena, site *, step_count),
                       .site_count = step_count};
    frit_arena_defer(arena, end_graphs, g);
    return g;
}

static frit_status add_node(const frit_graphs *g, CUgraph graph, const frit_gpu_command *command,
                            void *const *addresses, CUgraphNode *last) {
    CUgraphNode before = *last;
    const CUgraphNode *dependencies = before ? &before : NULL;
    if (!command->kernel) {
        CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                              .srcDevice = (uintptr_t)addresses[1],
                              .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                              .dstDevice = (uintptr_t)addresses[0],
                              .WidthInBytes = (size_t)command->size,
                              .Height = 1,
                              .Depth = 1};
        return CALL(g, cuGraphAddMemcpyNode, last, graph, dependencies, before != NULL, &copy, g->card->context);
    }
    void *arguments[FRIT_MAX_KERNEL_ARRAYS];
    for (int i = 0; i < command->address_count; i++)
        arguments[i] = (void *)&addresses[i];
    CUDA_KERNEL_NODE_PARAMS launch = {
        command->kernel, (unsigned)command->size, 1, 1, (unsigned)command->group_size, 1, 1, .kernelParams = arguments};
    return CALL(g, cuGraphAddKernelNode_v2, last, graph, dependencies, before != NULL, &launch);
}

/* Each node waits for the one before. */
static frit_status make_graph(const frit_graphs *g, const frit_straight_run *run, CUgraphExec *out) {
    CUgraph graph = NULL;
    CUgraphNode last = NULL;
    frit_status status = CALL(g, cuGraphCreate, &graph, 0);
    void *const *addresses = run->addresses;
    for (int i = 0; i < run->count && !status; addresses += run->commands[i++].address_count)
        status = add_node(g, graph, &run->commands[i], addresses, &last);
    status = status ? status : CALL(g, cuGraphInstantiateWithFlags, out, graph, 0);
    if (graph)
        frit_cuda.cuGraphDestroy(graph);
    return status;
}

static size_t command_bytes(const frit_straight_run *run) {
    return (size_t)run->count * sizeof *run->commands;
}

static size_t address_bytes(const frit_straight_run *run) {
    return (size_t)run->address_count * sizeof *run->addresses;
}

static frit_status build(frit_graphs *g, const frit_straight_run *run, known_run *known) {
    CUgraphExec graph = NULL;
    if (!(known->key = malloc(command_bytes(run) + address_bytes(run))))
        return frit_out_of_memory();
    memcpy(known->key, run->commands, command_bytes(run));
    memcpy(known->key + command_bytes(run), (const void *)run->addresses, address_bytes(run));
    known->count = run->count;
    known->frees = atomic_load(&g->card->frees);
    FRIT_TRY(make_graph(g, run, &graph));
    known->graph = graph;
    g->graph_count++;
    return NULL;
}

/* A copy's node may hold on to its allocations, and not to their addresses alone. So it is good only until the card
 * frees one. */
static bool is_graph_of(const frit_graphs *g, const known_run *known, const frit_straight_run *run) {
    bool has_freed = known->frees != atomic_load(&g->card->frees);
    for (int i = 0; has_freed && i < run->count; i++)
        if (!run->commands[i].kernel)
            return false;
    return known->count == run->count && !memcmp(known->key, run->commands, command_bytes(run)) &&
           !memcmp(known->key + command_bytes(run), (const void *)run->addresses, address_bytes(run));
}

/* A run that is new takes the place of the least recently used, and the result is then NULL. */
static known_run *recall(frit_graphs *g, site *s, const frit_straight_run *run) {
    uint64_t hash = frit_hash_bytes(frit_hash_bytes(0, run->commands, command_bytes(run)), (const void *)run->addresses,
                                    address_bytes(run));
    known_run *oldest = s->runs;
    for (known_run *known = s->runs; known < s->runs + RUNS_PER_SITE; known++) {
        if (known->last_use && known->hash == hash) {
            if (known->graph && !is_graph_of(g, known, run))
                forget(g, known);
            known->hash = hash;
            known->last_use = ++g->uses;
            return known;
        }
        oldest = known->last_use < oldest->last_use ? known : oldest;
    }
    forget(g, oldest);
    *oldest = (known_run){hash, .last_use = ++g->uses};
    return NULL;
}

static frit_status replay_at(frit_graphs *g, site *s, const frit_straight_run *run, bool *is_queued) {
    known_run *known = recall(g, s, run);
    bool builds = known && !known->graph && g->graph_count < MOST_GRAPHS;
    s->debt += builds ? BUILD_COST : known && known->graph ? -(s->debt > 0) : 1;
    if (s->debt > MOST_DEBT) {
        frit_log(g->log, FRIT_LOG_INFO, "a run of %d launches and copies gets no more CUDA graphs: %s", run->count,
                 known && !builds ? "the program has too many" : "its addresses seldom repeat");
        clear_site(g, s);
        return NULL;
    }
    if (builds)
        FRIT_TRY(build(g, run, known));
    if (!known || !known->graph)
        return NULL;
    CUresult code = frit_cuda.cuGraphLaunch(known->graph, g->card->streams[FRIT_COMPUTE_QUEUE]);
    FRIT_TRY(frit_cuda_outcome(&g->card->gpu, code, "cuGraphLaunch"));
    *is_queued = true;
    if (!g->has_replayed)
        frit_log(g->log, FRIT_LOG_INFO, "a program has begun to replay CUDA graphs");
    g->has_replayed = true;
    return NULL;
}

/* NULL if the run is to have no graph. */
static site *find_site(frit_graphs *g, const frit_straight_run *run) {
    const frit_gpu_command *first = run->commands;
    while (first < run->commands + run->count - 1 && !first->kernel)
        first++;
    site **s = &g->sites[first->step];
    *s = *s ? *s : calloc(1, sizeof **s);
    return *s && (*s)->debt <= MOST_DEBT ? *s : NULL;
}

bool frit_replay_run(frit_graphs *g, const frit_straight_run *run) {
    if (run->count < FEWEST_COMMANDS)
        return false;
    bool is_queued = false;
    pthread_mutex_lock(&g->mutex);
    site *s = g->has_failed ? NULL : find_site(g, run);
    frit_enter_card(&g->card->gpu);
    frit_status failure = s ? replay_at(g, s, run, &is_queued) : NULL;
    for (int i = 0; failure && i < g->site_count; i++)
        clear_site(g, g->sites[i]);
    frit_leave_card();
    g->has_failed |= failure != NULL;
    pthread_mutex_unlock(&g->mutex);
    if (failure && !atomic_load(&g->card->gpu.driver.failure))
        frit_log(g->log, FRIT_LOG_WARNING, "a program launches its kernels one by one, without CUDA graphs: %s",
                 frit_status_message(failure));
    frit_status_free(failure);
    return is_queued;
}
