#include "library/prepare.h"

static frit_routine resolve_custom_call(frit_arena *arena, const frit_library_options *options,
                                        const frit_operation *operation, frit_call_resolver resolver) {
    frit_routine routine = {0};
    /* A front end may have seeds of its own, which make a run repeat. */
    if (frit_operation_calls(operation, "frit.seed") && resolver.find &&
        resolver.find(resolver.context, arena, operation, &routine))
        return routine;
    if (!frit_prepare_custom_call(arena, options, operation, &routine) &&
        !(resolver.find && resolver.find(resolver.context, arena, operation, &routine)))
        frit_fail_at(operation, FRIT_UNIMPLEMENTED, "no handler is registered for the target \"%.*s\"",
                     FRIT_STR_ARG(operation->attrs.custom_call->call_target_name));
    return routine;
}

frit_routine frit_prepare_library_call(frit_arena *arena, const frit_library_options *options,
                                       const frit_operation *operation, const frit_comparator *comparator,
                                       frit_call_resolver resolver) {
    switch (operation->op) {
    case FRIT_OP_DOT: return frit_prepare_dot(arena, options, operation);
    case FRIT_OP_RAGGED_DOT: return frit_prepare_ragged_dot(arena, options, operation);
    case FRIT_OP_CONVOLUTION: return frit_prepare_convolution(arena, options, operation);
    case FRIT_OP_ATTENTION:
    case FRIT_OP_ATTENTION_GRADIENT: return frit_prepare_attention(arena, options, operation);
    case FRIT_OP_SORT: return frit_prepare_sort(arena, options, operation, comparator);
    case FRIT_OP_TOP_K: return frit_prepare_top_k(arena, options, operation);
    case FRIT_OP_SEARCH: return frit_prepare_search(arena, options, operation);
    case FRIT_OP_FFT: return frit_prepare_fft(arena, options, operation);
    case FRIT_OP_CHOLESKY: return frit_prepare_cholesky(arena, options, operation);
    case FRIT_OP_TRIANGULAR_SOLVE: return frit_prepare_triangular_solve(arena, options, operation);
    default: FRIT_ASSERT(operation->op == FRIT_OP_CUSTOM_CALL);
    }
    return resolve_custom_call(arena, options, operation, resolver);
}
