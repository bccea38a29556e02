#include "backends/cpu/kernels.h"

/* The number of strips that marks a region's kernel. */
enum { REGION = 0 };

static bool same_source(const void *item, const void *key) {
    const frit_cpu_kernel *a = item, *b = key;
    return a->strips == b->strips && frit_function_equal(a->source, b->source);
}

static void generate(frit_kernel_set *set, frit_cpu_kernel *kernel) {
    frit_isa isa = set->target->isa;
    frit_lowering_options options = {frit_isa_lanes(isa), set->target->strict};
    frit_arena *arena = isa == FRIT_ISA_PORTABLE ? set->arena : frit_arena_child(set->scratch);
    if (kernel->strips == REGION)
        kernel->lowered.kernel = frit_lower_region(arena, kernel->source, options);
    else
        kernel->lowered = frit_lower_nest(arena, kernel->source, kernel->strips, options);
    frit_verify_kernel(arena, &kernel->lowered.kernel);
    if (isa == FRIT_ISA_PORTABLE) {
        kernel->frame_bytes = frit_interpreter_frame_bytes(&kernel->lowered.kernel);
        return;
    }
    frit_machine_code code = frit_assemble_kernel(set->scratch, &kernel->lowered.kernel, isa);
    kernel->frame_bytes = code.frame_bytes;
    kernel->lowered.kernel = (frit_kernel){0};
    frit_arena_end(arena);
    FRIT_PUSH(set->scratch, set->kernels, kernel);
    FRIT_PUSH(set->scratch, set->code, code);
}

const frit_cpu_kernel *frit_compile_nest(frit_kernel_set *set, const frit_function *nest, int64_t strips) {
    frit_cpu_kernel key = {.source = nest, .strips = strips};
    uint64_t hash = 0;
    for (int i = 0; i < nest->node_count; i++)
        hash = frit_hash_word(hash, frit_operation_hash(nest->nodes[i]));
    frit_cpu_kernel *kernel = frit_table_find(&set->known, hash, same_source, &key);
    if (!kernel) {
        kernel = FRIT_COPY(set->arena, frit_cpu_kernel, &key, 1);
        generate(set, kernel);
        frit_table_add(set->scratch, &set->known, hash, kernel);
    }
    return kernel;
}

const frit_cpu_kernel *frit_compile_region(frit_kernel_set *set, const frit_function *region) {
    return frit_compile_nest(set, region, REGION);
}

size_t frit_load_kernels(frit_kernel_set *set) {
    frit_native_kernel *entries = FRIT_ARRAY(set->scratch, frit_native_kernel, set->code.count);
    if (set->code.count)
        frit_load_code(set->arena, set->code.at, set->code.count, entries);
    size_t bytes = 0;
    for (int i = 0; i < set->code.count; i++) {
        set->kernels.at[i]->entry = entries[i];
        bytes += set->code.at[i].size;
    }
    return bytes;
}
