/* Prices each method of computing a convolution, with either operand as the input, and takes the cheapest. */
#include "library/dense/convolution.h"

#include "library/dense/walk.h"

#include <math.h>

/* Estimates are rough, so a later and less plain method must promise to take at most this share of the time. */
static const double WORTHWHILE = 0.9;

enum {
    MOST_PHASES = 16, /* Of all the spatial dimensions together, if each is to be a routine of its own. */
    FEW_SPANS = 8,    /* So many are always quick to price. */
};

static double convolve_directly(frit_arena *arena, const frit_library_options *options, const frit_conv_geometry *conv,
                                frit_routine *out) {
    frit_contraction_plan plan = frit_plan_convolution(arena, conv);
    if (out)
        *out = frit_contraction_routine(arena, options, &plan, conv->stages, conv->input);
    return plan.cycles;
}

typedef struct fallback {
    frit_conv_attempt attempt;
    const void *state;
    frit_routine direct;
} fallback;

static frit_status run_with_fallback(const void *state, const frit_call *call) {
    const fallback *f = state;
    return f->attempt(f->state, call) ? NULL : f->direct.run(f->direct.state, call);
}

frit_routine frit_with_fallback(frit_arena *arena, const frit_library_options *options, const frit_conv_geometry *conv,
                                frit_conv_attempt attempt, const void *state, size_t workspace_bytes) {
    fallback *f = FRIT_NEW(arena, fallback);
    *f = (fallback){attempt, state, {0}};
    convolve_directly(arena, options, conv, &f->direct);
    return (frit_routine){
        .run = run_with_fallback, f, (size_t)frit_max((int64_t)workspace_bytes, (int64_t)f->direct.workspace_bytes)};
}

typedef struct sequence {
    int64_t count;
    frit_routine routines[MOST_PHASES];
} sequence;

static frit_status run_sequence(const void *state, const frit_call *call) {
    const sequence *s = state;
    for (const frit_routine *routine = s->routines; routine < s->routines + s->count; routine++)
        FRIT_TRY(routine->run(routine->state, call));
    return NULL;
}

/* Boxes skip the holes of a dilated input too, but only by itself can a phase have its positions in the lanes. */
double frit_convolve_by_phases(frit_arena *arena, const frit_library_options *options, const frit_conv_geometry *conv,
                               frit_routine *out) {
    sequence s = {.count = 1};
    for (int i = FRIT_FIRST_SPATIAL; i < conv->dimension_count && s.count <= MOST_PHASES; i++)
        s.count *= frit_count_phases(&conv->dimensions[i]);
    if (s.count == 1 || s.count > MOST_PHASES ||
        conv->dimensions[FRIT_OUTPUT_FEATURES].size[FRIT_C] >= conv->kernels->lanes)
        return INFINITY;
    double cycles = 0;
    int64_t bytes = 0;
    for (int64_t phase = 0; phase < s.count; phase++) {
        frit_conv_geometry part = frit_copy_geometry(arena, conv);
        int64_t index = phase;
        for (frit_conv_dimension *dim = part.dimensions + FRIT_FIRST_SPATIAL;
             dim < part.dimensions + part.dimension_count; dim++)
            frit_keep_phase(&part, dim, frit_take_digit(&index, frit_count_phases(dim)));
        bool pads = frit_convolve_padded(arena, options, &part, NULL) < convolve_directly(arena, options, &part, NULL);
        cycles +=
            (pads ? frit_convolve_padded : convolve_directly)(arena, options, &part, out ? &s.routines[phase] : NULL);
        bytes = frit_max(bytes, (int64_t)s.routines[phase].workspace_bytes);
    }
    if (out)
        *out = (frit_routine){.run = run_sequence, FRIT_COPY(arena, sequence, &s, 1), (size_t)bytes};
    return cycles;
}

/* So many of the first can run stages. */
enum { STAGED_METHODS = 3 };

static const frit_convolution_method methods[] = {frit_convolve_depthwise, convolve_directly,
                                                  frit_convolve_padded,    frit_convolve_groups_last,
                                                  frit_convolve_by_phases, frit_convolve_by_winograd};

/* About how many spans the windows have, if this array holds the taps. */
static int64_t count_spans(const frit_conv_geometry *conv, int taps) {
    int64_t spans = 0;
    for (const frit_conv_dimension *dim = conv->dimensions + FRIT_FIRST_SPATIAL;
         dim < conv->dimensions + conv->dimension_count; dim++)
        spans += frit_min(dim->size[taps], dim->size[FRIT_C]);
    return spans;
}

/* The method that exceeds the limit on the workspace least wins, and among those the fastest. */
frit_routine frit_prepare_staged_convolution(frit_arena *arena, const frit_library_options *options,
                                             const frit_operation *operation, frit_stages *stages) {
    frit_arena *scratch = frit_arena_child(arena);
    frit_conv_geometry given = frit_conv_geometry_of(scratch, options, operation);
    frit_routine routine = {0};
    if (given.kernels->narrow_bytes) {
        given.stages = stages;
        convolve_directly(arena, options, &given, &routine);
        frit_arena_end(scratch);
        return routine;
    }
    frit_conv_geometry forms[] = {given, frit_exchange_operands(scratch, &given)};
    frit_library_options trial = *options;
    trial.keeps_packings = false;
    size_t best = 0;
    double fewest = INFINITY;
    int64_t least_excess = INT64_MAX;
    for (size_t i = 0; i < 2 * FRIT_COUNT(methods); i++) {
        const frit_conv_geometry *form = &forms[i % 2];
        /* Sliding a whole image over a small filter never wins, and pricing that is slow for a wide image. */
        if (count_spans(form, FRIT_B) > 2 * count_spans(form, FRIT_A) + FEW_SPANS)
            continue;
        int64_t limit = options->workspace_limit;
        double cycles = methods[i / 2](scratch, &trial, form, limit > 0 ? &routine : NULL);
        int64_t excess = frit_max(0, (int64_t)routine.workspace_bytes - limit);
        if (!isinf(cycles) && (excess < least_excess || (excess == least_excess && cycles < WORTHWHILE * fewest))) {
            best = i;
            least_excess = excess;
            fewest = cycles;
        }
    }
    if (best / 2 < STAGED_METHODS)
        forms[best % 2].stages = stages;
    methods[best / 2](arena, options, &forms[best % 2], &routine);
    frit_arena_end(scratch);
    return routine;
}

frit_routine frit_prepare_convolution(frit_arena *arena, const frit_library_options *options,
                                      const frit_operation *operation) {
    return frit_prepare_staged_convolution(arena, options, operation, NULL);
}
