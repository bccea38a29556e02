#include "matrices.h"

#include <math.h>
#include <stdlib.h>

static void swap(double complex *x, double complex *y) {
    double complex old = *x;
    *x = *y;
    *y = old;
}

static void take_adjoint(matrix a) {
    for (long long j = 0; j < a.rows; j++)
        for (long long i = 0; i <= j; i++) {
            double complex above = AT(a, i, j);
            AT(a, i, j) = conj(AT(a, j, i));
            AT(a, j, i) = conj(above);
        }
}

/* The manual does not say that a NaN is noticed, so it is not. */
int factor_cholesky(matrix a, bool is_upper) {
    int info = 0;
    if (is_upper)
        take_adjoint(a);
    for (int j = 0; j < a.rows && !info; j++) {
        info = creal(AT(a, j, j)) <= 0 ? j + 1 : 0;
        double root = sqrt(creal(AT(a, j, j)));
        for (int i = j; i < a.rows && !info; i++) {
            AT(a, i, j) = i == j ? root : AT(a, i, j) / root;
            for (int k = j + 1; k <= i; k++)
                AT(a, i, k) -= AT(a, i, j) * conj(AT(a, k, j));
        }
    }
    if (is_upper)
        take_adjoint(a);
    return info;
}

static double size_of(double complex x) {
    return fabs(creal(x)) + fabs(cimag(x));
}

int factor_lu(matrix a, int *pivots) {
    int info = 0;
    for (int j = 0; j < a.rows && j < a.columns; j++) {
        int best = j;
        for (int i = j; i < a.rows; i++)
            best = size_of(AT(a, i, j)) > size_of(AT(a, best, j)) ? i : best;
        pivots[j] = best + 1;
        for (int k = 0; k < a.columns; k++)
            swap(&AT(a, j, k), &AT(a, best, k));
        info = !info && AT(a, j, j) == 0 ? j + 1 : info;
        for (int i = j + 1; i < a.rows && AT(a, j, j) != 0; i++) {
            AT(a, i, j) /= AT(a, j, j);
            for (int k = j + 1; k < a.columns; k++)
                AT(a, i, k) -= AT(a, i, j) * AT(a, j, k);
        }
    }
    return info;
}

/* Multiplies the columns after j by 1 - factor v v*, where v is a 1 and then what is below the diagonal in column j. */
static void reflect(matrix a, long long j, double complex factor) {
    for (long long k = j + 1; k < a.columns; k++) {
        double complex sum = AT(a, j, k);
        for (long long i = j + 1; i < a.rows; i++)
            sum += conj(AT(a, i, j)) * AT(a, i, k);
        for (long long i = j; i < a.rows; i++)
            AT(a, i, k) -= factor * sum * (i == j ? 1 : AT(a, i, j));
    }
}

void factor_qr(matrix a, matrix factors) {
    for (long long j = 0; j < factors.rows; j++) {
        double complex first = AT(a, j, j);
        double rest = 0;
        for (long long i = j + 1; i < a.rows; i++)
            rest = hypot(rest, cabs(AT(a, i, j)));
        factors.at[j] = 0;
        if (rest == 0 && cimag(first) == 0)
            continue;
        double beta = -copysign(hypot(rest, cabs(first)), creal(first));
        for (long long i = j; i < a.rows; i++)
            AT(a, i, j) = i == j ? beta : AT(a, i, j) / (first - beta);
        factors.at[j] = (beta - first) / beta;
        reflect(a, j, conj(factors.at[j]));
    }
}

void multiply_reflectors(matrix a, matrix factors) {
    for (long long j = a.columns - 1; j >= 0; j--) {
        bool reflects = j < factors.rows;
        if (reflects)
            reflect(a, j, factors.at[j]);
        for (long long i = 0; i < a.rows; i++)
            AT(a, i, j) = (i == j) - (reflects && i >= j ? factors.at[j] * (i == j ? 1 : AT(a, i, j)) : 0);
    }
}

static void rotate_columns(matrix a, long long p, long long q, double c, double complex s) {
    for (long long i = 0; i < a.rows; i++) {
        double complex x = AT(a, i, p), y = AT(a, i, q);
        AT(a, i, p) = c * x - conj(s) * y;
        AT(a, i, q) = s * x + c * y;
    }
}

/* Jacobi's method. */
static void sweep(matrix h, matrix vectors) {
    for (long long q = 1; q < h.rows; q++)
        for (long long p = 0; p < q; p++) {
            double size = cabs(AT(h, p, q));
            if (size == 0)
                continue;
            double angle = atan(2 * size / creal(AT(h, q, q) - AT(h, p, p))) / 2;
            double complex s = sin(angle) * cexp(I * carg(AT(h, p, q)));
            s = cimag(AT(h, p, q)) == 0 ? creal(s) : s;
            rotate_columns(vectors, p, q, cos(angle), s);
            rotate_columns(h, p, q, cos(angle), s);
            take_adjoint(h);
            rotate_columns(h, p, q, cos(angle), s);
        }
}

bool diagonalize(matrix a, bool is_upper, matrix values) {
    enum { SWEEPS = 12 };
    long long n = a.rows;
    matrix h = {emulated_new((size_t)(n * n) * sizeof *h.at), n, n};
    bool is_finite = true;
    for (long long j = 0; j < n; j++)
        for (long long i = 0; i < n; i++) {
            AT(h, i, j) = i == j ? creal(AT(a, i, i)) : (i < j) == is_upper ? AT(a, i, j) : conj(AT(a, j, i));
            is_finite &= isfinite(size_of(AT(h, i, j))) != 0;
        }
    for (long long i = 0; i < n * n; i++)
        a.at[i] = i % n == i / n;
    for (int i = 0; i < SWEEPS; i++)
        sweep(h, a);
    for (long long j = 0; j < n; j++) {
        values.at[j] = creal(AT(h, j, j));
        for (long long k = j; k > 0 && creal(values.at[k]) < creal(values.at[k - 1]); k--) {
            swap(&values.at[k], &values.at[k - 1]);
            for (long long i = 0; i < n; i++)
                swap(&AT(a, i, k), &AT(a, i, k - 1));
        }
    }
    free(h.at);
    return is_finite;
}
