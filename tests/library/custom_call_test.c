/* Factorisations are checked by multiplying them back. Matrices are column-major, so their types are transposed. */
#include "library/calls.h"
#include "library/linalg/lapack.h"
#include "ops/scalar.h"

#include <math.h>

static const frit_dtype dtypes[] = {FRIT_F32, FRIT_F64, FRIT_C64, FRIT_C128};

static void **run_call(frit_arena *arena, const frit_node *node, void *const *operands) {
    return run_routine(arena, frit_best_isa(), make_call, node, operands);
}

static void need_lapack(void) {
    if (!frit_lapack_find("dgesdd"))
        test_skip("there is no LAPACK");
}

static void check_small(frit_dtype dtype, double complex residual) {
    if (!(cabs(residual) < ldexp(500, -frit_dtypes[frit_real_dtype(dtype)].mantissa_bits)))
        FAIL("a residual in %s is %g", frit_dtypes[dtype].name, cabs(residual));
}

TEST(potrf_keeps_the_other_triangle_and_says_where_it_failed) {
    enum { N = 100 };
    frit_type type = TYPE(FRIT_F64, 2, N, N);
    double *a = FRIT_ARRAY(arena, double, 2 * N * N);
    for (int i = 0; i < 2 * N * N; i++)
        a[i] = 1 + frit_min(i % N, i / N % N); /* Its factor is all ones. */
    a[N * N + 70 * (N + 1)] = 0;
    for (const char *side = "LU"; *side; side++) {
        void **results = run_call(arena,
                                  build_call(arena, "lapack_dpotrf_ffi", TYPES(type), TYPES(type, TYPE(FRIT_I32, 2)),
                                             OPTIONS({"uplo", *side})),
                                  (void *[]){a});
        CHECK_EQ(((int32_t *)results[1])[0], 0);
        CHECK_EQ(((int32_t *)results[1])[1], 71);
        for (int i = 0; i < N * N; i++)
            CHECK(((double *)results[0])[i] == ((*side == 'L' ? i % N >= i / N : i % N <= i / N) ? 1 : a[i]));
    }
}

TEST(trsm_is_column_major) {
    float a[] = {2, 1, NAN, 4}, b[] = {2, 9, 4, 6, 6, 3}, expected[] = {1, 2, 2, 1, 3, 0};
    frit_type type = TYPE(FRIT_F32, 3, 2);
    const frit_node *node = build_call(arena, "lapack_strsm_ffi", TYPES(TYPE(FRIT_F32, 2, 2), type), TYPES(type),
                                       OPTIONS({"diag", 'N'}, {"side", 'L'}, {"trans_x", 'N'}, {"uplo", 'L'}));
    check_close(arena, type, run_call(arena, node, (void *[]){a, b})[0], expected, 0);
}

static const frit_node *build_svd(frit_arena *arena, const char *routine, frit_dtype dtype, int count, int m, int n) {
    frit_type type = TYPE(dtype, count, n, m);
    return build_call(
        arena, lapack_name(arena, dtype, routine), TYPES(type),
        TYPES(type, TYPE(frit_real_dtype(dtype), count, n), type, TYPE(dtype, count, n, n), TYPE(FRIT_I32, count)),
        OPTIONS({"mode", 'S'}));
}

TEST(singular_values_of_a_batch_with_an_infinity) {
    enum { COUNT = 50, M = 9, N = 6 };
    need_lapack();
    for (size_t form = 0; form < 2 * FRIT_COUNT(dtypes); form++) {
        frit_dtype dtype = dtypes[form / 2], real = frit_real_dtype(dtype);
        const frit_node *node = build_svd(arena, form % 2 ? "gesvd" : "gesdd", dtype, COUNT, M, N);
        void *a = random_numbers(arena, node->operands[0]->type);
        frit_store_number(real, a, INFINITY);
        void **results = run_call(arena, node, &a);
        CHECK(*(int32_t *)results[4] != 0 && isnan(creal(at(real, results[1], 0))));
        for (int i = M * N; i < COUNT * M * N; i++) {
            int member = i / (M * N), row = i % M, column = i / M % N;
            double complex sum = 0;
            for (int p = member * N; p < (member + 1) * N; p++)
                sum += at(dtype, results[2], row + p * M) * at(real, results[1], p) *
                       at(dtype, results[3], (member * N + column) * N + p % N);
            check_small(dtype, sum - at(dtype, a, i));
        }
    }
}

TEST(eigenvectors_of_a_real_matrix_are_unpacked) {
    enum { N = 12 };
    need_lapack();
    for (int wide = 0; wide < 2; wide++) {
        frit_dtype real = dtypes[wide], dtype = dtypes[2 + wide];
        frit_type values = TYPE(real, N), vectors = TYPE(dtype, N, N);
        void *a = random_numbers(arena, TYPE(real, N, N));
        void **results = run_call(arena,
                                  build_call(arena, lapack_name(arena, real, "geev"), TYPES(TYPE(real, N, N)),
                                             TYPES(values, values, vectors, vectors, frit_scalar_type(FRIT_I32)),
                                             OPTIONS({"compute_left", 'N'}, {"compute_right", 'V'})),
                                  &a);
        for (int j = 0; j < N; j++) {
            double norm = 0;
            for (int i = 0; i < N; i++) {
                double complex sum = 0, entry = at(dtype, results[3], i + j * N);
                for (int p = 0; p < N; p++)
                    sum += at(real, a, i + p * N) * at(dtype, results[3], p + j * N);
                check_small(real, sum - (at(real, results[0], j) + at(real, results[1], j) * I) * entry);
                norm += creal(entry * conj(entry));
            }
            check_small(real, norm - 1);
        }
    }
}

TEST(tridiagonal_systems) {
    enum { N = 9, SIDES = 2 };
    for (size_t form = 0; form < 2 * FRIT_COUNT(dtypes); form++) {
        frit_dtype dtype = dtypes[form / 2];
        frit_type line = TYPE(dtype, N), sides = TYPE(dtype, SIDES, N);
        void *in[] = {random_numbers(arena, line), random_numbers(arena, line), random_numbers(arena, line),
                      random_numbers(arena, sides)};
        memset(in[1], 0, (size_t)frit_dtypes[dtype].bytes); /* This needs pivoting. */
        const frit_type *operands = TYPES(line, line, line, sides);
        void *x =
            form % 2
                ? run_call(arena, build_call(arena, "tridiagonal_solve_perturbed_ffi", operands, TYPES(sides), NULL),
                           in)[0]
                : run_call(arena,
                           build_call(arena, lapack_name(arena, dtype, "gtsv"), operands,
                                      TYPES(line, line, line, sides, frit_scalar_type(FRIT_I32)), NULL),
                           in)[3];
        for (int i = 0; i < N * SIDES; i++) {
            int row = i % N;
            double complex before = row > 0 ? at(dtype, in[0], row) * at(dtype, x, i - 1) : 0;
            double complex after = row < N - 1 ? at(dtype, in[2], row) * at(dtype, x, i + 1) : 0;
            check_small(dtype, before + at(dtype, in[1], row) * at(dtype, x, i) + after - at(dtype, in[3], i));
        }
    }
}

TEST(a_singular_tridiagonal_system_is_reported_or_perturbed) {
    double ones[] = {1, 1}, b[] = {1, 2};
    frit_type line = TYPE(FRIT_F64, 2), sides = TYPE(FRIT_F64, 1, 2);
    const frit_type *operands = TYPES(line, line, line, sides);
    void *in[] = {ones, ones, ones, b};
    const frit_node *plain = build_call(arena, "lapack_dgtsv_ffi", operands,
                                        TYPES(line, line, line, sides, frit_scalar_type(FRIT_I32)), NULL);
    CHECK_EQ(*(int32_t *)run_call(arena, plain, in)[4], 2);
    const double *x =
        run_call(arena, build_call(arena, "tridiagonal_solve_perturbed_ffi", operands, TYPES(sides), NULL), in)[0];
    CHECK(x[1] == 0x1p52 && x[0] == 1 - x[1]);
}

TEST(sparse_product_skips_what_is_out_of_range) {
    float entries[] = {1, 2, 3, 4, 5}, dense[] = {1, 10, 100, 1000}, expected[] = {201, 2010, 0, 0, 300, 3000};
    int32_t starts[] = {0, 2, 2, 99}, columns[] = {0, 1, 1, 2, -1};
    frit_type result = TYPE(FRIT_F32, 3, 2);
    const frit_node *node = build_call(
        arena, "cpu_csr_sparse_dense_ffi",
        TYPES(TYPE(FRIT_F32, 5), TYPE(FRIT_I32, 4), TYPE(FRIT_I32, 5), TYPE(FRIT_F32, 2, 2)), TYPES(result), NULL);
    check_close(arena, result, run_call(arena, node, (void *[]){entries, starts, columns, dense})[0], expected, 0);
}

TEST(seeds_differ) {
    const frit_node *node =
        build_call(arena, "frit.seed", &(frit_type){.dtype = FRIT_TOKEN}, TYPES(TYPE(FRIT_U64, 2)), NULL);
    frit_routine routine = make_call(arena, &(frit_library_options){.threads = 1}, frit_operation_of(arena, node));
    uint64_t seeds[2][2] = {0};
    for (int i = 0; i < 2; i++)
        frit_require(routine.run(routine.state, &(frit_call){.results = (void *[]){seeds[i]}}));
    CHECK(seeds[0][0] != seeds[1][0] && seeds[0][1] != seeds[1][1]);
}

typedef struct attempt {
    frit_arena *arena;
    const frit_node *node;
} attempt;

static void try_to_prepare(void *context) {
    const attempt *a = context;
    make_call(a->arena, &(frit_library_options){.threads = 1}, frit_operation_of(a->arena, a->node));
}

static frit_status refusal(frit_arena *arena, const char *target, const frit_type *operands, const frit_type *results,
                           const option *options) {
    return frit_catch(try_to_prepare, &(attempt){arena, build_call(arena, target, operands, results, options)});
}

TEST(malformed_calls_are_refused) {
    frit_type square = TYPE(FRIT_F32, 3, 3), wide = TYPE(FRIT_F32, 4, 3), info = frit_scalar_type(FRIT_I32);
    const option *lower = OPTIONS({"uplo", 'L'});
    CHECK_ERROR(refusal(arena, "lapack_spotrf_ffi", TYPES(square), TYPES(square), lower), "1 operands and 2 results");
    CHECK_ERROR(refusal(arena, "lapack_dpotrf_ffi", TYPES(square), TYPES(square, info), lower), "tensor<3x3xf64>");
    CHECK_ERROR(refusal(arena, "lapack_spotrf_ffi", TYPES(wide), TYPES(wide, info), lower), "got tensor<4x3xf32>");
    CHECK_ERROR(refusal(arena, "lapack_spotrf_ffi", TYPES(info), TYPES(square, info), lower), "operand 0");
    CHECK_ERROR(refusal(arena, "lapack_spotrf_ffi", TYPES(square), TYPES(square, info), NULL), "named uplo");
    CHECK_ERROR(refusal(arena, "lapack_spotrf_ffi", TYPES(square), TYPES(square, info), OPTIONS({"uplo", 'X'})),
                "\"LU\"");
    CHECK_ERROR(refusal(arena, "lapack_sorgqr_ffi", TYPES(wide, TYPE(FRIT_F32, 3)), TYPES(wide), NULL), "as many rows");
    CHECK_ERROR(refusal(arena, "cpu_csr_sparse_dense_ffi", TYPES(square), TYPES(square), NULL), "row starts");
    CHECK_ERROR(refusal(arena, "frit.seed", TYPES(square), TYPES(square), NULL), "no operands");
    frit_type pivots = TYPE(FRIT_I32, 3);
    CHECK_ERROR(refusal(arena, "frit.lu_permutation", TYPES(pivots), TYPES(TYPE(FRIT_I32, 2)), NULL), "no shorter");
    CHECK_ERROR(refusal(arena, "frit.lu_permutation", TYPES(info), TYPES(info), NULL), "pivots");
    CHECK_ERROR(refusal(arena, "frit.solve", TYPES(square, wide), TYPES(wide), NULL), "square matrices");
    CHECK_ERROR(refusal(arena, "frit.two_sided_product", TYPES(square), TYPES(square), NULL), "vectors that fit");
    CHECK_ERROR(refusal(arena, "frit.triangular_product", TYPES(square, wide), TYPES(square), NULL), "their product");
    CHECK_ERROR(refusal(arena, "frit.triangular_product", TYPES(square, square), TYPES(square), OPTIONS({"lhs", 3})),
                "each triangle");
    frit_type huge = TYPE(FRIT_F32, 40000, 40000);
    CHECK_ERROR(refusal(arena, "lapack_ssyevd_ffi", TYPES(huge), TYPES(huge, TYPE(FRIT_F32, 40000), info),
                        OPTIONS({"mode", 'V'}, {"uplo", 'L'})),
                "32-bit");
}

TEST(other_targets_are_left_alone) {
    const char *const names[] = {"", "lapack_ffi", "lapack_xpotrf_ffi", "lapack_ssyevd", "lapack_csyevd_ffi"};
    for (size_t i = 0; i < FRIT_COUNT(names); i++) {
        const frit_node *node = build_call(arena, names[i], TYPES(TYPE(FRIT_F32, 1)), TYPES(TYPE(FRIT_F32, 1)), NULL);
        CHECK(!frit_prepare_custom_call(arena, &(frit_library_options){.threads = 1}, frit_operation_of(arena, node),
                                        &(frit_routine){0}));
    }
}
