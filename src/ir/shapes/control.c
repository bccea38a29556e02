/* Shape rules of plumbing, control flow and custom calls. */
#include "ir/shapes/rules.h"

void frit_shape_result(frit_arena *arena, frit_node *node) {
    (void)arena;
    const frit_node *many = node->operands[0];
    frit_expect_range(node, "an index", node->attrs.position->index, 0, many->result_count - 1);
    node->type = many->result_types[node->attrs.position->index];
}

void frit_shape_after_all(frit_arena *arena, frit_node *node) {
    node->type = (frit_type){.dtype = FRIT_TOKEN};
    for (int i = 1; i < node->operand_count; i++)
        frit_expect_type(arena, node, "every operand", frit_operand_type(node, i), node->type);
}

static void give_types_of(frit_arena *arena, frit_node *node, const frit_node *const *values, int count) {
    frit_type *results = frit_new_results(arena, node, count);
    for (int i = 0; i < count; i++)
        results[i] = values[i]->type;
}

void frit_shape_barrier(frit_arena *arena, frit_node *node) {
    give_types_of(arena, node, node->operands, node->operand_count);
}

static void expect_values(frit_arena *arena, const frit_node *node, const char *what, const frit_node *const *actual,
                          int actual_count, const frit_node *const *expected, int count) {
    EXPECT(actual_count == count, "expected %d %ss, but got %d", count, what, actual_count);
    for (int i = 0; i < count; i++)
        EXPECT(frit_type_equal(actual[i]->type, expected[i]->type), "expected %s %d to be %s, but got %s", what, i,
               TYPE_NAME(expected[i]->type), TYPE_NAME(actual[i]->type));
}

/* Every region takes the operands from `first` on. */
static void expect_arguments(frit_arena *arena, const frit_node *node, int first) {
    for (int r = 0; r < node->region_count; r++)
        expect_values(arena, node, "argument", first ? node->operands + first : node->operands,
                      node->operand_count - first, node->regions[r]->nodes, node->regions[r]->parameter_count);
}

void frit_shape_loop(frit_arena *arena, frit_node *node) {
    const frit_function *condition = node->regions[0], *body = node->regions[1];
    expect_arguments(arena, node, 0);
    EXPECT(condition->result_count == 1, "expected a condition with 1 result, but got %d", condition->result_count);
    frit_expect_type(arena, node, "the condition", condition->results[0]->type, (frit_type){.dtype = FRIT_BOOL});
    expect_values(arena, node, "body result", body->results, body->result_count, node->operands, node->operand_count);
    frit_shape_barrier(arena, node);
}

void frit_shape_branch(frit_arena *arena, frit_node *node) {
    frit_expect_operands(node, 1);
    frit_expect_type(arena, node, "the index", frit_operand_type(node, 0), (frit_type){.dtype = FRIT_I32});
    EXPECT(node->region_count > 0, "expected at least one branch");
    expect_arguments(arena, node, 1);
    const frit_function *first = node->regions[0];
    for (int r = 1; r < node->region_count; r++)
        expect_values(arena, node, "branch result", node->regions[r]->results, node->regions[r]->result_count,
                      first->results, first->result_count);
    give_types_of(arena, node, first->results, first->result_count);
}

void frit_shape_call(frit_arena *arena, frit_node *node) {
    expect_arguments(arena, node, 0);
    give_types_of(arena, node, node->regions[0]->results, node->regions[0]->result_count);
}

static void expect_layouts(frit_arena *arena, const frit_node *node) {
    frit_ints rest = node->attrs.custom_call->layouts;
    for (int i = 0; i < node->operand_count + node->result_count; i++) {
        frit_type type =
            i < node->operand_count ? frit_operand_type(node, i) : node->result_types[i - node->operand_count];
        int rank = type.shape.count;
        EXPECT(rank <= rest.count, "expected a layout for every operand and result, but %s has none", TYPE_NAME(type));
        frit_expect_dimensions(arena, node, "a layout", (frit_ints){rest.at, rank}, rank, 0);
        rest = (frit_ints){rest.at + rank, rest.count - rank};
    }
    EXPECT(rest.count == 0, "the layouts name %d more dimensions than the operands and results have", rest.count);
}

static void expect_aliases(frit_arena *arena, const frit_node *node) {
    frit_ints aliases = node->attrs.custom_call->aliases;
    EXPECT(aliases.count % 2 == 0, "expected aliases in pairs, but got %s", INTS_NAME(aliases));
    for (int i = 0; i < aliases.count; i += 2) {
        frit_expect_range(node, "an aliased result", aliases.at[i], 0, node->result_count - 1);
        frit_expect_range(node, "an aliased operand", aliases.at[i + 1], 0, node->operand_count - 1);
        frit_type result = node->result_types[aliases.at[i]], operand = frit_operand_type(node, (int)aliases.at[i + 1]);
        EXPECT(frit_type_bytes(result) == frit_type_bytes(operand), "a result of %s cannot take the memory of %s",
               TYPE_NAME(result), TYPE_NAME(operand));
        for (int k = 0; k < i; k += 2)
            EXPECT(aliases.at[k] != aliases.at[i] && aliases.at[k + 1] != aliases.at[i + 1],
                   "expected each result and operand in one alias at most, but got the pairs %s", INTS_NAME(aliases));
    }
}

void frit_shape_custom_call(frit_arena *arena, frit_node *node) {
    const frit_type *declared = node->result_types;
    frit_type *results = frit_new_results(arena, node, node->result_count);
    for (int i = 0; i < node->result_count; i++)
        results[i] = frit_new_type(arena, node, declared[i].dtype, declared[i].shape);
    if (node->attrs.custom_call->layouts.count)
        expect_layouts(arena, node);
    expect_aliases(arena, node);
}
