/* Checks a launch against CUDA's limits, and queues it. */
#include "kernel.h"

#include <string.h>

enum { MOST_DEPTH = 64, MOST_BLOCKS_IN_Y_OR_Z = 65535 };

static bool is_within(dim3 size, dim3 most) {
    return size.x && size.y && size.z && size.x <= most.x && size.y <= most.y && size.z <= most.z;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream handle, void **parameters,
                        void **extra) {
    ENTER();
    launch l = {find_kernel(call.card, function), {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, {0}};
    if (!l.kernel)
        return emulated_misuse(INVALID_HANDLE, "a kernel is not of the current context, or was unloaded");
    emulated_stream *stream = emulated_stream_of(call.card, handle);
    if (!stream)
        return INVALID_HANDLE;
    if (!is_within(l.grid, (dim3){INT32_MAX, MOST_BLOCKS_IN_Y_OR_Z, MOST_BLOCKS_IN_Y_OR_Z}))
        return emulated_misuse(INVALID_VALUE, "%s cannot have %u x %u x %u blocks", l.kernel->name, grid_x, grid_y,
                               grid_z);
    unsigned threads = block_x * block_y * block_z;
    if (!is_within(l.block, (dim3){MOST_THREADS, MOST_THREADS, MOST_DEPTH}) || threads > MOST_THREADS ||
        threads > (unsigned)l.kernel->most_threads)
        return emulated_misuse(INVALID_VALUE, "%s cannot have %u x %u x %u threads", l.kernel->name, block_x, block_y,
                               block_z);
    if (shared_bytes || extra)
        return emulated_misuse(INVALID_VALUE, "dynamic shared memory and packed parameters are not emulated");
    for (int i = 0; i < l.kernel->parameter_count; i++) {
        void *address;
        memcpy((void *)&address, parameters[i], sizeof address);
        l.arguments[i] = place_of(address);
    }
    emulated_enqueue(stream, run_grid, &l, sizeof l);
    return 0;
}
