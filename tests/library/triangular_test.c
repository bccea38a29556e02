#include "library/routines.h"
#include "ops/scalar.h"

#include <math.h>

static const frit_dtype dtypes[] = {FRIT_F32, FRIT_F64, FRIT_C64, FRIT_C128};

/* Matrices that are well conditioned and positive definite by one triangle, with NaN in the other. */
static char *random_triangles(frit_arena *arena, frit_type type, bool lower) {
    frit_dtype real = frit_real_dtype(type.dtype);
    int64_t n = type.shape.at[2], step = frit_dtypes[real].bytes, parts = frit_dtypes[type.dtype].bytes / step;
    char *array = random_numbers(arena, type);
    for (int64_t i = 0; i < frit_type_elements(type) * parts; i++) {
        int64_t row = i / parts / n % n, column = i / parts % n;
        double value = frit_load_number(real, array + i * step);
        if (row == column)
            value = i % parts ? 0 : 3 + value;
        else
            value = (row > column) == lower ? value / (double)n : NAN;
        frit_store_number(real, array + i * step, value);
    }
    return array;
}

static void check_against_evaluator(frit_arena *arena, routine_maker make, const frit_node *node,
                                    void *const *operands) {
    const void *expected = evaluate(arena, node, operands)[0];
    EACH_ISA(isa)
    check_close(arena, node->type, run_routine(arena, isa, make, node, operands)[0], expected, 16);
}

static const frit_node *build_cholesky(frit_arena *arena, frit_type type, bool lower) {
    frit_builder b = frit_builder_begin(arena);
    const frit_node *a = frit_build_parameter(&b, type);
    return frit_build(
        &b, (frit_node){.op = FRIT_OP_CHOLESKY, FRIT_OPERANDS(a), .attrs.cholesky = &(frit_cholesky_attrs){lower}});
}

TEST(cholesky) {
    const int64_t shapes[][3] = {{1, 1, 1}, {900, 3, 3}, {19, 13, 13}, {2, 32, 32}, {5, 33, 33}, {1, 171, 171}};
    for (size_t i = 0; i < 2 * FRIT_COUNT(dtypes) * FRIT_COUNT(shapes); i++) {
        frit_type type = {dtypes[i / 2 % 4], {shapes[i / 8], 3}};
        check_against_evaluator(arena, frit_prepare_cholesky, build_cholesky(arena, type, i % 2),
                                (void *[]){random_triangles(arena, type, i % 2)});
    }
}

TEST(an_indefinite_matrix_gives_a_triangle_of_nan) {
    enum { N = 50 };
    frit_type type = {FRIT_F64, FRIT_INTS(2, N, N)};
    for (int lower = 0; lower < 2; lower++) {
        double *a = (double *)random_triangles(arena, type, lower);
        a[40 * N + 40] = -1;
        const double *factor = run_routine(arena, frit_best_isa(), frit_prepare_cholesky,
                                           build_cholesky(arena, type, lower), (void *[]){a})[0];
        for (int i = 0; i < N * N; i++) {
            bool inside = lower ? i / N >= i % N : i / N <= i % N;
            CHECK(inside ? isnan(factor[i]) : factor[i] == 0);
            CHECK(isfinite(factor[N * N + i]));
        }
    }
}

static const frit_node *build_solve(frit_arena *arena, frit_dtype dtype, frit_solve_attrs how, int64_t count,
                                    int64_t order, int64_t sides) {
    frit_builder b = frit_builder_begin(arena);
    const frit_node *a = frit_build_parameter(&b, (frit_type){dtype, FRIT_INTS(count, order, order)});
    const frit_node *x = frit_build_parameter(
        &b, (frit_type){dtype, how.left_side ? FRIT_INTS(count, order, sides) : FRIT_INTS(count, sides, order)});
    return frit_build(&b, (frit_node){.op = FRIT_OP_TRIANGULAR_SOLVE, FRIT_OPERANDS(a, x), .attrs.solve = &how});
}

static void check_solve(frit_arena *arena, frit_dtype dtype, frit_solve_attrs how, int64_t count, int64_t order,
                        int64_t sides) {
    const frit_node *node = build_solve(arena, dtype, how, count, order, sides);
    check_against_evaluator(
        arena, frit_prepare_triangular_solve, node,
        (void *[]){random_triangles(arena, node->operands[0]->type, how.lower), random_numbers(arena, node->type)});
}

TEST(triangular_solve_in_every_form) {
    for (int form = 0; form < 24; form++) {
        frit_solve_attrs how = {form & 1, form & 2, form & 4, FRIT_NO_TRANSPOSE + form / 8};
        for (size_t i = 0; i < FRIT_COUNT(dtypes); i++) {
            check_solve(arena, dtypes[i], how, 3, 4, 1);
            check_solve(arena, dtypes[i], how, 21, 5, 3);
            check_solve(arena, dtypes[i], how, 1, 30 + form, 1);
            check_solve(arena, dtypes[i], how, 1, 50 + form, 2 + 2 * form);
        }
    }
}

TEST(triangular_solves_that_threads_share) {
    frit_solve_attrs how = {.left_side = true, .lower = true, .transpose_a = FRIT_NO_TRANSPOSE};
    check_solve(arena, FRIT_F32, how, 1, 40, 900);
    check_solve(arena, FRIT_F64, how, 1, 260, 100);
    check_solve(arena, FRIT_F32, how, 1, 270, 400);
    check_solve(arena, FRIT_C64, how, 1, 300, 1);
    check_solve(arena, FRIT_F64, how, 200, 12, 9);
}

TEST(pivots_with_no_reciprocal_are_divided_by) {
    float a[] = {0x1p-140F, 0, 0, 0x1p127F}, b[] = {0x1p-130F, 0x1p-139F, 0x1p127F, 0x1p126F}, x[] = {1024, 2, 1, 0.5F};
    for (int sides = 1; sides <= 2; sides++) {
        const frit_node *node =
            build_solve(arena, FRIT_F32, (frit_solve_attrs){true, true, false, FRIT_NO_TRANSPOSE}, 1, 2, sides);
        float *given = sides == 2 ? b : (float[]){b[0], b[2]}, *expected = sides == 2 ? x : (float[]){x[0], x[2]};
        check_close(arena, node->type,
                    run_routine(arena, frit_best_isa(), frit_prepare_triangular_solve, node, (void *[]){a, given})[0],
                    expected, 0);
    }
}

/* The sides have their zeros where the solve starts. A NaN in the triangle must reach their unknowns all the same. */
TEST(leading_zeros_of_the_sides) {
    enum { N = 136, SIDES = 200 };
    for (int form = 0; form < 8; form++) {
        frit_solve_attrs how = {form & 1, form & 2, false, FRIT_NO_TRANSPOSE};
        const frit_node *node = build_solve(arena, FRIT_F32, how, 1, N, SIDES);
        float *a = (float *)random_triangles(arena, node->operands[0]->type, how.lower),
              *b = random_numbers(arena, node->type);
        bool is_forward = how.lower == how.left_side;
        for (int i = 0; i < N * SIDES; i++) {
            int row = how.left_side ? i / SIDES : i % N, side = how.left_side ? i % SIDES : i / N;
            b[i] = (is_forward ? row < side / 2 : row > N - 1 - (SIDES - side) / 2 - 40) ? 0 : b[i];
        }
        a[is_forward ? 0 : N * N - 1] = form & 4 ? NAN : 3;
        check_close(arena, node->type,
                    run_routine(arena, frit_best_isa(), frit_prepare_triangular_solve, node, (void *[]){a, b})[0],
                    evaluate(arena, node, (void *[]){a, b})[0], 16);
    }
}
