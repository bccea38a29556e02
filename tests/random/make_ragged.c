/* Makes ragged dots in the masked, dense form that JAX writes, and near misses of it. */
#include "random/generator.h"

/* What a dimension is for. */
enum { BATCH, PART, GROUP, ROW, SUBROW, INNER, COLUMN, ROLES };

typedef struct array {
    const frit_node *node;
    frit_dims roles;
} array;

static frit_dims places_in(frit_ints roles, frit_ints wanted) {
    frit_dims places = {0};
    for (int i = 0; i < wanted.count; i++)
        if (frit_ints_find(roles, wanted.at[i]) >= 0)
            frit_dims_push(&places, frit_ints_find(roles, wanted.at[i]));
    return places;
}

/* Those of the roles that have a size, now and then shuffled. */
static frit_dims roll_roles(generator *g, const int64_t *sizes, frit_ints wanted) {
    frit_dims roles = {0};
    for (int i = 0; i < wanted.count; i++)
        if (sizes[wanted.at[i]])
            frit_dims_push(&roles, wanted.at[i]);
    frit_dims order = one_in(g->d, 3) ? roll_permutation(g->d, roles.count) : frit_dims_range(0, roles.count);
    return frit_dims_pick(FRIT_VIEW(roles), FRIT_VIEW(order));
}

/* They are finite, since only the dense form multiplies the other groups' values by zero. */
static array small_numbers(generator *g, frit_dtype dtype, const int64_t *sizes, frit_ints wanted) {
    frit_dims roles = roll_roles(g, sizes, wanted), shape = frit_dims_pick((frit_ints){sizes, ROLES}, FRIT_VIEW(roles));
    return (array){small_whole_numbers(g, (frit_type){dtype, FRIT_VIEW(shape)}), roles};
}

static const frit_node *spread(generator *g, array x, const int64_t *sizes, frit_ints roles) {
    frit_dims shape = frit_dims_pick((frit_ints){sizes, ROLES}, roles), places = places_in(roles, FRIT_VIEW(x.roles));
    return frit_build_broadcast(g->b, x.node, FRIT_VIEW(shape), FRIT_VIEW(places));
}

/* Mostly the running sums of sizes, which may be 0, and may add up to more or less than the rows. Otherwise any numbers
 * at all, so that groups overlap. */
static void roll_bounds(generator *g, const int64_t *sizes, array *bounds) {
    frit_dims roles = {0};
    for (int role = BATCH; role <= GROUP; role++)
        if (sizes[role] && (role == GROUP || !one_in(g->d, 4)))
            frit_dims_push(&roles, role);
    frit_dims shape = frit_dims_pick((frit_ints){sizes, ROLES}, FRIT_VIEW(roles));
    frit_type type = {one_in(g->d, 4) ? roll_dtype(g->d, FRIT_KIND_INTEGER) : FRIT_I32, FRIT_VIEW(shape)};
    int64_t count = frit_type_elements(type), *numbers = FRIT_ARRAY(g->b->arena, int64_t, 2 * count);
    for (int64_t i = 0; i < count; i++) {
        numbers[i] = i % sizes[GROUP] ? numbers[count + i - 1] : 0;
        int64_t most = one_in(g->d, 8) ? sizes[ROW] : 2 * sizes[ROW] / sizes[GROUP];
        numbers[count + i] = numbers[i] + (one_in(g->d, 5) ? 0 : roll(g->d, 0, most));
    }
    frit_type wide = {FRIT_I64, type.shape};
    for (int i = 0; i < 2; i++) {
        const void *elements =
            one_in(g->d, 8) ? roll_indices(g->d, g->b->arena, wide, sizes[ROW]) : numbers + i * count;
        bounds[i] = (array){frit_build_convert(g->b, value_holding(g, wide, elements), type.dtype), roles};
    }
}

static array mask_rows(generator *g, array x, const array *bounds, const int64_t *sizes, int last) {
    frit_dims roles = roll_roles(g, sizes, FRIT_INTS(GROUP, BATCH, PART, ROW, SUBROW, last));
    const frit_node *starts = spread(g, bounds[0], sizes, FRIT_VIEW(roles));
    const frit_node *ends = spread(g, bounds[1], sizes, FRIT_VIEW(roles));
    int counted = one_in(g->d, 20) ? (int)roll(g->d, 0, roles.count - 1) : frit_ints_find(FRIT_VIEW(roles), ROW);
    const frit_node *iota = frit_build_iota(g->b, starts->type, counted);
    const frit_node *has_started = one_in(g->d, 2) ? frit_build_compare(g->b, FRIT_LE, starts, iota)
                                                   : frit_build_compare(g->b, FRIT_GE, iota, starts);
    const frit_node *goes_on = frit_build_compare(g->b, one_in(g->d, 20) ? FRIT_LE : FRIT_LT, iota, ends);
    const frit_node *rows = spread(g, x, sizes, FRIT_VIEW(roles));
    return (array){frit_build_select(g->b, frit_build_binary(g->b, FRIT_OP_AND, has_started, goes_on), rows,
                                     frit_build_number(g->b, rows->type, one_in(g->d, 20))),
                   roles};
}

void make_ragged_dot(generator *g, const frit_node *x) {
    (void)x;
    int64_t sizes[ROLES] = {[GROUP] = roll(g->d, 1, 5), [ROW] = roll(g->d, 1, g->is_large ? 150 : 20)};
    sizes[INNER] = one_in(g->d, 2) ? 4 * roll(g->d, 1, g->is_large ? 10 : 3) : roll(g->d, 1, 9);
    sizes[COLUMN] = roll(g->d, 0, g->is_large ? 70 : 20);
    for (int extras = (int)ROLL_AMONG(g->d, 0, 0, 1, 1, 2); extras > 0; extras--)
        sizes[ROLL_AMONG(g->d, BATCH, BATCH, PART, SUBROW)] = roll(g->d, 1, 3);
    frit_dtype dtype =
        (frit_dtype)ROLL_AMONG(g->d, FRIT_F32, FRIT_F32, FRIT_BF16, FRIT_F64, FRIT_F16, FRIT_I8, FRIT_I16);
    bool contracts_rows = one_in(g->d, 3);
    array bounds[2], operands[2];
    roll_bounds(g, sizes, bounds);
    int side = one_in(g->d, 4);
    operands[side] = small_numbers(g, dtype, sizes, FRIT_INTS(BATCH, PART, ROW, SUBROW, INNER));
    operands[side] = mask_rows(g, operands[side], bounds, sizes, INNER);
    operands[!side] = small_numbers(g, dtype, sizes,
                                    contracts_rows ? FRIT_INTS(BATCH, PART, ROW, SUBROW, COLUMN)
                                                   : FRIT_INTS(BATCH, GROUP, INNER, COLUMN));
    if (one_in(g->d, 20))
        roll_bounds(g, sizes, bounds);
    if (contracts_rows)
        operands[!side] = mask_rows(g, operands[!side], bounds, sizes, COLUMN);
    frit_dims batching[2], contracting[2];
    for (int i = 0; i < 2; i++) {
        frit_ints roles = FRIT_VIEW(operands[i].roles);
        batching[i] = places_in(roles, contracts_rows ? FRIT_INTS(GROUP, BATCH) : FRIT_INTS(BATCH));
        contracting[i] = places_in(roles, contracts_rows ? FRIT_INTS(PART, ROW, SUBROW) : FRIT_INTS(INNER, GROUP));
    }
    frit_dot_attrs attrs = {FRIT_VIEW(batching[0]), FRIT_VIEW(batching[1]), FRIT_VIEW(contracting[0]),
                            .rhs_contracting_dimensions = FRIT_VIEW(contracting[1])};
    offer(g, frit_build(g->b, (frit_node){.op = FRIT_OP_DOT,
                                          FRIT_OPERANDS(operands[0].node, operands[1].node),
                                          .type.dtype = roll_wider(g, dtype),
                                          .attrs.dot = &attrs}));
}
