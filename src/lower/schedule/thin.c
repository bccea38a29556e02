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
    SHORT_SUM = 8, /* In vectors. Adding the lanes up is then much of the work, and is best done for many columns. */
};

typedef struct facts {
    int weight_bytes; /* Of an element or a word in memory, which may hold several codes. */
    int64_t bytes;    /* That the weights take there. */
    int sums;         /* The registers that the sums of one result take. */
    int registers;
    bool is_decoded;
} facts;

static facts gather_facts(const frit_domain *domain, const frit_thin_schedule *s) {
    const frit_node *weights = domain->reductions.at[0]->operands[0]->operands[1];
    frit_weight_source first = frit_find_weight_source(weights, 0);
    int64_t stride = frit_find_weight_source(weights, s->extents[frit_vectorized_axis(s)] > 1).offset - first.offset;
    frit_dtype stored = (first.array ? first.array : weights)->type.dtype;
    facts f = {.weight_bytes = (int)frit_min(frit_dtypes[stored].bytes * frit_max(stride, 1), LINE_BYTES),
               .sums = domain->reductions.count * (frit_is_wide(frit_storage_type(weights->type.dtype)) ? 2 : 1),
               .registers = s->lanes == 8 ? 16 : 32, /* Only AVX2 has 8 lanes. */
               .is_decoded = frit_dtypes[stored].bytes == 1 || !frit_dtype_is(stored, FRIT_KIND_FLOAT)};
    f.bytes = (int64_t)f.weight_bytes * domain->reductions.count;
    for (frit_thin_axis axis = 0; axis < FRIT_THIN_CODE; axis++)
        f.bytes *= axis == FRIT_THIN_ROW || (axis == FRIT_THIN_SUBCOLUMN && s->by_columns) ? 1 : s->extents[axis];
    return f;
}

/* The span of at most `most` that covers the extent in the fewest trips, and the most evenly. */
static int64_t even_span(int64_t extent, int64_t most) {
    return frit_ceil_div(extent, frit_ceil_div(extent, frit_max(most, 1)));
}

static int64_t power_of_two_up_to(int64_t most) {
    return INT64_C(1) << (63 - __builtin_clzll((uint64_t)frit_max(most, 1)));
}

/* Beside its sums, a decoded vector of weights holds its codes and its scale in registers. */
static int64_t vectors_that_fit(const facts *f, int64_t rows) {
    return (f->registers - 3) / (f->sums * (rows + (f->is_decoded ? 2 : 1)));
}

static void tile_by_terms(frit_thin_schedule *s, const facts *f) {
    const int64_t *extents = s->extents;
    int64_t rows = even_span(extents[FRIT_THIN_ROW], f->registers / 4 / f->sums);
    int64_t vectors = frit_ceil_div(extents[FRIT_THIN_TERM], s->lanes), codes = extents[FRIT_THIN_CODE];
    int64_t columns = frit_min(vectors_that_fit(f, rows), MAX_COLUMNS);
    if (extents[FRIT_THIN_GROUP] * vectors * codes <= SHORT_SUM)
        columns = power_of_two_up_to(frit_min(s->lanes, f->registers / 2 / (f->sums * rows)));
    s->spans[FRIT_THIN_ROW] = rows;
    s->spans[FRIT_THIN_COLUMN] = columns = frit_max(columns, 1);
    s->chains = (int)frit_ceil_div(BUSY_CHAINS, rows * columns * f->sums);
    int64_t wanted = frit_max(LINE_BYTES / (s->lanes * f->weight_bytes), frit_ceil_div(s->chains, codes));
    wanted = power_of_two_up_to(frit_min(wanted, MAX_UNROLLED / (rows * columns * f->sums * codes)));
    s->spans[FRIT_THIN_TERM] = wanted * s->lanes;
    s->spans[FRIT_THIN_GROUP] = frit_max(wanted / vectors, 1);
}

static void tile_by_columns(frit_thin_schedule *s, const facts *f) {
    const int64_t *extents = s->extents;
    int64_t rows = even_span(extents[FRIT_THIN_ROW], f->registers / 4 / f->sums);
    int64_t fitting = frit_max(vectors_that_fit(f, rows), 1);
    int64_t subcolumns = frit_min(power_of_two_up_to(fitting), extents[FRIT_THIN_SUBCOLUMN]);
    int64_t vectors = fitting / subcolumns;
    vectors = vectors == 3 ? vectors : power_of_two_up_to(frit_min(vectors, f->is_decoded ? 4 : 8));
    s->spans[FRIT_THIN_ROW] = rows;
    s->spans[FRIT_THIN_SUBCOLUMN] = subcolumns;
    s->spans[FRIT_THIN_COLUMN] = vectors * s->lanes;
    int64_t sums = rows * subcolumns * f->sums * frit_min(vectors, frit_ceil_div(extents[FRIT_THIN_COLUMN], s->lanes));
    s->chains = (int)frit_ceil_div(BUSY_CHAINS, sums);
    s->spans[FRIT_THIN_TERM] = power_of_two_up_to(frit_ceil_div(s->chains, extents[FRIT_THIN_CODE]));
}

frit_thin_schedule frit_schedule_thin_products(const frit_domain *domain, const frit_machine *machine, int lanes) {
    const frit_node *sum = domain->reductions.at[0];
    frit_thin_schedule s = {.by_columns = frit_sums_thin_product_by(sum, true), .lanes = lanes};
    for (frit_thin_axis axis = 0; axis < FRIT_THIN_AXES; axis++) {
        s.extents[axis] = sum->operands[0]->type.shape.at[frit_thin_dimension(s.by_columns, axis)];
        s.spans[axis] = axis == FRIT_THIN_CODE ? s.extents[axis] : 1;
    }
    facts f = gather_facts(domain, &s);
    (s.by_columns ? tile_by_columns : tile_by_terms)(&s, &f);
    for (frit_thin_axis axis = 0; axis < FRIT_THIN_AXES; axis++)
        s.spans[axis] = frit_min(s.spans[axis], s.extents[axis]);
    s.prefetches = f.bytes > machine->caches.l1;
    double vectors = (double)frit_type_elements(sum->operands[0]->type) * f.sums / lanes;
    double decoding = f.is_decoded ? DECODING / (double)s.spans[FRIT_THIN_ROW] : 0;
    s.cycles = fmax((double)f.bytes * machine->costs.l3_byte, vectors * (1 + decoding) * machine->costs.instruction);
    return s;
}

void frit_print_thin_schedule(frit_text *text, frit_thin_schedule schedule) {
    static const char *const names[] = {"batch", "split", "column", "subcolumn", "row", "group", "term", "code"};
    frit_text_printf(text, "schedule of a thin product, with %d partial sum%s for each result%s:\n", schedule.chains,
                     schedule.chains > 1 ? "s" : "", schedule.prefetches ? ", and prefetching" : "");
    int depth = 0;
    for (frit_thin_axis axis = 0; axis < FRIT_THIN_AXES; axis++) {
        if (schedule.extents[axis] == 1)
            continue;
        frit_text_printf(text, "%*sfor %s in 0..%" PRId64 ": %" PRId64 " in a trip", 2 * ++depth, "", names[axis],
                         schedule.extents[axis], schedule.spans[axis]);
        frit_print(text, (int)axis < FRIT_THIN_GRID_RANK ? ", parallel" : axis >= FRIT_THIN_GROUP ? ", reduction" : "");
        if (axis == frit_vectorized_axis(&schedule))
            frit_text_printf(text, ", vectorized by %d", schedule.lanes);
        frit_print(text, "\n");
    }
}
