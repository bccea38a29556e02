#include "backends/gpu/tiles.h"

enum { MAX_TILES = 7 }; /* Of f64, they fit in half of the local memory that OpenCL promises. */

typedef struct facts {
    frit_value scope;    /* The instruction that opens the one around it, or that it ends; or 0. */
    bool varies_in_item; /* It depends on a loop or a variable, and so cannot be computed ahead. */
    bool is_transposed;  /* It is an address in such an array. */
} facts;

static const facts *find_facts(frit_arena *arena, const frit_kernel *kernel, const bool *is_transposed,
                               int array_count) {
    facts *all = FRIT_ARRAY(arena, facts, kernel->count);
    for (frit_value value = 1, open = 0; value < kernel->count; value++) {
        const frit_instruction *in = &kernel->instructions[value];
        all[value].scope = open;
        all[value].varies_in_item = in->op == FRIT_K_LOOP || in->op == FRIT_K_VARIABLE || all[open].varies_in_item ||
                                    all[in->a].varies_in_item || all[in->b].varies_in_item || all[in->c].varies_in_item;
        if (in->op == FRIT_K_ARGUMENT)
            all[value].is_transposed = in->immediate < array_count && is_transposed[in->immediate];
        else if (in->op == FRIT_K_ADD || in->op == FRIT_K_SUB)
            all[value].is_transposed = all[in->a].is_transposed || all[in->b].is_transposed;
        else if (in->op == FRIT_K_LOOP || in->op == FRIT_K_IF || in->op == FRIT_K_END)
            open = in->op == FRIT_K_END ? all[open].scope : value;
    }
    return all;
}

const frit_prefetch_role *frit_find_prefetch(frit_arena *arena, const frit_kernel *kernel, const bool *is_transposed,
                                             int array_count) {
    const facts *all = find_facts(arena, kernel, is_transposed, array_count);
    frit_prefetch_role *roles = FRIT_ARRAY(arena, frit_prefetch_role, kernel->count);
    int tiles = 0;
    for (frit_value value = kernel->count - 1; value > 0; value--) {
        const frit_instruction *in = &kernel->instructions[value];
        bool transposes = in->op == FRIT_K_LOAD && all[in->a].is_transposed && !all[value].varies_in_item;
        if (transposes && !roles[value] && tiles++ < MAX_TILES)
            roles[value] = FRIT_FILLS_TILE;
        if (roles[value])
            roles[in->a] = roles[in->b] = roles[in->c] = roles[all[value].scope] = FRIT_LEADS_TO_TILE;
    }
    for (frit_value value = 1; value < kernel->count; value++)
        if (kernel->instructions[value].op == FRIT_K_END)
            roles[value] = roles[all[value].scope];
    return tiles ? roles : NULL;
}
