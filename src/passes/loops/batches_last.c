/* Layout assignment for loops over a batch of small arrays, such as vmap makes of an integrator or a filter. With the
 * batch first, a vector's lanes are far apart in memory. This moves the batch last in all the loop's arrays (a
 * structure of arrays), so that every slice, sum and update works on whole vectors:
 *
 *     for t: y = f(y[:, 0], y[:, 1]): f64[256,2]    ->    z = transpose(y)
 *                                                         for t: z = f(z[0], z[1]): f64[2,256]
 *                                                         y = transpose(z)
 *
 * A value's layout follows from its shape alone, so carries and branches agree without any propagation. Each op is
 * rebuilt between transposes, which cancel those of its neighbours. Any choice is right, and an estimate says whether
 * it pays. */
#include "ir/indexing.h"
#include "ir/precision.h"
#include "ir/updates.h"
#include "passes/counted_loops.h"
#include "passes/loops/loops.h"
#include "passes/loops/work.h"
#include "passes/permute.h"
#include "passes/rewrite.h"
#include "passes/sweep.h"

enum {
    MIN_BATCH = 8,      /* Half a vector. */
    MAX_SIDE = 32,      /* Of the other dimensions of an array that is turned. */
    NARROW = 16,        /* A last dimension shorter than this leaves lanes idle. */
    MAX_CANDIDATES = 4, /* Sizes that are tried as the batch. */
    MIN_GAIN = 2,       /* What a loop gains must be this many times what its transposes cost. */
};

typedef struct batch_choice {
    int64_t size;
    bool has_stacks; /* Stacks of many batches are turned too. Otherwise each trip turns the one that it reads. */
} batch_choice;

/* The dimension that is the batch, or -1. */
static int batch_dimension(frit_ints shape, batch_choice batch) {
    int found = frit_ints_find(shape, batch.size);
    int64_t before = 1;
    for (int d = 0; d < shape.count && found >= 0; d++) {
        before *= d < found ? shape.at[d] : 1;
        if (d < found ? before > MAX_SIDE && !batch.has_stacks
                      : d > found && (shape.at[d] >= batch.size || shape.at[d] > MAX_SIDE))
            return -1;
    }
    return found;
}

static frit_dims moved_last(int rank, int dimension) {
    if (dimension < 0)
        return frit_dims_range(0, rank);
    frit_dims order = frit_dims_other(rank, FRIT_INTS(dimension), FRIT_NO_INTS);
    frit_dims_push(&order, dimension);
    return order;
}

static frit_dims order_of(frit_ints shape, batch_choice batch) {
    return moved_last(shape.count, batch_dimension(shape, batch));
}

/* The last dimension that is longer than 1. */
static int64_t row_length(frit_ints shape) {
    for (int d = shape.count - 1; d >= 0; d--)
        if (shape.at[d] > 1)
            return shape.at[d];
    return 1;
}

static bool is_turned(frit_type type, batch_choice batch) {
    return batch_dimension(type.shape, batch) >= 0 && row_length(type.shape) != batch.size;
}

static bool is_stack(frit_type type, batch_choice batch) {
    return is_turned(type, (batch_choice){batch.size, true}) && !is_turned(type, (batch_choice){batch.size, false});
}

static const frit_node *permuted(frit_builder *b, const frit_node *x, frit_dims order) {
    return frit_ints_is_iota(FRIT_VIEW(order)) ? x : frit_build_transpose(b, x, FRIT_VIEW(order));
}

static const frit_node *restored(frit_builder *b, const frit_node *x, frit_dims order) {
    return permuted(b, x, frit_dims_inverse(FRIT_VIEW(order)));
}

static const frit_node *turned(frit_builder *b, const frit_node *x, batch_choice batch) {
    return batch_dimension(x->type.shape, batch) < 0 ? x : permuted(b, x, order_of(x->type.shape, batch));
}

/* One op that is being rebuilt. Its operands and results are in their old layouts. */
typedef struct turning {
    frit_builder *b;
    batch_choice batch;
    frit_node op;
    const frit_node **operands, **results;
} turning;

static void build_and_restore(turning *t, frit_dims order) {
    frit_dims shape =
        frit_dims_pick(t->op.type.shape, frit_has_trait(&t->op, FRIT_TRAIT_MANY) ? FRIT_NO_INTS : FRIT_VIEW(order));
    frit_node op = t->op;
    op.type.shape = FRIT_VIEW(shape);
    frit_build_results(t->b, op, t->results);
    for (int i = 0; i < frit_result_count(&op); i++)
        t->results[i] = restored(t->b, t->results[i], order);
}

/* For an op whose arrays all have the same dimensions, but for those that it reduces. */
static void turn_alike(turning *t) {
    frit_ints shape = t->op.operand_count ? t->operands[0]->type.shape : t->op.type.shape;
    if (batch_dimension(shape, t->batch) < 0 && t->op.op != FRIT_OP_REDUCE)
        shape = t->op.type.shape;
    frit_dims order = order_of(shape, t->batch), results = frit_order_of_results(&t->op, order);
    for (int k = 0; k < t->op.operand_count; k++)
        if (t->operands[k]->type.shape.count)
            t->operands[k] = permuted(t->b, t->operands[k], order);
    bool is_known = frit_permute_op(t->b, &t->op, FRIT_VIEW(order));
    FRIT_ASSERT(is_known);
    build_and_restore(t, results);
}

static void turn_broadcast(turning *t) {
    frit_dims order = order_of(t->operands[0]->type.shape, t->batch);
    frit_dims dimensions = frit_dims_pick(t->op.attrs.broadcast->broadcast_dimensions, FRIT_VIEW(order));
    t->results[0] =
        frit_build_broadcast(t->b, permuted(t->b, t->operands[0], order), t->op.type.shape, FRIT_VIEW(dimensions));
}

/* Whether the batch is a whole dimension on both sides, with the same elements before it. */
static bool keeps_batch(const frit_node *reshape, batch_choice batch) {
    frit_ints from = reshape->operands[0]->type.shape, to = reshape->type.shape;
    from.count = frit_ints_find(from, batch.size);
    to.count = frit_ints_find(to, batch.size);
    return from.count >= 0 && to.count >= 0 && frit_ints_product(from) == frit_ints_product(to);
}

static void turn_reshape(turning *t) {
    frit_ints from = t->operands[0]->type.shape, to = t->op.type.shape;
    t->operands[0] = permuted(t->b, t->operands[0], moved_last(from.count, frit_ints_find(from, t->batch.size)));
    build_and_restore(t, moved_last(to.count, frit_ints_find(to, t->batch.size)));
}

/* A dot's result has the free dimensions of its lhs, and then those of its rhs. So the batch's side goes second. */
static void turn_dot(turning *t) {
    frit_dot_attrs attrs = *t->op.attrs.dot;
    frit_ints *contracting[] = {&attrs.lhs_contracting_dimensions, &attrs.rhs_contracting_dimensions};
    frit_dims sources[2] = {0}; /* For each free dimension of a new operand, that of the old result. */
    for (int side = 0, first = 0; side < 2; first += sources[side++].count) {
        frit_dims order = order_of(t->operands[side]->type.shape, t->batch);
        frit_dims places = frit_dims_inverse(FRIT_VIEW(order));
        frit_dims free = frit_dims_other(order.count, *contracting[side], FRIT_NO_INTS);
        for (int d = 0; d < order.count; d++)
            if (frit_ints_find(FRIT_VIEW(free), order.at[d]) >= 0)
                frit_dims_push(&sources[side], first + frit_ints_find(FRIT_VIEW(free), order.at[d]));
        *contracting[side] = frit_ints_pick(t->b->arena, FRIT_VIEW(places), *contracting[side]);
        t->operands[side] = permuted(t->b, t->operands[side], order);
    }
    bool swaps =
        frit_ints_find(FRIT_VIEW(sources[0]), batch_dimension(t->op.type.shape, t->batch)) >= 0 && sources[1].count;
    if (swaps) {
        attrs = frit_exchange_dot_sides(t->b->arena, &attrs);
        t->op.operands = FRIT_COPY(t->b->arena, const frit_node *, FRIT_NODES(t->operands[1], t->operands[0]), 2);
    }
    frit_dims_append(&sources[swaps], FRIT_VIEW(sources[!swaps]));
    t->op.attrs.dot = FRIT_COPY(t->b->arena, frit_dot_attrs, &attrs, 1);
    build_and_restore(t, sources[swaps]);
}

static frit_ints sorted_places(frit_arena *arena, frit_ints places, frit_ints dimensions) {
    frit_dims moved = frit_dims_pick(places, dimensions), sorted = frit_dims_ascending(places.count, FRIT_VIEW(moved));
    return frit_ints_copy(arena, FRIT_VIEW(sorted));
}

/* Renumbers the dimensions for an operand in this order. Returns the order of the slices, which is as near to `wanted`
 * as it can be: their window dimensions must follow the operand's order, and the others that of the indices. */
static frit_dims permute_indexing(frit_arena *arena, frit_indexing *x, frit_ints order, frit_ints wanted) {
    frit_dims places = frit_dims_inverse(order), spanned = frit_operand_window_dims(x), windows = {0};
    for (int d = 0; d < order.count; d++)
        if (frit_ints_find(FRIT_VIEW(spanned), order.at[d]) >= 0)
            frit_dims_push(&windows, x->window_dims.at[frit_ints_find(FRIT_VIEW(spanned), order.at[d])]);
    frit_dims others = frit_dims_other(wanted.count, x->window_dims, FRIT_NO_INTS), slices = {0}, window_dims = {0};
    for (int d = 0, next = 0; d < wanted.count; d++) {
        bool is_window = frit_ints_find(x->window_dims, wanted.at[d]) >= 0;
        frit_dims_push(&slices, is_window ? windows.at[window_dims.count] : others.at[next++]);
        if (is_window)
            frit_dims_push(&window_dims, d);
    }
    frit_ints batching = sorted_places(arena, FRIT_VIEW(places), x->operand_batching_dims);
    frit_dims partners = {0};
    for (int i = 0; i < batching.count; i++)
        frit_dims_push(&partners,
                       x->indices_batching_dims.at[frit_ints_find(x->operand_batching_dims, order.at[batching.at[i]])]);
    x->window_dims = frit_ints_copy(arena, FRIT_VIEW(window_dims));
    x->collapsed_dims = sorted_places(arena, FRIT_VIEW(places), x->collapsed_dims);
    x->operand_batching_dims = batching;
    x->indices_batching_dims = frit_ints_copy(arena, FRIT_VIEW(partners));
    x->index_map = frit_ints_pick(arena, FRIT_VIEW(places), x->index_map);
    return slices;
}

static void turn_gather(turning *t) {
    frit_arena *arena = t->b->arena;
    frit_indexing x = frit_indexing_of(&t->op);
    frit_dims order = order_of(t->operands[0]->type.shape, t->batch), wanted = order_of(t->op.type.shape, t->batch);
    frit_dims slices = permute_indexing(arena, &x, FRIT_VIEW(order), FRIT_VIEW(wanted));
    frit_gather_attrs attrs = {x.window_dims,
                               x.collapsed_dims,
                               x.operand_batching_dims,
                               x.indices_batching_dims,
                               x.index_map,
                               x.index_vector_dim,
                               frit_ints_pick(arena, t->op.attrs.gather->slice_sizes, FRIT_VIEW(order))};
    t->op.attrs.gather = FRIT_COPY(arena, frit_gather_attrs, &attrs, 1);
    t->operands[0] = permuted(t->b, t->operands[0], order);
    build_and_restore(t, slices);
}

static void turn_scatter(turning *t) {
    frit_indexing x = frit_indexing_of(&t->op);
    frit_dims order = order_of(t->operands[0]->type.shape, t->batch);
    frit_dims wanted = order_of(t->operands[2]->type.shape, t->batch);
    frit_dims slices = permute_indexing(t->b->arena, &x, FRIT_VIEW(order), FRIT_VIEW(wanted));
    frit_scatter_attrs attrs = *t->op.attrs.scatter;
    attrs.update_window_dims = x.window_dims;
    attrs.inserted_window_dims = x.collapsed_dims;
    attrs.input_batching_dims = x.operand_batching_dims;
    attrs.scatter_indices_batching_dims = x.indices_batching_dims;
    attrs.scatter_dims_to_operand_dims = x.index_map;
    t->op.attrs.scatter = FRIT_COPY(t->b->arena, frit_scatter_attrs, &attrs, 1);
    t->operands[0] = permuted(t->b, t->operands[0], order);
    t->operands[2] = permuted(t->b, t->operands[2], slices);
    build_and_restore(t, order);
}

static const frit_function *turn_region(const frit_builder *outer, const frit_function *region, batch_choice batch);

static void turn_control(turning *t) {
    const frit_function **regions = FRIT_ARRAY(t->b->arena, const frit_function *, t->op.region_count);
    for (int r = 0; r < t->op.region_count; r++)
        regions[r] = turn_region(t->b, t->op.regions[r], t->batch);
    for (int k = 0; k < t->op.operand_count; k++)
        t->operands[k] = turned(t->b, t->operands[k], t->batch);
    t->op.regions = regions;
    frit_build_results(t->b, t->op, t->results);
    for (int i = 0; i < t->op.result_count; i++)
        if (batch_dimension(t->op.result_types[i].shape, t->batch) >= 0)
            t->results[i] = restored(t->b, t->results[i], order_of(t->op.result_types[i].shape, t->batch));
}

static void turn_barrier(turning *t) {
    t->op.region_count = 0;
    turn_control(t);
}

/* Windows that may overlap are written in an order, which must stay. */
static bool has_one_window_each(const frit_node *scatter) {
    frit_indexing x = frit_indexing_of(scatter);
    frit_dims batch = frit_index_batch_dims(&x);
    return frit_elements_along(x.indices.shape, FRIT_VIEW(batch)) ==
           frit_elements_along(x.indices.shape, x.indices_batching_dims);
}

typedef void turner(turning *t);

/* Returns NULL for an op that must keep its layouts. */
static turner *turner_of(const frit_node *op, batch_choice batch) {
    switch (op->op) {
    case FRIT_OP_WHILE:
    case FRIT_OP_CASE: return turn_control;
    case FRIT_OP_OPTIMIZATION_BARRIER: return turn_barrier;
    case FRIT_OP_BROADCAST: return turn_broadcast;
    case FRIT_OP_RESHAPE: return keeps_batch(op, batch) ? turn_reshape : NULL;
    case FRIT_OP_GATHER: return turn_gather;
    case FRIT_OP_SCATTER: return op->result_count == 1 && has_one_window_each(op) ? turn_scatter : NULL;
    case FRIT_OP_DOT:
        return op->attrs.dot->lhs_batching_dimensions.count || op->attrs.dot->banded_operand ? NULL : turn_dot;
    case FRIT_OP_THIN_PRODUCT: return NULL;
    case FRIT_OP_REDUCE: {
        frit_ints reduced = op->attrs.axes->dimensions;
        bool reorders = frit_ints_find(reduced, batch_dimension(op->operands[0]->type.shape, batch)) >= 0;
        return op->operands[0]->op == FRIT_OP_THIN_PRODUCT ||
                       (reorders && reduced.count > 1 && frit_monoid_of(op->regions[0]) == FRIT_OP_COUNT)
                   ? NULL
                   : turn_alike;
    }
    case FRIT_OP_IOTA:
    case FRIT_OP_SLICE:
    case FRIT_OP_PAD:
    case FRIT_OP_REVERSE:
    case FRIT_OP_CONCATENATE:
    case FRIT_OP_SCAN:
    case FRIT_OP_DYNAMIC_SLICE:
    case FRIT_OP_DYNAMIC_UPDATE_SLICE: return turn_alike;
    default: return frit_has_trait(op, FRIT_TRAIT_ELEMENTWISE) ? turn_alike : NULL;
    }
}

/* The elements of the op's arrays that are turned. If `only_narrow`, those whose rows are longer do not count. */
static double count_turned(const frit_node *op, batch_choice batch, bool only_narrow) {
    double elements = 0;
    for (int port = -frit_result_count(op); port < op->operand_count; port++) {
        frit_type type = port < 0 ? frit_result_type(op, ~port) : op->operands[port]->type;
        if (is_turned(type, batch) && (!only_narrow || row_length(type.shape) < NARROW))
            elements += (double)frit_type_elements(type);
    }
    return elements;
}

static void turn_op(frit_builder *b, const frit_node *op, batch_choice batch, const frit_node **operands,
                    const frit_node **results) {
    turning t = {b, batch, *op, operands, results};
    t.op.operands = operands;
    turner *turn = turner_of(op, batch);
    b->location = op->location;
    if (turn && (turn == turn_control || count_turned(op, batch, false) > 0))
        turn(&t);
    else
        frit_build_results(b, t.op, results);
}

static const frit_function *turn_region(const frit_builder *outer, const frit_function *region, batch_choice batch) {
    frit_builder b = frit_builder_nested(outer);
    const frit_node ***values = FRIT_ARRAY(b.arena, const frit_node **, region->node_count);
    for (int i = 0; i < region->node_count; i++) {
        const frit_node *node = region->nodes[i];
        if (node->op == FRIT_OP_RESULT) {
            values[i] = values[node->operands[0]->id] + node->attrs.position->index;
            continue;
        }
        values[i] = FRIT_ARRAY(b.arena, const frit_node *, frit_result_count(node) + node->operand_count);
        const frit_node **operands = values[i] + frit_result_count(node);
        for (int k = 0; k < node->operand_count; k++)
            operands[k] = *values[node->operands[k]->id];
        if (node->op != FRIT_OP_PARAMETER) {
            turn_op(&b, node, batch, operands, values[i]);
            continue;
        }
        frit_dims order = order_of(node->type.shape, batch), shape = frit_dims_pick(node->type.shape, FRIT_VIEW(order));
        *values[i] = restored(&b, frit_build_parameter(&b, (frit_type){node->type.dtype, FRIT_VIEW(shape)}), order);
    }
    const frit_node **results = FRIT_ARRAY(b.arena, const frit_node *, region->result_count);
    for (int i = 0; i < region->result_count; i++)
        results[i] = turned(&b, *values[region->results[i]->id], batch);
    return frit_builder_end(&b, region->name, results, region->result_count);
}

/* The elements that the op accesses with a stride or in short rows, and then would not. */
static double count_strided(const frit_node *op, batch_choice batch) {
    if (op->op == FRIT_OP_TRANSPOSE)
        return count_turned(op, batch, false) > 0 ? (double)frit_type_elements(op->type) : 0;
    bool moves = frit_has_trait(op, FRIT_TRAIT_VIEW | FRIT_TRAIT_UPDATES) || op->op == FRIT_OP_REDUCE;
    if (!moves || frit_is_reshape(op) || !op->operands[0]->type.shape.count || !count_turned(op, batch, false))
        return 0;
    const frit_node *touched = frit_has_trait(op, FRIT_TRAIT_UPDATES) ? frit_updates_of(op)
                               : op->op == FRIT_OP_REDUCE             ? op->operands[0]
                                                                      : op;
    bool is_narrow = count_turned(op, batch, true) > 0;
    if (is_stack(op->operands[0]->type, batch) && !batch.has_stacks)
        return is_narrow ? 0 : -(double)frit_type_elements(touched->type);
    /* An op that picks some members of the batch reads their rows whole now, and would then have the stride. */
    bool picks =
        frit_ints_find(touched->type.shape, batch.size) < 0 ||
        (op->op == FRIT_OP_GATHER && is_turned(op->operands[0]->type, batch) &&
         frit_ints_find(op->attrs.gather->start_index_map, batch_dimension(op->operands[0]->type.shape, batch)) >= 0);
    return (picks ? -1 : is_narrow) * (double)frit_type_elements(touched->type);
}

static double estimate_gain(frit_arena *scratch, const frit_node *op, batch_choice batch);

/* What a thin product reads is decoded in its registers, in the layout that it chose. */
static double estimate_region(frit_arena *scratch, const frit_function *region, batch_choice batch) {
    bool *is_decoded = FRIT_ARRAY(scratch, bool, region->node_count);
    double gain = 0;
    for (int i = region->node_count - 1; i >= 0; i--) {
        const frit_node *node = region->nodes[i];
        bool decodes = is_decoded[i] && frit_has_trait(node, FRIT_TRAIT_VIEW | FRIT_TRAIT_ELEMENTWISE);
        gain += decodes ? 0 : estimate_gain(scratch, node, batch);
        for (int k = 0; (decodes || node->op == FRIT_OP_THIN_PRODUCT) && k < node->operand_count; k++)
            is_decoded[node->operands[k]->id] = true;
    }
    return gain;
}

/* In strided accesses to an element. */
static double estimate_gain(frit_arena *scratch, const frit_node *op, batch_choice batch) {
    if (op->op != FRIT_OP_WHILE && op->op != FRIT_OP_CASE) {
        bool is_free = op->op == FRIT_OP_TRANSPOSE || op->op == FRIT_OP_RESULT || op->op == FRIT_OP_PARAMETER ||
                       op->op == FRIT_OP_CONSTANT;
        return is_free || turner_of(op, batch) ? count_strided(op, batch) : -MIN_GAIN * count_turned(op, batch, false);
    }
    double gain = 0;
    for (int r = 0; r < op->region_count; r++)
        gain += estimate_region(scratch, op->regions[r], batch);
    return op->op == FRIT_OP_WHILE ? gain * frit_likely_trips(scratch, op) : gain;
}

static void list_candidates(const frit_function *function, frit_dims *sizes) {
    for (int i = 0; i < function->node_count && sizes->count < MAX_CANDIDATES; i++) {
        const frit_node *node = function->nodes[i];
        int64_t longest = 0;
        for (int d = 0; d < node->type.shape.count; d++)
            longest = frit_max(longest, node->type.shape.at[d]);
        if (longest >= MIN_BATCH && frit_ints_find(FRIT_VIEW(*sizes), longest) < 0 &&
            count_strided(node, (batch_choice){longest, false}) > 0)
            frit_dims_push(sizes, longest);
        for (int r = 0; (node->op == FRIT_OP_WHILE || node->op == FRIT_OP_CASE) && r < node->region_count; r++)
            list_candidates(node->regions[r], sizes);
    }
}

/* Whether the value only passes from one loop to another, as a scan's stacks do to its gradient. If both loops turn it,
 * the transposes cancel. */
static bool is_between_loops(const frit_sweep *s, const frit_node *loop, int carry) {
    const frit_node *start = loop->operands[carry];
    if (!frit_splat_of(start))
        return frit_is_invariant(loop, carry) &&
               frit_producer_of(start->op == FRIT_OP_TRANSPOSE ? start->operands[0] : start)->op == FRIT_OP_WHILE;
    for (int i = loop->id + 1; i < s->function->node_count; i++) {
        const frit_node *reader = s->function->nodes[i];
        for (int k = 0; reader->op == FRIT_OP_WHILE && k < reader->operand_count; k++) {
            const frit_node *x = reader->operands[k];
            if (x->op == FRIT_OP_RESULT && x->operands[0] == loop && x->attrs.position->index == carry)
                return true;
        }
    }
    return false;
}

/* The elements that are transposed before the loop and after it. */
static double count_entering(const frit_sweep *s, const frit_node *loop, batch_choice batch) {
    double elements = 0;
    for (int k = 0; k < loop->operand_count; k++) {
        const frit_node *start = loop->operands[k];
        if (is_turned(start->type, batch) && !(is_stack(start->type, batch) && is_between_loops(s, loop, k)))
            elements += (double)frit_type_elements(start->type) * (!frit_splat_of(start) + !frit_is_invariant(loop, k));
    }
    return elements;
}

static const void *match(const frit_sweep *s, const void *context, const frit_node *loop) {
    (void)context;
    if (loop->op != FRIT_OP_WHILE)
        return NULL;
    frit_dims sizes = {0};
    list_candidates(loop->regions[1], &sizes);
    const batch_choice *best = NULL;
    double most = 0;
    for (int i = 0; i < 2 * sizes.count; i++) {
        batch_choice batch = {sizes.at[i / 2], i % 2};
        if (batch.has_stacks &&
            count_turned(loop, batch, false) == count_turned(loop, (batch_choice){batch.size, false}, false))
            continue;
        double gain = estimate_gain(s->scratch, loop, batch) - MIN_GAIN * count_entering(s, loop, batch);
        best = gain > most ? FRIT_COPY(s->scratch, batch_choice, &batch, 1) : best;
        most = gain > most ? gain : most;
    }
    return best;
}

static void rewrite(frit_sweep *s, const frit_node *loop, const void *batch) {
    s->results[loop->id] = FRIT_ARRAY(s->scratch, const frit_node *, loop->result_count);
    turn_op(s->b, loop, *(const batch_choice *)batch, frit_copied_operands(s, loop), s->results[loop->id]);
}

static const frit_function *sweep_loops(frit_sweep *s) {
    return frit_sweep_with(s, NULL, match, rewrite);
}

const frit_function *frit_turn_batches_last(frit_arena *arena, const frit_function *function) {
    return frit_run_sweeps(arena, function, &(frit_sweepers){.outside_in = sweep_loops});
}
