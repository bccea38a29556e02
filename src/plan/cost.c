#include "plan/cost.h"

#include "ir/attention.h"
#include "ir/library_operation.h"

#include <math.h>

static double elements_of(const frit_node *node) {
    return (double)frit_type_elements(node->type);
}

/* Those of the whole product, as if it had no zeros. */
static double triangular_product_flops(const frit_node *call) {
    frit_ints shape = call->result_types[0].shape;
    return shape.count ? 2 * elements_of(call->operands[0]) * (double)shape.at[shape.count - 1] : 0;
}

double frit_library_flops(const frit_node *node) {
    if (frit_calls(node, "frit.two_sided_product") && node->operand_count)
        return 4 * elements_of(node->operands[0]);
    if (frit_calls(node, "frit.triangular_product") && node->operand_count == 2 && node->result_count == 1)
        return triangular_product_flops(node);
    if (node->op == FRIT_OP_CUSTOM_CALL)
        return 0;
    const frit_node *x = node->operands[0], *y = node->operands[node->operand_count - 1];
    double length = x->type.shape.count ? (double)x->type.shape.at[x->type.shape.count - 1] : 1;
    switch (node->op) {
    case FRIT_OP_DOT:
    case FRIT_OP_CONVOLUTION: {
        frit_product product;
        frit_describe_product_node(node, &product);
        return frit_product_flops(&product);
    }
    case FRIT_OP_RAGGED_DOT: return 2 * elements_of(x) * (double)node->type.shape.at[3];
    case FRIT_OP_SEARCH: return 2 * (double)x->type.shape.at[0] * elements_of(node->operands[1]);
    case FRIT_OP_ATTENTION:
    case FRIT_OP_ATTENTION_GRADIENT: {
        frit_attention attention;
        frit_describe_attention_node(node, &attention);
        return frit_attention_flops(&attention);
    }
    case FRIT_OP_FFT: return 5 * elements_of(node) * log2((double)frit_ints_product(node->attrs.fft->fft_length));
    case FRIT_OP_SORT: return elements_of(x) * log2((double)x->type.shape.at[node->attrs.sort->dimension]);
    case FRIT_OP_CHOLESKY: return elements_of(x) * length / 3;
    case FRIT_OP_TRIANGULAR_SOLVE: return elements_of(y) * length;
    default: return elements_of(x);
    }
}

static void add_function(frit_cost *cost, const frit_function *function, double times) {
    for (int i = function->parameter_count; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        bool is_function = frit_has_trait(node, FRIT_TRAIT_COSTLY) && node->op != FRIT_OP_DIVIDE &&
                           node->op != FRIT_OP_REMAINDER && frit_dtype_is(node->type.dtype, FRIT_KIND_INEXACT);
        if (node->op == FRIT_OP_MULTIPLY_ADD)
            cost->flops += 2 * times * elements_of(node);
        else if (frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE))
            *(is_function ? &cost->transcendentals : &cost->flops) += times * elements_of(node);
        else if (node->region_count)
            add_function(cost, node->regions[0],
                         times *
                             elements_of(node->operands[node->op == FRIT_OP_SCATTER ? node->operand_count - 1 : 0]));
    }
}

typedef struct traffic {
    const frit_plan *plan;
    double bytes;
} traffic;

static void add_traffic(void *context, int *buffer) {
    traffic *t = context;
    t->bytes += (double)t->plan->buffers.at[*buffer].bytes;
}

frit_cost frit_step_cost(const frit_plan *plan, const frit_step *step) {
    frit_cost cost = {0};
    for (int n = 0; n < frit_nests_of(step).count; n++)
        add_function(&cost, frit_nests_of(step).at[n].function, 1);
    if (step->kind == FRIT_STEP_LIBRARY)
        cost.flops += frit_library_flops(step->node);
    traffic t = {plan, 0};
    frit_step visited = *step;
    if (!frit_count_blocks(step))
        frit_visit_buffers(&visited, add_traffic, &t);
    for (int k = 0; step->kind == FRIT_STEP_LIBRARY && k < step->node->operand_count; k++) {
        int64_t whole = plan->buffers.at[step->library.operands.at[k]].bytes;
        t.bytes -= (double)frit_max(whole - frit_type_bytes(step->node->operands[k]->type), 0); /* It is a slice. */
    }
    cost.bytes_accessed = t.bytes;
    return cost;
}

frit_cost frit_plan_cost(const frit_plan *plan) {
    frit_cost cost = {0};
    for (int i = 0; i < plan->step_count; i++) {
        frit_cost once = frit_step_cost(plan, plan->steps[i]);
        cost.flops += plan->steps[i]->runs * once.flops;
        cost.transcendentals += plan->steps[i]->runs * once.transcendentals;
        cost.bytes_accessed += plan->steps[i]->runs * once.bytes_accessed;
    }
    return cost;
}
