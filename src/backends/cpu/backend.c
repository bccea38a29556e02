#include "backends/cpu/backend.h"

#include "backends/cpu/fusion.h"

/* The comparator's frame holds its kernel's own, then the arguments, then the answer. */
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

frit_cpu_program frit_compile_for_cpu(frit_arena *arena, frit_plan *plan, frit_cpu_target target,
                                      frit_call_resolver resolver) {
    frit_kernel_set set = {
        .arena = arena, .scratch = frit_arena_child(arena), .target = FRIT_COPY(arena, frit_cpu_target, &target, 1)};
    frit_routine *routines = FRIT_ARRAY(arena, frit_routine, plan->step_count);
    frit_cpu_program program = {.routines = routines};
    for (int i = 0; i < plan->step_count; i++) {
        const frit_step *step = plan->steps[i];
        if (step->kind != FRIT_STEP_FUSION && step->kind != FRIT_STEP_LIBRARY)
            continue;
        routines[i] = step->kind == FRIT_STEP_FUSION ? frit_prepare_fusion(&set, step)
                                                     : prepare_library_call(&set, step->node, resolver);
        plan->buffers[step->workspace].bytes = (int64_t)routines[i].workspace_bytes;
        program.generated += step->stage_count;
        program.library += step->kind == FRIT_STEP_LIBRARY;
    }
    program.code_bytes = frit_load_kernels(&set);
    frit_arena_end(set.scratch);
    return program;
}
