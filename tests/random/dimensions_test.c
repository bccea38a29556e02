/* The dimension rules, on the ops of random programs: cut along a factor, evaluate the parts, and compare. */
#include "ir/compose.h"
#include "ir/dimensions.h"
#include "ir/eval/eval.h"
#include "library/library.h"
#include "passes/passes.h"
#include "passes/searches.h"
#include "random/dice.h"
#include "random/program.h"
#include "support/test.h"

#include <inttypes.h>

enum { PROGRAMS = 1500, MOST_OPERANDS = 16 };

/* The part of a node that one range of one factor makes. */
typedef struct part {
    frit_builder *b;
    const frit_node *node;
    frit_dimension_rule rule;
    int factor;
    int64_t begin, end;
} part;

/* Which dimension of a value has the factor, or -1. */
static int dimension_with(const part *p, const frit_ints *factors, frit_type type) {
    for (int d = 0; d < type.shape.count; d++)
        if (frit_ints_find(factors[d], p->factor) >= 0)
            return d;
    return -1;
}

static const frit_node *cut(const part *p, const frit_node *x, const frit_ints *factors) {
    int d = dimension_with(p, factors, x->type);
    if (d < 0)
        return x;
    frit_dims shape = frit_dims_of(x->type.shape), expanded = frit_dims_of((frit_ints){shape.at, d});
    for (int i = 0; i < factors[d].count; i++)
        frit_dims_push(&expanded, p->rule.factors[factors[d].at[i]].size);
    frit_dims_append(&expanded, (frit_ints){shape.at + d + 1, shape.count - d - 1});
    shape.at[d] = shape.at[d] / p->rule.factors[p->factor].size * (p->end - p->begin);
    x = frit_build_reshape(p->b, x, FRIT_VIEW(expanded));
    x = frit_build_slice_along(p->b, x, d + frit_ints_find(factors[d], p->factor), p->begin, p->end);
    return frit_build_reshape(p->b, x, FRIT_VIEW(shape));
}

/* Gives what the halo asks for, as far as it exists, and writes how much is missing at each end. */
static const frit_node *cut_sliding(const part *p, const frit_node *x, int d, int64_t missing[2]) {
    const frit_factor *factor = &p->rule.factors[p->factor];
    int64_t first = p->begin * factor->stride - factor->halo_before, size = x->type.shape.at[d];
    int64_t limit = (p->end - 1) * factor->stride + factor->halo_after + 1;
    int64_t start = frit_min(frit_max(first, 0), size), stop = frit_max(frit_min(limit, size), start);
    missing[0] = start < stop ? start - first : 0;
    missing[1] = limit - first - missing[0] - (stop - start);
    return frit_build_slice_along(p->b, x, d, start, stop);
}

static void set(const part *p, const frit_ints *list, int64_t index, int64_t value) {
    int64_t *copy = FRIT_COPY(p->b->arena, int64_t, list->at, list->count);
    copy[index] = value;
    ((frit_ints *)list)->at = copy;
}

static void set_padding(const part *p, const frit_ints *padding, int64_t index, const int64_t missing[2]) {
    set(p, padding, 2 * index, missing[0]);
    set(p, padding, 2 * index + 1, missing[1]);
}

/* Mends the attributes, which are the sketch's own, that hold the size of dimension `d` of the first operand. */
static void mend(const part *p, frit_attrs attrs, int d, int64_t size, const int64_t missing[2]) {
    frit_convolution_attrs *conv = (frit_convolution_attrs *)attrs.convolution;
    switch (p->node->op) {
    case FRIT_OP_SLICE:
        set(p, &attrs.slice->start_indices, d, 0);
        set(p, &attrs.slice->limit_indices, d, size);
        break;
    case FRIT_OP_PAD:
        set(p, &attrs.pad->edge_padding_low, d, missing[0]);
        set(p, &attrs.pad->edge_padding_high, d, missing[1]);
        break;
    case FRIT_OP_DYNAMIC_SLICE: set(p, &attrs.dynamic_slice->slice_sizes, d, size); break;
    case FRIT_OP_GATHER:
        if (frit_ints_find(attrs.gather->operand_batching_dims, d) < 0)
            set(p, &attrs.gather->slice_sizes, d, size);
        break;
    case FRIT_OP_REDUCE_WINDOW: set_padding(p, &attrs.window->padding, d, missing); break;
    case FRIT_OP_CONVOLUTION:
        if (frit_ints_find(conv->input_spatial_dimensions, d) >= 0)
            set_padding(p, &conv->padding, frit_ints_find(conv->input_spatial_dimensions, d), missing);
        else if (p->rule.operands[0][d].count == 2 && p->rule.operands[0][d].at[0] == p->factor)
            *(conv->batch_group_count > 1 ? &conv->batch_group_count : &conv->feature_group_count) = p->end - p->begin;
        break;
    default: break;
    }
}

static frit_op combining_op(const frit_node *node) {
    return node->region_count ? frit_monoid_of(node->regions[0]) : FRIT_OP_ADD;
}

static const frit_node *build_part(const part *p, const frit_node *const *whole_operands, const frit_node *expected) {
    const frit_factor *factor = &p->rule.factors[p->factor];
    frit_node sketch = *p->node;
    if (factor->needs_offset) {
        frit_type wide = {FRIT_I64, expected->type.shape};
        const frit_node *iota = frit_build_iota(p->b, wide, sketch.attrs.iota->iota_dimension);
        iota = frit_build_binary(p->b, FRIT_OP_ADD, iota, frit_build_bits(p->b, wide, (uint64_t)p->begin));
        return frit_build_convert(p->b, iota, sketch.type.dtype);
    }
    const frit_node *operands[MOST_OPERANDS];
    sketch.attrs.any = frit_attrs_copy(p->b->arena, frit_ops[sketch.op].schema, sketch.attrs.any);
    sketch.type.shape = expected->type.shape;
    for (int i = 0; i < sketch.operand_count; i++) {
        int64_t missing[2] = {0, 0};
        int d = dimension_with(p, p->rule.operands[i], whole_operands[i]->type);
        operands[i] = factor->slides && d >= 0 ? cut_sliding(p, whole_operands[i], d, missing)
                                               : cut(p, whole_operands[i], p->rule.operands[i]);
        if (i == 0 && d >= 0)
            mend(p, sketch.attrs, d, operands[0]->type.shape.at[d], missing);
        if (factor->kind == FRIT_FACTOR_REDUCED && d < 0 && p->begin > 0)
            operands[i] = frit_build_identity(p->b, operands[i]->type, combining_op(p->node));
    }
    return frit_build_like(p->b, &sketch, operands);
}

static const frit_node *result_of(frit_builder *b, const frit_node *node, int index) {
    return frit_has_trait(node, FRIT_TRAIT_MANY) ? frit_build_result(b, node, index) : node;
}

static void check_equal(frit_builder *b, const frit_node *actual, const frit_node *expected) {
    const void *values[2];
    CHECK(frit_type_equal(actual->type, expected->type));
    frit_evaluate(b->arena, frit_builder_end(b, (frit_str){0}, FRIT_NODES(actual, expected), 2), NULL, values);
    CHECK(memcmp(values[0], values[1], (size_t)frit_type_bytes(expected->type)) == 0);
}

typedef struct trial {
    frit_arena *arena;
    dice d;
    const frit_node *node;
    const void *const *values;
    int cuts[FRIT_OP_COUNT], sliding_cuts, reduced_cuts;
} trial;

static void check_cut(trial *t, frit_dimension_rule rule, int factor) {
    frit_builder b = frit_builder_begin(t->arena);
    const frit_node *operands[MOST_OPERANDS];
    for (int i = 0; i < t->node->operand_count; i++)
        operands[i] = frit_build_constant(&b, t->node->operands[i]->type, t->values[t->node->operands[i]->id]);
    int result = (int)roll(&t->d, 0, frit_result_count(t->node) - 1);
    const frit_node *whole = result_of(&b, frit_build_like(&b, t->node, operands), result);
    int64_t size = rule.factors[factor].size, middle = roll(&t->d, 1, size - 1);
    part halves[] = {{&b, t->node, rule, factor, 0, middle}, {&b, t->node, rule, factor, middle, size}};
    if (rule.factors[factor].kind == FRIT_FACTOR_REDUCED) {
        const frit_node *first = result_of(&b, build_part(&halves[0], operands, whole), 0);
        const frit_node *second = result_of(&b, build_part(&halves[1], operands, whole), 0);
        check_equal(&b, frit_build_binary(&b, combining_op(t->node), first, second), whole);
    } else {
        const part *half = &halves[roll(&t->d, 0, 1)];
        const frit_node *expected = cut(half, whole, rule.results[result]);
        check_equal(&b, result_of(&b, build_part(half, operands, expected), result), expected);
    }
    t->cuts[t->node->op]++;
    t->sliding_cuts += rule.factors[factor].slides;
    t->reduced_cuts += rule.factors[factor].kind == FRIT_FACTOR_REDUCED;
}

static void check_sizes(frit_dimension_rule rule, const frit_ints *factors, frit_ints shape) {
    for (int d = 0; d < shape.count; d++) {
        int64_t size = 1;
        for (int i = 0; i < factors[d].count; i++)
            size *= rule.factors[factors[d].at[i]].size;
        CHECK(size == shape.at[d] || (factors[d].count == 1 && rule.factors[factors[d].at[0]].slides));
    }
}

static void check_node(void *context) {
    trial *t = context;
    const frit_node *node = t->node;
    frit_dimension_rule rule = frit_dimension_rule_of(t->arena, node);
    for (int i = 0; i < node->operand_count; i++)
        check_sizes(rule, rule.operands[i], (node->op == FRIT_OP_RESULT ? node : node->operands[i])->type.shape);
    for (int i = 0; i < frit_result_count(node); i++)
        check_sizes(rule, rule.results[i], frit_result_type(node, i).shape);
    /* Regrouping a reduction changes no bit only for integers. */
    bool can_recombine =
        frit_dtype_is(frit_result_type(node, 0).dtype, FRIT_KIND_BITS) && combining_op(node) != FRIT_OP_COUNT;
    for (int f = 0; f < rule.factor_count && node->op != FRIT_OP_RESULT; f++)
        if (rule.factors[f].size > 1 && rule.factors[f].kind != FRIT_FACTOR_UNCUTTABLE &&
            (rule.factors[f].kind == FRIT_FACTOR_PARALLEL || can_recombine) &&
            !(rule.factors[f].slides && rule.factors[f].halo_before + rule.factors[f].halo_after < 0))
            check_cut(t, rule, f);
}

static const frit_rule library_rules[] = {{FRIT_OP_TOP_K, "fuse-search", frit_fuse_search}};

/* Only passes make these ops. */
static const frit_function *with_library_ops(frit_arena *arena, const frit_function *main) {
    frit_rewriter rewriter = {arena, .library = &(frit_library_options){.threads = 1}};
    const frit_pass passes[] = {frit_ragged_dots_pass, FRIT_PASS("searches", library_rules)};
    for (size_t i = 0; i < FRIT_COUNT(passes); i++)
        main = frit_pass_applies(&passes[i], main) ? frit_rewrite(&rewriter, &passes[i], main) : main;
    return main;
}

TEST(parts_make_the_whole) {
    trial t = {.arena = frit_arena_child(arena)};
    for (uint64_t seed = 1; seed <= PROGRAMS; seed++) {
        program p = generate_program(t.arena, seed, false);
        p.module.main = with_library_ops(t.arena, p.module.main);
        p.module.main = frit_make_attention(t.arena, p.module.main);
        t.values = evaluate_every_node(t.arena, p.module.main, p.inputs);
        for (int id = 0; id < p.module.main->node_count; id++) {
            t.node = p.module.main->nodes[id];
            frit_require(frit_status_wrap(frit_catch(check_node, &t), "seed %" PRIu64 ", node %d, %s", seed, id,
                                          frit_ops[t.node->op].name));
        }
        frit_arena_end(t.arena);
    }
    for (frit_op op = 0; op < FRIT_OP_COUNT; op++) {
        bool has_rule = frit_ops[op].traits & (FRIT_TRAIT_VIEW | FRIT_TRAIT_UPDATES | FRIT_TRAIT_LIBRARY);
        if (has_rule && op != FRIT_OP_CUSTOM_CALL && !t.cuts[op])
            FAIL("no %s was cut", frit_ops[op].name);
    }
    CHECK(t.sliding_cuts > 100 && t.reduced_cuts > 100);
}

TEST(a_reshape_keeps_the_common_major_factor) {
    frit_builder b = frit_builder_begin(arena);
    const frit_node *x = frit_build_parameter(&b, (frit_type){FRIT_F32, FRIT_INTS(6, 4, 5)});
    frit_dimension_rule rule = frit_dimension_rule_of(arena, frit_build_reshape(&b, x, FRIT_INTS(4, 6, 5)));
    int64_t major = rule.operands[0][0].at[0], minor = rule.operands[0][2].at[0];
    CHECK_EQ(rule.results[0][0].at[0], major);
    CHECK(rule.factors[major].size == 2 && rule.factors[major].kind == FRIT_FACTOR_PARALLEL);
    CHECK_EQ(rule.factors[rule.operands[0][0].at[1]].kind, FRIT_FACTOR_UNCUTTABLE);
    CHECK_EQ(rule.results[0][2].at[0], minor);
    CHECK(rule.factors[minor].size == 5 && rule.factors[minor].kind == FRIT_FACTOR_PARALLEL);
}
