#include "backends/cpu/backend.h"

#include "backends/cpu/fusion.h"

typedef struct compiler {
    frit_kernel_set set;
    frit_plan *plan;
    frit_call_resolver resolver;
    frit_routine *routines;
    frit_cpu_program program;
} compiler;

typedef struct small_loop {
    const frit_cpu_kernel *kernel;
    int buffer_count;
} small_loop;

/* The memory of a comparator or a small loop holds the kernel's frame, and then its arguments. */
static size_t arguments_offset(const frit_cpu_kernel *kernel) {
    return (size_t)frit_round_up((int64_t)kernel->frame_bytes, FRIT_ALIGNMENT);
}

static bool compare_elements(const void *state, const void *const *elements, void *frame) {
    const frit_cpu_kernel *kernel = state;
    int count = kernel->source->parameter_count;
    int64_t *arguments = (int64_t *)((char *)frame + arguments_offset(kernel));
    const uint8_t *answer = (const uint8_t *)&arguments[count + 1];
    for (int i = 0; i < count; i++)
        arguments[i] = (intptr_t)elements[i];
    arguments[count] = (intptr_t)answer;
    frit_run_kernel(kernel, arguments, frame);
    return *answer;
}

static frit_routine prepare_sort(frit_kernel_set *set, const frit_node *node) {
    if (!frit_sort_needs_comparator(node))
        return frit_prepare_sort(set->arena, set->target, node, NULL);
    const frit_cpu_kernel *kernel = frit_compile_region(set, node->regions[0]);
    size_t argument_bytes = ((size_t)kernel->source->parameter_count + 2) * sizeof(int64_t);
    frit_comparator comparator = {compare_elements, kernel, arguments_offset(kernel) + argument_bytes};
    return frit_prepare_sort(set->arena, set->target, node, &comparator);
}

static frit_status run_small_loop(const void *state, const frit_call *call) {
    static const atomic_bool never;
    const small_loop *loop = state;
    int64_t *arguments = (int64_t *)((char *)call->workspace + arguments_offset(loop->kernel));
    for (int i = 0; i < loop->buffer_count; i++)
        arguments[i] = (intptr_t)call->operands[i];
    arguments[loop->buffer_count] = (intptr_t)(call->cancel ? call->cancel : &never);
    frit_run_kernel(loop->kernel, arguments, call->workspace);
    return frit_check_cancel(call->cancel);
}

static frit_routine prepare_small_loop(frit_kernel_set *set, const frit_plan *plan, const frit_step *step) {
    small_loop loop = {frit_compile_small_loop(set, plan, step), step->buffer_count};
    size_t argument_bytes = ((size_t)step->buffer_count + 1) * sizeof(int64_t);
    return (frit_routine){run_small_loop, FRIT_COPY(set->arena, small_loop, &loop, 1),
                          arguments_offset(loop.kernel) + argument_bytes};
}

static frit_routine prepare_custom_call(const frit_kernel_set *set, const frit_node *node,
                                        frit_call_resolver resolver) {
    frit_routine routine = {0};
    if (!frit_prepare_custom_call(set->arena, set->target, node, &routine) &&
        !(resolver.find && resolver.find(resolver.context, set->arena, node, &routine)))
        frit_fail_at(node, FRIT_UNIMPLEMENTED, "no handler is registered for the target \"%.*s\"",
                     FRIT_STR_ARG(node->attrs.custom_call->call_target_name));
    return routine;
}

static frit_routine prepare_library_call(frit_kernel_set *set, const frit_node *node, frit_call_resolver resolver) {
    switch (node->op) {
    case FRIT_OP_DOT: return frit_prepare_dot(set->arena, set->target, node);
    case FRIT_OP_CONVOLUTION: return frit_prepare_convolution(set->arena, set->target, node);
    case FRIT_OP_SORT: return prepare_sort(set, node);
    case FRIT_OP_TOP_K: return frit_prepare_top_k(set->arena, set->target, node);
    case FRIT_OP_FFT: return frit_prepare_fft(set->arena, set->target, node);
    case FRIT_OP_CHOLESKY: return frit_prepare_cholesky(set->arena, set->target, node);
    case FRIT_OP_TRIANGULAR_SOLVE: return frit_prepare_triangular_solve(set->arena, set->target, node);
    default: return prepare_custom_call(set, node, resolver);
    }
}

static void compile_block(compiler *c, frit_block block) {
    for (int i = 0; i < block.count; i++) {
        const frit_step *step = block.steps[i];
        frit_routine *routine = &c->routines[step->id];
        if (step->kind == FRIT_STEP_FUSION) {
            *routine = frit_prepare_fusion(&c->set, step);
            c->program.generated += step->stage_count;
        } else if (step->kind == FRIT_STEP_SMALL_LOOP) {
            *routine = prepare_small_loop(&c->set, c->plan, step);
            c->program.generated++;
        } else if (step->kind == FRIT_STEP_LIBRARY) {
            *routine = prepare_library_call(&c->set, step->node, c->resolver);
            c->program.library++;
        }
        for (int b = 0; b < step->block_count && !routine->run; b++)
            compile_block(c, step->blocks[b]);
        if (routine->run)
            c->plan->buffers[step->workspace].bytes = (int64_t)routine->workspace_bytes;
    }
}

frit_cpu_program frit_compile_for_cpu(frit_arena *arena, frit_plan *plan, frit_cpu_target target,
                                      frit_call_resolver resolver) {
    compiler c = {.set = {.arena = arena,
                          .scratch = frit_arena_child(arena),
                          .target = FRIT_COPY(arena, frit_cpu_target, &target, 1)},
                  .plan = plan,
                  .resolver = resolver,
                  .routines = FRIT_ARRAY(arena, frit_routine, plan->step_count)};
    compile_block(&c, plan->main);
    c.program.routines = c.routines;
    c.program.code_bytes = frit_load_kernels(&c.set);
    frit_arena_end(c.set.scratch);
    return c.program;
}
