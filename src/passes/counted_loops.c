/* Finds where each trip writes by evaluating its index expressions for every value of the counter. So it does not
 * matter how the program spells them. */
#include "passes/counted_loops.h"

#include "passes/rewrite.h"
#include "passes/simplify.h"

enum {
    MAX_DEPTH = 6,       /* Of an index expression. */
    MAX_TILES = 1 << 16, /* Bounds the time that this takes. */
};

static bool is_index(const frit_node *node) {
    return !node->type.shape.count && (node->type.dtype == FRIT_I32 || node->type.dtype == FRIT_I64);
}

/* Whether a node of the condition or the body is a constant that fits an i32, or an invariant carry that holds one. */
static bool fixed_value(const frit_node *loop, const frit_node *node, int64_t *value) {
    bool is_passed = node->op == FRIT_OP_PARAMETER && frit_is_invariant(loop, node->id);
    return is_index(node) && frit_constant_index(is_passed ? loop->operands[node->id] : node, value) &&
           *value >= INT32_MIN && *value <= INT32_MAX;
}

frit_counted_loop frit_count_trips(frit_arena *arena, const frit_node *loop) {
    frit_counted_loop counting = {.loop = loop};
    const frit_function *condition = loop->regions[0], *body = loop->regions[1];
    const frit_node *test = condition->results[0];
    if (condition->has_effects || test->op != FRIT_OP_COMPARE || test->attrs.compare->comparison_direction != FRIT_LT ||
        test->operands[0]->op != FRIT_OP_PARAMETER)
        return counting;
    counting.counter = test->operands[0]->id;
    const frit_node *next = body->results[counting.counter], *start = loop->operands[counting.counter];
    int64_t end, step;
    if (next->op != FRIT_OP_ADD || next->operands[0] != body->nodes[counting.counter] ||
        !fixed_value(loop, next->operands[1], &step) || step != 1 || !fixed_value(loop, test->operands[1], &end) ||
        !frit_constant_index(start, &counting.first) || counting.first < INT32_MIN || counting.first >= end)
        return counting;
    counting.trips = end - counting.first;
    counting.uses = frit_count_uses(arena, body);
    return counting;
}

const frit_node *frit_build_counted_loop(frit_builder *b, frit_node_list starts, int64_t trips,
                                         const frit_function *body) {
    frit_builder condition = frit_builder_nested(b);
    const frit_node *counter = frit_build_parameter(&condition, starts.at[0]->type);
    for (int k = 1; k < starts.count; k++)
        frit_build_parameter(&condition, starts.at[k]->type);
    const frit_node *goes_on =
        frit_build_compare(&condition, FRIT_LT, counter, frit_build_bits(&condition, counter->type, (uint64_t)trips));
    const frit_function *regions[] = {frit_builder_end(&condition, (frit_str){0}, &goes_on, 1), body};
    return frit_build(b, (frit_node){.op = FRIT_OP_WHILE,
                                     .operands = starts.at,
                                     .operand_count = starts.count,
                                     .regions = regions,
                                     .region_count = 2});
}

/* Evaluates an index expression with the counter at `count`. Returns false if it is unknown, or could have
 * overflowed. */
static bool value_at(const frit_counted_loop *c, const frit_node *node, int64_t count, int depth, int64_t *value) {
    if (node->op == FRIT_OP_PARAMETER && node->id == c->counter) {
        *value = count;
        return true;
    }
    if (!node->operand_count)
        return fixed_value(c->loop, node, value);
    if (depth == MAX_DEPTH || !frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE) ||
        !(is_index(node) || node->op == FRIT_OP_COMPARE))
        return false;
    int64_t x[3] = {0};
    for (int k = 0; k < node->operand_count; k++)
        if (!value_at(c, node->operands[k], count, depth + 1, &x[k]))
            return false;
    switch (node->op) {
    case FRIT_OP_CONVERT: *value = x[0]; break;
    case FRIT_OP_ADD: *value = x[0] + x[1]; break;
    case FRIT_OP_SUBTRACT: *value = x[0] - x[1]; break;
    case FRIT_OP_MULTIPLY: *value = x[0] * x[1]; break;
    case FRIT_OP_DIVIDE: *value = x[1] ? x[0] / x[1] : INT64_MAX; break;
    case FRIT_OP_REMAINDER: *value = x[1] ? x[0] % x[1] : INT64_MAX; break;
    case FRIT_OP_SELECT: *value = x[0] ? x[1] : x[2]; break;
    case FRIT_OP_COMPARE:
        *value = node->attrs.compare->comparison_direction == FRIT_LT ? x[0] < x[1] : INT64_MAX;
        break;
    default: return false;
    }
    return *value >= INT32_MIN && *value <= INT32_MAX;
}

/* The array is a grid of tiles of the update's shape. Returns the number of the one that this trip writes, or -1. */
static int64_t tile_at(const frit_counted_loop *c, const frit_node *update, int64_t count) {
    int64_t tile = 0;
    for (int d = 0; d < update->type.shape.count; d++) {
        int64_t whole = update->type.shape.at[d], part = update->operands[1]->type.shape.at[d], start = 0;
        if (part < whole && !value_at(c, update->operands[2 + d], count, 0, &start))
            return -1;
        if (start < 0 || start > whole - part || start % part)
            return -1;
        tile = tile * (whole / part) + start / part;
    }
    return tile;
}

frit_coverage frit_coverage_of(frit_arena *arena, const frit_counted_loop *counting, int carry) {
    const frit_function *body = counting->loop->regions[1];
    const frit_node *update = body->results[carry];
    if (!counting->trips || update->op != FRIT_OP_DYNAMIC_UPDATE_SLICE || update->operands[0] != body->nodes[carry] ||
        counting->uses[carry] != 1 || counting->uses[update->id] != 1 || !frit_type_elements(update->operands[1]->type))
        return FRIT_COVERS_UNKNOWN;
    int64_t room = frit_type_elements(update->type) / frit_type_elements(update->operands[1]->type);
    if (room > MAX_TILES || counting->trips > room)
        return FRIT_COVERS_UNKNOWN;
    bool *taken = FRIT_ARRAY(arena, bool, room);
    for (int64_t trip = 0; trip < counting->trips; trip++) {
        int64_t tile = tile_at(counting, update, counting->first + trip);
        if (tile < 0 || taken[tile])
            return FRIT_COVERS_UNKNOWN;
        taken[tile] = true;
    }
    bool covers = counting->trips * frit_type_elements(update->operands[1]->type) == frit_type_elements(update->type);
    return covers ? FRIT_COVERS_ALL : FRIT_COVERS_SOME;
}
