/* The stages of a compile, from StableHLO to a loaded image. These may raise. */
#ifndef FRIT_API_PIPELINE_H
#define FRIT_API_PIPELINE_H

#include "api/observe.h"
#include "base/excerpts.h"
#include "passes/entry_layouts.h"
#include "plan/fit/fit.h"

/* A program after the stages that do not depend on the memory limit. Any number of plans can be made from it. */
typedef struct frit_simplified {
    frit_module module;
    /* The function as it was before the stage "attention", if a tight limit may need that; otherwise NULL. */
    const frit_function *without_attention;
    frit_entry_layouts layouts;
    const frit_type *unpacked_types; /* What frit_pack_entry returned. */
    const frit_sharding *parameter_shardings, *result_shardings;
    const frit_placement *placement;
    frit_call_resolver resolver; /* The request's, extended to the parts that a target took. */
    frit_exchanges exchanges;
    frit_excerpts excerpts;
    int ops;
} frit_simplified;

typedef struct frit_compiled {
    frit_compiled_graph graph;
    const frit_loaded_image *loaded;
} frit_compiled;

/* The observer may be NULL, here and below. */
frit_simplified frit_simplify_program(frit_arena *arena, const frit_compile_request *request, frit_observer *observer);
/* The fastest plan that is found within so much scratch, or else the one that needs least. */
const frit_compiled *frit_compile_within(frit_arena *arena, const frit_compile_request *request,
                                         frit_observer *observer, const frit_simplified *program,
                                         int64_t scratch_limit);

/* What the request's memory limit leaves for scratch, beside the arguments and the results. It may be negative. */
int64_t frit_scratch_limit(const frit_options *options, int64_t outside_bytes);
int64_t frit_scratch_limit_of(frit_arena *arena, const frit_options *options, const frit_module *module);
/* The last stage alone, for an image that was saved. */
const frit_loaded_image *frit_load_within(frit_arena *arena, const frit_compile_request *request,
                                          const frit_image *image, int64_t scratch_limit, bool has_taken_attention);

#endif
