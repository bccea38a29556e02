/* What the stand-ins for FFTs and factorizations share. They compute on copies, in complex double precision. */
#ifndef FRIT_TESTS_GPU_EMULATOR_MATRICES_H
#define FRIT_TESTS_GPU_EMULATOR_MATRICES_H

#include "backends/gpu/cuda/numerics_api.h"
#include "emulator.h"

#include <complex.h>

/* Column-major, on a card. Its type is one of BLAS's letters: S, D, C and Z. */
typedef struct stored_matrix {
    char type;
    const void *address;
    long long rows, columns, leading;
} stored_matrix;

typedef struct matrix {
    double complex *at; /* Column-major. NULL if the card has faulted. */
    long long rows, columns;
} matrix;

#define AT(a, i, j) (a).at[(i) + (j) * (a).rows]

size_t element_bytes(char type);
double complex element_at(char type, const void *elements, long long place);
size_t stored_bytes(stored_matrix stored);
matrix load_matrix(emulated_card *card, stored_matrix stored);
/* It frees the copy. */
void store_matrix(emulated_card *card, stored_matrix stored, matrix a);
/* An entry in a table of addresses that a kernel has written. */
const void *table_entry(emulated_card *card, const void *table, int index);
/* Fills a workspace with garbage. */
void use_workspace(emulated_card *card, void *address, size_t bytes);

/* decompositions.c, as LAPACK's manual defines them. Those that return a number give `info`. */
int factor_cholesky(matrix a, bool is_upper);
int factor_lu(matrix a, int *pivots);
void factor_qr(matrix a, matrix factors);
void multiply_reflectors(matrix a, matrix factors);
/* Returns false if the matrix is not finite. */
bool diagonalize(matrix a, bool is_upper, matrix values);

#endif
