#include "passes/sorts/sorts.h"

#include "ir/library_operation.h"
#include "passes/sorts/parts.h"

bool frit_describe_row_sort(frit_arena *arena, const frit_node *node, frit_row_sort *sort) {
    if (node->op != FRIT_OP_SORT)
        return false;
    frit_ints shape = node->result_types[0].shape;
    int last = shape.count - 1;
    if (node->attrs.sort->dimension != last || shape.at[last] < FRIT_MIN_LONG_ROW || shape.at[last] > INT32_MAX)
        return false;
    const frit_sort_attrs *attrs = frit_library_operation(arena, node)->attrs.sort;
    if (attrs->keys.count != 1)
        return false;
    int64_t key = attrs->keys.at[0];
    *sort = (frit_row_sort){node,
                            last,
                            shape.at[last],
                            (int)(key / FRIT_KEY_OPERAND),
                            key & FRIT_KEY_DESCENDING,
                            key & FRIT_KEY_CANONICAL,
                            attrs->contents};
    return !frit_dtype_is(node->operands[sort->key]->type.dtype, FRIT_KIND_COMPLEX);
}

bool frit_reverses_rows(const frit_node *node) {
    return node->op == FRIT_OP_REVERSE &&
           frit_ints_equal(node->attrs.axes->dimensions, FRIT_INTS(node->type.shape.count - 1));
}

static const void *match_whole_top_k(const frit_sweep *s, const void *context, const frit_node *node) {
    (void)s, (void)context;
    if (node->op != FRIT_OP_TOP_K || frit_dtype_is(node->operands[0]->type.dtype, FRIT_KIND_COMPLEX))
        return NULL;
    bool takes_all = frit_type_equal(node->operands[0]->type, node->result_types[0]);
    return takes_all && node->attrs.top_k->k >= FRIT_MIN_LONG_ROW ? node : NULL;
}

/* A top_k of the whole row is a sort, which is all that the other sweeps look for. */
static void write_as_sort(frit_sweep *s, const frit_node *top_k, const void *matched) {
    (void)matched;
    const frit_node *x = s->copies[top_k->operands[0]->id], *parameters[4];
    int last = x->type.shape.count - 1;
    frit_builder b = frit_builder_nested(s->b);
    for (int i = 0; i < 4; i++)
        parameters[i] = frit_build_parameter(&b, frit_scalar_type(top_k->result_types[i / 2].dtype));
    frit_compare_attrs order = {FRIT_GT, .total_order = frit_dtype_is(x->type.dtype, FRIT_KIND_FLOAT)};
    const frit_node *precedes = frit_build(
        &b, (frit_node){.op = FRIT_OP_COMPARE, FRIT_OPERANDS(parameters[0], parameters[1]), .attrs.compare = &order});
    const frit_function *comparator = frit_builder_end(&b, (frit_str){0}, &precedes, 1);
    s->copies[top_k->id] =
        frit_build(s->b, (frit_node){.op = FRIT_OP_SORT,
                                     FRIT_OPERANDS(x, frit_build_iota(s->b, top_k->result_types[1], last)),
                                     .regions = &comparator,
                                     .region_count = 1,
                                     .attrs.sort = &(frit_sort_attrs){.dimension = last}});
}

static const frit_function *sweep_whole_top_ks(frit_sweep *s) {
    return frit_sweep_with(s, NULL, match_whole_top_k, write_as_sort);
}

const frit_function *frit_select_sorted_ends(frit_arena *arena, const frit_function *function) {
    static frit_sweeper *const both[] = {sweep_whole_top_ks, frit_sweep_ends};
    return frit_run_sweeps(arena, function, &(frit_sweepers){.at = both, .count = FRIT_COUNT(both)});
}

const frit_function *frit_shorten_sorts(frit_arena *arena, const frit_function *function) {
    static frit_sweeper *const both[] = {frit_sweep_nuclei, frit_sweep_permutations};
    return frit_run_sweeps(arena, function, &(frit_sweepers){.at = both, .count = FRIT_COUNT(both)});
}
