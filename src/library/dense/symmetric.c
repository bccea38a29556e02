/* C is cut into *bands* of columns. Each band is multiplied from the diagonal down, into the workspace. From there it
 * is copied to its place, and transposed to its mirror image:
 *
 *     1 1 1
 *     1 2 2
 *     1 2 3
 */
#include "library/dense/symmetric.h"

#include "library/batch.h"
#include "library/dense/walk.h"

#include <string.h>

enum {
    BAND_GRAIN = 64,         /* Whole micro-tiles on each ISA. */
    MOST_BAND_COLUMNS = 256, /* Each band reads A again, and a wider one has more of the upper triangle. */
    USUAL_BANDS = 6,
    FEWEST_COLUMNS = 256,
    FEWEST_TERMS = 96, /* With fewer, the copies cost what the other triangle would. */
};

/* To copy and to transpose a vector. */
static const double PLACING_CYCLES = 10;

typedef struct band {
    frit_range columns;
    int64_t rows;
    frit_contraction_plan plan;
} band;

typedef struct symmetric {
    int64_t batches, size, band_count;
    const band *bands;
    const frit_machine *machine;
    size_t sums; /* Where a band is in the workspace. */
} symmetric;

typedef struct job {
    const symmetric *s;
    const band *band;
    const char *sums;
    char *c;
} job;

/* A task is a chunk of one batch's rows. The band's first rows are a square, which is its own mirror image. */
static void place_rows(void *context, int64_t task, int worker) {
    (void)worker;
    const job *j = context;
    const frit_dense_kernels *kernels = j->band->plan.kernels;
    frit_range columns = j->band->columns;
    frit_range rows =
        frit_piece(j->band->rows, BAND_GRAIN, frit_take_digit(&task, frit_ceil_div(j->band->rows, BAND_GRAIN)));
    int64_t element = kernels->element_bytes, pitch = j->s->size * element, row_bytes = columns.count * element;
    const char *from = j->sums + (task * j->band->rows + rows.first) * row_bytes;
    char *corner = j->c + (task * j->s->size + columns.first) * pitch + columns.first * element;
    for (int64_t r = 0; r < rows.count; r++)
        memcpy(corner + (rows.first + r) * pitch, from + r * row_bytes, (size_t)row_bytes);
    if (rows.first < columns.count)
        return;
    frit_offsets across[BAND_GRAIN], down[BAND_GRAIN];
    for (int64_t i = 0; i < BAND_GRAIN; i++) {
        across[i].in[FRIT_C] = (rows.first + i) * element;
        down[i].in[FRIT_C] = i * pitch;
    }
    for (int64_t first = 0; first < columns.count; first += BAND_GRAIN)
        kernels->scatter(&(frit_microtile){.rows = across, .columns = down, .store = FRIT_STORE_SET},
                         from + first * element, row_bytes, corner + first * pitch, (int)rows.count, BAND_GRAIN);
}

static frit_status run_symmetric(const void *state, const frit_call *call) {
    const symmetric *s = state;
    char *sums = (char *)call->workspace + s->sums;
    for (const band *b = s->bands; b < s->bands + s->band_count; b++) {
        frit_contract(&b->plan, call->operands[0], call->operands[1], sums, call->workspace, call->threads);
        double vectors = (double)(s->batches * b->rows * b->columns.count) / b->plan.kernels->lanes;
        frit_parallel_for(frit_tasks_worth(s->machine, PLACING_CYCLES * vectors) < 2 ? NULL : call->threads,
                          s->batches * frit_ceil_div(b->rows, BAND_GRAIN), place_rows,
                          &(job){s, b, sums, call->results[0]});
    }
    return NULL;
}

static band plan_band(frit_arena *arena, const frit_library_options *options, const frit_contraction *whole,
                      const symmetric *s, frit_range columns) {
    band b = {columns, .rows = s->size - columns.first};
    frit_contraction part = *whole;
    part.axes = FRIT_COPY(arena, frit_contraction_axis, whole->axes, whole->axis_count);
    part.c_bytes = s->batches * b.rows * columns.count * part.kernels->element_bytes;
    for (frit_contraction_axis *axis = part.axes; axis < part.axes + part.axis_count; axis++) {
        if (axis->role == FRIT_ROLE_BATCH) {
            axis->stride[FRIT_C] = axis->stride[FRIT_C] / s->size / s->size * b.rows * columns.count;
        } else if (axis->role == FRIT_ROLE_M) {
            part.origin.in[FRIT_A] = columns.first * axis->stride[FRIT_A];
            axis->size = b.rows;
            axis->stride[FRIT_C] = columns.count * part.kernels->element_bytes;
        } else if (axis->role == FRIT_ROLE_N) {
            part.origin.in[FRIT_B] = columns.first * axis->stride[FRIT_B];
            axis->size = columns.count;
        }
    }
    b.plan = frit_plan_contraction(&part, FRIT_ARRAY(arena, frit_contraction_axis, part.axis_count + FRIT_ROLE_COUNT));
    frit_schedule_contraction(&b.plan, s->machine, options->threads, 0);
    return b;
}

bool frit_prepare_symmetric(frit_arena *arena, const frit_library_options *options, const frit_contraction *whole,
                            frit_routine *out) {
    int64_t sizes[FRIT_ROLE_COUNT] = {1, 1, 1, 1}, row_axes = 0;
    for (const frit_contraction_axis *axis = whole->axes; axis < whole->axes + whole->axis_count; axis++) {
        sizes[axis->role] *= axis->size;
        row_axes += axis->role == FRIT_ROLE_M;
    }
    if (row_axes > 1 || sizes[FRIT_ROLE_M] < FEWEST_COLUMNS || sizes[FRIT_ROLE_K] < FEWEST_TERMS)
        return false;
    symmetric s = {sizes[FRIT_ROLE_BATCH], sizes[FRIT_ROLE_M], .machine = frit_library_machine(options)};
    int64_t width = frit_min(frit_round_up(s.size / USUAL_BANDS, BAND_GRAIN), MOST_BAND_COLUMNS);
    s.band_count = frit_ceil_div(s.size, width);
    band *bands = FRIT_ARRAY(arena, band, s.band_count);
    size_t most = 0, bytes = 0;
    for (int64_t i = 0; i < s.band_count; i++) {
        bands[i] = plan_band(arena, options, whole, &s, frit_piece(s.size, width, i));
        most = (size_t)frit_max((int64_t)most, (int64_t)frit_contraction_workspace_bytes(&bands[i].plan));
    }
    s.bands = bands;
    frit_reserve(&bytes, most);
    s.sums = frit_reserve(&bytes, (size_t)bands->plan.c_bytes);
    *out = (frit_routine){.run = run_symmetric, FRIT_COPY(arena, symmetric, &s, 1), bytes};
    return !options->workspace_limit || bytes <= (size_t)options->workspace_limit;
}
