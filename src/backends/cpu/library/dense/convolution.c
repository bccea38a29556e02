/* Prices each method of computing a convolution, with either operand as the input, and takes the cheapest. */
#include "backends/cpu/library/dense/convolution.h"

#include <math.h>

/* Estimates are rough, so a later and less plain method must promise to take at most this share of the time. */
static const double WORTHWHILE = 0.9;

typedef struct direct {
    frit_contraction_plan plan;
    int input;
} direct;

static frit_status run_direct(const void *state, const frit_call *call) {
    const direct *d = state;
    frit_contract(&d->plan, call->operands[d->input], call->operands[1 - d->input], call->results[0], call->workspace,
                  call->threads);
    return NULL;
}

double frit_convolve_directly(frit_arena *arena, const frit_cpu_target *target, const frit_convolution *conv,
                              frit_routine *out) {
    direct *d = FRIT_NEW(arena, direct);
    *d = (direct){frit_plan_convolution(arena, conv), conv->input};
    frit_schedule_contraction(&d->plan, target->threads);
    *out = (frit_routine){run_direct, d, frit_contraction_workspace_bytes(&d->plan)};
    return d->plan.cycles;
}

typedef struct checked {
    frit_routine quick, direct;
    const frit_dense_kernels *kernels;
    int operand; /* The one that is checked, or -1 for the result. */
    int64_t elements;
} checked;

static frit_status run_checked(const void *state, const frit_call *call) {
    const checked *c = state;
    FRIT_TRY(c->quick.run(c->quick.state, call));
    if (c->kernels->all_finite(c->operand < 0 ? call->results[0] : call->operands[c->operand], c->elements))
        return NULL;
    return c->direct.run(c->direct.state, call);
}

/* Zeros that a method pads with make NaN of a kernel that is not finite, where padding should add nothing. The kernel
 * and the result both show that, so the smaller is checked, and the direct method then has the last word. */
static frit_routine check_padding(frit_arena *arena, const frit_cpu_target *target, const frit_node *node,
                                  const frit_convolution *conv, frit_routine quick) {
    checked *c = FRIT_NEW(arena, checked);
    *c = (checked){quick, .kernels = conv->kernels, .operand = 1 - conv->input};
    c->elements = frit_type_elements(node->operands[c->operand]->type);
    if (frit_type_elements(node->type) < c->elements) {
        c->operand = -1;
        c->elements = frit_type_elements(node->type);
    }
    frit_convolve_directly(arena, target, conv, &c->direct);
    return (frit_routine){run_checked, c,
                          (size_t)frit_max((int64_t)quick.workspace_bytes, (int64_t)c->direct.workspace_bytes)};
}

static const frit_convolution_method methods[] = {frit_convolve_directly, frit_convolve_padded,
                                                  frit_convolve_groups_last};

frit_routine frit_prepare_convolution(frit_arena *arena, const frit_cpu_target *target, const frit_node *node) {
    frit_arena *scratch = frit_arena_child(arena);
    frit_convolution forms[2] = {frit_convolution_of(scratch, target->isa, node)};
    forms[1] = frit_exchange_operands(scratch, &forms[0]);
    frit_routine routine = {0};
    size_t best = 0;
    double fewest = INFINITY;
    for (size_t i = 0; i < 2 * FRIT_COUNT(methods); i++) {
        double cycles = methods[i / 2](scratch, target, &forms[i % 2], &routine);
        if (cycles < WORTHWHILE * fewest) {
            best = i;
            fewest = cycles;
        }
    }
    methods[best / 2](arena, target, &forms[best % 2], &routine);
    if (methods[best / 2] == frit_convolve_padded)
        routine = check_padding(arena, target, node, &forms[best % 2], routine);
    frit_arena_end(scratch);
    return routine;
}
