/* Visits each node at each position where an iteration needs it, as emission will. Of an element it keeps only which
 * loops it depends on and whether it is a constant. Equal elements get one number (value numbering), so that their
 * instructions count once. */
#include "lower/analysis/accesses.h"

#include "lower/elements/elements.h"
#include "lower/elements/sizes.h"
#include "lower/views.h"
#include "ops/scalar.h"
#include "plan/nest.h"

/* An op on an array inside a region counts once for each element, up to so many. */
enum { MAX_COUNTED_ELEMENTS = 1024 };

typedef struct element {
    int number;           /* 0 if there is no element. */
    uint64_t loops;       /* Those that it depends on. */
    const void *constant; /* Its bytes, or NULL. */
    bool needs_data;      /* It would not fold to a constant even if all those loops were unrolled. */
} element;

/* A node at a position, with an element for each result; or an operation on some elements, with its one result. */
typedef struct memo {
    const void *what;
    const frit_index *flat;
    int operands[3];
    element *elements;
} memo;

typedef struct analysis {
    frit_arena *arena;
    frit_accesses *found;
    FRIT_VECTOR(frit_nest_access) accesses;
    frit_view_mapper mapper;
    frit_table memos;
    int numbers;
    const bool *is_stored;
} analysis;

/* Their addresses name the operations that no node stands for. */
static const char both_hold, choice;

static const element *elements_at(analysis *a, const frit_node *node, frit_position position);

static element element_at(analysis *a, const frit_node *node, frit_position position) {
    return *elements_at(a, node, position);
}

static bool same_memo(const void *item, const void *key) {
    const memo *x = item, *y = key;
    return x->what == y->what && x->flat == y->flat && !memcmp(x->operands, y->operands, sizeof x->operands);
}

/* The elements are zeroed if the key is new. */
static element *memo_for(analysis *a, memo key, int count) {
    uint64_t hash = frit_hash_word((uintptr_t)key.what, (uintptr_t)key.flat);
    hash =
        frit_hash_word(hash + (uint64_t)key.operands[0], (uint64_t)key.operands[1] << 32 | (uint32_t)key.operands[2]);
    const memo *known = frit_table_find(&a->memos, hash, same_memo, &key);
    if (known)
        return known->elements;
    key.elements = FRIT_ARRAY(a->arena, element, count);
    frit_table_add(a->arena, &a->memos, hash, FRIT_COPY(a->arena, memo, &key, 1));
    return key.elements;
}

static void count_instructions(analysis *a, uint64_t loops, int64_t size) {
    a->found->instructions[frit_loop_depth(loops)] += size;
}

static element new_element(analysis *a, uint64_t loops, bool needs_data, int64_t size) {
    count_instructions(a, loops, size);
    return (element){.number = ++a->numbers, .loops = loops, .needs_data = needs_data};
}

static element operation(analysis *a, const void *what, const element *operands, int count, int size) {
    memo key = {.what = what};
    element all = {0};
    for (int i = 0; i < count; i++) {
        key.operands[i] = operands[i].number;
        all.loops |= operands[i].loops;
        all.needs_data |= operands[i].needs_data;
    }
    element *result = memo_for(a, key, 1);
    if (!result->number)
        *result = new_element(a, all.loops, all.needs_data, size);
    return *result;
}

/* The atom of a start has its element's number, which is negated if that needs data. */
static bool is_indirect(const frit_index *index) {
    for (int i = 0; i < index->count; i++) {
        const frit_atom *atom = index->terms[i].atom;
        if (atom->operand ? is_indirect(atom->operand) : atom->value < 0)
            return true;
    }
    return false;
}

static void note(analysis *a, frit_access_kind kind, const frit_index *index, int array) {
    FRIT_PUSH(a->arena, a->accesses, ((frit_nest_access){kind, index, array, is_indirect(index)}));
}

static const frit_index *read_start(void *context, frit_start start) {
    analysis *a = context;
    frit_dtype dtype = start.indices->type.dtype;
    element read = element_at(a, start.indices, start.position);
    if (read.constant)
        return frit_index_constant(a->mapper.x, frit_clamp_start(dtype, read.constant, start.limit));
    return frit_index_leaf(a->mapper.x, (frit_atom){.kind = FRIT_ATOM_DATA,
                                                    .max = start.limit,
                                                    .loops = start.position.flat->loops,
                                                    .value = read.needs_data ? -read.number : read.number});
}

static const frit_index *read_scatter_start(void *context, frit_start start) {
    analysis *a = context;
    a->found->ordered_loops |= start.position.flat->loops;
    return read_start(a, start);
}

static element load(analysis *a, int array, frit_dtype dtype, const frit_index *index) {
    note(a, FRIT_ACCESS_LOAD, index, array);
    return new_element(a, index->loops, array != FRIT_NO_ARRAY || is_indirect(index), frit_decode_size(dtype));
}

static void store(analysis *a, int result, frit_dtype dtype, const frit_index *index, element stored) {
    note(a, FRIT_ACCESS_STORE, index, a->found->domain->nest->parameter_count + result);
    count_instructions(a, stored.loops, frit_encode_size(dtype));
}

/* The index as a vector, or the mask of its test. */
static element index_element(analysis *a, frit_access_kind kind, const frit_index *index) {
    note(a, kind, index, FRIT_NO_ARRAY);
    element *known = memo_for(a, (memo){.flat = index, .operands = {kind == FRIT_ACCESS_IOTA}}, 1);
    if (!known->number)
        *known = new_element(a, index->loops, is_indirect(index), index->count > 0);
    return *known;
}

static element source_element(analysis *a, frit_view_source source) {
    return element_at(a, source.node, source.position);
}

static element test_source(analysis *a, frit_access_kind kind, const frit_view_source *source) {
    element mask = {0};
    for (int i = 0; i < source->tests.count; i++) {
        element holds = index_element(a, kind, source->tests.at[i]);
        mask = mask.number ? operation(a, &both_hold, (element[]){mask, holds}, 2, 1) : holds;
    }
    return mask;
}

static element select_element(analysis *a, const frit_node *view, element mask, element if_set, element if_clear) {
    if (!mask.number || if_set.number == if_clear.number)
        return if_set;
    return operation(a, &choice, (element[]){mask, if_set, if_clear}, 3, frit_select_size(view->type.dtype));
}

static element view_element(analysis *a, const frit_node *view, frit_position position) {
    frit_view_source source;
    element result = {0};
    if (view->op == FRIT_OP_CONCATENATE) {
        for (frit_part_cursor cursor = {0}; frit_next_part(&a->mapper, view, position, &cursor, &source);) {
            element mask = test_source(a, FRIT_ACCESS_PART_TEST, &source);
            result = select_element(a, view, mask, source_element(a, source), result);
        }
        return result;
    }
    source = frit_main_source(&a->mapper, view, position);
    if (!source.node)
        return source_element(a, frit_fallback_source(&a->mapper, view, position));
    element mask = test_source(a, FRIT_ACCESS_EDGE_TEST, &source);
    result = source_element(a, source);
    if (!mask.number)
        return result;
    return select_element(a, view, mask, result, source_element(a, frit_fallback_source(&a->mapper, view, position)));
}

static int elementwise_size(const frit_node *node, const element *operands) {
    const void *constants[3] = {0};
    for (int k = 0; k < node->operand_count; k++)
        constants[k] = operands[k].constant;
    return frit_elementwise_size(node, constants);
}

static element elementwise_element(analysis *a, const frit_node *node, frit_position position) {
    element operands[3];
    for (int k = 0; k < node->operand_count; k++)
        operands[k] = element_at(a, node->operands[k], position);
    element result = operation(a, node, operands, node->operand_count, elementwise_size(node, operands));
    /* The emitter folds only simple arithmetic on integers. */
    result.needs_data |= frit_has_trait(node, FRIT_TRAIT_COSTLY) || !frit_dtype_is(node->type.dtype, FRIT_KIND_BITS);
    return result;
}

static element constant_element(analysis *a, const frit_node *node, const frit_index *index) {
    if (index->count)
        return load(a, FRIT_NO_ARRAY, node->type.dtype, index);
    element result = new_element(a, 0, false, 0);
    result.constant =
        (const char *)node->attrs.constant->value.data + index->constant * frit_dtypes[node->type.dtype].bytes;
    return result;
}

static element iota_element(analysis *a, const frit_node *iota, frit_position position) {
    const frit_index *index = position.at[iota->attrs.iota->iota_dimension];
    element count = index_element(a, FRIT_ACCESS_IOTA, index);
    int size = frit_convert_size(FRIT_I32, iota->type.dtype);
    return size ? operation(a, iota, &count, 1, size) : count;
}

static element made_opaque(analysis *a, frit_dtype dtype, element x) {
    int size = frit_opaque_size(dtype);
    return size ? new_element(a, x.loops, true, size) : x;
}

/* Only the size of a region counts. The few that read tables do so at no index that a schedule could improve. The
 * results overwrite the first arguments. */
static void apply_region(analysis *a, const frit_function *region, element *arguments) {
    element *values = FRIT_ARRAY(a->arena, element, region->node_count);
    memcpy(values, arguments, (size_t)region->parameter_count * sizeof *values);
    for (int i = region->parameter_count; i < region->node_count; i++) {
        const frit_node *node = region->nodes[i];
        uint64_t loops = 0;
        for (int k = 0; k < node->operand_count; k++)
            loops |= values[node->operands[k]->id].loops;
        int64_t size = frit_must_be_opaque(node, false) ? frit_opaque_size(node->type.dtype) : 0;
        if (frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE)) {
            element operands[3];
            for (int k = 0; k < node->operand_count; k++)
                operands[k] = values[node->operands[k]->id];
            size += elementwise_size(node, operands) * frit_min(frit_type_elements(node->type), MAX_COUNTED_ELEMENTS);
        }
        values[i] = new_element(a, loops, true, size);
        values[i].constant = frit_splat_of(node);
    }
    for (int i = 0; i < region->result_count; i++)
        arguments[i] = values[region->results[i]->id];
}

/* A short reduction is unrolled. */
static void reduce_elements(analysis *a, const frit_node *reduce, frit_position position, element *results) {
    frit_indexer *x = a->mapper.x;
    int count = reduce->result_count;
    element *arguments = FRIT_ARRAY(a->arena, element, 2 * count);
    for (int i = 0; i < count; i++)
        arguments[i] = element_at(a, reduce->operands[count + i], frit_scalar_position(x));
    for (int64_t t = 0; t < frit_reduced_length(reduce); t++) {
        frit_position term = frit_term_position(x, reduce, position, frit_index_constant(x, t));
        for (int i = 0; i < count; i++)
            arguments[count + i] = element_at(a, reduce->operands[i], term);
        apply_region(a, reduce->regions[0], arguments);
    }
    memcpy(results, arguments, (size_t)count * sizeof *results);
}

static element single_element(analysis *a, const frit_node *node, frit_position position) {
    if (frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE))
        return elementwise_element(a, node, position);
    if (frit_is_lowered_as_view(node))
        return view_element(a, node, position);
    switch (node->op) {
    case FRIT_OP_CONSTANT: return constant_element(a, node, position.flat);
    case FRIT_OP_IOTA: return iota_element(a, node, position);
    default: FRIT_ASSERT(node->op == FRIT_OP_PARAMETER); return load(a, node->id, node->type.dtype, position.flat);
    }
}

/* A long reduction has the same elements wherever it is used: those of the current iteration. */
static element *memo_of_node(analysis *a, const frit_node *node, const frit_index *flat) {
    return memo_for(a, (memo){.what = node, .flat = frit_is_long_reduction(node) ? NULL : flat},
                    frit_result_count(node));
}

static const element *elements_at(analysis *a, const frit_node *node, frit_position position) {
    node = frit_skip_barriers(node);
    if (node->op == FRIT_OP_RESULT)
        return elements_at(a, node->operands[0], position) + node->attrs.position->index;
    element *elements = memo_of_node(a, node, position.flat);
    if (elements->number)
        return elements;
    if (node->op == FRIT_OP_REDUCE)
        reduce_elements(a, node, position, elements);
    else
        elements[0] = single_element(a, node, position);
    for (int i = 0; i < frit_result_count(node) && frit_must_be_opaque(node, a->is_stored[node->id]); i++)
        elements[i] = made_opaque(a, frit_result_type(node, i).dtype, elements[i]);
    return elements;
}

/* The row-major number that the loops from `first` up to `end` have reached. */
static const frit_index *flat_index(analysis *a, int first, int end) {
    frit_indexer *x = a->mapper.x;
    const frit_index *flat = frit_index_constant(x, 0);
    for (int level = first; level < end; level++) {
        frit_plain_loop loop = a->found->loops.at[level];
        frit_atom counter = {
            .kind = FRIT_ATOM_COUNTER, .max = loop.extent - 1, .loops = frit_loop_bit(level), .value = level};
        flat = frit_index_add(x, flat, loop.stride, frit_index_leaf(x, counter));
    }
    return flat;
}

/* What is read from an accumulator, or from memory that the nest writes, inside so many loops. */
static element running_element(analysis *a, int depth) {
    return new_element(a, frit_loop_bit(depth) - 1, true, 0);
}

static void visit_reductions(analysis *a, const frit_index *result) {
    frit_indexer *x = a->mapper.x;
    const frit_domain *domain = a->found->domain;
    const frit_plain_loops *loops = &a->found->loops;
    const frit_index *term = flat_index(a, loops->outer_count, loops->count);
    if (domain->root && domain->root->attrs.scan->reverse)
        term = frit_index_affine(x, term, -1, domain->inner.at[0] - 1);
    for (int r = 0; r < domain->reductions.count; r++) {
        const frit_node *reduction = domain->reductions.at[r];
        int count = frit_result_count(reduction);
        frit_ints shape = domain->root ? FRIT_VIEW(domain->outer) : reduction->result_types[0].shape;
        frit_position position = frit_term_position(x, reduction, frit_position_of(x, shape, result), term);
        element *arguments = FRIT_ARRAY(a->arena, element, 2 * count), *results = memo_of_node(a, reduction, NULL);
        for (int i = 0; i < count; i++) {
            element_at(a, reduction->operands[count + i], frit_scalar_position(x));
            arguments[i] = running_element(a, loops->count);
            arguments[count + i] = element_at(a, reduction->operands[i], position);
            results[i] = running_element(a, loops->outer_count);
        }
        apply_region(a, reduction->regions[0], arguments);
        if (reduction == domain->root)
            store(a, 0, reduction->type.dtype, position.flat, arguments[0]);
    }
}

static void visit_results(analysis *a, const frit_index *flat) {
    const frit_function *nest = a->found->domain->nest;
    element *results = FRIT_ARRAY(a->arena, element, nest->result_count);
    for (int i = 0; i < nest->result_count; i++)
        results[i] = element_at(a, nest->results[i], frit_position_of(a->mapper.x, nest->results[i]->type.shape, flat));
    for (int i = 0; i < nest->result_count; i++)
        store(a, i, nest->results[i]->type.dtype, flat, results[i]);
}

static void visit_scatter(analysis *a, const frit_node *scatter, frit_position update) {
    frit_view_mapper mapper = a->mapper;
    mapper.read_start = read_scatter_start;
    frit_position place = frit_updated_position(&mapper, scatter, update);
    for (int d = 0; d < scatter->result_types[0].shape.count; d++) {
        const frit_index *batch = place.at[d];
        if (batch->count == 1 && batch->terms->atom->kind == FRIT_ATOM_COUNTER)
            a->found->batch_loops |= batch->loops;
    }
    int count = scatter->result_count;
    element *arguments = FRIT_ARRAY(a->arena, element, 2 * count);
    for (int i = 0; i < count; i++) {
        arguments[count + i] = element_at(a, scatter->operands[count + 1 + i], update);
        load(a, a->found->domain->nest->parameter_count + i, scatter->result_types[i].dtype, place.flat);
        arguments[i] = running_element(a, a->found->loops.count);
    }
    apply_region(a, scatter->regions[0], arguments);
    for (int i = 0; i < count; i++)
        store(a, i, scatter->result_types[i].dtype, place.flat, arguments[i]);
}

static void visit_update(analysis *a, const frit_node *root, const frit_index *flat) {
    frit_position update = frit_position_of(a->mapper.x, FRIT_VIEW(a->found->domain->outer), flat);
    if (root->op == FRIT_OP_SCATTER) {
        visit_scatter(a, root, update);
        return;
    }
    const frit_index *place = frit_updated_position(&a->mapper, root, update).flat;
    store(a, 0, root->type.dtype, place, element_at(a, root->operands[1], update));
}

frit_accesses frit_find_accesses(frit_arena *arena, const frit_domain *domain, frit_plain_loops loops) {
    frit_accesses found = {.domain = domain, .loops = loops};
    frit_indexer x = {.arena = arena};
    analysis a = {.arena = arena, .found = &found, .is_stored = frit_stored_nodes(arena, domain->nest)};
    a.mapper = (frit_view_mapper){.x = &x, .clamps = false, .read_start = read_start, .context = &a};
    const frit_index *flat = flat_index(&a, 0, loops.outer_count);
    if (domain->reductions.count)
        visit_reductions(&a, flat);
    if (!domain->root)
        visit_results(&a, flat);
    else if (domain->root->op != FRIT_OP_SCAN)
        visit_update(&a, domain->root, flat);
    found.at = a.accesses.at;
    found.count = a.accesses.count;
    return found;
}
