/* What the files of x86 selection share: ways to emit an instruction, and each other's parts. */
#ifndef FRIT_BACKENDS_CPU_JIT_X86_BUILD_H
#define FRIT_BACKENDS_CPU_JIT_X86_BUILD_H

#include "backends/cpu/jit/patterns.h"
#include "backends/cpu/jit/x86/encode.h"

/* Takes the form, inputs and immediate, and works out the rest. The vector length is the kernel's unless it is given.
 * Sources are in the assembler's order, starting with any that is overwritten. Returns the result. */
frit_register frit_x86_emit(frit_selector *s, frit_machine_op op);
#define X86_EMIT(s, id, ...) frit_x86_emit((s), (frit_machine_op){.form = (uint8_t)(id), __VA_ARGS__})
/* With an address, which is the result of a reversed form and otherwise the last source. */
frit_register frit_x86_emit_at(frit_selector *s, frit_address address, frit_machine_op op);
#define X86_EMIT_AT(s, address, id, ...) \
    frit_x86_emit_at((s), (address), (frit_machine_op){.form = (uint8_t)(id), __VA_ARGS__})

static inline bool frit_x86_has_evex(const frit_selector *s) {
    return s->isa == FRIT_ISA_AVX512;
}

/* The shortest vector length that holds so many bytes. */
static inline uint8_t frit_x86_length_for(int bytes) {
    return bytes <= 16 ? 16 : bytes <= 32 ? 32 : 64;
}

/* build.c. The pieces have `bytes` each: 8, 16 or 32. */
frit_register frit_x86_join(frit_selector *s, frit_register low, frit_register high, int bytes);
frit_register frit_x86_upper_piece(frit_selector *s, frit_register whole, int bytes);
frit_register frit_x86_mask_constant(frit_selector *s, uint64_t bits);

/* index.c */
void frit_x86_compare(frit_selector *s, frit_register a, frit_register b);
frit_register frit_x86_choose(frit_selector *s, frit_condition condition, frit_register a, frit_register b);
frit_register frit_x86_add(frit_selector *s, frit_register a, frit_register b);
/* All ones if the flags meet the conditional move's condition, and otherwise zero. */
frit_register frit_x86_flags_to_mask(frit_selector *s, frit_x86_form move);
frit_register frit_x86_select_index(frit_selector *s, const frit_instruction *in);

/* arithmetic.c: what works lane by lane, at one width. */
void frit_x86_select_arithmetic(frit_selector *s, frit_value value, int part);
/* Gives one part of a value from its mask register. */
void frit_x86_set_mask(frit_selector *s, frit_value value, int part, frit_register mask);

/* lanes.c: what changes the width of elements, or moves them between lanes. */
void frit_x86_select_convert(frit_selector *s, frit_value value);
void frit_x86_select_swap(frit_selector *s, frit_value value);
void frit_x86_select_any(frit_selector *s, frit_value value);
/* The low `bytes` of an I32's first `count` elements, side by side. */
frit_register frit_x86_narrow(frit_selector *s, const frit_selected *value, int bytes, int count);
/* The reverse, for all lanes. */
void frit_x86_widen(frit_selector *s, frit_selected *out, frit_register packed, int bytes);
/* If the SHR_S ends the sign extension of narrow elements that lie side by side, returns its result; otherwise 0. */
frit_register frit_x86_widen_signed(frit_selector *s, const frit_instruction *shift);
frit_register frit_x86_permute(frit_selector *s, frit_register vector, frit_register numbers);

/* pairs.c. The parts have `bytes` each. */
bool frit_x86_starts_pair(const frit_selector *s, frit_value value);
frit_register frit_x86_unzip(frit_selector *s, const frit_register pairs[2], int bytes, int part);
void frit_x86_zip(frit_selector *s, const frit_register parts[2], int bytes, frit_register pairs[2]);

/* memory.c */
void frit_x86_select_load(frit_selector *s, frit_value value);
void frit_x86_select_store(frit_selector *s, const frit_instruction *in);

#endif
