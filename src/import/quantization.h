/* The parameters of a quantized element type. An array of that type holds integers, and each stands for the number
 * `(integer - zero point) * scale`. The graph IR sees only the integers. */
#ifndef FRIT_IMPORT_QUANTIZATION_H
#define FRIT_IMPORT_QUANTIZATION_H

#include "import/mlir.h"

enum { FRIT_PER_TENSOR = -1 };

typedef struct frit_quantization {
    frit_dtype storage, expressed;
    int64_t min, max; /* Of the integers. */
    int64_t axis;     /* Along which there is a scale and a zero point for each index; or FRIT_PER_TENSOR. */
    const double *scales;
    frit_ints zero_points;
} frit_quantization;

#define FRIT_UNKNOWN_STORAGE "a quantized type that is not stored as integers of 2, 4, 8, 16 or 32 bits"

/* The whole range of integers of this width. False if Frit has no such type. */
bool frit_set_storage(frit_quantization *q, int64_t bits, bool is_signed);
/* The element type, which keeps the lists. If the parameters break a rule, it is an unsupported type that says so. */
const frit_mlir_type *frit_mlir_quantized_type(frit_arena *arena, frit_quantization q, const frit_mlir_type *expressed);
bool frit_quantization_equal(const frit_quantization *a, const frit_quantization *b);

#endif
