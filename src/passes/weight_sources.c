#include "passes/weight_sources.h"

#include "base/table.h"
#include "ir/indexing.h"

enum {
    MAX_VISITS = 96,
    MAX_VIEW_DEPTH = 24, /* Each view takes some kilobytes of the stack. */
    MAX_RUNS = 8,
};

typedef struct tracer {
    frit_weight_source found;
    int64_t elements; /* Of the array that it starts from. */
    struct {
        const frit_node *node;
        int64_t element;
    } visits[MAX_VISITS];
    int count, view_depth;
    bool has_failed;
} tracer;

static void follow(tracer *t, const frit_node *node, int64_t element);

static frit_dims position_of(frit_ints shape, int64_t element) {
    frit_dims at = frit_dims_filled(shape.count, 0);
    for (int d = shape.count - 1; d >= 0; element /= shape.at[d--])
        at.at[d] = element % shape.at[d];
    return at;
}

static void follow_position(tracer *t, const frit_node *node, const frit_dims *at) {
    int64_t element = 0;
    for (int d = 0; d < node->type.shape.count; d++)
        element = element * node->type.shape.at[d] + at->at[d];
    follow(t, node, element);
}

static void follow_gather(tracer *t, const frit_node *node, const frit_dims *at) {
    frit_indexing g = frit_indexing_of(node);
    frit_dims windows = frit_operand_window_dims(&g), batches = frit_index_batch_dims(&g);
    frit_dims in_operand = frit_dims_filled(g.operand_rank, 0), in_indices = frit_dims_filled(g.indices.shape.count, 0);
    for (int d = 0, window = 0, batch = 0; d < at->count; d++) {
        if (frit_ints_find(g.window_dims, d) >= 0)
            in_operand.at[windows.at[window++]] = at->at[d];
        else
            in_indices.at[batches.at[batch++]] = at->at[d];
    }
    for (int i = 0; i < g.operand_batching_dims.count; i++)
        in_operand.at[g.operand_batching_dims.at[i]] = in_indices.at[g.indices_batching_dims.at[i]];
    follow_position(t, node->operands[0], &in_operand);
    follow_position(t, node->operands[1], &in_indices);
}

static void follow_part(tracer *t, const frit_node *node, frit_dims *at) {
    int64_t axis = node->attrs.axis->dimension;
    int part = 0;
    while (at->at[axis] >= node->operands[part]->type.shape.at[axis])
        at->at[axis] -= node->operands[part++]->type.shape.at[axis];
    t->found.parts = frit_hash_word(t->found.parts, (uint64_t)part);
    follow_position(t, node->operands[part], at);
}

static int64_t operand_index(const frit_node *node, const frit_dims *at, int d) {
    switch (node->op) {
    case FRIT_OP_BROADCAST:
        return at->at[node->attrs.broadcast->broadcast_dimensions.at[d]] % node->operands[0]->type.shape.at[d];
    case FRIT_OP_TRANSPOSE: return at->at[frit_ints_find(node->attrs.transpose->permutation, d)];
    case FRIT_OP_SLICE: return node->attrs.slice->start_indices.at[d] + at->at[d] * node->attrs.slice->strides.at[d];
    case FRIT_OP_REVERSE:
        return frit_ints_find(node->attrs.axes->dimensions, d) < 0 ? at->at[d] : node->type.shape.at[d] - 1 - at->at[d];
    default: return at->at[d];
    }
}

__attribute__((noinline)) static void follow_view(tracer *t, const frit_node *node, int64_t element) {
    frit_dims at = position_of(node->type.shape, element), source = {.count = node->operands[0]->type.shape.count};
    t->has_failed |= ++t->view_depth > MAX_VIEW_DEPTH;
    switch (node->op) {
    case FRIT_OP_GATHER: follow_gather(t, node, &at); break;
    case FRIT_OP_CONCATENATE: follow_part(t, node, &at); break;
    case FRIT_OP_PAD:
    case FRIT_OP_WINDOWS: t->has_failed = true; break;
    default:
        for (int d = 0; d < source.count; d++)
            source.at[d] = operand_index(node, &at, d);
        follow_position(t, node->operands[0], &source);
    }
    t->view_depth--;
}

static void note_array(tracer *t, const frit_node *array, int64_t offset) {
    frit_weight_source *found = &t->found;
    if (!found->array || frit_type_elements(array->type) > frit_type_elements(found->array->type)) {
        int64_t displaced = found->offset;
        found->array = array;
        found->offset = offset;
        offset = displaced;
    }
    found->others = frit_hash_word(found->others, (uint64_t)offset);
}

/* Codes are also taken apart, and scaled, by division. */
static bool is_costly_for_each_weight(const tracer *t, const frit_node *node) {
    return frit_has_trait(node, FRIT_TRAIT_COSTLY) && node->op != FRIT_OP_DIVIDE && node->op != FRIT_OP_REMAINDER &&
           frit_type_elements(node->type) >= t->elements;
}

static void follow(tracer *t, const frit_node *node, int64_t element) {
    if (frit_splat_of(node) || node->op == FRIT_OP_IOTA)
        return;
    for (int i = 0; i < t->count; i++)
        if (t->visits[i].node == node && t->visits[i].element == element)
            return;
    t->has_failed |= t->count == MAX_VISITS || is_costly_for_each_weight(t, node) || !frit_type_elements(node->type);
    if (t->has_failed)
        return;
    t->visits[t->count].node = node;
    t->visits[t->count++].element = element;
    if (node->op == FRIT_OP_RESHAPE || frit_reduces_nothing(frit_producer_of(node)))
        follow(t, frit_producer_of(node)->operands[0], element);
    else if (frit_has_trait(node, FRIT_TRAIT_VIEW))
        follow_view(t, node, element);
    else if (!frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE))
        note_array(t, node, element);
    else
        for (int k = 0; k < node->operand_count; k++)
            follow(t, node->operands[k], element);
}

frit_weight_source frit_find_weight_source(const frit_node *x, int64_t element) {
    tracer t = {.elements = frit_type_elements(x->type)};
    follow(&t, x, element);
    return t.has_failed ? (frit_weight_source){0} : t.found;
}

/* The least divisor of `size` that is above `divisor`. */
static int64_t next_divisor(int64_t size, int64_t divisor) {
    int64_t d = divisor + 1;
    for (; d <= size / d; d++)
        if (size % d == 0)
            return d;
    for (d = frit_min(size / d, d - 1); size % d; d--)
        continue;
    return size / d;
}

frit_strided_runs frit_find_strided_runs(const frit_node *x, int dimension) {
    int64_t first = frit_find_weight_source(x, 0).offset, step = frit_dims_strides(x->type.shape).at[dimension];
    int64_t sizes[MAX_RUNS], strides[MAX_RUNS];
    int count = 0;
    for (int64_t rest = x->type.shape.at[dimension]; rest > 1; count++) {
        int64_t stride = frit_find_weight_source(x, step).offset - first;
        int64_t size = count + 1 < MAX_RUNS ? next_divisor(rest, 1) : rest;
        while (size < rest &&
               (uint64_t)(frit_find_weight_source(x, size * step).offset - first) == (uint64_t)size * (uint64_t)stride)
            size = next_divisor(rest, size);
        sizes[count] = size;
        strides[count] = stride;
        step *= size;
        rest /= size;
    }
    frit_strided_runs runs = {0};
    while (count--) {
        frit_dims_push(&runs.sizes, sizes[count]);
        frit_dims_push(&runs.strides, strides[count]);
    }
    return runs;
}

int64_t frit_find_group_size(const frit_node *x, int dimension) {
    int64_t length = x->type.shape.at[dimension], step = frit_dims_strides(x->type.shape).at[dimension], size = 1;
    uint64_t first = frit_find_weight_source(x, 0).others;
    while (size < length && frit_find_weight_source(x, size * step).others == first)
        size = next_divisor(length, size);
    return size;
}
