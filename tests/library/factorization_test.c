/* LU, QR, eigh and SVD are checked by multiplying them back, on matrices that are hard for them. A batch is done in
 * lanes, so none of this needs LAPACK. */
#include "library/calls.h"
#include "ops/scalar.h"

#include <math.h>

enum { COUNT = 22, KINDS = 11, MOST_ERROR = 150 /* In units of rounding. */ };

static const frit_dtype dtypes[] = {FRIT_F32, FRIT_F64, FRIT_C64, FRIT_C128};

/* One of a batch of column-major matrices, scaled so that its products are in range. */
typedef struct matrix {
    frit_dtype dtype;
    const void *array;
    int member, rows, columns;
    double scale;
} matrix;

static double complex element(matrix m, int i, int j) {
    return at(m.dtype, m.array, ((int64_t)m.member * m.columns + j) * m.rows + i) * m.scale;
}

static matrix member_of(frit_dtype dtype, const void *array, int member, int rows, int columns) {
    matrix m = {dtype, array, member, rows, columns, 1};
    double largest = 0;
    for (int i = 0; i < rows * columns; i++)
        largest = fmax(largest, cabs(element(m, i % rows, i / rows)));
    m.scale = largest > 0 ? ldexp(1, -ilogb(largest)) : 1;
    return m;
}

static double hard_part(int kind, double random, int i, int j, int range) {
    switch (kind) {
    case 1: return 0;
    case 2: return ldexp(random, range - 8);
    case 3: return ldexp(random, 30 - range);
    case 4: return 1; /* Of rank 1. */
    case 5: return (i == j) + random * 0x1p-20;
    case 6: return ldexp(random, -(i + j) * range / 40);
    case 7: return ldexp(random, (i + j) * range / 80);
    case 8: return round(random * 0.7);
    case 9: return 1.0 / (i + j + 1);
    case 10: return i == j + 1 || j == i + 1 ? 1 : 0;
    default: return random;
    }
}

static char *hard_matrices(frit_arena *arena, frit_dtype dtype, int count, int m, int n) {
    char *array = random_numbers(arena, TYPE(dtype, count, n, m));
    frit_dtype real = frit_real_dtype(dtype);
    int parts = real == dtype ? 1 : 2;
    for (int i = 0; i < count * m * n * parts; i++) {
        char *part = array + i * frit_dtypes[real].bytes;
        int place = i / parts;
        frit_store_number(real, part,
                          hard_part(place / (m * n) % KINDS, frit_load_number(real, part), place % m, place / m % n,
                                    real == FRIT_F32 ? 128 : 1024));
    }
    return array;
}

static void check_small(matrix m, const char *what, double complex residual) {
    if (!(cabs(residual) < ldexp(MOST_ERROR, -frit_dtypes[frit_real_dtype(m.dtype)].mantissa_bits)))
        FAIL("%s of matrix %d, %d by %d in %s, is %g", what, m.member, m.rows, m.columns, frit_dtypes[m.dtype].name,
             cabs(residual));
}

/* Of its rows, or else of its columns. */
static void check_orthonormal(matrix q, bool of_rows) {
    int count = of_rows ? q.rows : q.columns;
    for (int i = 0; i < count * count; i++) {
        double complex sum = -(i / count == i % count);
        for (int p = 0; p < (of_rows ? q.columns : q.rows); p++)
            sum += of_rows ? element(q, i / count, p) * conj(element(q, i % count, p))
                           : element(q, p, i / count) * conj(element(q, p, i % count));
        check_small(q, "the loss of orthogonality", sum);
    }
}

/* Runs it again with the batch moved along by one, and with a NaN in the first place. No other bit may change. */
static void **run_twice(frit_arena *arena, frit_isa isa, const frit_node *node, char *a) {
    int64_t count = node->operands[0]->type.shape.at[0];
    size_t bytes = (size_t)frit_type_bytes(node->operands[0]->type), each = bytes / (size_t)count;
    char *moved = memset(frit_arena_bytes(arena, bytes), 0xFF, each);
    memcpy(moved + each, a, bytes - each);
    void **results = run_routine(arena, isa, make_call, node, (void *[]){a});
    void **others = run_routine(arena, isa, make_call, node, (void *[]){moved});
    for (int i = 0; i < node->result_count; i++) {
        size_t size = (size_t)(frit_type_bytes(node->result_types[i]) / count);
        CHECK(memcmp(results[i], (char *)others[i] + size, size * (size_t)(count - 1)) == 0);
    }
    return results;
}

static void check_lu_of(matrix a, const void *factors, const int32_t *pivots, int32_t info) {
    int k = a.rows < a.columns ? a.rows : a.columns, first_zero = 0;
    matrix l = {a.dtype, factors, a.member, a.rows, a.columns, 1}, u = l;
    u.scale = a.scale;
    for (int i = 0; i < a.rows; i++) {
        int source = i;
        for (int step = k - 1; step >= 0; step--)
            source = source == step ? pivots[step] - 1 : source == pivots[step] - 1 ? step : source;
        first_zero = !first_zero && i < k && element(l, i, i) == 0 ? i + 1 : first_zero;
        for (int j = 0; j < a.columns; j++) {
            double complex sum = 0;
            for (int p = 0; p <= i && p <= j; p++)
                sum += (p == i ? 1 : element(l, i, p)) * element(u, p, j);
            check_small(a, "LU's residual", sum - element(a, source, j));
            CHECK(i <= j || cabs(element(l, i, j)) < (a.dtype == frit_real_dtype(a.dtype) ? 1.0001 : 1.4143));
        }
    }
    CHECK_EQ(info, first_zero);
}

static void check_lu(frit_arena *arena, frit_isa isa, frit_dtype dtype, int count, int m, int n) {
    int k = m < n ? m : n;
    frit_type type = TYPE(dtype, count, n, m);
    char *a = hard_matrices(arena, dtype, count, m, n);
    void **results = run_twice(arena, isa,
                               build_call(arena, lapack_name(arena, dtype, "getrf"), TYPES(type),
                                          TYPES(type, TYPE(FRIT_I32, count, k), TYPE(FRIT_I32, count)), NULL),
                               a);
    for (int i = 0; i < count; i++)
        check_lu_of(member_of(dtype, a, i, m, n), results[0], (int32_t *)results[1] + i * k,
                    ((int32_t *)results[2])[i]);
}

static void check_lus(frit_arena *arena, frit_isa isa, frit_dtype dtype) {
    const int shapes[][3] = {{1, 1, 1},   {2, 37, 5},  {2, 6, 11},    {2, 3, 0},     {6, 27, 27},
                             {1, 60, 50}, {1, 21, 70}, {COUNT, 3, 3}, {COUNT, 9, 6}, {COUNT, 4, 7}};
    for (size_t i = 0; i < FRIT_COUNT(shapes); i++)
        check_lu(arena, isa, dtype, shapes[i][0], shapes[i][1], shapes[i][2]);
    if (isa == frit_best_isa() && (dtype == FRIT_F64 || dtype == FRIT_C64))
        check_lu(arena, isa, dtype, 1, 140, 270);
}

static void check_qr(frit_arena *arena, frit_isa isa, frit_dtype dtype, int m, int n) {
    frit_type type = TYPE(dtype, COUNT, n, m), taus = TYPE(dtype, COUNT, n);
    char *given = hard_matrices(arena, dtype, COUNT, m, n);
    void **packed = run_twice(
        arena, isa, build_call(arena, lapack_name(arena, dtype, "geqrf"), TYPES(type), TYPES(type, taus), NULL), given);
    const char *name = lapack_name(arena, dtype, dtype == frit_real_dtype(dtype) ? "orgqr" : "ungqr");
    void **formed =
        run_routine(arena, isa, make_call, build_call(arena, name, TYPES(type, taus), TYPES(type), NULL), packed);
    for (int member = 0; member < COUNT; member++) {
        matrix a = member_of(dtype, given, member, m, n), q = {dtype, formed[0], member, m, n, 1}, r = a;
        r.array = packed[0];
        check_orthonormal(q, false);
        for (int i = 0; i < m * n; i++) {
            double complex sum = -element(a, i % m, i / m);
            for (int p = 0; p <= i / m; p++)
                sum += element(q, i % m, p) * element(r, p, i / m);
            check_small(a, "QR's residual", sum);
        }
    }
}

static void check_qrs(frit_arena *arena, frit_isa isa, frit_dtype dtype) {
    check_qr(arena, isa, dtype, 1, 1);
    check_qr(arena, isa, dtype, 3, 3);
    check_qr(arena, isa, dtype, 13, 6);
}

static void check_eigh(frit_arena *arena, frit_isa isa, frit_dtype dtype, int n, bool lower) {
    frit_dtype real = frit_real_dtype(dtype);
    frit_type type = TYPE(dtype, COUNT, n, n);
    char *given = hard_matrices(arena, dtype, COUNT, n, n);
    void **results[2];
    for (int i = 0; i < 2; i++)
        results[i] = run_twice(arena, isa,
                               build_call(arena, lapack_name(arena, dtype, real == dtype ? "syevd" : "heevd"),
                                          TYPES(type), TYPES(type, TYPE(real, COUNT, n), TYPE(FRIT_I32, COUNT)),
                                          OPTIONS({"mode", "VN"[i]}, {"uplo", "UL"[lower]})),
                               given);
    CHECK(memcmp(results[0][1], results[1][1], (size_t)frit_type_bytes(TYPE(real, COUNT, n))) == 0);
    for (int member = 0; member < COUNT; member++) {
        matrix a = member_of(dtype, given, member, n, n), v = {dtype, results[0][0], member, n, n, 1},
               w = {real, results[0][1], member, n, 1, a.scale};
        CHECK_EQ(((int32_t *)results[0][2])[member], 0);
        check_orthonormal(v, false);
        for (int place = 0; place < n * n; place++) {
            int i = place % n, j = place / n;
            double complex sum = -element(v, i, j) * element(w, j, 0);
            for (int p = 0; p < n; p++)
                sum += element(v, p, j) * (p == i             ? creal(element(a, i, i))
                                           : (p < i) == lower ? element(a, i, p)
                                                              : conj(element(a, p, i)));
            check_small(a, "an eigenvector's residual", sum);
            CHECK(i >= j || creal(element(w, i, 0)) <= creal(element(w, j, 0)));
        }
    }
}

static void check_eighs(frit_arena *arena, frit_isa isa, frit_dtype dtype) {
    for (int n = 1; n < 12; n += 1 + n / 4 * 3)
        check_eigh(arena, isa, dtype, n, (n + isa) % 2);
}

static void check_svd(frit_arena *arena, frit_isa isa, frit_dtype dtype, int m, int n, bool is_full) {
    frit_dtype real = frit_real_dtype(dtype);
    int k = m < n ? m : n, columns = is_full ? m : k, rows = is_full ? n : k;
    frit_type type = TYPE(dtype, COUNT, n, m);
    char *given = hard_matrices(arena, dtype, COUNT, m, n);
    void **results = run_twice(arena, isa,
                               build_call(arena, lapack_name(arena, dtype, "gesdd"), TYPES(type),
                                          TYPES(type, TYPE(real, COUNT, k), TYPE(dtype, COUNT, columns, m),
                                                TYPE(dtype, COUNT, n, rows), TYPE(FRIT_I32, COUNT)),
                                          OPTIONS({"mode", "SA"[is_full]})),
                               given);
    for (int member = 0; member < COUNT; member++) {
        matrix a = member_of(dtype, given, member, m, n), s = {real, results[1], member, k, 1, a.scale};
        matrix u = {dtype, results[2], member, m, columns, 1}, vt = {dtype, results[3], member, rows, n, 1};
        CHECK_EQ(((int32_t *)results[4])[member], 0);
        check_orthonormal(u, false);
        check_orthonormal(vt, true);
        for (int p = 0; p < k; p++)
            CHECK(creal(element(s, p, 0)) >= (p + 1 < k ? creal(element(s, p + 1, 0)) : 0));
        for (int i = 0; i < m * n; i++) {
            double complex sum = -element(a, i % m, i / m);
            for (int p = 0; p < k; p++)
                sum += element(u, i % m, p) * element(s, p, 0) * element(vt, p, i / m);
            check_small(a, "the SVD's residual", sum);
        }
    }
}

static void check_svds(frit_arena *arena, frit_isa isa, frit_dtype dtype) {
    const int shapes[][2] = {{1, 1}, {2, 2}, {3, 3}, {4, 3}, {3, 4}, {9, 2}, {3, 8}, {1, 5}, {8, 8}};
    for (size_t i = 0; i < FRIT_COUNT(shapes); i++)
        check_svd(arena, isa, dtype, shapes[i][0], shapes[i][1], (i + isa + dtype) % 2);
}

static void check_each_variant(frit_arena *arena, void (*check)(frit_arena *arena, frit_isa isa, frit_dtype dtype)) {
    EACH_ISA(isa)
    for (size_t i = 0; i < FRIT_COUNT(dtypes); i++)
        check(arena, isa, dtypes[i]);
}

TEST(lu) {
    check_each_variant(arena, check_lus);
}

TEST(qr) {
    check_each_variant(arena, check_qrs);
}

TEST(eigh) {
    check_each_variant(arena, check_eighs);
}

TEST(svd) {
    check_each_variant(arena, check_svds);
}
