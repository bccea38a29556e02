/* Narrow dots and convolutions, through the whole compiler, against the evaluator. They must be exact: integers take
 * any bits, and floats are small whole numbers. Each is run with every set of features that this processor can stand in
 * for. */
#include "api/executable.h"
#include "library/dense/narrow_check.h"
#include "library/dense/operands.h"
#include "library/narrow.h"
#include "library/products.h"
#include "ops/scalar.h"
#include "support/guarded.h"

static const frit_dtype types[][3] = {
    {FRIT_BF16, FRIT_BF16, FRIT_F32}, {FRIT_I8, FRIT_I8, FRIT_I32}, {FRIT_U8, FRIT_I8, FRIT_I32},
    {FRIT_I8, FRIT_U8, FRIT_I32},     {FRIT_U8, FRIT_U8, FRIT_U32}, {FRIT_I16, FRIT_I16, FRIT_I32},
    {FRIT_I16, FRIT_I16, FRIT_I64},   {FRIT_I8, FRIT_I8, FRIT_I64}, {FRIT_I4, FRIT_U8, FRIT_I8},
};

static const frit_node *narrow_product(frit_builder *b, frit_op op, const void *attrs, const frit_dtype *dtypes,
                                       frit_ints lhs, frit_ints rhs) {
    const frit_node *x = frit_build_parameter(b, (frit_type){dtypes[0], lhs});
    const frit_node *y = frit_build_parameter(b, (frit_type){dtypes[1], rhs});
    return frit_build(b, (frit_node){.op = op, FRIT_OPERANDS(x, y), .type.dtype = dtypes[2], .attrs.any = attrs});
}

/* A third of the integers are the least or the largest, where saturating instructions would go wrong. */
static void *random_operand(frit_arena *arena, dice *d, frit_type type) {
    const frit_dtype_info *info = &frit_dtypes[type.dtype];
    unsigned char *array = guarded_memory(arena, (size_t)frit_type_bytes(type), (size_t)info->bytes, 0).at;
    uint64_t top = UINT64_C(1) << (info->bits - 1), extremes[] = {top, top - 1, 2 * top - 1};
    for (unsigned char *at = array; at < array + frit_type_bytes(type); at += info->bytes)
        if (type.dtype == FRIT_BF16)
            frit_store_number(type.dtype, at, (double)roll(d, -7, 7));
        else
            frit_store_bits(type.dtype, at, roll(d, 0, 2) ? (uint64_t)roll(d, 0, INT32_MAX) : extremes[roll(d, 0, 2)]);
    return array;
}

static bool multiplies_narrowly(const frit_executable *executable) {
    const frit_plan *plan = &frit_executable_describe(executable)->graph->plan;
    for (int i = 0; i < plan->step_count; i++)
        if (plan->steps[i]->kind == FRIT_STEP_LIBRARY &&
            frit_dtypes[plan->steps[i]->node->operands[0]->type.dtype].bits <= 16)
            return true;
    return false;
}

/* Returns whether it ran on narrow kernels. */
static bool check_with(frit_arena *arena, const frit_module *module, frit_options options, void *const *operands,
                       const void *expected, int label) {
    const frit_executable *executable =
        frit_compile_in(arena, &(frit_compile_request){.module = module, .options = options, .takes_least = true});
    frit_type type = module->main->results[0]->type;
    guarded result = guarded_memory(arena, (size_t)frit_type_bytes(type), (size_t)frit_dtypes[type.dtype].bytes, 0x55);
    guarded scratch = guarded_memory(arena, frit_executable_describe(executable)->scratch_bytes, FRIT_ALIGNMENT, 0x55);
    frit_require(
        frit_execute(executable, &(frit_run_request){operands, (void *[]){result.at}, scratch.at,
                                                     .threads = options.threads > 1 ? three_threads() : NULL}));
    if (memcmp(result.at, expected, result.bytes) != 0)
        FAIL("case %d is wrong on %s with %d threads", label, frit_isa_name(options.isa), options.threads);
    return multiplies_narrowly(executable);
}

static void check(frit_builder *b, const frit_node *node, int label) {
    frit_arena *arena = b->arena;
    frit_module module = {.main = frit_builder_end(b, frit_str_of("main"), &node, 1)};
    node = module.main->results[0];
    dice d = {(uint64_t)label};
    void *operands[] = {random_operand(arena, &d, node->operands[0]->type),
                        random_operand(arena, &d, node->operands[1]->type)};
    const void *expected = evaluate(arena, node, operands)[0];
    frit_machine older = *frit_this_machine();
    older.features &= ~(frit_feature_bit(FRIT_FEATURE_AVX512_VNNI) | frit_feature_bit(FRIT_FEATURE_AVX512_BF16) |
                        frit_feature_bit(FRIT_FEATURE_AVX_VNNI) | frit_feature_bit(FRIT_FEATURE_NEON_I8MM));
    EACH_ISA(isa) {
        if (isa == FRIT_ISA_PORTABLE)
            continue;
        frit_options options = {.threads = label % 2 ? 3 : 1, .isa = isa};
        frit_library_options library = frit_library_options_of(&options);
        const frit_dtype *dtypes = types[label % FRIT_COUNT(types)];
        bool is_narrow = check_with(arena, &module, options, operands, expected, label);
        /* A sum of i16 in 64 bits is the only one here that could overflow the kernels' own. */
        if (frit_has_narrow_kernels(&library, dtypes[0], dtypes[1]) &&
            is_narrow != (dtypes[0] != FRIT_I16 || dtypes[2] != FRIT_I64))
            FAIL("case %d on %s: it is %s", label, frit_isa_name(isa), is_narrow ? "narrow" : "widened");
        options.machine = label % 3 == 0 ? &older : NULL;
        options.memory_limit = label % 3 == 1;
        if (options.machine || options.memory_limit)
            check_with(arena, &module, options, operands, expected, label);
    }
}

TEST(dots_of_every_layout_and_length) {
    static const int64_t shapes[][4] = {{1, 19, 64, 70},   {1, 50, 131, 33}, {3, 7, 22, 19},    {1, 17, 2500, 18},
                                        {1, 21, 1100, 70}, {1, 200, 6, 17},  {1, 17, 700, 250}, {1, 3, 660, 3}};
    for (int label = 0; label < 4 * (int)(FRIT_COUNT(types) * FRIT_COUNT(shapes)); label += 5) {
        const int64_t *sizes = shapes[label / FRIT_COUNT(types) % FRIT_COUNT(shapes)];
        int64_t batch = sizes[0], m = sizes[1], k = sizes[2], n = sizes[3];
        bool lhs = label & 1, rhs = label & 2;
        frit_dot_attrs attrs = {FRIT_INTS(0), FRIT_INTS(0), FRIT_INTS(lhs ? 1 : 2),
                                .rhs_contracting_dimensions = FRIT_INTS(rhs ? 2 : 1)};
        frit_builder b = frit_builder_begin(frit_arena_child(arena));
        check(&b,
              narrow_product(&b, FRIT_OP_DOT, &attrs, types[label % FRIT_COUNT(types)],
                             lhs ? FRIT_INTS(batch, k, m) : FRIT_INTS(batch, m, k),
                             rhs ? FRIT_INTS(batch, n, k) : FRIT_INTS(batch, k, n)),
              label);
        frit_arena_end(b.arena);
    }
}

/* As in attention, the batch is between the other dimensions. The terms have two dimensions, in either order. */
TEST(dots_with_several_axes_of_each_role) {
    for (int label = 0; label < 2 * (int)FRIT_COUNT(types); label++) {
        frit_dot_attrs attrs = {FRIT_INTS(1), FRIT_INTS(2), FRIT_INTS(2, 3),
                                .rhs_contracting_dimensions = label % 2 ? FRIT_INTS(3, 1) : FRIT_INTS(1, 3)};
        frit_builder b = frit_builder_begin(frit_arena_child(arena));
        check(&b,
              narrow_product(&b, FRIT_OP_DOT, &attrs, types[label % FRIT_COUNT(types)], FRIT_INTS(11, 2, 3, 8),
                             label % 2 ? FRIT_INTS(3, 8, 2, 3, 18) : FRIT_INTS(3, 3, 2, 8, 18)),
              label);
        frit_arena_end(b.arena);
    }
}

/* Padding must add nothing, also where the kernels shift the input by 128. */
TEST(convolutions_with_padding_strides_dilations_and_groups) {
    for (int label = 0; label < 4 * (int)FRIT_COUNT(types); label++) {
        dice d = {(uint64_t)label};
        int64_t groups = roll(&d, 1, 2), inputs = 4 * roll(&d, 2, 4), outputs = roll(&d, 8, 40), taps = roll(&d, 1, 3);
        /* Where the filter has its output features, its input features and its taps: HWIO, OHWI or OIHW. */
        static const int64_t layouts[][4] = {{3, 2, 0, 1}, {0, 3, 1, 2}, {0, 1, 2, 3}};
        const int64_t *layout = layouts[label / FRIT_COUNT(types) % FRIT_COUNT(layouts)];
        inputs -= groups == 1 && types[label % FRIT_COUNT(types)][0] != FRIT_BF16 ? roll(&d, 0, 5) : 0;
        int64_t filter[4];
        for (int i = 0; i < 4; i++)
            filter[layout[i]] = FRIT_INTS(groups * outputs, inputs, taps, 3).at[i];
        frit_convolution_attrs attrs = {.window_strides = FRIT_INTS(roll(&d, 1, 2), 1),
                                        .padding = FRIT_INTS(1, roll(&d, 0, 3), roll(&d, -1, 1), 1),
                                        .lhs_dilation = FRIT_INTS(1, roll(&d, 1, 2)),
                                        .rhs_dilation = FRIT_INTS(roll(&d, 1, 2), 1),
                                        .window_reversal = FRIT_INTS(roll(&d, 0, 1), 0),
                                        .input_feature_dimension = 3,
                                        .input_spatial_dimensions = FRIT_INTS(1, 2),
                                        .kernel_input_feature_dimension = layout[1],
                                        .kernel_output_feature_dimension = layout[0],
                                        .kernel_spatial_dimensions = {layout + 2, 2},
                                        .output_feature_dimension = 3,
                                        .output_spatial_dimensions = FRIT_INTS(1, 2),
                                        .feature_group_count = groups,
                                        .batch_group_count = 1};
        frit_builder b = frit_builder_begin(frit_arena_child(arena));
        check(&b,
              narrow_product(&b, FRIT_OP_CONVOLUTION, &attrs, types[label % FRIT_COUNT(types)],
                             FRIT_INTS(2, 7, 6, groups * inputs), (frit_ints){filter, 4}),
              label);
        frit_arena_end(b.arena);
    }
}

/* Kernels for signed bytes, given unsigned ones, stand in for a faulty processor. */
TEST(the_check_at_first_use_passes_only_right_kernels) {
    EACH_ISA(isa) {
        frit_library_options library = {isa, .threads = 1};
        bool has_arms = isa == FRIT_ISA_NEON && frit_has_feature(frit_this_machine(), FRIT_FEATURE_NEON_DOT);
        CHECK(!has_arms || frit_has_narrow_kernels(&library, FRIT_I8, FRIT_I8));
        if (!frit_has_narrow_kernels(&library, FRIT_I8, FRIT_I8))
            continue;
        frit_product dot = {.dtypes = {FRIT_I8, FRIT_I8, FRIT_I32}};
        dot.axes[FRIT_ROLE_K] = (frit_product_axes){1, {{FRIT_WORD_BYTES, {1, 1, 0}}}};
        const frit_dense_kernels *kernels = frit_prepare_operands(&library, &dot).kernels;
        CHECK(frit_gives_right_sums(kernels, FRIT_I8, FRIT_I8));
        CHECK(!frit_gives_right_sums(kernels, FRIT_U8, FRIT_I8));
    }
}
