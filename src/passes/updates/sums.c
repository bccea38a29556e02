/* The sum of an array and a sparse term is an update of the array. The gradient of a scan has one for each lookup.
 *
 *     x + (zeros with [i] = u)    ->   x with [i] = x[i] + u
 *
 * Where places may coincide, the term is first made within the array, so that each sum has the bits that it had:
 *
 *     x + (zeros with [is] += us)  ->   old = x[is];  x[is] = 0;  x[is] += us;  x[is] = old + x[is]
 *
 * The only change is that a -0 elsewhere in the array stays -0. */
#include "ir/identity.h"
#include "ops/scalar.h"
#include "passes/updates/sparse_terms.h"

#include <math.h>

enum { MAX_TERM_NODES = 128 };
/* In the units of frit_update_cost. */
enum { COST_OF_PLACE = 128, COST_OF_BRANCH = 1024, PASSES_WITHIN_ARRAY = 3 };

/* Of a splat of a real type; NaN for any other node. */
static double splat_value(const frit_node *node) {
    const void *element = frit_splat_of(node);
    return element && !frit_dtype_is(node->type.dtype, FRIT_KIND_COMPLEX) ? frit_load_number(node->type.dtype, element)
                                                                          : NAN;
}

bool frit_is_zeros(const frit_node *node) {
    return frit_dtype_is(node->type.dtype, FRIT_KIND_COMPLEX) ? frit_is_all_zero_bits(node) : splat_value(node) == 0;
}

static bool pads_with_zeros(const frit_node *node) {
    if (node->op != FRIT_OP_PAD || !frit_is_zeros(node->operands[1]))
        return false;
    const frit_pad_attrs *pad = node->attrs.pad;
    for (int d = 0; d < node->type.shape.count; d++)
        if (pad->edge_padding_low.at[d] < 0 || pad->edge_padding_high.at[d] < 0 || pad->interior_padding.at[d])
            return false;
    return true;
}

static bool is_sum(const frit_node *node) {
    return node->op == FRIT_OP_ADD || node->op == FRIT_OP_SUBTRACT;
}

/* For an elementwise op that is zero wherever one of its operands is, that operand. Otherwise -1. */
static int mapped_operand(const frit_node *node) {
    switch (node->op) {
    case FRIT_OP_NEGATE: return 0;
    case FRIT_OP_SELECT: return frit_is_zeros(node->operands[2]) ? 1 : frit_is_zeros(node->operands[1]) ? 2 : -1;
    case FRIT_OP_DIVIDE: return isnormal((float)splat_value(node->operands[1])) ? 0 : -1;
    case FRIT_OP_MULTIPLY:
        return isfinite(splat_value(node->operands[1])) ? 0 : isfinite(splat_value(node->operands[0])) ? 1 : -1;
    default: return -1;
    }
}

typedef struct term_size {
    int nodes, places;
    int64_t cost;
} term_size;

/* False if it is not a sparse term. */
static bool measure(const frit_node *term, term_size *size) {
    term = frit_under_reshapes(term);
    if (frit_is_zeros(term))
        return true;
    if (++size->nodes > MAX_TERM_NODES)
        return false;
    const frit_node *update = frit_update_of(term);
    if (update || pads_with_zeros(term)) {
        size->places++;
        size->cost +=
            update ? frit_cost_of_update(update) : frit_update_cost(frit_type_elements(term->operands[0]->type), 1);
        return !update || measure(update->operands[0], size);
    }
    if (is_sum(term))
        return measure(term->operands[1], size) && measure(term->operands[0], size);
    if (mapped_operand(term) >= 0)
        return measure(term->operands[mapped_operand(term)], size);
    return term->op == FRIT_OP_SELECT && measure(term->operands[1], size) && measure(term->operands[2], size);
}

static bool has_distinct_places(const frit_node *scatter) {
    const frit_scatter_attrs *a = scatter->attrs.scatter;
    frit_type indices = scatter->operands[1]->type;
    return frit_type_elements(indices) ==
           a->scatter_dims_to_operand_dims.count * frit_elements_along(indices.shape, a->scatter_indices_batching_dims);
}

static bool adds(const frit_node *update) {
    return update->op == FRIT_OP_SCATTER && frit_monoid_of(update->regions[0]) == FRIT_OP_ADD;
}

/* If the term's elements at its places follow from those of one operand alone, returns that. Otherwise returns NULL. */
static const frit_node *only_values(const frit_node *term) {
    term = frit_under_reshapes(term);
    const frit_node *update = frit_update_of(term);
    if (!update && mapped_operand(term) >= 0)
        return only_values(term->operands[mapped_operand(term)]);
    if (!update)
        return pads_with_zeros(term) ? term->operands[0] : NULL;
    bool is_plain = frit_overwrites(update) || (adds(update) && has_distinct_places(update));
    return is_plain && frit_is_zeros(update->operands[0]) ? frit_updates_of(update) : NULL;
}

/* INT64_MAX if it is not a sparse term, or has no place: `x + 0` is how programs turn -0 into +0. */
static int64_t cost_of_adding(const frit_node *term) {
    term_size size = {0};
    if (!measure(term, &size) || !size.places)
        return INT64_MAX;
    return (only_values(term) ? 1 : PASSES_WITHIN_ARRAY) * (size.cost + (int64_t)COST_OF_PLACE * size.places);
}

bool frit_is_sparse_term(const frit_node *node) {
    return cost_of_adding(node) <= frit_type_elements(node->type);
}

/* The term's update or pad, as an update in the new function. */
static const frit_node *place_of(const frit_sweep *s, const frit_node *term) {
    const frit_node *op = frit_producer_of(term);
    frit_node *place = FRIT_COPY(s->scratch, frit_node, op, 1);
    place->operands = frit_copied_operands(s, op);
    if (op->op != FRIT_OP_PAD)
        return place;
    int rank = op->type.shape.count;
    const frit_node **operands = FRIT_ARRAY(s->scratch, const frit_node *, 2 + rank);
    operands[0] = s->copies[op->id];
    operands[1] = place->operands[0];
    for (int d = 0; d < rank; d++)
        operands[2 + d] =
            frit_build_bits(s->b, frit_scalar_type(FRIT_I64), (uint64_t)op->attrs.pad->edge_padding_low.at[d]);
    *place = (frit_node){.op = FRIT_OP_DYNAMIC_UPDATE_SLICE, .operands = operands, .operand_count = 2 + rank};
    return place;
}

static void list_places(const frit_sweep *s, const frit_node *term, frit_node_list *places) {
    term = frit_under_reshapes(term);
    if (frit_is_zeros(term))
        return;
    if (frit_update_of(term) || term->op == FRIT_OP_PAD)
        FRIT_PUSH(s->scratch, *places, place_of(s, term));
    if (frit_update_of(term)) {
        list_places(s, frit_update_of(term)->operands[0], places);
    } else if (mapped_operand(term) >= 0) {
        list_places(s, term->operands[mapped_operand(term)], places);
    } else if (term->op != FRIT_OP_PAD) {
        list_places(s, term->operands[term->operand_count - 2], places);
        list_places(s, term->operands[term->operand_count - 1], places);
    }
}

static frit_node_list places_of(const frit_sweep *s, const frit_node *term) {
    frit_node_list places = {0};
    list_places(s, term, &places);
    return places;
}

static const frit_node **read_places(const frit_sweep *s, frit_node_list places, const frit_node *array) {
    const frit_node **values = FRIT_ARRAY(s->scratch, const frit_node *, places.count);
    for (int i = 0; i < places.count; i++)
        values[i] = frit_read_updated(s->b, places.at[i], array);
    return values;
}

/* With no values, it writes zeros. */
static const frit_node *write_places(const frit_sweep *s, frit_node_list places, const frit_node *array,
                                     const frit_node *const *values) {
    for (int i = 0; i < places.count; i++)
        array =
            frit_write_updated(s->b, places.at[i], array,
                               values ? values[i] : frit_build_number(s->b, frit_updates_of(places.at[i])->type, 0));
    return array;
}

/* The elementwise op at a place, where one of its operands has these values. */
static const frit_node *map_at(const frit_sweep *s, const frit_node *map, const frit_node *place, int operand,
                               const frit_node *values) {
    const frit_node *operands[3];
    for (int k = 0; k < map->operand_count; k++)
        operands[k] = k == operand ? values : frit_read_updated(s->b, place, s->copies[map->operands[k]->id]);
    return frit_build_like(s->b, map, operands);
}

/* For a term that has `only_values`. */
static const frit_node *values_at(const frit_sweep *s, const frit_node *term, const frit_node *place) {
    term = frit_under_reshapes(term);
    int k = mapped_operand(term);
    return k < 0 ? frit_updates_of(place) : map_at(s, term, place, k, values_at(s, term->operands[k], place));
}

static const frit_node *make_within(const frit_sweep *s, const frit_node *array, const frit_node *term);

/* The term's elements at each of its places. Those places of the array may be overwritten. */
static const frit_node **evaluate(const frit_sweep *s, const frit_node *term, frit_node_list places,
                                  const frit_node **array) {
    if (only_values(term))
        return FRIT_COPY(s->scratch, const frit_node *, FRIT_NODES(values_at(s, term, places.at[0])), 1);
    *array = make_within(s, write_places(s, places, *array, NULL), term);
    return read_places(s, places, *array);
}

/* `sum` is an add, a subtract or a select. The term is one of its last two operands, and the array stands for the
 * other. Only the term's places are written. */
static const frit_node *combine(const frit_sweep *s, const frit_node *sum, const frit_node *array,
                                const frit_node *term) {
    frit_builder *b = s->b;
    frit_node_list places = places_of(s, term);
    if (sum->op == FRIT_OP_ADD && only_values(term) && adds(places.at[0])) {
        const frit_node *scatter = places.at[0];
        array = frit_build_reshape(b, array, scatter->operands[0]->type.shape);
        return frit_build_update_like(b, scatter, FRIT_NODES(array, scatter->operands[1], values_at(s, term, scatter)));
    }
    const frit_node **old = read_places(s, places, array), **values = evaluate(s, term, places, &array);
    for (int i = 0; i < places.count; i++)
        values[i] = sum->op != FRIT_OP_SELECT
                        ? frit_build_binary(b, sum->op, old[i], values[i])
                        : frit_build_select(b, frit_read_updated(b, places.at[i], s->copies[sum->operands[0]->id]),
                                            old[i], values[i]);
    return write_places(s, places, array, values);
}

/* Applies the elementwise op to one of its operands, which is a term, in that term's places. */
static const frit_node *map_within(const frit_sweep *s, const frit_node *array, const frit_node *map, int operand,
                                   bool selects_zeros) {
    frit_node_list places = places_of(s, map->operands[operand]);
    const frit_node **values = read_places(s, places, array = make_within(s, array, map->operands[operand]));
    for (int i = 0; i < places.count; i++)
        values[i] =
            selects_zeros
                ? frit_build_select(s->b, frit_read_updated(s->b, places.at[i], s->copies[map->operands[0]->id]),
                                    values[i], frit_build_number(s->b, values[i]->type, 0))
                : map_at(s, map, places.at[i], operand, values[i]);
    return write_places(s, places, array, values);
}

/* Makes the term in its own places of an array, which are zero so far. */
static const frit_node *make_within(const frit_sweep *s, const frit_node *array, const frit_node *term) {
    term = frit_under_reshapes(term);
    if (frit_is_zeros(term))
        return array;
    if (is_sum(term))
        return combine(s, term, make_within(s, array, term->operands[0]), term->operands[1]);
    if (mapped_operand(term) >= 0)
        return map_within(s, array, term, mapped_operand(term), false);
    if (term->op == FRIT_OP_SELECT)
        return combine(s, term, map_within(s, array, term, 1, true), term->operands[2]);
    const frit_node *place = place_of(s, term);
    const frit_node **operands = FRIT_COPY(s->scratch, const frit_node *, place->operands, place->operand_count);
    array = term->op == FRIT_OP_PAD ? array : make_within(s, array, frit_update_of(term)->operands[0]);
    operands[0] = frit_build_reshape(s->b, array, term->type.shape);
    return frit_build_update_like(s->b, place, operands);
}

typedef struct sparse_sum {
    int side;   /* The operand that is the term. */
    int scaled; /* If that is a product with a scale that is only known at run time, its sparse operand; or -1. */
} sparse_sum;

/* Whether the array is a version of a parameter, as a loop's state is. */
static bool is_state(const frit_node *array) {
    return frit_root_of_chain(array)->op == FRIT_OP_PARAMETER;
}

static const frit_node *under_broadcast(const frit_node *node) {
    return node->op == FRIT_OP_BROADCAST ? node->operands[0] : node;
}

/* The scale has to be checked, so it must be small, or else a parameter, which is likely to be invariant. */
static int scaled_operand(const frit_node *product) {
    if (product->op != FRIT_OP_MULTIPLY || !frit_dtype_is(product->type.dtype, FRIT_KIND_FLOAT))
        return -1;
    int64_t elements = frit_type_elements(product->type);
    for (int k = 0; k < 2; k++) {
        const frit_node *scale = under_broadcast(product->operands[!k]);
        if ((scale->op == FRIT_OP_PARAMETER || frit_update_cost(frit_type_elements(scale->type), 1) <= elements) &&
            cost_of_adding(product->operands[k]) <= elements - COST_OF_BRANCH)
            return k;
    }
    return -1;
}

static bool stores(const frit_node *term) {
    term = frit_under_reshapes(term);
    for (int k = 0; frit_has_trait(term, FRIT_TRAIT_ELEMENTWISE) && k < term->operand_count; k++)
        if (frit_is_sparse_term(term->operands[k]) && stores(term->operands[k]))
            return true;
    return frit_update_of(term) != NULL;
}

static const void *match(const frit_sweep *s, const void *context, const frit_node *node) {
    (void)context;
    if (!is_sum(node) || !frit_may_keep_negative_zeros(s, node->type.dtype))
        return NULL;
    int64_t elements = frit_type_elements(node->type);
    if (elements < COST_OF_PLACE)
        return NULL;
    int64_t costs[] = {node->op == FRIT_OP_ADD ? cost_of_adding(node->operands[0]) : INT64_MAX,
                       cost_of_adding(node->operands[1])};
    sparse_sum found = {costs[1] <= costs[0], -1};
    /* A term of pads alone fuses with its readers, so it costs no pass of its own unless the sum is stored anyway. */
    if (costs[found.side] <= elements && (stores(node->operands[found.side]) || is_state(node->operands[!found.side])))
        return FRIT_COPY(s->scratch, sparse_sum, &found, 1);
    for (found.side = 1; found.side >= (node->op != FRIT_OP_ADD); found.side--)
        if ((found.scaled = scaled_operand(node->operands[found.side])) >= 0 && is_state(node->operands[!found.side]))
            return FRIT_COPY(s->scratch, sparse_sum, &found, 1);
    return NULL;
}

/* The array plus zero times the scale. Only a scale that is not finite needs a pass over the array. */
static const frit_node *add_scaled_zeros(const frit_sweep *s, const frit_node *array, const frit_node *scale) {
    frit_builder *b = s->b;
    const frit_node *source = s->copies[under_broadcast(scale)->id];
    frit_dims all = frit_dims_range(0, source->type.shape.count);
    const frit_node *is_finite = frit_build_unary(b, FRIT_OP_IS_FINITE, source);
    is_finite = all.count ? frit_build_reduce(b, FRIT_OP_AND, is_finite, FRIT_VIEW(all)) : is_finite;
    const frit_function *branches[2];
    for (int r = 0; r < 2; r++) {
        frit_builder inner = frit_builder_nested(b);
        const frit_node *x = frit_build_parameter(&inner, array->type), *y = frit_build_parameter(&inner, source->type);
        y = frit_build_binary(&inner, FRIT_OP_SUBTRACT, y, y);
        y = scale->op == FRIT_OP_BROADCAST ? frit_build_like(&inner, scale, &y) : y;
        x = r ? x : frit_build_binary(&inner, FRIT_OP_ADD, x, y);
        branches[r] = frit_builder_end(&inner, (frit_str){0}, &x, 1);
    }
    frit_node branch = {.op = FRIT_OP_CASE,
                        FRIT_OPERANDS(frit_build_convert(b, is_finite, FRIT_I32), array, source),
                        .regions = branches,
                        .region_count = 2};
    return frit_build_result(b, frit_build(b, branch), 0);
}

static const frit_node *add_scaled(const frit_sweep *s, const frit_node *sum, const frit_node *array,
                                   const frit_node *product, int operand) {
    frit_node_list places = places_of(s, product->operands[operand]);
    const frit_node **old = read_places(s, places, array);
    array = add_scaled_zeros(s, array, product->operands[!operand]);
    const frit_node **values = evaluate(s, product->operands[operand], places, &array);
    for (int i = 0; i < places.count; i++)
        values[i] = frit_build_binary(s->b, sum->op, old[i], map_at(s, product, places.at[i], operand, values[i]));
    return write_places(s, places, array, values);
}

static void rewrite(frit_sweep *s, const frit_node *node, const void *matched) {
    const sparse_sum *sum = matched;
    const frit_node *array = s->copies[node->operands[!sum->side]->id], *term = node->operands[sum->side];
    array = sum->scaled < 0 ? combine(s, node, array, term) : add_scaled(s, node, array, term, sum->scaled);
    frit_replace_node(s, node, frit_build_reshape(s->b, array, node->type.shape));
}

const frit_function *frit_sweep_sums(frit_sweep *s) {
    return frit_sweep_with(s, NULL, match, rewrite);
}
