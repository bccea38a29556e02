/* Replays straight runs of launches and copies as CUDA graphs, which cost the host one call each.
 *
 * A graph is found by the very commands that it was made of, addresses included, so it cannot be stale. It is built
 * node by node. Nothing is captured from a stream, so other threads may use the card meanwhile. */
#ifndef FRIT_BACKENDS_GPU_CUDA_GRAPHS_H
#define FRIT_BACKENDS_GPU_CUDA_GRAPHS_H

#include "backends/gpu/gpu.h"

enum { FRIT_MOST_RUN_COMMANDS = 256, FRIT_MOST_RUN_ADDRESSES = 4 * FRIT_MAX_KERNEL_ARRAYS };

/* A launch; or without a kernel, a copy to its first address from its second. It has no padding. */
typedef struct frit_gpu_command {
    void *kernel;
    int64_t size; /* In work-groups, or in bytes. */
    int32_t group_size, address_count;
    int64_t step; /* That launches it. */
} frit_gpu_command;

typedef struct frit_straight_run {
    int count, address_count;
    frit_gpu_command commands[FRIT_MOST_RUN_COMMANDS];
    void *addresses[FRIT_MOST_RUN_ADDRESSES]; /* Those of each command in turn. */
} frit_straight_run;

/* The graphs of one program on one card. Any thread may use them. */
typedef struct frit_graphs frit_graphs;

/* They last as long as the arena, and their kernels must outlast them. */
frit_graphs *frit_begin_graphs(frit_arena *arena, frit_gpu *gpu, int step_count, frit_log_level log);
/* Adds the whole run to the compute queue; or else adds nothing, and returns false. */
bool frit_replay_run(frit_graphs *graphs, const frit_straight_run *run);

#endif
