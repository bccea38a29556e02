/* The machine IR: an architecture's instructions on virtual registers, in structured scopes. It tells the register
 * allocator what each instruction reads and writes, and nothing of what it computes. */
#ifndef FRIT_BACKENDS_CPU_JIT_MACHINE_H
#define FRIT_BACKENDS_CPU_JIT_MACHINE_H

#include "base/table.h"

/* A virtual register; 0 is none. It is assigned once, as in SSA form, unless it is a *variable*, which only copies
 * assign. */
typedef int32_t frit_register;

/* In place of a register: the operand is in memory. */
enum { FRIT_MEMORY = -1 };

/* A bank is a register class. */
typedef enum frit_bank { FRIT_BANK_INTEGER, FRIT_BANK_VECTOR, FRIT_BANK_MASK, FRIT_BANK_COUNT } frit_bank;

/* A bank's registers are numbered from 0, and the lowest are taken first. */
typedef struct frit_bank_shape {
    int count;
    int bytes; /* Of a spill; a power of two. */
} frit_bank_shape;

typedef enum frit_area { FRIT_AREA_NONE, FRIT_AREA_FRAME, FRIT_AREA_ARGUMENTS, FRIT_AREA_CONSTANTS } frit_area;

/* A value's *home* is where it is when no register holds it: a spill slot, an argument or a constant. */
typedef struct frit_home {
    frit_area area;
    int32_t at; /* An offset in bytes, or a constant's number. */
} frit_home;

typedef struct frit_register_info {
    uint8_t bank;
    bool is_variable;
    int uses;       /* Counted by frit_eliminate_dead_code. */
    frit_home home; /* Constants and arguments have one from the start, and no instruction that assigns them. */
} frit_register_info;

typedef struct frit_constant {
    uint64_t words[FRIT_ALIGNMENT / sizeof(uint64_t)];
    frit_bank bank;
    frit_register value;
} frit_constant;

/* Of a signed comparison. Flipping the lowest bit gives the opposite. */
typedef enum frit_condition { FRIT_IF_EQUAL, FRIT_IF_UNEQUAL, FRIT_IF_LESS, FRIT_IF_NOT_LESS } frit_condition;

/* In place of a frit_condition. */
enum { FRIT_ALWAYS = -1 };

typedef enum frit_machine_kind {
    FRIT_M_NOTHING,
    FRIT_M_COMPUTE,
    FRIT_M_LOAD,    /* Copies `memory_bytes` unchanged, so it may be folded into its one user. */
    FRIT_M_STORE,   /* Has an effect. */
    FRIT_M_COMPARE, /* Sets the flags for the next instruction. The allocator's moves must leave them alone. */
    FRIT_M_COPY,
    /* The rest are control. */
    FRIT_M_LOOP,    /* Opens a scope that runs at least once. */
    FRIT_M_REPEAT,  /* Closes it, and goes round again on the condition in `immediate`. */
    FRIT_M_IF,      /* Opens a scope that runs on the condition in `immediate`. */
    FRIT_M_RARE_IF, /* Likewise, but it seldom runs, so registers are allocated as if it did not. */
    FRIT_M_END_IF,
    FRIT_M_BREAK, /* Leaves the innermost loop. It is alone in a scope. */
} frit_machine_kind;

/* The inputs are three sources, and then these. The address is base + index * scale + displacement. */
enum { FRIT_SOURCES = 3, FRIT_IN_MASK = FRIT_SOURCES, FRIT_IN_BASE, FRIT_IN_INDEX, FRIT_INPUTS };

typedef struct frit_machine_op {
    uint8_t kind;
    uint8_t tied;         /* For a two-address instruction, a bit for each source that the result may overwrite. */
    uint8_t from_memory;  /* A bit for each source that may be a memory operand. At most one is. */
    uint8_t memory_bytes; /* How much of it is then read. */
    uint8_t form, bytes;  /* The architecture's name for the instruction, and its vector length. */
    uint8_t scale;
    bool follows_closely; /* Scheduling keeps it right after the instruction before it. */
    frit_register out, in[FRIT_INPUTS];
    int32_t displacement;
    int32_t immediate;
    int32_t
        partner; /* The other end of a scope, or for BREAK the start of its loop. Set by frit_eliminate_dead_code. */
} frit_machine_op;

typedef struct frit_machine_function {
    frit_arena *arena;
    FRIT_VECTOR(frit_machine_op) ops; /* From number 1. */
    FRIT_VECTOR(frit_register_info) registers;
    FRIT_VECTOR(const frit_constant *) constants;
    frit_table known_constants;
    bool is_ordered; /* As its kernel is. */
} frit_machine_function;

/* Makes room for about that many instructions. */
frit_machine_function frit_machine_begin(frit_arena *arena, int expected_ops);
/* Returns the instruction's result. */
frit_register frit_machine_append(frit_machine_function *m, frit_machine_op op);
frit_register frit_new_register(frit_machine_function *m, frit_bank bank);
frit_register frit_argument_register(frit_machine_function *m, int number);
/* Of up to FRIT_ALIGNMENT bytes, followed by zeros. Equal constants share a register. */
frit_register frit_constant_register(frit_machine_function *m, frit_bank bank, const void *bytes, size_t size);
frit_register frit_integer_register(frit_machine_function *m, int64_t value);
/* The vector that repeats these 64 bits. */
frit_register frit_repeating_register(frit_machine_function *m, uint64_t word);
/* Whether the register is a constant; if so, writes its first 64 bits. */
bool frit_is_constant_register(const frit_machine_function *m, frit_register r, int64_t *word);
/* Removes the instructions that no effect needs, and then pairs the ends of each scope. */
void frit_eliminate_dead_code(frit_machine_function *m);

static inline bool frit_opens_scope(const frit_machine_op *op) {
    return op->kind == FRIT_M_LOOP || op->kind == FRIT_M_IF || op->kind == FRIT_M_RARE_IF;
}

static inline bool frit_closes_scope(const frit_machine_op *op) {
    return op->kind == FRIT_M_REPEAT || op->kind == FRIT_M_END_IF;
}

#endif
