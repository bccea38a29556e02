/* If only one end of a sorted row is read, that end is selected. The rest of the row becomes padding, which nothing
 * reads.
 *
 *     sort(x: f32[1000])[990:]   ->   pad(x[reverse(top_k(rank(x), 10).indices)])[990:]
 */
#include "passes/sorts/parts.h"

/* Selecting more than one part in so many is no faster than sorting. */
enum { MIN_SHARE = 8 };

typedef struct read_range {
    int64_t begin, end;
} read_range;

typedef struct end_of_sort {
    frit_row_sort sort;
    int64_t count;
    bool is_last;
} end_of_sort;

static void widen(read_range *range, read_range other) {
    if (other.begin < other.end)
        *range = range->begin < range->end
                     ? (read_range){frit_min(range->begin, other.begin), frit_max(range->end, other.end)}
                     : other;
}

/* For each node, the places along its last dimension that anything reads. NULL if the function has no sort. */
static const read_range *find_read_ranges(const frit_sweep *s) {
    const frit_function *function = s->function;
    const read_range all = {0, INT64_MAX};
    int first = 0;
    while (first < function->node_count && function->nodes[first]->op != FRIT_OP_SORT)
        first++;
    if (first == function->node_count)
        return NULL;
    read_range *ranges = FRIT_ARRAY(s->scratch, read_range, function->node_count);
    for (int i = 0; i < function->result_count; i++)
        ranges[function->results[i]->id] = all;
    for (int i = function->node_count - 1; i > first; i--) {
        const frit_node *node = function->nodes[i];
        int last = node->type.shape.count - 1;
        read_range read = all;
        if (node->op == FRIT_OP_RESULT) {
            read = ranges[i];
        } else if (node->op == FRIT_OP_SLICE && last >= 0) {
            const frit_slice_attrs *slice = node->attrs.slice;
            read = (read_range){slice->start_indices.at[last], slice->limit_indices.at[last]};
        } else if (frit_reverses_rows(node)) {
            int64_t length = node->type.shape.at[last];
            read = (read_range){length - frit_min(ranges[i].end, length), length - ranges[i].begin};
        }
        for (int k = 0; k < node->operand_count; k++)
            widen(&ranges[node->operands[k]->id], read);
    }
    return ranges;
}

static const void *match(const frit_sweep *s, const void *ranges, const frit_node *node) {
    end_of_sort e;
    if (!frit_describe_row_sort(s->scratch, node, &e.sort))
        return NULL;
    const frit_dtype_info *info = &frit_dtypes[node->operands[e.sort.key]->type.dtype];
    if (!(info->kind & FRIT_KIND_INTEGER) && (info->kind != FRIT_KIND_FLOAT || info->bits < 16))
        return NULL;
    read_range read = ((const read_range *)ranges)[node->id];
    e.is_last = e.sort.length - read.begin < read.end;
    e.count = e.is_last ? e.sort.length - read.begin : read.end;
    return e.count > 0 && e.count <= e.sort.length / MIN_SHARE ? FRIT_COPY(s->scratch, end_of_sort, &e, 1) : NULL;
}

/* Integers in the order of the keys. Float arithmetic would flush subnormals, which a sort tells apart. */
static const frit_node *rank_of(frit_builder *b, const frit_node *key, bool is_canonical) {
    const frit_dtype_info *info = &frit_dtypes[key->type.dtype];
    if (info->kind != FRIT_KIND_FLOAT)
        return key;
    const frit_node *bits = frit_build_bitcast(b, key, frit_integer_dtype(FRIT_KIND_SIGNED, info->bits));
    uint64_t sign = UINT64_C(1) << (info->bits - 1);
    const frit_node *largest = frit_build_bits(b, bits->type, sign - 1);
    const frit_node *magnitude = frit_build_binary(b, FRIT_OP_AND, bits, largest);
    const frit_node *is_negative = frit_build_compare(b, FRIT_LT, bits, frit_build_bits(b, bits->type, 0));
    const frit_node *rank = frit_build_select(
        b, is_negative, frit_build_unary(b, is_canonical ? FRIT_OP_NEGATE : FRIT_OP_NOT, magnitude), bits);
    const frit_node *infinity = frit_build_bits(b, bits->type, sign - (UINT64_C(1) << info->mantissa_bits));
    return is_canonical ? frit_build_select(b, frit_build_compare(b, FRIT_GT, magnitude, infinity), largest, rank)
                        : rank;
}

/* Of equal keys, top_k puts the first first. A stable sort puts the last last, so that end is taken from behind. */
static const frit_node *select_places(frit_builder *b, const end_of_sort *e, const frit_node *key) {
    const frit_row_sort *sort = &e->sort;
    const frit_node *rank = rank_of(b, key, sort->is_canonical);
    if (e->is_last == sort->is_descending)
        rank = frit_build_unary(b, FRIT_OP_NOT, rank);
    if (e->is_last)
        rank = frit_build_reverse(b, rank, FRIT_INTS(sort->last));
    const frit_node *best = frit_build(
        b, (frit_node){.op = FRIT_OP_TOP_K, FRIT_OPERANDS(rank), .attrs.top_k = &(frit_top_k_attrs){e->count}});
    const frit_node *places = frit_build_result(b, best, 1);
    if (!e->is_last)
        return places;
    places =
        frit_build_binary(b, FRIT_OP_SUBTRACT, frit_build_bits(b, places->type, (uint64_t)sort->length - 1), places);
    return frit_build_reverse(b, places, FRIT_INTS(sort->last));
}

static void rewrite(frit_sweep *s, const frit_node *node, const void *matched) {
    const end_of_sort *e = matched;
    const frit_node **operands = frit_copied_operands(s, node);
    const frit_node *places = select_places(s->b, e, operands[e->sort.key]);
    frit_dims none = frit_dims_filled(e->sort.last + 1, 0), rest = none;
    rest.at[e->sort.last] = e->sort.length - e->count;
    for (int k = 0; k < node->operand_count; k++)
        operands[k] = frit_build_pad(s->b, frit_build_take_along_last(s->b, operands[k], places),
                                     frit_build_number(s->b, frit_scalar_type(operands[k]->type.dtype), 1),
                                     e->is_last ? FRIT_VIEW(rest) : FRIT_VIEW(none),
                                     e->is_last ? FRIT_VIEW(none) : FRIT_VIEW(rest), FRIT_VIEW(none));
    s->results[node->id] = operands;
}

const frit_function *frit_sweep_ends(frit_sweep *s) {
    const read_range *ranges = find_read_ranges(s);
    return ranges ? frit_sweep_with(s, ranges, match, rewrite) : s->function;
}
