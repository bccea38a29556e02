/* What the passes and the library call the parts of a matrix. */
#ifndef FRIT_OPS_TRIANGLES_H
#define FRIT_OPS_TRIANGLES_H

/* Either triangle has the diagonal. */
typedef enum frit_triangle { FRIT_WHOLE, FRIT_LOWER, FRIT_UPPER } frit_triangle;

#endif
