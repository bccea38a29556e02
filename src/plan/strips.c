/* Strip-mining across nests. Neighbouring nests whose rows line up become one fusion, which is cut into strips of rows.
 * A thread takes a strip through every nest while it is in the cache, so a softmax reads memory once. For x:
 * f32[1024,1024]:
 *
 *     m = max(x, axis 1)              for each of 128 strips of 8 rows, in parallel:
 *     e = exp(x - m)          ->          m = max(x, axis 1); e = exp(x - m)
 *     s = sum(e, axis 1)                  s = sum(e, axis 1); y = e / s
 *     y = e / s
 */
#include "plan/nest.h"
#include "plan/units.h"

enum {
    MIN_STRIP_BYTES = 4 << 10, /* Below this, calling the stages costs more than the cache saves. */
    MIN_STRIPS = 6,            /* So that the threads can share them evenly. */
    MANY_STRIPS = 256,         /* With fewer, a strip may not be so long that it streams past the cache anyway. */
    STREAMING_STRIPS = 4,      /* That is this many times the most that the stages may share. */
    MAX_DISTANCE = 1 << 20,    /* Of the search for a divisor, so that its time does not grow with the array. */
};

/* In bytes of the largest array that the stages share. */
typedef struct strip_sizes {
    int64_t best; /* It fits in the L1 cache. */
    int64_t most; /* It stays in the L2 cache beside the other arrays. So a smaller array needs no strips. */
} strip_sizes;

static strip_sizes sizes_for(const frit_caches *caches) {
    strip_sizes sizes = {MIN_STRIP_BYTES, frit_max(caches->l2 / 4, MIN_STRIP_BYTES)};
    while (2 * sizes.best <= caches->l1)
        sizes.best *= 2;
    return sizes;
}

typedef struct value_mark {
    int run;      /* The run of nests that last touched it, counted from 1. */
    int64_t rows; /* Into how many aligned strips that run can cut it. */
    bool is_made; /* That run computes it. */
} value_mark;

typedef struct run {
    int number, first;
    int64_t rows, shared_bytes;
    int64_t own_bytes; /* Of the largest array that lines up with the strips. */
} run;

/* A divisor of the run's rows that makes strips of a good size, or 0. */
static int64_t choose_strips(strip_sizes sizes, const run *r) {
    int64_t rows = r->rows, bytes = r->shared_bytes, most = frit_min(bytes / MIN_STRIP_BYTES, rows);
    int64_t fewest = frit_max(frit_max(frit_ceil_div(bytes, sizes.most), MIN_STRIPS),
                              frit_min(r->own_bytes / (STREAMING_STRIPS * sizes.most), MANY_STRIPS));
    int64_t best = frit_min(frit_max(bytes / sizes.best, fewest), most);
    int64_t farthest = frit_min(frit_max(best - fewest, most - best), MAX_DISTANCE);
    for (int64_t distance = 0; distance <= farthest; distance++) {
        if (best - distance >= fewest && rows % (best - distance) == 0)
            return best - distance;
        if (best + distance <= most && best + distance >= fewest && rows % (best + distance) == 0)
            return best + distance;
    }
    return 0;
}

static bool touches_much(strip_sizes sizes, const frit_unit *unit) {
    int64_t bytes = frit_type_bytes(unit->outputs[0]->type);
    for (int k = 0; k < unit->input_count; k++)
        bytes = frit_max(bytes, frit_type_bytes(unit->inputs[k]->type));
    return bytes >= sizes.most;
}

static int64_t own_bytes(const frit_unit *unit) {
    int64_t bytes = 0;
    for (int k = 0; unit->aligned_rows && k < unit->input_count; k++)
        if (unit->aligned_rows[k] > 1)
            bytes = frit_max(bytes, frit_type_bytes(unit->inputs[k]->type));
    return bytes;
}

/* Into how many contiguous strips the nest's own loops can be cut. */
static int64_t own_rows(const frit_function *nest) {
    const frit_node *root = nest->results[0];
    frit_ints shape = root->type.shape;
    if (root->op == FRIT_OP_SCAN)
        shape.count = (int)root->attrs.scan->dimension;
    return frit_ints_product(shape);
}

static bool try_to_extend(strip_sizes sizes, run *r, const value_mark *marks, const frit_unit *unit,
                          const int64_t *aligned) {
    run longer = *r;
    longer.rows = frit_gcd(r->rows, own_rows(unit->nest));
    longer.own_bytes = frit_max(r->own_bytes, own_bytes(unit));
    for (int k = 0; k < unit->input_count; k++)
        if (marks[unit->inputs[k]->id].run == r->number && marks[unit->inputs[k]->id].is_made)
            longer.rows = frit_gcd(longer.rows, aligned[k]);
    bool shares = false;
    for (int k = 0; k < unit->input_count; k++) {
        const value_mark *mark = &marks[unit->inputs[k]->id];
        run sharing = longer;
        sharing.rows = frit_gcd(frit_gcd(longer.rows, mark->rows), aligned[k]);
        sharing.shared_bytes = frit_max(longer.shared_bytes, frit_type_bytes(unit->inputs[k]->type));
        if (mark->run != r->number || sharing.shared_bytes < sizes.most || !choose_strips(sizes, &sharing))
            continue;
        longer = sharing;
        shares = true;
    }
    if (shares)
        *r = longer;
    return shares;
}

static void end_run(strip_sizes sizes, const run *r, frit_unit *units, int end) {
    int64_t strips = r->shared_bytes ? choose_strips(sizes, r) : 1;
    for (int u = r->first; u < end; u++)
        units[u].strips = strips;
}

void frit_find_strips(frit_arena *scratch, const frit_caches *caches, frit_units *units) {
    for (int u = 0; u < units->count; u++)
        for (int r = 0; r < frit_count_unit_regions(&units->at[u]); r++)
            frit_find_strips(scratch, caches, &units->at[u].regions[r]);
    strip_sizes sizes = sizes_for(caches);
    value_mark *marks = FRIT_ARRAY(scratch, value_mark, units->function->node_count);
    run r = {.number = 1};
    for (int u = 0; u < units->count; u++) {
        frit_unit *unit = &units->at[u];
        bool can_strip = unit->nest && !unit->updated_count && (r.rows || touches_much(sizes, unit)) &&
                         !frit_is_thin_nest(unit->nest);
        const int64_t *aligned = can_strip ? frit_aligned_rows(scratch, unit->nest) : NULL;
        unit->aligned_rows = aligned;
        unit->joins_previous = can_strip && r.rows && try_to_extend(sizes, &r, marks, unit, aligned);
        if (!unit->joins_previous) {
            end_run(sizes, &r, units->at, u);
            r = (run){r.number + 1, u, can_strip && touches_much(sizes, unit) ? own_rows(unit->nest) : 0, 0,
                      own_bytes(unit)};
        }
        for (int k = 0; r.rows && k < unit->input_count; k++)
            if (marks[unit->inputs[k]->id].run != r.number)
                marks[unit->inputs[k]->id] = (value_mark){r.number, aligned[k], false};
        for (int i = 0; r.rows && i < unit->output_count; i++)
            marks[unit->outputs[i]->id] = (value_mark){r.number, r.rows, true};
    }
    end_run(sizes, &r, units->at, units->count);
}
