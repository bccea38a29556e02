#include "import/quantization.h"

#include <math.h>

enum { MAX_STORAGE_BITS = 32 };

bool frit_set_storage(frit_quantization *q, int64_t bits, bool is_signed) {
    if (bits < 2 || bits > MAX_STORAGE_BITS)
        return false;
    q->storage = frit_integer_dtype(is_signed ? FRIT_KIND_SIGNED : FRIT_KIND_UNSIGNED, (int)bits);
    q->min = is_signed ? -(INT64_C(1) << (bits - 1)) : 0;
    q->max = q->min + (INT64_C(1) << bits) - 1;
    return q->storage != FRIT_DTYPE_COUNT;
}

static const char *fault_of(const frit_quantization *q, const frit_mlir_type *expressed) {
    frit_quantization whole = {0};
    frit_set_storage(&whole, frit_dtypes[q->storage].bits, frit_dtype_is(q->storage, FRIT_KIND_SIGNED));
    if (expressed->kind != FRIT_MLIR_ARRAY || expressed->array.shape.count ||
        !frit_dtype_is(expressed->array.dtype, FRIT_KIND_FLOAT))
        return "that does not stand for floats";
    if (q->min < whole.min || q->min >= q->max || q->max > whole.max)
        return "whose range is empty, or does not fit its integers";
    if (q->axis < FRIT_PER_TENSOR || q->axis >= FRIT_MAX_RANK)
        return "whose dimension is out of range";
    for (int i = 0; i < q->zero_points.count; i++) {
        if (!(q->scales[i] > 0) || isinf(q->scales[i]))
            return "with a scale that is not positive and finite";
        if (q->zero_points.at[i] < whole.min || q->zero_points.at[i] > whole.max)
            return "with a zero point that does not fit its integers";
    }
    return NULL;
}

const frit_mlir_type *frit_mlir_quantized_type(frit_arena *arena, frit_quantization q,
                                               const frit_mlir_type *expressed) {
    const char *fault = fault_of(&q, expressed);
    if (fault)
        return frit_mlir_unsupported_type(arena, frit_format(arena, "a quantized type %s", fault));
    q.expressed = expressed->array.dtype;
    frit_mlir_type type = *frit_mlir_element_type(arena, q.storage);
    type.quantization = FRIT_COPY(arena, frit_quantization, &q, 1);
    return FRIT_COPY(arena, frit_mlir_type, &type, 1);
}

bool frit_quantization_equal(const frit_quantization *a, const frit_quantization *b) {
    if (a->storage != b->storage || a->expressed != b->expressed || a->min != b->min || a->max != b->max ||
        a->axis != b->axis || !frit_ints_equal(a->zero_points, b->zero_points))
        return false;
    for (int i = 0; i < a->zero_points.count; i++)
        if (a->scales[i] != b->scales[i])
            return false;
    return true;
}
