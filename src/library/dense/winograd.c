/* Runs Winograd's method. A task transforms what it needs by itself, so that all of it stays in its own cache. */
#include "library/dense/winograd.h"

#include "library/dense/walk.h"

#include <stdalign.h>
#include <stdatomic.h>

/* Far enough to cover the latency of memory. */
enum { PATCHES_AHEAD = 2 };

typedef struct job {
    const frit_winograd *w;
    const frit_winograd_phase *phase;
    const char *a, *b;
    frit_split_k c;
    char *workspace;
    atomic_bool not_finite;
} job;

typedef struct task {
    const frit_winograd *w;
    const frit_winograd_phase *phase;
    const char *a, *b;
    char *c, *memory;
    frit_range rows;
    bool finite;
    frit_offsets row_offsets[FRIT_WINOGRAD_ROWS + FRIT_MICROTILE_ROWS];
} task;

/* What a tile has of one array: in each dimension the coefficients [first, end), of which `offset` is the first's. */
typedef struct patch {
    int first[2], end[2];
    int64_t offset, step[2];
    int64_t ahead; /* The usual way to a patch that is wanted soon. */
} patch;

/* For an array that is cut into tiles, `index` counts those of all images. For the other it counts features. */
static patch find_patch(const task *t, int array, int64_t index) {
    const frit_winograd *w = t->w;
    bool cut = array == FRIT_A || array == w->tiled;
    patch p = {.offset = t->phase->origin.in[array]};
    for (int d = 1; d >= 0; d--) {
        const frit_winograd_line *line = &t->phase->lines[d];
        int64_t start = array == FRIT_A ? line->start : 0;
        if (cut)
            start += frit_take_digit(&index, line->tiles) * line->coefficients[w->tiled];
        p.first[d] = (int)frit_min(frit_max(-start, 0), line->coefficients[array]);
        p.end[d] = (int)frit_max(p.first[d], frit_min(line->size[array] - start, line->coefficients[array]));
        p.step[d] = line->stride[array];
        if (p.first[d] < p.end[d])
            p.offset += (start + p.first[d]) * line->stride[array];
    }
    bool by_rows = array == FRIT_C || (array == FRIT_A && w->tiled == FRIT_C);
    int64_t index_stride = (by_rows ? w->rows : w->features).stride[array];
    p.offset += index * index_stride;
    p.ahead = PATCHES_AHEAD * (cut ? t->phase->lines[1].coefficients[w->tiled] * p.step[1] : index_stride);
    return p;
}

/* Transforms `lanes` features of a patch to its points, or from them if the array is C, one dimension after the other.
 * Returns false if it stores what is not finite in C. */
static bool transform(const task *t, int array, const patch *p, const char *from, char *to, int lanes) {
    static const frit_winograd_transform kinds[FRIT_ARRAYS] = {FRIT_WEIGH_WINDOW, FRIT_EVALUATE, FRIT_COLLECT};
    const frit_transform_kernel *kernels = t->w->kernels->transforms[kinds[array]];
    const frit_winograd_line *lines = t->phase->lines;
    bool collects = array == FRIT_C;
    const int64_t point_step[2] = {lines[1].points * t->phase->point_bytes[array], t->phase->point_bytes[array]};
    const int64_t *from_step = collects ? point_step : p->step;
    const int64_t *to_step = collects ? p->step : point_step;
    frit_transform_lines passes[2];
    for (int d = 0; d < 2; d++) {
        passes[d] = (frit_transform_lines){from_step[d],
                                           to_step[d],
                                           from_step[1 - d],
                                           to_step[1 - d],
                                           1,
                                           lanes,
                                           p->first[d],
                                           p->end[d],
                                           lines[d].coefficients[array],
                                           collects && t->phase->adds,
                                           p->ahead};
    }
    if (lines[0].points == 1 || lines[1].points == 1) {
        int d = lines[0].points == 1;
        if (p->first[1 - d] == p->end[1 - d])
            passes[d].first = passes[d].end = 0;
        return kernels[lines[d].points / 2](&passes[d], from, to);
    }
    alignas(FRIT_ALIGNMENT) char halfway[FRIT_MOST_POINTS * FRIT_MOST_POINTS * FRIT_WINOGRAD_ROW_BYTES];
    passes[0].lines = collects ? lines[1].points : p->end[1] - p->first[1];
    passes[1].lines = collects ? p->end[0] : lines[0].points;
    passes[0].to_line = passes[1].from_step = FRIT_WINOGRAD_ROW_BYTES;
    passes[0].to_step = passes[1].from_line = (int64_t)lines[1].points * FRIT_WINOGRAD_ROW_BYTES;
    passes[0].adds = false;
    passes[!collects].ahead = 0;
    if (collects)
        passes[0].lanes = (lanes + t->w->kernels->lanes - 1) & -t->w->kernels->lanes;
    kernels[lines[0].points / 2](&passes[0], from, halfway);
    return kernels[lines[1].points / 2](&passes[1], halfway, to);
}

static void transform_a(const task *t, frit_range terms) {
    int64_t element = t->w->kernels->element_bytes;
    frit_range tiles = t->w->tiled == FRIT_C ? t->rows : terms;
    frit_range features = t->w->tiled == FRIT_C ? terms : t->rows;
    int64_t most = FRIT_WINOGRAD_ROW_BYTES / element;
    for (int64_t i = 0; i < tiles.count; i++) {
        patch p = find_patch(t, FRIT_A, tiles.first + i);
        const char *from = t->a + p.offset + features.first * element;
        char *to = t->memory + t->phase->start[FRIT_A] + i * t->phase->a_row_bytes;
        for (int64_t done = 0; done < features.count; done += most)
            transform(t, FRIT_A, &p, from + done * element, to + done * element,
                      (int)frit_min(most, features.count - done));
    }
}

/* For a filter whose output features are not adjacent: a vector's worth of terms at a time is packed, tap by tap. */
static void transform_packed_b(const task *t, frit_range terms, frit_range columns, char *to) {
    const frit_winograd *w = t->w;
    int64_t row_bytes = w->block_columns * w->kernels->element_bytes;
    int64_t tap_bytes = w->kernels->lanes * row_bytes;
    char *taps = t->memory + t->phase->taps_start;
    frit_offsets lanes[FRIT_WINOGRAD_ROW_BYTES / sizeof(float)];
    for (int64_t i = 0; i < columns.count; i++)
        lanes[i].in[FRIT_B] = (columns.first + i) * w->columns.stride[FRIT_B];
    for (int64_t done = 0; done < terms.count; done += w->kernels->lanes) {
        patch p = find_patch(t, FRIT_B, terms.first + done);
        frit_k_run run = {p.offset, 0, frit_min(w->kernels->lanes, terms.count - done)};
        frit_packing packing = {{&run, &run + 1, w->features.stride[FRIT_B], 0},
                                lanes,
                                FRIT_B,
                                (int)columns.count,
                                (int)w->block_columns,
                                false,
                                .panel_bytes = 0};
        for (int tap = 0; tap < p.end[0] * p.end[1]; tap++) {
            run.a = p.offset + tap / p.end[1] * p.step[0] + tap % p.end[1] * p.step[1];
            w->kernels->pack(&packing, t->b, taps + tap * tap_bytes);
        }
        p.step[0] = p.end[1] * tap_bytes;
        p.step[1] = tap_bytes;
        p.ahead = 0;
        for (int64_t i = 0; i < run.count; i++)
            transform(t, FRIT_B, &p, taps + i * row_bytes, to + (done + i) * row_bytes, (int)columns.count);
    }
}

static void transform_b(const task *t, frit_range terms, frit_range columns, char *to) {
    int64_t element = t->w->kernels->element_bytes;
    if (t->w->columns.stride[FRIT_B] != element) {
        transform_packed_b(t, terms, columns, to);
        return;
    }
    for (int64_t i = 0; i < terms.count; i++) {
        patch p = find_patch(t, FRIT_B, terms.first + i);
        transform(t, FRIT_B, &p, t->b + p.offset + columns.first * element, to + i * t->w->block_columns * element,
                  (int)columns.count);
    }
}

static void collect_c(task *t, frit_range columns, const char *from) {
    int64_t element = t->w->kernels->element_bytes;
    for (int64_t i = 0; i < t->rows.count; i++) {
        patch p = find_patch(t, FRIT_C, t->rows.first + i);
        t->finite &= transform(t, FRIT_C, &p, from + i * t->w->block_columns * element,
                               t->c + p.offset + columns.first * element, (int)columns.count);
    }
}

/* `terms` counts within A's block. All columns are whole vectors here, as the blocks have room for that. */
static void multiply_points(const task *t, frit_range terms, int64_t columns, const char *b, char *c,
                            frit_store_mode store) {
    const frit_winograd *w = t->w;
    const frit_winograd_phase *phase = t->phase;
    int64_t element = w->kernels->element_bytes;
    int lanes = w->kernels->lanes;
    int64_t a_step = w->tiled == FRIT_C ? element : phase->a_row_bytes;
    frit_k_run run = {terms.first * a_step, 0, terms.count};
    frit_microtile tile = {{&run, &run + 1, a_step, w->block_columns * element}, .store = store};
    const char *a = t->memory + phase->start[FRIT_A];
    for (int point = 0; point < frit_count_points(phase); point++) {
        for (int64_t first = 0; first < columns; first += w->microtile.columns) {
            int vectors = (int)frit_ceil_div(frit_min(w->microtile.columns, columns - first), lanes);
            const frit_microkernel *kernels = w->kernels->microkernels[FRIT_FORM_OUTER][vectors - 1];
            for (int done = 0, rows = 0; done < t->rows.count; done += rows) {
                rows = frit_next_microtile_rows(kernels, w->microtile.rows, (int)t->rows.count - done);
                tile.rows = t->row_offsets + done;
                kernels[rows - 1](&tile, a, b + first * element, c + first * element, vectors * lanes);
            }
        }
        a += phase->point_bytes[FRIT_A];
        b += phase->point_bytes[FRIT_B];
        c += phase->point_bytes[FRIT_C];
    }
}

/* One block of rows, over the task's blocks of terms and of columns. If it `has_b`, an earlier block
 * has left B transformed. */
static void convolve_rows(task *t, frit_range blocks, frit_range column_blocks, bool has_b) {
    const frit_winograd_phase *phase = t->phase;
    int64_t points = frit_count_points(phase);
    for (int64_t block = 0; block < blocks.count; block++) {
        frit_range terms = frit_piece(phase->terms, phase->block_terms, blocks.first + block);
        transform_a(t, terms);
        for (int64_t column_block = 0; column_block < column_blocks.count; column_block++) {
            frit_range columns =
                frit_piece(t->w->columns.size[FRIT_C], t->w->block_columns, column_blocks.first + column_block);
            char *b = t->memory + phase->start[FRIT_B] +
                      (phase->keeps_b ? column_block : 0) * points * phase->point_bytes[FRIT_B];
            char *c = t->memory + phase->start[FRIT_C] +
                      (blocks.count > 1 ? column_block : 0) * points * phase->point_bytes[FRIT_C];
            for (int64_t done = 0; done < terms.count; done += phase->depth) {
                int64_t count = frit_min(phase->depth, terms.count - done);
                if (!has_b)
                    transform_b(t, (frit_range){terms.first + done, count}, columns, b);
                multiply_points(t, (frit_range){done, count}, columns.count, b, c,
                                block + done == 0 ? FRIT_STORE_SET : FRIT_STORE_ADD);
            }
            if (block == blocks.count - 1)
                collect_c(t, columns, c);
        }
    }
}

static void run_task(void *context, int64_t index, int worker) {
    job *j = context;
    const frit_winograd *w = j->w;
    const frit_winograd_phase *phase = j->phase;
    int64_t element = w->kernels->element_bytes;
    frit_range column_blocks =
        frit_share(frit_count_column_blocks(w), phase->column_shares, frit_take_digit(&index, phase->column_shares));
    frit_range row_blocks = frit_share(frit_ceil_div(phase->rows, phase->block_rows), phase->row_shares,
                                       frit_take_digit(&index, phase->row_shares));
    frit_range blocks = frit_share(frit_ceil_div(phase->terms, phase->block_terms), w->k_splits, index);
    task t = {
        w, phase, j->a, j->b, frit_partial_sum(&j->c, index), j->workspace + worker * w->worker_bytes, .finite = true};
    int64_t a_row_step = w->tiled == FRIT_C ? phase->a_row_bytes : element;
    for (int64_t r = 0; r < phase->block_rows + FRIT_MICROTILE_ROWS; r++)
        t.row_offsets[r] = (frit_offsets){{r * a_row_step, 0, r * w->block_columns * element}};
    for (int64_t i = 0; i < row_blocks.count; i++) {
        t.rows = frit_piece(phase->rows, phase->block_rows, row_blocks.first + i);
        convolve_rows(&t, blocks, column_blocks, phase->keeps_b && i > 0);
    }
    if (!t.finite)
        atomic_store_explicit(&j->not_finite, true, memory_order_relaxed);
}

bool frit_run_winograd(const void *state, const frit_call *call) {
    const frit_winograd *w = state;
    char *workspace = call->workspace;
    job j = {w,
             NULL,
             call->operands[w->input],
             call->operands[1 - w->input],
             {w->kernels, call->results[0], workspace + w->workers * w->worker_bytes, w->c_bytes, w->k_splits},
             workspace,
             false};
    frit_threads *threads = frit_threads_narrow(call->threads, w->workers);
    for (j.phase = w->phases; j.phase < w->phases + w->phase_count; j.phase++)
        frit_parallel_for(threads, w->k_splits * j.phase->row_shares * j.phase->column_shares, run_task, &j);
    frit_add_partial_sums(&j.c, threads);
    return !atomic_load_explicit(&j.not_finite, memory_order_relaxed);
}
