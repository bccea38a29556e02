/* Moves work out of loops. Loop-invariant code motion computes before the loop what is the same in every trip. That
 * may be a whole inner loop, or a part of the condition or of a branch:
 *
 *     for i: h = h * exp(w)   ->   e = exp(w); for i: h = h * e
 *
 * And a sum of thin products, such as a recurrent layer's weight gradient, sinks below the loop as one large dot:
 *
 *     for i: g = g + dot(a, b)   ->   for i: A[i] = a; B[i] = b
 *                                     g = g + dot(A, B), contracting i too
 */
#include "passes/counted_loops.h"
#include "passes/loops/invariants.h"
#include "passes/passes.h"

enum {
    MAX_SKINNY_ROWS = 64, /* A dot with more rows hides the cost of transposing its other operand. */
    MIN_SKINNY_ROWS = 4,  /* A dot with fewer reads that operand in place, without packing it. */
    MIN_REPAID_TRIPS = 8,
    MAX_STACKED_BYTES = 64 << 20, /* Of the stacked operands of one dot that sinks. */
};

/* The loop that is being built. It has the old loop's carries, then the hoisted values, and then some more. */
typedef struct new_loop {
    frit_builder *outer, body;
    const frit_node *loop;
    frit_counted_loop counting;
    frit_invariants invariants;
    frit_node_list starts, ends;
    const frit_node **copies; /* For each node of the old body, its copy in the new one. */
} new_loop;

/* Returns the body's new parameter. The carry is invariant unless the caller changes its entry in `ends`. */
static const frit_node *add_carry(new_loop *r, const frit_node *start) {
    const frit_node *parameter = frit_build_parameter(&r->body, start->type);
    FRIT_PUSH(r->outer->arena, r->starts, start);
    FRIT_PUSH(r->outer->arena, r->ends, parameter);
    return parameter;
}

/* A dot with few rows, which contracts along the rows of a matrix, would spend its time transposing that matrix. If the
 * matrix is invariant, it is transposed once, before the loop. Returns NULL for any other dot. */
static const frit_node *multiply_by_transposed(new_loop *r, const frit_node *dot) {
    const frit_node *const *outside = r->invariants.regions[1].outside;
    const frit_node *weights = outside[dot->id] ? NULL : outside[dot->operands[1]->id];
    frit_dot_attrs attrs = *dot->attrs.dot;
    if (!weights || weights->type.shape.count != 2 || attrs.rhs_batching_dimensions.count ||
        !frit_ints_equal(attrs.rhs_contracting_dimensions, FRIT_INTS(1)) || r->counting.trips < MIN_REPAID_TRIPS)
        return NULL;
    int64_t rows = frit_type_elements(dot->type) / weights->type.shape.at[0];
    if (rows < MIN_SKINNY_ROWS || rows > MAX_SKINNY_ROWS)
        return NULL;
    frit_node turned = *dot;
    attrs.rhs_contracting_dimensions = FRIT_INTS(0);
    turned.attrs.dot = &attrs;
    weights = add_carry(r, frit_build_transpose(r->outer, weights, FRIT_INTS(1, 0)));
    return frit_build_like(&r->body, &turned, FRIT_NODES(r->copies[dot->operands[0]->id], weights));
}

static void copy_body(new_loop *r) {
    const frit_function *body = r->loop->regions[1];
    for (int i = 0; i < body->parameter_count; i++)
        r->copies[i] = add_carry(r, r->loop->operands[i]);
    const frit_node **hoisted = FRIT_ARRAY(r->outer->arena, const frit_node *, r->invariants.hoisted.count);
    for (int i = 0; i < r->invariants.hoisted.count; i++)
        hoisted[i] = add_carry(r, r->invariants.hoisted.at[i]);
    for (int i = body->parameter_count; i < body->node_count; i++) {
        const frit_node *node = body->nodes[i];
        r->body.location = node->location;
        r->copies[i] = node->op == FRIT_OP_DOT ? multiply_by_transposed(r, node) : NULL;
        if (!r->copies[i])
            r->copies[i] = frit_copy_or_take_hoisted(&r->body, &r->invariants.regions[1], node, r->copies, hoisted);
    }
    FRIT_ASSERT(r->ends.at || !body->result_count);
    for (int i = 0; i < body->result_count; i++)
        r->ends.at[i] = r->copies[body->results[i]->id];
}

/* The dot that each trip adds to the carry, or NULL. It qualifies if nothing else uses the dot or the carry, and its
 * operands are much smaller than its result. */
static const frit_node *summed_product(const new_loop *r, int carry) {
    const frit_function *body = r->loop->regions[1];
    const frit_node *sum = body->results[carry];
    if (r->counting.trips < MIN_REPAID_TRIPS || r->counting.first || sum->op != FRIT_OP_ADD ||
        sum->operands[0] != body->nodes[carry])
        return NULL;
    const frit_node *dot = sum->operands[1];
    const int *uses = r->counting.uses;
    if (dot->op != FRIT_OP_DOT || uses[carry] + uses[sum->id] + uses[dot->id] != 3 ||
        dot->operands[0]->type.shape.count == FRIT_MAX_RANK || dot->operands[1]->type.shape.count == FRIT_MAX_RANK)
        return NULL;
    int64_t bytes = frit_type_bytes(dot->operands[0]->type) + frit_type_bytes(dot->operands[1]->type);
    return 2 * bytes <= frit_type_bytes(dot->type) && bytes <= MAX_STACKED_BYTES / r->counting.trips ? dot : NULL;
}

/* Adds a carry that stacks the value of `x` from every trip. */
static void stack(new_loop *r, const frit_node *x) {
    frit_dims shape = frit_dims_of(FRIT_INTS(r->counting.trips));
    frit_dims_append(&shape, x->type.shape);
    const frit_node *all = add_carry(r, frit_build_number(r->outer, (frit_type){x->type.dtype, FRIT_VIEW(shape)}, 0));
    shape.at[0] = 1;
    x = frit_build_reshape(&r->body, x, FRIT_VIEW(shape));
    r->ends.at[r->ends.count - 1] =
        frit_build_dynamic_update_along(&r->body, all, x, 0, r->copies[r->counting.counter]);
}

static frit_dims shifted(frit_ints dimensions, bool with_first) {
    frit_dims list = frit_dims_filled(with_first, 0);
    for (int i = 0; i < dimensions.count; i++)
        frit_dims_push(&list, dimensions.at[i] + 1);
    return list;
}

static const frit_node *multiply_stacks(frit_builder *b, const frit_node *dot, const frit_node *const *stacks) {
    const frit_dot_attrs *a = dot->attrs.dot;
    frit_dims lists[] = {shifted(a->lhs_batching_dimensions, false), shifted(a->rhs_batching_dimensions, false),
                         shifted(a->lhs_contracting_dimensions, true), shifted(a->rhs_contracting_dimensions, true)};
    frit_node whole = *dot;
    whole.attrs.dot = &(frit_dot_attrs){FRIT_VIEW(lists[0]), FRIT_VIEW(lists[1]), FRIT_VIEW(lists[2]),
                                        FRIT_VIEW(lists[3]), a->precision_config, .algorithm = a->algorithm};
    b->location = dot->location;
    return frit_build_like(b, &whole, stacks);
}

static const frit_node *end_loop(new_loop *r) {
    frit_builder condition = frit_builder_nested(r->outer);
    const frit_node **parameters = FRIT_ARRAY(r->outer->arena, const frit_node *, r->starts.count);
    for (int k = 0; k < r->starts.count; k++)
        parameters[k] = frit_build_parameter(&condition, r->starts.at[k]->type);
    const frit_function *regions[] = {
        frit_end_with_hoisted(&condition, &r->invariants.regions[0], parameters, parameters + r->loop->operand_count),
        frit_builder_end(&r->body, (frit_str){0}, r->ends.at, r->ends.count)};
    return frit_build(r->outer, (frit_node){.op = FRIT_OP_WHILE,
                                            .operands = r->starts.at,
                                            .operand_count = r->starts.count,
                                            .regions = regions,
                                            .region_count = 2});
}

static bool hoist_and_sink(const frit_match *m) {
    frit_arena *arena = m->b->arena;
    int count = m->node->operand_count, nodes = m->node->regions[1]->node_count;
    new_loop r = {.outer = m->b,
                  .body = frit_builder_nested(m->b),
                  .loop = m->node,
                  .counting = frit_count_trips(arena, m->node),
                  .invariants = frit_find_invariants(m->b, m->node),
                  .copies = FRIT_ARRAY(arena, const frit_node *, nodes)};
    copy_body(&r);
    int next_stack = r.starts.count;
    FRIT_ASSERT(r.ends.at || !count);
    for (int k = 0; k < count; k++) {
        const frit_node *dot = summed_product(&r, k);
        for (int side = 0; dot && side < 2; side++)
            stack(&r, r.copies[dot->operands[side]->id]);
        r.ends.at[k] = dot ? r.copies[k] : r.ends.at[k];
    }
    if (r.starts.count == count)
        return false;
    const frit_node *loop = end_loop(&r);
    for (int k = 0; k < count; k++) {
        const frit_node *dot = summed_product(&r, k);
        m->results[k] = dot || frit_is_invariant(m->node, k) ? r.starts.at[k] : frit_build_result(m->b, loop, k);
        if (!dot)
            continue;
        const frit_node *stacks[2];
        for (int side = 0; side < 2; side++)
            stacks[side] = frit_build_result(m->b, loop, next_stack++);
        m->results[k] = frit_build_binary(m->b, FRIT_OP_ADD, m->results[k], multiply_stacks(m->b, dot, stacks));
    }
    return true;
}

static const frit_rule rules[] = {{FRIT_OP_WHILE, "hoist-and-sink", hoist_and_sink}};

const frit_pass frit_loop_code_motion_pass = FRIT_PASS("loop-code-motion", rules);
