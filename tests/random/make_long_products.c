/* Makes products that are long enough for methods of their own: inner-product searches, an array times its own
 * transpose, and banded matrices. */
#include "random/generator.h"

static const frit_node *product(generator *g, const frit_node *x, int64_t of_x, const frit_node *y, int64_t of_y,
                                int batched) {
    frit_ints batch = {(int64_t[]){0}, batched};
    frit_dot_attrs attrs = {batch, batch, FRIT_INTS(of_x), .rhs_contracting_dimensions = FRIT_INTS(of_y)};
    frit_dtype sums = x->type.dtype == FRIT_BF16 ? FRIT_F32 : x->type.dtype == FRIT_I8 ? FRIT_I32 : x->type.dtype;
    return frit_build(g->b,
                      (frit_node){.op = FRIT_OP_DOT, FRIT_OPERANDS(x, y), .type.dtype = sums, .attrs.dot = &attrs});
}

/* The small numbers make many ties. */
void make_search(generator *g, const frit_node *x) {
    (void)x;
    frit_dtype dtype = one_in(g->d, 3) ? FRIT_BF16 : FRIT_F32;
    int64_t count = roll(g->d, 7, g->is_large ? 140 : 18), items = roll(g->d, 1020, 1500), depth = roll(g->d, 5, 8);
    int64_t of_queries = !one_in(g->d, 4), of_table = !one_in(g->d, 4);
    const frit_node *queries =
        small_whole_numbers(g, (frit_type){dtype, of_queries ? FRIT_INTS(count, depth) : FRIT_INTS(depth, count)});
    const frit_node *table =
        small_whole_numbers(g, (frit_type){dtype, of_table ? FRIT_INTS(items, depth) : FRIT_INTS(depth, items)});
    const frit_node *scores = product(g, queries, of_queries, table, of_table, 0);
    if (one_in(g->d, 2)) {
        const frit_node *offsets = small_whole_numbers(g, (frit_type){FRIT_F32, FRIT_INTS(items)});
        const frit_node *terms[] = {frit_build_broadcast(g->b, offsets, scores->type.shape, FRIT_INTS(1)), scores};
        int first = one_in(g->d, 4);
        scores = frit_build_binary(g->b, one_in(g->d, 2) ? FRIT_OP_ADD : FRIT_OP_SUBTRACT, terms[first], terms[!first]);
    }
    scores = one_in(g->d, 2) ? frit_build_unary(g->b, FRIT_OP_NEGATE, scores) : scores;
    frit_top_k_attrs attrs = {roll(g->d, 1, 9)};
    offer(g, frit_build(g->b, (frit_node){.op = FRIT_OP_TOP_K, FRIT_OPERANDS(scores), .attrs.top_k = &attrs}));
}

/* The evaluator is slow, so few are large enough for the library to compute one triangle. */
void make_symmetric_product(generator *g, const frit_node *x) {
    (void)x;
    bool is_long = g->limit > 200000;
    int64_t size = is_long ? roll(g->d, 256, 270) : roll(g->d, 2, 20), depth = is_long ? 96 : roll(g->d, 1, 20);
    int batched = !is_long && one_in(g->d, 3), terms = (int)roll(g->d, 0, 1);
    const int64_t shape[] = {2, terms ? size : depth, terms ? depth : size};
    frit_type type = {(frit_dtype)ROLL_AMONG(g->d, FRIT_F32, FRIT_F64, FRIT_BF16, FRIT_I8),
                      {shape + !batched, 2 + batched}};
    x = small_whole_numbers(g, type);
    offer(g, product(g, x, batched + terms, x, batched + terms, batched));
}

/* The weights are whole numbers, which fall to 0 with the distance. Some bands are wide, and some leave the matrix. */
void make_banded_product(generator *g, const frit_node *x) {
    if (!g->is_large) {
        make_dot(g, x);
        return;
    }
    int64_t terms = roll(g->d, 48, 80), outputs = roll(g->d, 17, 50), of_matrix = roll(g->d, 0, 1);
    frit_type type = {FRIT_F32, of_matrix ? FRIT_INTS(outputs, terms) : FRIT_INTS(terms, outputs)};
    const frit_node *centres = frit_build_binary(g->b, FRIT_OP_MULTIPLY, frit_build_iota(g->b, type, !of_matrix),
                                                 frit_build_number(g->b, type, (double)roll(g->d, 1, 2)));
    const frit_node *distances = frit_build_unary(
        g->b, FRIT_OP_ABS, frit_build_binary(g->b, FRIT_OP_SUBTRACT, centres, frit_build_iota(g->b, type, of_matrix)));
    const frit_node *weights = frit_build_binary(
        g->b, FRIT_OP_SUBTRACT, frit_build_number(g->b, type, (double)ROLL_AMONG(g->d, 1, 2, 3, 40)), distances);
    weights = frit_build_binary(g->b, FRIT_OP_MAXIMUM, weights, frit_build_number(g->b, type, 0));
    int64_t inner = ROLL_AMONG(g->d, 1, 3, 100, 260);
    type.shape = FRIT_INTS(frit_ceil_div(260, inner), terms, inner);
    const frit_node *image = one_in(g->d, 4) ? value_of(g, type) : small_whole_numbers(g, type);
    offer(g,
          one_in(g->d, 2) ? product(g, weights, of_matrix, image, 1, 0) : product(g, image, 1, weights, of_matrix, 0));
}
