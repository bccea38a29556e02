/* What `frit.attention` and `frit.attention_gradient` mean, and their descriptor.
 *
 * As in an einsum, each dimension of each operand and result is labelled with an *axis*, and an array is broadcast
 * along the axes that it lacks. Three axes are special: the key j, the depth d of queries and keys, and the width w of
 * values. The others are *outer* axes, such as the batch, the head and the query's position. For each index of those:
 *
 *     s[j] = scale * sum(queries[d] * keys[j, d])
 *     s[j] = cap * tanh(s[j])                                if there is a cap
 *     s[j] = s[j] + bias[j], masked as `frit_masking` says   j is live if first <= j < end and mask[j]
 *     maximum = max(s[j]),  sum = sum(exp(s[j] - maximum)),  p[j] = exp(s[j] - maximum) / sum
 *     output[w] = sum(kept[j] ? p[j] * values[j, w] : 0)
 *
 * The gradient takes the same operands, that maximum and sum, the output's cotangent, and delta = sum(cotangent[w] *
 * output[w]). It gives the gradients of any of the queries, keys, values and bias. Each sums over the outer axes that
 * it lacks. docs/numerics.md says what happens to a NaN at a position that is not live. */
#ifndef FRIT_OPS_ATTENTION_H
#define FRIT_OPS_ATTENTION_H

#include "ops/operation.h"

enum {
    /* A bias may have this in place of the key. It is then a table that is at least as long, of which each row reads
     * bias[shift + j]. The shift is clamped. */
    FRIT_AXIS_SHIFTED_KEY = -2,
    /* Such a dimension is read at one index only. The operands with the role PICK give those, in the order of the
     * dimensions. They are clamped, as a dynamic slice's are. */
    FRIT_AXIS_PICKED = -1,
    FRIT_AXIS_KEY,
    FRIT_AXIS_DEPTH,
    FRIT_AXIS_WIDTH,
    FRIT_AXIS_OUTER, /* The first of them. */
    FRIT_ATTENTION_AXES = 12,
    FRIT_ATTENTION_PICKS = 12,
    FRIT_LARGEST_HEAD = 1024, /* Of the depth and of the width. */
};

typedef enum frit_attention_role {
    FRIT_ATTENTION_QUERIES,
    FRIT_ATTENTION_KEYS,
    FRIT_ATTENTION_VALUES,
    FRIT_ATTENTION_SCALE,
    FRIT_ATTENTION_CAP,
    FRIT_ATTENTION_BIAS,
    FRIT_ATTENTION_SHIFT,
    FRIT_ATTENTION_MASK,
    FRIT_ATTENTION_FIRST,
    FRIT_ATTENTION_END,
    FRIT_ATTENTION_FILL,
    FRIT_ATTENTION_KEPT,
    FRIT_ATTENTION_COTANGENT,
    FRIT_ATTENTION_DELTA,
    FRIT_ATTENTION_MAXIMUM,
    FRIT_ATTENTION_SUM,
    FRIT_ATTENTION_OUTPUT,
    FRIT_ATTENTION_QUERY_GRADIENT,
    FRIT_ATTENTION_KEY_GRADIENT,
    FRIT_ATTENTION_VALUE_GRADIENT,
    FRIT_ATTENTION_BIAS_GRADIENT,
    FRIT_ATTENTION_PICK,
    FRIT_ATTENTION_ROLES
} frit_attention_role;

/* The score of a key that is not live. */
typedef enum frit_masking {
    FRIT_FILL_REPLACES,    /* fill */
    FRIT_FILL_BEFORE_BIAS, /* fill + bias */
    FRIT_FILL_ADDS,        /* s + bias + fill */
    FRIT_MASKING_COUNT
} frit_masking;

typedef struct frit_attention_array {
    bool is_present;
    int position; /* Among the operands, and then the results. */
    frit_dtype dtype;
    frit_ints axes;
    int64_t strides[FRIT_ATTENTION_AXES]; /* In bytes. 0 along an axis that it lacks, or whose size is 1. */
} frit_attention_array;

typedef struct frit_attention_pick {
    frit_attention_role role; /* Of the array that has the dimension. */
    int position;             /* Of the operand that is the index. */
    int64_t size, stride;
} frit_attention_pick;

typedef struct frit_attention {
    bool is_gradient;
    int operand_count, pick_count;
    int64_t sizes[FRIT_ATTENTION_AXES]; /* 1 for an axis that no array has. */
    /* A bit for each outer axis along which the keys or the values or their gradients vary. An index of those is a
     * *head*, and an index of the other outer axes is a *row*. So the query heads of one group are rows of one head. */
    unsigned head_axes;
    frit_attention_array arrays[FRIT_ATTENTION_ROLES];
    frit_attention_pick picks[FRIT_ATTENTION_PICKS];
    int64_t table_length; /* Of a shifted bias, or 0. */
    frit_masking masking;
    frit_dtype bias_dtype, weight_dtype;
} frit_attention;

enum { FRIT_ATTENTION_OPERANDS = FRIT_ATTENTION_ROLES + FRIT_ATTENTION_PICKS }; /* It has no more than this. */

/* Reads only the operands' types and the attributes. Returns what is wrong with them, or NULL. */
const char *frit_describe_attention(const frit_operation *operation, frit_attention *attention);
/* As if nothing were masked. */
double frit_attention_flops(const frit_attention *attention);

static inline bool frit_attention_has(const frit_attention *attention, frit_attention_role role) {
    return attention->arrays[role].is_present;
}

/* In bytes. The index is an i64. */
static inline int64_t frit_picked_offset(const frit_attention_pick *pick, const void *index) {
    return pick->stride * frit_max(frit_min(*(const int64_t *)index, pick->size - 1), 0);
}

/* Likewise, into the bias. */
static inline int64_t frit_shifted_offset(const frit_attention *attention, const void *shift) {
    int64_t room = attention->table_length - attention->sizes[FRIT_AXIS_KEY];
    return attention->arrays[FRIT_ATTENTION_BIAS].strides[FRIT_AXIS_KEY] *
           frit_max(frit_min(*(const int64_t *)shift, room), 0);
}

/* The types of queries, keys and values. */
static inline bool frit_is_attention_dtype(int64_t dtype) {
    return dtype == FRIT_F32 || dtype == FRIT_BF16 || dtype == FRIT_F16;
}

#endif
