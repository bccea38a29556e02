/* Cuts a loop over a batch into parts of that batch. Each part runs the whole loop by itself, on one thread and in its
 * cache, so the threads never wait for each other. A part of a vmapped `while` ends as soon as its own rows are done.
 *
 *     while any(p): x = f(x): f32[4096]    ->    for i in 0..16:
 *                                                    u = x[rows i]: f32[256]
 *                                                    while any(p[rows i]): u = f(u)
 *                                                    y[rows i] = u
 *
 * The parts are as small as they can be without their overheads counting, which depends on shapes alone. If they do not
 * divide the batch, the last overlaps the one before. */
#include "ir/cut.h"
#include "passes/carries.h"
#include "passes/counted_loops.h"
#include "passes/dead_carries.h"
#include "passes/loops/apart.h"
#include "passes/loops/batches.h"
#include "passes/loops/loops.h"
#include "passes/loops/work.h"
#include "passes/rewrite.h"
#include "passes/updates/parts.h"

#include <math.h>

enum {
    MIN_TASKS = 8,      /* Of work in the whole loop. */
    OVERHEAD_SHARE = 6, /* A part's own work is this many times what every part repeats, */
    UNEVEN_SHARE = 3,   /* or this many if the parts may end at different times. */
    COPYING_SHARE = 3,  /* The loop's work is this many times the copying of the parts in and out. */
    MAX_OP_TASKS = 4,   /* Threads could share a longer op, which is better than a few parts, */
    ENOUGH_PARTS = 16,  /* though not than so many. */
    MAX_PARTS = 1 << 14,
    VECTOR_ROWS = 16,
    MIN_STACKED = 32,     /* Elements. A smaller array would not be updated in place. */
    TRIP_CYCLES = 30,     /* What a trip takes beside its ops, */
    STEP_CYCLES = 15,     /* and a reduction or an update beside its elements, */
    ROUTINE_CYCLES = 300, /* and a call of the library. */
    SIMPLE_LATENCY = 1, /* Of an op's first vector, which a part with few rows cannot hide. */
    COSTLY_LATENCY = 40,
};

typedef struct split {
    const frit_batches *batches;
    frit_batch_class batch;
    int64_t rows, parts; /* The rows are those of one part. */
} split;

static int dimension_of(const split *s, const frit_batch_region *r, const frit_node *value) {
    return frit_batch_dimension(s->batches, r, value, s->batch.number);
}

static bool has_batch(const split *s, const frit_batch_region *r, const frit_node *op) {
    for (int k = 0; k < op->operand_count; k++)
        if (dimension_of(s, r, op->operands[k]) >= 0)
            return true;
    return dimension_of(s, r, op) >= 0;
}

/* In cycles, for all the trips. */
typedef struct survey {
    frit_arena *scratch;
    const frit_machine *machine;
    double divided, repeated; /* The work that the parts share out, and what each of them does. */
    bool is_uneven, is_unsafe;
} survey;

static void survey_control(survey *v, const split *s, const frit_batch_region *regions, const frit_node *op,
                           const frit_function *around, double runs);

/* Each part reads all of an operand that lacks the batch, such as a matrix of weights. */
static double cycles_to_share(const survey *v, const split *s, const frit_batch_region *r, const frit_node *op) {
    const frit_node *product = op->op == FRIT_OP_THIN_PRODUCT ? op : NULL;
    double cycles = 0;
    for (int k = 0; (product || frit_has_trait(op, FRIT_TRAIT_LIBRARY)) && k < op->operand_count; k++) {
        const frit_node *x =
            product && op->operands[k]->op == FRIT_OP_BROADCAST ? op->operands[k]->operands[0] : op->operands[k];
        int64_t bytes = dimension_of(s, r, x) < 0 ? frit_type_bytes(x->type) : 0;
        cycles += (double)bytes *
                  (2 * bytes <= v->machine->caches.l2 ? v->machine->costs.l2_byte : v->machine->costs.l3_byte);
    }
    return cycles;
}

static void survey_region(survey *v, const split *s, const frit_batch_region *r, double runs) {
    for (int i = r->function->parameter_count; i < r->function->node_count; i++) {
        const frit_node *op = r->function->nodes[i];
        if (r->regions[i]) {
            survey_control(v, s, r->regions[i], op, r->function, runs);
            continue;
        }
        double cycles = frit_estimate_op(v->scratch, op);
        bool is_divided = has_batch(s, r, op), is_step = frit_has_trait(op, FRIT_TRAIT_MANY | FRIT_TRAIT_UPDATES);
        *(is_divided ? &v->divided : &v->repeated) += runs * cycles;
        v->repeated += runs * (frit_has_trait(op, FRIT_TRAIT_LIBRARY) ? ROUTINE_CYCLES : is_step * STEP_CYCLES);
        if (is_divided && frit_has_trait(op, FRIT_TRAIT_ELEMENTWISE))
            v->repeated += runs * (frit_has_trait(op, FRIT_TRAIT_COSTLY) ? COSTLY_LATENCY : SIMPLE_LATENCY);
        v->repeated += is_divided ? runs * cycles_to_share(v, s, r, op) : 0;
    }
}

/* For each result of the op, its node or NULL. */
static const frit_node *const *find_results(frit_arena *arena, const frit_function *around, const frit_node *op) {
    const frit_node **results = FRIT_ARRAY(arena, const frit_node *, op->result_count);
    for (int i = op->id + 1; i < around->node_count; i++)
        if (around->nodes[i]->op == FRIT_OP_RESULT && around->nodes[i]->operands[0] == op)
            results[around->nodes[i]->attrs.position->index] = around->nodes[i];
    return results;
}

/* Whether the loop has a result that counts the trips of the slowest row, or that follows from those. */
static bool reveals_trips(const survey *v, const split *s, const frit_batch_region *body, const frit_node *loop,
                          const frit_function *around) {
    const frit_node *const *results = find_results(v->scratch, around, loop);
    for (int k = 0; k < loop->operand_count; k++)
        if (results[k] && !frit_is_invariant(loop, k) && dimension_of(s, body, body->function->nodes[k]) < 0)
            return true;
    return false;
}

static void survey_control(survey *v, const split *s, const frit_batch_region *regions, const frit_node *op,
                           const frit_function *around, double runs) {
    const frit_node *any = op->op == FRIT_OP_WHILE ? frit_find_any_test(op) : NULL;
    if (any && dimension_of(s, regions, any->operands[0]) >= 0) {
        v->is_uneven = true;
        v->is_unsafe |= reveals_trips(v, s, &regions[1], op, around) ||
                        !frit_done_rows_stay(s->batches, regions, op, s->batch.number);
    }
    runs = op->op == FRIT_OP_WHILE ? runs * frit_likely_trips(v->scratch, op) : runs / op->region_count;
    v->repeated += runs * TRIP_CYCLES;
    for (int i = 0; i < op->region_count; i++)
        survey_region(v, s, &regions[i], runs);
}

/* It prefers parts that divide the batch, and then an even number of them. */
static void choose_parts(split *s, double least_rows) {
    int64_t whole = s->batch.rows, unit = 1;
    while (unit < VECTOR_ROWS && (double)unit < least_rows)
        unit *= 2;
    int64_t most = frit_min(whole / frit_round_up((int64_t)ceil(least_rows), unit), MAX_PARTS);
    for (s->parts = most; s->parts > 1 && 2 * s->parts > most; s->parts--) {
        s->rows = whole / s->parts;
        bool is_balanced = s->parts % 2 == 0 || s->parts >= ENOUGH_PARTS;
        if (whole % s->parts == 0 && is_balanced && (s->rows % unit == 0 || s->rows >= ENOUGH_PARTS * unit))
            return;
    }
    s->rows = frit_round_up(frit_ceil_div(whole, frit_max(most - most % 2, 1)), unit);
    s->parts = frit_ceil_div(whole, s->rows);
}

/* Returns false if it is wrong, or does not pay. */
static bool plan_split(const frit_sweep *sweep, const frit_machine *machine, const frit_node *loop, split *s) {
    survey v = {.scratch = sweep->scratch, .machine = machine};
    survey_control(&v, s, s->batches->regions, loop, sweep->function, 1);
    const frit_batch_region *body = &s->batches->regions[1];
    const frit_node *const *results = find_results(sweep->scratch, sweep->function, loop);
    double copied = 0;
    for (int k = 0; k < loop->operand_count; k++) {
        double cycles = machine->costs.l3_byte * (double)frit_type_bytes(loop->operands[k]->type);
        if (dimension_of(s, body, body->function->nodes[k]) >= 0)
            copied += cycles * ((results[k] != NULL) + !frit_splat_of(loop->operands[k]));
        else if (!frit_is_invariant(loop, k))
            v.repeated += cycles;
    }
    if (v.is_unsafe || v.divided < MIN_TASKS * machine->costs.task || v.divided < COPYING_SHARE * copied)
        return false;
    double share = (v.is_uneven ? UNEVEN_SHARE : OVERHEAD_SHARE) * v.repeated / v.divided;
    choose_parts(s, fmin(share, 1) * (double)s->batch.rows);
    return s->parts >= ENOUGH_PARTS || (s->parts > 1 && frit_estimate_longest_op(sweep->scratch, loop->regions[1]) <=
                                                            (double)s->parts * MAX_OP_TASKS * machine->costs.task);
}

static bool is_made_by_slicing(const frit_node *loop) {
    for (int k = 0; k < loop->operand_count; k++)
        if (frit_is_unset(frit_producer_of(loop->operands[k])))
            return true;
    return false;
}

/* Takes the batch that gives the most parts. */
static const void *match(const frit_sweep *sweep, const void *machine, const frit_node *loop) {
    if (loop->op != FRIT_OP_WHILE || is_made_by_slicing(loop) ||
        frit_estimate_op(sweep->scratch, loop) < MIN_TASKS * ((const frit_machine *)machine)->costs.task)
        return NULL;
    frit_counted_loop counting = frit_count_trips(sweep->scratch, loop);
    bool is_parallel = frit_has_independent_trips(sweep->scratch, &counting);
    const frit_batches *batches = is_parallel ? NULL : frit_find_batches(sweep->scratch, loop);
    frit_dims tried = {0};
    split best = {.parts = 1};
    for (int k = 0; batches && k < loop->operand_count; k++)
        for (int d = 0; !frit_is_invariant(loop, k) && d < loop->operands[k]->type.shape.count; d++) {
            split s = {batches, .batch = frit_batch_at(batches, &batches->regions[1], loop->regions[1]->nodes[k], d)};
            if (s.batch.rows < 2 || tried.count == FRIT_MAX_RANK ||
                frit_ints_find(FRIT_VIEW(tried), s.batch.number) >= 0)
                continue;
            frit_dims_push(&tried, s.batch.number);
            if (plan_split(sweep, machine, loop, &s) && s.parts > best.parts)
                best = s;
        }
    return best.batches ? FRIT_COPY(sweep->scratch, split, &best, 1) : NULL;
}

static const frit_node *build_index(frit_builder *b, int64_t value) {
    return frit_build_bits(b, frit_scalar_type(FRIT_I64), (uint64_t)value);
}

static const frit_node *scaled(frit_builder *b, const frit_node *index, int64_t factor) {
    return frit_build_binary(b, FRIT_OP_MULTIPLY, index, build_index(b, factor));
}

static const frit_node *take_part(frit_builder *b, const split *s, const frit_node *whole, int dimension,
                                  const frit_node *first_row) {
    if (dimension < 0)
        return whole;
    int64_t unit = whole->type.shape.at[dimension] / s->batch.rows;
    return frit_build_dynamic_slice_along(b, whole, dimension, scaled(b, first_row, unit), unit * s->rows);
}

static const frit_function *cut_region(const frit_builder *outer, const split *s, const frit_batch_region *r,
                                       const frit_node *const *operands, bool is_body);

/* Each loop and case gets one more operand, the part's first row. */
static const frit_node *cut_control(frit_builder *b, const split *s, const frit_batch_region *regions,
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
        for (int d = 0; d < batch.count - 2 && d < shape.count; d++)
            shape.at[d] = batch.at[d];
        types[i].shape = frit_ints_copy(b->arena, FRIT_VIEW(shape));
    }
    frit_node part = *call;
    part.result_types = types;
    return frit_build_like(b, &part, operands);
}

/* The operands are followed by the part's first row. */
static const frit_node *cut_op(frit_builder *b, const split *s, const frit_batch_region *r, const frit_node *op,
                               const frit_node **operands) {
    const frit_node *first_row = operands[op->operand_count];
    if (r->regions[op->id])
        return cut_control(b, s, r->regions[op->id], op, operands);
    if (op->op == FRIT_OP_CONSTANT)
        return take_part(b, s, frit_build_like(b, op, NULL), dimension_of(s, r, op), first_row);
    if (op->op == FRIT_OP_CUSTOM_CALL && has_batch(s, r, op))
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

static const frit_function *cut_region(const frit_builder *outer, const split *s, const frit_batch_region *r,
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

/* The array that the parts write one result to, side by side along a dimension. A result that lacks the batch is the
 * same for every part, and gets a new first dimension. */
typedef struct stack {
    int carry, dimension;
    int64_t unit; /* Of that dimension, for one row; or 0 if it is new. */
    frit_dims part_shape;
} stack;

static const frit_node *begin_stack(frit_builder *b, const split *s, const frit_node *loop, stack *out) {
    frit_type type = loop->result_types[out->carry];
    int dimension = dimension_of(s, &s->batches->regions[1], loop->regions[1]->nodes[out->carry]);
    out->part_shape = frit_dims_filled(dimension < 0, 1);
    frit_dims_append(&out->part_shape, type.shape);
    out->dimension = (int)frit_max(dimension, 0);
    out->unit = dimension < 0 ? 0 : type.shape.at[dimension] / s->batch.rows;
    out->part_shape.at[out->dimension] = dimension < 0 ? 1 : out->unit * s->rows;
    frit_dims shape = out->part_shape;
    shape.at[out->dimension] *= frit_max(s->parts, frit_ceil_div(MIN_STACKED, frit_ints_product(FRIT_VIEW(shape))));
    return frit_build_unset(b, (frit_type){type.dtype, FRIT_VIEW(shape)});
}

static const frit_node *end_stack(frit_builder *b, const split *s, const stack *st, const frit_node *all,
                                  frit_ints shape) {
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

/* Its carries are the counter, the old loop's operands, and the stacks. */
static const frit_function *build_outer_body(const frit_builder *outer, const split *s, const frit_node *loop,
                                             frit_node_list starts, const stack *stacks) {
    frit_builder b = frit_builder_nested(outer);
    int count = loop->operand_count;
    const frit_node **carries = FRIT_ARRAY(b.arena, const frit_node *, starts.count);
    const frit_node **operands = FRIT_ARRAY(b.arena, const frit_node *, count + 1);
    for (int k = 0; k < starts.count; k++)
        carries[k] = frit_build_parameter(&b, starts.at[k]->type);
    const frit_node *first_row = operands[count] = frit_build_binary(
        &b, FRIT_OP_MINIMUM, scaled(&b, carries[0], s->rows), build_index(&b, s->batch.rows - s->rows));
    for (int k = 0; k < count; k++)
        operands[k] = take_part(&b, s, carries[1 + k],
                                dimension_of(s, &s->batches->regions[1], loop->regions[1]->nodes[k]), first_row);
    const frit_node *part = cut_control(&b, s, s->batches->regions, loop, operands);
    for (int k = 1 + count; k < starts.count; k++) {
        const stack *st = &stacks[k - 1 - count];
        const frit_node *result =
            frit_build_reshape(&b, frit_build_result(&b, part, st->carry), FRIT_VIEW(st->part_shape));
        carries[k] = frit_build_dynamic_update_along(&b, carries[k], result, st->dimension,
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

static void rewrite(frit_sweep *sweep, const frit_node *loop, const void *matched) {
    const split *s = matched;
    frit_builder *b = sweep->b;
    int count = loop->operand_count;
    const frit_node **results = sweep->results[loop->id] = frit_copied_operands(sweep, loop);
    const frit_node *const *wanted = find_results(sweep->scratch, sweep->function, loop);
    frit_node_list starts = {0};
    FRIT_PUSH(sweep->scratch, starts, build_index(b, 0));
    for (int k = 0; k < count; k++)
        FRIT_PUSH(sweep->scratch, starts, results[k]);
    stack *stacks = FRIT_ARRAY(sweep->scratch, stack, count), *next = stacks;
    for (int k = 0; k < count; k++) {
        if (!wanted[k] || frit_is_invariant(loop, k))
            continue;
        next->carry = k;
        const frit_node *start = begin_stack(b, s, loop, next++);
        FRIT_PUSH(sweep->scratch, starts, start);
    }
    const frit_function *regions[] = {build_outer_condition(b, starts, s->parts),
                                      build_outer_body(b, s, loop, starts, stacks)};
    const frit_node *outer = frit_build_loop(b, starts, regions);
    for (const stack *st = stacks; st < next; st++)
        results[st->carry] = end_stack(b, s, st, frit_build_result(b, outer, 1 + count + (int)(st - stacks)),
                                       loop->result_types[st->carry].shape);
}

typedef struct splitting {
    frit_sweepers sweepers; /* First, so that it leads back here. */
    const frit_machine *machine;
} splitting;

static const frit_function *sweep_loops(frit_sweep *s) {
    return frit_sweep_with(s, ((const splitting *)s->sweepers)->machine, match, rewrite);
}

const frit_function *frit_split_batches(frit_arena *arena, const frit_function *function, const frit_machine *machine) {
    const frit_function *cut =
        frit_run_sweeps(arena, function, &(splitting){{.outside_in = sweep_loops}, machine}.sweepers);
    return cut == function ? function : frit_prune_carries(arena, frit_drop_dead_carries(arena, cut));
}
