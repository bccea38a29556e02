/* Products with vectors and with triangles. Their terms are small integers, so every sum is exact. */
#include "library/calls.h"
#include "library/products.h"
#include "ops/scalar.h"
#include "ops/triangles.h"

#include <math.h>

static void *whole_numbers(frit_arena *arena, frit_type type) {
    char *array = random_numbers(arena, type);
    for (int64_t i = 0; i < frit_type_bytes(type); i += frit_dtypes[type.dtype].bytes)
        frit_store_number(type.dtype, array + i, round(2 * frit_load_number(type.dtype, array + i)));
    return array;
}

static void check_matrix_vector(frit_arena *arena, frit_dtype dtype, int64_t batch, int64_t rows, int64_t columns) {
    for (int64_t summed = 1; summed <= 2; summed++) {
        frit_dot_attrs dot = {FRIT_INTS(0), FRIT_INTS(0), FRIT_INTS(summed),
                              .rhs_contracting_dimensions = FRIT_INTS(1)};
        product p = build_product(arena, FRIT_OP_DOT, &dot, dtype, FRIT_INTS(batch, rows, columns),
                                  FRIT_INTS(batch, summed == 1 ? rows : columns));
        (columns % 8 == 3 && rows < 100 ? check_specials : check_product)(arena, p, (int)columns);
    }
}

TEST(a_matrix_of_any_width_times_a_vector) {
    for (int64_t columns = 2; columns < 140; columns += columns < 20 ? 1 : 13)
        check_matrix_vector(arena, columns % 2 ? FRIT_F32 : FRIT_F64, 1, 5 + columns * 7 % 64, columns);
    check_matrix_vector(arena, FRIT_F64, 1, 22001, 3);
    check_matrix_vector(arena, FRIT_F32, 9, 1100, 4);
    check_matrix_vector(arena, FRIT_F64, 1, 300, 221);
}

static void check_two_sides(frit_arena *arena, frit_dtype dtype, int rows, int columns, bool depends) {
    frit_type matrix = TYPE(dtype, rows, columns), row = TYPE(dtype, columns), column = TYPE(dtype, rows);
    const frit_node *node =
        build_call(arena, "frit.two_sided_product",
                   depends ? TYPES(matrix, row, column, column) : TYPES(matrix, row, column), TYPES(column, row), NULL);
    void *in[] = {whole_numbers(arena, matrix), whole_numbers(arena, row), whole_numbers(arena, column),
                  whole_numbers(arena, column)};
    double *y = FRIT_ARRAY(arena, double, rows), *z = FRIT_ARRAY(arena, double, columns);
    for (int i = 0; i < rows; i++) {
        for (int j = 0; j < columns; j++)
            y[i] += creal(at(dtype, in[0], i * columns + j) * at(dtype, in[1], j));
        for (int j = 0; j < columns; j++)
            z[j] += creal(at(dtype, in[0], i * columns + j) * at(dtype, in[2], i) *
                          (depends ? y[i] + at(dtype, in[3], i) : 1));
    }
    EACH_ISA(isa) {
        void **results = run_routine(arena, isa, make_call, node, in);
        for (int i = 0; i < rows + columns; i++)
            CHECK(i < rows ? at(dtype, results[0], i) == y[i] : at(dtype, results[1], i - rows) == z[i - rows]);
    }
}

TEST(two_sided_products) {
    for (int form = 0; form < 12; form++)
        check_two_sides(arena, form & 1 ? FRIT_F32 : FRIT_F64, 1 + form, 1 + 5 * form, form & 2);
    check_two_sides(arena, FRIT_F64, 1001, 75, true);
}

static bool is_within(frit_triangle triangle, int row, int column) {
    return triangle == FRIT_LOWER ? row >= column : triangle == FRIT_WHOLE || row <= column;
}

static float *triangle_of(frit_arena *arena, frit_triangle triangle, int rows, int columns, bool transposes) {
    float *array = whole_numbers(arena, TYPE(FRIT_F32, rows, columns));
    for (int i = 0; i < rows * columns; i++)
        array[i] *=
            (float)is_within(triangle, transposes ? i % rows : i / columns, transposes ? i / rows : i % columns);
    return array;
}

/* Some forms have a NaN, which must spread through the other operand's zeros. */
TEST(triangular_products) {
    enum { M = 200, N = 197, K = 210, SAMPLED = 13 };
    for (int form = 0; form < 27; form++) {
        uint8_t lhs = form % 3, rhs = form / 3 % 3, result = form / 9, swaps[] = {form % 2, form / 2 % 2};
        float *a = triangle_of(arena, lhs, M, K, swaps[0]), *b = triangle_of(arena, rhs, K, N, swaps[1]);
        if (form % 5 == 1)
            a[0] = b[swaps[1] ? N * K - 1 - (K - N) : N * N - 1] = NAN;
        const frit_node *node = build_call(arena, "frit.triangular_product",
                                           TYPES(TYPE(FRIT_F32, swaps[0] ? K : M, swaps[0] ? M : K),
                                                 TYPE(FRIT_F32, swaps[1] ? N : K, swaps[1] ? K : N)),
                                           TYPES(TYPE(FRIT_F32, M, N)),
                                           OPTIONS({"lhs", lhs}, {"result", result}, {"rhs", rhs},
                                                   {"transposes_lhs", swaps[0]}, {"transposes_rhs", swaps[1]}));
        const float *c = run_routine(arena, frit_best_isa(), make_call, node, (void *[]){a, b})[0];
        for (int place = 0; place < M * N; place += place < N ? 1 : SAMPLED) {
            int i = place / N, j = place % N;
            float sum = 0;
            for (int k = 0; k < K && is_within(result, i, j); k++)
                sum += a[swaps[0] ? k * M + i : i * K + k] * b[swaps[1] ? j * K + k : k * N + j];
            CHECK(c[place] == sum || (isnan(c[place]) && isnan(sum)));
        }
    }
}
