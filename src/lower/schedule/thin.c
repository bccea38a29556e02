#include "lower/schedule/thin.h"

#include "lower/elements/elements.h"
#include "passes/weight_sources.h"

#include <inttypes.h>
#include <math.h>

enum {
    LINE_BYTES = 64,
    BUSY_CHAINS = 4,    /* So many independent sums keep up with the loads of their weights. */
    MAX_UNROLLED = 192, /* Multiply-adds in one trip, unless one element's codes take more. */
    DECODING = 4,       /* About as many instructions decode a vector of weights. */
    MAX_COLUMNS = 4,    /* By terms, each is a stream through memory. More gain little by sharing the rows. */
    /* In vectors. Adding the lanes up is then much of the work, and is best done for many columns at once. */
    SHORT_SUM = 8,
    /* The weights that the loop over the columns goes through, and its sums, each take at most this share of the L2. */
    L2_SHARES = 8,
    ENOUGH_GRID_POINTS = 16,
    MIN_PANEL_BYTES = 1024, /* Of one term's weights, or for several rows as much work. */
};

typedef struct scheduler {
    frit_thin_schedule schedule;
    int64_t extents[FRIT_THIN_AXES], spans[FRIT_THIN_AXES];
    int weight_bytes; /* Of an element or a word in memory, which may hold several codes. */
    int products;
    int sums; /* The registers that one result takes for all the products. */
    int registers;
    bool is_decoded;
} scheduler;

static void describe_weights(scheduler *s, const frit_node *weights) {
    frit_weight_source first = frit_find_weight_source(weights, 0);
    int64_t next = frit_find_weight_source(weights, s->extents[frit_vectorized_axis(&s->schedule)] > 1).offset;
    frit_dtype stored = (first.array ? first.array : weights)->type.dtype;
    s->weight_bytes = (int)frit_min(frit_dtypes[stored].bytes * frit_max(next - first.offset, 1), LINE_BYTES);
    s->is_decoded = frit_dtypes[stored].bytes == 1 || !frit_dtype_is(stored, FRIT_KIND_FLOAT);
    s->sums = s->products * (frit_is_wide(frit_storage_type(weights->type.dtype)) ? 2 : 1);
}

/* The span of at most `most` that covers the extent in the fewest trips, and the most evenly. */
static int64_t even_span(int64_t extent, int64_t most) {
    return frit_ceil_div(extent, frit_ceil_div(extent, frit_max(most, 1)));
}

static int64_t power_of_two_up_to(int64_t most) {
    return INT64_C(1) << (63 - __builtin_clzll((uint64_t)frit_max(most, 1)));
}

/* Beside its sums, a decoded vector of weights holds its codes and its scale in registers. */
static int64_t vectors_that_fit(const scheduler *s, int64_t rows) {
    return frit_max((s->registers - 3) / (s->sums * (rows + (s->is_decoded ? 2 : 1))), 1);
}

/* Each vector of a row is loaded from the L2 cache if the rows are long, so more columns to share it are worth more
 * than decoding each weight fewer times. */
static void tile_by_terms(scheduler *s) {
    const int64_t *extents = s->extents;
    int64_t most_rows = s->registers / 5, vectors = frit_ceil_div(extents[FRIT_THIN_TERM], s->schedule.lanes);
    int64_t rows = even_span(extents[FRIT_THIN_ROW], frit_max(most_rows, 4)), codes = extents[FRIT_THIN_CODE];
    int64_t columns = frit_min(vectors_that_fit(s, rows), frit_max(MAX_COLUMNS * s->registers / 32 / s->sums, 2));
    if (extents[FRIT_THIN_GROUP] * vectors * codes <= SHORT_SUM)
        columns = power_of_two_up_to(frit_min(s->schedule.lanes, s->registers / 2 / (s->sums * rows)));
    s->spans[FRIT_THIN_ROW] = rows;
    s->spans[FRIT_THIN_COLUMN] = columns;
    s->schedule.chains = (int)frit_ceil_div(BUSY_CHAINS, rows * columns * s->sums);
    int64_t wanted =
        frit_max(LINE_BYTES / (s->schedule.lanes * s->weight_bytes), frit_ceil_div(s->schedule.chains, codes));
    wanted = power_of_two_up_to(frit_min(wanted, MAX_UNROLLED / (rows * columns * s->sums * codes)));
    s->spans[FRIT_THIN_TERM] = wanted * s->schedule.lanes;
    s->spans[FRIT_THIN_GROUP] = frit_max(wanted / vectors, 1);
}

static void tile_by_columns(scheduler *s) {
    const int64_t *extents = s->extents;
    int64_t rows = even_span(extents[FRIT_THIN_ROW], s->registers / 4 / s->sums), fitting = vectors_that_fit(s, rows);
    int64_t subcolumns = frit_min(power_of_two_up_to(fitting), extents[FRIT_THIN_SUBCOLUMN]);
    int64_t vectors = fitting / subcolumns;
    vectors = vectors == 3 ? vectors : power_of_two_up_to(frit_min(vectors, s->is_decoded ? 4 : 8));
    s->spans[FRIT_THIN_ROW] = rows;
    s->spans[FRIT_THIN_SUBCOLUMN] = subcolumns;
    s->spans[FRIT_THIN_COLUMN] = vectors * s->schedule.lanes;
    vectors = frit_min(vectors, frit_ceil_div(extents[FRIT_THIN_COLUMN], s->schedule.lanes));
    s->schedule.chains = (int)frit_ceil_div(BUSY_CHAINS, rows * subcolumns * s->sums * vectors);
    s->spans[FRIT_THIN_TERM] = power_of_two_up_to(frit_ceil_div(s->schedule.chains, extents[FRIT_THIN_CODE]));
}

int frit_result_of_sum(const frit_function *nest, const frit_node *sum) {
    int result = nest->result_count - 1;
    while (result >= 0 && frit_producer_of(nest->results[result]) != sum)
        result--;
    return result;
}

static bool stores_only_sums(const frit_domain *domain) {
    for (int r = 0; r < domain->reductions.count; r++)
        if (frit_result_of_sum(domain->nest, domain->reductions.at[r]) < 0)
            return false;
    return domain->nest->result_count == domain->reductions.count;
}

/* Its columns: as many as fit in the cache, unless the threads would then have too little to share. */
static int64_t choose_panel(const scheduler *s, int64_t room) {
    const int64_t *extents = s->extents;
    int64_t span = s->spans[FRIT_THIN_COLUMN], trips = frit_ceil_div(extents[FRIT_THIN_COLUMN], span);
    int64_t weights = extents[FRIT_THIN_TERM] * s->weight_bytes * s->products;
    int64_t sums = extents[FRIT_THIN_ROW] * extents[FRIT_THIN_SUBCOLUMN] * s->sums * (int64_t)sizeof(float);
    int64_t shared = trips * extents[FRIT_THIN_BATCH] * extents[FRIT_THIN_SPLIT] / ENOUGH_GRID_POINTS;
    int64_t least = MIN_PANEL_BYTES / (span * s->weight_bytes * extents[FRIT_THIN_ROW]);
    return span * even_span(trips, frit_min(room / (span * frit_max(weights, sums)), frit_max(shared, least)));
}

static void add_loop(scheduler *s, frit_thin_axis axis, int64_t span) {
    frit_thin_loop loop = {axis, s->extents[axis], frit_min(span, s->extents[axis])};
    s->schedule.loops[s->schedule.count++] = loop;
    s->extents[axis] = loop.span;
}

static void add_loops(scheduler *s, frit_ints axes) {
    for (int i = 0; i < axes.count; i++)
        add_loop(s, (frit_thin_axis)axes.at[i], s->spans[axes.at[i]]);
}

static void order_loops(scheduler *s, int64_t room) {
    int64_t panel = s->schedule.accumulates ? choose_panel(s, room) : 0;
    add_loop(s, FRIT_THIN_BATCH, 1);
    if (panel)
        add_loop(s, FRIT_THIN_COLUMN, panel);
    add_loops(s, panel ? FRIT_INTS(FRIT_THIN_SPLIT, FRIT_THIN_GROUP) : FRIT_INTS(FRIT_THIN_SPLIT));
    add_loops(s, FRIT_INTS(FRIT_THIN_COLUMN, FRIT_THIN_SUBCOLUMN, FRIT_THIN_ROW));
    s->schedule.outer_count = s->schedule.count;
    if (!panel)
        add_loops(s, FRIT_INTS(FRIT_THIN_GROUP));
    add_loops(s, FRIT_INTS(FRIT_THIN_TERM, FRIT_THIN_CODE));
}

frit_thin_schedule frit_schedule_thin_products(const frit_domain *domain, const frit_machine *machine, int lanes) {
    const frit_node *sum = domain->reductions.at[0], *terms = sum->operands[0];
    bool by_columns = frit_sums_thin_product_by(sum, true);
    scheduler s = {.schedule = {.by_columns = by_columns, .lanes = lanes},
                   .products = domain->reductions.count,
                   .registers = lanes == 8 ? 16 : 32}; /* Only AVX2 has 8 lanes. */
    for (frit_thin_axis axis = 0; axis < FRIT_THIN_AXES; axis++) {
        s.extents[axis] = terms->type.shape.at[frit_thin_dimension(by_columns, axis)];
        s.spans[axis] = axis == FRIT_THIN_CODE ? s.extents[axis] : 1;
    }
    describe_weights(&s, terms->operands[1]);
    (by_columns ? tile_by_columns : tile_by_terms)(&s);

    const int64_t *extents = s.extents;
    double split_bytes = (double)s.weight_bytes * s.products *
                         (double)(extents[FRIT_THIN_COLUMN] * extents[FRIT_THIN_GROUP] * extents[FRIT_THIN_TERM]);
    double bytes = split_bytes * (double)(extents[FRIT_THIN_BATCH] * extents[FRIT_THIN_SPLIT] *
                                          (by_columns ? 1 : extents[FRIT_THIN_SUBCOLUMN]));
    double instructions = (double)frit_type_elements(terms->type) * s.sums / lanes *
                          (1 + (s.is_decoded ? DECODING / (double)s.spans[FRIT_THIN_ROW] : 0));
    int64_t room = machine->caches.l2 / L2_SHARES;
    s.schedule.cycles = fmax(bytes * machine->costs.l3_byte, instructions * machine->costs.instruction);
    s.schedule.prefetches = bytes > (double)machine->caches.l1;
    s.schedule.accumulates = by_columns && split_bytes > (double)room && stores_only_sums(domain);
    order_loops(&s, room);
    return s.schedule;
}

void frit_print_thin_schedule(frit_text *text, frit_thin_schedule schedule) {
    static const char *const names[] = {"batch", "split", "column", "subcolumn", "row", "group", "term", "code"};
    frit_text_printf(text, "schedule of a thin product, with %d partial sum%s for each result%s:\n", schedule.chains,
                     schedule.chains > 1 ? "s" : "", schedule.prefetches ? ", and prefetching" : "");
    for (int level = 0, depth = 0; level < schedule.count; level++) {
        const frit_thin_loop *loop = &schedule.loops[level];
        if (loop->extent == 1)
            continue;
        frit_text_printf(text, "%*sfor %s in 0..%" PRId64 ": %" PRId64 " in a trip", 2 * ++depth, "", names[loop->axis],
                         loop->extent, loop->span);
        frit_print(text, level < FRIT_THIN_GRID_RANK     ? ", parallel"
                         : loop->axis >= FRIT_THIN_GROUP ? ", reduction"
                                                         : "");
        if (level == frit_thin_level(&schedule, frit_vectorized_axis(&schedule)))
            frit_text_printf(text, ", vectorized by %d", schedule.lanes);
        frit_print(text, "\n");
    }
}
