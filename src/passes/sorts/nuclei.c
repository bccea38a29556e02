/* Top-p sampling sorts a row, sums its weights from the largest key down, and compares those sums with p. The *tail* is
 * the elements that come well after the sums have passed p. It can be found without sorting, and its order seldom
 * matters, so all its keys are made equal. The library sorts such a row in little more than one pass.
 *
 *     s = reverse(sort(x))                          t = a key such that softmax(x) sums to well over p from t up
 *     n = sum(cumsum(softmax(s)) < p)        ->     s = reverse(sort(x by select(x < t, -inf, x)))
 *     cutoff = s[n]                                 n = sum(cumsum(softmax(s)) < p)
 *                                                   cutoff = (if n is in the tail, s sorted again; else s)[n]
 *
 * The results are those of the whole sort, except that a sum over the row adds the tail's terms in another order. */
#include "ir/identity.h"
#include "passes/sorts/parts.h"

#include <math.h>

enum {
    BOUND_COUNT = 4, /* Bounds on a weight in the tail that are tried, each BOUND_STEP times the one before. */
    BOUND_STEP = 16,
    /* The tail gets at most half of the weight that is left after p, and none if that is under one part in so many. The
     * other half is far more than the sums' rounding errors. */
    MIN_LEFT = 256,
};

/* How a value changes if the tail is put in another order. */
typedef enum role {
    SAME,
    PERMUTED, /* Its own tail moves likewise. */
    RUNNING,  /* It is the running sum, whose tail changes but stays above p. */
    READER,   /* It is the same if it reads no element of a permuted operand's tail. That is checked as it runs. */
} role;

typedef struct fact {
    role role;
    bool is_descending; /* For a permuted value. */
    bool is_late;       /* It cannot be computed before the sort, even from the unsorted row. */
} fact;

typedef struct nucleus {
    frit_row_sort sort;
    fact *facts;
    const frit_node *scan, *limit; /* The running sum, and p. */
} nucleus;

static const fact *fact_of(const nucleus *n, const frit_node *node) {
    return &n->facts[node->id];
}

static bool is_permuted(const nucleus *n, const frit_node *node) {
    return fact_of(n, node)->role == PERMUTED;
}

static bool is_uniform_in_rows(const frit_node *node) {
    return node->op == FRIT_OP_BROADCAST &&
           frit_ints_find(node->attrs.broadcast->broadcast_dimensions, node->type.shape.count - 1) < 0;
}

/* The permuted operand of an elementwise op, if each other operand is permuted alike or is uniform. Otherwise NULL. */
static const frit_node *mapped_operand(const nucleus *n, const frit_node *node) {
    const frit_node *found = NULL;
    for (int k = 0; k < node->operand_count; k++) {
        const frit_node *x = node->operands[k];
        if (is_uniform_in_rows(x))
            continue;
        if (!is_permuted(n, x) || (found && fact_of(n, found)->is_descending != fact_of(n, x)->is_descending))
            return NULL;
        found = x;
    }
    return found;
}

static bool is_running_sum(const nucleus *n, const frit_node *node) {
    frit_dtype dtype = node->type.dtype;
    return node->op == FRIT_OP_SCAN && (dtype == FRIT_F32 || dtype == FRIT_F64) &&
           node->attrs.scan->dimension == n->sort.last && !node->attrs.scan->reverse &&
           frit_monoid_of(node->regions[0]) == FRIT_OP_ADD &&
           (frit_is_all_zero_bits(node->operands[1]) || frit_is_identity(node->operands[1], FRIT_OP_ADD)) &&
           fact_of(n, node->operands[0])->is_descending && !fact_of(n, node->operands[0])->is_late;
}

static bool compares_with_limit(nucleus *n, const frit_node *node) {
    if (node->op != FRIT_OP_COMPARE)
        return false;
    const frit_node *limit = node->operands[fact_of(n, node->operands[0])->role == RUNNING];
    if (!is_uniform_in_rows(limit) || fact_of(n, limit)->is_late || (n->limit && n->limit != limit))
        return false;
    n->limit = limit;
    return true;
}

static bool has_plain_bits(frit_dtype dtype) {
    return frit_dtype_is(dtype, FRIT_KIND_BITS) ||
           (frit_dtype_is(dtype, FRIT_KIND_FLOAT) && frit_dtypes[dtype].bits >= 8);
}

/* The one permuted operand that a select, a gather along the rows, or the undoing of the sort reads; or -1. */
static int read_operand(frit_arena *arena, const nucleus *n, const frit_node *node) {
    int found = -1;
    for (int k = 0; k < node->operand_count; k++) {
        const fact *x = fact_of(n, node->operands[k]);
        if (x->role == RUNNING || (x->role == PERMUTED && (found >= 0 || !x->is_descending)))
            return -1;
        found = x->role == PERMUTED ? k : found;
    }
    frit_row_sort second;
    if (node->op == FRIT_OP_SELECT)
        return found > 0 ? found : -1;
    if (node->op == FRIT_OP_GATHER) {
        const frit_gather_attrs *a = node->attrs.gather;
        bool is_along_rows =
            frit_ints_equal(a->start_index_map, FRIT_INTS(n->sort.last)) && a->slice_sizes.at[n->sort.last] == 1;
        return found == 0 && is_along_rows ? 0 : -1;
    }
    bool undoes = node->operand_count == 2 && frit_describe_row_sort(arena, node, &second) && second.key == found &&
                  frit_undoes_sort(arena, &second) && second.contents.at[!found] == FRIT_HOLDS_ANYTHING &&
                  has_plain_bits(node->operands[!found]->type.dtype);
    return undoes ? found : -1;
}

/* For a node that reads the running sum or a permuted value. False if the tail's order could matter to it. */
static bool find_role(frit_arena *arena, nucleus *n, const frit_node *node, fact *f) {
    const frit_node *x = node->operands[0];
    const frit_node *mapped = frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE) ? mapped_operand(n, node) : NULL;
    if (mapped || (frit_reverses_rows(node) && is_permuted(n, x))) {
        f->role = PERMUTED;
        f->is_descending = mapped ? fact_of(n, mapped)->is_descending : !fact_of(n, x)->is_descending;
        return true;
    }
    if (node->op == FRIT_OP_REDUCE)
        return node->result_count == 1 && is_permuted(n, x) && frit_monoid_of(node->regions[0]) != FRIT_OP_COUNT &&
               frit_ints_equal(node->attrs.axes->dimensions, FRIT_INTS(n->sort.last));
    f->is_late = true;
    if (!n->scan && is_running_sum(n, node))
        n->scan = node;
    /* The sum of the weights before each element is over p in the tail too. */
    if (node == n->scan || (node->op == FRIT_OP_SUBTRACT && x == n->scan && node->operands[1] == x->operands[0])) {
        f->role = RUNNING;
        return true;
    }
    if (read_operand(arena, n, node) >= 0) {
        f->role = READER;
        return true;
    }
    return node->operand_count == 2 &&
           (fact_of(n, x)->role == RUNNING || fact_of(n, node->operands[1])->role == RUNNING) &&
           compares_with_limit(n, node);
}

static bool find_facts(const frit_sweep *s, nucleus *n) {
    const frit_function *function = s->function;
    size_t bytes = (size_t)function->node_count * sizeof(fact);
    n->facts = n->facts ? memset(n->facts, 0, bytes) : FRIT_ARRAY(s->scratch, fact, function->node_count);
    for (int i = n->sort.node->id + 1; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        fact *f = &n->facts[i];
        bool is_affected = false;
        f->is_late = frit_has_effects(node) || node->op == FRIT_OP_WHILE || node->op == FRIT_OP_CASE;
        for (int k = 0; k < node->operand_count; k++) {
            const fact *x = fact_of(n, node->operands[k]);
            is_affected |= x->role == PERMUTED || x->role == RUNNING;
            f->is_late |= x->is_late;
        }
        if (frit_producer_of(node) == n->sort.node)
            *f = (fact){PERMUTED, .is_descending = n->sort.is_descending};
        else if (is_affected && !find_role(s->scratch, n, node, f))
            return false;
    }
    for (int i = 0; i < function->result_count; i++)
        if (is_permuted(n, function->results[i]) || fact_of(n, function->results[i])->role == RUNNING)
            return false;
    return n->limit != NULL;
}

/* Builds the weights and p from the unsorted row. Sums and maxima over the row come out as they would after the sort.
 */
static const frit_node **compute_unsorted(frit_sweep *s, const nucleus *n) {
    const frit_node *sort = n->sort.node;
    const frit_node **values = FRIT_COPY(s->scratch, const frit_node *, s->copies, s->function->node_count);
    for (int i = sort->id + 1; i <= frit_max(n->scan->id, n->limit->id); i++) {
        const frit_node *node = s->function->nodes[i];
        if (n->facts[i].is_late)
            continue;
        const frit_node **operands = FRIT_ARRAY(s->scratch, const frit_node *, node->operand_count);
        for (int k = 0; k < node->operand_count; k++)
            operands[k] = values[node->operands[k]->id];
        if (frit_producer_of(node) == sort)
            values[i] = values[sort->operands[node->attrs.position->index]->id];
        else
            values[i] = is_permuted(n, node) && node->op == FRIT_OP_REVERSE ? operands[0]
                                                                            : frit_build_like(s->b, node, operands);
    }
    return values;
}

static const frit_node *reduce_rows(frit_builder *b, frit_op monoid, const frit_node *x) {
    return frit_build_reduce(b, monoid, x, FRIT_INTS(x->type.shape.count - 1));
}

/* Repeats `x` along the last dimensions of the shape. */
static const frit_node *spread(frit_builder *b, const frit_node *x, frit_ints shape) {
    frit_dims leading = frit_dims_range(0, x->type.shape.count);
    return frit_build_broadcast(b, x, shape, FRIT_VIEW(leading));
}

static const frit_node *scaled(frit_builder *b, const frit_node *x, double factor) {
    return frit_build_binary(b, FRIT_OP_MULTIPLY, x, frit_build_number(b, x->type, factor));
}

static const frit_node *or_zero(frit_builder *b, const frit_node *holds, const frit_node *x) {
    return frit_build_select(b, holds, x, frit_build_number(b, x->type, 0));
}

/* For each row, the weight that its tail may have. It is 0 unless the weights and p are ordinary. */
static const frit_node *budget_of(frit_builder *b, const frit_node *weights, const frit_node *limits) {
    const frit_node *total = reduce_rows(b, FRIT_OP_ADD, weights);
    const frit_node *limit =
        frit_build_reshape(b, frit_build_slice_along(b, limits, total->type.shape.count, 0, 1), total->type.shape);
    const frit_node *left = frit_build_binary(b, FRIT_OP_SUBTRACT, total, limit);
    const frit_node *least = frit_build_binary(b, FRIT_OP_MINIMUM, limit, reduce_rows(b, FRIT_OP_MINIMUM, weights));
    const frit_node *is_ordinary =
        frit_build_binary(b, FRIT_OP_AND, frit_build_compare(b, FRIT_GE, least, frit_build_number(b, least->type, 0)),
                          frit_build_compare(b, FRIT_GT, left, scaled(b, total, 1.0 / MIN_LEFT)));
    return or_zero(b, is_ordinary, scaled(b, left, 0.5));
}

/* Marks light elements, whose weights together are within the budget. */
static const frit_node *find_light(frit_builder *b, const frit_node *weights, const frit_node *budget) {
    frit_ints shape = weights->type.shape;
    const frit_node *best = frit_build_number(b, budget->type, 0);
    double share = 1.0 / (double)shape.at[shape.count - 1];
    for (int i = 0; i < BOUND_COUNT; i++, share *= BOUND_STEP) {
        const frit_node *bound = scaled(b, budget, share);
        const frit_node *under = or_zero(b, frit_build_compare(b, FRIT_LT, weights, spread(b, bound, shape)), weights);
        best = frit_build_select(b, frit_build_compare(b, FRIT_LT, reduce_rows(b, FRIT_OP_ADD, under), budget), bound,
                                 best);
    }
    const frit_node *bounds = spread(b, best, shape);
    const frit_node *has_bound = frit_build_compare(b, FRIT_GT, bounds, frit_build_number(b, bounds->type, 0));
    return frit_build_binary(b, FRIT_OP_AND, has_bound, frit_build_compare(b, FRIT_LT, weights, bounds));
}

/* Marks the keys that are under all those of the heavy elements. A row that has a NaN gets no tail. */
static const frit_node *find_tail(frit_sweep *s, const nucleus *n, const frit_node *keys) {
    frit_builder *b = s->b;
    const frit_node **values = compute_unsorted(s, n), *weights = values[n->scan->operands[0]->id];
    const frit_node *is_light = find_light(b, weights, budget_of(b, weights, values[n->limit->id]));
    is_light = frit_build_binary(b, FRIT_OP_AND, is_light, frit_build_compare(b, FRIT_EQ, keys, keys));
    const frit_node *heavy = frit_build_select(b, is_light, frit_build_number(b, keys->type, INFINITY), keys);
    return frit_build_compare(b, FRIT_LT, keys, spread(b, reduce_rows(b, FRIT_OP_MINIMUM, heavy), keys->type.shape));
}

/* Sorts the arrays by the first of them, in the order of the program's sort. */
static const frit_node *sort_by_first(frit_builder *b, const frit_row_sort *model, const frit_node *const *arrays,
                                      int count) {
    const frit_function *order = model->node->regions[0];
    frit_builder region = frit_builder_nested(b);
    const frit_node **arguments = FRIT_ARRAY(b->arena, const frit_node *, order->parameter_count), *precedes;
    for (int i = 0; i < 2 * count; i++) {
        const frit_node *parameter = frit_build_parameter(&region, frit_scalar_type(arrays[i / 2]->type.dtype));
        if (i < 2)
            arguments[2 * model->key + i] = parameter;
    }
    frit_build_inline(&region, order, arguments, &precedes);
    const frit_function *comparator = frit_builder_end(&region, (frit_str){0}, &precedes, 1);
    return frit_build(b, (frit_node){.op = FRIT_OP_SORT,
                                     .operands = arrays,
                                     .operand_count = count,
                                     .regions = &comparator,
                                     .region_count = 1,
                                     .attrs = model->node->attrs});
}

/* The new sort's keys as they were, and for each row the number of elements before its tail. */
typedef struct partly_sorted {
    const frit_node *keys, *counts;
} partly_sorted;

static partly_sorted sort_partly(frit_sweep *s, const nucleus *n) {
    frit_builder *b = s->b;
    const frit_node *sort = n->sort.node, *keys = s->copies[sort->operands[n->sort.key]->id];
    const frit_node *in_tail = find_tail(s, n, keys);
    const frit_node **arrays = FRIT_ARRAY(s->scratch, const frit_node *, 1 + sort->operand_count);
    arrays[0] = frit_build_select(b, in_tail, frit_build_number(b, keys->type, -INFINITY), keys);
    for (int k = 0; k < sort->operand_count; k++)
        arrays[1 + k] = s->copies[sort->operands[k]->id];
    const frit_node *sorted = sort_by_first(b, &n->sort, arrays, 1 + sort->operand_count);
    for (int k = 0; k < sort->operand_count; k++)
        arrays[k] = frit_build_result(b, sorted, 1 + k);
    s->results[sort->id] = arrays;
    const frit_node *in_head = frit_build_convert(b, frit_build_unary(b, FRIT_OP_NOT, in_tail), FRIT_I32);
    return (partly_sorted){arrays[n->sort.key], reduce_rows(b, FRIT_OP_ADD, in_head)};
}

static const frit_node *any_of(frit_builder *b, const frit_node *x) {
    frit_dims all = frit_dims_range(0, x->type.shape.count);
    return frit_build_reduce(b, FRIT_OP_OR, x, FRIT_VIEW(all));
}

/* Whether a gather's index is in its row's tail. Where rows and indices do not simply pair up, any row's counts. */
static const frit_node *gathers_from_tail(frit_builder *b, const frit_node *gather, const frit_node *indices,
                                          const frit_node *counts) {
    const frit_gather_attrs *a = gather->attrs.gather;
    int64_t rows = frit_type_elements(counts->type);
    frit_ints batching = a->start_indices_batching_dims;
    frit_dims ascending = frit_dims_ascending(indices->type.shape.count, batching);
    bool pairs_up = frit_type_elements(indices->type) == rows && frit_ints_equal(batching, FRIT_VIEW(ascending)) &&
                    frit_elements_along(indices->type.shape, batching) == rows;
    frit_dims all = frit_dims_range(0, counts->type.shape.count);
    counts = pairs_up ? frit_build_reshape(b, counts, indices->type.shape)
                      : frit_build_reduce(b, FRIT_OP_MINIMUM, counts, FRIT_VIEW(all));
    /* As unsigned, a huge index stays huge. A negative one only costs the whole sort. */
    return any_of(b, frit_build_compare(b, FRIT_GE, frit_build_convert(b, indices, FRIT_U64),
                                        frit_build_convert(b, counts, FRIT_U64)));
}

static const frit_node *as_bits(frit_builder *b, const frit_node *x) {
    int bits = frit_dtypes[x->type.dtype].bits;
    return frit_dtype_is(x->type.dtype, FRIT_KIND_FLOAT)
               ? frit_build_bitcast(b, x, frit_integer_dtype(FRIT_KIND_UNSIGNED, bits))
               : x;
}

/* Undoing the sort moves the tail's values among themselves, which changes nothing if they are all alike. */
static const frit_node *needs_tail(frit_builder *b, const frit_node *reader, const frit_node *const *operands, int read,
                                   const frit_node *counts) {
    if (reader->op == FRIT_OP_GATHER)
        return gathers_from_tail(b, reader, operands[1], counts);
    frit_ints shape = operands[read]->type.shape;
    int last = shape.count - 1;
    const frit_node *matters;
    if (reader->op == FRIT_OP_SELECT) {
        matters = read == 1 ? operands[0] : frit_build_unary(b, FRIT_OP_NOT, operands[0]);
    } else {
        const frit_node *bits = as_bits(b, operands[!read]);
        const frit_node *ends = frit_build_slice_along(b, bits, last, shape.at[last] - 1, shape.at[last]);
        matters = frit_build_compare(b, FRIT_NE, bits, spread(b, ends, shape));
    }
    const frit_node *places = frit_build_iota(b, (frit_type){FRIT_I32, shape}, last);
    return any_of(b, frit_build_binary(b, FRIT_OP_AND, matters,
                                       frit_build_compare(b, FRIT_GE, places, spread(b, counts, shape))));
}

/* The descending array `x`, with its tail sorted too if that `is_needed`. Sorts are stable, so the tail is still in its
 * first order, and sorting it now gives what the program's sort would have. */
static const frit_node *finish_sorting(frit_builder *b, const nucleus *n, const frit_node *is_needed,
                                       const frit_node *keys, const frit_node *x) {
    const frit_function *branches[2];
    frit_ints turned = n->sort.is_descending ? FRIT_NO_INTS : FRIT_INTS(n->sort.last);
    for (int i = 0; i < 2; i++) {
        frit_builder branch = frit_builder_nested(b);
        const frit_node *own_keys = frit_build_parameter(&branch, keys->type),
                        *result = frit_build_parameter(&branch, x->type);
        if (i) {
            const frit_node *sorted =
                sort_by_first(&branch, &n->sort, FRIT_NODES(own_keys, frit_build_reverse(&branch, result, turned)), 2);
            result = frit_build_reverse(&branch, frit_build_result(&branch, sorted, 1), turned);
        }
        branches[i] = frit_builder_end(&branch, (frit_str){0}, &result, 1);
    }
    frit_node choice = {.op = FRIT_OP_CASE,
                        FRIT_OPERANDS(frit_build_convert(b, is_needed, FRIT_I32), keys, x),
                        .regions = branches,
                        .region_count = 2};
    return frit_build_result(b, frit_build(b, choice), 0);
}

static void copy_reader(frit_sweep *s, const nucleus *n, const frit_node *reader, partly_sorted sorted) {
    int read = read_operand(s->scratch, n, reader);
    FRIT_ASSERT(read >= 0 && sorted.keys && sorted.counts);
    const frit_node **operands = frit_copied_operands(s, reader);
    operands[read] =
        finish_sorting(s->b, n, needs_tail(s->b, reader, operands, read, sorted.counts), sorted.keys, operands[read]);
    if (reader->op != FRIT_OP_SORT) {
        s->copies[reader->id] = frit_build_like(s->b, reader, operands);
        return;
    }
    operands[!read] = frit_build_put_along_last(s->b, operands[!read], operands[read]);
    operands[read] = frit_build_iota(s->b, operands[read]->type, n->sort.last);
    s->results[reader->id] = operands;
}

static bool has_scan_after(const frit_function *function, int first) {
    for (int i = first; i < function->node_count; i++)
        if (function->nodes[i]->op == FRIT_OP_SCAN)
            return true;
    return false;
}

/* A sort that this sweep made has a key of its own first, which nothing reads. */
static bool is_candidate(const frit_sweep *s, const frit_node *node, nucleus *n) {
    *n = (nucleus){.facts = n->facts};
    if (!frit_describe_row_sort(s->scratch, node, &n->sort) || !has_scan_after(s->function, node->id))
        return false;
    const frit_dtype_info *info = &frit_dtypes[node->operands[n->sort.key]->type.dtype];
    bool is_key_read = false;
    for (int i = node->id + 1; i < s->function->node_count; i++) {
        const frit_node *result = s->function->nodes[i];
        is_key_read |= frit_producer_of(result) == node && result->attrs.position->index == n->sort.key;
    }
    return is_key_read && info->kind == FRIT_KIND_FLOAT && info->bits >= 16 && find_facts(s, n);
}

const frit_function *frit_sweep_nuclei(frit_sweep *s) {
    const frit_function *function = s->function;
    nucleus n = {0};
    int found = 0;
    while (found < function->node_count && !is_candidate(s, function->nodes[found], &n))
        found++;
    if (found == function->node_count)
        return function;
    FRIT_ASSERT(n.facts && n.scan && n.limit);
    frit_begin_sweep(s);
    partly_sorted sorted = {0};
    for (int i = function->parameter_count; i < function->node_count; i++) {
        s->b->location = function->nodes[i]->location;
        if (i == found)
            sorted = sort_partly(s, &n);
        else if (n.facts[i].role == READER)
            copy_reader(s, &n, function->nodes[i], sorted);
        else
            frit_copy_node(s, function->nodes[i]);
    }
    return frit_end_sweep(s);
}
