/* Rewrites a subgraph as a loop over slices, which is loop tiling at the level of the graph. With x: f32[4096,64]:
 *
 *                                          s = 0
 *     s = sum(tanh(dot(x, w)), 0)    ->    for i in 0..4:
 *                                              s = s + sum(tanh(dot(x[1024 i : 1024 (i + 1)], w)), 0)
 *
 * The loop's carries are a counter, the subgraph's outputs, and whatever it reads from outside. If the slices do not
 * divide the rows, the remainder is peeled: it follows the loop, as a copy of the body. */
#include "ir/cut.h"
#include "passes/carries.h"
#include "passes/counted_loops.h"
#include "passes/simplify.h"
#include "plan/fit/loop_dimensions.h"
#include "plan/fit/selections.h"
#include "plan/fit/subgraph.h"

typedef struct known_part {
    frit_per_cut dimensions;
    const frit_node *part;
    struct known_part *next;
} known_part;

typedef struct rebuild {
    frit_builder b;
    frit_arena *scratch;
    const frit_facts *facts;
    const frit_node **copies;
    /* These two caches are cleared after each slice is built, at the ids in its slicer's `touched`. */
    known_part **parts;
    const frit_node **wholes;
} rebuild;

/* The state for building one slice: the loop's body, or the peeled remainder. */
typedef struct slicer {
    rebuild *r;
    const frit_subgraph *subgraph;
    frit_builder *b;
    const frit_node *first_rows[FRIT_MAX_CUTS];
    int64_t rows[FRIT_MAX_CUTS];
    frit_node_list starts, ends; /* Of the carries. */
    FRIT_VECTOR(int) touched;
} slicer;

static const frit_node *part_of(slicer *s, const frit_node *value, frit_per_cut dimensions);

static const frit_node *add_carry(slicer *s, const frit_node *start) {
    const frit_node *parameter = frit_build_parameter(s->b, start->type);
    FRIT_PUSH(s->r->scratch, s->starts, start);
    FRIT_PUSH(s->r->scratch, s->ends, parameter);
    return parameter;
}

static const frit_node *whole_of(slicer *s, const frit_node *value) {
    const frit_node *outside = s->r->copies[value->id];
    if (s->b == &s->r->b)
        return outside;
    if (!s->r->wholes[value->id]) {
        bool is_scalar = outside->op == FRIT_OP_CONSTANT && frit_splat_of(outside);
        s->r->wholes[value->id] = is_scalar ? frit_build_like(s->b, outside, NULL) : add_carry(s, outside);
        FRIT_PUSH(s->r->scratch, s->touched, value->id);
    }
    return s->r->wholes[value->id];
}

/* A view that cannot be cut is rebuilt whole inside the loop, and not stored. A slice of it then fuses into index
 * arithmetic. */
static const frit_node *view_of(slicer *s, const frit_node *value) {
    bool is_view = frit_has_trait(value, FRIT_TRAIT_VIEW) && (value->operand_count == 1 || value->op == FRIT_OP_PAD);
    if (s->r->facts->of[value->id].is_stored || !(is_view || value->op == FRIT_OP_IOTA))
        return whole_of(s, value);
    const frit_node *operands[2];
    for (int k = 0; k < value->operand_count; k++)
        operands[k] = view_of(s, value->operands[k]);
    return frit_build_like(s->b, value, operands);
}

/* Where the slice starts, along a dimension or a factor of this size. */
static const frit_node *offset_along(const slicer *s, int cut, int64_t size, frit_dtype dtype) {
    const frit_node *row = frit_build_convert(s->b, s->first_rows[cut], dtype);
    return frit_build_binary(s->b, FRIT_OP_MULTIPLY, row,
                             frit_build_bits(s->b, row->type, (uint64_t)(size / s->subgraph->rows[cut])));
}

static frit_dtype index_type(int64_t size) {
    return size > INT32_MAX ? FRIT_I64 : FRIT_I32;
}

/* Takes the slice out of an array, or puts `update` in its place. */
static const frit_node *access_slice(const slicer *s, const frit_node *array, const frit_node *update,
                                     frit_per_cut dimensions) {
    frit_ints shape = array->type.shape;
    int leading = update ? 2 : 1;
    const frit_node **operands = FRIT_ARRAY(s->r->scratch, const frit_node *, 2 + shape.count);
    int64_t *sizes = FRIT_COPY(s->r->scratch, int64_t, shape.at, shape.count);
    frit_dtype dtype = index_type(frit_type_elements(array->type));
    operands[0] = array;
    operands[1] = update;
    for (int d = 0; d < shape.count; d++)
        operands[leading + d] = frit_build_bits(s->b, frit_scalar_type(dtype), 0);
    for (int c = 0; c < s->subgraph->cut_count; c++) {
        int d = dimensions.at[c];
        if (d < 0)
            continue;
        operands[leading + d] = offset_along(s, c, shape.at[d], dtype);
        sizes[d] = shape.at[d] / s->subgraph->rows[c] * s->rows[c];
    }
    return frit_build(s->b, (frit_node){.op = update ? FRIT_OP_DYNAMIC_UPDATE_SLICE : FRIT_OP_DYNAMIC_SLICE,
                                        .operands = operands,
                                        .operand_count = leading + shape.count,
                                        .attrs.dynamic_slice = &(frit_dynamic_slice_attrs){{sizes, shape.count}}});
}

static const frit_node **cut_operands(slicer *s, const frit_node *op, frit_per_cut factors, int first) {
    const frit_node **operands = FRIT_ARRAY(s->r->scratch, const frit_node *, op->operand_count);
    for (int k = first; k < op->operand_count; k++) {
        frit_per_cut dimensions;
        frit_cut_dimensions(s->subgraph, op, k, factors, &dimensions);
        operands[k] = part_of(s, op->operands[k], dimensions);
    }
    return operands;
}

static const frit_node *cut_op(const slicer *s, const frit_node *op, frit_per_cut factors,
                               const frit_node *const *operands) {
    const frit_dimension_rule *rule = frit_rule_of(s->r->facts, op);
    s->b->location = op->location;
    if (op->op == FRIT_OP_WHILE)
        return frit_build_loop_slice(s->b, op, &s->r->facts->of[op->id].loop_dimensions[factors.at[0]],
                                     (frit_loop_slice){s->subgraph->rows[0], s->rows[0], s->first_rows[0]}, operands);
    int64_t *sizes = FRIT_ARRAY(s->r->scratch, int64_t, rule->factor_count);
    const frit_node **offsets = FRIT_ARRAY(s->r->scratch, const frit_node *, rule->factor_count);
    for (int f = 0; f < rule->factor_count; f++)
        sizes[f] = rule->factors[f].size;
    for (int c = 0; c < s->subgraph->cut_count; c++) {
        int f = factors.at[c];
        if (f < 0)
            continue;
        offsets[f] = rule->factors[f].needs_offset ? offset_along(s, c, sizes[f], index_type(sizes[f])) : NULL;
        sizes[f] = sizes[f] / s->subgraph->rows[c] * s->rows[c];
    }
    return frit_build_cut(s->b, op, (frit_cut){rule, sizes, offsets}, operands);
}

static const frit_node *pick_result(frit_builder *b, const frit_node *built, const frit_node *value) {
    return value->op == FRIT_OP_RESULT ? frit_build_result(b, built, ~frit_port_of(value)) : built;
}

static const frit_node *remember(slicer *s, const frit_node *value, frit_per_cut dimensions, const frit_node *part) {
    known_part known = {dimensions, part, s->r->parts[value->id]};
    s->r->parts[value->id] = FRIT_COPY(s->r->scratch, known_part, &known, 1);
    FRIT_PUSH(s->r->scratch, s->touched, value->id);
    return part;
}

/* The value's slice. A member's is known by now, since members are built in order. A stored value is sliced, and any
 * other is computed for each slice. */
static const frit_node *part_of(slicer *s, const frit_node *value, frit_per_cut dimensions) {
    for (const known_part *known = s->r->parts[value->id]; known; known = known->next)
        if (memcmp(&known->dimensions, &dimensions, sizeof dimensions) == 0)
            return known->part;
    bool is_cut = false;
    for (int c = 0; c < s->subgraph->cut_count; c++)
        is_cut |= dimensions.at[c] >= 0;
    if (!is_cut)
        return view_of(s, value);
    const frit_node *op = frit_producer_of(value);
    frit_per_cut factors;
    bool is_stored = s->r->facts->of[op->id].is_stored && !frit_splat_of(op);
    if (is_stored || op->op == FRIT_OP_OPTIMIZATION_BARRIER ||
        !frit_cut_factors(s->subgraph, value, dimensions, &factors))
        return remember(s, value, dimensions, access_slice(s, view_of(s, value), NULL, dimensions));
    return remember(s, value, dimensions,
                    pick_result(s->b, cut_op(s, op, factors, cut_operands(s, op, factors, 0)), value));
}

static frit_op monoid_of(const frit_node *op) {
    return op->region_count ? frit_monoid_of(op->regions[0]) : FRIT_OP_ADD;
}

/* Narrow floats are summed in f32. */
static frit_dtype sum_type(const frit_node *value) {
    frit_dtype dtype = value->type.dtype;
    bool is_narrow = frit_is_narrow_float(dtype);
    frit_op monoid = monoid_of(frit_producer_of(value));
    bool rounds =
        frit_producer_of(value)->op == FRIT_OP_REDUCE && (monoid == FRIT_OP_ADD || monoid == FRIT_OP_MULTIPLY);
    return is_narrow && rounds ? FRIT_F32 : dtype;
}

/* For a result of a member that is a loop: its dimension, FRIT_SAME_VALUE or FRIT_PARTIAL_SUM. For any other value,
 * 0. */
static int loop_result_dimension(const frit_subgraph *subgraph, const frit_node *value) {
    const frit_node *op = frit_producer_of(value);
    if (op->op != FRIT_OP_WHILE)
        return 0;
    return subgraph->facts->of[op->id]
        .loop_dimensions[frit_mark_of(subgraph, op)->factors.at[0]]
        .dimensions[~frit_port_of(value)];
}

static const frit_node *start_output(rebuild *r, const frit_subgraph *subgraph, const frit_node *value) {
    const frit_node *op = frit_producer_of(value);
    r->b.location = op->location;
    if (loop_result_dimension(subgraph, value) < 0)
        return r->copies[op->operands[~frit_port_of(value)]->id];
    if (!frit_mark_of(subgraph, op)->is_summed)
        return frit_build_unset(&r->b, value->type);
    if (op->op == FRIT_OP_SCATTER)
        return r->copies[op->operands[0]->id];
    const frit_node *initial = op->region_count
                                   ? frit_build_convert(&r->b, r->copies[op->operands[1]->id], sum_type(value))
                                   : frit_build_number(&r->b, frit_scalar_type(value->type.dtype), 0);
    return frit_build_fill(&r->b, initial, value->type.shape);
}

static const frit_node *add_to_sum(slicer *s, const frit_node *op, frit_per_cut factors, const frit_node *sum) {
    const frit_node **operands = cut_operands(s, op, factors, op->op == FRIT_OP_SCATTER), *part;
    s->b->location = op->location;
    if (op->op == FRIT_OP_SCATTER) {
        operands[0] = sum;
        return frit_build_result(s->b, cut_op(s, op, factors, operands), 0);
    }
    if (op->op == FRIT_OP_REDUCE) {
        frit_dtype dtype = sum->type.dtype;
        part = frit_build_reduce_with(
            s->b, frit_build_combiner(s->b, monoid_of(op), dtype), frit_build_convert(s->b, operands[0], dtype),
            frit_build_identity(s->b, frit_scalar_type(dtype), monoid_of(op)), op->attrs.axes->dimensions);
    } else {
        part = cut_op(s, op, factors, operands);
    }
    return frit_build_binary(s->b, monoid_of(op), sum, part);
}

static void add_to_selection(slicer *s, const frit_node *op, frit_per_cut factors, const frit_node *best[2]) {
    frit_per_cut dimensions;
    frit_cut_dimensions(s->subgraph, op, 0, factors, &dimensions);
    const frit_node *slice = part_of(s, op->operands[0], dimensions);
    int64_t length = op->operands[0]->type.shape.at[dimensions.at[0]];
    s->b->location = op->location;
    frit_merge_selection(s->b, op, slice, offset_along(s, 0, length, index_type(length)), best);
}

static bool is_cut_selection(const frit_subgraph *subgraph, const frit_node *op) {
    return frit_mark_of(subgraph, op)->is_summed && frit_is_selection(subgraph->facts, op);
}

/* `outputs` holds the subgraph's outputs, in the order of their ops. It is updated with this slice's results. */
static void build_slice(slicer *s, const frit_node **outputs) {
    const frit_subgraph *subgraph = s->subgraph;
    for (int id = subgraph->first; id <= subgraph->last; id++) {
        const frit_node *op = s->r->facts->function->nodes[id], *const *values = s->r->facts->of[id].values;
        const frit_mark *mark = frit_mark_of(subgraph, op);
        if (is_cut_selection(subgraph, op)) {
            add_to_selection(s, op, mark->factors, outputs);
            outputs += 2;
        } else if (mark->is_summed) {
            *outputs = add_to_sum(s, op, mark->factors, *outputs);
            outputs++;
        }
        if (!mark->is_member || mark->is_summed)
            continue;
        const frit_node *built = cut_op(s, op, mark->factors, cut_operands(s, op, mark->factors, 0));
        for (int i = 0; i < frit_result_count(op); i++) {
            frit_per_cut dimensions;
            if (!values[i] || !frit_cut_dimensions(subgraph, op, ~i, mark->factors, &dimensions))
                continue;
            const frit_node *part = remember(s, values[i], dimensions, pick_result(s->b, built, values[i]));
            if (frit_mark_of(subgraph, values[i])->is_output) {
                int dimension = loop_result_dimension(subgraph, values[i]);
                *outputs = dimension == FRIT_SAME_VALUE    ? part
                           : dimension == FRIT_PARTIAL_SUM ? frit_build_binary(s->b, FRIT_OP_ADD, *outputs, part)
                                                           : access_slice(s, *outputs, part, dimensions);
                outputs++;
            }
        }
    }
    for (int i = 0; i < s->touched.count; i++) {
        s->r->parts[s->touched.at[i]] = NULL;
        s->r->wholes[s->touched.at[i]] = NULL;
    }
}

static const frit_node *with_number(frit_builder *b, frit_op op, const frit_node *x, int64_t number) {
    return frit_build_binary(b, op, x, frit_build_bits(b, x->type, (uint64_t)number));
}

/* One counter serves all the cuts: it is a mixed-radix number, with a digit for each. */
static void build_loop(rebuild *r, const frit_subgraph *subgraph, const frit_node **outputs, int count) {
    frit_builder body = frit_builder_nested(&r->b);
    slicer s = {.r = r, .subgraph = subgraph, .b = &body};
    int64_t trips = 1, points = 1;
    for (int c = 0; c < subgraph->cut_count; c++)
        points *= subgraph->rows[c];
    const frit_node *counter = add_carry(&s, frit_build_bits(&r->b, frit_scalar_type(index_type(points)), 0));
    for (int place = subgraph->cut_count - 1; place >= 0; place--) {
        int c = place == 0 ? subgraph->outermost : place - (place <= subgraph->outermost);
        int64_t slices = subgraph->rows[c] / subgraph->slice_rows[c];
        const frit_node *digit = with_number(&body, FRIT_OP_DIVIDE, counter, trips);
        digit = place ? with_number(&body, FRIT_OP_REMAINDER, digit, slices) : digit;
        s.rows[c] = subgraph->slice_rows[c];
        s.first_rows[c] = with_number(&body, FRIT_OP_MULTIPLY, digit, s.rows[c]);
        trips *= slices;
    }
    for (int i = 0; i < count; i++)
        outputs[i] = add_carry(&s, outputs[i]);
    build_slice(&s, outputs);
    s.ends.at[0] = with_number(&body, FRIT_OP_ADD, counter, 1);
    for (int i = 0; i < count; i++)
        s.ends.at[1 + i] = outputs[i];
    const frit_node *loop = frit_build_counted_loop(&r->b, s.starts, trips,
                                                    frit_builder_end(&body, (frit_str){0}, s.ends.at, s.ends.count));
    for (int i = 0; i < count; i++)
        outputs[i] = frit_build_result(&r->b, loop, 1 + i);
}

static void build_subgraph(rebuild *r, const frit_subgraph *subgraph) {
    frit_node_list values = {0}, outputs = {0};
    for (int id = subgraph->first; id <= subgraph->last; id++) {
        const frit_node *op = r->facts->function->nodes[id];
        for (int i = 0; frit_mark_of(subgraph, op)->is_member && i < frit_result_count(op); i++) {
            const frit_node *value = r->facts->of[id].values[i];
            bool selects = is_cut_selection(subgraph, op); /* It needs both results, even if one is unused. */
            if (!selects && (!value || !frit_mark_of(subgraph, value)->is_output))
                continue;
            FRIT_PUSH(r->scratch, values, value);
            FRIT_PUSH(r->scratch, outputs,
                      selects ? frit_build_number(&r->b, op->result_types[i], 1) : start_output(r, subgraph, value));
        }
    }
    FRIT_ASSERT(outputs.at);
    build_loop(r, subgraph, outputs.at, outputs.count);
    int64_t left = subgraph->rows[0] % subgraph->slice_rows[0];
    if (left) {
        const frit_node *first =
            frit_build_bits(&r->b, frit_scalar_type(FRIT_I64), (uint64_t)(subgraph->rows[0] - left));
        build_slice(&(slicer){r, subgraph, &r->b, {first}, .rows = {left}}, outputs.at);
    }
    for (int i = 0; i < values.count; i++) {
        if (!values.at[i])
            continue;
        r->copies[values.at[i]->id] = outputs.at[i]->type.dtype == values.at[i]->type.dtype
                                          ? outputs.at[i]
                                          : frit_build_convert(&r->b, outputs.at[i], values.at[i]->type.dtype);
        /* Later subgraphs must read it from memory. */
        frit_facts_of_producer(r->facts, values.at[i])->is_stored = true;
    }
}

static void copy_op(rebuild *r, const frit_node *op) {
    if (op->op == FRIT_OP_RESULT)
        return;
    const frit_node **operands = FRIT_ARRAY(r->scratch, const frit_node *, op->operand_count);
    for (int k = 0; k < op->operand_count; k++)
        operands[k] = r->copies[op->operands[k]->id];
    r->b.location = op->location;
    const frit_node *built =
        op->op == FRIT_OP_PARAMETER ? frit_build_parameter(&r->b, op->type) : frit_build_like(&r->b, op, operands);
    for (int i = 0; i < frit_result_count(op); i++) {
        const frit_node *value = r->facts->of[op->id].values[i];
        if (value)
            r->copies[value->id] = pick_result(&r->b, built, value);
    }
}

const frit_function *frit_slice_subgraphs(frit_arena *arena, const frit_subgraph *subgraphs, int count) {
    const frit_function *function = subgraphs->facts->function;
    frit_arena *scratch = frit_arena_child(arena);
    rebuild r = {frit_builder_begin(arena),
                 scratch,
                 subgraphs->facts,
                 FRIT_ARRAY(scratch, const frit_node *, function->node_count),
                 FRIT_ARRAY(scratch, known_part *, function->node_count),
                 FRIT_ARRAY(scratch, const frit_node *, function->node_count)};
    r.b.simplify = frit_simplify;
    int next = 0;
    for (const frit_subgraph *subgraph = subgraphs; subgraph < subgraphs + count; next = subgraph++->last + 1) {
        for (int id = next; id <= subgraph->last; id++) {
            const frit_mark *mark = frit_mark_of(subgraph, function->nodes[id]);
            if (!mark->is_member && !mark->is_after)
                copy_op(&r, function->nodes[id]);
        }
        build_subgraph(&r, subgraph);
        for (int id = subgraph->first; id <= subgraph->last; id++) {
            const frit_mark *mark = frit_mark_of(subgraph, function->nodes[id]);
            if (mark->is_repeated || mark->is_after)
                copy_op(&r, function->nodes[id]);
        }
    }
    for (int id = next; id < function->node_count; id++)
        copy_op(&r, function->nodes[id]);
    const frit_node **results = FRIT_ARRAY(scratch, const frit_node *, function->result_count);
    for (int i = 0; i < function->result_count; i++)
        results[i] = r.copies[function->results[i]->id];
    function = frit_builder_end(&r.b, function->name, results, function->result_count);
    frit_arena_end(scratch);
    return function;
}
