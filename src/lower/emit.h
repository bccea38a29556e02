/* Builds a kernel, and optimises each instruction as it is added: constant folding (fold.h), common-subexpression
 * elimination, and loop-invariant code motion. Nothing is hoisted out of an IF. Dead code is dropped at the end.
 *
 *     loop i:  a = mul n, 1;  b = mul a, 4;  c = add b, i   ->   b = mul n, 4;  loop i:  c = add b, i */
#ifndef FRIT_LOWER_EMIT_H
#define FRIT_LOWER_EMIT_H

#include "base/table.h"
#include "kernel/kernel.h"

/* What the device that runs a kernel does with subnormal operands and results. EITHER is for one whose mode Frit
 * cannot set. */
typedef enum frit_subnormals { FRIT_SUBNORMALS_FLUSHED, FRIT_SUBNORMALS_KEPT, FRIT_SUBNORMALS_EITHER } frit_subnormals;

typedef struct frit_emitter {
    frit_arena *arena;
    int lanes;
    bool strict;                /* FRIT_STRICT is set. */
    frit_subnormals subnormals; /* It starts as on the host: kept if strict, and otherwise flushed. */
    bool has_bfloat;            /* TO_BFLOAT may be emitted. */
    bool has_permutes;          /* The lanes are a register's, so PERMUTE may be used. */
    bool is_ordered;            /* For the kernel. */
    FRIT_VECTOR(struct frit_emitted *) emitted;
    struct frit_scope *scope; /* The innermost open one. */
    frit_table known;
    FRIT_VECTOR(frit_str) tables;
} frit_emitter;

frit_emitter frit_emitter_begin(frit_arena *arena, int lanes, bool strict);
/* Drops what no effect needs, and puts the rest in order, in `arena`. Values are numbered afresh. */
frit_kernel frit_emitter_end(frit_emitter *e, frit_arena *arena);

const frit_instruction *frit_instruction_of(const frit_emitter *e, frit_value value);
/* Whether the value can still be used. */
bool frit_in_scope(const frit_emitter *e, frit_value value);
/* How many scopes enclose the value's instruction. */
int frit_depth_of(const frit_emitter *e, frit_value value);

/* What each lane of an I32 is known to lie within. */
typedef struct frit_value_range {
    int32_t min, max;
} frit_value_range;

frit_value_range frit_range_of(const frit_emitter *e, frit_value value);

static inline frit_value_type frit_type_of(const frit_emitter *e, frit_value value) {
    return frit_instruction_of(e, value)->type;
}

/* Any instruction, with its type given. `varying` is worked out, except for a VARIABLE. A load that is emitted this
 * way may be moved and merged, so its memory must not change while the kernel runs. */
frit_value frit_emit(frit_emitter *e, frit_instruction instruction);
/* For a load of memory that the kernel writes: it stays where it is. */
frit_value frit_emit_pinned(frit_emitter *e, frit_instruction instruction);

/* The address of constant bytes, which must outlive the kernel. */
frit_value frit_emit_table(frit_emitter *e, frit_str bytes);

/* For the instructions whose result type follows from their operands. */
frit_value frit_emit1(frit_emitter *e, frit_opcode op, frit_value a);
frit_value frit_emit2(frit_emitter *e, frit_opcode op, frit_value a, frit_value b);
frit_value frit_emit3(frit_emitter *e, frit_opcode op, frit_value a, frit_value b, frit_value c);
frit_value frit_emit_with(frit_emitter *e, frit_opcode op, frit_value a, int64_t immediate);

frit_value frit_emit_bits(frit_emitter *e, frit_value_type type, int64_t bits);
frit_value frit_emit_float(frit_emitter *e, frit_value_type type, double value);
/* Each lane's own number, as an I32. */
frit_value frit_emit_lane(frit_emitter *e);
frit_value frit_emit_convert(frit_emitter *e, frit_value a, frit_value_type type);
frit_value frit_emit_bitcast(frit_emitter *e, frit_value a, frit_value_type type);
/* Takes a mask of either width. */
frit_value frit_emit_select(frit_emitter *e, frit_value mask, frit_value if_set, frit_value if_clear);
frit_value frit_emit_not(frit_emitter *e, frit_value a);
/* The same float, at no cost, but with no way to see how it was computed. Any other value is returned as it is. */
frit_value frit_emit_opaque(frit_emitter *e, frit_value a);

/* Unless `varying`, everything that is ever assigned to it must have all its lanes equal. */
frit_value frit_emit_variable(frit_emitter *e, frit_value initial, bool varying);

/* Each opens a scope, which frit_emit_end closes. A loop returns its counter. */
frit_value frit_emit_loop(frit_emitter *e, frit_value begin, frit_value end);
void frit_emit_if(frit_emitter *e, frit_value condition);
void frit_emit_end(frit_emitter *e);
/* A scope with no instruction of its own. Nothing is hoisted out of it, so memory may change between two of them. */
void frit_begin_fence(frit_emitter *e);
void frit_end_fence(frit_emitter *e);

/* Hoists a whole computation on these values, with any loops and variables of its own: until frit_resume_scope, code
 * goes to the outermost scope that has them all. */
struct frit_scope *frit_suspend_scope(frit_emitter *e, const frit_value *values, int count);
void frit_resume_scope(frit_emitter *e, struct frit_scope *suspended);

#endif
