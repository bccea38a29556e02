#include "passes/loops/cut_batches.h"

#include "ir/cut.h"
#include "ir/library_operation.h"
#include "passes/carries.h"
#include "passes/updates/parts.h"

enum { MIN_STACKED = 32 }; /* Elements. A smaller array would not be updated in place. */

bool frit_has_batch(const frit_batch_split *s, const frit_batch_region *r, const frit_node *op) {
    for (int k = 0; k < op->operand_count; k++)
        if (frit_cut_dimension(s, r, op->operands[k]) >= 0)
            return true;
    return frit_cut_dimension(s, r, op) >= 0;
}

static const frit_node *build_index(frit_builder *b, int64_t value) {
    return frit_build_bits(b, frit_scalar_type(FRIT_I64), (uint64_t)value);
}

static const frit_node *scaled(frit_builder *b, const frit_node *index, int64_t factor) {
    return frit_build_binary(b, FRIT_OP_MULTIPLY, index, build_index(b, factor));
}

static const frit_node *take_part(frit_builder *b, const frit_batch_split *s, const frit_node *whole, int dimension,
                                  const frit_node *first_row) {
    if (dimension < 0)
        return whole;
    int64_t unit = whole->type.shape.at[dimension] / s->batch.rows;
    return frit_build_dynamic_slice_along(b, whole, dimension, scaled(b, first_row, unit), unit * s->rows);
}

static const frit_function *cut_region(const frit_builder *outer, const frit_batch_split *s, const frit_batch_region *r,
                                       const frit_node *const *operands, bool is_body);

/* Each loop and case gets one more operand, the part's first row. */
static const frit_node *cut_control(frit_builder *b, const frit_batch_split *s, const frit_batch_region *regions,
                                    const frit_node *op, const frit_node **operands) {
    const frit_function **cut = FRIT_ARRAY(b->arena, const frit_function *, op->region_count);
    for (int i = 0; i < op->region_count; i++)
        cut[i] = cut_region(b, s, &regions[i], operands + (op->op == FRIT_OP_CASE), op->op == FRIT_OP_WHILE && i == 1);
    return frit_build(b, (frit_node){.op = op->op,
                                     .operands = operands,
                                     .operand_count = op->operand_count + 1,
                                     .regions = cut,
                                     .region_count = op->region_count});
}

static const frit_node *cut_call(frit_builder *b, const frit_node *call, const frit_node *const *operands) {
    frit_ints batch = operands[0]->type.shape;
    frit_type *types = FRIT_COPY(b->arena, frit_type, call->result_types, call->result_count);
    for (int i = 0; i < call->result_count; i++) {
        frit_dims shape = frit_dims_of(types[i].shape);
        for (int d = 0; d < frit_batch_rank_of_call(call) && d < shape.count; d++)
            shape.at[d] = batch.at[d];
        types[i].shape = frit_ints_copy(b->arena, FRIT_VIEW(shape));
    }
    frit_node part = *call;
    part.result_types = types;
    return frit_build_like(b, &part, operands);
}

/* The operands are followed by the part's first row. */
static const frit_node *cut_op(frit_builder *b, const frit_batch_split *s, const frit_batch_region *r,
                               const frit_node *op, const frit_node **operands) {
    const frit_node *first_row = operands[op->operand_count];
    if (r->regions[op->id])
        return cut_control(b, s, r->regions[op->id], op, operands);
    if (op->op == FRIT_OP_CONSTANT)
        return take_part(b, s, frit_build_like(b, op, NULL), frit_cut_dimension(s, r, op), first_row);
    if (op->op == FRIT_OP_CUSTOM_CALL && frit_has_batch(s, r, op))
        return cut_call(b, op, operands);
    int factor = frit_batch_factor(s->batches, r, op, s->batch.number);
    if (factor < 0)
        return frit_build_like(b, op, operands);
    const frit_dimension_rule *rule = &r->rules[op->id];
    int64_t *sizes = FRIT_ARRAY(b->arena, int64_t, rule->factor_count),
            unit = rule->factors[factor].size / s->batch.rows;
    const frit_node **offsets = FRIT_ARRAY(b->arena, const frit_node *, rule->factor_count);
    for (int f = 0; f < rule->factor_count; f++)
        sizes[f] = f == factor ? unit * s->rows : rule->factors[f].size;
    offsets[factor] = rule->factors[factor].needs_offset ? scaled(b, first_row, unit) : NULL;
    return frit_build_cut(b, op, (frit_cut){rule, sizes, offsets}, operands);
}

static const frit_function *cut_region(const frit_builder *outer, const frit_batch_split *s, const frit_batch_region *r,
                                       const frit_node *const *operands, bool is_body) {
    const frit_function *old = r->function;
    frit_builder b = frit_builder_nested(outer);
    const frit_node **copies = FRIT_ARRAY(b.arena, const frit_node *, old->node_count);
    for (int k = 0; k < old->parameter_count; k++)
        copies[k] = frit_build_parameter(&b, operands[k]->type);
    const frit_node *first_row = frit_build_parameter(&b, operands[old->parameter_count]->type);
    for (int i = old->parameter_count; i < old->node_count; i++) {
        const frit_node *op = old->nodes[i], **cut = FRIT_ARRAY(b.arena, const frit_node *, op->operand_count + 1);
        for (int k = 0; k < op->operand_count; k++)
            cut[k] = copies[op->operands[k]->id];
        cut[op->operand_count] = first_row;
        b.location = op->location;
        copies[i] = cut_op(&b, s, r, op, cut);
    }
    const frit_node **results = FRIT_ARRAY(b.arena, const frit_node *, old->result_count + 1);
    for (int i = 0; i < old->result_count; i++)
        results[i] = copies[old->results[i]->id];
    results[old->result_count] = first_row;
    return frit_builder_end(&b, old->name, results, old->result_count + is_body);
}

/* The array that the parts write one result to, side by side along a dimension. A result that lacks the batch gets a
 * new first dimension. It is a partial sum, or else the same for every part. */
typedef struct stack {
    int result, dimension;
    int64_t unit; /* Of that dimension, for one row; or 0 if it is new. */
    frit_dims part_shape;
} stack;

static const frit_node *begin_stack(frit_builder *b, const frit_batch_split *s, int result, stack *out) {
    frit_type type = s->op->result_types[result];
    int dimension = frit_cut_dimension(s, frit_body_of(s), frit_body_of(s)->function->results[result]);
    *out = (stack){result, (int)frit_max(dimension, 0), dimension < 0 ? 0 : type.shape.at[dimension] / s->batch.rows,
                   frit_dims_filled(dimension < 0, 1)};
    frit_dims_append(&out->part_shape, type.shape);
    out->part_shape.at[out->dimension] = dimension < 0 ? 1 : out->unit * s->rows;
    frit_dims shape = out->part_shape;
    shape.at[out->dimension] *=
        frit_max(s->parts, frit_ceil_div(MIN_STACKED, frit_max(frit_ints_product(FRIT_VIEW(shape)), 1)));
    return frit_build_unset(b, (frit_type){type.dtype, FRIT_VIEW(shape)});
}

static const frit_node *end_stack(frit_builder *b, const frit_batch_split *s, const stack *st, const frit_node *all,
                                  frit_ints shape) {
    if (s->is_partial && s->is_partial[st->result])
        return frit_build_reduce(b, FRIT_OP_ADD, frit_build_slice_along(b, all, 0, 0, s->parts), FRIT_INTS(0));
    if (!st->unit)
        return frit_build_reshape(b, frit_build_slice_along(b, all, 0, 0, 1), shape);
    int64_t overlap = s->parts * s->rows - s->batch.rows, last = (s->parts - 1) * s->rows;
    if (!overlap)
        return frit_build_slice_along(b, all, st->dimension, 0, s->batch.rows * st->unit);
    const frit_node *pieces[] = {
        frit_build_slice_along(b, all, st->dimension, 0, last * st->unit),
        frit_build_slice_along(b, all, st->dimension, (last + overlap) * st->unit, (last + s->rows) * st->unit)};
    return frit_build_concatenate(b, pieces, 2, st->dimension);
}

/* The operands are followed by the part's first row. */
static void build_part(frit_builder *b, const frit_batch_split *s, const frit_node **operands,
                       const frit_node **results) {
    if (s->op->op == FRIT_OP_CASE) {
        frit_build_inline(b, cut_region(b, s, frit_body_of(s), operands, false), operands, results);
        return;
    }
    const frit_node *loop = cut_control(b, s, s->batches->regions, s->op, operands);
    for (int i = 0; i < s->op->result_count; i++)
        results[i] = frit_build_result(b, loop, i);
}

/* Its carries are the counter, the op's operands, and the stacks. */
static const frit_function *build_outer_body(const frit_builder *outer, const frit_batch_split *s,
                                             frit_node_list starts, const stack *stacks) {
    frit_builder b = frit_builder_nested(outer);
    const frit_batch_region *body = frit_body_of(s);
    int count = body->function->parameter_count;
    const frit_node **carries = FRIT_ARRAY(b.arena, const frit_node *, starts.count);
    const frit_node **operands = FRIT_ARRAY(b.arena, const frit_node *, count + 1);
    const frit_node **results = FRIT_ARRAY(b.arena, const frit_node *, s->op->result_count);
    for (int k = 0; k < starts.count; k++)
        carries[k] = frit_build_parameter(&b, starts.at[k]->type);
    operands[count] = frit_build_binary(&b, FRIT_OP_MINIMUM, scaled(&b, carries[0], s->rows),
                                        build_index(&b, s->batch.rows - s->rows));
    for (int k = 0; k < count; k++) {
        const void *splat = frit_splat_of(starts.at[1 + k]);
        operands[k] = take_part(&b, s, splat ? frit_build_splat(&b, carries[1 + k]->type, splat) : carries[1 + k],
                                frit_cut_dimension(s, body, body->function->nodes[k]), operands[count]);
    }
    build_part(&b, s, operands, results);
    for (int k = 1 + count; k < starts.count; k++) {
        const stack *st = &stacks[k - 1 - count];
        carries[k] = frit_build_dynamic_update_along(
            &b, carries[k], frit_build_reshape(&b, results[st->result], FRIT_VIEW(st->part_shape)), st->dimension,
            scaled(&b, carries[0], st->part_shape.at[st->dimension]));
    }
    carries[0] = frit_build_binary(&b, FRIT_OP_ADD, carries[0], build_index(&b, 1));
    return frit_builder_end(&b, (frit_str){0}, carries, starts.count);
}

static const frit_function *build_outer_condition(const frit_builder *outer, frit_node_list starts, int64_t trips) {
    frit_builder b = frit_builder_nested(outer);
    const frit_node *counter = frit_build_parameter(&b, starts.at[0]->type);
    for (int k = 1; k < starts.count; k++)
        frit_build_parameter(&b, starts.at[k]->type);
    const frit_node *goes_on = frit_build_compare(&b, FRIT_LT, counter, build_index(&b, trips));
    return frit_builder_end(&b, (frit_str){0}, &goes_on, 1);
}

void frit_build_in_parts(frit_builder *b, const frit_batch_split *s, const frit_node *const *operands,
                         const frit_node **results) {
    frit_node_list starts = {0};
    FRIT_PUSH(b->arena, starts, build_index(b, 0));
    for (int k = s->op->op == FRIT_OP_CASE; k < s->op->operand_count; k++)
        FRIT_PUSH(b->arena, starts, operands[k]);
    int first_stack = starts.count;
    stack *stacks = FRIT_ARRAY(b->arena, stack, s->op->result_count), *next = stacks;
    for (int i = 0; i < s->op->result_count; i++) {
        const frit_node *start = s->is_wanted[i] ? begin_stack(b, s, i, next++) : NULL;
        if (start)
            FRIT_PUSH(b->arena, starts, start);
    }
    const frit_function *regions[] = {build_outer_condition(b, starts, s->parts),
                                      build_outer_body(b, s, starts, stacks)};
    const frit_node *outer = frit_build_loop(b, starts, regions);
    for (const stack *st = stacks; st < next; st++)
        results[st->result] = end_stack(b, s, st, frit_build_result(b, outer, first_stack + (int)(st - stacks)),
                                        s->op->result_types[st->result].shape);
}
