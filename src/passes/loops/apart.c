/* It follows the versions of the carry through the body, and through its loops and cases. Every access must be a window
 * whose start in one dimension is `slope * counter + offset`, with one slope for all, and together they may span no
 * more than that slope:
 *
 *     for i: for j: x[2*i + 1, j] = f(x[2*i, j - 1])       the trips of i keep apart, in bands of 2 rows */
#include "passes/loops/apart.h"

#include "ir/indexing.h"
#include "ir/library_operation.h"
#include "ir/updates.h"
#include "passes/carries.h"
#include "passes/simplify.h"

enum { MAX_DEPTH = 12 }; /* Of an index expression. */

/* An integer or a bool, as a function of the counter. It fits an i32 in every trip. */
typedef struct line {
    bool is_known;
    int64_t slope, offset;
} line;

/* What the accesses so far cover in one dimension. */
typedef struct band {
    int64_t slope, low, high;
    bool is_begun, is_broken;
} band;

typedef struct analysis {
    frit_arena *arena;
    int64_t first, last; /* Of the counter. */
    band bands[FRIT_MAX_RANK];
    int budget; /* Of nodes to evaluate, for one access. */
} analysis;

static int64_t least_of(const analysis *a, line x) {
    return x.slope * (x.slope < 0 ? a->last : a->first) + x.offset;
}

static int64_t most_of(const analysis *a, line x) {
    return x.slope * (x.slope < 0 ? a->first : a->last) + x.offset;
}

static line sum_of(line x, int sign, line y) {
    return (line){x.is_known && y.is_known, x.slope + sign * y.slope, x.offset + sign * y.offset};
}

/* Whether x < y, if that is the same in every trip. */
static line is_less(const analysis *a, line x, line y) {
    line gap = sum_of(x, -1, y);
    return (line){gap.is_known && (most_of(a, gap) < 0 || least_of(a, gap) >= 0), 0, most_of(a, gap) < 0};
}

static line chosen(line condition, line x, line y) {
    return !condition.is_known || condition.slope ? (line){0} : condition.offset ? x : y;
}

static line apply(const analysis *a, const frit_node *node, const line *x) {
    switch (node->op) {
    case FRIT_OP_CONVERT: return node->type.dtype == FRIT_BOOL ? (line){0} : x[0];
    case FRIT_OP_ADD: return sum_of(x[0], 1, x[1]);
    case FRIT_OP_SUBTRACT: return sum_of(x[0], -1, x[1]);
    case FRIT_OP_MULTIPLY:
        return (line){x[0].is_known && x[1].is_known && !(x[0].slope && x[1].slope),
                      x[0].slope * x[1].offset + x[1].slope * x[0].offset, x[0].offset * x[1].offset};
    case FRIT_OP_SELECT: return chosen(x[0], x[1], x[2]);
    case FRIT_OP_MINIMUM: return chosen(is_less(a, x[1], x[0]), x[1], x[0]);
    case FRIT_OP_MAXIMUM: return chosen(is_less(a, x[0], x[1]), x[1], x[0]);
    case FRIT_OP_CLAMP: {
        line raised = chosen(is_less(a, x[1], x[0]), x[0], x[1]);
        return chosen(is_less(a, x[2], raised), x[2], raised);
    }
    case FRIT_OP_COMPARE:
        return node->attrs.compare->comparison_direction == FRIT_LT ? is_less(a, x[0], x[1]) : (line){0};
    default: return (line){0};
    }
}

static bool fits(int64_t value) {
    return value >= INT32_MIN && value <= INT32_MAX;
}

/* One element of an array of rank 0 or 1, but for dimensions of size 1. */
static line line_of(analysis *a, const line *parameters, const frit_node *node, int64_t element, int depth) {
    frit_dtype dtype = node->type.dtype;
    if (depth == MAX_DEPTH || --a->budget < 0 ||
        (dtype != FRIT_I32 && dtype != FRIT_I64 && (dtype != FRIT_BOOL || node->op != FRIT_OP_COMPARE)))
        return (line){0};
    line found = {0}, operands[3] = {0};
    if (frit_constant_index(node, &found.offset)) {
        found.is_known = true;
    } else if (node->op == FRIT_OP_PARAMETER) {
        found = parameters[node->id];
    } else if (frit_is_reshape(node)) {
        found = line_of(a, parameters, node->operands[0], element, depth + 1);
    } else if (node->op == FRIT_OP_CONCATENATE && frit_type_elements(node->type) == node->operand_count) {
        found = line_of(a, parameters, node->operands[element], 0, depth + 1);
    } else if (frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE)) {
        for (int k = 0; k < node->operand_count; k++)
            operands[k] = line_of(a, parameters, node->operands[k], element, depth + 1);
        found = apply(a, node, operands);
    }
    bool is_exact = fits(found.slope) && fits(found.offset) && fits(least_of(a, found)) && fits(most_of(a, found));
    return found.is_known && is_exact ? found : (line){0};
}

static line evaluate(analysis *a, const line *parameters, const frit_node *node, int64_t element) {
    a->budget = MAX_DEPTH * MAX_DEPTH;
    return line_of(a, parameters, node, element, 0);
}

static void note_window(analysis *a, frit_ints whole, frit_ints sizes, const line *starts) {
    for (int d = 0; d < whole.count; d++) {
        band *b = &a->bands[d];
        line start = starts[d];
        if (!b->is_begun)
            *b = (band){start.slope, start.offset, start.offset, .is_begun = true};
        b->low = frit_min(b->low, start.offset);
        b->high = frit_max(b->high, start.offset + sizes.at[d]);
        b->is_broken |= !start.is_known || start.slope != b->slope || least_of(a, start) < 0 ||
                        most_of(a, start) + sizes.at[d] > whole.at[d];
    }
}

/* Returns false unless the op reads or writes a single window of its first operand. */
static bool note_access(analysis *a, const line *parameters, const frit_node *op) {
    frit_ints whole = op->operands[0]->type.shape;
    line starts[FRIT_MAX_RANK] = {0};
    if (op->op == FRIT_OP_DYNAMIC_SLICE || op->op == FRIT_OP_DYNAMIC_UPDATE_SLICE) {
        for (int d = 0; d < whole.count; d++)
            starts[d] = evaluate(a, parameters, op->operands[op->operand_count - whole.count + d], 0);
        note_window(a, whole, (op->op == FRIT_OP_DYNAMIC_SLICE ? op : op->operands[1])->type.shape, starts);
        return true;
    }
    if (op->op != FRIT_OP_GATHER && (op->op != FRIT_OP_SCATTER || op->result_count > 1))
        return false;
    frit_indexing x = frit_indexing_of(op);
    if (frit_type_elements(x.indices) != x.index_map.count)
        return false;
    frit_dims sizes = frit_dims_filled(whole.count, 1), spanned = frit_operand_window_dims(&x);
    for (int i = 0; i < spanned.count; i++)
        sizes.at[spanned.at[i]] =
            (op->op == FRIT_OP_GATHER ? op : frit_updates_of(op))->type.shape.at[x.window_dims.at[i]];
    for (int i = 0; i < x.index_map.count; i++)
        starts[x.index_map.at[i]] = evaluate(a, parameters, op->operands[1], i);
    note_window(a, whole, FRIT_VIEW(sizes), starts);
    return true;
}

/* Returns which of the function's results are versions of the array; or NULL, if anything else is done with one. */
static const bool *follow(analysis *a, const frit_function *function, const line *parameters, const bool *passed);

static const bool *follow_control(analysis *a, const line *parameters, const frit_node *op, const bool *is_version) {
    int skipped = op->op == FRIT_OP_CASE, count = op->operand_count - skipped;
    line *lines = FRIT_ARRAY(a->arena, line, count);
    bool *passed = FRIT_ARRAY(a->arena, bool, count);
    for (int k = 0; k < count; k++) {
        const frit_node *operand = op->operands[k + skipped];
        passed[k] = is_version[operand->id];
        if (frit_type_elements(operand->type) == 1 && (skipped || frit_is_invariant(op, k)))
            lines[k] = evaluate(a, parameters, operand, 0);
    }
    /* All the ways out must agree: a loop's with no trip and with some, and a case's branches. */
    const bool *agreed = skipped ? NULL : passed;
    for (int r = 0; r < op->region_count; r++) {
        const bool *results = follow(a, op->regions[r], lines, passed);
        bool is_condition = !skipped && r == 0;
        if (!results || (!is_condition && agreed && memcmp(agreed, results, (size_t)op->result_count) != 0))
            return NULL;
        agreed = is_condition ? agreed : results;
    }
    return agreed;
}

static const bool *follow(analysis *a, const frit_function *function, const line *parameters, const bool *passed) {
    bool *is_version = FRIT_ARRAY(a->arena, bool, function->node_count);
    const bool **controls = FRIT_ARRAY(a->arena, const bool *, function->node_count);
    memcpy(is_version, passed, (size_t)function->parameter_count);
    for (int i = function->parameter_count; i < function->node_count; i++) {
        const frit_node *op = function->nodes[i];
        int versions = 0;
        for (int k = 0; k < op->operand_count; k++)
            versions += is_version[op->operands[k]->id];
        if (!versions)
            continue;
        if (op->op == FRIT_OP_RESULT) {
            const bool *results = controls[op->operands[0]->id];
            is_version[i] = !results || results[op->attrs.position->index];
        } else if (op->op == FRIT_OP_WHILE || op->op == FRIT_OP_CASE) {
            if (!(controls[i] = follow_control(a, parameters, op, is_version)))
                return NULL;
            is_version[i] = true;
        } else if (versions == 1 && is_version[op->operands[0]->id] && note_access(a, parameters, op)) {
            is_version[i] = frit_has_trait(op, FRIT_TRAIT_UPDATES);
        } else {
            return NULL;
        }
    }
    bool *results = FRIT_ARRAY(a->arena, bool, function->result_count);
    for (int i = 0; i < function->result_count; i++)
        results[i] = is_version[function->results[i]->id];
    return results;
}

bool frit_trips_keep_apart(frit_arena *arena, const frit_counted_loop *counting, int carry) {
    const frit_node *loop = counting->loop;
    const frit_function *body = loop->regions[1];
    if (!counting->trips || frit_root_of_chain(body->results[carry]) != body->nodes[carry])
        return false;
    analysis a = {.arena = arena, .first = counting->first, .last = counting->first + counting->trips - 1};
    line *parameters = FRIT_ARRAY(arena, line, loop->operand_count);
    bool *passed = FRIT_ARRAY(arena, bool, loop->operand_count);
    parameters[counting->counter] = (line){true, 1, 0};
    passed[carry] = true;
    const bool *results = follow(&a, body, parameters, passed);
    if (!results || memcmp(results, passed, (size_t)loop->operand_count) != 0)
        return false;
    for (const band *b = a.bands; b < a.bands + loop->operands[carry]->type.shape.count; b++)
        if (b->is_begun && !b->is_broken && b->high - b->low <= frit_max(b->slope, -b->slope))
            return true;
    return false;
}

bool frit_passes_nothing_on(frit_arena *arena, const frit_counted_loop *counting, int carry) {
    return carry == counting->counter || frit_is_invariant(counting->loop, carry) ||
           frit_trips_keep_apart(arena, counting, carry) ||
           frit_coverage_of(arena, counting, carry) != FRIT_COVERS_UNKNOWN;
}

bool frit_has_independent_trips(frit_arena *arena, const frit_counted_loop *counting) {
    for (int k = 0; counting->trips > 1 && k < counting->loop->operand_count; k++)
        if (!frit_passes_nothing_on(arena, counting, k))
            return false;
    return counting->trips > 1;
}

bool frit_calls_out(const frit_node *node) {
    return node->op == FRIT_OP_CUSTOM_CALL && !frit_is_unset(node) && !frit_calls_linear_algebra(node);
}
