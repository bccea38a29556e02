/* The GPU back end: it gives each step of a plan a routine that queues kernels, or that goes by way of the CPU. */
#ifndef FRIT_BACKENDS_GPU_BACKEND_H
#define FRIT_BACKENDS_GPU_BACKEND_H

#include "backends/cpu/backend.h"
#include "backends/gpu/program.h"
#include "passes/place.h"

typedef struct frit_gpu_code {
    frit_cpu_program counts; /* With the routines. Products count as the library's. */
    frit_gpu_program *program;
    frit_placement *placement; /* What runs on the CPU, and why. */
} frit_gpu_code;

/* Also sets the size of each step's workspace in the plan. */
frit_gpu_code frit_compile_for_gpu(frit_arena *arena, frit_plan *plan, const frit_options *options,
                                   frit_call_resolver resolver, int64_t scratch_limit);

#endif
