/* The bits of one A64 instruction. */
#ifndef FRIT_BACKENDS_CPU_JIT_ARM64_ENCODE_H
#define FRIT_BACKENDS_CPU_JIT_ARM64_ENCODE_H

#include "base/common.h"

typedef enum frit_arm64_form {
#define FRIT_FORM(id, ...) A64_##id,
#include "backends/cpu/jit/arm64/forms.def"
#undef FRIT_FORM
    A64_FORM_COUNT
} frit_arm64_form;

/* What a form makes of an instruction's immediate and its size. */
typedef enum frit_arm64_layout {
    A64_PLAIN,  /* It has neither. */
    A64_SIZED,  /* Elements of 4 or 8 bytes. */
    A64_LEFT,   /* Likewise, and a shift from 0 to below their width. */
    A64_RIGHT,  /* Likewise, from 1 to their width. */
    A64_AMOUNT, /* An integer's shift, below 64. So are the next two. */
    A64_BITS_LEFT,
    A64_BITS_RIGHT,
    A64_IMM12,         /* 12 bits, perhaps shifted by 12. */
    A64_IMM16,         /* 16 bits, and above them which quarter of the register they are. */
    A64_CONDITION,     /* A condition's code. */
    A64_WORD_LANE,     /* The number of a lane of 4 bytes. */
    A64_WIDE_LANE,     /* Or of 8. */
    A64_NEAR,          /* A distance in bytes, a multiple of 4, within A64_NEAR_BYTES. */
    A64_FAR,           /* Or within A64_FAR_BYTES. */
    A64_OFFSET,        /* From 0 to 4095 times 8 bytes. */
    A64_VECTOR_OFFSET, /* From 0 to 4095 times the size, which is from 1 to 16 bytes. */
    A64_UNSCALED,      /* From -256 to 255 bytes, with such a size. */
    A64_INDEXED,       /* Whether the index is multiplied by such a size. */
    A64_ELEMENT,       /* The number of a lane of 1 to 8 bytes. */
    A64_REPEATED,      /* Elements of 1 to 8 bytes. */
} frit_arm64_layout;

/* What becomes of the field D. */
typedef enum frit_arm64_role {
    A64_INTEGER,  /* It is a result in that bank. */
    A64_VECTOR,   /* Likewise. */
    A64_TIED,     /* It is a vector result, and also the first source. */
    A64_CHOOSES,  /* Likewise, but any one of the three sources. */
    A64_STORES,   /* It is the source. */
    A64_COMPARES, /* The result is the flags. */
    A64_CONTROL,
} frit_arm64_role;

typedef struct frit_arm64_form_info {
    uint32_t bits;
    uint8_t layout, role;
} frit_arm64_form_info;

extern const frit_arm64_form_info frit_arm64_forms[A64_FORM_COUNT];

enum { A64_NEAR_BYTES = 1 << 20, A64_FAR_BYTES = 1 << 27, A64_VECTOR_BYTES = 16 };

typedef struct frit_arm64_instruction {
    frit_arm64_form form;
    int d, n, m; /* A field that the form lacks is 0. */
    int bytes;   /* Of an element, or of an access. */
    int32_t immediate;
} frit_arm64_instruction;

/* The code of a frit_condition. */
int frit_arm64_condition(int condition);
/* Whether a layout can express the immediate, at a size. */
bool frit_arm64_fits(frit_arm64_layout layout, int bytes, int64_t immediate);
uint32_t frit_arm64_encode(const frit_arm64_instruction *in);

#endif
