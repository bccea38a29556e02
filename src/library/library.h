/* The library: the ops that are written in C, not generated.
 *
 *   dense/      dots and convolutions; start at dense/contraction.h
 *   attention/  attention and its gradient; start at attention/plan.h
 *   sort/       sort and top-k; start at sort/rows.h
 *   fft/        Fourier transforms; start at fft/plan.h
 *   linalg/     factorisations, solves, products with vectors, and JAX's calls to LAPACK; start at linalg/matrix.h
 *
 * To *prepare* an operation is to choose an algorithm and its block sizes, once, when a program is loaded. That gives a
 * routine, which states its workspace and then runs without allocating. Results are the same at any thread count,
 * unless LAPACK computes them or the limit on the workspace binds. */
#ifndef FRIT_LIBRARY_LIBRARY_H
#define FRIT_LIBRARY_LIBRARY_H

#include "base/options.h"
#include "runtime/routine.h"

typedef struct frit_library_options {
    frit_isa isa;
    int threads; /* A routine is never given a larger pool. */
    bool strict;
    /* 0 for none. A routine takes the fastest method whose workspace is within it, or else the one that needs least. */
    int64_t workspace_limit;
    bool winograd; /* The user allows Winograd's method. */
    /* NULL stands for this one. It decides how work is blocked and shared out, but never the order of a sum. */
    const frit_machine *machine;
    bool keeps_packings; /* A routine may offer a packer. */
} frit_library_options;

static inline frit_library_options frit_library_options_of(const frit_options *options) {
    return (frit_library_options){
        options->isa, options->threads, options->strict, 0, options->winograd, options->machine, false};
}

static inline const frit_machine *frit_library_machine(const frit_library_options *options) {
    return options->machine ? options->machine : frit_this_machine();
}

/* A sort's region, compiled. `is_less` reads the region's parameter i, one element, from `elements[i]`. */
typedef struct frit_comparator {
    bool (*is_less)(const void *state, const void *const *elements, void *frame);
    const void *state;
    size_t frame_bytes; /* Each thread needs a frame of its own, aligned to FRIT_ALIGNMENT. */
} frit_comparator;

/* Returns the routine for an op with the trait LIBRARY, with its state in the arena. The operation must outlive the
 * routine, and unless it is a custom call its results are not all empty. The comparator is copied, and is NULL unless
 * `frit_sort_needs_comparator`. The resolver gets the custom calls that the library does not serve itself. */
frit_routine frit_prepare_library_call(frit_arena *arena, const frit_library_options *options,
                                       const frit_operation *operation, const frit_comparator *comparator,
                                       frit_call_resolver resolver);

#endif
