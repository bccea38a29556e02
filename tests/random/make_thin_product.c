/* Makers of products with few rows, whose weights are decoded in the ways that quantized models spell, and of the
 * lookups in small tables and the interleaving that those use. */
#include "ops/scalar.h"
#include "random/generator.h"

/* A matrix of weights, with its terms along one dimension. */
typedef struct matrix {
    int64_t shape[2];
    int summed;
    frit_dtype dtype;
} matrix;

/* Mostly moderate numbers, since one extreme term leaves a long sum with no bound. */
static const frit_node *data(generator *g, frit_dtype dtype, frit_ints shape) {
    frit_type type = {dtype, shape};
    if (!frit_dtype_is(dtype, FRIT_KIND_FLOAT) || one_in(g->d, 12))
        return value_holding(g, type, roll_elements(g->d, g->b->arena, type));
    char *elements = (char *)FRIT_ARRAY(g->b->arena, uint64_t, frit_type_elements(type));
    for (int64_t i = 0; i < frit_type_elements(type); i++)
        frit_store_number(dtype, elements + i * frit_dtypes[dtype].bytes, (double)roll(g->d, -300, 300) / 100);
    return value_holding(g, type, elements);
}

/* Every pattern of bits is as likely. */
static const frit_node *random_words(generator *g, frit_dtype dtype, frit_ints shape) {
    frit_type type = {dtype, shape};
    uint64_t *words = FRIT_ARRAY(g->b->arena, uint64_t, frit_type_bytes(type) / 8 + 1);
    for (int64_t i = 0; i <= frit_type_bytes(type) / 8; i++)
        words[i] = roll_bits(g->d);
    return value_holding(g, type, words);
}

/* One of a stack of such arrays, now and then. */
static const frit_node *stored(generator *g, frit_dtype dtype, frit_ints shape) {
    int64_t layers = one_in(g->d, 5) ? 2 : 1;
    frit_dims stack = frit_dims_filled(1, layers);
    frit_dims_append(&stack, shape);
    bool is_word = frit_dtype_is(dtype, FRIT_KIND_INTEGER) && frit_dtypes[dtype].bits >= 8;
    const frit_node *x = (is_word ? random_words : data)(g, dtype, layers > 1 ? FRIT_VIEW(stack) : shape);
    if (layers > 1)
        x = frit_build_dynamic_slice_along(g->b, x, 0, indices_of(g, frit_scalar_type(FRIT_I32), 1), 1);
    return frit_build_reshape(g->b, x, shape);
}

static const frit_node *with_bits(generator *g, frit_op op, const frit_node *x, int64_t bits) {
    return frit_build_binary(g->b, op, x, frit_build_bits(g->b, x->type, (uint64_t)bits));
}

static const frit_node *field(generator *g, const frit_node *words, int first, int bits, bool is_signed) {
    int width = frit_dtypes[words->type.dtype].bits;
    if (is_signed)
        return with_bits(g, FRIT_OP_SHIFT_RIGHT_SIGNED, with_bits(g, FRIT_OP_SHIFT_LEFT, words, width - first - bits),
                         width - bits);
    words = with_bits(g, FRIT_OP_SHIFT_RIGHT_LOGICAL, words, first);
    return first + bits == width ? words : with_bits(g, FRIT_OP_AND, words, (1 << bits) - 1);
}

/* Several codes in each word, along a dimension. Those of one word lie `apart` elements apart. */
static const frit_node *unpacked(generator *g, const matrix *m, int along) {
    frit_dtype word = (frit_dtype)ROLL_AMONG(g->d, FRIT_U8, FRIT_U8, FRIT_I8, FRIT_U16, FRIT_I32, FRIT_U32);
    int bits = (int)ROLL_AMONG(g->d, 4, 4, 4, 2, 3), codes = frit_dtypes[word].bits / bits;
    if (m->shape[along] % codes)
        return stored(g, FRIT_I8, (frit_ints){m->shape, 2});
    int64_t words = m->shape[along] / codes, apart = frit_gcd(words, ROLL_AMONG(g->d, 1, 1, 16, words));
    int64_t shape[] = {along ? m->shape[0] : 1, words / apart, 1, apart, along ? 1 : m->shape[1]};
    const frit_node *x = stored(g, word, (frit_ints){shape, 5}), *parts[16];
    if (one_in(g->d, 2)) {
        bool is_signed = frit_dtype_is(word, FRIT_KIND_SIGNED) && one_in(g->d, 2);
        for (int i = 0; i < codes; i++)
            parts[i] = field(g, x, i * bits, bits, is_signed);
        x = frit_build_concatenate(g->b, parts, codes, 2);
    } else {
        shape[2] = codes;
        x = frit_build_broadcast(g->b, x, (frit_ints){shape, 5}, FRIT_INTS(0, 1, 2, 3, 4));
        const frit_node *shifts = with_bits(g, FRIT_OP_MULTIPLY, frit_build_iota(g->b, x->type, 2), bits);
        x = with_bits(g, FRIT_OP_AND, frit_build_binary(g->b, FRIT_OP_SHIFT_RIGHT_SIGNED, x, shifts), (1 << bits) - 1);
    }
    return frit_build_reshape(g->b, x, (frit_ints){m->shape, 2});
}

static const frit_node *looked_up(generator *g, const frit_node *table, const frit_node *numbers) {
    frit_gather_attrs gather = {.collapsed_slice_dims = FRIT_INTS(0),
                                .start_index_map = FRIT_INTS(0),
                                .index_vector_dim = numbers->type.shape.count,
                                .slice_sizes = FRIT_INTS(1)};
    return frit_build(g->b, (frit_node){.op = FRIT_OP_GATHER, FRIT_OPERANDS(table, numbers), .attrs.gather = &gather});
}

/* Applies a value for each group of terms, such as a scale or a zero point. */
static const frit_node *by_group(generator *g, const matrix *m, frit_op op, const frit_node *x) {
    int64_t terms = m->shape[m->summed], group = frit_gcd(terms, ROLL_AMONG(g->d, 8, 16, 32, 64, 128, terms));
    int64_t shape[] = {m->summed ? m->shape[0] : 1, terms / group, 1, m->summed ? 1 : m->shape[1]};
    frit_dtype dtype = one_in(g->d, 2) ? x->type.dtype : op == FRIT_OP_MULTIPLY ? FRIT_F16 : FRIT_I8;
    const frit_node *each = frit_build_convert(g->b, stored(g, dtype, (frit_ints){shape, 4}), x->type.dtype);
    shape[2] = group;
    each = frit_build_broadcast(g->b, each, (frit_ints){shape, 4}, FRIT_INTS(0, 1, 2, 3));
    return frit_build_binary(g->b, op, x, frit_build_reshape(g->b, each, x->type.shape));
}

static const frit_node *decoded(generator *g, const matrix *m) {
    frit_ints shape = {m->shape, 2};
    if (one_in(g->d, 5))
        return stored(g, m->dtype, shape);
    frit_dtype narrow = (frit_dtype)ROLL_AMONG(g->d, FRIT_I8, FRIT_U8, FRIT_I4, FRIT_U4, FRIT_I2, FRIT_F4E2M1FN,
                                               FRIT_F8E4M3FN, FRIT_F8E5M2);
    const frit_node *x = one_in(g->d, 3) ? stored(g, narrow, shape) : unpacked(g, m, !one_in(g->d, 4));
    if (frit_dtype_is(x->type.dtype, FRIT_KIND_INTEGER) && one_in(g->d, 2))
        x = one_in(g->d, 2)   ? looked_up(g, data(g, m->dtype, FRIT_INTS(ROLL_AMONG(g->d, 4, 8, 16, 16, 20))), x)
            : one_in(g->d, 2) ? with_bits(g, FRIT_OP_SUBTRACT, x, 1)
                              : by_group(g, m, FRIT_OP_SUBTRACT, x);
    x = frit_build_convert(g->b, x, m->dtype);
    if (!one_in(g->d, 4))
        x = by_group(g, m, FRIT_OP_MULTIPLY, x);
    return one_in(g->d, 5) ? by_group(g, m, FRIT_OP_ADD, x) : x;
}

/* Some of the terms may become a batch, or a second summed dimension. */
static const frit_node *product(generator *g, const matrix *m, const frit_node *rows, int64_t groups, bool is_batch,
                                int side) {
    int64_t within = m->shape[m->summed] / groups;
    const frit_node *operands[2];
    operands[side] = frit_build_reshape(g->b, rows, FRIT_INTS(rows->type.shape.at[0], groups, within));
    operands[!side] =
        frit_build_reshape(g->b, decoded(g, m),
                           m->summed ? FRIT_INTS(m->shape[0], groups, within) : FRIT_INTS(groups, within, m->shape[1]));
    int64_t dimensions[2][2] = {{1, 2}, {1, 2}};
    dimensions[!side][0] = m->summed;
    dimensions[!side][1] = m->summed + 1;
    frit_dot_attrs attrs = {{dimensions[0], is_batch},
                            {dimensions[1], is_batch},
                            {dimensions[0] + is_batch, 2 - is_batch},
                            .rhs_contracting_dimensions = {dimensions[1] + is_batch, 2 - is_batch}};
    frit_dtype result = frit_dtypes[m->dtype].bits >= 32 ? m->dtype : m->dtype == FRIT_I8 ? FRIT_I32 : FRIT_F32;
    return frit_build(
        g->b,
        (frit_node){
            .op = FRIT_OP_DOT, .operands = operands, .operand_count = 2, .type.dtype = result, .attrs.dot = &attrs});
}

void make_thin_product(generator *g, const frit_node *x) {
    int64_t terms = g->is_large ? ROLL_AMONG(g->d, 256, 640, 1001, 1024, 2080, 20000)
                                : ROLL_AMONG(g->d, 32, 64, 72, 96, 100, 128, 256);
    int64_t columns =
        frit_ceil_div(g->is_large ? ROLL_AMONG(g->d, 20000, 60000, 150000) : 2048, terms) + roll(g->d, 0, 9);
    matrix m = {.summed = !one_in(g->d, 3),
                .dtype = (frit_dtype)ROLL_AMONG(g->d, FRIT_F32, FRIT_F32, FRIT_F32, FRIT_F32, FRIT_BF16, FRIT_BF16,
                                                FRIT_F16, FRIT_F64, FRIT_I8, FRIT_I32, FRIT_I64)};
    m.shape[m.summed] = terms;
    m.shape[!m.summed] = one_in(g->d, 2) ? frit_round_up(columns, m.summed ? 4 : 32) : columns;
    frit_type type = {m.dtype, FRIT_INTS(one_in(g->d, 2) ? 1 : roll(g->d, 2, 16), terms)};
    const frit_node *rows = one_in(g->d, 3) ? fit(g, x, type) : data(g, m.dtype, type.shape);
    int64_t groups = one_in(g->d, 4) ? frit_gcd(terms, 4) : 1;
    bool is_batch = one_in(g->d, 2);
    int side = one_in(g->d, 4);
    const frit_node *y = product(g, &m, rows, groups, is_batch, side);
    if (one_in(g->d, 4))
        y = frit_build_binary(g->b, FRIT_OP_MULTIPLY, y, product(g, &m, rows, groups, is_batch, side));
    else if (one_in(g->d, 4))
        offer(g, product(g, &m, rows, groups, is_batch, side));
    offer(g, one_in(g->d, 2) ? frit_build_binary(g->b, FRIT_OP_ADD, y, value_of(g, y->type)) : y);
}

void make_lookup(generator *g, const frit_node *x) {
    int64_t entries = roll(g->d, 2, 40);
    const frit_node *table = data(g, x->type.dtype, FRIT_INTS(entries));
    offer(g, looked_up(g, table,
                       indices_of(g, (frit_type){roll_dtype(g->d, FRIT_KIND_INTEGER), x->type.shape}, entries - 1)));
}

static const frit_function *replacement(generator *g, frit_dtype dtype) {
    frit_builder b = frit_builder_nested(g->b);
    frit_build_parameter(&b, frit_scalar_type(dtype));
    const frit_node *update = frit_build_parameter(&b, frit_scalar_type(dtype));
    return frit_builder_end(&b, (frit_str){0}, &update, 1);
}

/* As in `zeros(shape).at[..., 1::2].set(x)`, a few times. A start may be too late for the last index to fit. */
void make_interleaving(generator *g, const frit_node *x) {
    int rank = x->type.shape.count;
    if (!rank)
        return;
    int64_t axis = roll(g->d, 0, rank - 1), stride = roll(g->d, 1, 4), count = x->type.shape.at[axis];
    frit_dims shape = frit_dims_of(x->type.shape), windows = frit_dims_other(rank, FRIT_INTS(axis), FRIT_NO_INTS);
    shape.at[axis] = count * stride + one_in(g->d, 8);
    frit_scatter_attrs attrs = {.update_window_dims = FRIT_VIEW(windows),
                                .inserted_window_dims = FRIT_INTS(axis),
                                .scatter_dims_to_operand_dims = FRIT_INTS(axis),
                                .index_vector_dim = 1};
    const frit_function *region = replacement(g, x->type.dtype);
    const frit_node *all = frit_build_number(g->b, (frit_type){x->type.dtype, FRIT_VIEW(shape)}, 2);
    for (int64_t times = roll(g->d, 1, stride); times > 0; times--, x = value_of(g, x->type)) {
        const frit_node *at = frit_build_iota(g->b, (frit_type){FRIT_I32, FRIT_INTS(count)}, 0);
        at = with_bits(g, FRIT_OP_ADD, with_bits(g, FRIT_OP_MULTIPLY, at, stride), roll(g->d, 0, stride));
        at = frit_build_broadcast(g->b, at, FRIT_INTS(count, 1), FRIT_INTS(0));
        frit_node scatter = {.op = FRIT_OP_SCATTER,
                             FRIT_OPERANDS(all, at, x),
                             .regions = &region,
                             .region_count = 1,
                             .attrs.scatter = &attrs};
        all = frit_build_result(g->b, frit_build(g->b, scatter), 0);
    }
    offer(g, all);
}
