/* Block layout: the order of a kernel's code, and the jumps that its scopes need. Rare scopes are cold code, and go
 * after the return, so that the usual path does not have to jump over them. */
#ifndef FRIT_BACKENDS_CPU_JIT_LAYOUT_H
#define FRIT_BACKENDS_CPU_JIT_LAYOUT_H

#include "backends/cpu/jit/allocate.h"

/* The first member of an architecture's assembler. */
typedef struct frit_code_layout {
    const frit_machine_function *m;
    const struct frit_code_writer *writer;
    frit_allocation allocation;
    FRIT_VECTOR(uint8_t) code;
    /* A label is the number of a machine instruction that opens or closes a scope, and stands for the place after it.
     * Its offset is -1 until the code gets there. */
    int *labels;
    FRIT_VECTOR(int) rare_scopes; /* The allocated instructions that open the rare scopes still to be emitted. */
} frit_code_layout;

/* What an architecture provides. Each function appends to the code. */
typedef struct frit_code_writer {
    void (*put_move)(frit_code_layout *l, const frit_allocated_op *move);
    void (*put_instruction)(frit_code_layout *l, const frit_allocated_op *placed);
    void (*put_jump)(frit_code_layout *l, int condition, int label);
    void (*align_loop)(frit_code_layout *l); /* Before each innermost one. */
} frit_code_writer;

/* Allocates the registers. */
frit_code_layout frit_begin_code_layout(frit_machine_function *m, const frit_bank_shape banks[FRIT_BANK_COUNT],
                                        const frit_code_writer *writer);
/* The architecture puts its return between these two. */
void frit_put_usual_path(frit_code_layout *l);
void frit_put_rare_scopes(frit_code_layout *l);

static inline void frit_reserve_code(frit_code_layout *l, int bytes) {
    while (l->code.capacity - l->code.count < bytes)
        l->code.at = frit_vector_grow(l->m->arena, l->code.at, &l->code.capacity, 1);
}

void frit_put_bytes(frit_code_layout *l, const void *bytes, int size);

#endif
