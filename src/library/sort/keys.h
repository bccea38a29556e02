/* Sort keys: elements read as unsigned integers that have the same order. */
#ifndef FRIT_LIBRARY_SORT_KEYS_H
#define FRIT_LIBRARY_SORT_KEYS_H

#include "library/variants.h"
#include "ops/operation.h"

typedef struct frit_sort_key {
    int operand;
    int offset;       /* In bytes, of an imaginary part within its element. */
    frit_dtype dtype; /* Not complex. */
    bool canonical;   /* The two zeros are equal, and so are all NaNs, which are the largest. Otherwise total order. */
    bool descending;
} frit_sort_key;

typedef struct frit_sort_keys {
    const frit_sort_key *at; /* The most significant first. */
    int count;
} frit_sort_keys;

/* There are none if the sort needs its comparator. */
frit_sort_keys frit_unpack_sort_keys(frit_arena *arena, const frit_operation *sort);

/* The constants of one formula, FRIT_ENCODE_KEY, that serves every type. */
typedef struct frit_key_code {
    int bytes;
    uint64_t mask;
    uint64_t sign;                  /* 0 unless the type is sign and magnitude. */
    uint64_t minus_zero, plus_zero; /* Their keys. */
    uint64_t lone_nan;     /* The bits of the one NaN of a byte-sized type that has no -0; or else more than a byte. */
    uint64_t last_ordered; /* Larger magnitudes are NaNs that share the largest key. */
    uint64_t flip;
} frit_key_code;

frit_key_code frit_key_code_of(frit_sort_key key);

/* Defines the formula in an unsigned type at least as wide as the element. It is free of branches, and vectorises. */
#define FRIT_ENCODE_KEY(name, type)                                                                                \
    FRIT_ALWAYS_INLINE type name(const frit_key_code *code, type bits) {                                           \
        type sign = (type)code->sign, mask = (type)code->mask;                                                     \
        type magnitude = bits & mask & (type)(sign - 1), negative = -(type) !!(bits & sign);                       \
        type key =                                                                                                 \
            ((type)(code->minus_zero - magnitude) & negative) | (((type)code->plus_zero + magnitude) & ~negative); \
        return (key | (mask & -(type)(magnitude > (type)code->last_ordered))) ^ (type)code->flip;                  \
    }
FRIT_ENCODE_KEY(frit_encode_key32, uint32_t)
FRIT_ENCODE_KEY(frit_encode_key64, uint64_t)

/* For reading an element of any type. */
typedef uint16_t frit_any16 __attribute__((may_alias));
typedef uint32_t frit_any32 __attribute__((may_alias));
typedef uint64_t frit_any64 __attribute__((may_alias));

FRIT_ALWAYS_INLINE uint64_t frit_load_key_bits(const char *element, int bytes) {
    switch (bytes) {
    case 1: return *(const uint8_t *)element;
    case 2: return *(const frit_any16 *)element;
    case 4: return *(const frit_any32 *)element;
    default: return *(const frit_any64 *)element;
    }
}

/* `bytes` is the code's, passed apart so that it can be a constant. */
FRIT_ALWAYS_INLINE uint64_t frit_load_key(const frit_key_code *code, const char *element, int bytes) {
    uint64_t bits = frit_load_key_bits(element, bytes);
    if (bytes == 1 && code->mask == 1) /* A bool is true if any bit is set. */
        bits = bits != 0;
    if (bytes == 1 && bits == code->lone_nan)
        return code->mask ^ code->flip;
    return bytes == 8 ? frit_encode_key64(code, bits) : frit_encode_key32(code, (uint32_t)bits);
}

/* Runs `statement` with `width` a constant equal to `bytes`, which is 1, 2, 4 or 8. */
#define FRIT_WITH_WIDTH(bytes, statement) \
    do {                                  \
        if ((bytes) == 4) {               \
            const int width = 4;          \
            statement;                    \
        } else if ((bytes) == 8) {        \
            const int width = 8;          \
            statement;                    \
        } else if ((bytes) == 2) {        \
            const int width = 2;          \
            statement;                    \
        } else {                          \
            const int width = 1;          \
            statement;                    \
        }                                 \
    } while (0)

#endif
