/* Rewrites a pair of loops so that it runs from checkpoints. With one level, and segments of 10 trips:
 *
 *     for i in 0..100:                        for c in 0..10:
 *         xs[i] = x; x = f(x)                     saved[c] = x; for i in 0..10: x = f(x)
 *     for i in 100..0:                  ->    for c in 10..0:
 *         d = g(d, xs[i])                         x = saved[c]; for i in 0..10: xs[i] = x; x = f(x)
 *                                                 for i in 10..0: d = g(d, xs[i])
 *
 * The old loops' counters go on as ordinary carries, so their bodies need no other change. */
#include "passes/counted_loops.h"
#include "passes/dead_carries.h"
#include "passes/simplify.h"
#include "passes/sweep.h"
#include "plan/fit/checkpoints.h"

/* The values that new loops carry. Any may be NULL. The three lists lie in one array, in this order. */
typedef struct state {
    const frit_loop_pair *pair;
    const frit_node **forward, **saved, **backward; /* The first two have an entry for each forward carry. */
    int count;
} state;

static state copy_of(frit_arena *arena, const state *s) {
    const frit_node **values = FRIT_COPY(arena, const frit_node *, s->forward, s->count);
    return (state){s->pair, values, values + (s->saved - s->forward), values + (s->backward - s->forward), s->count};
}

typedef struct trip {
    const frit_node *number, *mirrored; /* From the first trip, and from the last. */
    int level;
} trip;

typedef void trip_builder(frit_builder *b, state *s, trip t);

static const frit_node *number(frit_builder *b, int64_t value) {
    return frit_build_bits(b, frit_scalar_type(FRIT_I32), (uint64_t)value);
}

/* One trip needs no loop, and so an inner scan and its gradient may become a pair in their turn. */
static void repeat(frit_builder *b, state *s, int64_t trips, trip_builder *build, int level) {
    if (trips == 1)
        build(b, s, (trip){number(b, 0), number(b, 0), level});
    if (trips <= 1)
        return;
    frit_builder body = frit_builder_nested(b);
    state inner = copy_of(b->arena, s);
    frit_node_list starts = {0}, ends = {0};
    FRIT_PUSH(b->arena, starts, number(b, 0));
    const frit_node *counter = frit_build_parameter(&body, starts.at[0]->type);
    for (int i = 0; i < s->count; i++)
        if (s->forward[i]) {
            FRIT_PUSH(b->arena, starts, s->forward[i]);
            inner.forward[i] = frit_build_parameter(&body, s->forward[i]->type);
        }
    build(&body, &inner,
          (trip){counter, frit_build_binary(&body, FRIT_OP_SUBTRACT, number(&body, trips - 1), counter), level});
    FRIT_PUSH(b->arena, ends, frit_build_binary(&body, FRIT_OP_ADD, counter, number(&body, 1)));
    for (int i = 0; i < s->count; i++)
        if (s->forward[i])
            FRIT_PUSH(b->arena, ends, inner.forward[i]);
    const frit_node *loop =
        frit_build_counted_loop(b, starts, trips, frit_builder_end(&body, (frit_str){0}, ends.at, ends.count));
    for (int i = 0, k = 1; i < s->count; k += s->forward[i++] != NULL)
        if (s->forward[i] && !frit_is_invariant(loop, k))
            s->forward[i] = frit_build_result(b, loop, k);
}

/* An array of `count` layers like this one, whose first dimension is 1. */
static const frit_node *new_stack(frit_builder *b, frit_type layer, int64_t count) {
    frit_dims shape = frit_dims_of(layer.shape);
    shape.at[0] = count;
    return frit_build_number(b, (frit_type){layer.dtype, FRIT_VIEW(shape)}, 1);
}

/* Runs the body on the carries that the state has. Whatever the others give is dead. */
static void forward_trip(frit_builder *b, state *s, trip t) {
    const frit_loop_pair *pair = s->pair;
    frit_function body = *pair->forward->regions[1];
    int count = body.parameter_count;
    const frit_node **values = FRIT_ARRAY(b->arena, const frit_node *, 2 * count), **wanted = values + count;
    for (int k = 0; k < count; k++) {
        values[k] = s->forward[k] && !pair->is_stack[k] ? s->forward[k] : frit_build_number(b, body.nodes[k]->type, 1);
        wanted[k] = pair->is_stack[k] ? body.results[k]->operands[1] : body.results[k];
    }
    const frit_node **results = FRIT_ARRAY(b->arena, const frit_node *, count);
    body.results = wanted;
    frit_build_inline(b, &body, values, results);
    for (int k = 0; k < count; k++)
        if (s->forward[k])
            s->forward[k] = pair->is_stack[k]
                                ? frit_build_dynamic_update_along(b, s->forward[k], results[k], 0, t.number)
                                : results[k];
}

static void backward_trip(frit_builder *b, state *s, trip t) {
    const int *stacks = s->pair->stacks;
    const frit_function *body = s->pair->backward->regions[1];
    const frit_node **copies = FRIT_ARRAY(b->arena, const frit_node *, body->node_count);
    const frit_location *location = b->location;
    for (int k = 0; k < body->parameter_count; k++)
        copies[k] = stacks[k] < 0 ? s->backward[k] : s->forward[stacks[k]];
    for (int i = body->parameter_count; i < body->node_count; i++) {
        const frit_node *node = body->nodes[i],
                        **operands = FRIT_ARRAY(b->arena, const frit_node *, node->operand_count);
        for (int k = 0; k < node->operand_count; k++)
            operands[k] = copies[node->operands[k]->id];
        b->location = node->location;
        if (node->op == FRIT_OP_DYNAMIC_SLICE && node->operands[0]->op == FRIT_OP_PARAMETER &&
            stacks[node->operands[0]->id] >= 0)
            operands[1] = frit_build_convert(b, t.mirrored, operands[1]->type.dtype);
        copies[i] = frit_build_like(b, node, operands);
    }
    b->location = location;
    for (int k = 0; k < body->parameter_count; k++)
        s->backward[k] = stacks[k] < 0 ? copies[body->results[k]->id] : NULL;
}

static void run_stacking(frit_builder *b, state *s, int64_t trips) {
    const frit_function *body = s->pair->forward->regions[1];
    for (int k = 0; trips && k < body->parameter_count; k++)
        if (s->pair->is_stack[k])
            s->forward[k] = new_stack(b, body->nodes[k]->type, trips);
    repeat(b, s, trips, forward_trip, 0);
}

/* A checkpoint is flat, so it cannot have too high a rank. */
static void forward_segment(frit_builder *b, state *s, trip t) {
    for (int k = 0; k < s->pair->forward->operand_count; k++)
        if (s->saved[k]) {
            const frit_node *flat = frit_build_reshape(b, s->forward[k], FRIT_INTS(1, s->saved[k]->type.shape.at[1]));
            s->saved[k] = frit_build_dynamic_update_along(b, s->saved[k], flat, 0, t.number);
        }
    repeat(b, s, s->pair->lengths[t.level], forward_trip, 0);
}

static void run_saving(frit_builder *b, state *s, int64_t segments, int level) {
    const frit_node *loop = s->pair->forward;
    for (int k = 0; k < loop->operand_count; k++) {
        frit_type type = loop->operands[k]->type;
        bool is_saved = segments && s->pair->is_replayed[k] && !frit_is_invariant(loop, k);
        s->saved[k] =
            is_saved ? new_stack(b, (frit_type){type.dtype, FRIT_INTS(1, frit_type_elements(type))}, segments) : NULL;
    }
    repeat(b, s, segments, forward_segment, level);
}

static void replay(frit_builder *b, state *s, const frit_node *const *start, int64_t trips, int levels);

static void backward_segment(frit_builder *b, state *s, trip t) {
    int count = s->pair->forward->operand_count;
    const frit_node **start = FRIT_COPY(b->arena, const frit_node *, s->forward, count);
    for (int k = 0; k < count; k++)
        if (s->saved[k])
            start[k] = frit_build_reshape(b, frit_build_dynamic_slice_along(b, s->saved[k], 0, t.mirrored, 1),
                                          s->pair->forward->operands[k]->type.shape);
    replay(b, s, start, s->pair->lengths[t.level], t.level);
}

/* Runs so many trips forward from `start`, and then backward. Of the state, only the backward carries change. */
static void replay(frit_builder *b, state *s, const frit_node *const *start, int64_t trips, int levels) {
    state own = copy_of(b->arena, s);
    for (int k = 0; k < s->pair->forward->operand_count; k++)
        own.forward[k] = s->pair->is_replayed[k] ? start[k] : NULL;
    if (levels) {
        int64_t length = s->pair->lengths[levels - 1];
        run_saving(b, &own, trips / length, levels - 1);
        replay(b, &own, own.forward, trips % length, levels - 1);
        repeat(b, &own, trips / length, backward_segment, levels - 1);
    } else {
        run_stacking(b, &own, trips);
        repeat(b, &own, trips, backward_trip, 0);
    }
    for (int k = 0; k < s->pair->backward->operand_count; k++)
        s->backward[k] = own.backward[k];
}

/* A pair that is being rebuilt. Its outermost level is spread over the places of its two loops. */
typedef struct rebuilt_pair {
    state state;
    int64_t segments, rest; /* The rest is the trips after the segments. */
    const frit_node **rest_start;
} rebuilt_pair;

static void rebuild_forward(frit_builder *b, rebuilt_pair *r, const frit_node *const *operands,
                            const frit_node **results) {
    state *s = &r->state;
    int count = s->pair->forward->operand_count;
    for (int k = 0; k < count; k++)
        s->forward[k] = s->pair->is_stack[k] ? NULL : operands[k];
    run_saving(b, s, r->segments, s->pair->levels - 1);
    if (r->rest <= s->pair->kept) {
        run_stacking(b, s, r->rest);
    } else {
        r->rest_start = FRIT_COPY(b->arena, const frit_node *, s->forward, count);
        repeat(b, s, r->rest, forward_trip, 0);
    }
    for (int k = 0; k < count; k++)
        results[k] = s->pair->is_stack[k] ? operands[k] : s->forward[k];
}

static void rebuild_backward(frit_builder *b, rebuilt_pair *r, const frit_node *const *operands,
                             const frit_node **results) {
    state *s = &r->state;
    int count = s->pair->backward->operand_count, level = s->pair->levels - 1;
    for (int k = 0; k < count; k++)
        s->backward[k] = s->pair->stacks[k] < 0 ? operands[k] : NULL;
    if (r->rest_start)
        replay(b, s, r->rest_start, r->rest, level);
    else
        repeat(b, s, r->rest, backward_trip, 0);
    repeat(b, s, r->segments, backward_segment, level);
    for (int k = 0; k < count; k++)
        results[k] = s->backward[k] ? s->backward[k] : operands[k];
}

static const void *find_pair(const frit_sweep *s, const void *pairs, const frit_node *node) {
    (void)s;
    return ((rebuilt_pair *const *)pairs)[node->id];
}

static void rebuild_loop(frit_sweep *s, const frit_node *loop, const void *matched) {
    rebuilt_pair *r = (rebuilt_pair *)matched;
    s->results[loop->id] = FRIT_ARRAY(s->scratch, const frit_node *, loop->operand_count);
    (loop == r->state.pair->forward ? rebuild_forward : rebuild_backward)(s->b, r, frit_copied_operands(s, loop),
                                                                          s->results[loop->id]);
}

const frit_function *frit_build_checkpoints(frit_arena *arena, const frit_function *function,
                                            const frit_checkpointing *chosen) {
    rebuilt_pair **pairs = FRIT_ARRAY(arena, rebuilt_pair *, function->node_count);
    for (const frit_loop_pair *pair = chosen->pairs.at; pair < chosen->pairs.at + chosen->pairs.count; pair++) {
        ptrdiff_t carries = pair->forward->operand_count;
        int count = 2 * pair->forward->operand_count + pair->backward->operand_count;
        const frit_node **values = FRIT_ARRAY(arena, const frit_node *, count);
        int64_t length = pair->lengths[pair->levels - 1];
        int64_t segments = frit_min(frit_ceil_div(pair->trips - pair->kept, length), pair->trips / length);
        rebuilt_pair r = {{pair, values, values + carries, values + 2 * carries, count},
                          segments,
                          .rest = pair->trips - segments * length};
        pairs[pair->forward->id] = pairs[pair->backward->id] = FRIT_COPY(arena, rebuilt_pair, &r, 1);
    }
    frit_builder b = frit_builder_begin(arena);
    frit_sweep s = {arena, function, .b = &b};
    return frit_drop_dead_carries(arena, frit_sweep_with(&s, pairs, find_pair, rebuild_loop));
}
