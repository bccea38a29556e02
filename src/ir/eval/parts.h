/* What the files of the evaluator share. */
#ifndef FRIT_IR_EVAL_PARTS_H
#define FRIT_IR_EVAL_PARTS_H

#include "ir/graph.h"
#include "ir/identity.h"
#include "ops/scalar.h"

#include <complex.h>

/* One node to evaluate. The results have room, and overlap no operand. */
typedef struct frit_evaluation {
    frit_arena *scratch; /* Emptied after the node. */
    const frit_node *node;
    const void *const *operands;
    void *const *results;
} frit_evaluation;

typedef void frit_evaluator(const frit_evaluation *e);

frit_evaluator frit_eval_elementwise, frit_eval_iota, frit_eval_repack, frit_eval_rng_bits;
frit_evaluator frit_eval_view, frit_eval_concatenate, frit_eval_update_slice, frit_eval_gather, frit_eval_scatter;
frit_evaluator frit_eval_reduce, frit_eval_scan, frit_eval_reduce_window, frit_eval_select_and_scatter;
frit_evaluator frit_eval_dot, frit_eval_ragged_dot, frit_eval_convolution, frit_eval_sort, frit_eval_top_k;
frit_evaluator frit_eval_attention, frit_eval_search;
frit_evaluator frit_eval_fft, frit_eval_cholesky, frit_eval_triangular_solve;

static inline frit_type frit_eval_type(const frit_evaluation *e, int operand) {
    return e->node->operands[operand]->type;
}

/* The addresses of single elements. An element's *place* is its index in row-major order. */
static inline const void *frit_operand_at(const frit_evaluation *e, int operand, int64_t place) {
    return (const char *)e->operands[operand] + place * frit_dtypes[frit_eval_type(e, operand).dtype].bytes;
}

static inline void *frit_result_at(const frit_evaluation *e, int result, int64_t place) {
    return (char *)e->results[result] + place * frit_dtypes[frit_result_type(e->node, result).dtype].bytes;
}

/* Visits every index of a shape in row-major order. */
typedef struct frit_odometer {
    frit_ints shape;
    int64_t place, count;
    int64_t index[FRIT_MAX_RANK];
} frit_odometer;

static inline void frit_odometer_advance(frit_odometer *cursor) {
    cursor->place++;
    for (int d = cursor->shape.count - 1; d >= 0 && ++cursor->index[d] == cursor->shape.at[d]; d--)
        cursor->index[d] = 0;
}

#define FRIT_EACH_INDEX(cursor, sizes)                                                 \
    for (frit_odometer cursor = {.shape = (sizes), .count = frit_ints_product(sizes)}; \
         (cursor).place < (cursor).count; frit_odometer_advance(&(cursor)))

static inline int64_t frit_linear_index(const int64_t *index, frit_ints shape) {
    int64_t place = 0;
    for (int d = 0; d < shape.count; d++)
        place = place * shape.at[d] + index[d];
    return place;
}

/* index[dimensions[i]] = values[i] */
static inline void frit_set_index(int64_t *index, frit_ints dimensions, const int64_t *values) {
    for (int i = 0; i < dimensions.count; i++)
        index[dimensions.at[i]] = values[i];
}

/* Which of `size` elements, laid `dilation` apart after `low` of padding, is at this position; or -1 if none is. */
static inline int64_t frit_unpadded_index(int64_t position, int64_t low, int64_t dilation, int64_t size) {
    position -= low;
    return position >= 0 && position % dilation == 0 && position / dilation < size ? position / dilation : -1;
}

/* An array seen as lines along one dimension. */
typedef struct frit_lines {
    int64_t count, length, stride;
} frit_lines;

frit_lines frit_lines_along(frit_ints shape, int64_t dimension);

static inline int64_t frit_line_place(frit_lines lines, int64_t line, int64_t index) {
    return (line / lines.stride * lines.length + index) * lines.stride + line % lines.stride;
}

/* Single elements. The loads and stores take any array type, and convert as `stablehlo.convert` does. */
double complex frit_load_complex(frit_dtype dtype, const void *element);
void frit_store_complex(frit_dtype dtype, void *element, double complex value);
void frit_eval_convert(frit_dtype to, void *result, frit_dtype from, const void *element);
/* Negative, zero or positive, in total order. Not for complex types. */
int frit_total_order(frit_dtype dtype, const void *a, const void *b);
/* The arithmetic of the elementwise ops. A unary op ignores `y`. Integers are extended by their own signedness. */
uint64_t frit_integer_arithmetic(frit_op op, frit_dtype dtype, uint64_t x, uint64_t y);
double frit_real_arithmetic(frit_op op, double x, double y);
long double complex frit_complex_arithmetic(frit_op op, long double complex x, long double complex y);

/* Room for every value of a function, so that it can run any number of times in the same memory. */
typedef struct frit_eval_frame {
    const frit_function *function;
    frit_arena *scratch;
    void ***values; /* For each node, its results. The caller fills those of the parameters. */
    const void ***operands;
} frit_eval_frame;

frit_eval_frame frit_eval_frame_begin(frit_arena *arena, const frit_function *function);
void frit_eval_frame_run(const frit_eval_frame *frame);

static inline void *frit_eval_frame_parameter(const frit_eval_frame *frame, int index) {
    return frame->values[index][0];
}

static inline const void *frit_eval_frame_result(const frit_eval_frame *frame, int index) {
    return frame->values[frame->function->results[index]->id][0];
}

/* Runs a comparator on the elements at two places of the node's first operands. */
bool frit_eval_frame_compares(const frit_eval_frame *comparator, const frit_evaluation *e, int64_t first,
                              int64_t second);

/* Folds elements into a running value, from the left, with a region. Sums of floats run in double. */
typedef struct frit_reducer {
    const frit_evaluation *e;
    frit_eval_frame frame;
    int count;
    frit_element_storage *values;
    bool sums;
    double complex sum;
} frit_reducer;

frit_reducer frit_reducer_begin(const frit_evaluation *e, const frit_function *region);
/* These two take the element at `place` from each operand from `first` on, and convert it to the region's type. */
void frit_reducer_start(frit_reducer *reducer, int first, int64_t place);
void frit_reducer_add(frit_reducer *reducer, int first, int64_t place);
/* These two read and write the node's results. */
void frit_reducer_resume(frit_reducer *reducer, int64_t place);
void frit_reducer_store(const frit_reducer *reducer, int64_t place);

#endif
