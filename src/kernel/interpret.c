/* The frame holds a slot for each instruction's value, and then the links that pair each scope's two ends. */
#include "kernel/interpret.h"

#include <math.h>

/* An INDEX is lane 0 of `u64`. */
typedef union slot {
    uint32_t u32[FRIT_MAX_LANES];
    int32_t i32[FRIT_MAX_LANES];
    float f32[FRIT_MAX_LANES];
    uint64_t u64[FRIT_MAX_LANES];
    int64_t i64[FRIT_MAX_LANES];
    double f64[FRIT_MAX_LANES];
} slot;

/* One instruction, with its slots found. */
typedef struct step {
    const frit_instruction *in;
    slot *out;
    const slot *a, *b, *c;
    frit_value_type from; /* The type of `a`. */
    int lanes;
} step;

/* Ends a function by giving each lane `i` of the result its value. */
#define YIELD(field, value)                \
    do {                                   \
        for (int i = 0; i < s->lanes; i++) \
            s->out->field[i] = (value);    \
        return;                            \
    } while (0)
#define A(field) s->a->field[i]
#define B(field) s->b->field[i]
#define C(field) s->c->field[i]

static uint32_t bits_of_float(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static uint32_t from_half(uint32_t half) {
    uint32_t sign = (half & 0x8000) << 16;
    uint32_t magnitude = half & 0x7FFF;
    if (magnitude < 0x400)
        return sign | bits_of_float((float)magnitude * 0x1p-24F);
    if (magnitude < 0x7C00)
        return sign | ((magnitude << 13) + ((127 - 15) << 23));
    return sign | magnitude << 13 | (magnitude == 0x7C00 ? 0x7F800000 : 0x7FC00000);
}

static uint32_t shift_to_nearest_even(uint32_t bits, uint32_t count) {
    return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

static uint32_t to_half(uint32_t single) {
    uint32_t sign = single >> 16 & 0x8000;
    uint32_t magnitude = single & 0x7FFFFFFF;
    uint32_t exponent = magnitude >> 23;
    if (magnitude > 0x7F800000)
        return sign | 0x7E00 | (magnitude >> 13 & 0x3FF);
    if (exponent > 127 + 15)
        return sign | 0x7C00;
    if (exponent > 127 - 15)
        return sign | shift_to_nearest_even(magnitude - ((127 - 15) << 23), 13);
    if (exponent < 127 - 25)
        return sign;
    return sign | shift_to_nearest_even((magnitude & 0x7FFFFF) | 0x800000, 126 - exponent);
}

static double rounded(double value, int64_t rounding) {
    switch (rounding) {
    case FRIT_ROUND_EVEN: return nearbyint(value);
    case FRIT_ROUND_DOWN: return floor(value);
    case FRIT_ROUND_UP: return ceil(value);
    default: return trunc(value);
    }
}

static int32_t truncated(double value) {
    return value > -0x1p31 && value < 0x1p31 ? (int32_t)value : INT32_MIN;
}

/* What is alike at both widths, for the fields of that width. Other instructions pass through. */
#define COMPUTE_INTEGERS(u, s_, width)                                          \
    switch (s->in->op) {                                                        \
    case FRIT_K_AND: YIELD(u, A(u) & B(u));                                     \
    case FRIT_K_OR: YIELD(u, A(u) | B(u));                                      \
    case FRIT_K_XOR: YIELD(u, A(u) ^ B(u));                                     \
    case FRIT_K_AND_NOT: YIELD(u, A(u) & ~B(u));                                \
    case FRIT_K_SELECT: YIELD(u, A(u) ? B(u) : C(u));                           \
    case FRIT_K_SWAP_LANES: YIELD(u, s->a->u[i ^ s->in->immediate]);            \
    case FRIT_K_SHL: YIELD(u, B(u) < (width) ? A(u) << B(u) : 0);               \
    case FRIT_K_SHR_U: YIELD(u, B(u) < (width) ? A(u) >> B(u) : 0);             \
    case FRIT_K_SHR_S: YIELD(s_, A(s_) >> (B(u) < (width) ? B(u) : (width)-1)); \
    case FRIT_K_ADD: YIELD(u, A(u) + B(u));                                     \
    case FRIT_K_SUB: YIELD(u, A(u) - B(u));                                     \
    case FRIT_K_MUL: YIELD(u, A(u) * B(u));                                     \
    case FRIT_K_MIN: YIELD(s_, A(s_) < B(s_) ? A(s_) : B(s_));                  \
    case FRIT_K_MAX: YIELD(s_, A(s_) > B(s_) ? A(s_) : B(s_));                  \
    case FRIT_K_EQ: YIELD(s_, -(A(s_) == B(s_)));                               \
    case FRIT_K_LT: YIELD(s_, -(A(s_) < B(s_)));                                \
    default: break;                                                             \
    }

#define COMPUTE_FLOATS(f, mask, type, fused, root)                      \
    switch (s->in->op) {                                                \
    case FRIT_K_ADD: YIELD(f, A(f) + B(f));                             \
    case FRIT_K_SUB: YIELD(f, A(f) - B(f));                             \
    case FRIT_K_MUL: YIELD(f, A(f) * B(f));                             \
    case FRIT_K_DIV: YIELD(f, A(f) / B(f));                             \
    case FRIT_K_MIN: YIELD(f, A(f) < B(f) ? A(f) : B(f));               \
    case FRIT_K_MAX: YIELD(f, A(f) > B(f) ? A(f) : B(f));               \
    case FRIT_K_SQRT: YIELD(f, A(f) < 0 ? -NAN : root(A(f)));           \
    case FRIT_K_FMA: YIELD(f, fused(A(f), B(f), C(f)));                 \
    case FRIT_K_FMS: YIELD(f, fused(A(f), B(f), -C(f)));                \
    case FRIT_K_FNMA: YIELD(f, fused(-A(f), B(f), C(f)));               \
    case FRIT_K_ROUND: YIELD(f, (type)rounded(A(f), s->in->immediate)); \
    case FRIT_K_EQ: YIELD(mask, -(A(f) == B(f)));                       \
    case FRIT_K_LT: YIELD(mask, -(A(f) < B(f)));                        \
    case FRIT_K_LE: YIELD(mask, -(A(f) <= B(f)));                       \
    case FRIT_K_NE: YIELD(mask, -(A(f) != B(f)));                       \
    default: break;                                                     \
    }

static void compute_i32(const step *s) {
    COMPUTE_INTEGERS(u32, i32, 32)
    if (s->in->op == FRIT_K_PERMUTE)
        YIELD(u32, s->a->u32[B(u32) & (uint32_t)(s->lanes - 1)]);
    FRIT_ASSERT(s->in->op == FRIT_K_FROM_HALF);
    YIELD(u32, from_half(A(u32)));
}

static void compute_i64(const step *s) {
    COMPUTE_INTEGERS(u64, i64, 64)
    if (s->in->op == FRIT_K_CHOOSE)
        YIELD(u64, s->a->u64[0] ? B(u64) : C(u64));
    if (s->in->op == FRIT_K_SHIFT_DOWN)
        YIELD(i64, A(i64) >> s->in->immediate);
    if (s->in->op == FRIT_K_QUOTIENT)
        YIELD(i64, A(i64) / s->in->immediate);
    FRIT_ASSERT(s->in->op == FRIT_K_MUL_HALVES);
    YIELD(u64, (A(u64) & UINT32_MAX) * (B(u64) & UINT32_MAX));
}

static uint32_t to_bfloat(uint32_t bits) {
    uint32_t size = bits & 0x7fffffff, upper = bits >> 16;
    if (size > 0x7f800000)
        return upper | 0x40;
    return size < 0x00800000 ? upper & 0x8000 : (bits + 0x7fff + (upper & 1)) >> 16;
}

static void compute_f32(const step *s) {
    COMPUTE_FLOATS(f32, i32, float, fmaf, sqrtf)
    if (s->in->op == FRIT_K_TO_HALF)
        YIELD(u32, to_half(A(u32)));
    if (s->in->op == FRIT_K_TO_BFLOAT)
        YIELD(u32, to_bfloat(A(u32)));
    compute_i32(s);
}

static void compute_f64(const step *s) {
    COMPUTE_FLOATS(f64, i64, double, fma, sqrt)
    compute_i64(s);
}

static void compute(step *s) {
    switch (s->from) {
    case FRIT_T_I32: compute_i32(s); break;
    case FRIT_T_F32: compute_f32(s); break;
    case FRIT_T_F64: compute_f64(s); break;
    default: compute_i64(s); break;
    }
}

static void convert(const step *s) {
    frit_value_type to = s->in->type;
    switch (s->from) {
    case FRIT_T_I32:
        if (to == FRIT_T_I64)
            YIELD(i64, A(i32));
        if (to == FRIT_T_F32)
            YIELD(f32, (float)A(i32));
        YIELD(f64, A(i32));
    case FRIT_T_F32:
        if (to == FRIT_T_I32)
            YIELD(i32, truncated(A(f32)));
        YIELD(f64, A(f32));
    case FRIT_T_F64:
        if (to == FRIT_T_I32)
            YIELD(i32, truncated(A(f64)));
        YIELD(f32, (float)A(f64));
    case FRIT_T_I64: YIELD(u32, (uint32_t)A(u64));
    default:
        if (to == FRIT_T_I32)
            YIELD(u32, (uint32_t)s->a->u64[0]);
        YIELD(u64, s->a->u64[0]);
    }
}

/* Gives lane `i` the integer `first + i * increment`. */
static void fill(const step *s, int64_t first, int64_t increment) {
    if (s->in->type & (FRIT_T_I32 | FRIT_T_F32))
        YIELD(u32, (uint32_t)(first + i * increment));
    YIELD(i64, first + i * increment);
}

static int64_t integer_lane(const slot *value, frit_value_type type, int lane) {
    return frit_is_wide(type) ? value->i64[lane] : value->i32[lane];
}

static bool any_lane(const step *s, int lanes) {
    bool any = false;
    for (int i = 0; i < lanes; i++)
        any |= integer_lane(s->a, s->from, i) != 0;
    return any;
}

static void *element_address(const step *s, const frit_kernel *kernel, int lane) {
    const frit_instruction *in = s->in;
    uint64_t offset = (uint64_t)in->access.stride * (uint64_t)lane;
    if (in->op == FRIT_K_GATHER)
        offset = (uint64_t)integer_lane(s->c, kernel->instructions[in->c].type, lane) * (uint64_t)in->access.bytes;
    return (void *)(uintptr_t)(s->a->u64[0] + s->b->u64[0] + (uint64_t)in->immediate + offset);
}

/* Inactive lanes repeat the first: zeros there would hide a sum that forgets to mask them. */
static void load(const step *s, const frit_kernel *kernel) {
    for (int i = 0; i < s->lanes; i++) {
        const void *address = element_address(s, kernel, i < s->in->access.count ? i : 0);
        uint16_t half;
        switch (s->in->access.bytes) {
        case 1: s->out->u32[i] = *(const uint8_t *)address; break;
        case 2:
            memcpy(&half, address, sizeof half);
            s->out->u32[i] = half;
            break;
        case 4: memcpy(&s->out->u32[i], address, sizeof(uint32_t)); break;
        default: memcpy(&s->out->u64[i], address, sizeof(uint64_t)); break;
        }
    }
}

static void store(const step *s, const frit_kernel *kernel) {
    bool wide = frit_is_wide(kernel->instructions[s->in->c].type);
    for (int i = 0; i < s->in->access.count; i++) {
        void *address = element_address(s, kernel, i);
        uint64_t bits = wide ? s->c->u64[i] : s->c->u32[i];
        /* Every target is little-endian, so the bits that are kept come first. */
        switch (s->in->access.bytes) {
        case 1: memcpy(address, &bits, 1); break;
        case 2: memcpy(address, &bits, 2); break;
        case 4: memcpy(address, &bits, 4); break;
        default: memcpy(address, &bits, 8); break;
        }
    }
}

static void execute(step *s, const frit_kernel *kernel, const int64_t *arguments) {
    switch (s->in->op) {
    case FRIT_K_CONSTANT: fill(s, s->in->immediate, 0); break;
    case FRIT_K_TABLE: fill(s, arguments[kernel->first_table + s->in->immediate], 0); break;
    case FRIT_K_ARGUMENT: fill(s, arguments[s->in->immediate], 0); break;
    case FRIT_K_LANE: fill(s, 0, 1); break;
    case FRIT_K_CONVERT: convert(s); break;
    case FRIT_K_BITCAST:
    case FRIT_K_VARIABLE:
    case FRIT_K_GET: *s->out = *s->a; break;
    case FRIT_K_FIRST_LANE: fill(s, integer_lane(s->a, s->from, 0), 0); break;
    case FRIT_K_ANY: fill(s, -(int64_t)any_lane(s, kernel->lanes), 0); break;
    case FRIT_K_LOAD:
    case FRIT_K_GATHER: load(s, kernel); break;
    case FRIT_K_STORE: store(s, kernel); break;
    case FRIT_K_PREFETCH: break;
    default: compute(s); break;
    }
}

/* Links LOOP and IF to their END, and END and WHILE to their scope's start. An open scope's link is to its parent. */
static void link_scopes(const frit_kernel *kernel, frit_value *links) {
    frit_value open = 0;
    links[0] = 0;
    for (frit_value i = 1; i < kernel->count; i++) {
        frit_opcode op = kernel->instructions[i].op;
        links[i] = open;
        if (op == FRIT_K_LOOP || op == FRIT_K_IF) {
            open = i;
        } else if (op == FRIT_K_END) {
            open = links[open];
            links[links[i]] = i;
        }
    }
}

/* Returns the instruction after which to go on. */
static frit_value follow(const frit_kernel *kernel, slot *slots, const frit_value *links, frit_value at) {
    const frit_instruction *in = &kernel->instructions[at];
    int64_t a = slots[in->a].i64[0];
    frit_value link = links[at];
    switch (in->op) {
    case FRIT_K_LOOP: slots[at].i64[0] = a; return a < slots[in->b].i64[0] ? at : link;
    case FRIT_K_IF: return a ? at : link;
    case FRIT_K_WHILE: return a ? at : links[link];
    default: in = &kernel->instructions[link]; break;
    }
    return in->op == FRIT_K_LOOP && ++slots[link].i64[0] < slots[in->b].i64[0] ? link : at;
}

size_t frit_interpreter_frame_bytes(const frit_kernel *kernel) {
    return (size_t)kernel->count * (sizeof(slot) + sizeof(frit_value));
}

void frit_interpret(const frit_kernel *kernel, const int64_t *arguments, void *frame) {
    slot *slots = frame;
    frit_value *links = (frit_value *)(slots + kernel->count);
    link_scopes(kernel, links);
    slots[0].u64[0] = 0;
    for (frit_value at = 1; at < kernel->count; at++) {
        const frit_instruction *in = &kernel->instructions[at];
        switch (in->op) {
        case FRIT_K_LOOP:
        case FRIT_K_IF:
        case FRIT_K_WHILE:
        case FRIT_K_END: at = follow(kernel, slots, links, at); break;
        case FRIT_K_SET: slots[in->a] = slots[in->b]; break;
        default:
            execute(&(step){in, &slots[at], &slots[in->a], &slots[in->b], &slots[in->c],
                            kernel->instructions[in->a].type, in->type == FRIT_T_INDEX ? 1 : kernel->lanes},
                    kernel, arguments);
        }
    }
}
