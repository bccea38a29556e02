#include "library/dense/convolution.h"
#include "library/products.h"

#include <math.h>

enum { RANDOM_CASES = 500, MOST_PRODUCTS = 150000 };

/* A convolution whose arrays each list their two other dimensions first, as NCHW and OIHW do. */
typedef struct recipe {
    frit_dtype dtype;
    frit_dims input, kernel;
    frit_dims strides, padding, lhs_dilation, rhs_dilation, reversal;
    int64_t feature_groups, batch_groups;
} recipe;

/* Each order says where the recipe's dimensions go. */
static product build(frit_arena *arena, const recipe *r, frit_dims input, frit_dims kernel, frit_dims output) {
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
                                    .batch_group_count = r->batch_groups};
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

static bool is_small(const frit_node *node, const recipe *r) {
    int64_t products = frit_type_elements(node->type) * frit_type_elements(node->operands[1]->type) / r->kernel.at[0];
    return products > 0 && products <= MOST_PRODUCTS && frit_type_elements(node->operands[0]->type) <= MOST_PRODUCTS;
}

static product random_convolution(frit_arena *arena, dice *d) {
    for (;;) {
        recipe r = random_recipe(d);
        frit_dims orders[3];
        bool shuffled = roll(d, 0, 3);
        for (int i = 0; i < 3; i++)
            orders[i] = shuffled ? roll_permutation(d, r.input.count) : frit_dims_range(0, r.input.count);
        product p = build(arena, &r, orders[0], orders[1], orders[2]);
        if (is_small(p.node, &r))
            return p;
    }
}

TEST(random_attributes) {
    dice d = {4};
    for (int i = 0; i < RANDOM_CASES; i++)
        check_product(arena, random_convolution(arena, &d), i);
}

TEST(infinity_and_nan_go_where_the_plain_sum_has_them) {
    dice d = {5};
    for (int i = 0; i < 150; i++)
        check_specials(arena, random_convolution(arena, &d), i);
}

/* Small cases seldom repay the other methods, so tests force one on them, wherever it applies. */
static struct {
    frit_convolution_method method;
    bool exchanged;
    int uses;
} forced;

static frit_routine prepare_forced(frit_arena *arena, const frit_library_options *options,
                                   const frit_operation *operation) {
    frit_conv_geometry conv = frit_conv_geometry_of(arena, options, operation);
    if (forced.exchanged)
        conv = frit_exchange_operands(arena, &conv);
    frit_routine routine;
    frit_library_options allowing = *options;
    allowing.winograd = true;
    if (isinf(forced.method(arena, &allowing, &conv, &routine)))
        return frit_prepare_convolution(arena, options, operation);
    forced.uses++;
    return routine;
}

TEST(staged_inputs_and_separate_phases) {
    static const frit_convolution_method methods[] = {frit_convolve_padded, frit_convolve_groups_last,
                                                      frit_convolve_by_phases};
    dice d = {6};
    for (int i = 0; i < 2 * (int)FRIT_COUNT(methods); i++) {
        forced.method = methods[i / 2];
        forced.exchanged = i % 2;
        forced.uses = 0;
        /* With few lanes, some methods apply more seldom, and it takes more cases. */
        for (int tried = 0; tried < 50 || (forced.uses <= 20 && tried < 500); tried++) {
            int label = 100 * i + tried;
            product p = {random_convolution(arena, &d).node, prepare_forced};
            check_product(arena, p, label);
            check_specials(arena, p, label);
        }
        CHECK(forced.uses > 20);
    }
}

TEST(depthwise_rows_with_any_padding) {
    dice d = {7};
    forced.method = frit_convolve_depthwise;
    forced.exchanged = false;
    forced.uses = 0;
    for (int label = 0; label < 40; label++) {
        int64_t features = 16 * roll(&d, 1, 3);
        recipe r = {.dtype = label % 4 ? FRIT_F32 : FRIT_F64, .feature_groups = features, .batch_groups = 1};
        r.input = frit_dims_of(FRIT_INTS(roll(&d, 1, 2), features));
        r.kernel = frit_dims_of(FRIT_INTS(features, 1));
        int spatial = label % 5 ? 2 : 1;
        for (int s = 0; s < spatial; s++) {
            int64_t taps = s + 1 < spatial ? roll(&d, 1, 4) : 2 * roll(&d, 1, 3) + 1;
            frit_dims_push(&r.input, taps + roll(&d, 2, s + 1 < spatial ? 14 : 20));
            frit_dims_push(&r.kernel, taps);
            frit_dims_push(&r.strides, taps < 7 ? roll(&d, 1, 2) : 1);
            frit_dims_push(&r.lhs_dilation, 1);
            frit_dims_push(&r.rhs_dilation, 1);
            frit_dims_push(&r.reversal, roll(&d, 0, 1));
            frit_dims_append(&r.padding, FRIT_INTS(roll(&d, -1, taps + 1), roll(&d, -1, taps + 1)));
        }
        frit_dims image = frit_dims_of(FRIT_INTS(0, spatial + 1, 1, 2)),
                  filter = frit_dims_of(FRIT_INTS(spatial + 1, spatial, 0, 1));
        image.count = filter.count = spatial + 2;
        product p = {build(arena, &r, image, filter, image).node, prepare_forced};
        check_product(arena, p, label);
        check_specials(arena, p, label);
    }
    CHECK(forced.uses >= 80);
}

/* A layer of a network on square images, which keeps their size but for its stride. */
typedef struct layer {
    int64_t images, side, inputs, outputs, taps[2], stride, groups;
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

/* The layer, or the gradient of its input or of its filter, as JAX writes them. */
static product build_layer(frit_arena *arena, layer l, frit_dtype dtype, bool features_last, int which) {
    frit_dims image = frit_dims_of(features_last ? FRIT_INTS(0, 3, 1, 2) : FRIT_INTS(0, 1, 2, 3));
    frit_dims kernel = frit_dims_of(features_last ? FRIT_INTS(3, 2, 0, 1) : FRIT_INTS(0, 1, 2, 3));
    int64_t side = frit_ceil_div(l.side, l.stride);
    recipe r = {dtype,
                square(l.images, l.inputs, l.side),
                frit_dims_of(FRIT_INTS(l.outputs, l.inputs / l.groups, l.taps[0], l.taps[1])),
                both(1),
                .lhs_dilation = both(1),
                both(1),
                both(0),
                l.groups,
                1};
    for (int i = 0; i < 4; i++) {
        int64_t taps = l.taps[i / 2];
        int64_t padding = i % 2 ? (side - 1) * l.stride + taps - l.side - taps / 2 : taps / 2;
        frit_dims_push(&r.padding, which == 1 ? taps - 1 - padding : padding);
    }
    if (which == 0) {
        r.strides = both(l.stride);
        return build(arena, &r, image, kernel, image);
    }
    if (which == 1) {
        r.input = square(l.images, l.outputs, side);
        r.kernel.at[0] = l.inputs;
        r.kernel.at[1] = l.outputs / l.groups;
        r.lhs_dilation = both(l.stride);
        r.reversal = both(1);
        return build(arena, &r, image, exchanged(kernel), image);
    }
    r.input = exchanged(r.input);
    r.kernel = square(l.outputs, l.images, side);
    r.rhs_dilation = both(l.stride);
    r.feature_groups = 1;
    r.batch_groups = l.groups;
    return build(arena, &r, exchanged(image), exchanged(image), exchanged(kernel));
}

TEST(layers_and_their_gradients) {
    static const layer layers[] = {
        {1, 4, 130, 70, {3, 3}, 1, 1}, {2, 9, 20, 24, {4, 4}, 2, 1},   {4, 28, 1, 16, {5, 5}, 1, 1},
        {1, 50, 3, 8, {7, 7}, 2, 1},   {1, 50, 16, 2, {3, 3}, 1, 1},   {2, 14, 70, 70, {3, 3}, 2, 70},
        {1, 9, 32, 48, {3, 3}, 1, 4},  {1, 90, 19, 19, {1, 3}, 1, 19}, {41, 80, 1, 1, {1, 2}, 1, 1},
        {2, 12, 40, 33, {1, 1}, 2, 1}, {1, 5, 96, 96, {3, 3}, 1, 1},
    };
    for (int i = 0; i < 6 * (int)FRIT_COUNT(layers); i++)
        check_product(arena, build_layer(arena, layers[i / 6], i % 5 ? FRIT_F32 : FRIT_F64, i % 2, i % 3), i);
}

TEST(staged_inputs_in_slices) {
    static const layer padded[] = {
        {1, 370, 1, 1, {2, 1}, 1, 1}, {3, 210, 1, 1, {1, 3}, 2, 1}, {3, 50, 17, 17, {3, 1}, 2, 17}};
    static const layer grouped = {5, 21, 19, 19, {2, 2}, 2, 19};
    forced.exchanged = false;
    for (size_t i = 0; i <= FRIT_COUNT(padded); i++) {
        bool pads = i < FRIT_COUNT(padded);
        forced.method = pads ? frit_convolve_padded : frit_convolve_groups_last;
        forced.uses = 0;
        product p = {build_layer(arena, pads ? padded[i] : grouped, FRIT_F64, false, 0).node, prepare_forced};
        check_product(arena, p, (int)i);
        CHECK(forced.uses > 0);
    }
}

TEST(winograd_over_many_blocks) {
    static const layer layers[] = {
        {2, 7, 70, 72, {3, 3}, 1, 1},  {5, 38, 8, 8, {3, 3}, 1, 1}, {1, 3, 1100, 9, {1, 3}, 1, 1},
        {30, 12, 9, 70, {1, 2}, 1, 1}, {2, 20, 8, 9, {5, 5}, 1, 1}, {2, 17, 9, 20, {7, 1}, 1, 1},
        {3, 40, 8, 8, {4, 4}, 2, 1},
    };
    forced.method = frit_convolve_by_winograd;
    forced.exchanged = false;
    for (int i = 0; i < 3 * (int)FRIT_COUNT(layers); i++) {
        forced.uses = 0;
        product p = {build_layer(arena, layers[i / 3], i % 4 ? FRIT_F32 : FRIT_F64, true, i % 3).node, prepare_forced};
        check_product(arena, p, i);
        CHECK(forced.uses > 0);
    }
}

TEST(winograd_needs_the_option_and_less_than_the_highest_precision) {
    frit_node node = *build_layer(arena, (layer){2, 16, 32, 32, {3, 3}, 1, 1}, FRIT_F32, true, 0).node;
    frit_convolution_attrs attrs = *node.attrs.convolution;
    node.attrs.convolution = &attrs;
    for (int i = 0; i < 12; i++) {
        frit_library_options options = {frit_best_isa(), 1, .strict = i & 1, .winograd = i & 2};
        attrs.precision_config = FRIT_INTS(FRIT_PRECISION_DEFAULT, i / 4);
        frit_conv_geometry conv = frit_conv_geometry_of(arena, &options, frit_operation_of(arena, &node));
        bool applies = !isinf(frit_convolve_by_winograd(arena, &options, &conv, NULL));
        CHECK_EQ(applies, options.winograd && !options.strict && i / 4 != FRIT_PRECISION_HIGHEST);
    }
}

/* One or two dimensions in which Winograd's method mostly applies, in the layout of a layer or of a filter gradient. */
static product random_winograd(frit_arena *arena, dice *d, bool gradient) {
    for (;;) {
        recipe r = random_recipe(d);
        if (r.input.count < 3 || r.input.count > 4)
            continue;
        r.feature_groups = r.batch_groups = 1;
        for (int i = 0; i < r.strides.count; i++) {
            r.lhs_dilation.at[i] = roll(d, 0, 3) ? 1 : 2;
            r.padding.at[2 * i + 1] = roll(d, -1, 2);
            if (gradient)
                r.kernel.at[i + 2] = frit_ceil_div(r.input.at[i + 2] * r.lhs_dilation.at[i], r.rhs_dilation.at[i]);
        }
        r.input.at[gradient] = roll(d, 1, 3);
        r.input.at[!gradient] = roll(d, 8, 20);
        r.kernel.at[0] = roll(d, 8, 20);
        r.kernel.at[1] = r.input.at[1];
        frit_dims image = frit_dims_of((frit_ints){(int64_t[]){0, r.input.count - 1, 1, 2}, r.input.count});
        frit_dims turned = image;
        turned.at[0] = image.at[1];
        turned.at[1] = image.at[0];
        product p = gradient ? build(arena, &r, turned, turned, forced.exchanged ? turned : image)
                             : build(arena, &r, image, roll_permutation(d, image.count), image);
        if (is_small(p.node, &r))
            return (product){p.node, prepare_forced};
    }
}

TEST(winograd_with_random_attributes) {
    dice d = {7};
    forced.method = frit_convolve_by_winograd;
    for (int i = 0; i < 3; i++) {
        forced.exchanged = i == 2;
        forced.uses = 0;
        for (int label = 100 * i; label < 100 * i + 80; label++) {
            product p = random_winograd(arena, &d, i > 0);
            check_product(arena, p, label);
            check_specials(arena, p, label);
        }
        CHECK(forced.uses > 50);
    }
}

TEST(huge_strides_dilations_and_padding_cost_nothing) {
    const int64_t far = INT64_C(1) << 40;
    frit_dims order = frit_dims_range(0, 4);
    recipe r = {FRIT_F32, square(2, 3, 5), square(4, 3, 3), both(far), frit_dims_filled(4, far),
                both(1),  both(1),         both(0),         1,         1};
    check_product(arena, build(arena, &r, order, order, order), 0);
    r.lhs_dilation = both(far);
    check_product(arena, build(arena, &r, order, order, order), 1);
    r.rhs_dilation = both(far);
    check_product(arena, build(arena, &r, order, order, order), 2);
}

/* Each position is a phase of its own, in which only the tap and the element of its own number meet. */
static product build_coprime_dilations(frit_arena *arena, int64_t size) {
    frit_dims line = frit_dims_of(FRIT_INTS(1, 1, size)), order = frit_dims_range(0, 3);
    recipe r = {.dtype = FRIT_F32, .input = line, .kernel = line, .feature_groups = 1, .batch_groups = 1};
    r.strides = frit_dims_filled(1, 1);
    r.padding = frit_dims_filled(2, 0);
    r.lhs_dilation = frit_dims_filled(1, size + 1);
    r.rhs_dilation = frit_dims_filled(1, size);
    r.reversal = frit_dims_filled(1, 0);
    return build(arena, &r, order, order, order);
}

TEST(long_arrays_with_coprime_dilations) {
    enum { SIZE = 5000 };
    float *input = FRIT_ARRAY(arena, float, SIZE), *kernel = FRIT_ARRAY(arena, float, SIZE);
    for (int i = 0; i < SIZE; i++) {
        input[i] = (float)i;
        kernel[i] = (float)(1 + i % 7);
    }
    product p = build_coprime_dilations(arena, SIZE);
    CHECK_EQ(frit_type_elements(p.node->type), SIZE);
    const float *output = run_product(arena, frit_best_isa(), false, NULL, p, (void *[]){input, kernel});
    for (int i = 0; i < SIZE; i++)
        CHECK(output[i] == input[i] * kernel[i]);

    /* If each phase searched for its tap, this would take most of an hour. */
    frit_library_options options = {.isa = frit_best_isa(), .threads = 1};
    CHECK(
        frit_prepare_convolution(arena, &options, frit_operation_of(arena, build_coprime_dilations(arena, 400000).node))
            .run);
}

static int64_t workspace_limit;
static bool allows_winograd;

/* Always for three threads, since under a limit their count may change the method. */
static frit_routine prepare_limited(frit_arena *arena, const frit_library_options *options,
                                    const frit_operation *operation) {
    frit_library_options limited = {options->isa, 3, options->strict, workspace_limit, allows_winograd, NULL, false};
    frit_routine routine = frit_prepare_convolution(arena, &limited, operation);
    CHECK(workspace_limit == 1 || routine.workspace_bytes <= (size_t)workspace_limit);
    return routine;
}

TEST(workspace_stays_within_a_limit) {
    static const layer layers[] = {{2, 12, 70, 72, {3, 3}, 1, 1}, {30, 24, 3, 8, {3, 3}, 1, 1}};
    static const int64_t limits[] = {1, 600 << 10, 2 << 20};
    for (int i = 0; i < 3 * (int)FRIT_COUNT(layers); i++) {
        workspace_limit = limits[(i + i / 3) % 3];
        product p = {build_layer(arena, layers[i / 3], FRIT_F32, true, i % 3).node, prepare_limited};
        for (int way = 0; way < 2; way++) {
            allows_winograd = way;
            check_product_on_few_threads(arena, p, i);
        }
    }
}
