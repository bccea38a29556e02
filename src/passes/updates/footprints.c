#include "passes/updates/footprints.h"

#include "passes/counted_loops.h"

enum { MAX_TRIPS = 8, MAX_PARTS = 96, MIN_PARTS_OF_ARRAY = 8 };

bool frit_reads_part(const frit_node *op) {
    return (op->op == FRIT_OP_SLICE || op->op == FRIT_OP_DYNAMIC_SLICE || op->op == FRIT_OP_GATHER) &&
           frit_type_elements(op->type) <= frit_type_elements(op->operands[0]->type) / MIN_PARTS_OF_ARRAY;
}

bool frit_runs_few_times(frit_arena *scratch, const frit_node *control) {
    int64_t trips = control->op == FRIT_OP_WHILE ? frit_count_trips(scratch, control).trips : 1;
    return trips && trips <= MAX_TRIPS;
}

void frit_compute_ahead(const frit_footprint *f, const frit_function *function, int first, const bool *withheld,
                        const frit_node **known) {
    for (int i = first; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        bool is_known = frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE | FRIT_TRAIT_VIEW) ||
                        node->op == FRIT_OP_CONSTANT || node->op == FRIT_OP_IOTA || node->op == FRIT_OP_REDUCE ||
                        node->op == FRIT_OP_RESULT;
        for (int k = 0; is_known && k < node->operand_count; k++)
            is_known = known[node->operands[k]->id] != NULL;
        if (!is_known || (withheld && withheld[i]))
            continue;
        const frit_node **operands = FRIT_ARRAY(f->scratch, const frit_node *, node->operand_count);
        for (int k = 0; k < node->operand_count; k++)
            operands[k] = known[node->operands[k]->id];
        known[i] = frit_build_like(f->b, node, operands);
    }
}

/* The numbers are what the op would read from an iota. */
int64_t frit_add_place(frit_footprint *f, const frit_node *op, const frit_node *const *known) {
    frit_builder *b = f->b;
    frit_node place = *op;
    const frit_node **operands = FRIT_COPY(f->scratch, const frit_node *, op->operands, op->operand_count);
    bool is_update = frit_has_trait(op, FRIT_TRAIT_UPDATES);
    int values = !is_update ? 0 : op->op == FRIT_OP_SCATTER ? 2 : 1;
    for (int k = 1; k < op->operand_count; k++)
        if (k != values && !(operands[k] = known[operands[k]->id]))
            return -1;
    frit_type array = op->operands[0]->type;
    const frit_node *numbers = frit_build_iota(b, (frit_type){FRIT_I32, FRIT_INTS(frit_type_elements(array))}, 0);
    operands[0] = frit_build_reshape(b, numbers, array.shape);
    place.operands = operands;
    numbers = is_update ? frit_read_updated(b, &place, operands[0]) : frit_build_like(b, op, operands);
    numbers = frit_build_reshape(b, numbers, FRIT_INTS(frit_type_elements(numbers->type)));
    int64_t start = 0;
    for (int i = 0; i < f->parts.count; start += frit_type_elements(f->parts.at[i++]->type))
        if (f->parts.at[i] == numbers)
            return start;
    FRIT_PUSH(f->scratch, f->parts, numbers);
    f->elements += frit_type_elements(numbers->type);
    return f->parts.count <= MAX_PARTS ? start : -1;
}

/* The result of a loop or a case that is a version of this operand, or -1. */
static int result_made_of(const frit_node *control, int operand) {
    if (control->op == FRIT_OP_WHILE)
        return frit_updated_operand(control, operand);
    for (int i = 0; i < control->result_count; i++)
        if (frit_updated_operand(control, i) == operand)
            return i;
    return -1;
}

static bool add_use(frit_footprint *f, const frit_node *op, int operand, const frit_node *const *known) {
    if (op->op == FRIT_OP_WHILE || op->op == FRIT_OP_CASE)
        return result_made_of(op, operand) >= 0 && frit_add_places_within(f, op, result_made_of(op, operand), known);
    bool takes_place = frit_reads_part(op) || (frit_has_trait(op, FRIT_TRAIT_UPDATES) && frit_result_count(op) == 1);
    return frit_is_reshape(op) || (takes_place && !operand && frit_add_place(f, op, known) >= 0);
}

/* `known` has the region's parameters so far. */
static bool add_region(frit_footprint *f, const frit_function *region, int parameter, int result,
                       const frit_node **known) {
    bool *is_version = FRIT_ARRAY(f->scratch, bool, region->node_count);
    is_version[parameter] = true;
    known[parameter] = NULL;
    frit_compute_ahead(f, region, region->parameter_count, NULL, known);
    for (int i = region->parameter_count; i < region->node_count; i++) {
        const frit_node *node = region->nodes[i], *previous = frit_previous_version(node);
        is_version[i] = previous && is_version[previous->id];
        for (int k = 0; k < node->operand_count; k++)
            if (is_version[node->operands[k]->id] && !add_use(f, node, k, known))
                return false;
    }
    for (int i = 0; i < region->result_count; i++)
        if (is_version[region->results[i]->id] != (i == result))
            return false;
    return true;
}

static const frit_node **begin_region(const frit_footprint *f, const frit_function *region,
                                      const frit_node *const *arguments, const frit_node *const *known) {
    const frit_node **inside = FRIT_ARRAY(f->scratch, const frit_node *, region->node_count);
    for (int k = 0; k < region->parameter_count; k++)
        inside[k] = known[arguments[k]->id];
    return inside;
}

/* A case may take any branch, and a loop is followed trip by trip. */
bool frit_add_places_within(frit_footprint *f, const frit_node *control, int result, const frit_node *const *known) {
    int operand = frit_updated_operand(control, result);
    if (!frit_runs_few_times(f->scratch, control))
        return false;
    if (control->op == FRIT_OP_CASE) {
        for (int r = 0; r < control->region_count; r++)
            if (!add_region(f, control->regions[r], operand - 1, result,
                            begin_region(f, control->regions[r], control->operands + 1, known)))
                return false;
        return true;
    }
    const frit_function *body = control->regions[1];
    const frit_node **carries = begin_region(f, body, control->operands, known);
    for (int64_t trips = frit_count_trips(f->scratch, control).trips; trips > 0; trips--) {
        if (!add_region(f, body, operand, result, carries))
            return false;
        carries = begin_region(f, body, body->results, carries);
    }
    return true;
}
