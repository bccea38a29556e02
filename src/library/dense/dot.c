/* A dot is a contraction as it stands: its axes are those of the product. */
#include "library/dense/banded.h"
#include "library/dense/contraction.h"
#include "library/dense/operands.h"
#include "library/dense/symmetric.h"
#include "library/linalg/matrix_vector.h"
#include "library/prepare.h"

frit_routine frit_prepare_staged_dot(frit_arena *arena, const frit_library_options *options,
                                     const frit_operation *operation, frit_stages *stages) {
    frit_product product;
    frit_describe_product(operation, &product);
    frit_routine special;
    if (frit_prepare_matrix_vector(arena, options, &product, stages, &special))
        return special;
    frit_contraction contraction = frit_contraction_of(arena, options, &product);
    const frit_dot_attrs *dot = operation->attrs.dot;
    if ((dot->is_symmetric && frit_prepare_symmetric(arena, options, &contraction, &special)) ||
        (dot->banded_operand && frit_prepare_banded(arena, options, &contraction, dot->banded_operand != 1, &special)))
        return special;
    int count = contraction.axis_count;
    contraction.c_bytes = frit_type_bytes(operation->result_types[0]);
    frit_contraction_plan plan =
        frit_plan_contraction(&contraction, FRIT_ARRAY(arena, frit_contraction_axis, count + FRIT_ROLE_COUNT));
    return frit_contraction_routine(arena, options, &plan, stages, 0);
}

frit_routine frit_prepare_dot(frit_arena *arena, const frit_library_options *options, const frit_operation *operation) {
    return frit_prepare_staged_dot(arena, options, operation, NULL);
}
