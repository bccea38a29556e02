/* Partial evaluation. A first walk through the body lists the comparisons of the counter with something fixed. For each
 * of those, and each of its outcomes, another walk sees whether that outcome makes the body do nothing. */
#include "lower/analysis/masks.h"

#include "ir/identity.h"
#include "ops/scalar.h"
#include "plan/nest.h"

enum { MAX_TESTS = 6, MAX_INDEX_DEPTH = 12 };

/* Stand-ins among an index's loops: for this loop, for those inside it, and for a start that is read from data. */
#define THIS_LOOP frit_loop_bit(FRIT_MAX_LOOPS)
#define INNER_LOOPS frit_loop_bit(FRIT_MAX_LOOPS + 1)
#define FROM_DATA frit_loop_bit(FRIT_MAX_LOOPS + 2)

/* What is known of an element. */
typedef struct fact {
    bool moves;                 /* It may change along this loop or those inside it. */
    bool varies;                /* It may differ from lane to lane. */
    bool vanishes;              /* It is a zero, or a product of one that does not move, which may be NaN. */
    bool is_masked;             /* It is a constant that a mask has chosen. */
    const void *constant;       /* Its bytes, or NULL. */
    const frit_node *parameter; /* If it is just loaded from one, at `place`. */
    const frit_index *place;
} fact;

typedef struct known_fact {
    const frit_node *node;
    const frit_index *flat;
    fact fact;
} known_fact;

typedef struct test {
    const frit_node *compare;
    const frit_index *flat;
    frit_mask_bound bound;
} test;

typedef struct walk {
    frit_indexer *x;
    frit_view_mapper mapper;
    const frit_domain *domain;
    frit_masked_loop loop;
    const frit_index *counter, *flat;
    frit_table known;
    FRIT_VECTOR(known_fact) starts;
    test tests[MAX_TESTS];
    int test_count;
    const test *assumed; /* NULL in the first walk. */
    bool outcome;
    const frit_node *waiver; /* Later walks take it to be false. */
    frit_position waiver_position;
} walk;

static const frit_element_storage no_bits = {.parts = {0, 0}};
static const uint8_t truths[] = {0, 1};

static fact fact_at(walk *w, const frit_node *node, frit_position position);

static bool moves(const frit_index *index) {
    return index->loops & (THIS_LOOP | INNER_LOOPS);
}

/* All that the position alone tells. */
static fact unknown_at(const frit_index *index) {
    return (fact){.moves = moves(index), .varies = index->varying};
}

static fact depending_on(fact a, fact b) {
    return (fact){.moves = a.moves || b.moves, .varies = a.varies || b.varies};
}

static fact constant_fact(frit_dtype dtype, const void *element) {
    bool is_zero = frit_dtype_is(dtype, FRIT_KIND_COMPLEX)
                       ? !memcmp(element, &no_bits, (size_t)frit_dtypes[dtype].bytes)
                       : frit_load_number(dtype, element) == 0;
    return (fact){.vanishes = is_zero, .constant = element};
}

static bool is_plain_view(const frit_node *node) {
    return frit_has_trait(node, FRIT_TRAIT_VIEW) && node->op != FRIT_OP_PAD && node->op != FRIT_OP_CONCATENATE;
}

/* Equal starts are one atom, so that the places of a slice and of an update can be compared. */
static const frit_index *read_start(void *context, frit_start start) {
    walk *w = context;
    fact read = fact_at(w, start.indices, start.position);
    if (read.constant)
        return frit_index_constant(w->x, frit_clamp_start(start.indices->type.dtype, read.constant, start.limit));
    int number = 0;
    while (number < w->starts.count &&
           (w->starts.at[number].node != start.indices || w->starts.at[number].flat != start.position.flat))
        number++;
    if (number == w->starts.count)
        FRIT_PUSH(w->x->arena, w->starts, ((known_fact){start.indices, .flat = start.position.flat}));
    /* No value of a kernel is negative. */
    return frit_index_leaf(w->x, (frit_atom){.kind = FRIT_ATOM_DATA,
                                             .max = start.limit,
                                             .loops = FROM_DATA | (read.moves ? THIS_LOOP : 0),
                                             .varying = read.varies,
                                             .value = -1 - (4 * number + 2 * read.moves + read.varies)});
}

static bool fits(frit_dtype dtype, const frit_index *index) {
    int bits = (int)frit_min(frit_dtypes[dtype].bits - frit_dtype_is(dtype, FRIT_KIND_SIGNED), 40);
    return index->max < INT64_C(1) << bits &&
           index->min >= (frit_dtype_is(dtype, FRIT_KIND_SIGNED) ? -(INT64_C(1) << bits) : 0);
}

/* The integer as an index, if it is made of iotas and constants and cannot overflow; otherwise NULL. */
static const frit_index *as_index(walk *w, const frit_node *node, frit_position position, int depth) {
    const frit_index *index = NULL;
    frit_dtype dtype = node->type.dtype;
    if (depth == MAX_INDEX_DEPTH || !frit_dtype_is(dtype, FRIT_KIND_INTEGER) || dtype == FRIT_U64)
        return NULL;
    if (frit_splat_of(node)) {
        int64_t value = frit_load_integer(dtype, frit_splat_of(node));
        index = value >= INT32_MIN && value <= INT32_MAX ? frit_index_constant(w->x, value) : NULL;
    } else if (node->op == FRIT_OP_IOTA) {
        index = position.at[node->attrs.iota->iota_dimension];
    } else if (node->op == FRIT_OP_CONVERT) {
        index = as_index(w, node->operands[0], position, depth + 1);
    } else if (is_plain_view(node)) {
        frit_view_source source = frit_main_source(&w->mapper, node, position);
        index = as_index(w, source.node, source.position, depth + 1);
    } else if (node->op == FRIT_OP_ADD || node->op == FRIT_OP_SUBTRACT) {
        const frit_index *a = as_index(w, node->operands[0], position, depth + 1);
        const frit_index *b = a ? as_index(w, node->operands[1], position, depth + 1) : NULL;
        index = b ? frit_index_add(w->x, a, node->op == FRIT_OP_ADD ? 1 : -1, b) : NULL;
    }
    return index && fits(dtype, index) ? index : NULL;
}

static frit_direction mirrored(frit_direction direction) {
    static const frit_direction mirrors[] = {[FRIT_EQ] = FRIT_EQ, [FRIT_NE] = FRIT_NE, [FRIT_LT] = FRIT_GT,
                                             [FRIT_GT] = FRIT_LT, [FRIT_LE] = FRIT_GE, [FRIT_GE] = FRIT_LE};
    return mirrors[direction];
}

static frit_direction negated(frit_direction direction) {
    static const frit_direction opposites[] = {[FRIT_EQ] = FRIT_NE, [FRIT_NE] = FRIT_EQ, [FRIT_LT] = FRIT_GE,
                                               [FRIT_GT] = FRIT_LE, [FRIT_LE] = FRIT_GT, [FRIT_GE] = FRIT_LT};
    return opposites[direction];
}

static void note_test(walk *w, const frit_node *compare, frit_position position, const fact *sides) {
    int side = sides[1].moves;
    if (w->test_count == MAX_TESTS || !sides[side].moves || sides[!side].moves || sides[!side].varies ||
        position.flat->loops & FROM_DATA)
        return;
    const frit_index *index = as_index(w, compare->operands[side], position, 0);
    int64_t factor = index ? frit_factor_of(index, FRIT_MAX_LOOPS) : 0;
    const frit_index *base = factor ? frit_index_add(w->x, index, -factor, w->counter) : NULL;
    if (!base || moves(base) || base->varying || base->loops & FROM_DATA)
        return;
    frit_direction direction = (frit_direction)compare->attrs.compare->comparison_direction;
    w->tests[w->test_count++] =
        (test){compare,
               position.flat,
               {base, factor, side ? mirrored(direction) : direction, compare->operands[!side], position}};
}

static bool is_true(fact f) {
    return f.constant && !f.vanishes;
}

/* Whether `x op y` is x. */
static bool leaves_alone(const walk *w, frit_op op, frit_dtype dtype, fact y) {
    if (!y.constant ||
        (frit_dtype_is(dtype, FRIT_KIND_INEXACT) && frit_dtypes[frit_real_dtype(dtype)].specials != FRIT_SPECIALS_IEEE))
        return false;
    if (op == FRIT_OP_ADD || op == FRIT_OP_SUBTRACT)
        return y.vanishes && ((y.is_masked && !w->loop.is_strict) || frit_dtype_is(dtype, FRIT_KIND_BITS));
    if (op == FRIT_OP_COUNT || !(frit_ops[op].traits & FRIT_TRAIT_MONOID) || frit_dtype_is(dtype, FRIT_KIND_COMPLEX))
        return false;
    frit_element_storage identity = frit_identity_of(op, dtype);
    return !memcmp(y.constant, &identity, (size_t)frit_dtypes[dtype].bytes);
}

static bool has_zero_and_nan(frit_dtype dtype) {
    return frit_dtype_is(dtype, FRIT_KIND_INEXACT) &&
           frit_dtypes[frit_real_dtype(dtype)].specials == FRIT_SPECIALS_IEEE;
}

static fact product_fact(frit_dtype dtype, const fact *factors) {
    fact result = depending_on(factors[0], factors[1]);
    bool has_zero = factors[0].vanishes || factors[1].vanishes;
    if (has_zero && frit_dtype_is(dtype, FRIT_KIND_BITS))
        return constant_fact(dtype, &no_bits);
    result.vanishes = has_zero && !result.moves && has_zero_and_nan(dtype);
    return result;
}

/* The first fixed bool that a mask is or-ed with becomes the waiver. */
static bool is_waiver(walk *w, const frit_node *node, frit_position position, const fact *sides) {
    if (!w->waiver && !w->assumed && sides[0].moves && !sides[1].moves && !sides[1].varies &&
        !(position.flat->loops & FROM_DATA)) {
        w->waiver = node;
        w->waiver_position = position;
    }
    return w->waiver == node && w->waiver_position.flat == position.flat;
}

static fact elementwise_fact(walk *w, const frit_node *node, frit_position position) {
    if (w->assumed && w->assumed->compare == node && w->assumed->flat == position.flat)
        return constant_fact(FRIT_BOOL, &truths[w->outcome]);
    frit_dtype dtype = node->type.dtype;
    fact operands[3] = {0}, result = {0};
    for (int k = 0; k < node->operand_count; k++)
        result = depending_on(result, operands[k] = fact_at(w, node->operands[k], position));
    switch (node->op) {
    case FRIT_OP_COMPARE:
        if (!w->assumed)
            note_test(w, node, position, operands);
        return result;
    case FRIT_OP_SELECT:
        result = operands[0].constant ? operands[is_true(operands[0]) ? 1 : 2] : result;
        result.is_masked = result.constant;
        return result;
    case FRIT_OP_NOT:
        return dtype == FRIT_BOOL && operands[0].constant ? constant_fact(dtype, &truths[operands[0].vanishes])
                                                          : result;
    case FRIT_OP_OR:
        if (dtype == FRIT_BOOL && (is_true(operands[0]) || is_true(operands[1])))
            return constant_fact(dtype, &truths[true]);
        if (dtype == FRIT_BOOL && is_waiver(w, node->operands[1], position, operands) && w->assumed)
            return operands[0];
        break;
    case FRIT_OP_AND:
    case FRIT_OP_MULTIPLY:
    case FRIT_OP_SUMMED_PRODUCT: result = product_fact(dtype, operands); break;
    case FRIT_OP_MULTIPLY_ADD: result.vanishes = product_fact(dtype, operands).vanishes && operands[2].vanishes; break;
    case FRIT_OP_ADD:
    case FRIT_OP_SUBTRACT: result.vanishes = operands[0].vanishes && operands[1].vanishes; break;
    case FRIT_OP_NEGATE:
    case FRIT_OP_ABS:
    case FRIT_OP_REAL:
    case FRIT_OP_IMAG: result.vanishes = operands[0].vanishes && has_zero_and_nan(dtype); break;
    case FRIT_OP_CONVERT:
        if (operands[0].vanishes && frit_dtype_is(node->operands[0]->type.dtype, FRIT_KIND_BITS) &&
            (frit_dtype_is(dtype, FRIT_KIND_BITS) || has_zero_and_nan(dtype)))
            return constant_fact(dtype, &no_bits);
        result.vanishes = operands[0].vanishes && has_zero_and_nan(dtype);
        break;
    default: break;
    }
    /* Leaving a zero out may change a sign, which no other use of the result may see. */
    if (node->operand_count == 2 && operands[0].parameter && leaves_alone(w, node->op, dtype, operands[1]))
        return (fact){result.moves, result.varies, .parameter = operands[0].parameter, .place = operands[0].place};
    if (frit_has_trait(node, FRIT_TRAIT_MONOID) && operands[1].parameter &&
        leaves_alone(w, node->op, dtype, operands[0]))
        return (fact){result.moves, result.varies, .parameter = operands[1].parameter, .place = operands[1].place};
    return result;
}

static fact find_fact(walk *w, const frit_node *node, frit_position position) {
    if (frit_splat_of(node))
        return constant_fact(node->type.dtype, frit_splat_of(node));
    if (frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE))
        return elementwise_fact(w, node, position);
    if (is_plain_view(node)) {
        frit_view_source source = frit_main_source(&w->mapper, node, position);
        return fact_at(w, source.node, source.position);
    }
    fact result = unknown_at(node->op == FRIT_OP_IOTA ? position.at[node->attrs.iota->iota_dimension] : position.flat);
    if (node->op == FRIT_OP_PARAMETER) {
        result.parameter = node;
        result.place = position.flat;
    }
    return result;
}

static bool same_fact(const void *item, const void *key) {
    const known_fact *a = item, *b = key;
    return a->node == b->node && a->flat == b->flat;
}

static fact fact_at(walk *w, const frit_node *node, frit_position position) {
    known_fact key = {frit_skip_barriers(node), .flat = position.flat};
    uint64_t hash = frit_hash_word((uint64_t)key.node->id, (uintptr_t)key.flat);
    const known_fact *known = frit_table_find(&w->known, hash, same_fact, &key);
    if (known)
        return known->fact;
    key.fact = find_fact(w, key.node, position);
    frit_table_add(w->x->arena, &w->known, hash, FRIT_COPY(w->x->arena, known_fact, &key, 1));
    return key.fact;
}

/* Whether any number of such terms do as much as one. */
static bool counts_once(const walk *w, const frit_node *reduce, fact term) {
    frit_op monoid = frit_monoid_of(reduce->regions[0]);
    frit_dtype dtype = reduce->operands[0]->type.dtype;
    bool is_idempotent =
        monoid == FRIT_OP_MAXIMUM || monoid == FRIT_OP_MINIMUM || monoid == FRIT_OP_AND || monoid == FRIT_OP_OR;
    if (is_idempotent)
        return !term.moves && !frit_dtype_is(dtype, FRIT_KIND_COMPLEX);
    return monoid == FRIT_OP_ADD ? term.vanishes && !term.moves : leaves_alone(w, monoid, dtype, term);
}

static bool terms_do_nothing(walk *w) {
    bool do_nothing = true;
    for (int r = 0; r < w->domain->reductions.count; r++) {
        const frit_node *reduce = w->domain->reductions.at[r];
        frit_position result = frit_position_of(w->x, reduce->result_types[0].shape, w->loop.result);
        fact term = fact_at(w, reduce->operands[0], frit_term_position(w->x, reduce, result, w->flat));
        do_nothing &= counts_once(w, reduce, term);
    }
    return do_nothing;
}

/* Whether the value is that of a parameter at this place. Unless `copied` is negative, it must be that one again. */
static bool is_copy(fact value, const frit_index *place, int *copied) {
    bool matches = value.parameter && value.place == place && (*copied < 0 || *copied == value.parameter->id);
    *copied = value.parameter ? value.parameter->id : -1;
    return matches;
}

static bool update_does_nothing(walk *w, const frit_node *update, int *copied) {
    frit_position position = frit_position_of(w->x, FRIT_VIEW(w->domain->outer), w->flat);
    const frit_node *values = frit_updates_of(update);
    fact value = fact_at(w, values, position);
    if (update->op == FRIT_OP_SCATTER)
        return leaves_alone(w, frit_monoid_of(update->regions[0]), values->type.dtype, value);
    return is_copy(value, frit_updated_position(&w->mapper, update, position).flat, copied);
}

static bool results_are_copies(walk *w, int *copied) {
    const frit_function *nest = w->domain->nest;
    bool are_copies = true;
    for (int i = 0; i < nest->result_count; i++) {
        fact value = fact_at(w, nest->results[i], frit_position_of(w->x, nest->results[i]->type.shape, w->flat));
        are_copies &= is_copy(value, w->flat, &copied[i]);
    }
    return are_copies;
}

static bool does_nothing(walk *w, int *copied) {
    w->known = (frit_table){0};
    if (w->loop.term)
        return terms_do_nothing(w);
    return w->domain->root ? update_does_nothing(w, w->domain->root, copied) : results_are_copies(w, copied);
}

static bool is_iota(const frit_node *node) {
    return node->op == FRIT_OP_IOTA;
}

bool frit_may_have_masks(const frit_domain *domain) {
    const frit_node *root = domain->root;
    return (!root || (root->op != FRIT_OP_SCAN && frit_result_count(root) == 1)) &&
           frit_has_node(domain->nest, is_iota);
}

static const frit_index *stand_in(frit_indexer *x, frit_atom_kind kind, int64_t extent, uint64_t loops,
                                  frit_value zero) {
    return frit_index_leaf(x, (frit_atom){.kind = kind, .max = extent - 1, .loops = loops, .value = zero});
}

frit_mask_bounds frit_find_mask_bounds(frit_indexer *x, const frit_domain *domain, frit_masked_loop loop) {
    frit_mask_bounds bounds = {0};
    if (loop.term && !domain->may_reassociate)
        return bounds;
    walk w = {.x = x, .domain = domain, .loop = loop};
    w.mapper = (frit_view_mapper){.x = x, .clamps = true, .read_start = read_start, .context = &w};
    w.counter = stand_in(x, FRIT_ATOM_COUNTER, loop.loop.extent, THIS_LOOP, loop.zero);
    w.flat = frit_index_add(x, loop.term ? loop.term : loop.result, loop.loop.stride, w.counter);
    w.flat = frit_index_add(x, w.flat, 1, stand_in(x, FRIT_ATOM_DATA, loop.loop.stride, INNER_LOOPS, loop.zero));

    int count = domain->nest->result_count, *copied = FRIT_ARRAY(x->arena, int, count);
    memset(copied, -1, (size_t)count * sizeof *copied);
    does_nothing(&w, FRIT_COPY(x->arena, int, copied, count));
    for (int t = 0; t < 2 * w.test_count && bounds.count < FRIT_MAX_MASK_BOUNDS; t++) {
        w.assumed = &w.tests[t / 2];
        w.outcome = t % 2;
        frit_mask_bound bound = w.assumed->bound;
        bound.direction = w.outcome ? negated(bound.direction) : bound.direction;
        int *sources = FRIT_COPY(x->arena, int, copied, count);
        if (bound.direction == FRIT_NE || !does_nothing(&w, sources))
            continue;
        bounds.at[bounds.count++] = bound;
        copied = sources;
    }
    bounds.copied = loop.term || frit_is_scatter(domain) ? NULL : copied;
    bounds.waiver = w.waiver;
    bounds.waiver_position = w.waiver_position;
    return bounds;
}

/* Marks the nodes that need a reduction by another way than through this side of the select, which may be NULL. */
static const bool *find_dependents(frit_arena *arena, const frit_function *nest, const frit_node *select, int side) {
    bool *depends = FRIT_ARRAY(arena, bool, nest->node_count);
    for (int i = nest->parameter_count; i < nest->node_count; i++) {
        const frit_node *node = nest->nodes[i];
        depends[i] = frit_is_long_reduction(node);
        for (int k = 0; k < node->operand_count; k++)
            depends[i] |= depends[node->operands[k]->id] && (node != select || k != side);
    }
    return depends;
}

frit_gate frit_find_gate(frit_arena *arena, const frit_domain *domain) {
    const frit_function *nest = domain->nest;
    const bool *depends = find_dependents(arena, nest, NULL, 0);
    for (int i = nest->parameter_count; !domain->root && i < nest->node_count; i++) {
        const frit_node *select = nest->nodes[i];
        if (select->op != FRIT_OP_SELECT || !depends[i])
            continue;
        int side = depends[select->operands[1]->id] ? 1 : 2;
        const bool *escapes = find_dependents(arena, nest, select, side);
        for (int r = 0; r < nest->result_count; r++)
            select = escapes[nest->results[r]->id] ? NULL : select;
        return (frit_gate){select && !escapes[i] ? select->operands[0] : NULL, side == 1};
    }
    return (frit_gate){0};
}
