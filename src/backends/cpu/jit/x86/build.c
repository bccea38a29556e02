#include "backends/cpu/jit/x86/build.h"

static_assert(X86_FORM_COUNT <= UINT8_MAX + 1, "a machine instruction keeps its form in a byte");

static frit_bank bank_of(int field) {
    return field == X86_R32 || field == X86_R64 ? FRIT_BANK_INTEGER
           : field == X86_MASK                  ? FRIT_BANK_MASK
                                                : FRIT_BANK_VECTOR;
}

static bool has_vector_length(const frit_x86_form_info *form) {
    return form->reg == X86_FULL || form->rm == X86_FULL;
}

static int result_field(const frit_x86_form_info *form) {
    if (form->traits & X86_REVERSED)
        return form->rm;
    return form->reg < X86_EXTENSION ? form->reg : form->rm;
}

/* The sources that could be r/m, and in memory. */
static uint8_t memory_sources(const frit_machine_op *op, const frit_x86_form_info *form) {
    if (form->memory == X86_NO || form->traits & X86_REVERSED || op->in[FRIT_IN_BASE])
        return 0;
    if (form->traits & X86_FUSED)
        return 7;
    if (form->traits & X86_COMMUTES)
        return 3;
    if (op->in[2] && !(form->traits & X86_FOURTH))
        return 4;
    return op->in[1] ? 2 : form->traits & X86_TIED ? 0 : 1;
}

frit_register frit_x86_emit(frit_selector *s, frit_machine_op op) {
    const frit_x86_form_info *form = &frit_x86_forms[op.form];
    if (!has_vector_length(form))
        op.bytes = 16;
    else if (!op.bytes)
        op.bytes = (uint8_t)s->vector_bytes;
    op.memory_bytes = (uint8_t)frit_x86_span(form->memory, op.bytes);
    op.from_memory = memory_sources(&op, form);
    if (form->traits & X86_TIED)
        op.tied = form->traits & (X86_FUSED | X86_COMMUTES) ? op.from_memory : 1;
    if (form->traits & X86_COMPARES) {
        op.kind = FRIT_M_COMPARE;
    } else if (op.kind != FRIT_M_STORE) {
        op.kind = op.kind ? op.kind : FRIT_M_COMPUTE;
        op.out = frit_new_register(&s->machine, bank_of(result_field(form)));
    }
    return frit_machine_append(&s->machine, op);
}

frit_register frit_x86_emit_at(frit_selector *s, frit_address address, frit_machine_op op) {
    int64_t displacement = (int64_t)address.displacement;
    if (!frit_fits_int32(displacement)) {
        address.base = X86_EMIT(s, X86_ADD, .in = {address.base, frit_integer_register(&s->machine, displacement)});
        displacement = 0;
    }
    op.in[FRIT_IN_BASE] = address.base;
    op.in[FRIT_IN_INDEX] = address.index;
    op.scale = (uint8_t)address.scale;
    op.displacement = (int32_t)displacement;
    if (frit_x86_forms[op.form].traits & X86_REVERSED)
        op.kind = FRIT_M_STORE;
    else
        op.in[op.in[0] ? 1 : 0] = FRIT_MEMORY;
    return frit_x86_emit(s, op);
}

frit_register frit_x86_join(frit_selector *s, frit_register low, frit_register high, int bytes) {
    if (bytes == 8)
        return X86_EMIT(s, X86_VPUNPCKLQDQ, .bytes = 16, .in = {low, high});
    frit_x86_form insert = bytes == 16 ? X86_VINSERTF128 : X86_VINSERTF64X4;
    return X86_EMIT(s, insert, .bytes = (uint8_t)(2 * bytes), .in = {low, high}, .immediate = 1);
}

frit_register frit_x86_upper_piece(frit_selector *s, frit_register whole, int bytes) {
    if (bytes == 8)
        return X86_EMIT(s, X86_VPSHUFD, .bytes = 16, .in = {whole}, .immediate = 0xEE);
    frit_x86_form extract = bytes == 16 ? X86_VEXTRACTF128 : X86_VEXTRACTF64X4;
    return X86_EMIT(s, extract, .bytes = (uint8_t)(2 * bytes), .in = {whole}, .immediate = 1);
}

frit_register frit_x86_mask_constant(frit_selector *s, uint64_t bits) {
    return frit_constant_register(&s->machine, FRIT_BANK_MASK, &bits, sizeof bits);
}
