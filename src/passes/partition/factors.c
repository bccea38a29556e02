#include "passes/partition/partitioner.h"

frit_dims frit_shard_shape(frit_ints whole, const frit_sharding *sharding) {
    frit_dims shape = frit_dims_of(whole);
    for (int d = 0; d < shape.count; d++)
        shape.at[d] = frit_ceil_div(shape.at[d], frit_split_count(sharding->dims[d]));
    return shape;
}

frit_sharding frit_replicated(frit_arena *arena, int rank) {
    return (frit_sharding){rank, .dims = FRIT_ARRAY(arena, const frit_split *, rank)};
}

frit_sharding frit_sharding_copy(frit_arena *arena, const frit_sharding *sharding) {
    frit_sharding copy = *sharding;
    copy.dims = FRIT_COPY(arena, const frit_split *, sharding->dims, sharding->rank);
    return copy;
}

bool frit_same_sharding(const frit_sharding *a, const frit_sharding *b) {
    for (int d = 0; d < a->rank; d++)
        if (a->dims[d] != b->dims[d])
            return false;
    return a->partial == b->partial;
}

const frit_split *frit_splits_used(frit_splitter *s, const frit_split *first, const frit_sharding *sharding,
                                   int skipped) {
    const frit_split *used = frit_split_join(s, first, sharding->partial);
    for (int d = 0; d < sharding->rank; d++)
        used = d == skipped ? used : frit_split_join(s, used, sharding->dims[d]);
    return used;
}

void frit_keep_to_whole_axes(const frit_partitioner *p, const frit_ints *shape, const frit_sharding *given,
                             frit_sharding *chosen) {
    for (int d = 0; d < chosen->rank; d++) {
        const frit_split *split = given ? given->dims[d] : NULL;
        for (int i = 0; i < p->sharded->mesh_axes.count; i++) {
            const frit_split *axis = p->sharded->mesh_axes.at[i];
            if (!frit_splits_cross(p->splitter, split, axis))
                continue;
            const frit_split *longer = frit_split_join(p->splitter, split, axis);
            if (frit_split_starts_with(chosen->dims[d], longer) && (!shape || shape->at[d] % longer->count == 0)) {
                split = longer;
                i = -1;
            }
        }
        chosen->dims[d] = split;
    }
}

static frit_ints one_factor(frit_arena *arena, int64_t factor) {
    return frit_ints_copy(arena, FRIT_INTS(factor));
}

frit_dimension_rule frit_identity_rule(frit_arena *arena, frit_ints shape, int count) {
    frit_factor *factors = FRIT_ARRAY(arena, frit_factor, shape.count);
    frit_ints *dimensions = FRIT_ARRAY(arena, frit_ints, shape.count);
    const frit_ints **values = FRIT_ARRAY(arena, const frit_ints *, count);
    for (int d = 0; d < shape.count; d++) {
        factors[d] = (frit_factor){.size = shape.at[d], .kind = FRIT_FACTOR_PARALLEL};
        dimensions[d] = one_factor(arena, d);
    }
    for (int i = 0; i < count; i++)
        values[i] = dimensions;
    return (frit_dimension_rule){factors, shape.count, values, values};
}

frit_dimension_rule frit_boundary_rule(frit_arena *arena, frit_ints outer, frit_ints inner) {
    frit_dimension_rule rule = frit_identity_rule(arena, inner, 2);
    frit_factor *factors = FRIT_ARRAY(arena, frit_factor, 2 * outer.count);
    frit_ints *dimensions = FRIT_ARRAY(arena, frit_ints, outer.count);
    for (int d = 0; d < outer.count; d++) {
        factors[d] = rule.factors[d];
        factors[outer.count + d].size = inner.at[d] ? outer.at[d] / inner.at[d] : 1;
        dimensions[d] = inner.at[d] ? frit_ints_copy(arena, FRIT_INTS(outer.count + d, d)) : FRIT_NO_INTS;
    }
    ((const frit_ints **)rule.operands)[0] = dimensions;
    return (frit_dimension_rule){factors, 2 * outer.count, rule.operands, rule.results};
}

static frit_ints shape_of(const frit_node *node, int value) {
    return value < node->operand_count ? node->operands[value]->type.shape
                                       : node->result_types[value - node->operand_count].shape;
}

/* The dimensions of `passed` run through every value, from `operand_start` or `result_start` on. */
static frit_dimension_rule passing_rule(frit_arena *arena, const frit_node *node, frit_ints passed, int operand_start,
                                        int result_start) {
    int count = node->operand_count + node->result_count;
    frit_dimension_rule rule = frit_identity_rule(arena, passed, count);
    for (int value = 0; value < count; value++) {
        frit_ints shape = shape_of(node, value);
        int start = value < node->operand_count ? operand_start : result_start;
        frit_ints *dimensions = FRIT_ARRAY(arena, frit_ints, shape.count);
        for (int d = 0; d < passed.count; d++) {
            if (start + d >= shape.count || shape.at[start + d] != passed.at[d])
                return frit_dimension_rule_of(arena, node);
            dimensions[start + d] = one_factor(arena, d);
        }
        ((const frit_ints **)rule.operands)[value] = dimensions;
    }
    rule.results += node->operand_count;
    return rule;
}

/* LAPACK's targets work on each matrix of a batch alone. Others may be registered as doing the like. */
static int batch_rank_of(const frit_partitioner *p, const frit_node *node) {
    if (node->op != FRIT_OP_CUSTOM_CALL || !node->operand_count)
        return 0;
    const frit_custom_call_attrs *call = node->attrs.custom_call;
    int rank = node->operands[0]->type.shape.count;
    if (frit_str_starts_with(call->call_target_name, "lapack_") ||
        frit_calls(node, "tridiagonal_solve_perturbed_ffi")) {
        int matrix_rank = rank; /* A tridiagonal matrix comes first, as three vectors. */
        for (int i = 1; i < node->operand_count; i++)
            matrix_rank = (int)frit_max(matrix_rank, node->operands[i]->type.shape.count);
        return (int)frit_min(matrix_rank - 2, rank);
    }
    if (frit_calls(node, "frit.lu_permutation"))
        return rank - 1;
    bool is_registered = p->rules && p->rules->takes_part_of_batch(call->call_target_name);
    return is_registered && call->batch_rank <= rank ? (int)call->batch_rank : 0;
}

frit_dimension_rule frit_partition_rule(frit_partitioner *p, const frit_node *node) {
    frit_collective_kind kind = frit_collective_kind_of(node);
    if (kind < FRIT_DEVICE_ID) {
        frit_groups_of(p->arena, frit_operation_of(p->arena, node), p->splitter->device_count);
        frit_ints shape = node->operands[0]->type.shape;
        int blocks = kind == FRIT_REDUCE_SCATTER || kind == FRIT_ALL_TO_ALL;
        return passing_rule(p->arena, node, blocks ? (frit_ints){shape.at + 1, shape.count - 1} : shape, blocks,
                            kind == FRIT_ALL_GATHER || kind == FRIT_ALL_TO_ALL);
    }
    if (frit_calls(node, FRIT_CUSTOM_PARTITIONING_TARGET))
        return frit_user_call_of(p, node)->rule;
    int batch_rank = batch_rank_of(p, node);
    if (batch_rank > 0)
        return passing_rule(p->arena, node, (frit_ints){node->operands[0]->type.shape.at, batch_rank}, 0, 0);
    return frit_dimension_rule_of(p->arena, node);
}

void frit_split_factors(frit_splitter *s, const frit_dimension_rule *rule, frit_ints factors, const frit_split *split,
                        const frit_split **by_factor) {
    for (int i = 0; i < factors.count; i++) {
        int64_t size = rule->factors[factors.at[i]].size, count = frit_split_count(split);
        count = factors.count == 1 ? count : frit_gcd(count, size);
        by_factor[factors.at[i]] = frit_split_major(s, split, count);
        split = count == size ? frit_split_beneath(s, split, count) : NULL;
    }
}

const frit_split *frit_split_dimension(frit_splitter *s, const frit_dimension_rule *rule, frit_ints factors,
                                       const frit_split *const *by_factor) {
    if (factors.count == 1)
        return by_factor[factors.at[0]];
    const frit_split *split = NULL;
    for (int i = 0; i < factors.count; i++) {
        const frit_split *next = frit_split_crossing(s, by_factor[factors.at[i]], split);
        int64_t size = rule->factors[factors.at[i]].size, count = frit_gcd(frit_split_count(next), size);
        split = frit_split_join(s, split, frit_split_major(s, next, count));
        if (count != size)
            break;
    }
    return split;
}
