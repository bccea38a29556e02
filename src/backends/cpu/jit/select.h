/* Instruction selection. Scopes, variables and constants are selected in the same way for every architecture, and a
 * frit_architecture selects the rest. It may compute a value in several forms at once, since the unused ones are
 * removed as dead code. */
#ifndef FRIT_BACKENDS_CPU_JIT_SELECT_H
#define FRIT_BACKENDS_CPU_JIT_SELECT_H

#include "backends/cpu/jit/halves.h"
#include "backends/cpu/jit/machine.h"
#include "base/isa.h"

/* A vector of 64-bit elements has two parts, which may be the same register. Any other value has only the first. */
typedef struct frit_selected {
    frit_register part[2];
    frit_register mask[2]; /* If known, a mask's lanes as bits; those beyond the part's lanes are unspecified. */
    frit_register compact; /* If known, an I32's low 16 bits side by side; or an INDEX that is zero when this is. */
    frit_register bytes;   /* If known, an I32's low 8 bits side by side. */
    frit_value assigned;   /* Of a variable: its latest SET. */
} frit_selected;

typedef struct frit_selector {
    frit_machine_function machine;
    const frit_kernel *kernel;
    const struct frit_architecture *architecture;
    frit_isa isa;
    int vector_bytes;
    const uint8_t *upper_halves;
    frit_selected *values;
    frit_value loop;        /* The innermost open one, or 0. */
    frit_value block_start; /* The start of the current basic block. */
} frit_selector;

typedef struct frit_architecture {
    /* Fills in the value's first `frit_part_count` parts, or emits its effect. */
    void (*select)(frit_selector *s, frit_value value);
    void (*compare)(frit_selector *s, frit_register a, frit_register b);
    /* The first of two indices if the flags meet the condition, and otherwise the second. */
    frit_register (*choose)(frit_selector *s, frit_condition condition, frit_register a, frit_register b);
    frit_register (*add)(frit_selector *s, frit_register a, frit_register b);
} frit_architecture;

frit_machine_function frit_select_instructions(frit_arena *arena, const frit_kernel *kernel,
                                               const frit_architecture *architecture, frit_isa isa);

static inline const frit_instruction *frit_kernel_instruction(const frit_selector *s, frit_value value) {
    return &s->kernel->instructions[value];
}

/* How many registers are computed for a value. */
static inline int frit_part_count(const frit_selector *s, frit_value value) {
    bool has_upper = s->upper_halves[value] == (FRIT_UPPER_NEEDED | FRIT_UPPER_DISTINCT);
    return has_upper && frit_is_wide(frit_kernel_instruction(s, value)->type) ? 2 : 1;
}

/* The active lanes of a load or a gather that matter. The others' element numbers may not have been computed. */
static inline int frit_lanes_to_load(const frit_selector *s, frit_value value) {
    bool needs_upper = s->upper_halves[value] & FRIT_UPPER_NEEDED;
    return (int)frit_min(frit_kernel_instruction(s, value)->access.count,
                         needs_upper ? s->kernel->lanes : s->kernel->lanes / 2);
}

static inline frit_register frit_register_of(const frit_selector *s, frit_value value) {
    return s->values[value].part[0];
}

/* The vector that has these bits in each element of a type. */
frit_register frit_splat_register(frit_selector *s, frit_value_type type, int64_t bits);

#endif
