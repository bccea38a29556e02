/* Checks a launch against CUDA's limits, and queues it. */
#include "kernel.h"

#include <string.h>

enum { MOST_DEPTH = 64, MOST_BLOCKS_IN_Y_OR_Z = 65535 };

static bool is_within(dim3 size, dim3 most) {
    return size.x && size.y && size.z && size.x <= most.x && size.y <= most.y && size.z <= most.z;
}

CUresult prepare_launch(const emulated_card *card, const CUDA_KERNEL_NODE_PARAMS *p, launch *out) {
    launch l = {find_kernel(card, p->func),
                {p->gridDimX, p->gridDimY, p->gridDimZ},
                {p->blockDimX, p->blockDimY, p->blockDimZ},
                {0}};
    if (!l.kernel)
        return emulated_misuse(INVALID_HANDLE, "a kernel is not of the current context, or was unloaded");
    if (!is_within(l.grid, (dim3){INT32_MAX, MOST_BLOCKS_IN_Y_OR_Z, MOST_BLOCKS_IN_Y_OR_Z}))
        return emulated_misuse(INVALID_VALUE, "%s cannot have %u x %u x %u blocks", l.kernel->name, l.grid.x, l.grid.y,
                               l.grid.z);
    unsigned threads = l.block.x * l.block.y * l.block.z;
    if (!is_within(l.block, (dim3){MOST_THREADS, MOST_THREADS, MOST_DEPTH}) || threads > MOST_THREADS ||
        threads > (unsigned)l.kernel->most_threads)
        return emulated_misuse(INVALID_VALUE, "%s cannot have %u x %u x %u threads", l.kernel->name, l.block.x,
                               l.block.y, l.block.z);
    if (p->sharedMemBytes || p->extra)
        return emulated_misuse(INVALID_VALUE, "dynamic shared memory and packed parameters are not emulated");
    for (int i = 0; i < l.kernel->parameter_count; i++) {
        void *address;
        memcpy((void *)&address, p->kernelParams[i], sizeof address);
        l.arguments[i] = place_of(address);
    }
    *out = l;
    return 0;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream handle, void **parameters,
                        void **extra) {
    ENTER();
    emulated_stream *stream = emulated_stream_of(call.card, handle);
    CUDA_KERNEL_NODE_PARAMS p = {function, grid_x,  grid_y,       grid_z,     block_x,
                                 block_y,  block_z, shared_bytes, parameters, .extra = extra};
    launch l;
    CUresult error = stream ? prepare_launch(call.card, &p, &l) : INVALID_HANDLE;
    if (!error)
        emulated_enqueue(stream, run_grid, &l, sizeof l);
    emulated_counts.launches += !error;
    return error;
}
