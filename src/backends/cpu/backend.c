#include "backends/cpu/backend.h"

#include "backends/cpu/kernels.h"

frit_capabilities frit_cpu_capabilities(const frit_options *options) {
    (void)options;
    return (frit_capabilities){.plan = {.has_small_loops = true,
                                        .has_parallel_loops = true,
                                        .reuses_across_types = true,
                                        .slices_in_place = true},
                               .has_library_products = true,
                               .tiles_for_cache = true,
                               .reduces_across_devices = true,
                               .saves_images = true};
}

/* It skips the steps that have their kernels already. */
void frit_compile_for_cpu(frit_codegen *codegen) {
    frit_kernel_set set = {.codegen = codegen};
    for (int id = 0; id < codegen->plan->step_count; id++)
        if (!codegen->is_absorbed[id] && !codegen->kernels[id].count)
            codegen->kernels[id] = frit_compile_step(&set, codegen->plan->steps[id]);
}

static frit_found_devices find_devices(frit_arena *arena, frit_options *options) {
    (void)arena;
    (void)options;
    return (frit_found_devices){.kind = "cpu"};
}

const frit_target frit_cpu_target = {.device_type = "Cpu",
                                     .find_devices = find_devices,
                                     .capabilities = frit_cpu_capabilities,
                                     .compile = frit_compile_for_cpu,
                                     .load = frit_load_image};
