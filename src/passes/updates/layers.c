/* A *layer* is a slice of a *stack* at one index of some neighbouring dimensions. If a layer is taken out, updated and
 * put back, the updates are made in the stack itself, and whatever read the layer reads a slice of that.
 *
 *     old = stack[l]                       next = stack with [l, i] = u
 *     new = old with [i] = u          ->   a = f(next[l])
 *     a = f(new)
 *     next = stack with [l] = new
 *
 * Several layers may be put back one after another, or all of them at once by a concatenation. A loop or a case that
 * updates the layer gets the whole stack instead, and takes the layer out itself. */
#include "passes/updates/parts.h"

typedef struct stack {
    const frit_node *array;
    const frit_node *last;   /* The last op that puts layers back, or at first the array. */
    const frit_node *latest; /* In the new function, with the updates that the sweep has passed. NULL before any. */
    FRIT_VECTOR(frit_window) taken;
} stack;

/* The stack is seen as [outer, count, inner], with the layer at one index of the middle. */
typedef struct layer {
    stack *stack;
    const frit_node *slice;
    frit_window window;
    int first, end; /* The dimensions that make the middle. */
    int64_t outer, count;
} layer;

typedef struct node_state {
    stack *as_stack;
    stack *put_back;          /* The op puts layers back into this. */
    const layer *layer;       /* The value is a version of this. */
    const frit_node *held_in; /* The new stack that has that version, once a later one has replaced it. */
    const layer **carried;    /* For a loop or a case, the layer that each result is a version of. */
    const stack *claimed_by;  /* A loop or a case can carry a stack only once. */
} node_state;

typedef struct lifter {
    frit_sweep *s;
    node_state *states;
} lifter;

static node_state *state_of(const lifter *l, const frit_node *node) {
    return &l->states[node->id];
}

static bool is_control(const frit_node *node) {
    return node->op == FRIT_OP_WHILE || node->op == FRIT_OP_CASE;
}

/* Indices become i64, which must keep their order. */
static bool is_u64(const frit_node *index) {
    return index && index->type.dtype == FRIT_U64;
}

static bool describe_layer(frit_arena *arena, const frit_node *slice, layer *y) {
    frit_ints whole = slice->operands[0]->type.shape;
    *y = (layer){.slice = slice, .window = frit_window_of(arena, slice), .end = whole.count, .outer = 1, .count = 1};
    frit_ints sizes = y->window.sizes;
    while (y->first < whole.count && sizes.at[y->first] == whole.at[y->first])
        y->outer *= whole.at[y->first++];
    while (y->end > y->first && sizes.at[y->end - 1] == whole.at[y->end - 1])
        y->end--;
    for (int d = y->first; d < y->end; d++) {
        if (sizes.at[d] != 1 || is_u64(y->window.starts[d].node))
            return false;
        y->count *= whole.at[d];
    }
    return y->count > 1;
}

/* The dimension before which the layers' own belongs, in a version of this shape; or -1. */
static int middle_of(const layer *y, frit_ints shape) {
    int64_t outer = 1;
    int d = 0;
    while (outer < y->outer && d < shape.count)
        outer *= shape.at[d++];
    return outer == y->outer && shape.count < FRIT_MAX_RANK ? d : -1;
}

static bool can_lift(const lifter *l, const layer *y, const frit_node *value) {
    for (; value; value = frit_previous_version(value)) {
        const frit_node *update = frit_update_of(value);
        node_state *op = state_of(l, frit_producer_of(value));
        if (state_of(l, value)->layer || op->put_back || op->claimed_by == y->stack)
            return false;
        if (is_control(frit_producer_of(value)))
            op->claimed_by = y->stack;
        if (update && (middle_of(y, value->type.shape) < 0 || update->operands[1]->type.shape.count == FRIT_MAX_RANK ||
                       is_u64(update->operands[update->op == FRIT_OP_SCATTER ? 1 : update->operand_count - 1])))
            return false;
    }
    return true;
}

static void mark_versions(const lifter *l, const layer *y, const frit_node *value) {
    for (; value; value = frit_previous_version(value)) {
        const frit_node *op = frit_producer_of(value);
        state_of(l, value)->layer = y;
        if (!is_control(op))
            continue;
        node_state *state = state_of(l, op);
        state->carried = state->carried ? state->carried : FRIT_ARRAY(l->s->scratch, const layer *, op->result_count);
        state->carried[value->attrs.position->index] = y;
    }
}

/* The layer that `value` is a version of, if the updates between them can be made in its stack. Otherwise NULL. */
static layer *find_layer(const lifter *l, const frit_node *value, frit_type type, frit_window window) {
    const frit_node *slice = frit_root_of_chain(value);
    layer y;
    if (!frit_is_window_slice(slice) || !frit_type_equal(slice->operands[0]->type, type) ||
        !describe_layer(l->s->scratch, slice, &y) || !frit_same_window(y.window, window))
        return NULL;
    node_state *array = state_of(l, slice->operands[0]);
    if (!array->as_stack)
        array->as_stack =
            FRIT_COPY(l->s->scratch, stack, (&(stack){.array = slice->operands[0], .last = slice->operands[0]}), 1);
    y.stack = array->as_stack;
    return can_lift(l, &y, value) ? FRIT_COPY(l->s->scratch, layer, &y, 1) : NULL;
}

static bool are_apart(frit_window a, frit_window b) {
    for (int d = 0; d < a.sizes.count; d++) {
        frit_window_start x = a.starts[d], y = b.starts[d];
        if (!x.node && !y.node && (x.place + a.sizes.at[d] <= y.place || y.place + b.sizes.at[d] <= x.place))
            return true;
    }
    return false;
}

/* A stack between two that put layers back may already have the second's updates, so nothing else may read it. */
static bool match_update(const lifter *l, const frit_node *node) {
    const frit_node *into = node->operands[0];
    const layer *y = find_layer(l, node->operands[1], node->type, frit_window_of(l->s->scratch, node));
    if (!y || into != y->stack->last || (into != y->stack->array && l->s->uses[into->id] > 1))
        return false;
    for (int i = 0; i < y->stack->taken.count; i++)
        if (!are_apart(y->stack->taken.at[i], y->window))
            return false;
    FRIT_PUSH(l->s->scratch, y->stack->taken, y->window);
    mark_versions(l, y, node->operands[1]);
    y->stack->last = node;
    state_of(l, node)->put_back = y->stack;
    return true;
}

static bool match_concatenation(const lifter *l, const frit_node *node) {
    const layer **layers = FRIT_ARRAY(l->s->scratch, const layer *, node->operand_count);
    frit_window_start *starts = FRIT_ARRAY(l->s->scratch, frit_window_start, node->type.shape.count);
    int64_t axis = node->attrs.axis->dimension;
    for (int k = 0; k < node->operand_count; k++) {
        const frit_node *part = node->operands[k];
        layers[k] = find_layer(l, part, node->type, (frit_window){part->type.shape, starts});
        if (!layers[k] || layers[k]->stack != layers[0]->stack || layers[0]->stack->taken.count)
            return false;
        starts[axis].place += part->type.shape.at[axis];
    }
    stack *whole = layers[0]->stack;
    for (int k = 0; k < node->operand_count; k++) {
        FRIT_PUSH(l->s->scratch, whole->taken, layers[k]->window);
        mark_versions(l, layers[k], node->operands[k]);
    }
    whole->last = node;
    state_of(l, node)->put_back = whole;
    return true;
}

static const frit_node *value_of(const lifter *l, const frit_node *node);

static const frit_node *latest_of(const lifter *l, stack *whole) {
    return whole->latest ? whole->latest : (whole->latest = value_of(l, whole->array));
}

/* A version of a layer is sliced from the latest stack that holds it, so that no older stack has to be kept. */
static const frit_node *value_of(const lifter *l, const frit_node *node) {
    const node_state *state = state_of(l, node);
    if (!state->layer)
        return l->s->copies[node->id];
    const frit_node *slice = state->layer->slice;
    const frit_node **operands = FRIT_ARRAY(l->s->scratch, const frit_node *, slice->operand_count);
    operands[0] = state->held_in ? state->held_in : latest_of(l, state->layer->stack);
    for (int k = 1; k < slice->operand_count; k++)
        operands[k] = value_of(l, slice->operands[k]);
    return frit_build_reshape(l->s->b, frit_build_like(l->s->b, slice, operands), node->type.shape);
}

/* Returns the stack, which is about to be updated where it holds this version and those before it. */
static const frit_node *retire(const lifter *l, const frit_node *value) {
    const frit_node *latest = latest_of(l, state_of(l, value)->layer->stack);
    for (; value && !state_of(l, value)->held_in; value = frit_previous_version(value))
        state_of(l, value)->held_in = latest;
    return latest;
}

static const frit_node *as_index(frit_builder *b, int64_t value) {
    return frit_build_bits(b, frit_scalar_type(FRIT_I64), (uint64_t)value);
}

static const frit_node *index_of(const lifter *l, const layer *y) {
    frit_builder *b = l->s->b;
    const frit_node *index = as_index(b, 0);
    for (int d = y->first; d < y->end; d++) {
        int64_t size = y->stack->array->type.shape.at[d];
        frit_window_start start = y->window.starts[d];
        const frit_node *place =
            start.node ? frit_build_convert(b, value_of(l, start.node), FRIT_I64) : as_index(b, start.place);
        index = frit_build_binary(b, FRIT_OP_ADD, frit_build_binary(b, FRIT_OP_MULTIPLY, index, as_index(b, size)),
                                  frit_build_clamp(b, as_index(b, 0), place, as_index(b, size - 1)));
    }
    return index;
}

static frit_dims with_size_at(frit_ints shape, int64_t dimension, int64_t size) {
    frit_dims longer = frit_dims_of((frit_ints){shape.at, (int)dimension});
    frit_dims_push(&longer, size);
    for (int64_t d = dimension; d < shape.count; d++)
        frit_dims_push(&longer, shape.at[d]);
    return longer;
}

static frit_dims shifted_from(frit_ints dimensions, int middle) {
    frit_dims shifted = frit_dims_of(dimensions);
    for (int i = 0; i < shifted.count; i++)
        shifted.at[i] += shifted.at[i] >= middle;
    return shifted;
}

static const frit_node *update_stack(const lifter *l, const frit_node *update, const frit_node *array, int middle,
                                     const frit_node *index) {
    frit_builder *b = l->s->b;
    frit_dims sizes = with_size_at(update->operands[1]->type.shape, middle, 1);
    const frit_node *operands[2 + FRIT_MAX_RANK] = {array};
    operands[1] = frit_build_reshape(b, value_of(l, update->operands[1]), FRIT_VIEW(sizes));
    for (int d = 0; d < sizes.count; d++)
        operands[2 + d] =
            d == middle ? index : frit_build_convert(b, value_of(l, update->operands[2 + d - (d > middle)]), FRIT_I64);
    return frit_build(b, (frit_node){.op = update->op, .operands = operands, .operand_count = 2 + sizes.count});
}

/* Each vector of indices gains the layer's. */
static const frit_node *scatter_into_stack(const lifter *l, const frit_node *scatter, const frit_node *array,
                                           int middle, const frit_node *index) {
    frit_builder *b = l->s->b;
    frit_scatter_attrs a = *scatter->attrs.scatter;
    const frit_node *indices = frit_build_convert(b, value_of(l, scatter->operands[1]), FRIT_I64);
    frit_dims shape = frit_dims_of(indices->type.shape);
    if (a.index_vector_dim == shape.count)
        frit_dims_push(&shape, 1);
    indices = frit_build_reshape(b, indices, FRIT_VIEW(shape));
    shape.at[a.index_vector_dim] = 1;
    index = frit_build_broadcast(b, index, FRIT_VIEW(shape), FRIT_NO_INTS);
    indices = frit_build_concatenate(b, FRIT_NODES(indices, index), 2, a.index_vector_dim);

    frit_dims inserted = shifted_from(a.inserted_window_dims, middle),
              batching = shifted_from(a.input_batching_dims, middle);
    frit_dims indexed = shifted_from(a.scatter_dims_to_operand_dims, middle);
    frit_dims_push(&indexed, middle);
    frit_dims_push(&inserted, middle);
    inserted = frit_dims_ascending(array->type.shape.count, FRIT_VIEW(inserted));
    a.inserted_window_dims = FRIT_VIEW(inserted);
    a.input_batching_dims = FRIT_VIEW(batching);
    a.scatter_dims_to_operand_dims = FRIT_VIEW(indexed);
    frit_node wider = *scatter;
    wider.attrs.scatter = &a;
    return frit_build_update_like(b, &wider, FRIT_NODES(array, indices, value_of(l, scatter->operands[2])));
}

static void lift_update(const lifter *l, const frit_node *update, const layer *y) {
    frit_builder *b = l->s->b;
    frit_ints shape = update->operands[0]->type.shape;
    int middle = middle_of(y, shape);
    frit_dims stacked = with_size_at(shape, middle, y->count);
    const frit_node *array = frit_build_reshape(b, retire(l, update->operands[0]), FRIT_VIEW(stacked));
    array =
        (update->op == FRIT_OP_SCATTER ? scatter_into_stack : update_stack)(l, update, array, middle, index_of(l, y));
    y->stack->latest = frit_build_reshape(b, array, y->stack->array->type.shape);
}

static const frit_node *in_three_dimensions(frit_builder *b, const layer *y, const frit_node *x, int64_t count) {
    return frit_build_reshape(b, x, FRIT_INTS(y->outer, count, frit_type_elements(y->slice->type) / y->outer));
}

/* The region, for operands that have stacks in place of the carried layers, and then those layers' indices. */
static const frit_function *carry_stacks(const lifter *l, const frit_node *control, int r, frit_node_list operands) {
    const frit_function *region = control->regions[r];
    const layer **carried = state_of(l, control)->carried;
    int skipped = control->op == FRIT_OP_CASE, count = operands.count - skipped;
    frit_builder b = frit_builder_nested(l->s->b);
    const frit_node **parameters = FRIT_ARRAY(l->s->scratch, const frit_node *, count);
    for (int k = 0; k < count; k++)
        parameters[k] = frit_build_parameter(&b, operands.at[skipped + k]->type);
    const frit_node **arguments = FRIT_COPY(l->s->scratch, const frit_node *, parameters, count);
    for (int i = 0, index = region->parameter_count; i < control->result_count; i++) {
        if (!carried[i])
            continue;
        int k = frit_updated_operand(control, i) - skipped;
        const frit_node *array = in_three_dimensions(&b, carried[i], parameters[k], carried[i]->count);
        array = frit_build_dynamic_slice_along(&b, array, 1, parameters[index++], 1);
        arguments[k] = frit_build_reshape(&b, array, region->nodes[k]->type.shape);
    }

    const frit_node **results = FRIT_ARRAY(l->s->scratch, const frit_node *, count + region->result_count);
    frit_build_inline(&b, region, arguments, results);
    if (control->op == FRIT_OP_WHILE && r == 0)
        return frit_end_region(l->s, &b, results, 1);
    for (int i = 0, index = region->parameter_count; i < control->result_count; i++) {
        if (!carried[i])
            continue;
        const frit_node *whole = parameters[frit_updated_operand(control, i) - skipped];
        const frit_node *array = in_three_dimensions(&b, carried[i], whole, carried[i]->count);
        array = frit_build_dynamic_update_along(&b, array, in_three_dimensions(&b, carried[i], results[i], 1), 1,
                                                parameters[index++]);
        results[i] = frit_build_reshape(&b, array, whole->type.shape);
    }
    for (int k = region->result_count; !skipped && k < count; k++)
        results[k] = parameters[k];
    return frit_end_region(l->s, &b, results, skipped ? region->result_count : count);
}

static void lift_control(const lifter *l, const frit_node *control) {
    frit_sweep *s = l->s;
    const layer **carried = state_of(l, control)->carried;
    frit_node_list operands = {0};
    for (int k = 0; k < control->operand_count; k++)
        FRIT_PUSH(s->scratch, operands, value_of(l, control->operands[k]));
    FRIT_ASSERT(operands.at);
    for (int i = 0; i < control->result_count; i++) {
        if (!carried[i])
            continue;
        int k = frit_updated_operand(control, i);
        operands.at[k] = retire(l, control->operands[k]);
        FRIT_PUSH(s->scratch, operands, index_of(l, carried[i]));
    }
    const frit_function **regions = FRIT_ARRAY(s->scratch, const frit_function *, control->region_count);
    for (int r = 0; r < control->region_count; r++)
        regions[r] = carry_stacks(l, control, r, operands);
    s->copies[control->id] = frit_build(s->b, (frit_node){.op = control->op,
                                                          .operands = operands.at,
                                                          .operand_count = operands.count,
                                                          .regions = regions,
                                                          .region_count = control->region_count});
    for (int i = 0; i < control->result_count; i++)
        if (carried[i])
            carried[i]->stack->latest = frit_build_result(s->b, s->copies[control->id], i);
}

/* A scatter is lifted at its result, which is what has the layer. */
static void rewrite(const lifter *l, const frit_node *node) {
    frit_sweep *s = l->s;
    const node_state *state = state_of(l, node);
    s->b->location = node->location;
    if (state->put_back) {
        s->copies[node->id] = latest_of(l, state->put_back);
    } else if (state->carried) {
        lift_control(l, node);
    } else if (state->layer && frit_update_of(node)) {
        lift_update(l, frit_update_of(node), state->layer);
    } else if (!state->layer) {
        for (int k = 0; k < node->operand_count; k++)
            s->copies[node->operands[k]->id] = value_of(l, node->operands[k]);
        frit_copy_node(s, node);
    }
}

const frit_function *frit_sweep_layers(frit_sweep *s) {
    const frit_function *function = s->function;
    lifter l = {s, NULL};
    bool found = false;
    for (int i = 0; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        if ((node->op != FRIT_OP_DYNAMIC_UPDATE_SLICE && node->op != FRIT_OP_CONCATENATE) ||
            frit_type_elements(node->type) < FRIT_MIN_UPDATED_ELEMENTS)
            continue;
        l.states = l.states ? l.states : FRIT_ARRAY(s->scratch, node_state, function->node_count);
        found |= node->op == FRIT_OP_CONCATENATE ? match_concatenation(&l, node) : match_update(&l, node);
    }
    if (!found)
        return function;
    frit_begin_sweep(s);
    for (int i = function->parameter_count; i < function->node_count; i++)
        rewrite(&l, function->nodes[i]);
    for (int i = 0; i < function->result_count; i++)
        s->copies[function->results[i]->id] = value_of(&l, function->results[i]);
    return frit_end_sweep(s);
}
