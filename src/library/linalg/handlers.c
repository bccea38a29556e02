/* The table of handlers.h, and what is particular to each of its rows. */
#include "library/linalg/handlers.h"

#include "library/linalg/lanes.h"

#include <math.h>

/* Arguments for LAPACK, which takes everything by address. These expect a variable named `item`. */
#define SIZE(letter) (&item->problem->sizes[(letter) - 'a'])
#define LEADING(letter) (&(int){(int)frit_max(*SIZE(letter), 1)})
#define OPTION(index) (&(char){(char)item->problem->options[index]})
#define WORK item->work, &item->work_count
#define LAPACK(...)                                                                  \
    do {                                                                             \
        const void *const arguments[] = {__VA_ARGS__, &item->info};                  \
        frit_lapack_call(item->problem->function, arguments, FRIT_COUNT(arguments)); \
    } while (0)

static bool is_query(const frit_linalg_item *item) {
    return item->work_count < 0;
}

static void require(const frit_linalg_problem *problem, bool holds, const char *expected) {
    if (!holds)
        frit_fail_call(problem->operation, FRIT_INVALID_ARGUMENT, "expected %s", expected);
}

static frit_matrix_view matrix(const frit_linalg_item *item, void *at, char rows, char columns) {
    return frit_column_major(at, item->problem->dtype, *SIZE(rows), *SIZE(columns));
}

static bool are_finite(const void *at, frit_dtype real, int64_t begin, int64_t end) {
    bool finite = true;
    for (int64_t i = begin; i < end; i++)
        finite &= real == FRIT_F32 ? isfinite(((const float *)at)[i]) != 0 : isfinite(((const double *)at)[i]) != 0;
    return finite;
}

/* On an infinity or a NaN, the iterative routines may loop for ever, print or stop the process. If the first operand
 * has one, in the triangle 'L' or 'U' or else anywhere, this fills the results with NaN and returns true. */
static bool refuse_non_finite(frit_linalg_item *item, char rows, int triangle) {
    const frit_linalg_problem *problem = item->problem;
    int64_t parts = problem->is_complex ? 2 : 1, height = *SIZE(rows);
    bool finite = true;
    for (int64_t j = 0; !is_query(item) && j < *SIZE('n'); j++)
        finite &=
            are_finite(item->in[0], frit_real_dtype(problem->dtype), (j * height + (triangle == 'L' ? j : 0)) * parts,
                       (j * height + (triangle == 'U' ? j + 1 : height)) * parts);
    if (finite)
        return false;
    for (int i = 0; i < problem->result_count; i++)
        memset(item->out[i], 0xFF, (size_t)problem->out[i].bytes);
    item->info = FRIT_INFO_NOT_FINITE;
    return true;
}

/* A copy, in the spare memory, of an operand that LAPACK would write to. */
static void *spare_copy(const frit_linalg_item *item, int operand) {
    char *copy = (char *)item->spare + operand * item->problem->in[0].bytes;
    return is_query(item) ? item->spare : memcpy(copy, item->in[operand], (size_t)item->problem->in[operand].bytes);
}

static void plan_potrf(frit_linalg_problem *problem) {
    int n = frit_linalg_size(problem, 'n');
    problem->own_code = true;
    problem->solver = frit_plan_solver(&problem->library, problem->dtype, problem->batch.count, n, n, &problem->batch);
}

static void potrf(frit_linalg_item *item) {
    frit_matrix_view a = matrix(item, item->out[0], 'n', 'n');
    item->info = (int)frit_factor_cholesky(&item->solver, *OPTION(0) == 'L' ? a : frit_transposed(a));
}

static void plan_trsm(frit_linalg_problem *problem) {
    bool left = problem->options[0] == 'L';
    int order = frit_linalg_size(problem, 'r'), sides = frit_linalg_size(problem, left ? 'n' : 'm');
    require(problem, order == frit_linalg_size(problem, left ? 'm' : 'n'), "the triangle to fit the right-hand sides");
    problem->own_code = true;
    problem->solver =
        frit_plan_solver(&problem->library, problem->dtype, problem->batch.count, order, sides, &problem->batch);
}

frit_solve_attrs frit_trsm_attrs(const frit_linalg_problem *problem) {
    const int *options = problem->options;
    frit_solve_attrs how = {
        .left_side = options[0] == 'L', .lower = options[1] == 'L', .unit_diagonal = options[3] == 'U'};
    how.transpose_a = options[2] == 'N' ? FRIT_NO_TRANSPOSE : options[2] == 'T' ? FRIT_TRANSPOSE : FRIT_ADJOINT;
    return how;
}

static void trsm(frit_linalg_item *item) {
    frit_solve_attrs how = frit_trsm_attrs(item->problem);
    frit_matrix_view a = matrix(item, item->in[0], 'r', 'r'), b = matrix(item, item->out[0], 'm', 'n');
    frit_solve_triangular(&item->solver, &a, &b, &how);
}

static void plan_getrf(frit_linalg_problem *problem) {
    int m = frit_linalg_size(problem, 'm'), n = frit_linalg_size(problem, 'n');
    problem->own_code = true;
    problem->solver = frit_plan_solver(&problem->library, problem->dtype, problem->batch.count, frit_min(m, n),
                                       frit_max(m, n), &problem->batch);
}

static void getrf(frit_linalg_item *item) {
    item->info = (int)frit_factor_lu(&item->solver, matrix(item, item->out[0], 'm', 'n'), item->out[1]);
}

static void geqrf(frit_linalg_item *item) {
    LAPACK(SIZE('m'), SIZE('n'), item->out[0], LEADING('m'), item->out[1], WORK);
}

/* Two reals for each column are enough for all the routines that name this. */
static void plan_column_work(frit_linalg_problem *problem) {
    problem->real_work_count = INT64_C(2) * frit_linalg_size(problem, 'n');
}

static void geqp3(frit_linalg_item *item) {
    LAPACK(SIZE('m'), SIZE('n'), item->out[0], LEADING('m'), item->out[1], item->out[2], WORK, item->real_work);
}

static void plan_orgqr(frit_linalg_problem *problem) {
    int n = frit_linalg_size(problem, 'n');
    require(problem, frit_linalg_size(problem, 'm') >= n && n >= frit_linalg_size(problem, 't'),
            "at least as many rows as columns, and as many columns as reflectors");
}

static void orgqr(frit_linalg_item *item) {
    LAPACK(SIZE('m'), SIZE('n'), SIZE('t'), item->out[0], LEADING('m'), item->in[1], WORK);
}

static void plan_ormqr(frit_linalg_problem *problem) {
    int order = frit_linalg_size(problem, 'r');
    require(problem, order == frit_linalg_size(problem, problem->options[0] ? 'm' : 'n'),
            "the reflectors' length to fit the matrix that they multiply");
    require(problem, frit_linalg_size(problem, 't') <= frit_min(order, frit_linalg_size(problem, 'c')),
            "no more reflectors than their matrix has rows or columns");
    problem->spare_bytes = problem->in[0].bytes;
}

static void ormqr(frit_linalg_item *item) {
    const int *options = item->problem->options;
    const char *transposition = !options[1] ? "N" : item->problem->is_complex ? "C" : "T";
    LAPACK(options[0] ? "L" : "R", transposition, SIZE('m'), SIZE('n'), SIZE('t'), spare_copy(item, 0), LEADING('r'),
           item->in[1], item->out[0], LEADING('m'), WORK);
}

static void plan_gesvd(frit_linalg_problem *problem) {
    int mode = problem->options[0];
    require(problem,
            mode == 'N' || (frit_linalg_size(problem, 'u') == frit_linalg_size(problem, mode == 'A' ? 'm' : 'k') &&
                            frit_linalg_size(problem, 'v') == frit_linalg_size(problem, mode == 'A' ? 'n' : 'k')),
            "as many singular vectors as the mode computes");
    problem->real_work_count = INT64_C(7) * frit_linalg_size(problem, 'k');
}

static void gesvd(frit_linalg_item *item) {
    if (!refuse_non_finite(item, 'm', 0))
        LAPACK(OPTION(0), OPTION(0), SIZE('m'), SIZE('n'), item->out[0], LEADING('m'), item->out[1], item->out[2],
               LEADING('m'), item->out[3], LEADING('v'), WORK, item->real_work);
}

/* Here and for syevd, `work_count` is the least that LAPACK takes, so that its own sums are known not to overflow. */
static void plan_gesdd(frit_linalg_problem *problem) {
    plan_gesvd(problem);
    int64_t k = frit_linalg_size(problem, 'k');
    int64_t longer = frit_max(frit_linalg_size(problem, 'm'), frit_linalg_size(problem, 'n'));
    problem->integer_work_count = 8 * k;
    if (problem->options[0] != 'N' && problem->is_complex)
        problem->real_work_count = k * frit_max(5 * k + 7, 2 * longer + 2 * k + 1);
    else if (problem->options[0] != 'N')
        problem->work_count = 4 * k * k + 7 * k + longer;
}

static void gesdd(frit_linalg_item *item) {
    if (!refuse_non_finite(item, 'm', 0))
        LAPACK(OPTION(0), SIZE('m'), SIZE('n'), item->out[0], LEADING('m'), item->out[1], item->out[2], LEADING('m'),
               item->out[3], LEADING('v'), WORK, item->real_work, item->integer_work);
}

static void plan_syevd(frit_linalg_problem *problem) {
    int64_t n = frit_linalg_size(problem, 'n');
    problem->work_count = problem->real_work_count = 1 + 6 * n + (problem->options[0] == 'V' ? 2 * n * n : 0);
    problem->integer_work_count = 3 + 5 * n;
}

static void syevd(frit_linalg_item *item) {
    int real_count = (int)item->problem->real_work_count, integer_count = (int)item->problem->integer_work_count;
    if (!refuse_non_finite(item, 'n', *OPTION(1)))
        LAPACK(OPTION(0), OPTION(1), SIZE('n'), item->out[0], LEADING('n'), item->out[1], WORK, item->real_work,
               item->real_work ? &real_count : NULL, item->integer_work, &integer_count);
}

static void plan_geev(frit_linalg_problem *problem) {
    plan_column_work(problem);
    problem->spare_bytes = problem->in[0].bytes;
}

/* For a real matrix, LAPACK leaves two conjugate eigenvectors as a column of real parts and one of imaginary parts.
 * This makes them complex where they are. */
static void unpack_eigenvectors(const frit_linalg_item *item, char *vectors) {
    int64_t n = *SIZE('n');
    size_t bytes = (size_t)frit_dtypes[item->problem->dtype].bytes;
    const char *packed = memcpy(item->spare, vectors, (size_t)item->problem->in[0].bytes);
    for (int64_t j = 0; j < n; j++) {
        double part = bytes == sizeof(float) ? ((const float *)item->out[1])[j] : ((const double *)item->out[1])[j];
        bool leads = part > 0 && j + 1 < n, follows = part < 0 && j > 0;
        const char *real = packed + (size_t)((j - follows) * n) * bytes, *imaginary = real + (size_t)n * bytes;
        for (int64_t i = 0; i < n; i++, vectors += 2 * bytes, real += bytes, imaginary += bytes) {
            memcpy(vectors, real, bytes);
            if (leads || follows)
                memcpy(vectors + bytes, imaginary, bytes);
            else
                memset(vectors + bytes, 0, bytes);
            if (follows)
                vectors[2 * bytes - 1] ^= (char)0x80; /* The sign bit. */
        }
    }
}

static void geev(frit_linalg_item *item) {
    bool real = !item->problem->is_complex;
    void **vectors = &item->out[1 + real];
    if (refuse_non_finite(item, 'n', 0))
        return;
    LAPACK(OPTION(0), OPTION(1), SIZE('n'), spare_copy(item, 0), LEADING('n'), item->out[0], real ? item->out[1] : NULL,
           vectors[0], LEADING('n'), vectors[1], LEADING('n'), WORK, item->real_work);
    for (int side = 0; real && !is_query(item) && item->info == 0 && *SIZE('n') > 0 && side < 2; side++)
        if (*OPTION(side) == 'V')
            unpack_eigenvectors(item, vectors[side]);
}

/* Without sorting, LAPACK touches neither the function that selects nor its workspace. */
static void gees(frit_linalg_item *item) {
    bool real = !item->problem->is_complex;
    if (!refuse_non_finite(item, 'n', 0))
        LAPACK(OPTION(0), OPTION(1), item, SIZE('n'), item->out[0], LEADING('n'), item->out[3 + real], item->out[2],
               real ? item->out[3] : NULL, item->out[1], LEADING('n'), WORK, item->real_work, item->integer_work);
}

static void plan_gehrd(frit_linalg_problem *problem) {
    int n = frit_linalg_size(problem, 'n'), low = problem->options[0], high = problem->options[1];
    require(problem, low >= 1 && low <= frit_max(n, 1) && high >= frit_min(low, n) && high <= n,
            "low and high to be a range of rows, counting from 1");
}

static void gehrd(frit_linalg_item *item) {
    const int *options = item->problem->options;
    LAPACK(SIZE('n'), &options[0], &options[1], item->out[0], LEADING('n'), item->out[1], WORK);
}

/* OpenBLAS's zhemv reads one element past the reflectors' factors, so they are computed where there is room for it. */
static void plan_sytrd(frit_linalg_problem *problem) {
    problem->spare_bytes = problem->out[3].bytes + frit_dtypes[problem->dtype].bytes;
}

static void sytrd(frit_linalg_item *item) {
    LAPACK(OPTION(0), SIZE('n'), item->out[0], LEADING('n'), item->out[1], item->out[2], item->spare, WORK);
    if (!is_query(item))
        memcpy(item->out[3], item->spare, (size_t)item->problem->out[3].bytes);
}

static void plan_gtsv(frit_linalg_problem *problem) {
    problem->own_code = true;
    if (!problem->has_info)
        problem->spare_bytes = 3 * problem->in[0].bytes;
}

static void gtsv(frit_linalg_item *item) {
    frit_matrix_view b = matrix(item, item->out[3], 'n', 'r');
    item->info = (int)item->solver.kernels->solve_tridiagonal(item->out[0], item->out[1], item->out[2], b, false);
}

static void gtsv_perturbed(frit_linalg_item *item) {
    if (*SIZE('n') > 0)
        item->solver.kernels->solve_tridiagonal(spare_copy(item, 0), spare_copy(item, 1), spare_copy(item, 2),
                                                matrix(item, item->out[0], 'n', 'r'), true);
}

static const frit_linalg_handler handlers[] = {
    {"potrf", "potrf", "Tnn > Tnn0 I", "uplo=LU", plan_potrf, potrf},
    {"trsm", "trsm", "Trr Tmn > Tmn1", "side=LR uplo=LU trans_x=NTC diag=NU", plan_trsm, trsm},
    {"getrf", "getrf", "Tmn > Tmn0 Ik I", "", plan_getrf, getrf},
    {"geqrf", "geqrf", "Tmn > Tmn0 Tk", "", NULL, geqrf},
    {"geqp3", "geqp3", "Tmn In > Tmn0 In1 Tk", "", plan_column_work, geqp3},
    {"orgqr", "ungqr", "Tmn Tt > Tmn0", "", plan_orgqr, orgqr},
    {"ormqr", "unmqr", "Trc Tt Tmn > Tmn2", "left transpose", plan_ormqr, ormqr},
    {"gesvd", "gesvd", "Tmn > Tmn0 Rk Tmu Tvn I", "mode=ASN", plan_gesvd, gesvd},
    {"gesdd", "gesdd", "Tmn > Tmn0 Rk Tmu Tvn I", "mode=ASN", plan_gesdd, gesdd},
    {"syevd", "heevd", "Tnn > Tnn0 Rn I", "mode=NV uplo=LU", plan_syevd, syevd},
    {"geev", "geev", "Tnn > Tn ?Tn Cnn Cnn I", "compute_left=NV compute_right=NV", plan_geev, geev},
    {"gees", "gees", "Tnn > Tnn0 Tnn Tn ?Tn I I", "mode=NV sort=N", plan_column_work, gees},
    {"gehrd", "gehrd", "Tnn > Tnn0 Tp I", "low high", plan_gehrd, gehrd},
    {"sytrd", "hetrd", "Tnn > Tnn0 Rn Rp Tp I", "uplo=LU", plan_sytrd, sytrd},
    {"gtsv", "gtsv", "Tn Tn Tn Tnr > Tn0 Tn1 Tn2 Tnr3 I", "", plan_gtsv, gtsv},
};

static const frit_linalg_handler perturbed_handler = {"", "", "Tn Tn Tn Tnr > Tnr3", "", plan_gtsv, gtsv_perturbed};

/* Names are "lapack_", the type's letter, the routine, and "_ffi". */
const frit_linalg_handler *frit_find_linalg_handler(frit_str name, frit_dtype *dtype) {
    static const char prefix[] = "lapack_", letters[] = {'s', 'd', 'c', 'z'}, suffix[] = "_ffi";
    static const frit_dtype dtypes[] = {FRIT_F32, FRIT_F64, FRIT_C64, FRIT_C128};
    *dtype = FRIT_DTYPE_COUNT;
    if (frit_str_is(name, "tridiagonal_solve_perturbed_ffi"))
        return &perturbed_handler;
    size_t start = strlen(prefix) + 1, end = name.size - strlen(suffix);
    if (name.size < start + strlen(suffix) || !frit_str_starts_with(name, prefix) ||
        !frit_str_is((frit_str){name.data + end, strlen(suffix)}, suffix))
        return NULL;
    const char *letter = memchr(letters, name.data[start - 1], sizeof letters);
    for (size_t i = 0; letter && i < FRIT_COUNT(handlers); i++) {
        *dtype = dtypes[letter - letters];
        bool is_complex = frit_dtype_is(*dtype, FRIT_KIND_COMPLEX);
        if (frit_str_is((frit_str){name.data + start, end - start},
                        is_complex ? handlers[i].complex_name : handlers[i].real_name))
            return &handlers[i];
    }
    return NULL;
}
