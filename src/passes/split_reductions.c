/* Splits long reductions and scans into blocks, as split-K does for a matrix product:
 *
 *     sum(x: f32[65536])   ->   sum(sum(reshape(x, [16,4096]), axis 1), axis 0)
 *
 * That bounds the rounding error of a sum, gives the threads work when there are few results, and keeps a reduction
 * down columns within the cache. The blocks depend on shapes alone, so the bits do not depend on the number of threads.
 * Sums and products of narrow floats are also widened to f32 here. */
#include "ir/thin_product.h"
#include "passes/passes.h"

enum {
    ROW_BLOCK = 4096,   /* Terms in a block, if they are contiguous, so that many lanes share them. */
    COLUMN_BLOCK = 128, /* Terms in a block otherwise, when each result adds them one after another. */
    SHORT_RUN = 8,      /* So few contiguous terms do not fill a vector. */
    SCAN_BLOCK = 2048,
};

typedef struct reduction {
    frit_builder *b;
    frit_op monoid;
    const frit_function *body;
    const frit_node *identity;
} reduction;

/* The largest divisor of `length` from a quarter of `limit` up to it; or else 0. */
static int64_t even_block(int64_t length, int64_t limit) {
    for (int64_t block = limit; block > 1 && 4 * block >= limit; block--)
        if (length % block == 0)
            return block;
    return 0;
}

static const frit_node *split_dimension(frit_builder *b, const frit_node *x, int64_t axis, int64_t block) {
    frit_dims shape = {0};
    for (int d = 0; d < x->type.shape.count; d++) {
        if (d == axis)
            frit_dims_push(&shape, x->type.shape.at[d] / block);
        frit_dims_push(&shape, d == axis ? block : x->type.shape.at[d]);
    }
    return frit_build_reshape(b, x, FRIT_VIEW(shape));
}

static int64_t block_limit(frit_ints shape, frit_ints dimensions) {
    int64_t run = 1;
    for (int d = shape.count - 1; d >= 0 && (shape.at[d] == 1 || frit_ints_find(dimensions, d) >= 0); d--)
        run *= shape.at[d];
    return run > SHORT_RUN ? ROW_BLOCK : COLUMN_BLOCK;
}

/* The dimensions ascend. */
static const frit_node *reduce_in_blocks(const reduction *r, const frit_node *x, const frit_node *init,
                                         frit_ints dimensions) {
    frit_ints shape = x->type.shape;
    frit_dims sizes = frit_dims_pick(shape, dimensions);
    int64_t limit = block_limit(shape, dimensions), inner = 1;
    if (frit_ints_product(FRIT_VIEW(sizes)) <= 2 * limit)
        return frit_build_reduce_with(r->b, r->body, x, init, dimensions);

    /* A block is the dimensions after `cut`, and as much of that one as fits. */
    int cut = dimensions.count - 1;
    while (inner * sizes.at[cut] <= limit)
        inner *= sizes.at[cut--];
    int axis = (int)dimensions.at[cut];
    int64_t length = sizes.at[cut], block = even_block(length, limit / inner);
    if (!block && 4 * inner >= limit)
        block = 1;
    /* No block size divides the length, so the remainder is reduced apart. */
    if (!block) {
        int64_t even = length - length % (limit / inner);
        const frit_node *head = reduce_in_blocks(r, frit_build_slice_along(r->b, x, axis, 0, even), init, dimensions);
        const frit_node *tail =
            reduce_in_blocks(r, frit_build_slice_along(r->b, x, axis, even, length), r->identity, dimensions);
        return frit_build_binary(r->b, r->monoid, head, tail);
    }
    frit_dims within = {0};
    for (int i = cut; i < dimensions.count; i++)
        frit_dims_push(&within, dimensions.at[i] + 1);
    x = frit_build_reduce_with(r->b, r->body, split_dimension(r->b, x, axis, block), r->identity, FRIT_VIEW(within));
    return reduce_in_blocks(r, x, init, (frit_ints){dimensions.at, cut + 1});
}

static const frit_node *scan_whole(const reduction *r, const frit_node *x, const frit_node *init,
                                   frit_scan_attrs attrs) {
    return frit_build(
        r->b,
        (frit_node){
            .op = FRIT_OP_SCAN, FRIT_OPERANDS(x, init), .regions = &r->body, .region_count = 1, .attrs.scan = &attrs});
}

static const frit_node *pad_along(const reduction *r, const frit_node *x, const frit_node *fill, frit_scan_attrs along,
                                  int64_t first, int64_t last) {
    frit_dims none = frit_dims_filled(x->type.shape.count, 0), low = none, high = none;
    low.at[along.dimension] = along.reverse ? last : first;
    high.at[along.dimension] = along.reverse ? first : last;
    return frit_build_pad(r->b, x, fill, FRIT_VIEW(low), FRIT_VIEW(high), FRIT_VIEW(none));
}

/* Each block is scanned by itself, and combined with the scan of the totals of the blocks before it. */
static const frit_node *scan_in_blocks(const reduction *r, const frit_node *x, const frit_node *init,
                                       frit_scan_attrs attrs) {
    frit_builder *b = r->b;
    int64_t axis = attrs.dimension, length = x->type.shape.at[axis], block = even_block(length, SCAN_BLOCK);
    if (length <= 2 * (int64_t)SCAN_BLOCK)
        return scan_whole(r, x, init, attrs);
    if (!block) {
        int64_t spare = frit_round_up(length, SCAN_BLOCK) - length;
        /* The barrier makes the padded array be stored once. Otherwise every block would test for padding. */
        frit_node barrier = {.op = FRIT_OP_OPTIMIZATION_BARRIER,
                             FRIT_OPERANDS(pad_along(r, x, r->identity, attrs, 0, spare))};
        frit_build_results(b, barrier, &x);
        return pad_along(r, scan_in_blocks(r, x, init, attrs), init, attrs, 0, -spare);
    }
    const frit_node *blocks =
        scan_whole(r, split_dimension(b, x, axis, block), r->identity, (frit_scan_attrs){axis + 1, attrs.reverse});
    int64_t last = attrs.reverse ? 0 : block - 1;
    frit_dims others = frit_dims_other(blocks->type.shape.count, FRIT_INTS(axis + 1), FRIT_NO_INTS);
    frit_dims totals_shape = frit_dims_pick(blocks->type.shape, FRIT_VIEW(others));
    const frit_node *totals = frit_build_reshape(b, frit_build_slice_along(b, blocks, (int)axis + 1, last, last + 1),
                                                 FRIT_VIEW(totals_shape));
    const frit_node *before = pad_along(r, scan_in_blocks(r, totals, init, attrs), init, attrs, 1, -1);
    before = frit_build_broadcast(b, before, blocks->type.shape, FRIT_VIEW(others));
    return frit_build_reshape(b, frit_build_binary(b, r->monoid, before, blocks), x->type.shape);
}

static bool regroup(const frit_match *m) {
    const frit_node *node = m->node;
    reduction r = {m->b, frit_monoid_of(node->regions[0]), node->regions[0], NULL};
    if (r.monoid == FRIT_OP_COUNT || frit_sums_thin_product(node))
        return false;
    frit_dtype result_type = frit_result_type(node, 0).dtype, dtype = result_type;
    if (frit_is_narrow_float(dtype) && (r.monoid == FRIT_OP_ADD || r.monoid == FRIT_OP_MULTIPLY)) {
        dtype = FRIT_F32;
        r.body = frit_build_combiner(m->b, r.monoid, dtype);
    }
    r.identity = frit_build_identity(m->b, frit_scalar_type(dtype), r.monoid);
    const frit_node *x = frit_build_convert(m->b, node->operands[0], dtype),
                    *init = frit_build_convert(m->b, node->operands[1], dtype);
    if (node->op == FRIT_OP_SCAN) {
        x = scan_in_blocks(&r, x, init, *node->attrs.scan);
    } else {
        frit_dims ascending = frit_dims_ascending(x->type.shape.count, node->attrs.axes->dimensions);
        x = reduce_in_blocks(&r, x, init, FRIT_VIEW(ascending));
    }
    return frit_replace(m, frit_build_convert(m->b, x, result_type));
}

static const frit_rule rules[] = {
    {FRIT_OP_REDUCE, "reduce-in-blocks", regroup},
    {FRIT_OP_SCAN, "scan-in-blocks", regroup},
};

const frit_pass frit_split_reductions_pass = FRIT_PASS("split-reductions", rules);
