/* Two dataflow analyses. That an upper half is distinct propagates forward from the loads, and that it is needed
 * propagates backward from the effects. Only a variable can carry a fact against the direction of the sweep, and so
 * make another sweep necessary. */
#include "backends/cpu/jit/halves.h"

/* Each sweep gets past at least one more variable. After this many, we assume the worst of every variable. */
enum { MAX_SWEEPS = 4 };

static bool reaches_upper(const frit_kernel *kernel, const frit_instruction *in) {
    return in->access.count > kernel->lanes / 2;
}

/* Each sweep returns whether it changed a variable. */
static bool spread_distinct(const frit_kernel *kernel, uint8_t *facts) {
    bool changed = false;
    for (frit_value v = 1; v < kernel->count; v++) {
        const frit_instruction *in = &kernel->instructions[v];
        bool distinct = (facts[in->a] | facts[in->b] | facts[in->c]) & FRIT_UPPER_DISTINCT;
        if (in->op == FRIT_K_LOAD || in->op == FRIT_K_GATHER)
            distinct = reaches_upper(kernel, in);
        if (in->op == FRIT_K_SET && distinct) {
            changed |= !(facts[in->a] & FRIT_UPPER_DISTINCT);
            facts[in->a] |= FRIT_UPPER_DISTINCT;
        } else if (in->varying && (distinct || in->op == FRIT_K_LANE)) {
            facts[v] |= FRIT_UPPER_DISTINCT;
        }
    }
    return changed;
}

static bool needs_upper_operands(const frit_kernel *kernel, const uint8_t *facts, frit_value v) {
    const frit_instruction *in = &kernel->instructions[v];
    bool needed = facts[v] & FRIT_UPPER_NEEDED;
    switch (in->op) {
    case FRIT_K_STORE: return reaches_upper(kernel, in);
    case FRIT_K_GATHER: return needed && reaches_upper(kernel, in);
    case FRIT_K_ANY:
    case FRIT_K_PERMUTE: return true;
    case FRIT_K_FIRST_LANE: return false;
    case FRIT_K_SET: return facts[in->a] & FRIT_UPPER_NEEDED;
    case FRIT_K_SWAP_LANES: return needed || in->immediate == kernel->lanes / 2;
    default: return needed;
    }
}

static bool spread_needed(const frit_kernel *kernel, uint8_t *facts) {
    bool changed = false;
    for (frit_value v = kernel->count - 1; v > 0; v--) {
        const frit_instruction *in = &kernel->instructions[v];
        if (!needs_upper_operands(kernel, facts, v))
            continue;
        changed |= in->op == FRIT_K_GET && !(facts[in->a] & FRIT_UPPER_NEEDED);
        facts[in->a] |= FRIT_UPPER_NEEDED;
        facts[in->b] |= FRIT_UPPER_NEEDED;
        facts[in->c] |= FRIT_UPPER_NEEDED;
    }
    return changed;
}

static void settle(const frit_kernel *kernel, uint8_t *facts, bool (*spread)(const frit_kernel *, uint8_t *),
                   uint8_t fact) {
    for (int sweeps = 1; spread(kernel, facts); sweeps++) {
        if (sweeps < MAX_SWEEPS)
            continue;
        for (frit_value v = 1; v < kernel->count; v++)
            if (kernel->instructions[v].op == FRIT_K_VARIABLE)
                facts[v] |= fact;
    }
}

const uint8_t *frit_find_upper_halves(frit_arena *arena, const frit_kernel *kernel) {
    uint8_t *facts = FRIT_ARRAY(arena, uint8_t, kernel->count);
    settle(kernel, facts, spread_distinct, FRIT_UPPER_DISTINCT);
    settle(kernel, facts, spread_needed, FRIT_UPPER_NEEDED);
    return facts;
}
