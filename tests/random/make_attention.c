/* A maker of attention as programs spell it: in any layout, with any of the usual masks, and perhaps with its gradient.
 * Arrays have a letter for each dimension: b is the batch, g a group of heads, r the row, k the key, d the depth and w
 * the width. */
#include "ops/scalar.h"
#include "passes/gradient/gradient.h"
#include "random/generator.h"

#include <math.h>

typedef struct named {
    const frit_node *node;
    char letters[8];
} named;

typedef struct speller {
    generator *g;
    frit_builder *b;
    bool is_alone;
    int64_t sizes['z' + 1];
    frit_node_list inputs; /* Those that get a gradient. */
} speller;

static frit_type type_for(const speller *s, frit_dtype dtype, const char *letters) {
    frit_dims shape = {0};
    for (; *letters; letters++)
        frit_dims_push(&shape, s->sizes[(int)*letters]);
    return (frit_type){dtype, frit_ints_copy(s->b->arena, FRIT_VIEW(shape))};
}

static frit_dims places_of(const char *letters, const char *among) {
    frit_dims places = {0};
    for (; *letters; letters++)
        frit_dims_push(&places, strchr(among, *letters) - among);
    return places;
}

static named shuffled(const speller *s, const char *letters) {
    named x = {0};
    int count = (int)strlen(letters);
    frit_dims order = one_in(s->g->d, 3) ? roll_permutation(s->g->d, count) : frit_dims_range(0, count);
    for (int i = 0; i < count; i++)
        x.letters[i] = letters[order.at[i]];
    return x;
}

/* Its elements lie evenly between two numbers. */
static named new_array(const speller *s, frit_dtype dtype, const char *letters, double low, double high) {
    named x = shuffled(s, letters);
    frit_type type = type_for(s, dtype, x.letters);
    char *elements = frit_arena_bytes(s->b->arena, (size_t)frit_type_bytes(type));
    for (int64_t at = 0; at < frit_type_bytes(type); at += frit_dtypes[dtype].bytes) {
        double value = low + (high - low) * (double)roll(s->g->d, 0, 9999) / 10000;
        frit_store_number(dtype, elements + at, frit_dtype_is(dtype, FRIT_KIND_FLOAT) ? value : floor(value));
    }
    x.node = value_holding(s->g, type, elements);
    return x;
}

static named new_input(speller *s, frit_dtype dtype, const char *letters) {
    named x = new_array(s, dtype, letters, -1, 1);
    if (!one_in(s->g->d, 6))
        FRIT_PUSH(s->b->arena, s->inputs, x.node);
    return x;
}

static const frit_node *spread(const speller *s, named x, named like) {
    frit_dims places = places_of(x.letters, like.letters);
    return frit_build_broadcast(s->b, x.node, type_for(s, FRIT_F32, like.letters).shape, FRIT_VIEW(places));
}

static named rearranged(const speller *s, named x) {
    named y = shuffled(s, x.letters);
    frit_dims permutation = places_of(y.letters, x.letters);
    y.node = frit_build_transpose(s->b, x.node, FRIT_VIEW(permutation));
    return y;
}

static named contract(const speller *s, named x, named y, char summed, frit_dtype dtype) {
    bool swaps = one_in(s->g->d, 2);
    named sides[] = {swaps ? y : x, swaps ? x : y}, result = {0};
    char *end = result.letters;
    for (const char *letter = sides[0].letters; *letter; letter++)
        if (*letter != summed && strchr(sides[1].letters, *letter))
            *end++ = *letter;
    frit_dims batch[2], sums[2];
    for (int side = 0; side < 2; side++) {
        batch[side] = places_of(result.letters, sides[side].letters);
        sums[side] = places_of((char[]){summed, 0}, sides[side].letters);
    }
    for (int side = 0; side < 2; side++)
        for (const char *letter = sides[side].letters; *letter; letter++)
            if (!strchr(sides[!side].letters, *letter))
                *end++ = *letter;
    frit_dot_attrs attrs = {FRIT_VIEW(batch[0]), FRIT_VIEW(batch[1]), FRIT_VIEW(sums[0]),
                            .rhs_contracting_dimensions = FRIT_VIEW(sums[1])};
    result.node = frit_build(s->b, (frit_node){FRIT_OP_DOT, FRIT_OPERANDS(sides[0].node, sides[1].node),
                                               .type.dtype = dtype, .attrs.dot = &attrs});
    return result;
}

static const frit_node *number(const speller *s, named like, double value) {
    return frit_build_number(s->b, like.node->type, value);
}

static named apply(const speller *s, frit_op op, named x, const frit_node *y) {
    x.node = frit_build_binary(s->b, op, x.node, y);
    return x;
}

static const frit_node *positions(const speller *s, char letter, named scores) {
    if (one_in(s->g->d, 2))
        return frit_build_iota(s->b, type_for(s, FRIT_I32, scores.letters),
                               strchr(scores.letters, letter) - scores.letters);
    named x = {.letters = {letter}};
    x.node = frit_build_iota(s->b, type_for(s, FRIT_I32, x.letters), 0);
    return spread(s, x, scores);
}

static const frit_node *integers(const speller *s, const char *letters, double low, double high, named scores) {
    return spread(s, new_array(s, FRIT_I32, letters, low, high), scores);
}

static const frit_node *roll_mask(const speller *s, named scores, int depth) {
    dice *d = s->g->d;
    frit_builder *b = s->b;
    double keys = (double)s->sizes['k'];
    const frit_node *key = positions(s, 'k', scores), *row = positions(s, 'r', scores);
    const frit_node *shift = frit_build_number(b, key->type, (double)roll(d, -3, s->sizes['k']));
    switch (roll(d, 0, depth ? 10 : 7)) {
    case 0: return frit_build_compare(b, FRIT_LE, key, frit_build_binary(b, FRIT_OP_ADD, row, shift));
    case 1:
        return frit_build_compare(b, (frit_direction)roll(d, FRIT_NE, FRIT_LT),
                                  frit_build_binary(b, FRIT_OP_SUBTRACT, key, row), shift);
    case 2: return frit_build_compare(b, FRIT_GT, integers(s, one_in(d, 2) ? "b" : "br", -1, keys + 3, scores), key);
    case 3: return frit_build_compare(b, FRIT_LT, row, integers(s, "b", 0, 2 * (double)s->sizes['r'], scores));
    case 4: return frit_build_compare(b, FRIT_EQ, integers(s, "br", 0, 2, scores), integers(s, "bk", 0, 2, scores));
    case 5: return spread(s, new_array(s, FRIT_BOOL, one_in(d, 2) ? "bk" : "grk", 0, 4), scores);
    case 6: {
        /* The difference may wrap. */
        double least = one_in(d, 2) ? INT32_MIN : 0;
        const frit_node *distance =
            frit_build_binary(b, FRIT_OP_SUBTRACT, integers(s, "r", least, least + keys, scores), key);
        return frit_build_compare(b, FRIT_LT, distance, shift);
    }
    case 7: return frit_build_compare(b, FRIT_GE, row, key);
    case 8: return frit_build_unary(b, FRIT_OP_NOT, roll_mask(s, scores, depth - 1));
    default: {
        const frit_node *first = roll_mask(s, scores, depth - 1), *second = roll_mask(s, scores, depth - 1);
        return frit_build_binary(b, one_in(d, 5) ? FRIT_OP_OR : FRIT_OP_AND, first, second);
    }
    }
}

static named apply_mask(const speller *s, named x, bool adds) {
    static const double selected[] = {-INFINITY, -1e30, -1e9, -1e4, -1e4, -50, -2},
                        added[] = {-INFINITY, -1e30, -1e12, -200};
    const frit_node *mask = roll_mask(s, x, 2);
    const frit_node *fill = number(s, x, adds ? added[roll(s->g->d, 0, 3)] : selected[roll(s->g->d, 0, 6)]);
    const frit_node *live = adds ? number(s, x, 0) : x.node;
    const frit_node *chosen = one_in(s->g->d, 4)
                                  ? frit_build_select(s->b, frit_build_unary(s->b, FRIT_OP_NOT, mask), fill, live)
                                  : frit_build_select(s->b, mask, live, fill);
    x.node = adds ? frit_build_binary(s->b, FRIT_OP_ADD, x.node, chosen) : chosen;
    return x;
}

static const frit_node *distance_bias(const speller *s, named x) {
    bool is_key_first = one_in(s->g->d, 2);
    const frit_node *first = positions(s, is_key_first ? 'k' : 'r', x),
                    *second = positions(s, is_key_first ? 'r' : 'k', x);
    first =
        frit_build_binary(s->b, FRIT_OP_ADD, first, frit_build_number(s->b, first->type, (double)roll(s->g->d, -2, 2)));
    const frit_node *distance = frit_build_binary(s->b, FRIT_OP_SUBTRACT, first, second);
    distance = one_in(s->g->d, 2) ? frit_build_unary(s->b, FRIT_OP_ABS, distance) : distance;
    return frit_build_binary(s->b, FRIT_OP_MULTIPLY, frit_build_convert(s->b, distance, x.node->type.dtype),
                             spread(s, new_array(s, x.node->type.dtype, "g", -0.05, 0), x));
}

static named finish_scores(speller *s, named x) {
    dice *d = s->g->d;
    if (!one_in(d, 4))
        x = one_in(d, 2) ? apply(s, FRIT_OP_MULTIPLY, x, number(s, x, 0.35))
                         : apply(s, FRIT_OP_DIVIDE, x, number(s, x, 3));
    if (one_in(d, 5)) {
        x.node = frit_build_unary(s->b, FRIT_OP_TANH, x.node);
        x = apply(s, FRIT_OP_MULTIPLY, x, number(s, x, 4));
    }
    x = rearranged(s, x);
    int64_t bias_place = roll(d, 0, 5);
    for (int place = 0; place < 2; place++) {
        if (place == bias_place && one_in(d, 3)) {
            x = apply(s, FRIT_OP_ADD, x, distance_bias(s, x));
        } else if (place == bias_place) {
            named bias = new_input(s, x.node->type.dtype, one_in(d, 2) ? "grk" : "bk");
            x = apply(s, one_in(d, 4) ? FRIT_OP_SUBTRACT : FRIT_OP_ADD, x, spread(s, bias, x));
        }
        if (place == 0 && !one_in(d, 5))
            x = apply_mask(s, x, one_in(d, 3));
    }
    return one_in(d, 8) ? apply(s, FRIT_OP_MULTIPLY, x, number(s, x, 0.5)) : x;
}

static named over_keys(const speller *s, frit_op monoid, named x) {
    named y = {.node = frit_build_reduce(s->b, monoid, x.node, FRIT_INTS(strchr(x.letters, 'k') - x.letters))};
    for (int i = 0, count = 0; x.letters[i]; i++)
        if (x.letters[i] != 'k')
            y.letters[count++] = x.letters[i];
    return y;
}

static named softmax(const speller *s, named x) {
    named maximum = over_keys(s, FRIT_OP_MAXIMUM, x);
    /* The gradient of a maximum compares rounded numbers, so no bound could be put on its error. */
    if (!s->is_alone || !one_in(s->g->d, 3))
        maximum.node = frit_build_stop_gradient(s->b, maximum.node);
    x = apply(s, FRIT_OP_SUBTRACT, x, spread(s, maximum, x));
    x.node = frit_build_unary(s->b, FRIT_OP_EXP, x.node);
    named sum = over_keys(s, FRIT_OP_ADD, x);
    if (!one_in(s->g->d, 4))
        return apply(s, FRIT_OP_DIVIDE, x, spread(s, sum, x));
    sum.node = frit_build_binary(s->b, FRIT_OP_DIVIDE, number(s, sum, 1), sum.node);
    return apply(s, FRIT_OP_MULTIPLY, x, spread(s, sum, x));
}

static named converted(const speller *s, named x, frit_dtype dtype) {
    x.node = frit_build_convert(s->b, x.node, dtype);
    return x;
}

/* Keys or values, which the heads of a group may share, or repeat. */
static named new_keys(speller *s, frit_dtype dtype, const char *own, const char *shared, int64_t sharing) {
    named x = new_input(s, dtype, sharing ? shared : own);
    if (sharing != 1)
        return x;
    named repeated = shuffled(s, own);
    repeated.node = spread(s, x, repeated);
    return repeated;
}

int build_attention(generator *g, bool is_alone, const frit_node **results) {
    dice *d = g->d;
    speller s = {g, g->b, .is_alone = is_alone};
    /* These are about the least sizes at which the op is made. */
    bool has_gradient = one_in(d, is_alone ? 2 : 4), has_few_rows = !has_gradient && one_in(d, 2);
    s.sizes['b'] = has_gradient && !is_alone ? 1 : roll(d, 1, 2);
    s.sizes['g'] = has_gradient && !is_alone ? 2 : roll(d, 1, 2);
    s.sizes['r'] = has_few_rows ? roll(d, 1, 4) : has_gradient ? roll(d, 31, 34) : roll(d, 18, 20);
    s.sizes['k'] = has_gradient || one_in(d, 4) ? roll(d, 67, 72) : roll(d, 32, 36);
    s.sizes['d'] = roll(d, 8, 9);
    s.sizes['w'] = roll(d, 8, 9);
    frit_dtype stored = (frit_dtype)ROLL_AMONG(d, FRIT_F32, FRIT_F32, FRIT_BF16, FRIT_F16);
    frit_dtype dtype = is_alone ? stored : FRIT_F32;
    int64_t sharing = roll(d, 0, 2);
    named queries = converted(&s, new_input(&s, stored, "bgrd"), dtype);
    named keys = converted(&s, new_keys(&s, stored, "bgkd", "bkd", sharing), dtype);
    named values = converted(&s, new_keys(&s, stored, "bgkw", "bkw", sharing), dtype);
    named x =
        finish_scores(&s, contract(&s, queries, keys, 'd', one_in(d, 2) && dtype == FRIT_BF16 ? dtype : FRIT_F32));
    x = converted(&s, softmax(&s, converted(&s, x, FRIT_F32)), dtype);
    if (one_in(d, 6)) {
        const frit_node *kept = spread(&s, new_array(&s, FRIT_BOOL, "grk", 0, 5), x);
        x.node = frit_build_select(s.b, kept, apply(&s, FRIT_OP_DIVIDE, x, number(&s, x, 0.8)).node, number(&s, x, 0));
    }
    named output = rearranged(&s, contract(&s, rearranged(&s, x), values, 'k', dtype));
    results[0] = output.node;
    if (!s.inputs.count || !has_gradient)
        return 1;
    named terms = apply(&s, FRIT_OP_MULTIPLY, output,
                        one_in(d, 3) ? output.node : spread(&s, new_array(&s, dtype, "bgrw", -1, 1), output));
    const frit_node *loss = frit_build_reduce(s.b, FRIT_OP_ADD, terms.node, FRIT_INTS(0, 1, 2, 3));
    int first = !one_in(d, 3);
    frit_build_gradients(s.b, loss, s.inputs.at, s.inputs.count, (frit_call_rule){0}, results + first);
    return first + s.inputs.count;
}

void make_attention(generator *g, const frit_node *x) {
    (void)x;
    const frit_node *results[MOST_ATTENTION_RESULTS];
    for (int i = build_attention(g, false, results) - 1; i >= 0; i--)
        offer(g, results[i]);
}
