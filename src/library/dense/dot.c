/* A dot is a contraction as it stands: its axes are those of the product. */
#include "library/dense/contraction.h"
#include "library/dense/operands.h"
#include "library/prepare.h"

frit_routine frit_prepare_staged_dot(frit_arena *arena, const frit_library_options *options,
                                     const frit_operation *operation, frit_stages *stages) {
    frit_product product;
    frit_describe_product(operation, &product);
    frit_dense_operands operands = frit_prepare_operands(options, &product);
    const frit_dense_kernels *kernels = operands.kernels;
    int count = 0;
    for (int role = 0; role < FRIT_ROLE_COUNT; role++)
        count += product.axes[role].count;
    frit_contraction contraction = {kernels,
                                    FRIT_ARRAY(arena, frit_contraction_axis, count),
                                    .c_bytes = frit_product_elements(&product, FRIT_C) * kernels->element_bytes,
                                    {operands.member_steps[FRIT_A], operands.member_steps[FRIT_B]}};
    for (frit_role role = 0; role < FRIT_ROLE_COUNT; role++) {
        for (int i = 0; i < product.axes[role].count; i++) {
            frit_contraction_axis *axis = &contraction.axes[contraction.axis_count++];
            *axis = (frit_contraction_axis){role, .size = product.axes[role].at[i].size};
            for (int array = 0; array < FRIT_ARRAYS; array++)
                axis->stride[array] = product.axes[role].at[i].stride[array];
        }
    }
    frit_contraction_plan plan =
        frit_plan_contraction(&contraction, FRIT_ARRAY(arena, frit_contraction_axis, count + FRIT_ROLE_COUNT));
    return frit_contraction_routine(arena, options, &plan, stages, 0);
}

frit_routine frit_prepare_dot(frit_arena *arena, const frit_library_options *options, const frit_operation *operation) {
    return frit_prepare_staged_dot(arena, options, operation, NULL);
}
