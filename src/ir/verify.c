#include "ir/verify.h"

#include "base/table.h"
#include "ir/shapes.h"

typedef struct verifier {
    frit_arena *arena;
    frit_table seen; /* A function that many nodes share is checked once. */
} verifier;

#define REQUIRE(condition, ...) ((condition) ? (void)0 : frit_fail_at(node, FRIT_INTERNAL, __VA_ARGS__))

static void verify_function(verifier *v, const frit_function *function);

static bool is_among_first(const frit_function *function, int count, const frit_node *node) {
    return node && node->id >= 0 && node->id < count && function->nodes[node->id] == node;
}

static void verify_place(const frit_function *function, int id) {
    const frit_node *node = function->nodes[id];
    REQUIRE(node->id == id, "node %d believes that it is node %d", id, node->id);
    REQUIRE((node->op == FRIT_OP_PARAMETER) == (id < function->parameter_count),
            "node %d is out of place: the first %d nodes, and no others, are parameters", id,
            function->parameter_count);
    REQUIRE(node->op != FRIT_OP_PARAMETER || node->attrs.position->index == id, "parameter %d has another index", id);
    for (int i = 0; i < node->operand_count; i++)
        REQUIRE(is_among_first(function, id, node->operands[i]),
                "operand %d of node %d is not an earlier node of the same function", i, id);
}

static void verify_types(frit_arena *arena, const frit_node *node) {
    frit_node inferred = *node;
    frit_infer_types(arena, &inferred);
    REQUIRE(frit_result_count(node) == frit_result_count(&inferred), "node %d has %d results, and should have %d",
            node->id, frit_result_count(node), frit_result_count(&inferred));
    for (int i = 0; i < frit_result_count(node); i++) {
        frit_type actual = frit_result_type(node, i), expected = frit_result_type(&inferred, i);
        REQUIRE(frit_type_equal(actual, expected), "node %d has the type %s, and should have %s", node->id,
                frit_type_name(arena, actual), frit_type_name(arena, expected));
    }
}

static bool is_same_function(const void *item, const void *key) {
    return item == key;
}

static void verify_regions(verifier *v, const frit_node *node) {
    for (int r = 0; r < node->region_count; r++) {
        const frit_function *region = node->regions[r];
        uint64_t hash = frit_hash_word(0, (uintptr_t)region);
        if (frit_table_find(&v->seen, hash, is_same_function, region))
            continue;
        frit_table_add(v->arena, &v->seen, hash, (void *)region);
        verify_function(v, region);
    }
}

static void verify_function(verifier *v, const frit_function *function) {
    if (function->parameter_count > function->node_count)
        frit_fail(FRIT_INTERNAL, "a function has more parameters than nodes");
    bool has_effects = false;
    for (int id = 0; id < function->node_count; id++) {
        const frit_node *node = function->nodes[id];
        verify_place(function, id);
        verify_regions(v, node);
        verify_types(v->arena, node);
        has_effects |= frit_has_effects(node);
    }
    if (has_effects != function->has_effects)
        frit_fail(FRIT_INTERNAL, "a function and its nodes disagree on whether it has effects");
    for (int i = 0; i < function->result_count; i++) {
        const frit_node *result = function->results[i];
        if (!is_among_first(function, function->node_count, result) || frit_has_trait(result, FRIT_TRAIT_MANY))
            frit_fail(FRIT_INTERNAL, "result %d of a function is not one of its values", i);
    }
}

void frit_verify(frit_arena *arena, const frit_function *function) {
    verifier v = {.arena = frit_arena_child(arena)};
    verify_function(&v, function);
    frit_arena_end(v.arena);
}
