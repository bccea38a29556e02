/* The kernel IR: one function of structured loops over vectors, with few enough instructions that a target is small.
 *
 * An INDEX is one 64-bit integer, for addresses and counters. Every other value is a vector of the kernel's number of
 * lanes, whatever the width of its elements: a target keeps a 64-bit vector in two registers. */
#ifndef FRIT_KERNEL_KERNEL_H
#define FRIT_KERNEL_KERNEL_H

#include "base/text.h"

/* On a CPU. On a GPU a lane is a work-item, and a kernel has one, or as many as a work-group has. */
enum { FRIT_MIN_LANES = 4, FRIT_MAX_LANES = 16 };

/* Bits, so that a set of types is their union. */
typedef enum frit_value_type {
    FRIT_T_NONE = 0,
    FRIT_T_INDEX = 1,
    FRIT_T_I32 = 2,
    FRIT_T_I64 = 4,
    FRIT_T_F32 = 8,
    FRIT_T_F64 = 16,
    FRIT_T_INTS = FRIT_T_I32 | FRIT_T_I64,
    FRIT_T_FLOATS = FRIT_T_F32 | FRIT_T_F64,
    FRIT_T_VECTORS = FRIT_T_INTS | FRIT_T_FLOATS,
    FRIT_T_ALL = FRIT_T_INDEX | FRIT_T_VECTORS,
} frit_value_type;

typedef enum frit_opcode {
#define FRIT_INSTRUCTION(id, ...) FRIT_K_##id,
#include "kernel/instructions.def"
#undef FRIT_INSTRUCTION
    FRIT_K_COUNT
} frit_opcode;

enum frit_opcode_trait {
    FRIT_K_TRAIT_COMMUTES = 1 << 0,
    FRIT_K_TRAIT_MEMORY = 1 << 1,
    FRIT_K_TRAIT_PINNED = 1 << 2, /* Stays where it was emitted, but may be dropped if unused. */
    FRIT_K_TRAIT_EFFECT = 1 << 3, /* Stays where it was emitted. */
};

typedef struct frit_opcode_info {
    const char *name;
    int operand_count;
    unsigned traits, types;
} frit_opcode_info;

extern const frit_opcode_info frit_opcodes[FRIT_K_COUNT];

typedef enum frit_rounding { FRIT_ROUND_EVEN, FRIT_ROUND_DOWN, FRIT_ROUND_UP, FRIT_ROUND_TO_ZERO } frit_rounding;

/* The number of the instruction that makes it. Instruction 0 is a placeholder, so 0 means that there is none. */
typedef int32_t frit_value;

typedef struct frit_access {
    int64_t stride; /* In bytes, from one lane's element to the next; a multiple of `bytes`. */
    int bytes;      /* Of an element: 1, 2, 4 or 8. */
    int count;      /* The active lanes, which are the first. At least 1. */
} frit_access;

typedef struct frit_instruction {
    frit_opcode op;
    frit_value_type type;
    frit_value a, b, c;
    bool varying;      /* False promises that all lanes are equal. */
    bool streams;      /* A store may bypass the caches. It is of a whole vector, and aligned to that size. */
    int64_t immediate; /* Of a 32-bit constant, the bits are sign-extended. */
    frit_access access;
} frit_instruction;

typedef struct frit_kernel {
    const frit_instruction *instructions; /* In the order of execution, from number 1. */
    int count;                            /* With the placeholder. */
    int lanes;                            /* A power of two. */
    /* Constant arrays that it looks up. On a CPU their addresses are passed as the arguments from `first_table` on, so
     * that the code holds no address, and can be saved. Whoever calls the kernel chooses that number. */
    const frit_str *tables;
    int table_count, first_table;
    bool is_ordered; /* The order of its instructions was chosen to fit the registers, and a target should keep it. */
} frit_kernel;

static inline void frit_pass_tables(const frit_kernel *kernel, int64_t *arguments) {
    for (int i = 0; i < kernel->table_count; i++)
        arguments[kernel->first_table + i] = (intptr_t)kernel->tables[i].data;
}

static inline bool frit_is_wide(frit_value_type type) {
    return (type & (FRIT_T_I64 | FRIT_T_F64)) != 0;
}

/* The integer type of the same width, which is also the type of a comparison's mask. */
static inline frit_value_type frit_bits_type(frit_value_type type) {
    return type == FRIT_T_F32 ? FRIT_T_I32 : type == FRIT_T_F64 ? FRIT_T_I64 : type;
}

/* Raises unless every instruction keeps the rules of instructions.def. */
void frit_verify_kernel(frit_arena *arena, const frit_kernel *kernel);
void frit_print_kernel(frit_text *text, const frit_kernel *kernel);

#endif
