/* Fuses a top_k with the dot that only it reads. Each item may have an offset, as in a search by distance:
 *
 *     top_k(q @ table.T, k)                                  ->   search(q, table)
 *     top_k(-(broadcast(half_norms) - q @ table.T), k)       ->   search(q, table, half_norms)
 */
#include "passes/searches.h"

#include "library/narrow.h"

enum {
    MIN_QUERIES = 8,      /* With fewer, the scores are little beside the table. */
    MIN_ITEMS = 1024,     /* With fewer, they stay in the cache anyway. */
    MIN_ITEMS_EACH = 128, /* For each that is kept. With fewer, too many pass through a heap. */
    MAX_DEPTH = 1024,     /* With more, a block of queries outgrows the cache. */
};

/* A value, in the function that is being built and in the one that is being read. */
typedef struct value {
    const frit_node *node, *original;
} value;

/* Moves to an operand. Returns false if anything else reads that, or if rewriting has changed its op. */
static bool descend(const frit_match *m, value *v, int operand) {
    *v = (value){v->node->operands[operand], v->original->operands[operand]};
    return v->node->op == v->original->op && m->uses[v->original->id] == 1;
}

static bool is_offset_of_items(const frit_node *x) {
    return x->op == FRIT_OP_BROADCAST &&
           frit_ints_equal(x->attrs.broadcast->broadcast_dimensions, FRIT_INTS(x->type.shape.count - 1)) &&
           x->operands[0]->type.shape.at[0] > 1;
}

/* Returns the dot under the scores, or NULL. */
static const frit_node *match_scores(const frit_match *m, frit_search_attrs *how, const frit_node **offsets) {
    value v = {m->node, m->original};
    bool is_private = descend(m, &v, 0);
    how->negates = is_private && v.node->op == FRIT_OP_NEGATE;
    if (how->negates)
        is_private = descend(m, &v, 0);
    how->subtracts = v.node->op == FRIT_OP_SUBTRACT;
    if (is_private && (how->subtracts || v.node->op == FRIT_OP_ADD)) {
        int side = !how->subtracts && is_offset_of_items(v.node->operands[1]);
        if (!is_offset_of_items(v.node->operands[side]))
            return NULL;
        *offsets = v.node->operands[side]->operands[0];
        is_private = descend(m, &v, !side);
    }
    return is_private && v.node->op == FRIT_OP_DOT && v.node->type.dtype == FRIT_F32 ? v.node : NULL;
}

bool frit_fuse_search(const frit_match *m) {
    frit_builder *b = m->b;
    frit_search_attrs how = {.k = m->node->attrs.top_k->k};
    const frit_node *operands[3] = {0}, *dot = m->library ? match_scores(m, &how, &operands[2]) : NULL;
    if (!dot)
        return false;
    const frit_dot_attrs *attrs = dot->attrs.dot;
    const frit_node *queries = dot->operands[0], *table = operands[1] = dot->operands[1];
    if (attrs->lhs_batching_dimensions.count || attrs->lhs_contracting_dimensions.count != 1 ||
        table->type.shape.count != 2 || attrs->rhs_contracting_dimensions.at[0] != 1 ||
        table->type.dtype != queries->type.dtype)
        return false;
    int64_t items = table->type.shape.at[0], depth = table->type.shape.at[1];
    int64_t count = frit_type_elements(dot->type) / items;
    if (count < MIN_QUERIES || items < frit_max(MIN_ITEMS, MIN_ITEMS_EACH * how.k) || !how.k || depth > MAX_DEPTH ||
        depth * frit_dtypes[table->type.dtype].bytes % FRIT_WORD_BYTES)
        return false;
    frit_dims order = frit_dims_other(queries->type.shape.count, attrs->lhs_contracting_dimensions, FRIT_NO_INTS);
    frit_dims_append(&order, attrs->lhs_contracting_dimensions);
    operands[0] = frit_build_reshape(b, frit_build_transpose(b, queries, FRIT_VIEW(order)), FRIT_INTS(count, depth));
    frit_node sketch = {FRIT_OP_SEARCH, .operands = operands, .operand_count = operands[2] ? 3 : 2,
                        .attrs.search = &how};
    frit_build_results(b, sketch, m->results);
    for (int i = 0; i < 2; i++)
        m->results[i] = frit_build_reshape(b, m->results[i], m->node->result_types[i].shape);
    return true;
}
