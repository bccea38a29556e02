/* What the files of Arm selection share: ways to emit an instruction, and each other's parts. */
#ifndef FRIT_BACKENDS_CPU_JIT_ARM64_BUILD_H
#define FRIT_BACKENDS_CPU_JIT_ARM64_BUILD_H

#include "backends/cpu/jit/arm64/encode.h"
#include "backends/cpu/jit/patterns.h"

/* Takes the form, inputs, size and immediate, and works out the rest. Sources are in the assembler's order, starting
 * with any that is overwritten. Returns the result. */
frit_register frit_arm64_emit(frit_selector *s, frit_machine_op op);
#define A64_EMIT(s, id, ...) frit_arm64_emit((s), (frit_machine_op){.form = (uint8_t)(id), __VA_ARGS__})

static inline uint8_t frit_arm64_element_bytes(frit_value_type type) {
    return frit_is_wide(type) ? 8 : 4;
}

/* build.c */
frit_register frit_arm64_choose(frit_selector *s, frit_register mask, frit_register if_set, frit_register if_clear);
/* Swaps neighbouring pieces of 4 or 8 bytes. */
frit_register frit_arm64_swap(frit_selector *s, frit_register vector, int bytes);
/* One lane of an I32 or an I64, as an INDEX. */
frit_register frit_arm64_lane(frit_selector *s, frit_value value, int lane);

/* index.c */
void frit_arm64_compare(frit_selector *s, frit_register a, frit_register b);
frit_register frit_arm64_choose_index(frit_selector *s, frit_condition condition, frit_register a, frit_register b);
frit_register frit_arm64_add(frit_selector *s, frit_register a, frit_register b);
/* The address in one register. */
frit_register frit_arm64_sum(frit_selector *s, frit_address address);
/* All ones if the flags meet the condition, and otherwise zero. */
frit_register frit_arm64_flags_to_mask(frit_selector *s, frit_condition condition);
frit_register frit_arm64_select_index(frit_selector *s, const frit_instruction *in);

/* arithmetic.c: what works lane by lane, at one width. */
frit_register frit_arm64_select_arithmetic(frit_selector *s, const frit_instruction *in, int part);

/* lanes.c: what changes the width of elements, or moves them between lanes. */
void frit_arm64_select_convert(frit_selector *s, frit_value value);
void frit_arm64_select_swap(frit_selector *s, frit_value value);
void frit_arm64_select_permute(frit_selector *s, frit_value value);
void frit_arm64_select_any(frit_selector *s, frit_value value);
/* The low `bytes` of an I32's elements, side by side. */
frit_register frit_arm64_narrow(frit_selector *s, const frit_selected *value, int bytes);
/* The reverse. */
void frit_arm64_widen(frit_selector *s, frit_selected *out, frit_register packed, int bytes);

/* memory.c */
void frit_arm64_select_load(frit_selector *s, frit_value value);
void frit_arm64_select_store(frit_selector *s, const frit_instruction *in);

#endif
