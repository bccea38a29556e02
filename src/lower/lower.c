#include "lower/lower.h"

#include "lower/emission/emission.h"
#include "lower/scalars.h"
#include "plan/nest.h"

/* Of the targets, only AVX-512 and the interpreter have the most lanes. */
static frit_emitter begin_emitter(frit_arena *arena, int lanes, frit_lowering_options options) {
    frit_emitter e = frit_emitter_begin(arena, lanes, options.strict);
    e.has_bfloat = !options.strict && options.lanes == FRIT_MAX_LANES &&
                   frit_has_feature(options.machine, FRIT_FEATURE_AVX512_BF16);
    e.has_permutes = true;
    return e;
}

static frit_lowered_nest lower_thin_nest(frit_arena *arena, const frit_function *nest, frit_lowering_options options) {
    frit_arena *scratch = frit_arena_child(arena);
    frit_domain domain = frit_find_domain(scratch, nest);
    frit_thin_schedule schedule = frit_schedule_thin_products(&domain, options.machine, options.lanes);
    frit_emitter e = begin_emitter(scratch, options.lanes, options);
    frit_emit_thin_kernel(&e, &domain, &schedule);
    frit_lowered_nest lowered = {frit_emitter_end(&e, arena), FRIT_THIN_GRID_RANK, .cycles = schedule.cycles};
    for (int level = 0; level < FRIT_THIN_GRID_RANK; level++)
        lowered.grid[level] = frit_thin_trips(&schedule.loops[level]);
    frit_arena_end(scratch);
    return lowered;
}

/* Adds the loop within the rows' to the grid, if its trips are equally long. Returns the elements of one. */
static int64_t cut_rows(frit_schedule *schedule) {
    const frit_loop *loop = &schedule->loops[1];
    bool is_even = schedule->outer_count > 1;
    for (int i = 0; is_even && i < loop->splits.count; i++)
        is_even = loop->splits.at[i] % frit_loop_span(loop, schedule->lanes) == 0;
    schedule->grid.rank = 1 + is_even;
    return is_even ? frit_loop_span(loop, schedule->lanes) * loop->stride : schedule->loops[0].stride;
}

static frit_lowered_nest lower_nest(frit_arena *arena, const frit_function *nest, int64_t strips, bool is_stage,
                                    frit_lowering_options options) {
    frit_arena *scratch = frit_arena_child(arena);
    frit_domain domain = frit_find_domain(scratch, nest);
    frit_accesses accesses = frit_analyse_nest(scratch, &domain, strips);
    frit_schedule schedule = frit_schedule_for_vectors(scratch, &accesses, options.machine, options.lanes);
    int64_t grain = is_stage ? cut_rows(&schedule) : 0;
    frit_emitter e = begin_emitter(scratch, schedule.lanes, options);
    frit_emit_nest_kernel(&e, &domain, &schedule);

    frit_lowered_nest lowered = {frit_emitter_end(&e, arena), schedule.grid.rank, .cycles = schedule.cycles, grain};
    for (int level = 0; level < schedule.grid.rank; level++)
        lowered.grid[level] = frit_trip_count(&schedule.loops[level], schedule.lanes);
    lowered.repeats_work = schedule.grid.owned_elements > 0;
    if (lowered.repeats_work)
        lowered.grid[0] = schedule.grid.owned_elements;
    frit_arena_end(scratch);
    return lowered;
}

frit_lowered_nest frit_lower_nest(frit_arena *arena, const frit_function *nest, int64_t strips,
                                  frit_lowering_options options) {
    if (strips == 1 && frit_is_thin_nest(nest))
        return lower_thin_nest(arena, nest, options);
    return lower_nest(arena, nest, strips, false, options);
}

frit_lowered_nest frit_lower_stage(frit_arena *arena, const frit_function *nest, int64_t rows,
                                   frit_lowering_options options) {
    return lower_nest(arena, nest, rows, true, options);
}

frit_kernel frit_lower_small_loop(frit_arena *arena, const frit_plan *plan, const frit_step *step,
                                  frit_lowering_options options) {
    frit_arena *scratch = frit_arena_child(arena);
    frit_small_loop_schedule schedule = frit_schedule_small_loop(scratch, plan, step, options.machine, options.lanes);
    frit_emitter e = begin_emitter(scratch, schedule.lanes, options);
    frit_emit_small_loop_kernel(&e, &schedule);
    frit_kernel kernel = frit_emitter_end(&e, step->node ? scratch : arena);
    if (step->node)
        kernel = frit_scalarize_kernel(arena, &kernel, schedule.read_only);
    frit_arena_end(scratch);
    return kernel;
}

frit_kernel frit_lower_region(frit_arena *arena, const frit_function *region, frit_lowering_options options) {
    frit_arena *scratch = frit_arena_child(arena);
    frit_emitter e = frit_emitter_begin(scratch, FRIT_MIN_LANES, options.strict);
    frit_emit_region_kernel(&e, region);
    frit_kernel kernel = frit_emitter_end(&e, arena);
    frit_arena_end(scratch);
    return kernel;
}

void frit_describe_nest(frit_text *text, const frit_function *nest, int64_t strips, frit_lowering_options options) {
    frit_arena *scratch = frit_arena_child(text->arena);
    frit_domain domain = frit_find_domain(scratch, nest);
    frit_accesses accesses = frit_analyse_nest(scratch, &domain, strips);
    frit_schedule schedule = frit_schedule_for_vectors(scratch, &accesses, options.machine, options.lanes);
    frit_print_accesses(text, &accesses);
    if (strips == 1 && frit_is_thin_nest(nest))
        frit_print_thin_schedule(text, frit_schedule_thin_products(&domain, options.machine, options.lanes));
    else
        frit_print_schedule(text, &schedule, &accesses.loops);
    frit_arena_end(scratch);
}

void frit_describe_small_loop(frit_text *text, const frit_plan *plan, const frit_step *step,
                              frit_lowering_options options) {
    frit_arena *scratch = frit_arena_child(text->arena);
    frit_small_loop_schedule schedule = frit_schedule_small_loop(scratch, plan, step, options.machine, options.lanes);
    frit_print_small_loop_schedule(text, &schedule);
    frit_arena_end(scratch);
}
