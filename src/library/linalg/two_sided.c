/* `frit.two_sided_product` multiplies a matrix by a vector on each side, and reads it once:
 *
 *     (a, x, scales)            ->   y = a x,  z = scales a
 *     (a, x, scales, offsets)   ->   y = a x,  z = ((y + offsets) * scales) a
 *
 * Threads share *parts* of the rows. Each part has a z of its own, and those are added up in order. */
#include "library/dense/kernels.h"
#include "library/linalg/handlers.h"

enum {
    MOST_PARTS = 64,
    FEWEST_ROWS = 64, /* Of a part, beside which its z costs little. */
    FEWEST_BYTES = 256 << 10,
};

typedef struct two_sided {
    frit_dtype dtype;
    int64_t rows, columns, part_rows, parts, part_bytes;
    bool has_offsets;
    const frit_matrix_kernels *kernels;
    const frit_dense_kernels *dense;
} two_sided;

typedef struct two_sided_job {
    const two_sided *t;
    const frit_call *call;
} two_sided_job;

static void multiply_part(void *context, int64_t part, int worker) {
    (void)worker;
    const two_sided *t = ((const two_sided_job *)context)->t;
    const frit_call *call = ((const two_sided_job *)context)->call;
    int64_t first = part * t->part_rows, offset = first * frit_dtypes[t->dtype].bytes;
    frit_two_sided_product product = {frit_row_major((char *)call->operands[0] + offset * t->columns, t->dtype,
                                                     frit_min(t->part_rows, t->rows - first), t->columns),
                                      call->operands[1], t->has_offsets ? (char *)call->operands[3] + offset : NULL,
                                      (char *)call->operands[2] + offset, (char *)call->results[0] + offset};
    t->kernels->multiply_both_sides(&product,
                                    part ? (char *)call->workspace + (part - 1) * t->part_bytes : call->results[1]);
}

static frit_status run_two_sided(const void *state, const frit_call *call) {
    const two_sided *t = state;
    frit_parallel_for(call->threads, t->parts, multiply_part, &(two_sided_job){t, call});
    if (t->parts > 1)
        t->dense->add_partial_sums(call->workspace, t->part_bytes, t->parts - 1, call->results[1], t->columns);
    return NULL;
}

static bool has_types_of_product(const frit_operation *operation) {
    if (operation->operand_count < 3 || operation->operand_count > 4 || operation->result_count != 2)
        return false;
    const frit_type *in = operation->operand_types, *out = operation->result_types;
    if (in->shape.count != 2 || frit_type_elements(*in) == 0 || (in->dtype != FRIT_F32 && in->dtype != FRIT_F64))
        return false;
    frit_type column = {in->dtype, {in->shape.at, 1}}, row = {in->dtype, {in->shape.at + 1, 1}};
    return frit_type_equal(in[1], row) && frit_type_equal(in[2], column) &&
           frit_type_equal(in[operation->operand_count - 1], column) && frit_type_equal(out[0], column) &&
           frit_type_equal(out[1], row);
}

frit_routine frit_prepare_two_sided_product(frit_arena *arena, const frit_library_options *options,
                                            const frit_operation *operation) {
    frit_check_own_call(operation, has_types_of_product(operation), "a matrix of floats, and vectors that fit it");
    frit_type a = operation->operand_types[0];
    two_sided t = {a.dtype,
                   a.shape.at[0],
                   a.shape.at[1],
                   .has_offsets = operation->operand_count == 4,
                   .kernels = frit_matrix_kernels_of(options->isa, a.dtype),
                   .dense = frit_dense_kernels_for(options->isa, a.dtype)};
    int64_t row_bytes = t.columns * frit_dtypes[a.dtype].bytes;
    t.part_rows = frit_max(frit_max(FEWEST_ROWS, FEWEST_BYTES / row_bytes), frit_ceil_div(t.rows, MOST_PARTS));
    t.part_rows = frit_round_up(t.part_rows, 8);
    t.parts = frit_ceil_div(t.rows, t.part_rows);
    t.part_bytes = frit_round_up(row_bytes, FRIT_ALIGNMENT);
    return (frit_routine){
        .run = run_two_sided, FRIT_COPY(arena, two_sided, &t, 1), (size_t)((t.parts - 1) * t.part_bytes)};
}
