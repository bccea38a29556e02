#include "plan/slices.h"

#include "ops/scalar.h"
#include "plan/nest.h"

/* A smaller share of a computed array is copied, so that the rest need not stay in memory. */
enum { LEAST_SHARE = 4 };

static bool is_contiguous(const frit_node *slice) {
    frit_ints shape = slice->type.shape, whole = slice->operands[0]->type.shape;
    bool has_rows = false;
    for (int d = 0; d < shape.count; d++) {
        if (has_rows && shape.at[d] != whole.at[d])
            return false;
        has_rows |= shape.at[d] > 1;
        if (slice->op == FRIT_OP_SLICE && shape.at[d] > 1 && slice->attrs.slice->strides.at[d] != 1)
            return false;
    }
    return true;
}

/* A handler may count on its arrays being aligned. */
const frit_node *frit_slice_in_place(const frit_node *op, int operand) {
    const frit_node *slice = frit_under_reshapes(op->operands[operand]);
    if (!frit_has_trait(op, FRIT_TRAIT_LIBRARY) || op->op == FRIT_OP_CUSTOM_CALL ||
        (slice->op != FRIT_OP_SLICE && slice->op != FRIT_OP_DYNAMIC_SLICE) || !frit_type_bytes(slice->type) ||
        !is_contiguous(slice))
        return NULL;
    const frit_node *array = frit_under_reshapes(slice->operands[0]), *producer = frit_producer_of(array);
    bool is_lasting = array->op == FRIT_OP_PARAMETER || (array->op == FRIT_OP_CONSTANT && !frit_splat_of(array)) ||
                      frit_updates_in_place(producer) || (array != producer && frit_previous_version(array));
    bool is_stored = frit_has_trait(producer, FRIT_TRAIT_LIBRARY) || producer->op == FRIT_OP_WHILE;
    bool is_large = LEAST_SHARE * frit_type_elements(slice->type) >= frit_type_elements(array->type);
    return is_lasting || (is_stored && is_large) ? slice : NULL;
}

void frit_list_shifts(frit_arena *arena, const frit_node *slice, int operand, frit_shift_list *shifts,
                      frit_node_list *inputs) {
    frit_ints whole = slice->operands[0]->type.shape;
    frit_dims strides = frit_dims_strides(whole);
    for (int d = 0; d < whole.count; d++) {
        frit_image_shift shift = {operand, strides.at[d] * frit_dtypes[slice->type.dtype].bytes,
                                  whole.at[d] - slice->type.shape.at[d], -1, FRIT_I64};
        const frit_node *start = slice->op == FRIT_OP_DYNAMIC_SLICE ? slice->operands[1 + d] : NULL;
        if (!start) {
            shift.limit = slice->attrs.slice->start_indices.at[d];
        } else if (frit_splat_of(start)) {
            shift.limit = frit_clamp_start(start->type.dtype, frit_splat_of(start), shift.limit);
        } else if (shift.limit) {
            shift.start = inputs->count;
            shift.dtype = start->type.dtype;
            FRIT_PUSH(arena, *inputs, start);
        }
        if (shift.limit)
            FRIT_PUSH(arena, *shifts, shift);
    }
}
