/* A sum over the batch, such as the gradient of a shared parameter, is a *partial sum* in each part. The parts can
 * still run alone if only linear ops read such values, since the sum of their results is then the whole result. */
#include "ops/scalar.h"
#include "passes/loops/batches.h"

/* A zero can stand for either of the others. */
typedef enum share { ZERO, WHOLE, PARTIAL, MIXED } share;

typedef struct tracer {
    const frit_batches *batches;
    int number;
    int budget; /* Of regions to trace. Nested loops could otherwise take exponential time. */
} tracer;

enum { MAX_TRACED_REGIONS = 256 };

static share joined(share x, share y) {
    return x == ZERO || x == y ? y : y == ZERO ? x : MIXED;
}

static bool is_zero(const frit_node *value) {
    const void *element = frit_splat_of(value);
    return element && frit_dtype_is(value->type.dtype, FRIT_KIND_INTEGER | FRIT_KIND_FLOAT) &&
           frit_load_number(value->type.dtype, element) == 0;
}

static share of_product(share x, share y) {
    return x != PARTIAL && y != PARTIAL ? WHOLE : x == y ? MIXED : PARTIAL;
}

/* For an op with a partial sum among its operands. */
static share of_linear_op(const frit_node *op, const share *of) {
    share x = of[op->operands[0]->id], y = op->operand_count > 1 ? of[op->operands[1]->id] : ZERO;
    switch (op->op) {
    case FRIT_OP_NEGATE:
    case FRIT_OP_BROADCAST:
    case FRIT_OP_RESHAPE:
    case FRIT_OP_TRANSPOSE:
    case FRIT_OP_SLICE: return x;
    case FRIT_OP_ADD:
    case FRIT_OP_SUBTRACT:
    case FRIT_OP_PAD: return joined(x, y);
    case FRIT_OP_REDUCE: return frit_monoid_of(op->regions[0]) == FRIT_OP_ADD ? joined(x, y) : MIXED;
    case FRIT_OP_MULTIPLY: return of_product(x, y);
    case FRIT_OP_MULTIPLY_ADD: return joined(of_product(x, y), of[op->operands[2]->id]);
    case FRIT_OP_DIVIDE: return y != PARTIAL && frit_dtype_is(op->type.dtype, FRIT_KIND_FLOAT) ? x : MIXED;
    case FRIT_OP_SELECT: return joined(y, of[op->operands[2]->id]);
    case FRIT_OP_CONCATENATE:
        for (int k = 1; k < op->operand_count; k++)
            x = joined(x, of[op->operands[k]->id]);
        return x;
    case FRIT_OP_DYNAMIC_UPDATE_SLICE:
        for (int k = 2; k < op->operand_count; k++)
            x = of[op->operands[k]->id] == PARTIAL ? MIXED : x;
        return joined(x, y);
    default: return MIXED;
    }
}

static share of_op(const tracer *t, const frit_batch_region *r, const frit_node *op, const share *of) {
    bool reads_partial = false;
    for (int k = 0; k < op->operand_count; k++)
        reads_partial |= of[op->operands[k]->id] == PARTIAL;
    int factor = frit_batch_factor(t->batches, r, op, t->number);
    if (reads_partial)
        return factor >= 0 ? MIXED : of_linear_op(op, of);
    if (factor < 0 || r->rules[op->id].factors[factor].kind != FRIT_FACTOR_REDUCED || !frit_is_plain_sum(op))
        return is_zero(op) ? ZERO : WHOLE;
    return op->op == FRIT_OP_DOT || of[op->operands[1]->id] == ZERO ? PARTIAL : MIXED;
}

static const share *trace_control(tracer *t, const frit_batch_region *regions, const frit_node *op,
                                  const share *operands);

/* Returns the shares of its results, or NULL. */
static const share *trace_region(tracer *t, const frit_batch_region *r, const share *parameters) {
    frit_arena *arena = t->batches->arena;
    const frit_function *function = r->function;
    share *of = FRIT_ARRAY(arena, share, function->node_count);
    const share **controls = FRIT_ARRAY(arena, const share *, function->node_count);
    for (int i = 0; i < function->node_count && t->budget >= 0; i++) {
        const frit_node *op = function->nodes[i];
        share *operands = FRIT_ARRAY(arena, share, r->regions[i] ? op->operand_count : 0);
        for (int k = 0; r->regions[i] && k < op->operand_count; k++)
            operands[k] = of[op->operands[k]->id];
        if (op->op == FRIT_OP_PARAMETER)
            of[i] = parameters[i];
        else if (op->op == FRIT_OP_RESULT)
            of[i] = controls[op->operands[0]->id] ? controls[op->operands[0]->id][op->attrs.position->index]
                                                  : of[op->operands[0]->id];
        else if (r->regions[i])
            of[i] = (controls[i] = trace_control(t, r->regions[i], op, operands)) ? WHOLE : MIXED;
        else
            of[i] = of_op(t, r, op, of);
        if (of[i] == MIXED || (of[i] == PARTIAL && frit_batch_dimension(t->batches, r, op, t->number) >= 0))
            return NULL;
    }
    share *results = FRIT_ARRAY(arena, share, function->result_count + 1);
    for (int i = 0; i < function->result_count; i++)
        results[i] = of[function->results[i]->id];
    return --t->budget >= 0 ? results : NULL;
}

static const share *trace_control(tracer *t, const frit_batch_region *regions, const frit_node *op,
                                  const share *operands) {
    share *results = FRIT_ARRAY(t->batches->arena, share, op->result_count + 1);
    if (op->op == FRIT_OP_CASE) {
        for (int r = 0; r < op->region_count; r++) {
            const share *own = operands[0] == PARTIAL ? NULL : trace_region(t, &regions[r], operands + 1);
            for (int i = 0; i < op->result_count; i++)
                if (!own || (results[i] = joined(results[i], own[i])) == MIXED)
                    return NULL;
        }
        return results;
    }
    /* A carry that starts as zeros may turn out to be either. */
    memcpy(results, operands, sizeof *results * (size_t)op->result_count);
    for (bool changed = true; changed;) {
        const share *next = trace_region(t, &regions[1], results);
        changed = false;
        for (int k = 0; k < op->result_count; k++) {
            share both = next ? joined(results[k], next[k]) : MIXED;
            if (both == MIXED)
                return NULL;
            changed |= both != results[k];
            results[k] = both;
        }
    }
    return trace_region(t, regions, results) ? results : NULL;
}

const bool *frit_find_partial_sums(const frit_batches *batches, const frit_node *op, int number) {
    share *operands = FRIT_ARRAY(batches->arena, share, op->operand_count);
    for (int k = 0; k < op->operand_count; k++)
        operands[k] = is_zero(op->operands[k]) ? ZERO : WHOLE;
    const share *results =
        trace_control(&(tracer){batches, number, MAX_TRACED_REGIONS}, batches->regions, op, operands);
    bool *is_partial = FRIT_ARRAY(batches->arena, bool, op->result_count + 1);
    for (int i = 0; results && i < op->result_count; i++)
        is_partial[i] = results[i] == PARTIAL;
    return results ? is_partial : NULL;
}
