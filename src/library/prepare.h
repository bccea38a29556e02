/* The functions behind `frit_prepare_library_call`, one for each op. */
#ifndef FRIT_LIBRARY_PREPARE_H
#define FRIT_LIBRARY_PREPARE_H

#include "library/stages.h"

/* How many of the threads can each have a workspace of this size. At least one. */
static inline int frit_affordable_threads(const frit_library_options *options, size_t bytes) {
    if (options->workspace_limit == 0 || bytes == 0)
        return options->threads;
    return (int)frit_max(1, frit_min(options->threads, options->workspace_limit / (int64_t)bytes));
}

/* Operands and result are all f32 or all f64, and no operand is empty. */
frit_routine frit_prepare_dot(frit_arena *arena, const frit_library_options *options, const frit_operation *operation);
frit_routine frit_prepare_convolution(frit_arena *arena, const frit_library_options *options,
                                      const frit_operation *operation);
/* The same, as methods in the sense of stages.h. The stages may be NULL. */
frit_routine frit_prepare_staged_dot(frit_arena *arena, const frit_library_options *options,
                                     const frit_operation *operation, frit_stages *stages);
frit_routine frit_prepare_staged_convolution(frit_arena *arena, const frit_library_options *options,
                                             const frit_operation *operation, frit_stages *stages);

frit_routine frit_prepare_search(frit_arena *arena, const frit_library_options *options,
                                 const frit_operation *operation);
frit_routine frit_prepare_ragged_dot(frit_arena *arena, const frit_library_options *options,
                                     const frit_operation *operation);
frit_routine frit_prepare_attention(frit_arena *arena, const frit_library_options *options,
                                    const frit_operation *operation);

frit_routine frit_prepare_sort(frit_arena *arena, const frit_library_options *options, const frit_operation *operation,
                               const frit_comparator *comparator);
frit_routine frit_prepare_top_k(frit_arena *arena, const frit_library_options *options,
                                const frit_operation *operation);

/* These three take f32, f64 and the complex types. */
frit_routine frit_prepare_fft(frit_arena *arena, const frit_library_options *options, const frit_operation *operation);
frit_routine frit_prepare_cholesky(frit_arena *arena, const frit_library_options *options,
                                   const frit_operation *operation);
frit_routine frit_prepare_triangular_solve(frit_arena *arena, const frit_library_options *options,
                                           const frit_operation *operation);

/* Returns false if the target is none of the library's own. The operation is laid out, and its results may be empty. */
bool frit_prepare_custom_call(frit_arena *arena, const frit_library_options *options, const frit_operation *operation,
                              frit_routine *out);

#endif
