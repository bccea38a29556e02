/* Schedules for a GPU. Neighbouring work-items take neighbouring elements, so that their accesses coalesce.
 * - A map, and a reduction down columns, has an item for each result. One that transposes takes them tile by tile,
 *   through local memory (tiles.h).
 * - A reduction or a scan along rows has a work-group for each result, whose items are the kernel's lanes. The passes
 *   have cut long ones into two stages.
 * - A scatter has an item for each set of updates that no other can collide with, and so needs no atomics. The
 *   passes have sorted long ones into such groups. */
#include "backends/gpu/schedule.h"

#include "ir/indexing.h"
#include "lower/emission/emission.h"

#include <stdlib.h>

enum {
    WARP = 32,
    MAP_GROUP = 256,
    ROW_GROUP = 128,
    LONG_ROW = 512,
    FEW_RESULTS = 256, /* Too few to give each one item. */
    TILE = FRIT_TILE_SIDE,
};

static void add_loop(frit_schedule *s, int64_t extent, int64_t stride) {
    if (extent > 1)
        s->loops[s->count++] = (frit_loop){.extent = extent, .stride = stride, .copies = 1};
}

/* Whether updates at different places along this dimension of theirs never write the same element. */
static bool updates_apart(const frit_node *scatter, int dimension) {
    frit_indexing indexing = frit_indexing_of(scatter);
    int window = frit_ints_find(indexing.window_dims, dimension), earlier_windows = 0;
    if (scatter->attrs.scatter->unique_indices || scatter->attrs.scatter->grouped_indices)
        return true;
    if (window >= 0)
        return frit_ints_find(indexing.index_map, frit_operand_window_dims(&indexing).at[window]) < 0;
    for (int w = 0; w < indexing.window_dims.count; w++)
        earlier_windows += indexing.window_dims.at[w] < dimension;
    return frit_ints_find(indexing.indices_batching_dims,
                          frit_index_batch_dims(&indexing).at[dimension - earlier_windows]) >= 0;
}

/* The grid is the dimensions along which updates never collide. Each item runs through the others in order. */
static frit_schedule schedule_scatter(const frit_domain *domain) {
    frit_schedule s = {
        .lanes = 1, .walks_groups = domain->root->attrs.scatter->grouped_indices, .grid.kind = FRIT_GRID_OF_ITEMS};
    frit_dims strides = frit_dims_strides(FRIT_VIEW(domain->outer));
    for (int d = 0; d < strides.count; d++)
        if (updates_apart(domain->root, d))
            add_loop(&s, domain->outer.at[d], strides.at[d]);
    s.grid.rank = s.count;
    for (int d = 0; d < strides.count; d++)
        if (!updates_apart(domain->root, d))
            add_loop(&s, domain->outer.at[d], strides.at[d]);
    s.outer_count = s.count;
    return s;
}

static bool reads_along(const frit_accesses *accesses, int level) {
    for (const frit_nest_access *access = accesses->at; access < frit_accesses_end(accesses); access++) {
        int64_t factor = frit_factor_of(access->index, level);
        if (access->kind == FRIT_ACCESS_LOAD && (factor == 1 || factor == -1))
            return true;
    }
    return false;
}

/* Whether it is a load that is far apart along the results' rows, and contiguous along the loop at this level. */
static bool transposes(const frit_accesses *accesses, const frit_nest_access *access, int level) {
    return access->kind == FRIT_ACCESS_LOAD &&
           llabs(frit_factor_of(access->index, accesses->loops.count - 1)) >= TILE &&
           llabs(frit_factor_of(access->index, level)) == 1;
}

/* If a load transposes, a work-group is one tile, so that both what it reads and what it writes are whole cache lines.
 */
static frit_grid_tiles find_tiles(const frit_accesses *accesses, int64_t elements) {
    const frit_plain_loop *loops = accesses->loops.at;
    int last = accesses->loops.count - 1;
    if (last < 1 || loops[last].extent < TILE)
        return (frit_grid_tiles){0};
    for (const frit_nest_access *access = accesses->at; access < frit_accesses_end(accesses); access++) {
        for (const frit_plain_loop *rows = loops; rows < loops + last; rows++)
            if (rows->extent >= TILE && transposes(accesses, access, (int)(rows - loops)))
                return (frit_grid_tiles){.side = TILE,
                                         .batches = elements / rows->extent / rows->stride,
                                         .rows = rows->extent,
                                         .between = rows->stride / loops[last].extent,
                                         .columns = loops[last].extent};
    }
    return (frit_grid_tiles){0};
}

static frit_schedule item_for_each(int64_t results) {
    frit_schedule s = {.lanes = 1, .grid.kind = FRIT_GRID_OF_ITEMS};
    add_loop(&s, results, 1);
    s.grid.rank = s.outer_count = s.count;
    return s;
}

frit_schedule frit_schedule_for_gpu(const frit_accesses *accesses, int largest_group) {
    const frit_domain *domain = accesses->domain;
    const frit_plain_loops *plain = &accesses->loops;
    if (frit_is_scatter(domain))
        return schedule_scatter(domain);
    int64_t results = frit_ints_product(FRIT_VIEW(domain->outer)), terms = frit_ints_product(FRIT_VIEW(domain->inner));
    frit_schedule s = item_for_each(results);
    if (domain->may_reassociate && terms >= WARP &&
        (results < FEW_RESULTS || reads_along(accesses, plain->count - 1))) {
        add_loop(&s, terms, 1);
        s.loops[s.count - 1].kind = FRIT_LOOP_VECTORIZED;
        s.lanes = terms >= LONG_ROW && largest_group >= ROW_GROUP ? ROW_GROUP : WARP;
        s.grid.kind = FRIT_GRID_OF_GROUPS;
        return s;
    }
    for (int level = plain->outer_count; level < plain->count; level++)
        add_loop(&s, plain->at[level].extent, plain->at[level].stride);
    if (!domain->reductions.count)
        s.grid.tiles = find_tiles(accesses, results);
    return s;
}

static int64_t grid_size(const frit_schedule *s) {
    frit_grid_tiles t = s->grid.tiles;
    if (t.side)
        return t.batches * frit_round_up(t.rows, t.side) * t.between * frit_round_up(t.columns, t.side);
    int64_t size = 1;
    for (int level = 0; level < s->grid.rank; level++)
        size *= s->loops[level].extent;
    return size;
}

/* For each parameter, whether every load of it goes down the columns of the tiles. */
static const bool *find_transposed(frit_arena *arena, const frit_accesses *accesses, frit_grid_tiles tiles) {
    int count = accesses->domain->nest->parameter_count, level = 0;
    while (accesses->loops.at[level].stride != tiles.between * tiles.columns)
        level++;
    bool *is_transposed = FRIT_ARRAY(arena, bool, count);
    memset(is_transposed, true, (size_t)count);
    for (const frit_nest_access *access = accesses->at; access < frit_accesses_end(accesses); access++)
        if (access->kind == FRIT_ACCESS_LOAD && access->array >= 0 && access->array < count)
            is_transposed[access->array] &= transposes(accesses, access, level);
    return is_transposed;
}

static frit_kernel emit(frit_arena *arena, const frit_domain *domain, const frit_schedule *schedule, bool strict) {
    frit_arena *scratch = frit_arena_child(arena);
    /* Frit cannot set a card's mode: CUDA never flushes f64, and an OpenCL device may flush f32 or not. */
    frit_emitter e = frit_emitter_begin(scratch, schedule->lanes, strict);
    e.subnormals = FRIT_SUBNORMALS_EITHER;
    frit_emit_nest_kernel(&e, domain, schedule);
    frit_kernel kernel = frit_emitter_end(&e, arena);
    frit_arena_end(scratch);
    return kernel;
}

frit_kernel frit_lower_stage_for_gpu(frit_arena *arena, const frit_function *nest, bool strict) {
    frit_domain domain = frit_find_domain(arena, nest);
    FRIT_ASSERT(!domain.reductions.count);
    frit_schedule schedule = item_for_each(frit_ints_product(FRIT_VIEW(domain.outer)));
    return emit(arena, &domain, &schedule, strict);
}

frit_gpu_nest frit_lower_nest_for_gpu(frit_arena *arena, const frit_function *nest, int largest_group, bool strict) {
    frit_arena *scratch = frit_arena_child(arena);
    frit_domain domain = frit_find_domain(scratch, nest);
    frit_accesses accesses = frit_find_accesses(scratch, &domain, frit_loops_over(&domain, 1));
    frit_schedule schedule = frit_schedule_for_gpu(&accesses, largest_group);
    int64_t size = grid_size(&schedule);
    frit_gpu_nest lowered = {emit(arena, &domain, &schedule, strict), size, schedule.lanes, NULL};
    if (schedule.grid.kind == FRIT_GRID_OF_ITEMS) {
        while (lowered.group_size < frit_min(size, frit_min(MAP_GROUP, largest_group / 2 + 1)))
            lowered.group_size *= 2;
        lowered.groups = frit_ceil_div(size, lowered.group_size);
    }
    if (schedule.grid.tiles.side && lowered.group_size == TILE * TILE)
        lowered.prefetch = frit_find_prefetch(
            arena, &lowered.kernel, find_transposed(scratch, &accesses, schedule.grid.tiles), nest->parameter_count);
    frit_arena_end(scratch);
    return lowered;
}
