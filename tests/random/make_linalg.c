/* Makers for small and thin linear algebra. */
#include "random/generator.h"

void make_matrix_vector(generator *g, const frit_node *x) {
    (void)x;
    frit_dtype dtype = (frit_dtype)ROLL_AMONG(g->d, FRIT_F32, FRIT_F64);
    int64_t batch = one_in(g->d, 4) ? roll(g->d, 2, 9) : 1, columns = roll(g->d, 2, one_in(g->d, 2) ? 9 : 150);
    int64_t most = frit_min(g->limit, 20000) / (batch * columns);
    if (most < 2)
        return;
    int64_t rows = roll(g->d, (most + 1) / 2, most), summed = roll(g->d, 1, 2);
    const frit_node *a = small_whole_numbers(g, (frit_type){dtype, FRIT_INTS(batch, rows, columns)});
    frit_type vector = {dtype, FRIT_INTS(batch, summed == 1 ? rows : columns)};
    const frit_node *v = one_in(g->d, 3) ? value_of(g, vector) : small_whole_numbers(g, vector);
    bool is_first = one_in(g->d, 2);
    frit_dot_attrs dot = {FRIT_INTS(0), FRIT_INTS(0), FRIT_INTS(is_first ? summed : 1),
                          .rhs_contracting_dimensions = FRIT_INTS(is_first ? 1 : summed)};
    offer(g, frit_build(g->b, (frit_node){.op = FRIT_OP_DOT,
                                          FRIT_OPERANDS(is_first ? a : v, is_first ? v : a),
                                          .attrs.dot = &dot,
                                          .type = {dtype, FRIT_INTS(batch, summed == 1 ? columns : rows)}}));
}

/* Zeros on one side of a diagonal near the middle, in any spelling; or else a transpose. */
static const frit_node *mask_or_transpose(generator *g, const frit_node *a) {
    if (one_in(g->d, 3))
        return frit_build_transpose(g->b, a, FRIT_INTS(0, 2, 1));
    frit_type index = {(frit_dtype)ROLL_AMONG(g->d, FRIT_I32, FRIT_I64), {a->type.shape.at + 1, 2}};
    int64_t first = roll(g->d, 0, 1), offset = roll(g->d, -1, 1);
    const frit_node *sides[] = {frit_build_iota(g->b, index, first), frit_build_iota(g->b, index, !first)};
    const frit_node **shifted = &sides[roll(g->d, 0, 1)];
    *shifted = frit_build_binary(g->b, FRIT_OP_ADD, *shifted, frit_build_bits(g->b, index, (uint64_t)offset));
    const frit_node *test = frit_build_compare(g->b, (frit_direction)roll(g->d, FRIT_GE, FRIT_LT), sides[0], sides[1]);
    const frit_node *zeros = frit_build_number(g->b, a->type, 0);
    test = frit_build_broadcast(g->b, test, a->type.shape, FRIT_INTS(1, 2));
    return one_in(g->d, 2) ? frit_build_select(g->b, test, a, zeros) : frit_build_select(g->b, test, zeros, a);
}

void make_masked_triangles(generator *g, const frit_node *x) {
    (void)x;
    int64_t n = roll(g->d, 1, 12), batch = ROLL_AMONG(g->d, 1, 2, 5, 17), sides = ROLL_AMONG(g->d, 1, 1, 2, 7);
    if (g->avoids_rounding || batch * n * frit_max(n, sides) > g->limit)
        return;
    frit_dtype dtype = (frit_dtype)ROLL_AMONG(g->d, FRIT_F32, FRIT_F64, FRIT_C64, FRIT_C128);
    frit_solve_attrs how = {.transpose_a = roll(g->d, FRIT_NO_TRANSPOSE, FRIT_ADJOINT)};
    how.left_side = one_in(g->d, 2);
    how.lower = one_in(g->d, 2);
    how.unit_diagonal = one_in(g->d, 2);
    const frit_node *a = dominant_matrices(g, (frit_type){dtype, FRIT_INTS(batch, n, n)});
    bool factors = one_in(g->d, 3);
    if (factors)
        a = frit_build(
            g->b,
            (frit_node){.op = FRIT_OP_CHOLESKY, FRIT_OPERANDS(a), .attrs.cholesky = &(frit_cholesky_attrs){how.lower}});
    for (int64_t count = roll(g->d, 1, 2); count > 0; count--)
        a = mask_or_transpose(g, a);
    const frit_node *b = small_whole_numbers(
        g, (frit_type){dtype, how.left_side ? FRIT_INTS(batch, n, sides) : FRIT_INTS(batch, sides, n)});
    offer(g, factors ? a
                     : frit_build(g->b, (frit_node){
                                            .op = FRIT_OP_TRIANGULAR_SOLVE, FRIT_OPERANDS(a, b), .attrs.solve = &how}));
}

/* Two divisions in a row, by what a loop does not change, so that the multipliers take one. */
void make_quotients(generator *g, const frit_node *x) {
    frit_type type = {FRIT_F64, FRIT_INTS(roll(g->d, 40, 200))};
    const frit_node *dividend =
        one_in(g->d, 2) ? fit(g, x, type) : value_holding(g, type, roll_elements(g->d, g->b->arena, type));
    for (int i = 0; i < 2; i++)
        offer(g, frit_build_binary(g->b, FRIT_OP_DIVIDE, dividend, value_of(g, frit_scalar_type(FRIT_F64))));
}
