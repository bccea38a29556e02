/* JAX has no view of sliding windows, so programs gather them. If the indices are an affine function of their own
 * position, the gather is such a view after all. It then loads whole vectors, and a reduction of it can be a scan:
 *
 *     x[2 * iota[:, None] + iota]                     ->   windows(x, stride 2)
 *     vmap(dynamic_slice(x, i, size 500))(iota)       ->   windows(x, size 500)
 */
#include "passes/gathered_windows.h"

#include "ir/indexing.h"
#include "ops/scalar.h"
#include "passes/simplify.h"

#include <math.h>

enum { MAX_VISITS = 40, MIN_ELEMENTS = 1024 };

/* An element is `first` plus the sum of each slope times its position in that dimension. */
typedef struct affine {
    double first, slopes[FRIT_MAX_RANK];
} affine;

/* The least element for a side of -1, and the greatest for 1. */
static double extreme(const affine *a, frit_ints shape, int side) {
    double value = a->first;
    for (int d = 0; d < shape.count; d++)
        value += side * a->slopes[d] > 0 ? a->slopes[d] * (double)(shape.at[d] - 1) : 0;
    return value;
}

static bool find_affine(const frit_node *x, int *visits, affine *a);

static bool find_in_constant(const frit_node *x, affine *a) {
    const char *data = x->attrs.constant->value.data;
    frit_dtype dtype = x->type.dtype;
    frit_ints shape = x->type.shape;
    frit_dims strides = frit_dims_strides(shape);
    a->first = frit_load_number(dtype, data);
    for (int d = 0; d < shape.count; d++)
        if (shape.at[d] > 1)
            a->slopes[d] = frit_load_number(dtype, data + strides.at[d] * frit_dtypes[dtype].bytes) - a->first;
    for (int64_t i = 0; i < frit_type_elements(x->type); i++) {
        double expected = a->first;
        for (int d = 0; d < shape.count; d++) {
            int64_t position = i / strides.at[d] % shape.at[d];
            expected += a->slopes[d] * (double)position;
        }
        if (frit_load_number(dtype, data + i * frit_dtypes[dtype].bytes) != expected)
            return false;
    }
    return true;
}

/* Of reshapes, it follows only those that add or drop dimensions of size 1. */
static bool find_in_view(const frit_node *x, int *visits, affine *a) {
    frit_ints from = x->operands[0]->type.shape, to = x->type.shape;
    affine source;
    if (!find_affine(x->operands[0], visits, &source))
        return false;
    a->first = source.first;
    for (int d = 0, next = 0; d < from.count; d++) {
        if (from.at[d] == 1)
            continue;
        while (x->op == FRIT_OP_RESHAPE && to.at[next] == 1)
            next++;
        int64_t place = x->op == FRIT_OP_RESHAPE ? next++ : x->attrs.broadcast->broadcast_dimensions.at[d];
        if (to.at[place] != from.at[d])
            return false;
        a->slopes[place] = source.slopes[d];
    }
    return true;
}

static bool find_in_arithmetic(const frit_node *x, int *visits, affine *a) {
    affine p, q;
    if (!find_affine(x->operands[0], visits, &p) || !find_affine(x->operands[1], visits, &q))
        return false;
    bool multiplies = x->op == FRIT_OP_MULTIPLY, varies[2] = {false};
    double sign = x->op == FRIT_OP_SUBTRACT ? -1 : 1;
    a->first = multiplies ? p.first * q.first : p.first + sign * q.first;
    for (int d = 0; d < x->type.shape.count; d++) {
        a->slopes[d] = multiplies ? p.slopes[d] * q.first + q.slopes[d] * p.first : p.slopes[d] + sign * q.slopes[d];
        varies[0] |= p.slopes[d] != 0;
        varies[1] |= q.slopes[d] != 0;
    }
    return !(multiplies && varies[0] && varies[1]);
}

/* JAX counts a negative index from the end, with a select. */
static bool find_in_select(const frit_node *x, int *visits, affine *a) {
    const frit_node *test = x->operands[0];
    int64_t limit;
    return test->op == FRIT_OP_COMPARE && test->attrs.compare->comparison_direction == FRIT_LT &&
           test->operands[0] == x->operands[2] && frit_constant_index(test->operands[1], &limit) &&
           find_affine(x->operands[2], visits, a) && extreme(a, x->type.shape, -1) >= (double)limit;
}

/* Every value on the way must fit an i32, so none has wrapped, and the doubles are exact. */
static bool find_affine(const frit_node *x, int *visits, affine *a) {
    *a = (affine){0};
    if (--*visits < 0 || (x->type.dtype != FRIT_I32 && x->type.dtype != FRIT_I64))
        return false;
    bool found = true;
    switch (x->op) {
    case FRIT_OP_IOTA:
        a->slopes[x->attrs.iota->iota_dimension] = x->type.shape.at[x->attrs.iota->iota_dimension] > 1;
        break;
    case FRIT_OP_CONSTANT: found = find_in_constant(x, a); break;
    case FRIT_OP_CONVERT: found = find_affine(x->operands[0], visits, a); break;
    case FRIT_OP_BROADCAST:
    case FRIT_OP_RESHAPE: found = find_in_view(x, visits, a); break;
    case FRIT_OP_ADD:
    case FRIT_OP_SUBTRACT:
    case FRIT_OP_MULTIPLY: found = find_in_arithmetic(x, visits, a); break;
    case FRIT_OP_SELECT: found = find_in_select(x, visits, a); break;
    default: return false;
    }
    return found && fmax(extreme(a, x->type.shape, 1), -extreme(a, x->type.shape, -1)) <= INT32_MAX;
}

/* Along the operand's `axis`, element k of window i is at start + i * steps[0] + k * steps[1]. */
typedef struct windows {
    int64_t axis, start, limit, steps[2];
    int64_t places[2]; /* The dimensions of the result that i and k run along. */
} windows;

static bool find_windows(const frit_node *node, windows *w) {
    if (node->op != FRIT_OP_GATHER || frit_type_elements(node->type) < MIN_ELEMENTS)
        return false;
    const frit_gather_attrs *gather = node->attrs.gather;
    frit_ints shape = node->operands[0]->type.shape;
    frit_indexing indexing = frit_indexing_of(node);
    frit_dims listed = frit_dims_other(node->type.shape.count, gather->offset_dims, FRIT_NO_INTS);
    /* A window is either a second dimension of the indices, or the slice that each index starts. */
    if (gather->start_index_map.count != 1 || gather->operand_batching_dims.count ||
        listed.count != 1 + gather->collapsed_slice_dims.count ||
        !frit_ints_all(gather->collapsed_slice_dims, gather->start_index_map.at[0]))
        return false;
    w->axis = gather->start_index_map.at[0];
    for (int d = 0; d < shape.count; d++)
        if (d != w->axis && gather->slice_sizes.at[d] != shape.at[d])
            return false;
    affine a;
    if (!find_affine(node->operands[1], &(int){MAX_VISITS}, &a))
        return false;
    frit_dims batch = frit_index_batch_dims(&indexing);
    for (int i = 0; i < 2; i++) {
        w->steps[i] = i < listed.count ? (int64_t)a.slopes[batch.at[i]] : 1;
        w->places[i] = i < listed.count ? listed.at[i] : gather->offset_dims.at[w->axis];
    }
    w->start = (int64_t)a.first;
    w->limit = (int64_t)extreme(&a, indexing.indices.shape, 1) + gather->slice_sizes.at[w->axis];
    return w->steps[0] > 0 && w->steps[1] > 0 && w->start >= 0 && w->limit <= shape.at[w->axis];
}

bool frit_gathers_windows(const frit_node *node) {
    return find_windows(node, &(windows){0});
}

bool frit_view_gathered_windows(const frit_match *m) {
    windows w;
    if (m->on_scalars || !find_windows(m->node, &w))
        return false;
    const frit_node *x = frit_build_slice_along(m->b, m->node->operands[0], (int)w.axis, w.start, w.limit);
    int rank = x->type.shape.count;
    frit_windows_attrs attrs = {FRIT_INTS(w.axis), FRIT_INTS(m->node->type.shape.at[w.places[1]]),
                                FRIT_INTS(w.steps[0]), FRIT_INTS(w.steps[1])};
    x = frit_build(m->b, (frit_node){FRIT_OP_WINDOWS, FRIT_OPERANDS(x), .attrs.windows = &attrs});
    frit_dims others = frit_dims_other(rank, FRIT_INTS(w.axis), FRIT_NO_INTS), order = {0};
    for (int d = 0, next = 0; d <= rank; d++)
        frit_dims_push(&order, d == w.places[0] ? w.axis : d == w.places[1] ? rank : others.at[next++]);
    return frit_replace(m, frit_build_transpose(m->b, x, FRIT_VIEW(order)));
}
