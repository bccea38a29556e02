#include "lower/schedule/schedule.h"

#include <inttypes.h>

enum { MAX_PRINTED_SPLITS = 8 };

frit_schedule frit_plain_schedule(const frit_plain_loops *loops) {
    frit_schedule s = {.count = loops->count, .outer_count = loops->outer_count, .lanes = FRIT_MIN_LANES};
    for (int level = 0; level < loops->count; level++)
        s.loops[level] = (frit_loop){.extent = loops->at[level].extent, .stride = loops->at[level].stride, .copies = 1};
    return s;
}

int64_t frit_trip_count(const frit_loop *loop, int lanes) {
    int64_t trips = 0;
    for (int range = 0; range <= loop->splits.count; range++)
        trips += frit_ceil_div(frit_range_size(loop, range), frit_loop_span(loop, lanes));
    return trips;
}

uint64_t frit_collapsed_loops(const frit_schedule *schedule, int level, const frit_plain_loops *plain) {
    const frit_loop *loop = &schedule->loops[level];
    uint64_t loops = 0;
    for (int i = 0; i < plain->count; i++)
        if ((i < plain->outer_count) == (level < schedule->outer_count) && plain->at[i].stride >= loop->stride &&
            plain->at[i].stride < loop->stride * loop->extent)
            loops |= frit_loop_bit(i);
    return loops;
}

/* The list of what was done to one loop. */
typedef struct remarks {
    frit_text *text;
    int count;
} remarks;

static frit_text *remark(remarks *r) {
    frit_print(r->text, r->count++ ? ", " : ": ");
    return r->text;
}

static void remark_on_copies(remarks *r, const frit_loop *loop, int lanes) {
    switch (loop->kind) {
    case FRIT_LOOP_PLAIN: break;
    case FRIT_LOOP_VECTORIZED:
        frit_text_printf(remark(r), "vectorized by %d", lanes);
        if (loop->copies > 1)
            frit_text_printf(remark(r), "interleaved by %d", loop->copies);
        break;
    case FRIT_LOOP_UNROLLED: frit_print(remark(r), "unrolled"); break;
    case FRIT_LOOP_JAMMED: frit_text_printf(remark(r), "unrolled by %d and jammed to share loads", loop->copies); break;
    case FRIT_LOOP_TRANSPOSING:
        frit_text_printf(remark(r), "unrolled by %d and jammed to transpose blocks", loop->copies);
        break;
    }
}

static void remark_on_ranges(remarks *r, const frit_loop *loop, int lanes) {
    if (loop->splits.count > MAX_PRINTED_SPLITS) {
        frit_text_printf(remark(r), "split at %d points", loop->splits.count);
    } else if (loop->splits.count) {
        frit_print(remark(r), "split at [");
        frit_print_ints(r->text, loop->splits);
        frit_print(r->text, "]");
    }
    if (loop->mask_bounds)
        frit_print(remark(r), "bounded by a mask");
    int64_t span = frit_loop_span(loop, lanes), peeled = 0;
    for (int range = 0; range <= loop->splits.count; range++)
        peeled += frit_range_size(loop, range) > span ? frit_range_size(loop, range) % span : 0;
    if (peeled)
        frit_text_printf(remark(r), "%" PRId64 " peeled", peeled);
}

static void remark_on_grid(remarks *r, const frit_kernel_grid *grid) {
    static const char *const names[] = {[FRIT_GRID_OF_BOXES] = "parallel",
                                        [FRIT_GRID_OF_ITEMS] = "a work-item each",
                                        [FRIT_GRID_OF_GROUPS] = "a work-group each"};
    frit_print(remark(r), grid->owned_elements ? "parallel by ranges of the result" : names[grid->kind]);
    if (grid->tiles.side)
        frit_text_printf(remark(r), "in tiles of %" PRId64 " by %" PRId64, grid->tiles.side, grid->tiles.side);
}

static void print_counters(frit_text *text, uint64_t loops) {
    for (int level = 0; level < FRIT_MAX_LOOPS; level++)
        if (loops & frit_loop_bit(level))
            frit_text_printf(text, "%si%d", loops & (frit_loop_bit(level) - 1) ? "." : "", level);
}

static void print_loop(frit_text *text, const frit_schedule *schedule, int level, const frit_plain_loops *plain) {
    const frit_loop *loop = &schedule->loops[level];
    uint64_t collapsed = frit_collapsed_loops(schedule, level, plain);
    frit_text_printf(text, "%*sfor ", 2 * level + 2, "");
    print_counters(text, collapsed);
    frit_text_printf(text, " in 0..%" PRId64, loop->extent);
    remarks r = {text, 0};
    if (level == 0 && plain->has_strips)
        frit_print(remark(&r), "strips");
    if (level >= schedule->outer_count)
        frit_print(remark(&r), "reduction");
    if (level == schedule->outer_count && schedule->gate.condition)
        frit_print(remark(&r), "only where it is selected");
    if (collapsed & (collapsed - 1))
        frit_print(remark(&r), "collapsed");
    if (level < schedule->grid.rank)
        remark_on_grid(&r, &schedule->grid);
    remark_on_copies(&r, loop, schedule->lanes);
    remark_on_ranges(&r, loop, schedule->lanes);
    frit_print(text, "\n");
}

/* The reason for the choice of the vectorized loop. */
static void print_estimates(frit_text *text, const frit_schedule *schedule, const frit_plain_loops *plain) {
    frit_text_printf(text, "estimated cycles: %.0f with no vectors", schedule->scalar_cycles);
    for (int level = 0; level < schedule->count; level++)
        if (schedule->loops[level].vector_cycles > 0) {
            frit_text_printf(text, ", %.0f along ", schedule->loops[level].vector_cycles);
            print_counters(text, frit_collapsed_loops(schedule, level, plain));
        }
    frit_print(text, "\n");
}

void frit_print_schedule(frit_text *text, const frit_schedule *schedule, const frit_plain_loops *plain) {
    frit_print(text, schedule->count ? "schedule:\n" : "schedule: no loops\n");
    for (int level = 0; level < schedule->count; level++)
        print_loop(text, schedule, level, plain);
    if (schedule->walks_groups)
        frit_print(text, "the first update of each group makes them all\n");
    if (schedule->streams)
        frit_print(text, "streams its results, unless they are misaligned or in place\n");
    if (schedule->count && schedule->scalar_cycles > 0)
        print_estimates(text, schedule, plain);
}
