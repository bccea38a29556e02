/* Threads share *parts* of a matrix's contiguous lines, or else the batch. If the lines are terms, each part has sums
 * of its own, and those are added up in order. */
#include "library/linalg/matrix_vector.h"

#include "library/dense/kernels.h"
#include "library/linalg/matrix.h"

enum {
    /* Threads share a matrix from about the size at which they share its update, so that each half stays in one cache.
     */
    PART_ELEMENTS = 42000,
    LINE_ELEMENTS = 8, /* To start a line takes as long as so many further elements. */
    MOST_PARTS = 64,
    FEWEST_PART_LINES = 32, /* Beside so many lines, a part's own sums cost little. */
    MOST_LENGTH = 4096,  /* Of a line. A longer one needs blocks, for the cache and to bound the rounding of its sum. */
    FEWEST_LINES = 5,    /* The kernels take 8 at a time. */
    ENOUGH_MATRICES = 8, /* For threads to share. */
};

typedef struct matrix_vector {
    int matrix;
    bool sums_lines, prefetches;
    frit_matrix_view lines;            /* Of one matrix, as its rows. */
    int64_t count, steps[FRIT_ARRAYS]; /* Of the batch. */
    int64_t tasks, parts, part_lines, sums_bytes;
    const frit_matrix_kernels *kernels;
    const frit_dense_kernels *dense;
} matrix_vector;

typedef struct matrix_vector_job {
    const matrix_vector *p;
    const frit_call *call;
} matrix_vector_job;

static bool describe(const frit_product *product, matrix_vector *p) {
    frit_dtype dtype = product->dtypes[FRIT_C];
    for (int role = 0; role < FRIT_ROLE_COUNT; role++)
        if (product->axes[role].count > 1)
            return false;
    p->matrix = product->axes[FRIT_ROLE_N].at->size > 1 ? FRIT_B : FRIT_A;
    const frit_product_axis *outputs = product->axes[p->matrix == FRIT_A ? FRIT_ROLE_M : FRIT_ROLE_N].at;
    const frit_product_axis *terms = product->axes[FRIT_ROLE_K].at, *batch = product->axes[FRIT_ROLE_BATCH].at;
    p->sums_lines = terms->stride[p->matrix] != 1;
    const frit_product_axis *along = p->sums_lines ? outputs : terms, *across = p->sums_lines ? terms : outputs;
    int64_t bytes = frit_dtypes[dtype].bytes;
    p->lines = (frit_matrix_view){NULL, across->size, along->size, across->stride[p->matrix] * bytes, bytes, false};
    p->count = batch->size;
    for (int array = 0; array < FRIT_ARRAYS; array++)
        p->steps[array] = batch->stride[array] * bytes;
    return (dtype == FRIT_F32 || dtype == FRIT_F64) && product->dtypes[FRIT_A] == dtype &&
           product->dtypes[FRIT_B] == dtype &&
           product->axes[p->matrix == FRIT_A ? FRIT_ROLE_N : FRIT_ROLE_M].at->size == 1 &&
           along->stride[p->matrix] == 1 && terms->stride[!p->matrix] == 1 && outputs->stride[FRIT_C] == 1 &&
           along->size <= MOST_LENGTH && across->size >= FEWEST_LINES &&
           (p->count == 1 || p->count >= ENOUGH_MATRICES || across->size * along->size <= PART_ELEMENTS);
}

int frit_matrix_of_vector_product(const frit_product *product) {
    matrix_vector p;
    return describe(product, &p) ? p.matrix : -1;
}

static void multiply_part(const matrix_vector *p, const frit_call *call, int64_t item, int64_t part) {
    int64_t first = part * p->part_lines;
    frit_matrix_view a = p->lines;
    a.at = (char *)call->operands[p->matrix] + item * p->steps[p->matrix] + first * a.down;
    a.rows = frit_min(p->part_lines, a.rows - first);
    const char *x = (const char *)call->operands[!p->matrix] + item * p->steps[!p->matrix];
    char *y = (char *)call->results[0] + item * p->steps[FRIT_C];
    if (p->sums_lines)
        p->kernels->combine_rows(&a, x + first * a.across,
                                 part ? (char *)call->workspace + (part - 1) * p->sums_bytes : y, p->prefetches);
    else
        p->kernels->multiply_rows(&a, x, y + first * a.across, p->prefetches);
}

static void run_task(void *context, int64_t task, int worker) {
    (void)worker;
    const matrix_vector_job *job = context;
    const matrix_vector *p = job->p;
    if (p->parts > 1) {
        multiply_part(p, job->call, 0, task);
        return;
    }
    for (int64_t item = task * p->count / p->tasks; item < (task + 1) * p->count / p->tasks; item++)
        multiply_part(p, job->call, item, 0);
}

static frit_status run_matrix_vector(const void *state, const frit_call *call) {
    const matrix_vector *p = state;
    if (p->count * p->parts == 1)
        multiply_part(p, call, 0, 0);
    else
        frit_parallel_for(call->threads, p->tasks, run_task, &(matrix_vector_job){p, call});
    if (p->sums_lines && p->parts > 1)
        p->dense->add_partial_sums(call->workspace, p->sums_bytes, p->parts - 1, call->results[0], p->lines.columns);
    return NULL;
}

bool frit_prepare_matrix_vector(frit_arena *arena, const frit_library_options *options, const frit_product *product,
                                const frit_stages *stages, frit_routine *out) {
    matrix_vector p;
    if (!describe(product, &p) || (stages && stages->at[p.matrix]))
        return false;
    frit_dtype dtype = product->dtypes[FRIT_C];
    int64_t line_bytes = p.lines.columns * p.lines.across;
    int64_t worth = p.count * p.lines.rows * (p.lines.columns + LINE_ELEMENTS) / PART_ELEMENTS;
    worth = worth < 2 ? 1 : frit_min(worth - worth % 2, MOST_PARTS);
    p.part_lines =
        p.count > 1 ? p.lines.rows : frit_max(frit_round_up(frit_ceil_div(p.lines.rows, worth), 8), FEWEST_PART_LINES);
    p.parts = frit_ceil_div(p.lines.rows, p.part_lines);
    p.tasks = p.count > 1 ? frit_min(p.count, worth) : p.parts;
    p.sums_bytes = p.sums_lines ? frit_round_up(line_bytes, FRIT_ALIGNMENT) : 0;
    p.prefetches = line_bytes <= FRIT_SHORT_LINE_BYTES && p.lines.down == line_bytes &&
                   p.count * p.lines.rows * line_bytes > frit_library_machine(options)->caches.l2 / 2;
    p.kernels = frit_matrix_kernels_of(options->isa, dtype);
    p.dense = frit_dense_kernels_for(options->isa, dtype);
    *out = (frit_routine){
        .run = run_matrix_vector, FRIT_COPY(arena, matrix_vector, &p, 1), (size_t)((p.parts - 1) * p.sums_bytes)};
    return !options->workspace_limit || out->workspace_bytes <= (size_t)options->workspace_limit;
}
