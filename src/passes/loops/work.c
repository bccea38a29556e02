#include "passes/loops/work.h"

#include "base/machine.h"
#include "ir/library_operation.h"
#include "ir/updates.h"
#include "passes/carries.h"
#include "passes/counted_loops.h"

#include <math.h>

enum {
    UNKNOWN_TRIPS = 32,
    LIBRARY_ELEMENT_CYCLES = 8, /* For each element that a sort, a transform or a small factorization takes. */
};

double frit_likely_trips(frit_arena *scratch, const frit_node *loop) {
    int64_t trips = frit_count_trips(scratch, loop).trips;
    return trips ? (double)trips : UNKNOWN_TRIPS;
}

/* Elements of 8 bytes count twice, and those of 16 four times. */
static double words_of(const frit_node *value) {
    return (double)frit_type_elements(value->type) * fmax(frit_dtypes[value->type.dtype].bytes / 4.0, 1);
}

static double estimate_library_op(const frit_costs *costs, const frit_node *op) {
    if (!op->operand_count || frit_is_unset(op))
        return 0;
    const frit_node *x = op->operands[0];
    if (op->op == FRIT_OP_DOT || op->op == FRIT_OP_CONVOLUTION) {
        frit_product product;
        frit_describe_product_node(op, &product);
        return costs->flop * frit_product_flops(&product) * fmax(frit_dtypes[x->type.dtype].bytes / 4.0, 1) +
               costs->load * (words_of(x) + words_of(op->operands[1]));
    }
    double side = x->type.shape.count > 1 ? (double)x->type.shape.at[x->type.shape.count - 1] : 1;
    return words_of(x) * (LIBRARY_ELEMENT_CYCLES + costs->flop * side);
}

double frit_estimate_op(frit_arena *scratch, const frit_node *op) {
    const frit_costs *costs = &frit_reference_machine.costs;
    double cycles = 0;
    switch (op->op) {
    case FRIT_OP_WHILE:
        return frit_likely_trips(scratch, op) *
               (frit_estimate_function(scratch, op->regions[0]) + frit_estimate_function(scratch, op->regions[1]));
    case FRIT_OP_CASE:
        for (int r = 0; r < op->region_count; r++)
            cycles = fmax(cycles, frit_estimate_function(scratch, op->regions[r]));
        return cycles;
    case FRIT_OP_REDUCE:
    case FRIT_OP_SCAN: return costs->load * words_of(op->operands[0]) + costs->horizontal_op;
    case FRIT_OP_GATHER: return costs->lane_access * (double)frit_type_elements(op->type);
    case FRIT_OP_SCATTER: return costs->lane_access * (double)frit_type_elements(frit_updates_of(op)->type);
    case FRIT_OP_DYNAMIC_UPDATE_SLICE: return costs->store * words_of(op->operands[1]);
    default: break;
    }
    if (frit_has_trait(op, FRIT_TRAIT_LIBRARY))
        return estimate_library_op(costs, op);
    if (!frit_has_trait(op, FRIT_TRAIT_ELEMENTWISE))
        return 0;
    /* However few its elements, an op takes one instruction. */
    double each = frit_has_trait(op, FRIT_TRAIT_COSTLY) ? costs->costly_op : costs->simple_op;
    return each * fmax(fmax(words_of(op), words_of(op->operands[0])), costs->instruction / costs->simple_op);
}

double frit_estimate_function(frit_arena *scratch, const frit_function *function) {
    double cycles = 0;
    for (int i = function->parameter_count; i < function->node_count; i++)
        cycles += frit_estimate_op(scratch, function->nodes[i]);
    return cycles;
}

double frit_estimate_longest_op(frit_arena *scratch, const frit_function *function) {
    double cycles = 0;
    for (int i = function->parameter_count; i < function->node_count; i++) {
        const frit_node *op = function->nodes[i];
        bool is_control = op->op == FRIT_OP_WHILE || op->op == FRIT_OP_CASE;
        for (int r = 0; is_control && r < op->region_count; r++)
            cycles = fmax(cycles, frit_estimate_longest_op(scratch, op->regions[r]));
        cycles = is_control ? cycles : fmax(cycles, frit_estimate_op(scratch, op));
    }
    return cycles;
}
