#include "backends/cpu/library/dense/products.h"
#include "support/test.h"

enum { RANDOM_CASES = 700, MOST_PRODUCTS = 150000 };

/* A convolution whose arrays each list their two other dimensions first, as NCHW and OIHW do. */
typedef struct recipe {
    frit_dtype dtype;
    frit_dims input, kernel;
    frit_dims strides, padding, lhs_dilation, rhs_dilation, reversal;
    int64_t feature_groups, batch_groups;
} recipe;

/* Each order says where the recipe's dimensions go. */
static const frit_node *build(frit_arena *arena, const recipe *r, frit_dims input, frit_dims kernel, frit_dims output) {
    int spatial = input.count - 2;
    frit_convolution_attrs attrs = {FRIT_VIEW(r->strides),
                                    FRIT_VIEW(r->padding),
                                    FRIT_VIEW(r->lhs_dilation),
                                    FRIT_VIEW(r->rhs_dilation),
                                    FRIT_VIEW(r->reversal),
                                    input.at[0],
                                    input.at[1],
                                    {input.at + 2, spatial},
                                    kernel.at[1],
                                    kernel.at[0],
                                    {kernel.at + 2, spatial},
                                    output.at[0],
                                    output.at[1],
                                    {output.at + 2, spatial},
                                    r->feature_groups,
                                    r->batch_groups};
    frit_dims lhs = r->input;
    frit_dims rhs = r->kernel;
    for (int i = 0; i < input.count; i++) {
        lhs.at[input.at[i]] = r->input.at[i];
        rhs.at[kernel.at[i]] = r->kernel.at[i];
    }
    return build_product(arena, FRIT_OP_CONVOLUTION, &attrs, r->dtype, FRIT_VIEW(lhs), FRIT_VIEW(rhs));
}

static int64_t usually_one(dice *d) {
    return roll(d, 0, 2) ? 1 : roll(d, 2, 4);
}

static recipe random_recipe(dice *d) {
    int64_t groups = roll(d, 0, 1) ? 1 : roll_size(d, 40);
    int64_t most_features = groups > 4 ? roll(d, 1, 2) : 40;
    recipe r = {.dtype = roll(d, 0, 1) ? FRIT_F32 : FRIT_F64, .feature_groups = roll(d, 0, 1) ? groups : 1};
    r.batch_groups = groups / r.feature_groups;
    int64_t features = roll_size(d, most_features);
    r.input = frit_dims_of(FRIT_INTS(roll_size(d, 10) * r.batch_groups, features * r.feature_groups));
    r.kernel = frit_dims_of(FRIT_INTS(roll_size(d, most_features) * groups, features));
    for (int64_t spatial = roll(d, 0, 3); spatial > 0; spatial--) {
        frit_dims_push(&r.input, roll_size(d, 40));
        frit_dims_push(&r.kernel, roll_size(d, 9));
        frit_dims_push(&r.strides, usually_one(d));
        frit_dims_push(&r.lhs_dilation, usually_one(d));
        frit_dims_push(&r.rhs_dilation, usually_one(d));
        frit_dims_push(&r.reversal, roll(d, 0, 1));
        for (int side = 0; side < 2; side++)
            frit_dims_push(&r.padding, roll(d, 0, 2) ? roll(d, -3, 8) : 0);
    }
    return r;
}

static const frit_node *random_convolution(frit_arena *arena, dice *d) {
    for (;;) {
        recipe r = random_recipe(d);
        frit_dims orders[3];
        bool shuffled = roll(d, 0, 3);
        for (int i = 0; i < 3; i++)
            orders[i] = shuffled ? roll_permutation(d, r.input.count) : frit_dims_range(0, r.input.count);
        const frit_node *node = build(arena, &r, orders[0], orders[1], orders[2]);
        int64_t products =
            frit_type_elements(node->type) * frit_type_elements(node->operands[1]->type) / r.kernel.at[0];
        if (products > 0 && products <= MOST_PRODUCTS && frit_type_elements(node->operands[0]->type) <= MOST_PRODUCTS)
            return node;
    }
}

TEST(random_attributes) {
    frit_threads *threads = start_threads(arena, 3);
    dice d = {4};
    for (int i = 0; i < RANDOM_CASES; i++)
        check_product(arena, threads, random_convolution(arena, &d), i);
}

TEST(infinity_and_nan_go_where_the_plain_sum_has_them) {
    dice d = {5};
    for (int i = 0; i < 150; i++)
        check_specials(arena, random_convolution(arena, &d), i);
}

/* A square layer of a network, which keeps the size but for its stride. */
typedef struct layer {
    int64_t images, side, inputs, outputs, taps, stride, groups;
} layer;

static frit_dims both(int64_t value) {
    return frit_dims_filled(2, value);
}

static frit_dims exchanged(frit_dims order) {
    return frit_dims_of(FRIT_INTS(order.at[1], order.at[0], order.at[2], order.at[3]));
}

static frit_dims square(int64_t first, int64_t second, int64_t side) {
    return frit_dims_of(FRIT_INTS(first, second, side, side));
}

/* The layer and its two gradients, as JAX writes them. */
static void check_layer(frit_arena *arena, frit_threads *threads, layer l, bool features_last, int label) {
    frit_dims image = frit_dims_of(features_last ? FRIT_INTS(0, 3, 1, 2) : FRIT_INTS(0, 1, 2, 3));
    frit_dims kernel = frit_dims_of(features_last ? FRIT_INTS(3, 2, 0, 1) : FRIT_INTS(0, 1, 2, 3));
    int64_t low = l.taps / 2;
    int64_t side = (l.side + 2 * low - l.taps) / l.stride + 1;
    int64_t reach = (side - 1) * l.stride;
    recipe forward = {label % 3 ? FRIT_F32 : FRIT_F64,
                      square(l.images, l.inputs, l.side),
                      square(l.outputs, l.inputs / l.groups, l.taps),
                      both(l.stride),
                      frit_dims_filled(4, low),
                      both(1),
                      both(1),
                      both(0),
                      l.groups,
                      1};
    check_product(arena, threads, build(arena, &forward, image, kernel, image), label);

    int64_t high = l.side - 1 - reach + low;
    recipe input = {forward.dtype,
                    square(l.images, l.outputs, side),
                    square(l.inputs, l.outputs / l.groups, l.taps),
                    both(1),
                    frit_dims_of(FRIT_INTS(l.taps - 1 - low, high, l.taps - 1 - low, high)),
                    both(l.stride),
                    both(1),
                    both(1),
                    l.groups,
                    1};
    check_product(arena, threads, build(arena, &input, image, exchanged(kernel), image), label + 1);

    high = reach + l.taps - l.side - low;
    recipe filter = {forward.dtype,
                     square(l.inputs, l.images, l.side),
                     square(l.outputs, l.images, side),
                     both(1),
                     frit_dims_of(FRIT_INTS(low, high, low, high)),
                     both(1),
                     both(l.stride),
                     both(0),
                     1,
                     l.groups};
    check_product(arena, threads, build(arena, &filter, exchanged(image), exchanged(image), exchanged(kernel)),
                  label + 2);
}

TEST(layers_and_their_gradients) {
    static const layer layers[] = {
        {1, 5, 130, 70, 3, 1, 1}, {2, 9, 20, 24, 4, 2, 1},   {4, 28, 1, 16, 5, 1, 1}, {1, 50, 3, 8, 7, 2, 1},
        {1, 50, 16, 2, 3, 1, 1},  {2, 14, 70, 70, 3, 2, 70}, {1, 9, 32, 48, 3, 1, 4}, {1, 90, 19, 19, 3, 1, 19},
        {41, 80, 1, 1, 2, 1, 1},  {2, 12, 40, 33, 1, 2, 1},
    };
    frit_threads *threads = start_threads(arena, 3);
    for (int i = 0; i < 2 * (int)FRIT_COUNT(layers); i++)
        check_layer(arena, threads, layers[i / 2], i % 2, 10 * i);
}

TEST(huge_strides_dilations_and_padding_cost_nothing) {
    const int64_t far = INT64_C(1) << 40;
    frit_dims order = frit_dims_range(0, 4);
    recipe r = {FRIT_F32, square(2, 3, 5), square(4, 3, 3), both(far), frit_dims_filled(4, far),
                both(1),  both(1),         both(0),         1,         1};
    check_product(arena, NULL, build(arena, &r, order, order, order), 0);
    r.lhs_dilation = both(far);
    check_product(arena, NULL, build(arena, &r, order, order, order), 1);
    r.rhs_dilation = both(far);
    check_product(arena, NULL, build(arena, &r, order, order, order), 2);
}
