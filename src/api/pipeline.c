/* The pipeline. `stages`, below, lists all of it in order, for every target. */
#include "api/pipeline.h"

#include "backends/codegen.h"
#include "base/log.h"
#include "import/import.h"
#include "ir/verify.h"
#include "library/library.h"
#include "passes/argmax.h"
#include "passes/dead_carries.h"
#include "passes/indexed.h"
#include "passes/linalg/linalg.h"
#include "passes/loops/loops.h"
#include "passes/packed_entry.h"
#include "passes/partition/partition.h"
#include "passes/passes.h"
#include "passes/residuals.h"
#include "passes/sorts/expansion.h"
#include "passes/sorts/sorts.h"
#include "passes/tensor_cores.h"
#include "passes/updates/updates.h"
#include "plan/cost.h"
#include "plan/fit/limit.h"
#include "plan/units.h"
#include "report/words.h"

/* The first phase runs once. If the plan that the last two make needs too much memory, the search in plan/fit/limit.c
 * runs the last three again, with other budgets and tradeoffs. */
typedef enum phase { SIMPLIFY, FIT, PLAN, GENERATE } phase;

/* A program on its way through the stages. */
typedef struct compilation {
    const frit_compile_request *request;
    const frit_options *options;
    frit_observer *observer;
    const frit_target *target;
    frit_capabilities can;
    frit_library_options library;
    frit_arena *arena;       /* For what this phase makes. */
    frit_arena *graph_arena; /* Within that, for the latest graph, which the next pass frees. May be NULL. */

    frit_sharded_module sharded;
    frit_simplified program; /* Its module is the latest. */
    int64_t budget;
    frit_fitting fitting;
    frit_tradeoffs tradeoffs;
    frit_arena *units_arena;
    frit_units units;
    int64_t scratch_limit, fitted_limit;
    const frit_image *image;
    frit_compiled compiled;
} compilation;

typedef struct stage {
    phase phase;
    const char *name;
    bool (*applies)(const compilation *c); /* NULL stands for always. */
    /* A stage has one of these three. The second is a pass that must see the program as it was written, so nothing is
     * simplified on the way. The third returns whether it made a new graph. */
    const frit_pass *pass, *source_pass;
    bool (*run)(compilation *c);
} stage;

static const frit_function **main_of(compilation *c) {
    return &c->program.module.main;
}

static frit_arena *graph_arena(compilation *c) {
    return c->graph_arena ? c->graph_arena : (c->graph_arena = frit_arena_child(c->arena));
}

static void rewrite(compilation *c, const frit_pass *pass, frit_rewriter *rewriter) {
    rewriter->arena = frit_arena_child(c->arena);
    rewriter->lasting = c->arena;
    rewriter->library = c->can.has_library_products ? &c->library : NULL;
    *main_of(c) = frit_rewrite(rewriter, pass, *main_of(c));
    if (c->graph_arena)
        frit_arena_end(c->graph_arena);
    c->graph_arena = rewriter->arena;
}

static bool is_for_several_devices(const compilation *c) {
    return frit_grid_size(c->request->grid) > 0;
}

static bool follows_layouts(const compilation *c) {
    return c->request->follows_layouts;
}

static bool has_sub_bytes_to_pack(const compilation *c) {
    return c->request->packs_sub_bytes && frit_has_sub_byte_entry(c->program.module.main);
}

static bool has_thin_products(const compilation *c) {
    return c->can.has_library_products;
}

static bool has_small_loops(const compilation *c) {
    return c->can.plan.has_small_loops;
}

static bool hides_constants(const compilation *c) {
    return c->request->constants_are_data;
}

static bool is_not_strict(const compilation *c) {
    return !c->options->strict;
}

/* The partitioner makes these changes itself, and the conversions that it then adds are not the user's. */
static bool may_change_source(const compilation *c) {
    return is_not_strict(c) && !is_for_several_devices(c);
}

static bool may_skip_masked_rows(const compilation *c) {
    return is_not_strict(c) && c->can.has_library_products && frit_has_ragged_dots(c->program.module.main);
}

static bool may_skip_roundings(const compilation *c) {
    return is_not_strict(c) && frit_has_bf16_arithmetic(c->program.module.main);
}

static bool may_keep_sums(const compilation *c) {
    return may_change_source(c) && frit_has_narrow_float_products(c->program.module.main);
}

static bool cannot_reduce_across_devices(const compilation *c) {
    return !c->can.reduces_across_devices;
}

static bool target_takes_parts(const compilation *c) {
    return c->target->begin_placement != NULL;
}

static bool may_make_attention(const compilation *c) {
    return (c->can.has_library_products || c->can.takes_attention) && is_not_strict(c);
}

static bool has_factorizations(const compilation *c) {
    return c->can.has_library_products && frit_has_factorizations(c->program.module.main);
}

static bool may_regroup_products(const compilation *c) {
    return c->can.has_library_products && is_not_strict(c) && c->tradeoffs == FRIT_ALL_TRADEOFFS;
}

static bool wants_features_last(const compilation *c) {
    return frit_wants_features_last(c->program.module.main);
}

static bool may_spend_memory(const compilation *c) {
    return c->tradeoffs == FRIT_ALL_TRADEOFFS;
}

static bool may_make_sub_pixels(const compilation *c) {
    return c->can.has_library_products && may_spend_memory(c) && frit_has_sub_pixels(c->program.module.main);
}

static bool has_lookups(const compilation *c) {
    return frit_has_lookups(c->program.module.main);
}

static bool may_scatter_rows(const compilation *c) {
    return c->can.tiles_for_cache && may_spend_memory(c) && frit_scatters_long_rows(c->program.module.main);
}

static bool may_scan_windows(const compilation *c) {
    return c->can.tiles_for_cache && may_spend_memory(c) && frit_has_wide_windows(c->program.module.main);
}

/* These two need memory, but gain so much that they are given up last. */
static bool groups_scatters(const compilation *c) {
    return c->can.groups_scatters && c->tradeoffs < FRIT_NO_TRADEOFFS;
}

static bool expands_sorts(const compilation *c) {
    return c->can.expands_sorts && c->tradeoffs < FRIT_NO_TRADEOFFS;
}

static bool may_tile(const compilation *c) {
    return c->can.tiles_for_cache && may_spend_memory(c);
}

static bool has_illegal_products(const compilation *c) {
    return c->can.has_library_products && frit_has_illegal_products(&c->library, c->program.module.main);
}

static bool has_tensor_cores(const compilation *c) {
    return c->can.has_tensor_cores;
}

static bool lacks_tensor_cores(const compilation *c) {
    return !has_tensor_cores(c);
}

static bool has_products_to_round(const compilation *c) {
    return has_tensor_cores(c) && frit_has_narrow_float_products(c->program.module.main);
}

static bool has_argmax_to_split(const compilation *c) {
    return frit_has_argmax_to_split(c->program.module.main);
}

static bool may_make_strips(const compilation *c) {
    return c->can.tiles_for_cache && c->tradeoffs <= FRIT_STRIPS_ONLY;
}

static bool may_make_stages(const compilation *c) {
    return (c->can.has_library_products || c->can.room_for_stages) && c->tradeoffs <= FRIT_STRIPS_ONLY;
}

static bool may_join_in_place(const compilation *c) {
    return c->can.has_library_products && may_spend_memory(c) && frit_joins_products(c->program.module.main);
}

static bool import(compilation *c) {
    const frit_compile_request *request = c->request;
    c->program.excerpts.arena = c->arena;
    bool is_sharded = is_for_several_devices(c);
    c->program.module = request->module ? *request->module
                                        : frit_import_noting(c->arena, request->program, request->source_name,
                                                             is_sharded ? request->grid : (frit_grid){1, 1},
                                                             is_sharded ? &c->sharded : NULL, &c->program.excerpts);
    return true;
}

/* A module in the request is already each device's own. */
static bool partition(compilation *c) {
    if (c->request->module) {
        *main_of(c) = frit_order_collectives(c->arena, *main_of(c));
    } else {
        frit_partitioned partitioned = frit_partition(c->arena, &c->sharded, c->request->rules, c->options);
        c->program.module = partitioned.module;
        c->program.parameter_shardings = partitioned.parameters;
        c->program.result_shardings = partitioned.results;
    }
    c->program.exchanges = frit_count_exchanges(*main_of(c));
    return true;
}

static bool apply_layouts(compilation *c) {
    const frit_function *before = *main_of(c);
    c->program.layouts = frit_apply_entry_layouts(c->arena, &c->program.module);
    return *main_of(c) != before;
}

/* For a stage that returns the same function if it changes nothing. */
static bool take_main(compilation *c, const frit_function *main) {
    const frit_function *before = *main_of(c);
    *main_of(c) = main;
    return main != before;
}

static bool drop_dead_carries(compilation *c) {
    return take_main(c, frit_drop_dead_carries(graph_arena(c), *main_of(c)));
}

static bool prune_carries(compilation *c) {
    return take_main(c, frit_prune_carries(graph_arena(c), *main_of(c)));
}

static bool carry_predicates(compilation *c) {
    return take_main(c, frit_carry_predicates(graph_arena(c), *main_of(c)));
}

/* For a stage that may leave carries dead. */
static bool take_live_part(compilation *c, const frit_function *main) {
    if (!take_main(c, main))
        return false;
    drop_dead_carries(c);
    return true;
}

static bool simplify_indices(compilation *c) {
    return take_live_part(c, frit_simplify_indices(graph_arena(c), *main_of(c)));
}

static bool find_updates(compilation *c) {
    return take_live_part(c, frit_find_updates(graph_arena(c), *main_of(c), c->options->strict));
}

static bool expand_masked_products(compilation *c) {
    return take_main(c, frit_expand_masked_products(graph_arena(c), *main_of(c)));
}

static bool turn_columns(compilation *c) {
    return take_main(c, frit_turn_columns(graph_arena(c), *main_of(c)));
}

static bool recompute_residuals(compilation *c) {
    return take_main(c, frit_recompute_simple_residuals(graph_arena(c), *main_of(c)));
}

static bool pair_products(compilation *c) {
    return take_main(c, frit_pair_two_sided_products(graph_arena(c), *main_of(c)));
}

static bool skip_unused_work(compilation *c) {
    return take_main(c, frit_skip_unused_work(c->arena, *main_of(c)));
}

static bool select_sorted_ends(compilation *c) {
    return take_main(c, frit_select_sorted_ends(graph_arena(c), *main_of(c)));
}

static bool pair_scatters(compilation *c) {
    return take_main(c, frit_pair_scatters(graph_arena(c), *main_of(c)));
}

static bool shorten_sorts(compilation *c) {
    return take_main(c, frit_shorten_sorts(graph_arena(c), *main_of(c)));
}

static bool spell_out_factorizations(compilation *c) {
    return take_main(c, frit_spell_out_tiny_factorizations(graph_arena(c), *main_of(c)));
}

static bool distribute_sums(compilation *c) {
    return take_main(c, frit_distribute_sums(graph_arena(c), *main_of(c)));
}

static bool split_batches(compilation *c) {
    return take_main(c,
                     frit_split_batches(graph_arena(c), *main_of(c), frit_machine_of(c->options), c->options->strict));
}

static bool turn_batches_last(compilation *c) {
    return take_main(c, frit_turn_batches_last(graph_arena(c), *main_of(c)));
}

static bool pack_entry(compilation *c) {
    c->program.unpacked_types = frit_pack_entry(graph_arena(c), c->arena, main_of(c));
    return true;
}

static bool place(compilation *c) {
    frit_placement *placement = c->target->begin_placement(c->arena, c->options, &c->program.resolver);
    *main_of(c) = frit_place_ops(graph_arena(c), *main_of(c), placement);
    c->program.placement = placement;
    return true;
}

static bool compile_parts(compilation *c) {
    const frit_placement *placement = c->program.placement;
    for (int i = 0; i < placement->parts.count; i++) {
        frit_module part = {.name = c->program.module.name, .main = placement->parts.at[i].function};
        frit_observe_stage(c->observer, placement->parts.at[i].name, &part, (frit_str){0});
    }
    c->target->compile_parts(placement);
    return false;
}

static bool may_slice_in_attention(const compilation *c) {
    return may_spend_memory(c) && !c->can.takes_attention;
}

static bool make_attention(compilation *c) {
    const frit_function *before = *main_of(c);
    *main_of(c) = frit_make_attention(graph_arena(c), before);
    if (*main_of(c) != before && c->can.takes_attention && !c->can.takes_attention(c->arena, c->options, *main_of(c)))
        *main_of(c) = before;
    if (*main_of(c) != before && (c->can.takes_attention || frit_attention_holds_squares(*main_of(c)))) {
        c->program.without_attention = before;
        c->graph_arena = NULL; /* So that the next pass does not free it. */
    }
    return *main_of(c) != before;
}

/* Fitting leaves a graph for each of its rounds, so the last is copied away from them. */
static bool fit(compilation *c) {
    frit_machine machine = *frit_machine_of(c->options);
    if (c->can.least_slice_bytes)
        machine = frit_machine_with_l2(&machine, c->can.least_slice_bytes);
    *main_of(c) = frit_fit(graph_arena(c), *main_of(c), c->budget, &machine, &c->fitting);
    rewrite(c, &(frit_pass){0}, &(frit_rewriter){0});
    return true;
}

static bool tile(compilation *c) {
    const frit_function *before = *main_of(c);
    *main_of(c) = frit_tile_for_cache(graph_arena(c), before, frit_machine_of(c->options));
    return *main_of(c) != before;
}

static bool verify(compilation *c) {
    frit_verify(c->arena, *main_of(c));
    return false;
}

static bool fuse(compilation *c) {
    c->units_arena = frit_arena_child(c->arena);
    c->units = frit_find_units(c->arena, c->units_arena, frit_machine_of(c->options), *main_of(c),
                               c->can.plan.slices_in_place);
    return false;
}

static bool order(compilation *c) {
    frit_order_units(c->units_arena, &c->units);
    return false;
}

static bool find_strips(compilation *c) {
    frit_find_strips(c->units_arena, &frit_machine_of(c->options)->caches, &c->units);
    return false;
}

static bool find_stages(compilation *c) {
    frit_find_stages(c->units_arena, c->options, c->can.room_for_stages, &c->units);
    return false;
}

static bool assign_buffers(compilation *c) {
    c->compiled.graph.plan = frit_make_plan(c->arena, c->units_arena, &c->program.module, &c->units, c->can.plan);
    frit_arena_end(c->units_arena);
    return false;
}

static bool generate(compilation *c) {
    const frit_simplified *program = &c->program;
    frit_codegen_request request = {
        c->target,
        c->options,
        &program->module,
        &c->compiled.graph.plan,
        program->layouts,
        program->unpacked_types,
        {.fitted_limit = c->fitted_limit, .ops = program->ops, .exchanges = program->exchanges}};
    frit_generated generated = frit_generate_image(c->arena, &request);
    c->image = generated.image;
    c->compiled.graph.kernel_uses = generated.kernel_uses;
    return false;
}

static bool load(compilation *c) {
    frit_compile_request request = *c->request;
    request.resolver = c->program.resolver;
    c->compiled.loaded = frit_load_within(c->arena, &request, c->image, c->scratch_limit,
                                          c->can.takes_attention && c->program.without_attention);
    return false;
}

// clang-format off
static const stage stages[] = {
    /* Read the program, and make it one device's own. */
    {SIMPLIFY, "import",             NULL,                     .run = import},
    {SIMPLIFY, "partition",          is_for_several_devices,   .run = partition},
    {SIMPLIFY, "entry-layouts",      follows_layouts,          .run = apply_layouts},
    /* Settle what it means. */
    {SIMPLIFY, "hide-constants",     hides_constants,          .source_pass = &frit_hide_constants_pass},
    {SIMPLIFY, "masks",              may_change_source,        .source_pass = &frit_masks_pass},
    {SIMPLIFY, "wide-sums",          may_keep_sums,            .source_pass = &frit_wide_sums_pass},
    {SIMPLIFY, "normalize",          NULL,                     .pass = &frit_normalize_pass},
    {SIMPLIFY, "dead-carries",       NULL,                     .run = drop_dead_carries},
    {SIMPLIFY, "prune-carries",      NULL,                     .run = prune_carries},
    {SIMPLIFY, "indices",            NULL,                     .run = simplify_indices},
    {SIMPLIFY, "carry-predicates",   NULL,                     .run = carry_predicates},
    {SIMPLIFY, "updates",            NULL,                     .run = find_updates},
    {SIMPLIFY, "absorb-layouts",     NULL,                     .pass = &frit_absorb_layouts_pass},
    {SIMPLIFY, "pack-entry",         has_sub_bytes_to_pack,    .run = pack_entry},
    /* What the target needs, or takes for itself. */
    {SIMPLIFY, "gathered-sums",      cannot_reduce_across_devices, .pass = &frit_gathered_sums_pass},
    {SIMPLIFY, "place",              target_takes_parts,       .run = place},
    {SIMPLIFY, "compile-parts",      target_takes_parts,       .run = compile_parts},
    /* Leave only ops that have a kernel or a library routine, in the forms that run fastest. */
    {SIMPLIFY, "ragged-dots",        may_skip_masked_rows,     .pass = &frit_ragged_dots_pass},
    {SIMPLIFY, "attention",          may_make_attention,       .run = make_attention},
    {SIMPLIFY, "residuals",          NULL,                     .run = recompute_residuals},
    {SIMPLIFY, "factorizations",     has_factorizations,       .pass = &frit_factorizations_pass},
    {SIMPLIFY, "two-sided-products", may_regroup_products,     .run = pair_products},
    {SIMPLIFY, "features-last",      wants_features_last,      .pass = &frit_features_last_pass},
    {SIMPLIFY, "expand",             NULL,                     .pass = &frit_expand_pass},
    {SIMPLIFY, "lookups",            has_lookups,              .pass = &frit_lookups_pass},
    {SIMPLIFY, "tiny-factorizations", has_small_loops,         .run = spell_out_factorizations},
    {SIMPLIFY, "sorted-ends",        NULL,                     .run = select_sorted_ends},
    {SIMPLIFY, "masked-products",    has_thin_products,        .run = expand_masked_products},
    {SIMPLIFY, "sink-decoding",      has_thin_products,        .pass = &frit_sink_decoding_pass},
    {SIMPLIFY, "legalize-dots",      lacks_tensor_cores,       .pass = &frit_legalize_dots_pass},
    {SIMPLIFY, "tensor-cores",       has_tensor_cores,         .pass = &frit_legalize_for_tensor_cores_pass},
    {SIMPLIFY, "vector-forms",       NULL,                     .pass = &frit_vector_forms_pass},
    {SIMPLIFY, "excess-precision",   may_skip_roundings,       .pass = &frit_excess_precision_pass},
    {SIMPLIFY, "multiply-adds",      is_not_strict,            .pass = &frit_multiply_adds_pass},

    /* Slice and rematerialize, to a budget of memory. */
    {FIT,      "fit",                NULL,                     .run = fit},

    /* Trade memory for speed, where that is allowed. */
    {PLAN,     "shorten-sorts",      may_spend_memory,         .run = shorten_sorts},
    {PLAN,     "sub-pixels",         may_make_sub_pixels,      .pass = &frit_sub_pixels_pass},
    {PLAN,     "scatter-rows",       may_scatter_rows,         .pass = &frit_scatter_rows_pass},
    {PLAN,     "sliding-windows",    may_scan_windows,         .pass = &frit_sliding_windows_pass},
    {PLAN,     "columns",            may_spend_memory,         .run = turn_columns},
    {PLAN,     "loop-code-motion",   may_spend_memory,         .pass = &frit_loop_code_motion_pass},
    {PLAN,     "unused-work",        may_regroup_products,     .run = skip_unused_work},
    {PLAN,     "distribute-sums",    may_tile,                 .run = distribute_sums},
    {PLAN,     "split-batches",      may_tile,                 .run = split_batches},
    {PLAN,     "batches-last",       may_tile,                 .run = turn_batches_last},
    {PLAN,     "tile",               may_tile,                 .run = tile},
    {PLAN,     "relegalize-dots",    has_illegal_products,     .pass = &frit_relegalize_dots_pass},
    {PLAN,     "round-products",     has_products_to_round,    .pass = &frit_round_products_pass},
    {PLAN,     "group-scatters",     groups_scatters,          .pass = &frit_group_scatters_pass},
    {PLAN,     "privatize-scatters", may_spend_memory,         .pass = &frit_privatize_scatters_pass},
    {PLAN,     "split-argmax",       has_argmax_to_split,      .pass = &frit_split_argmax_pass},
    {PLAN,     "pair-scatters",      may_spend_memory,         .run = pair_scatters},
    {PLAN,     "expand-sorts",       expands_sorts,            .pass = &frit_expand_sorts_pass},
    {PLAN,     "split-reductions",   NULL,                     .pass = &frit_split_reductions_pass},
    {PLAN,     "concatenations",     may_join_in_place,        .pass = &frit_concatenations_pass},
    {PLAN,     "carries",            NULL,                     .pass = &frit_carries_pass},
    {PLAN,     "attention-slices",   may_slice_in_attention,   .pass = &frit_attention_slices_pass},
    {PLAN,     "verify",             NULL,                     .run = verify},
    /* From the graph to a plan: loop nests and library calls in order, with their buffers. */
    {PLAN,     "fuse",               NULL,                     .run = fuse},
    {PLAN,     "order",              NULL,                     .run = order},
    {PLAN,     "strips",             may_make_strips,          .run = find_strips},
    {PLAN,     "stages",             may_make_stages,          .run = find_stages},
    {PLAN,     "buffers",            NULL,                     .run = assign_buffers},

    /* From the plan to an image. For each nest, the target analyses its accesses, schedules it, and emits its code. */
    {GENERATE, "generate",           NULL,                     .run = generate},
    /* The runtime binds routines for this number of threads, and lays out the scratch. */
    {GENERATE, "load",               NULL,                     .run = load},
};
// clang-format on

static void run_pass(compilation *c, const stage *s) {
    if (s->source_pass) {
        rewrite(c, s->source_pass, &(frit_rewriter){0});
        frit_observe_stage(c->observer, s->name, NULL, (frit_str){0});
    } else if (frit_pass_applies(s->pass, *main_of(c))) {
        frit_text trace = {.arena = c->arena};
        frit_rewriter rewriter = {.simplifies = true, .trace = c->options->log >= FRIT_LOG_DEBUG ? &trace : NULL};
        rewrite(c, s->pass, &rewriter);
        c->program.ops = c->program.ops ? c->program.ops : rewriter.ops_seen;
        frit_observe_stage(c->observer, s->name, &c->program.module, frit_text_str(&trace));
    }
}

static void run_from(compilation *c, const stage *first, phase wanted) {
    for (const stage *s = first; s < stages + FRIT_COUNT(stages); s++) {
        if (s->phase != wanted || (s->applies && !s->applies(c)))
            continue;
        if (s->run)
            frit_observe_stage(c->observer, s->name, s->run(c) ? &c->program.module : NULL, (frit_str){0});
        else
            run_pass(c, s);
    }
}

static void run_phase(compilation *c, phase wanted) {
    run_from(c, stages, wanted);
}

static compilation begin(frit_arena *arena, const frit_compile_request *request, frit_observer *observer) {
    const frit_target *target = frit_target_of(&request->options);
    return (compilation){request,
                         &request->options,
                         observer,
                         target,
                         target->capabilities(&request->options),
                         .library = frit_library_options_of(&request->options),
                         .arena = arena};
}

frit_simplified frit_simplify_program(frit_arena *arena, const frit_compile_request *request, frit_observer *observer) {
    compilation c = begin(arena, request, observer);
    c.program.resolver = request->resolver;
    run_phase(&c, SIMPLIFY);
    return c.program;
}

/* A copy of the compilation, with an arena of its own. */
static compilation *branch_off(const compilation *c) {
    frit_arena *arena = frit_arena_child(c->arena);
    compilation *copy = FRIT_COPY(arena, compilation, c, 1);
    copy->arena = arena;
    return copy;
}

static frit_fitted_module try_fitting(void *simplified, int64_t budget) {
    compilation *c = branch_off(simplified);
    c->budget = budget;
    run_phase(c, FIT);
    return (frit_fitted_module){c->program.module, c->fitting, c->arena};
}

static frit_plan_attempt try_planning(void *simplified, const frit_fitted_module *fitted, frit_tradeoffs tradeoffs,
                                      int64_t limit) {
    compilation *c = branch_off(simplified);
    c->program.module = fitted->module;
    c->fitting = fitted->fitting;
    c->tradeoffs = tradeoffs;
    c->scratch_limit = limit;
    run_phase(c, PLAN);
    /* The executor has an address for each buffer. */
    frit_buffer_table buffers = c->compiled.graph.plan.buffers;
    int64_t least = frit_peak_live_bytes(c->arena, buffers) + buffers.count * (int64_t)sizeof(void *);
    if (limit && least > limit)
        return (frit_plan_attempt){c->arena, least, c};
    run_phase(c, GENERATE);
    return (frit_plan_attempt){c->arena, frit_scratch_bytes(c->compiled.loaded), c};
}

static const frit_compiled *conclude(compilation *c) {
    frit_compiled_graph *graph = &c->compiled.graph;
    graph->module = c->program.module;
    graph->parameter_shardings = c->program.parameter_shardings;
    graph->result_shardings = c->program.result_shardings;
    graph->plan.buffers = c->compiled.loaded->buffers;
    graph->placement = c->target->explain_placement
                           ? c->target->explain_placement(c->arena, &graph->plan, c->compiled.loaded)
                           : c->program.placement;
    return &c->compiled;
}

static double work_of(const compilation *c) {
    frit_cost cost = frit_plan_cost(&c->compiled.graph.plan);
    return cost.flops + cost.transcendentals;
}

static void log_fitting(const compilation *c, int64_t wanted_bytes, double plain_work) {
    frit_text done = {.arena = c->arena};
    const frit_fitting *fitting = &c->fitting;
    if (fitting->sliced_subgraphs)
        frit_text_printf(&done, "; sliced %d region%s, into %s%lld slices", fitting->sliced_subgraphs,
                         fitting->sliced_subgraphs > 1 ? "s" : "", fitting->sliced_subgraphs > 1 ? "up to " : "",
                         (long long)fitting->most_slices);
    if (fitting->recomputed_values)
        frit_text_printf(&done, "; recomputes %d array%s", fitting->recomputed_values,
                         fitting->recomputed_values > 1 ? "s" : "");
    if (fitting->checkpointed_loops)
        frit_text_printf(&done, "; runs %d loop%s again from checkpoints", fitting->checkpointed_loops,
                         fitting->checkpointed_loops > 1 ? "s" : "");
    if (!done.size)
        frit_text_printf(&done, "; gave up what trades memory for speed");
    double extra = work_of(c) - plain_work;
    frit_str name = c->program.module.name.size ? c->program.module.name : frit_str_of("main");
    frit_log(c->options->log, FRIT_LOG_WARNING, "fitted %.*s, from at least %s of scratch to %s%s; %.1f%% more flops",
             FRIT_STR_ARG(name), frit_say_bytes_closely(c->arena, wanted_bytes),
             frit_say_bytes_closely(c->arena, frit_scratch_bytes(c->compiled.loaded)), done.data,
             extra > 0 ? 100 * extra / plain_work : 0);
}

static void undo_attention(compilation *c) {
    const stage *s = stages;
    while (s->run != make_attention)
        s++;
    *main_of(c) = c->program.without_attention;
    run_from(c, s + 1, SIMPLIFY);
    c->graph_arena = NULL;
}

/* The separate ops can be sliced by rows, which attention's gradient cannot. Returns whichever plan needs less. */
static frit_plan_attempt search_without_attention(const compilation *with, frit_limit_search search,
                                                  frit_plan_attempt best) {
    compilation *c = branch_off(with);
    undo_attention(c);
    search.module = c->program.module;
    search.context = c;
    frit_plan_attempt attempt = frit_search_within_limit(&search);
    bool is_better = attempt.scratch_bytes < best.scratch_bytes;
    frit_arena_end(is_better ? best.arena : c->arena);
    return is_better ? attempt : best;
}

const frit_compiled *frit_compile_within(frit_arena *arena, const frit_compile_request *request,
                                         frit_observer *observer, const frit_simplified *program,
                                         int64_t scratch_limit) {
    compilation c = begin(arena, request, observer);
    c.program = *program;
    frit_plan_attempt fastest = try_planning(&c, &(frit_fitted_module){.module = program->module}, FRIT_ALL_TRADEOFFS,
                                             frit_max(scratch_limit, 1));
    if (fastest.scratch_bytes <= scratch_limit)
        return conclude(fastest.result);
    double plain_work = work_of(fastest.result);
    frit_arena_end(fastest.arena);
    if (c.can.takes_attention && program->without_attention) {
        frit_log(c.options->log, FRIT_LOG_INFO, "attention runs as separate ops, since the program must be fitted");
        undo_attention(&c);
        c.program.without_attention = NULL;
        return frit_compile_within(arena, request, observer, FRIT_COPY(arena, frit_simplified, &c.program, 1),
                                   scratch_limit);
    }

    c.fitted_limit = frit_max(scratch_limit, 1);
    frit_limit_search search = {
        program->module, scratch_limit, c.options->threads, frit_machine_of(c.options)->caches.l2, &c,
        try_fitting,     try_planning};
    frit_plan_attempt fitted = frit_search_within_limit(&search);
    if (fitted.scratch_bytes > scratch_limit && program->without_attention)
        fitted = search_without_attention(&c, search, fitted);
    if (fitted.scratch_bytes <= scratch_limit)
        log_fitting(fitted.result, fastest.scratch_bytes, plain_work);
    return conclude(fitted.result);
}

int64_t frit_scratch_limit(const frit_options *options, int64_t outside_bytes) {
    return (options->memory_limit ? options->memory_limit : INT64_MAX) - outside_bytes;
}

int64_t frit_scratch_limit_of(frit_arena *arena, const frit_options *options, const frit_module *module) {
    const frit_function *main = module->main;
    const int *aliases = frit_choose_aliases(arena, module);
    int64_t bytes = 0;
    for (int i = 0; i < main->parameter_count; i++)
        bytes = frit_add_saturating(bytes, frit_type_bytes(main->nodes[i]->type));
    for (int i = 0; i < main->result_count; i++)
        bytes = frit_add_saturating(bytes, aliases[i] < 0 ? frit_type_bytes(main->results[i]->type) : 0);
    return frit_scratch_limit(options, bytes);
}

const frit_loaded_image *frit_load_within(frit_arena *arena, const frit_compile_request *request,
                                          const frit_image *image, int64_t scratch_limit, bool has_taken_attention) {
    frit_load_request wanted = {&request->options, request->resolver, frit_usable_share(scratch_limit),
                                has_taken_attention};
    return frit_target_of(&request->options)->load(arena, image, &wanted);
}
