/* Cuts a convolution into phases for Winograd's method, and chooses their points and blocks. */
#include "library/dense/winograd.h"

#include "library/dense/walk.h"

#include <math.h>

enum {
    MOST_LINE_PHASES = 4,   /* Each transforms the input or the output once more. */
    MOST_TILE_POINTS = 36,  /* Rounding errors are then up to four times the plain sum's, and grow fast. */
    LONGEST_FILTER = 5,     /* With six points, it leaves a tile of two. */
    FEWEST_FEATURES = 8,    /* With fewer, the transforms outweigh any gain. */
    KEPT_B_BYTES = 4 << 20, /* Reading a larger one back costs more than transforming it again. */
    KEPT_B_ROWS = 48,       /* In a block beside it: enough to hide reading it, and few enough to stay in the cache. */
    A_BYTES = 6 << 20,      /* Bounds the blocks of rows, for each of which another B is transformed. */
    FEATURE_TERMS = 512,    /* In a block of A. */
    DEPTH = 128,            /* Enough to hide the update of C. */
    GRADIENT_ROWS = 128,    /* In a block of a filter gradient, whose C stays while the tiles go by. */
    GRADIENT_TILES = 96,    /* How many go by at a time. */
    KEPT_C_BLOCKS = 4,      /* Bounds the C that stays. */
    SPLIT_TILES = 192,      /* The fewest that repay collecting a copy of C. */
};

/* Costs in cycles, as in plan.c. */
static const double PRODUCT = 0.6; /* Of a vector, at the short depths that are usual here. */
static const double TRANSFORM = 5; /* Of a vector at one point, with its way through the caches. */
static const double TRANSFORM_CALL = 100;
static const double WORTHWHILE = 0.9; /* The estimates are rough, so a finer cut must promise this share of the time. */

/* Of B and C, the one that is not cut into tiles has the filter's shape. */
static int other_than(int tiled) {
    return tiled == FRIT_C ? FRIT_B : FRIT_C;
}

typedef struct line_phase {
    frit_winograd_line line;
    frit_offsets origin;
    bool adds;
} line_phase;

typedef struct line_phases {
    line_phase at[MOST_LINE_PHASES];
    int count;
} line_phases;

/* A long filter would leave few points to the tile, so it is cut into pieces. Returns false if they do not fit. */
static bool add_pieces(line_phases *phases, line_phase phase, int filter) {
    int64_t size = phase.line.size[filter];
    int64_t pieces = size > LONGEST_FILTER ? frit_ceil_div(size, LONGEST_FILTER - 1) : 1;
    if (pieces > MOST_LINE_PHASES - phases->count)
        return false;
    for (int64_t i = 0; i < pieces; i++) {
        frit_range range = frit_share(size, pieces, i);
        line_phase *piece = &phases->at[phases->count++];
        *piece = phase;
        piece->line.size[filter] = range.count;
        piece->line.start += range.first;
        piece->origin.in[filter] += range.first * phase.line.stride[filter];
        piece->adds |= filter == FRIT_B && i > 0;
    }
    return true;
}

/* Positions and taps are dealt into phases that advance through the input by the same step. Returns false if there are
 * too many, or if some position would be left unset. */
static bool split_line(const frit_conv_dimension *dim, int filter, line_phases *out) {
    if (frit_max(dim->window_stride, frit_max(dim->tap_dilation, dim->input_dilation)) > MOST_LINE_PHASES)
        return false;
    int64_t period = dim->input_dilation;
    while (period % dim->window_stride != 0 || period % dim->tap_dilation != 0)
        period += dim->input_dilation;
    const int64_t steps[FRIT_ARRAYS] = {period / dim->input_dilation, period / dim->tap_dilation,
                                        period / dim->window_stride};
    out->count = 0;
    for (int64_t position = 0; position < frit_min(steps[FRIT_C], dim->size[FRIT_C]); position++) {
        int earlier = out->count;
        for (int64_t tap = 0; tap < frit_min(steps[FRIT_B], dim->size[FRIT_B]); tap++) {
            int64_t at = position * dim->window_stride + tap * dim->tap_dilation - dim->padding;
            if (at % dim->input_dilation != 0)
                continue;
            at /= dim->input_dilation;
            int64_t start = frit_floor_div(at, steps[FRIT_A]);
            const int64_t firsts[FRIT_ARRAYS] = {at - start * steps[FRIT_A], tap, position};
            line_phase phase = {.line.start = start, .adds = out->count > earlier};
            for (int array = 0; array < FRIT_ARRAYS; array++) {
                phase.line.size[array] = frit_ceil_div(dim->size[array] - firsts[array], steps[array]);
                phase.line.stride[array] = steps[array] * dim->stride[array];
                phase.origin.in[array] = firsts[array] * dim->stride[array];
            }
            if (phase.line.size[FRIT_A] <= 0 || !add_pieces(out, phase, filter))
                return false;
        }
        if (out->count == earlier)
            return false;
    }
    return true;
}

static bool split_phases(frit_arena *arena, const frit_conv_geometry *conv, frit_winograd *w) {
    static const frit_conv_dimension unit = {{1, 1, 1}, {0}, 1, 1, 1, 0};
    const frit_conv_dimension *last = &conv->dimensions[conv->dimension_count - 1];
    line_phases major;
    line_phases minor;
    if (!split_line(conv->dimension_count > FRIT_FIRST_SPATIAL + 1 ? last - 1 : &unit, other_than(w->tiled), &major) ||
        !split_line(last, other_than(w->tiled), &minor))
        return false;
    w->phase_count = major.count * minor.count;
    w->phases = FRIT_ARRAY(arena, frit_winograd_phase, w->phase_count);
    for (int i = 0; i < w->phase_count; i++) {
        const line_phase *y = &major.at[i / minor.count];
        const line_phase *x = &minor.at[i % minor.count];
        frit_winograd_phase *p = &w->phases[i];
        *p = (frit_winograd_phase){{y->line, x->line}, conv->origin, .adds = y->adds || x->adds};
        for (int array = 0; array < FRIT_ARRAYS; array++)
            p->origin.in[array] += y->origin.in[array] + x->origin.in[array];
    }
    return true;
}

/* Returns false if so many points do not suit the filter. */
static bool set_points(frit_winograd_line *line, int tiled, int points) {
    int filter = other_than(tiled);
    if (line->size[filter] == 1 ? points != 1 : line->size[filter] >= points)
        return false;
    line->points = points;
    line->coefficients[FRIT_A] = points;
    line->coefficients[filter] = (int)line->size[filter];
    line->coefficients[tiled] = points + 1 - line->coefficients[filter];
    line->tiles = frit_ceil_div(line->size[tiled], line->coefficients[tiled]);
    return true;
}

/* The size that cuts a whole into the fewest pieces of at most `most`, about evenly. It is a multiple of `grain`. */
static int64_t even_piece(int64_t whole, int64_t most, int64_t grain) {
    return frit_round_up(frit_ceil_div(whole, frit_ceil_div(whole, frit_max(most / grain, 1) * grain)), grain);
}

static void choose_blocks(const frit_winograd *w, frit_winograd_phase *p) {
    int64_t tiles = p->lines[0].tiles * p->lines[1].tiles;
    int64_t lanes = w->kernels->lanes;
    int64_t cell = frit_count_points(p) * w->kernels->element_bytes;
    p->rows = w->rows.size[FRIT_A] * (w->tiled == FRIT_C ? tiles : 1);
    p->terms = w->features.size[FRIT_A] * (w->tiled == FRIT_C ? 1 : tiles);
    /* A cell is one element at every point. A third of the budget goes to each array. */
    int64_t cells = w->budget / FRIT_ARRAYS / cell;
    if (w->tiled == FRIT_C) {
        p->block_terms = even_piece(p->terms, FEATURE_TERMS, lanes);
        int64_t widest = frit_max(p->block_terms, w->block_columns * (p->block_terms < p->terms ? KEPT_C_BLOCKS : 1));
        int64_t most_rows = frit_min(frit_min(FRIT_WINOGRAD_ROWS, cells / widest), A_BYTES / (cell * p->block_terms));
        p->keeps_b = p->block_terms >= p->terms && p->rows > 2 * (int64_t)KEPT_B_ROWS &&
                     frit_count_column_blocks(w) * w->block_columns <= frit_min(cells, KEPT_B_BYTES / cell) / p->terms;
        p->depth =
            p->keeps_b ? p->block_terms : even_piece(p->block_terms, frit_min(DEPTH, cells / w->block_columns), lanes);
        p->block_rows =
            even_piece(p->rows, p->keeps_b ? frit_min(KEPT_B_ROWS, most_rows) : most_rows, w->microtile.rows);
    } else {
        int64_t kept_columns = frit_min(frit_count_column_blocks(w), KEPT_C_BLOCKS) * w->block_columns;
        p->block_rows = even_piece(p->rows, frit_min(GRADIENT_ROWS, cells / kept_columns), lanes);
        p->block_terms =
            even_piece(p->terms, frit_min(GRADIENT_TILES, cells / frit_max(p->block_rows, w->block_columns)), 1);
        p->depth = p->block_terms;
    }
}

static double estimate_cycles(const frit_winograd *w, const frit_winograd_phase *p) {
    double lanes = w->kernels->lanes;
    double rows = (double)p->rows;
    double terms = (double)p->terms;
    double points = (double)frit_count_points(p);
    double vectors = ceil((double)w->columns.size[FRIT_C] / lanes);
    double b_lines = terms * (p->keeps_b ? 1 : ceil(rows / (double)p->block_rows));
    double a_lines = w->tiled == FRIT_C ? rows : terms;
    double a_vectors = ceil((w->tiled == FRIT_C ? terms : rows) / lanes);
    double calls =
        a_lines * ceil(a_vectors / FRIT_MICROTILE_VECTORS) + (b_lines + rows) * (double)frit_count_column_blocks(w);
    return points *
               (PRODUCT * rows * terms * vectors + TRANSFORM * (a_lines * a_vectors + (b_lines + rows) * vectors)) +
           TRANSFORM_CALL * calls;
}

/* Tries each count of points in each dimension. */
static double plan_phase(const frit_winograd *w, frit_winograd_phase *phase) {
    static const int choices[] = {1, 4, 6, FRIT_MOST_POINTS};
    frit_winograd_phase p = *phase;
    double fewest = INFINITY;
    for (size_t i = 0; i < FRIT_COUNT(choices) * FRIT_COUNT(choices); i++) {
        int major = choices[i / FRIT_COUNT(choices)];
        int minor = choices[i % FRIT_COUNT(choices)];
        if (major * minor > MOST_TILE_POINTS || !set_points(&p.lines[0], w->tiled, major) ||
            !set_points(&p.lines[1], w->tiled, minor))
            continue;
        choose_blocks(w, &p);
        double cycles = estimate_cycles(w, &p);
        if (cycles < fewest) {
            fewest = cycles;
            *phase = p;
        }
    }
    return fewest;
}

static int64_t fewest_column_shares(const frit_winograd *w, const frit_winograd_phase *p) {
    return p->terms > p->block_terms ? frit_ceil_div(frit_count_column_blocks(w), KEPT_C_BLOCKS) : 1;
}

static void share_blocks(const frit_winograd *w, frit_winograd_phase *p, int workers) {
    int64_t blocks = frit_ceil_div(p->rows, p->block_rows);
    int64_t wanted = workers > 1 ? FRIT_TASKS_PER_WORKER * (int64_t)workers : 1;
    p->row_shares =
        p->keeps_b ? frit_min(blocks, frit_max(workers, frit_min(wanted, blocks / 8 / workers * workers))) : blocks;
    int64_t tasks = p->row_shares * w->k_splits;
    bool even = tasks % workers == 0 || tasks >= wanted;
    p->column_shares = frit_max(even ? 1 : frit_min(frit_count_column_blocks(w), workers), fewest_column_shares(w, p));
}

/* How long the workers take, if each task is as long as the longest. */
static double makespan(const frit_winograd *w, const frit_winograd_phase *p, int workers) {
    frit_winograd part = *w;
    frit_winograd_phase task = *p;
    int64_t column_blocks = frit_ceil_div(frit_count_column_blocks(w), p->column_shares);
    part.columns.size[FRIT_C] = frit_min(w->columns.size[FRIT_C], column_blocks * w->block_columns);
    task.rows = frit_min(p->rows, frit_ceil_div(frit_ceil_div(p->rows, p->block_rows), p->row_shares) * p->block_rows);
    task.terms = frit_ceil_div(p->terms, w->k_splits);
    int64_t tasks = w->k_splits * p->row_shares * p->column_shares;
    return estimate_cycles(&part, &task) * (double)frit_ceil_div(tasks, workers);
}

/* If the blocks are too few to keep the workers busy, this tries smaller blocks of rows, which each transform B again,
 * with each count of shares of the columns, which each transform A again. Neither changes a sum. */
static void cut_for_workers(const frit_winograd *w, frit_winograd_phase *p, int workers) {
    share_blocks(w, p, workers);
    if (workers == 1 || w->k_splits * p->row_shares >= FRIT_TASKS_PER_WORKER * (int64_t)workers)
        return;
    int64_t grain = w->tiled == FRIT_C ? w->microtile.rows : w->kernels->lanes;
    double shortest = WORTHWHILE * makespan(w, p, workers);
    for (frit_winograd_phase cut = *p; cut.block_rows >= grain; cut.block_rows -= grain) {
        share_blocks(w, &cut, workers);
        int64_t most = frit_min(frit_count_column_blocks(w), frit_max(workers, fewest_column_shares(w, p)));
        for (cut.column_shares = fewest_column_shares(w, p); cut.column_shares <= most; cut.column_shares++) {
            double time = makespan(w, &cut, workers);
            if (time < shortest) {
                shortest = time;
                *p = cut;
            }
        }
    }
}

/* Returns the bytes that a worker needs. */
static int64_t schedule_phase(const frit_winograd *w, frit_winograd_phase *p, int workers) {
    cut_for_workers(w, p, workers);
    int64_t element = w->kernels->element_bytes;
    bool keeps_c = p->terms > p->block_terms;
    int64_t column_blocks = frit_ceil_div(frit_count_column_blocks(w), p->column_shares);

    int64_t row_bytes = w->block_columns * element;
    p->a_row_bytes = frit_round_up((w->tiled == FRIT_C ? p->block_terms : p->block_rows) * element, FRIT_ALIGNMENT);
    p->point_bytes[FRIT_A] = p->a_row_bytes * (w->tiled == FRIT_C ? p->block_rows : p->block_terms);
    p->point_bytes[FRIT_B] = row_bytes * p->depth;
    p->point_bytes[FRIT_C] = row_bytes * p->block_rows;
    const int64_t copies[FRIT_ARRAYS] = {1, p->keeps_b ? column_blocks : 1, keeps_c ? column_blocks : 1};
    int64_t bytes = 0;
    for (int array = 0; array < FRIT_ARRAYS; array++) {
        /* An odd count of lines puts the points of a tile in different sets of the cache. */
        p->point_bytes[array] = (frit_ceil_div(p->point_bytes[array], FRIT_ALIGNMENT) | 1) * FRIT_ALIGNMENT;
        p->start[array] = bytes;
        bytes += copies[array] * frit_count_points(p) * p->point_bytes[array];
    }
    p->taps_start = bytes;
    if (w->columns.stride[FRIT_B] != element)
        bytes += p->lines[0].size[FRIT_B] * p->lines[1].size[FRIT_B] * w->kernels->lanes * row_bytes;
    return frit_round_up(bytes, FRIT_ALIGNMENT);
}

/* Which array is cut into tiles, or FRIT_A if the method does not apply. */
static int choose_tiled(const frit_conv_geometry *conv) {
    const frit_conv_dimension *dim = conv->dimensions;
    int64_t element = conv->kernels->element_bytes;
    int spatial = conv->dimension_count - FRIT_FIRST_SPATIAL;
    if (spatial < 1 || spatial > 2 || dim[FRIT_GROUPS].size[FRIT_A] > 1 ||
        dim[FRIT_OUTPUT_FEATURES].stride[FRIT_C] != element || dim[FRIT_OUTPUT_FEATURES].size[FRIT_C] < FEWEST_FEATURES)
        return FRIT_A;
    if (dim[FRIT_INPUT_FEATURES].stride[FRIT_A] == element && dim[FRIT_INPUT_FEATURES].size[FRIT_A] >= FEWEST_FEATURES)
        return FRIT_C;
    bool gradient = dim[FRIT_IMAGES].stride[FRIT_A] == element && dim[FRIT_IMAGES].size[FRIT_A] >= FEWEST_FEATURES;
    return gradient && dim[FRIT_OUTPUT_FEATURES].stride[FRIT_B] == element ? FRIT_B : FRIT_A;
}

double frit_convolve_by_winograd(frit_arena *arena, const frit_library_options *options, const frit_conv_geometry *conv,
                                 frit_routine *out) {
    const frit_conv_dimension *dim = conv->dimensions;
    frit_winograd w = {conv->kernels,
                       dim[FRIT_IMAGES],
                       dim[FRIT_OUTPUT_FEATURES],
                       dim[FRIT_INPUT_FEATURES],
                       choose_tiled(conv),
                       conv->input,
                       .k_splits = FRIT_MOST_K_SPLITS,
                       .c_bytes = conv->c_bytes,
                       .budget =
                           options->workspace_limit > 0 ? options->workspace_limit / options->threads : INT64_MAX};
    /* The method mixes neighbouring windows, whose rounding errors then reach each other. */
    bool is_allowed = options->winograd && !options->strict && !conv->wants_highest_precision;
    if (!is_allowed || w.tiled == FRIT_A || !split_phases(arena, conv, &w))
        return INFINITY;
    w.microtile = frit_choose_microtile(w.kernels, FRIT_FORM_OUTER, w.columns.size[FRIT_C]);
    w.block_columns =
        even_piece(w.columns.size[FRIT_C], FRIT_WINOGRAD_ROW_BYTES / w.kernels->element_bytes, w.microtile.columns);
    double cycles = 0;
    double operand_bytes = (double)(conv->elements[FRIT_A] + conv->elements[FRIT_B]) * w.kernels->element_bytes;
    for (frit_winograd_phase *p = w.phases; p < w.phases + w.phase_count; p++) {
        cycles += plan_phase(&w, p);
        if (isinf(cycles))
            return cycles;
        int64_t most = w.tiled == FRIT_C ? 1 : p->terms / frit_max(SPLIT_TILES, p->block_terms);
        w.k_splits = frit_min(w.k_splits, frit_count_k_splits(most, w.c_bytes, operand_bytes));
    }
    while (w.k_splits > 1 && frit_partial_sums_bytes(w.k_splits, w.c_bytes) / options->threads > w.budget / 8)
        w.k_splits /= 2;
    if (!out)
        return cycles;
    int workers = frit_useful_workers(frit_library_machine(options), cycles / w.phase_count, options->threads);
    w.workers = workers;
    for (int i = 0; i < w.phase_count; i++)
        w.worker_bytes = frit_max(w.worker_bytes, schedule_phase(&w, &w.phases[i], workers));
    int64_t bytes = w.workers * w.worker_bytes + frit_partial_sums_bytes(w.k_splits, w.c_bytes);
    *out = frit_with_fallback(arena, options, conv, frit_run_winograd, FRIT_COPY(arena, frit_winograd, &w, 1),
                              (size_t)bytes);
    return cycles;
}
