/* JAX writes a ragged dot as a dense one: it copies the rows for every group, and zeroes those of the other groups.
 * This finds that form, so that the library multiplies each row only by its own group's matrix. With
 *
 *     masked(x) = select(starts[g] <= iota[r] and iota[r] < ends[g], broadcast(x), 0)
 *
 *     dot(masked(x): [g,r,i], w: [g,i,j]) over g and i                   ->   ragged_dot(x, w, starts, ends): [r,j]
 *     dot(masked(x): [g,r,i], masked(y): [g,r,j]) over r, for each g     ->   ragged_dot(x, y, starts, ends): [g,i,j]
 *
 * The second is the gradient of the weights. The sums are the same, but for the products of zero with what is not
 * finite. Other dimensions are merged into the batches, parts, rows and columns that ops/attrs.h describes. */
#include "library/narrow.h"
#include "ops/scalar.h"
#include "passes/passes.h"

/* An array that is broadcast or transposed into an operand of the dot. */
typedef struct spread {
    const frit_node *source;
    frit_dims places; /* The operand's dimension for each of the source's. */
} spread;

typedef struct masked_rows {
    spread rows, starts, ends;
    int64_t ragged; /* The dimension that the iota counts. */
    frit_ints shape;
} masked_rows;

/* One operand of the dot, with the roles of its dimensions. */
typedef struct side {
    const frit_node *node;
    frit_ints batching, contracting;
    frit_dims free;
    int first_free; /* In the dot's result. */
    bool is_masked;
    masked_rows masked;
} side;

static spread follow_views(spread s) {
    for (;; s.source = s.source->operands[0]) {
        const frit_node *x = s.source;
        if (x->op == FRIT_OP_TRANSPOSE) {
            frit_dims inverse = frit_dims_inverse(x->attrs.transpose->permutation);
            s.places = frit_dims_pick(FRIT_VIEW(s.places), FRIT_VIEW(inverse));
        } else if (x->op == FRIT_OP_BROADCAST && frit_ints_find(x->operands[0]->type.shape, 1) < 0) {
            s.places = frit_dims_pick(FRIT_VIEW(s.places), x->attrs.broadcast->broadcast_dimensions);
        } else {
            return s;
        }
    }
}

static spread operand_of(spread s, int operand) {
    return follow_views((spread){s.source->operands[operand], s.places});
}

static bool varies_along(const spread *s, int64_t dimension) {
    return frit_ints_find(FRIT_VIEW(s->places), dimension) >= 0;
}

/* Matches `low direction high`, or its mirror image, in integers that an i64 holds. */
static bool match_comparison(spread test, frit_direction direction, frit_direction mirrored, spread *low,
                             spread *high) {
    if (test.source->op != FRIT_OP_COMPARE)
        return false;
    frit_dtype dtype = test.source->operands[0]->type.dtype;
    int64_t actual = test.source->attrs.compare->comparison_direction;
    *low = operand_of(test, actual == mirrored);
    *high = operand_of(test, actual != mirrored);
    return (actual == direction || actual == mirrored) && frit_dtype_is(dtype, FRIT_KIND_INTEGER) && dtype != FRIT_U64;
}

/* The dimension that an iota counts without wrapping, or -1. */
static int64_t counted_dimension(spread iota) {
    if (iota.source->op != FRIT_OP_IOTA)
        return -1;
    int64_t own = iota.source->attrs.iota->iota_dimension;
    frit_type type = iota.source->type;
    int value_bits = frit_dtypes[type.dtype].bits - frit_dtype_is(type.dtype, FRIT_KIND_SIGNED);
    return (type.shape.at[own] - 1) >> value_bits ? -1 : iota.places.at[own];
}

static bool match_mask(spread mask, masked_rows *out) {
    for (int first = 0; mask.source->op == FRIT_OP_AND && first < 2; first++) {
        spread above, below;
        if (!match_comparison(operand_of(mask, first), FRIT_LE, FRIT_GE, &out->starts, &above) ||
            !match_comparison(operand_of(mask, !first), FRIT_LT, FRIT_GT, &below, &out->ends))
            continue;
        out->ragged = counted_dimension(above);
        return out->ragged >= 0 && out->ragged == counted_dimension(below) &&
               !varies_along(&out->starts, out->ragged) && !varies_along(&out->ends, out->ragged);
    }
    return false;
}

/* A dot's algorithm rounds its operands, and a rounding leaves a zero as it is. */
static bool is_rounding(const frit_node *x) {
    return (x->op == FRIT_OP_CONVERT || x->op == FRIT_OP_REDUCE_PRECISION) && x->type.dtype != FRIT_F8E8M0FNU;
}

/* With a builder, it also applies to the rows any roundings that came after the mask. */
static bool match_masked_rows(frit_builder *b, spread s, masked_rows *out) {
    const frit_node *x = s.source;
    if (is_rounding(x)) {
        if (!match_masked_rows(b, operand_of(s, 0), out))
            return false;
        out->rows.source = b ? frit_build_like(b, x, &out->rows.source) : out->rows.source;
        return true;
    }
    const void *fill = x->op == FRIT_OP_SELECT ? frit_splat_of(x->operands[2]) : NULL;
    if (!fill || frit_dtype_is(x->type.dtype, FRIT_KIND_COMPLEX) || frit_load_number(x->type.dtype, fill) != 0)
        return false;
    out->rows = operand_of(s, 1);
    return match_mask(operand_of(s, 0), out);
}

static spread whole(const frit_node *x) {
    return (spread){x, frit_dims_range(0, x->type.shape.count)};
}

static side side_of(frit_builder *b, const frit_node *dot, int operand) {
    const frit_dot_attrs *attrs = dot->attrs.dot;
    side s = {dot->operands[operand], operand ? attrs->rhs_batching_dimensions : attrs->lhs_batching_dimensions,
              .contracting = operand ? attrs->rhs_contracting_dimensions : attrs->lhs_contracting_dimensions};
    s.free = frit_dims_other(s.node->type.shape.count, s.batching, s.contracting);
    s.first_free = operand ? dot->type.shape.count - s.free.count : s.batching.count;
    s.masked.shape = s.node->type.shape;
    s.is_masked = match_masked_rows(b, follow_views(whole(s.node)), &s.masked);
    return s;
}

static bool bounds_vary_along(const masked_rows *m, int64_t dimension) {
    return varies_along(&m->starts, dimension) || varies_along(&m->ends, dimension);
}

/* The dimensions of the masked operand, by what they become in the ragged dot. The ragged one is the first of `r`. */
typedef struct layout {
    frit_dims b, p, r, g, i;
} layout;

/* The groups are the dimensions along which the bounds vary and the rows do not. */
static bool is_group(const masked_rows *m, int64_t dimension) {
    return bounds_vary_along(m, dimension) && !varies_along(&m->rows, dimension);
}

/* Returns false unless there are groups, and the bounds are the same all along each row. */
static bool find_layout(const side *x, bool contracts_rows, layout *l) {
    const masked_rows *m = &x->masked;
    frit_ints along = contracts_rows ? x->contracting : FRIT_VIEW(x->free);
    frit_ints across = contracts_rows ? FRIT_VIEW(x->free) : x->contracting;
    *l = (layout){.r = {{m->ragged}, 1}};
    for (int k = 0; k < x->batching.count; k++)
        frit_dims_push(contracts_rows && is_group(m, x->batching.at[k]) ? &l->g : &l->b, x->batching.at[k]);
    for (int k = 0; k < along.count; k++)
        if (along.at[k] != m->ragged)
            frit_dims_push(bounds_vary_along(m, along.at[k]) || along.at[k] < m->ragged ? &l->p : &l->r, along.at[k]);
    for (int k = 0; k < across.count; k++) {
        bool is_of_groups = !contracts_rows && is_group(m, across.at[k]);
        if (!is_of_groups && bounds_vary_along(m, across.at[k]))
            return false;
        frit_dims_push(is_of_groups ? &l->g : &l->i, across.at[k]);
    }
    return l->g.count && frit_ints_find(along, m->ragged) >= 0;
}

/* Gives the array one dimension for each list of the operand's dimensions. It varies along no others. */
static const frit_node *arrange(frit_builder *b, const spread *s, frit_ints shape, const frit_dims *lists, int count) {
    frit_dims order = {0}, merged = {0}, places = {0};
    for (int k = 0; k < count; k++) {
        frit_dims_append(&order, FRIT_VIEW(lists[k]));
        frit_dims_push(&merged, frit_elements_along(shape, FRIT_VIEW(lists[k])));
    }
    for (int d = 0; d < s->places.count; d++)
        frit_dims_push(&places, frit_ints_find(FRIT_VIEW(order), s->places.at[d]));
    frit_dims sizes = frit_dims_pick(shape, FRIT_VIEW(order));
    const frit_node *x = frit_build_broadcast(b, s->source, FRIT_VIEW(sizes), FRIT_VIEW(places));
    return frit_build_reshape(b, x, FRIT_VIEW(merged));
}

/* The dimensions after the ragged one make each of its positions several rows. */
static const frit_node *arrange_bounds(frit_builder *b, const masked_rows *m, const spread *bounds, const layout *l) {
    const frit_node *x = arrange(b, bounds, m->shape, (frit_dims[]){l->b, l->p, l->g}, 3);
    x = frit_build_convert(b, x, FRIT_I64);
    int64_t length = m->shape.at[m->ragged], rows_each = frit_elements_along(m->shape, FRIT_VIEW(l->r)) / length;
    if (rows_each == 1)
        return x;
    x = frit_build_clamp(b, frit_build_bits(b, x->type, 0), x, frit_build_bits(b, x->type, (uint64_t)length));
    return frit_build_binary(b, FRIT_OP_MULTIPLY, x, frit_build_bits(b, x->type, (uint64_t)rows_each));
}

/* The dimensions of `y` that the dot pairs with these of `x`. */
static frit_dims partners(const side *x, const side *y, frit_dims dimensions) {
    for (int k = 0; k < dimensions.count; k++) {
        int batch = frit_ints_find(x->batching, dimensions.at[k]);
        dimensions.at[k] =
            batch >= 0 ? y->batching.at[batch] : y->contracting.at[frit_ints_find(x->contracting, dimensions.at[k])];
    }
    return dimensions;
}

/* Appends the dimensions of the dot's result that these of an operand become. */
static void append_results(frit_dims *order, const side *s, frit_dims dimensions) {
    for (int k = 0; k < dimensions.count; k++) {
        int batch = frit_ints_find(s->batching, dimensions.at[k]);
        frit_dims_push(order,
                       batch >= 0 ? batch : s->first_free + frit_ints_find(FRIT_VIEW(s->free), dimensions.at[k]));
    }
}

/* The type to give both operands, or FRIT_TOKEN if the library has none that is exact. */
static frit_dtype choose_type(const frit_match *m, frit_ragged_dot_attrs how, int64_t terms) {
    frit_dtype lhs = m->node->operands[0]->type.dtype, rhs = m->node->operands[1]->type.dtype;
    frit_dtype sums = frit_sum_dtype(lhs, rhs, m->node->type.dtype);
    bool is_integer = frit_dtype_is(sums, FRIT_KIND_INTEGER);
    if (lhs == rhs && !how.contracts_rows && frit_has_narrow_kernels(m->library, lhs, rhs) &&
        terms * frit_dtypes[lhs].bytes % FRIT_WORD_BYTES == 0 &&
        (is_integer ? frit_dtypes[sums].bits <= 32 : lhs == FRIT_BF16 && sums == FRIT_F32))
        return lhs;
    return sums == FRIT_F32 || sums == FRIT_F64 ? sums : FRIT_TOKEN;
}

static bool is_same_spread(const side *x, const side *y, const spread *of_x, const spread *of_y) {
    frit_dims places = partners(x, y, of_x->places);
    return of_x->source == of_y->source && frit_ints_equal(FRIT_VIEW(places), FRIT_VIEW(of_y->places));
}

/* Whether `y` has the same mask as `x`, and rows that are the same for each group. */
static bool is_masked_alike(const side *x, const side *y, const layout *l) {
    frit_dims groups = partners(x, y, l->g);
    for (int k = 0; y->is_masked && k < groups.count; k++)
        if (varies_along(&y->masked.rows, groups.at[k]))
            return false;
    return y->is_masked && partners(x, y, l->r).at[0] == y->masked.ragged &&
           is_same_spread(x, y, &x->masked.starts, &y->masked.starts) &&
           is_same_spread(x, y, &x->masked.ends, &y->masked.ends);
}

/* The weights keep their layout, if their terms are innermost. */
static const frit_node *arrange_rhs(frit_builder *b, const side *x, const side *y, const layout *l,
                                    frit_ragged_dot_attrs *how) {
    frit_ints shape = y->node->type.shape;
    frit_dims batches = partners(x, y, l->b);
    if (how->contracts_rows)
        return arrange(b, &y->masked.rows, shape,
                       (frit_dims[]){batches, partners(x, y, l->p), partners(x, y, l->r), y->free}, 4);
    spread weights = follow_views(whole(y->node));
    frit_dims terms = partners(x, y, l->i);
    how->transposes_rhs =
        weights.places.count && frit_ints_find(FRIT_VIEW(terms), weights.places.at[weights.places.count - 1]) >= 0;
    const frit_dims lists[] = {batches, partners(x, y, l->g), how->transposes_rhs ? y->free : terms,
                               how->transposes_rhs ? terms : y->free};
    return arrange(b, &weights, shape, lists, 4);
}

static bool replace_with_ragged_dot(const frit_match *m, const side *x, const side *y) {
    frit_builder *b = m->b;
    const masked_rows *masked = &x->masked;
    frit_ragged_dot_attrs how = {.contracts_rows = frit_ints_find(x->contracting, masked->ragged) >= 0};
    layout l;
    if (!x->is_masked || !find_layout(x, how.contracts_rows, &l) || (how.contracts_rows && !is_masked_alike(x, y, &l)))
        return false;
    frit_dtype dtype = choose_type(m, how, frit_elements_along(masked->shape, FRIT_VIEW(l.i)));
    if (dtype == FRIT_TOKEN)
        return false;
    const frit_node *lhs = arrange(b, &masked->rows, masked->shape, (frit_dims[]){l.b, l.p, l.r, l.i}, 4);
    const frit_node *rhs = arrange_rhs(b, x, y, &l, &how);
    const frit_node *positions = frit_build_iota(b, (frit_type){FRIT_I64, FRIT_INTS(lhs->type.shape.at[2])}, 0);
    frit_node sketch = {.op = FRIT_OP_RAGGED_DOT,
                        FRIT_OPERANDS(frit_build_convert(b, lhs, dtype), frit_build_convert(b, rhs, dtype),
                                      arrange_bounds(b, masked, &masked->starts, &l),
                                      arrange_bounds(b, masked, &masked->ends, &l), positions),
                        .attrs.ragged_dot = &how};
    frit_dims order = {0};
    append_results(&order, x, l.b);
    append_results(&order, x, how.contracts_rows ? l.g : l.p);
    append_results(&order, x, how.contracts_rows ? l.i : l.r);
    append_results(&order, y, y->free);
    frit_dims sizes = frit_dims_pick(m->node->type.shape, FRIT_VIEW(order)), back = frit_dims_inverse(FRIT_VIEW(order));
    const frit_node *result = frit_build_reshape(b, frit_build(b, sketch), FRIT_VIEW(sizes));
    return frit_replace(m,
                        frit_build_convert(b, frit_build_transpose(b, result, FRIT_VIEW(back)), m->node->type.dtype));
}

/* Where the rows are contracted, the side that comes first gives the result's rows. */
static bool skip_masked_rows(const frit_match *m) {
    side lhs = side_of(m->b, m->node, 0), rhs = side_of(m->b, m->node, 1);
    return !m->on_scalars && (replace_with_ragged_dot(m, &lhs, &rhs) || replace_with_ragged_dot(m, &rhs, &lhs));
}

static const frit_rule rules[] = {{FRIT_OP_DOT, "skip-masked-rows", skip_masked_rows}};

const frit_pass frit_ragged_dots_pass = FRIT_PASS("ragged-dots", rules);

static bool has_masked_side(const frit_node *node) {
    return node->op == FRIT_OP_DOT && (side_of(NULL, node, 0).is_masked || side_of(NULL, node, 1).is_masked);
}

bool frit_has_ragged_dots(const frit_function *function) {
    return frit_has_node(function, has_masked_side);
}
