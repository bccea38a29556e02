/* A sweep forward finds the invariant nodes. A sweep backward hoists each that the rest of the trip reads, if reading
 * it is better than computing it; otherwise it stays, and its operands are considered in turn. */
#include "passes/loops/invariants.h"

#include "base/machine.h"
#include "ir/library_operation.h"
#include "ir/updates.h"
#include "passes/counted_loops.h"
#include "passes/loops/work.h"

enum {
    MAX_GROWTH = 2,              /* A hoisted value is at most this much larger than what it is made from, */
    MAX_STORED_BYTES = 64 << 20, /* unless it would be stored in each trip anyway, and is no larger than this. */
    MIN_SIMPLE_OPS = 3,          /* So many simple ops take longer than a load, */
    MAX_CACHED_BYTES = 16 << 10, /* of an array that stays in the cache. */
};

/* What an invariant node is computed from. */
typedef struct origin {
    int64_t bytes;  /* Of the largest array that it is made from. */
    int simple_ops; /* On the way, up to MIN_SIMPLE_OPS. */
    bool is_costly; /* Making it again takes longer than reading it. */
} origin;

typedef struct finder {
    frit_builder *outer;
    frit_node_list *hoisted;
    double spare_cycles; /* For the work of branches, which might never have been taken. */
} finder;

static bool is_costly(const frit_node *node) {
    return frit_has_trait(node, FRIT_TRAIT_COSTLY | FRIT_TRAIT_LIBRARY | FRIT_TRAIT_MANY) || node->op == FRIT_OP_SCAN;
}

/* Whether it may run where the program would not have run it: it ends, and nobody can tell. */
static bool is_harmless(frit_arena *arena, const frit_node *node, bool is_sure_to_run) {
    if (frit_has_effects(node) ||
        (node->op == FRIT_OP_WHILE && !is_sure_to_run && !frit_count_trips(arena, node).trips))
        return false;
    for (int r = 0; (node->op == FRIT_OP_WHILE || node->op == FRIT_OP_CASE) && r < node->region_count; r++)
        for (int i = 0; i < node->regions[r]->node_count; i++)
            if (!is_harmless(arena, node->regions[r]->nodes[i], is_sure_to_run))
                return false;
    return node->op != FRIT_OP_CUSTOM_CALL || frit_calls_linear_algebra(node);
}

static origin origin_of(const frit_node *node, const origin *origins) {
    origin own = {node->operand_count || node->op == FRIT_OP_IOTA ? 0 : frit_type_bytes(node->type),
                  frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE), is_costly(node)};
    for (int k = 0; k < node->operand_count; k++) {
        origin from = origins[node->operands[k]->id];
        own = (origin){frit_max(own.bytes, from.bytes), (int)frit_min(own.simple_ops + from.simple_ops, MIN_SIMPLE_OPS),
                       own.is_costly || from.is_costly};
    }
    return own;
}

static bool is_always_stored(const frit_node *node) {
    const frit_node *op = frit_producer_of(node);
    return frit_has_trait(op, FRIT_TRAIT_LIBRARY) || op->op == FRIT_OP_SCATTER || op->op == FRIT_OP_SCAN ||
           op->op == FRIT_OP_WHILE || op->op == FRIT_OP_CASE;
}

/* How the rest of the trip reads an invariant node. */
typedef enum reading { UNREAD, READ, READ_REPEATEDLY, READ_BY_LIBRARY } reading;

/* An operand of the library is stored in any case, so it is worth hoisting even if it is cheap. */
static bool is_worth_hoisting(const frit_node *node, origin from, reading how) {
    if (!node->operand_count || frit_has_trait(node, FRIT_TRAIT_MANY) || frit_is_reshape(node) ||
        (node->op == FRIT_OP_BROADCAST && how != READ_BY_LIBRARY))
        return false;
    int64_t bytes = frit_type_bytes(node->type);
    if (bytes > MAX_GROWTH * from.bytes)
        return is_always_stored(node) && bytes <= MAX_STORED_BYTES;
    bool is_cached = bytes <= MAX_CACHED_BYTES && from.simple_ops >= (how == READ_REPEATEDLY ? 1 : MIN_SIMPLE_OPS);
    return from.is_costly || is_cached || how == READ_BY_LIBRARY;
}

static void choose_hoisted(const finder *f, const frit_hoisting *h, const origin *origins) {
    const frit_function *function = h->function;
    reading *readings = FRIT_ARRAY(f->outer->arena, reading, function->node_count);
    for (int i = 0; i < function->result_count; i++)
        readings[function->results[i]->id] = READ;
    for (int i = function->node_count - 1; i >= function->parameter_count; i--) {
        const frit_node *node = function->nodes[i];
        if (h->outside[i] && !readings[i])
            continue;
        if (h->outside[i] && is_worth_hoisting(node, origins[i], readings[i])) {
            FRIT_PUSH(f->outer->arena, *f->hoisted, h->outside[i]);
            h->places[i] = f->hoisted->count;
            continue;
        }
        reading how = frit_has_trait(node, FRIT_TRAIT_LIBRARY) ? READ_BY_LIBRARY
                      : frit_is_reshape(node) && h->outside[i] ? readings[i]
                      : node->op == FRIT_OP_BROADCAST          ? READ_REPEATEDLY
                                                               : READ;
        for (int k = 0; k < node->operand_count; k++)
            readings[node->operands[k]->id] = (reading)frit_max(readings[node->operands[k]->id], how);
    }
}

static frit_hoisting begin_region(frit_arena *arena, const frit_function *function) {
    return (frit_hoisting){.function = function,
                           .outside = FRIT_ARRAY(arena, const frit_node *, function->node_count),
                           .places = FRIT_ARRAY(arena, int, function->node_count),
                           .branches = FRIT_ARRAY(arena, frit_hoisting *, function->node_count)};
}

typedef enum certainty { RUNS, MAY_RUN, IS_BRANCH } certainty;

static void analyse_region(finder *f, frit_hoisting *h, origin *origins, certainty how_sure);

static frit_hoisting *analyse_branches(finder *f, const frit_hoisting *h, const frit_node *node) {
    frit_arena *arena = f->outer->arena;
    frit_hoisting *branches = FRIT_ARRAY(arena, frit_hoisting, node->region_count);
    for (int r = 0; r < node->region_count; r++) {
        branches[r] = begin_region(arena, node->regions[r]);
        for (int k = 1; k < node->operand_count; k++)
            branches[r].outside[k - 1] = h->outside[node->operands[k]->id];
        analyse_region(f, &branches[r], FRIT_ARRAY(arena, origin, node->regions[r]->node_count), IS_BRANCH);
    }
    return branches;
}

static const frit_node *copy_outside(finder *f, const frit_hoisting *h, const frit_node *node, certainty how_sure) {
    frit_arena *arena = f->outer->arena;
    for (int k = 0; k < node->operand_count; k++)
        if (!h->outside[node->operands[k]->id])
            return NULL;
    if (node->op == FRIT_OP_OPTIMIZATION_BARRIER || !is_harmless(arena, node, how_sure == RUNS))
        return NULL;
    double cycles = how_sure == IS_BRANCH ? frit_estimate_op(arena, node) : 0;
    if (cycles > f->spare_cycles)
        return NULL;
    f->spare_cycles -= cycles;
    const frit_node **operands = FRIT_ARRAY(arena, const frit_node *, node->operand_count);
    for (int k = 0; k < node->operand_count; k++)
        operands[k] = h->outside[node->operands[k]->id];
    const frit_location *location = f->outer->location;
    f->outer->location = node->location ? node->location : location;
    const frit_node *copy = frit_build_like(f->outer, node, operands);
    f->outer->location = location;
    return copy;
}

/* The caller has set what is outside for the parameters. */
static void analyse_region(finder *f, frit_hoisting *h, origin *origins, certainty how_sure) {
    const frit_function *function = h->function;
    h->first = f->hoisted->count;
    for (int i = 0; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        origins[i] = origin_of(node, origins);
        if (i >= function->parameter_count)
            h->outside[i] = copy_outside(f, h, node, how_sure);
        if (node->op == FRIT_OP_CASE && !h->outside[i])
            h->branches[i] = analyse_branches(f, h, node);
    }
    choose_hoisted(f, h, origins);
    h->end = f->hoisted->count;
}

/* What the trips take whichever branches they take. Hoisting from branches may at worst double that. */
static double unconditional_cycles(frit_arena *arena, const frit_node *loop) {
    const frit_function *body = loop->regions[1];
    double cycles = 0;
    for (int i = body->parameter_count; i < body->node_count; i++)
        cycles += body->nodes[i]->op == FRIT_OP_CASE ? frit_reference_machine.costs.kernel_call
                                                     : frit_estimate_op(arena, body->nodes[i]);
    return cycles * frit_likely_trips(arena, loop);
}

frit_invariants frit_find_invariants(frit_builder *outer, const frit_node *loop) {
    frit_arena *arena = outer->arena;
    frit_invariants found = {0};
    finder f = {outer, &found.hoisted, unconditional_cycles(arena, loop)};
    bool has_trips = frit_count_trips(arena, loop).trips > 0;
    for (int r = 0; r < 2; r++) {
        frit_hoisting *h = &found.regions[r];
        *h = begin_region(arena, loop->regions[r]);
        for (int k = 0; k < loop->operand_count; k++)
            h->outside[k] = frit_is_invariant(loop, k) ? loop->operands[k] : NULL;
        analyse_region(&f, h, FRIT_ARRAY(arena, origin, h->function->node_count), has_trips ? RUNS : MAY_RUN);
    }
    return found;
}

/* The case gets the values that were hoisted from its branches as more operands. */
static const frit_node *copy_case(frit_builder *b, const frit_node *node, const frit_hoisting *branches,
                                  frit_node_list operands, const frit_node *const *hoisted) {
    int first = branches[0].first, end = branches[node->region_count - 1].end;
    for (int i = first; i < end; i++)
        FRIT_PUSH(b->arena, operands, hoisted[i]);
    const frit_function **regions = FRIT_ARRAY(b->arena, const frit_function *, node->region_count);
    const frit_node **arguments = FRIT_ARRAY(b->arena, const frit_node *, node->operand_count);
    const frit_node **passed = FRIT_ARRAY(b->arena, const frit_node *, end);
    for (int r = 0; r < node->region_count; r++) {
        frit_builder branch = frit_builder_nested(b);
        for (int k = 1; k < node->operand_count; k++)
            arguments[k - 1] = frit_build_parameter(&branch, node->operands[k]->type);
        for (int i = first; i < end; i++)
            passed[i] = frit_build_parameter(&branch, hoisted[i]->type);
        regions[r] = frit_end_with_hoisted(&branch, &branches[r], arguments, passed);
    }
    return frit_build(b, (frit_node){.op = FRIT_OP_CASE,
                                     .operands = operands.at,
                                     .operand_count = operands.count,
                                     .regions = regions,
                                     .region_count = node->region_count});
}

const frit_node *frit_copy_or_take_hoisted(frit_builder *b, const frit_hoisting *h, const frit_node *node,
                                           const frit_node *const *copies, const frit_node *const *hoisted) {
    if (h->places[node->id])
        return hoisted[h->places[node->id] - 1];
    int count = node->operand_count;
    frit_node_list operands = {FRIT_ARRAY(b->arena, const frit_node *, count), count, count};
    for (int k = 0; k < count; k++)
        operands.at[k] = copies[node->operands[k]->id];
    const frit_hoisting *branches = h->branches[node->id];
    b->location = node->location;
    if (branches && branches[0].first < branches[node->region_count - 1].end)
        return copy_case(b, node, branches, operands, hoisted);
    return frit_build_like(b, node, operands.at);
}

const frit_function *frit_end_with_hoisted(frit_builder *b, const frit_hoisting *h, const frit_node *const *arguments,
                                           const frit_node *const *hoisted) {
    const frit_function *old = h->function;
    const frit_node **copies = FRIT_ARRAY(b->arena, const frit_node *, old->node_count);
    for (int i = 0; i < old->node_count; i++)
        copies[i] =
            i < old->parameter_count ? arguments[i] : frit_copy_or_take_hoisted(b, h, old->nodes[i], copies, hoisted);
    const frit_node **results = FRIT_ARRAY(b->arena, const frit_node *, old->result_count);
    for (int i = 0; i < old->result_count; i++)
        results[i] = copies[old->results[i]->id];
    return frit_builder_end(b, old->name, results, old->result_count);
}
