#include "backends/cpu/kernels.h"

#include "backends/cpu/jit/jit.h"
#include "ir/library_operation.h"
#include "kernel/interpret.h"
#include "lower/lower.h"

/* The number of strips that marks a region's kernel. */
enum { REGION = 0 };

static bool same_source(const void *item, const void *key) {
    const frit_cpu_kernel *a = item, *b = key;
    return a->strips == b->strips && a->is_stage == b->is_stage && frit_function_equal(a->source, b->source);
}

static frit_lowering_options lowering_options(const frit_options *options) {
    return (frit_lowering_options){frit_isa_lanes(options->isa), options->strict, frit_machine_of(options)};
}

static frit_lowered_nest lower(frit_arena *arena, const frit_plan *plan, const frit_options *options,
                               const frit_cpu_kernel *kernel) {
    frit_lowering_options lowering = lowering_options(options);
    if (!kernel->source)
        return (frit_lowered_nest){.kernel = frit_lower_small_loop(arena, plan, kernel->loop, lowering)};
    if (kernel->strips == REGION)
        return (frit_lowered_nest){.kernel = frit_lower_region(arena, kernel->source, lowering)};
    return (kernel->is_stage ? frit_lower_stage : frit_lower_nest)(arena, kernel->source, kernel->strips, lowering);
}

/* Those before the addresses of its tables. */
static int count_arguments(const frit_plan *plan, const frit_cpu_kernel *kernel) {
    if (!kernel->source)
        return plan->buffers.count + FRIT_SMALL_LOOP_WORDS;
    return kernel->source->parameter_count + kernel->source->result_count +
           (kernel->strips == REGION ? FRIT_COMPARATOR_WORDS : FRIT_NEST_WORDS);
}

static frit_cpu_kernel *compile(frit_kernel_set *set, frit_cpu_kernel wanted) {
    const frit_codegen *g = set->codegen;
    frit_arena *scratch = frit_arena_child(g->image->arena);
    frit_lowered_nest lowered = lower(scratch, g->plan, g->options, &wanted);
    lowered.kernel.first_table = count_arguments(g->plan, &wanted);
    frit_verify_kernel(scratch, &lowered.kernel);
    frit_machine_code code = {.frame_bytes = frit_interpreter_frame_bytes(&lowered.kernel)};
    if (g->options->isa != FRIT_ISA_PORTABLE)
        code = frit_assemble_kernel(scratch, &lowered.kernel, g->options->isa);

    frit_host_kernel record = {.instruction_bytes = (int64_t)code.instruction_bytes,
                               .frame_bytes = (int64_t)code.frame_bytes,
                               .grid_rank = lowered.grid_rank,
                               .grain = lowered.grain,
                               .cycles = lowered.cycles,
                               .repeats_work = lowered.repeats_work};
    memcpy(record.grid, lowered.grid, sizeof record.grid);
    wanted.index =
        frit_add_host_kernel(g->image, &lowered.kernel, (frit_str){(const char *)code.bytes, code.size}, record);
    wanted.number = set->count++;
    frit_arena_end(scratch);
    return FRIT_COPY(g->arena, frit_cpu_kernel, &wanted, 1);
}

static int64_t use(frit_kernel_set *set, const void *place, const frit_cpu_kernel *kernel) {
    frit_codegen *g = set->codegen;
    g->kernel_uses = FRIT_COPY(g->arena, frit_kernel_use, (&(frit_kernel_use){place, kernel, g->kernel_uses}), 1);
    return kernel->index;
}

static int64_t compile_function(frit_kernel_set *set, frit_cpu_kernel key) {
    const frit_function *function = key.source;
    uint64_t hash = 0;
    for (int i = 0; i < function->node_count; i++)
        hash = frit_hash_word(hash, frit_operation_hash(function->nodes[i]));
    frit_cpu_kernel *kernel = frit_table_find(&set->known, hash, same_source, &key);
    if (!kernel) {
        kernel = compile(set, key);
        frit_table_add(set->codegen->image->arena, &set->known, hash, kernel);
    }
    return use(set, function, kernel);
}

frit_ints frit_compile_step(frit_kernel_set *set, const frit_step *step) {
    frit_arena *arena = set->codegen->image->arena;
    FRIT_VECTOR(int64_t) kernels = {0};
    for (int n = 0; n < frit_nests_of(step).count; n++) {
        const frit_fused_nest *nest = &frit_nests_of(step).at[n];
        bool is_stage = nest->stage.rows > 0;
        frit_cpu_kernel key = {nest->function, .strips = is_stage ? nest->stage.rows : step->fusion.strips, is_stage};
        FRIT_PUSH(arena, kernels, compile_function(set, key));
    }
    if (step->kind == FRIT_STEP_SMALL_LOOP)
        FRIT_PUSH(arena, kernels, use(set, step, compile(set, (frit_cpu_kernel){.loop = step})));
    if (step->kind == FRIT_STEP_LIBRARY && step->node->op == FRIT_OP_SORT &&
        frit_sort_needs_comparator(frit_library_operation(arena, step->node)))
        FRIT_PUSH(arena, kernels, compile_function(set, (frit_cpu_kernel){step->node->regions[0], .strips = REGION}));
    return (frit_ints){kernels.at, kernels.count};
}

void frit_print_cpu_kernel(frit_text *text, const frit_plan *plan, const frit_options *options,
                           const frit_cpu_kernel *kernel) {
    frit_arena *scratch = frit_arena_child(text->arena);
    frit_lowered_nest lowered = lower(scratch, plan, options, kernel);
    if (!kernel->source)
        frit_describe_small_loop(text, plan, kernel->loop, lowering_options(options));
    else if (kernel->strips != REGION)
        frit_describe_nest(text, kernel->source, kernel->strips, lowering_options(options));
    frit_print(text, "\n");
    frit_print_kernel(text, &lowered.kernel);
    frit_arena_end(scratch);
}
