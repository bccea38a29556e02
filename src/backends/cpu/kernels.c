#include "backends/cpu/kernels.h"

/* The number of strips that marks a region's kernel. */
enum { REGION = 0 };

static bool same_source(const void *item, const void *key) {
    const frit_cpu_kernel *a = item, *b = key;
    return a->strips == b->strips && frit_function_equal(a->source, b->source);
}

static frit_lowered_nest lower(frit_arena *arena, const frit_plan *plan, const frit_cpu_kernel *kernel) {
    frit_lowering_options options = {frit_isa_lanes(kernel->target->isa), kernel->target->strict};
    if (!kernel->source)
        return (frit_lowered_nest){.kernel = frit_lower_small_loop(arena, plan, kernel->loop, options)};
    if (kernel->strips == REGION)
        return (frit_lowered_nest){.kernel = frit_lower_region(arena, kernel->source, options)};
    return frit_lower_nest(arena, kernel->source, kernel->strips, options);
}

/* Only the interpreter needs a kernel's instructions after they are assembled. */
static frit_cpu_kernel *compile(frit_kernel_set *set, const frit_plan *plan, frit_cpu_kernel wanted) {
    frit_isa isa = set->target->isa;
    frit_arena *arena = isa == FRIT_ISA_PORTABLE ? set->arena : frit_arena_child(set->scratch);
    frit_cpu_kernel *kernel = FRIT_COPY(set->arena, frit_cpu_kernel, &wanted, 1);
    kernel->target = set->target;
    kernel->number = set->count++;
    kernel->lowered = lower(arena, plan, kernel);
    frit_verify_kernel(arena, &kernel->lowered.kernel);
    if (isa == FRIT_ISA_PORTABLE) {
        kernel->frame_bytes = frit_interpreter_frame_bytes(&kernel->lowered.kernel);
        return kernel;
    }
    frit_machine_code code = frit_assemble_kernel(set->scratch, &kernel->lowered.kernel, isa);
    kernel->frame_bytes = code.frame_bytes;
    kernel->code_bytes = code.size;
    kernel->instruction_bytes = code.instruction_bytes;
    kernel->lowered.kernel = (frit_kernel){0};
    frit_arena_end(arena);
    FRIT_PUSH(set->scratch, set->kernels, kernel);
    FRIT_PUSH(set->scratch, set->code, code);
    return kernel;
}

static const frit_cpu_kernel *use(frit_kernel_set *set, const void *place, const frit_cpu_kernel *kernel) {
    set->uses = FRIT_COPY(set->arena, frit_kernel_use, (&(frit_kernel_use){place, kernel, set->uses}), 1);
    return kernel;
}

const frit_cpu_kernel *frit_compile_nest(frit_kernel_set *set, const frit_function *nest, int64_t strips) {
    frit_cpu_kernel key = {.source = nest, .strips = strips};
    uint64_t hash = 0;
    for (int i = 0; i < nest->node_count; i++)
        hash = frit_hash_word(hash, frit_operation_hash(nest->nodes[i]));
    frit_cpu_kernel *kernel = frit_table_find(&set->known, hash, same_source, &key);
    if (!kernel) {
        kernel = compile(set, NULL, key);
        frit_table_add(set->scratch, &set->known, hash, kernel);
    }
    return use(set, nest, kernel);
}

const frit_cpu_kernel *frit_compile_region(frit_kernel_set *set, const frit_function *region) {
    return frit_compile_nest(set, region, REGION);
}

const frit_cpu_kernel *frit_compile_small_loop(frit_kernel_set *set, const frit_plan *plan, const frit_step *step) {
    return use(set, step, compile(set, plan, (frit_cpu_kernel){.loop = step}));
}

size_t frit_load_kernels(frit_kernel_set *set) {
    frit_native_kernel *entries = FRIT_ARRAY(set->scratch, frit_native_kernel, set->code.count);
    frit_load_code(set->arena, set->code.at, set->code.count, entries);
    size_t bytes = 0;
    for (int i = 0; i < set->code.count; i++) {
        set->kernels.at[i]->entry = entries[i];
        bytes += set->code.at[i].size;
    }
    return bytes;
}

void frit_print_cpu_kernel(frit_text *text, const frit_plan *plan, const frit_cpu_kernel *kernel) {
    frit_arena *scratch = frit_arena_child(text->arena);
    frit_lowered_nest lowered = lower(scratch, plan, kernel);
    frit_print_kernel(text, &lowered.kernel);
    frit_arena_end(scratch);
}
