/* Loop distribution, for trips that depend on each other only through what they add up. The terms are computed by a
 * parallel loop, and a second loop adds them in their order, so no bit changes:
 *
 *     for i: s = s + solve(a[i], b)    ->    for i: t[i] = solve(a[i], b)
 *                                            for i: s = s + t[i]
 *
 * An *accumulator* is a carry that one elementwise op reads and gives, and that nothing else in the loop needs. */
#include "ir/library_operation.h"
#include "passes/carries.h"
#include "passes/dead_carries.h"
#include "passes/loops/apart.h"
#include "passes/loops/loops.h"
#include "passes/loops/work.h"
#include "passes/rewrite.h"
#include "passes/updates/parts.h"

enum {
    MIN_TASKS = 8,                /* Of work in the whole loop. */
    STACKING_SHARE = 6,           /* A trip's work is this many times the storing and adding of its terms. */
    TERM_CYCLES = 4,              /* For each of those, beside its bytes. */
    MAX_STACKED_BYTES = 32 << 20, /* Of all the terms. */
    MIN_STACKED_TERMS = 32,       /* A shorter stack might not be updated in place. */
};

typedef struct distribution {
    frit_counted_loop counting;
    FRIT_VECTOR(int) accumulators;
    frit_node_list terms; /* Nodes of the body. */
} distribution;

static bool is_accumulator(const frit_counted_loop *counting, const int *test_uses, int carry) {
    const frit_function *body = counting->loop->regions[1];
    const frit_node *next = body->results[carry];
    if (!frit_has_trait(next, FRIT_TRAIT_ELEMENTWISE) || test_uses[carry] || counting->uses[carry] != 1 ||
        counting->uses[next->id] != 1)
        return false;
    bool reads_carry = false;
    for (int k = 0; k < next->operand_count; k++)
        reads_carry |= next->operands[k] == body->nodes[carry];
    return reads_carry;
}

/* What is stacked for an operand of an accumulator's op, or NULL if nothing need be. */
static const frit_node *term_of(const frit_function *body, int carry, const frit_node *operand) {
    if (operand == body->nodes[carry] || frit_splat_of(operand))
        return NULL;
    return operand->op == FRIT_OP_BROADCAST ? operand->operands[0] : operand;
}

static bool is_worth_it(frit_arena *scratch, const distribution *d) {
    const frit_costs *costs = &frit_reference_machine.costs;
    const frit_function *body = d->counting.loop->regions[1];
    double trips = (double)d->counting.trips, bytes = 0, cycles = frit_estimate_function(scratch, body);
    for (int i = 0; i < d->terms.count; i++) {
        if (d->terms.at[i]->type.shape.count == FRIT_MAX_RANK)
            return false;
        bytes += (double)frit_type_bytes(d->terms.at[i]->type);
    }
    /* Threads can share a long op as it is, unless it is a factorization. */
    return bytes * trips <= MAX_STACKED_BYTES && cycles * trips >= MIN_TASKS * costs->task &&
           cycles >= STACKING_SHARE * (2 * costs->l3_byte * bytes + TERM_CYCLES * d->terms.count) &&
           (frit_estimate_longest_op(scratch, body) <= trips * costs->task ||
            frit_has_node(body, frit_calls_linear_algebra));
}

static const void *match(const frit_sweep *s, const void *context, const frit_node *loop) {
    (void)context;
    if (loop->op != FRIT_OP_WHILE || frit_has_effects(loop))
        return NULL;
    distribution d = {.counting = frit_count_trips(s->scratch, loop)};
    const frit_function *body = loop->regions[1];
    const int *test_uses = frit_count_uses(s->scratch, loop->regions[0]);
    for (int k = 0; d.counting.trips > 1 && k < loop->operand_count; k++) {
        if (k == d.counting.counter || !is_accumulator(&d.counting, test_uses, k)) {
            if (!frit_passes_nothing_on(s->scratch, &d.counting, k))
                return NULL;
            continue;
        }
        FRIT_PUSH(s->scratch, d.accumulators, k);
        for (int i = 0; i < body->results[k]->operand_count; i++)
            if (term_of(body, k, body->results[k]->operands[i]))
                FRIT_PUSH(s->scratch, d.terms, term_of(body, k, body->results[k]->operands[i]));
    }
    bool applies = d.terms.count && !frit_has_node(body, frit_calls_out) && is_worth_it(s->scratch, &d);
    return applies ? FRIT_COPY(s->scratch, distribution, &d, 1) : NULL;
}

static frit_dims shape_of_stack(const frit_node *term, int64_t count) {
    frit_dims shape = frit_dims_of(FRIT_INTS(count));
    frit_dims_append(&shape, term->type.shape);
    return shape;
}

/* Reads the terms of one trip from the stacks, and gives the accumulators their next values. */
static void add_terms(frit_builder *b, const distribution *d, const frit_node **carries, const frit_node *trip) {
    const frit_function *body = d->counting.loop->regions[1];
    const frit_node *const *stack = carries + body->parameter_count;
    for (const int *k = d->accumulators.at; k < d->accumulators.at + d->accumulators.count; k++) {
        const frit_node *op = body->results[*k], *operands[3];
        for (int i = 0; i < op->operand_count; i++) {
            const frit_node *x = op->operands[i], *term = term_of(body, *k, x);
            if (!term) {
                operands[i] = frit_splat_of(x) ? frit_build_splat(b, x->type, frit_splat_of(x)) : carries[*k];
                continue;
            }
            operands[i] =
                frit_build_reshape(b, frit_build_dynamic_slice_along(b, *stack++, 0, trip, 1), term->type.shape);
            operands[i] = term == x ? operands[i] : frit_build_like(b, x, &operands[i]);
        }
        b->location = op->location;
        carries[*k] = frit_build_like(b, op, operands);
    }
}

/* The old trip, which leaves the accumulators as they are and stacks their terms. */
static void stack_terms(frit_builder *b, const distribution *d, const frit_node **carries, const frit_node *trip) {
    frit_function body = *d->counting.loop->regions[1];
    int count = body.result_count;
    frit_node_list wanted = {FRIT_COPY(b->arena, const frit_node *, body.results, count), count, count};
    for (int i = 0; i < d->accumulators.count; i++)
        wanted.at[d->accumulators.at[i]] = body.nodes[d->accumulators.at[i]];
    for (int i = 0; i < d->terms.count; i++)
        FRIT_PUSH(b->arena, wanted, d->terms.at[i]);
    body.results = wanted.at;
    body.result_count = wanted.count;
    const frit_node **values = FRIT_ARRAY(b->arena, const frit_node *, wanted.count);
    frit_build_inline(b, &body, carries, values);
    for (int k = 0; k < wanted.count; k++) {
        frit_dims shape = shape_of_stack(values[k], 1);
        carries[k] = k < count ? values[k]
                               : frit_build_dynamic_update_along(
                                     b, carries[k], frit_build_reshape(b, values[k], FRIT_VIEW(shape)), 0, trip);
    }
}

/* Both loops have the old carries, and then the stacks. What either does not need is dropped afterwards. */
static const frit_node *build_loop(const frit_sweep *s, const distribution *d, frit_node_list starts, bool adds) {
    frit_builder builders[] = {frit_builder_nested(s->b), frit_builder_nested(s->b)}, *b = &builders[1];
    const frit_node **carries = FRIT_ARRAY(s->scratch, const frit_node *, starts.count), *goes_on = NULL;
    for (int r = 0; r < 2; r++) {
        for (int k = 0; k < starts.count; k++)
            carries[k] = frit_build_parameter(&builders[r], starts.at[k]->type);
        if (r == 0)
            frit_build_inline(builders, d->counting.loop->regions[0], carries, &goes_on);
    }
    const frit_node *counter = carries[d->counting.counter];
    const frit_node *trip =
        frit_build_binary(b, FRIT_OP_SUBTRACT, counter, frit_build_bits(b, counter->type, (uint64_t)d->counting.first));
    (adds ? add_terms : stack_terms)(b, d, carries, trip);
    carries[d->counting.counter] = frit_build_binary(b, FRIT_OP_ADD, counter, frit_build_bits(b, counter->type, 1));
    const frit_function *regions[] = {frit_builder_end(builders, (frit_str){0}, &goes_on, 1),
                                      frit_builder_end(b, (frit_str){0}, carries, starts.count)};
    return frit_build_loop(s->b, starts, regions);
}

static void rewrite(frit_sweep *s, const frit_node *loop, const void *matched) {
    const distribution *d = matched;
    int count = loop->operand_count;
    frit_node_list starts = {frit_copied_operands(s, loop), count, count};
    for (int i = 0; i < d->terms.count; i++) {
        bool is_short = d->counting.trips * frit_type_elements(d->terms.at[i]->type) < MIN_STACKED_TERMS;
        frit_dims shape = shape_of_stack(d->terms.at[i],
                                         is_short ? frit_max(MIN_STACKED_TERMS, d->counting.trips) : d->counting.trips);
        const frit_node *stack = frit_build_unset(s->b, (frit_type){d->terms.at[i]->type.dtype, FRIT_VIEW(shape)});
        FRIT_PUSH(s->scratch, starts, stack);
    }
    const frit_node *first = build_loop(s, d, starts, false);
    for (int k = count; k < starts.count; k++)
        starts.at[k] = frit_build_result(s->b, first, k);
    const frit_node *second = build_loop(s, d, starts, true);
    const frit_node **results = s->results[loop->id] = FRIT_ARRAY(s->scratch, const frit_node *, count);
    for (int k = 0; k < count; k++)
        results[k] = frit_is_invariant(loop, k) ? starts.at[k] : frit_build_result(s->b, first, k);
    for (int i = 0; i < d->accumulators.count; i++)
        results[d->accumulators.at[i]] = frit_build_result(s->b, second, d->accumulators.at[i]);
}

static const frit_function *sweep_loops(frit_sweep *s) {
    return frit_sweep_with(s, NULL, match, rewrite);
}

const frit_function *frit_distribute_sums(frit_arena *arena, const frit_function *function) {
    const frit_function *changed = frit_run_sweeps(arena, function, &(frit_sweepers){.outside_in = sweep_loops});
    return changed == function ? function : frit_drop_dead_carries(arena, changed);
}
