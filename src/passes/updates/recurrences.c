/* Predictive commoning. If a trip reads the element that the trip before wrote, it gets that in a carry instead, and
 * need not wait for the store to reach the load. The store stays, so no other read can tell.
 *
 *     for i: x[i] = f(x[i - 1])   ->   last = x[first - 1];  for i: last = f(last); x[i] = last
 *
 * If the indices still have their guards, the two places may differ after all. Then each trip reads the next one's
 * element before it writes, and compares the places. */
#include "passes/simplify.h"
#include "passes/updates/footprints.h"

enum { MAX_GUARDS = 8 };

/* A start, as a carry plus a constant. */
typedef struct offset_start {
    const frit_node *carry; /* NULL if it is just the constant. */
    int64_t offset;
    bool is_exact; /* No guard was looked through. */
} offset_start;

typedef struct recurrence {
    int carry;
    const frit_node *read, *write;
    bool is_exact;
} recurrence;

typedef FRIT_VECTOR(recurrence) recurrence_list;

static bool take_apart(const frit_node *x, offset_start *start) {
    *start = (offset_start){.is_exact = true};
    for (int steps = 0; steps < MAX_GUARDS && x->op != FRIT_OP_PARAMETER; steps++) {
        int64_t constant = 0;
        bool is_constant = frit_constant_index(x, &constant),
             is_sum = x->op == FRIT_OP_ADD || x->op == FRIT_OP_SUBTRACT;
        bool is_guard = x->op == FRIT_OP_CONVERT || x->op == FRIT_OP_SELECT;
        if (!is_constant && !is_guard && !frit_is_reshape(x) &&
            !(is_sum && frit_constant_index(x->operands[1], &constant)))
            return false;
        if (constant < INT32_MIN || constant > INT32_MAX)
            return false;
        start->offset += x->op == FRIT_OP_SUBTRACT ? -constant : constant;
        start->is_exact &= !is_guard;
        if (is_constant)
            return true;
        x = x->operands[x->op == FRIT_OP_SELECT ? 2 : 0];
    }
    start->carry = x;
    return x->op == FRIT_OP_PARAMETER && frit_dtype_is(x->type.dtype, FRIT_KIND_SIGNED);
}

/* Where a write of one element is in a dimension; NULL if that is not a node of its own. */
static const frit_node *start_of(const frit_node *write, int d) {
    if (write->op == FRIT_OP_DYNAMIC_UPDATE_SLICE)
        return write->operands[2 + d];
    const frit_node *indices = write->operands[1];
    frit_ints indexed = write->attrs.scatter->scatter_dims_to_operand_dims;
    if (frit_ints_find(indexed, d) < 0 || !frit_dtype_is(indices->type.dtype, FRIT_KIND_SIGNED))
        return NULL;
    return frit_component_of(indices, frit_ints_find(indexed, d));
}

/* Whether the next trip's read seems to be where this one's write is. */
static bool meets_next_read(const frit_function *body, recurrence *r) {
    r->is_exact = r->write->op == FRIT_OP_DYNAMIC_UPDATE_SLICE;
    for (int d = 0; d < r->read->type.shape.count; d++) {
        offset_start read, written, next = {.is_exact = true};
        const frit_node *start = start_of(r->write, d);
        if (!start || !take_apart(start, &written) || !take_apart(r->read->operands[1 + d], &read) ||
            (read.carry && !take_apart(body->results[read.carry->id], &next)) ||
            !frit_dtype_is(start->type.dtype, FRIT_KIND_SIGNED) ||
            !frit_dtype_is(r->read->operands[1 + d]->type.dtype, FRIT_KIND_SIGNED))
            return false;
        if (next.carry != written.carry || read.offset + next.offset != written.offset)
            return false;
        r->is_exact &= read.is_exact && written.is_exact && next.is_exact &&
                       start->type.dtype == r->read->operands[1 + d]->type.dtype;
    }
    return true;
}

/* Whether it is the read that this sweep has made for the next trip. */
static bool is_read_ahead(const frit_function *body, const frit_node *read) {
    for (int k = 0; k < body->result_count; k++)
        if (body->results[k]->op == FRIT_OP_SELECT && body->results[k]->operands[2] == read)
            return true;
    return false;
}

static const void *match(const frit_sweep *s, const void *context, const frit_node *loop) {
    (void)context;
    const frit_function *body = loop->op == FRIT_OP_WHILE ? loop->regions[1] : NULL;
    recurrence_list found = {0};
    for (int i = 0; body && i < body->node_count; i++) {
        const frit_node *read = body->nodes[i];
        if (read->op != FRIT_OP_DYNAMIC_SLICE || frit_type_elements(read->type) != 1 ||
            read->operands[0]->op != FRIT_OP_PARAMETER)
            continue;
        recurrence r = {read->operands[0]->id, read, .write = frit_update_of(body->results[read->operands[0]->id])};
        if (r.write && frit_overwrites(r.write) && frit_type_elements(frit_updates_of(r.write)->type) == 1 &&
            meets_next_read(body, &r) && !is_read_ahead(body, read))
            FRIT_PUSH(s->scratch, found, r);
    }
    return found.count ? FRIT_COPY(s->scratch, recurrence_list, &found, 1) : NULL;
}

/* The nodes of a trip that follow from these carries by cheap ops. */
static const frit_node **begin_trip(const frit_sweep *s, frit_builder *b, const frit_function *body,
                                    const frit_node *const *carries) {
    const frit_node **known = FRIT_ARRAY(s->scratch, const frit_node *, body->node_count);
    memcpy(known, carries, (size_t)body->parameter_count * sizeof(const frit_node *));
    frit_compute_ahead(&(frit_footprint){.b = b, .scratch = s->scratch}, body, body->parameter_count, NULL, known);
    return known;
}

static const frit_node *as_place(frit_builder *b, const frit_node *start, int64_t size, bool is_clamped) {
    frit_type type = frit_scalar_type(FRIT_I64);
    start = frit_build_convert(b, frit_build_reshape(b, start, FRIT_NO_INTS), FRIT_I64);
    return is_clamped
               ? frit_build_clamp(b, frit_build_bits(b, type, 0), start, frit_build_bits(b, type, (uint64_t)size - 1))
               : start;
}

/* What the next trip reads. `next` has that trip's nodes. */
static const frit_node *next_element(const frit_sweep *body, const recurrence *r, const frit_node *const *next) {
    frit_builder *b = body->b;
    const frit_node *written = frit_build_reshape(b, body->copies[frit_updates_of(r->write)->id], r->read->type.shape);
    if (r->is_exact)
        return written;
    const frit_node *operands[1 + FRIT_MAX_RANK] = {body->copies[r->write->operands[0]->id]};
    const frit_node *coincide = frit_build_bits(b, frit_scalar_type(FRIT_BOOL), 1);
    for (int d = 0; d < r->read->type.shape.count; d++) {
        int64_t size = operands[0]->type.shape.at[d];
        operands[1 + d] = next[r->read->operands[1 + d]->id];
        const frit_node *place =
            as_place(b, body->copies[start_of(r->write, d)->id], size, r->write->op != FRIT_OP_SCATTER);
        coincide = frit_build_binary(b, FRIT_OP_AND, coincide,
                                     frit_build_compare(b, FRIT_EQ, place, as_place(b, operands[1 + d], size, true)));
    }
    return frit_build_select(b, coincide, written, frit_build_like(b, r->read, operands));
}

static void rewrite(frit_sweep *s, const frit_node *loop, const void *matched) {
    const frit_function *old = loop->regions[1];
    int count = loop->operand_count;
    frit_node_list starts = {frit_copied_operands(s, loop), count, count};
    const frit_node **first = begin_trip(s, s->b, old, starts.at);
    const recurrence_list *candidates = matched;
    recurrence_list kept = {0};
    for (int i = 0; i < candidates->count; i++)
        if (first[candidates->at[i].read->id]) {
            FRIT_PUSH(s->scratch, kept, candidates->at[i]);
            FRIT_PUSH(s->scratch, starts, first[candidates->at[i].read->id]);
        }
    if (!kept.count) {
        frit_copy_node(s, loop);
        return;
    }
    frit_builder test, b;
    frit_sweep condition = frit_begin_copy(s, loop->regions[0], &test), body = frit_begin_copy(s, old, &b);
    for (int i = 0; i < kept.count; i++) {
        frit_build_parameter(&test, kept.at[i].read->type);
        body.copies[kept.at[i].read->id] = frit_build_parameter(&b, kept.at[i].read->type);
    }
    frit_copy_the_rest(&condition);
    frit_copy_the_rest(&body);
    const frit_node **ends = FRIT_ARRAY(s->scratch, const frit_node *, starts.count);
    for (int k = 0; k < count; k++)
        ends[k] = body.copies[old->results[k]->id];
    const frit_node **next = begin_trip(s, &b, old, ends);
    for (int i = 0; i < kept.count; i++)
        ends[count + i] = next_element(&body, &kept.at[i], next);
    const frit_function *regions[] = {frit_end_sweep(&condition),
                                      frit_builder_end(&b, (frit_str){0}, ends, starts.count)};
    s->copies[loop->id] = frit_build_loop(s->b, starts, regions);
}

const frit_function *frit_sweep_recurrences(frit_sweep *s) {
    return frit_sweep_with(s, NULL, match, rewrite);
}
