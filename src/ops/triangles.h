/* The attributes of `frit.triangular_product`. */
#ifndef FRIT_OPS_TRIANGLES_H
#define FRIT_OPS_TRIANGLES_H

/* A part of a matrix. Either triangle has the diagonal. */
typedef enum frit_triangle { FRIT_WHOLE, FRIT_LOWER, FRIT_UPPER } frit_triangle;

#endif
