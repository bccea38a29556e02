/* The bytes of one x86-64 instruction. */
#ifndef FRIT_BACKENDS_CPU_JIT_X86_ENCODE_H
#define FRIT_BACKENDS_CPU_JIT_X86_ENCODE_H

#include "base/common.h"

typedef enum frit_x86_form {
#define FRIT_FORM(id, ...) X86_##id,
#include "backends/cpu/jit/x86/forms.def"
#undef FRIT_FORM
    X86_FORM_COUNT
} frit_x86_form;

/* Where a form has both, the shorter VEX is used if it can express the operands. */
enum frit_x86_encoding { X86_LEGACY = 0, X86_VEX = 1, X86_EVEX = 2, X86_BOTH = X86_VEX | X86_EVEX };
enum frit_x86_w { X86_W0, X86_W1, X86_WE /* 1 in EVEX alone. */ };

/* What a field holds. The first three are vectors, measured against the instruction's vector length. */
enum frit_x86_field {
    X86_NO,
    X86_FULL = 100,
    X86_HALF,
    X86_QUARTER,
    X86_XMM,
    X86_R32,
    X86_R64,
    X86_MASK,
    X86_EXTENSION
};

enum frit_x86_trait {
    X86_REVERSED = 1 << 0, /* The result is r/m. */
    X86_TIED = 1 << 1,     /* The result is also the first source. */
    X86_COMMUTES = 1 << 2, /* In its two sources. */
    X86_COMPARES = 1 << 3, /* The result is the flags. */
    X86_FUSED = 1 << 4,    /* A multiply-add. */
    X86_SPLATS = 1 << 5,   /* In EVEX, r/m may be one element for all lanes. */
    X86_MERGES = 1 << 6,   /* A mask does not zero the other lanes. */
    X86_IMM8 = 1 << 7,     /* The immediate's size. */
    X86_IMM32 = 1 << 8,    /* Likewise; sign-extended. */
    X86_SHORTENS = 1 << 9, /* The opcode two higher takes a signed byte instead. */
    X86_FOURTH = 1 << 10,  /* The immediate names a fourth register. */
    X86_LONG = 1 << 11,    /* VEX.L is 1, though there is no vector. */
    X86_FROM_32 = 1 << 12, /* The shortest vector length. */
    X86_ONLY_64 = 1 << 13,
};

typedef struct frit_x86_form_info {
    uint8_t encodings, prefix, map, opcode, w;
    uint8_t reg, vvvv, rm; /* `reg` may be X86_EXTENSION plus the opcode's extension. */
    uint8_t memory;        /* A number of bytes, or a vector's field. */
    uint16_t traits;
} frit_x86_form_info;

extern const frit_x86_form_info frit_x86_forms[X86_FORM_COUNT];

enum { X86_RAX, X86_RCX, X86_RDX, X86_RBX, X86_RSP, X86_RBP, X86_RSI, X86_RDI, X86_RIP = 16, X86_ABSENT = -1 };
enum { X86_MAX_INSTRUCTION_BYTES = 15 };

typedef struct frit_x86_instruction {
    frit_x86_form form;
    int bytes;         /* The vector length; 16 for a form that has none. */
    int reg, vvvv, rm; /* A field that the form lacks is 0. If `rm` is X86_ABSENT, the operand is the address. */
    int base, index, scale;
    int32_t displacement;
    int mask; /* 0 for none. */
    bool splat;
    int32_t immediate;
} frit_x86_instruction;

/* How many bytes a field or a memory operand spans at a vector length. */
static inline int frit_x86_span(int field, int vector_bytes) {
    return field < X86_FULL ? field : vector_bytes >> (field - X86_FULL);
}

int frit_x86_immediate_bytes(const frit_x86_instruction *in);
/* Returns the end of what it wrote. */
uint8_t *frit_x86_encode(uint8_t *out, const frit_x86_instruction *in);

#endif
