#include "backends/cpu/kernels.h"

/* The number of strips that marks a region's kernel. */
enum { REGION = 0 };

static bool same_source(const void *item, const void *key) {
    const frit_cpu_kernel *a = item, *b = key;
    return a->strips == b->strips && frit_function_equal(a->source, b->source);
}

static frit_lowering_options lowering_options(const frit_kernel_set *set) {
    return (frit_lowering_options){frit_isa_lanes(set->target->isa), set->target->strict};
}

/* Only the interpreter needs a kernel's instructions after they are assembled. */
static frit_arena *arena_for_instructions(const frit_kernel_set *set) {
    return set->target->isa == FRIT_ISA_PORTABLE ? set->arena : frit_arena_child(set->scratch);
}

static void assemble(frit_kernel_set *set, frit_cpu_kernel *kernel, frit_arena *arena) {
    frit_isa isa = set->target->isa;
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
        frit_arena *arena = arena_for_instructions(set);
        if (strips == REGION)
            kernel->lowered.kernel = frit_lower_region(arena, nest, lowering_options(set));
        else
            kernel->lowered = frit_lower_nest(arena, nest, strips, lowering_options(set));
        assemble(set, kernel, arena);
        frit_table_add(set->scratch, &set->known, hash, kernel);
    }
    return kernel;
}

const frit_cpu_kernel *frit_compile_region(frit_kernel_set *set, const frit_function *region) {
    return frit_compile_nest(set, region, REGION);
}

const frit_cpu_kernel *frit_compile_small_loop(frit_kernel_set *set, const frit_plan *plan, const frit_step *step) {
    frit_cpu_kernel *kernel = FRIT_NEW(set->arena, frit_cpu_kernel);
    frit_arena *arena = arena_for_instructions(set);
    kernel->lowered.kernel = frit_lower_small_loop(arena, plan, step, lowering_options(set));
    assemble(set, kernel, arena);
    return kernel;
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
