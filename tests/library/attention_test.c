/* The routines of attention against the evaluator, on random operations. */
#include "ir/attention.h"
#include "library/routines.h"
#include "ops/scalar.h"

#include <math.h>
#include <stdlib.h>

#define ROLE(name) FRIT_ATTENTION_##name

enum { K = FRIT_AXIS_KEY, D = FRIT_AXIS_DEPTH, W = FRIT_AXIS_WIDTH, HEAD = FRIT_AXIS_OUTER, ROW, GROUP };
enum { QUICK_COUNT = 40, MOST_ARRAYS = FRIT_ATTENTION_ROLES };

typedef struct draft {
    frit_builder b;
    int64_t sizes[FRIT_ATTENTION_AXES];
    const frit_node *operands[MOST_ARRAYS];
    void *values[MOST_ARRAYS];
    int64_t roles[MOST_ARRAYS], ranks[MOST_ARRAYS], dtypes[MOST_ARRAYS], axes[5 * MOST_ARRAYS];
    int operand_count, result_count, axis_count;
    frit_attention_attrs attrs;
} draft;

static int64_t below(int64_t count) {
    return (int64_t)(next_random() >> 1) % count;
}

static int64_t among(frit_ints choices) {
    return choices.at[below(choices.count)];
}

#define AMONG(...) among(FRIT_INTS(__VA_ARGS__))

/* The last two axes are sometimes exchanged. */
static frit_dims list_array(draft *d, frit_attention_role role, frit_ints axes, bool may_exchange) {
    frit_dims shape = {0};
    bool exchanges = may_exchange && axes.count > 1 && !below(5);
    d->roles[d->operand_count + d->result_count] = role;
    d->ranks[d->operand_count + d->result_count] = axes.count;
    for (int i = 0; i < axes.count; i++) {
        int64_t axis = axes.at[exchanges && i >= axes.count - 2 ? 2 * axes.count - 3 - i : i];
        d->axes[d->axis_count++] = axis;
        frit_dims_push(&shape, axis == FRIT_AXIS_PICKED ? 2 : axis < 0 ? d->sizes[K] + 20 : d->sizes[axis]);
    }
    return shape;
}

/* The elements are random if they are floats, and otherwise 0. */
static void *add_operand(draft *d, frit_attention_role role, frit_dtype dtype, frit_ints axes, bool may_exchange) {
    frit_dims shape = list_array(d, role, axes, may_exchange);
    frit_type type = {dtype, FRIT_VIEW(shape)};
    d->operands[d->operand_count] = frit_build_parameter(&d->b, type);
    return d->values[d->operand_count++] = frit_dtype_is(dtype, FRIT_KIND_FLOAT)
                                               ? random_numbers(d->b.arena, type)
                                               : frit_arena_array(d->b.arena, (size_t)frit_type_bytes(type), 1);
}

static void add_scalar(draft *d, frit_attention_role role, frit_dtype dtype, double value) {
    frit_store_number(dtype, add_operand(d, role, dtype, FRIT_NO_INTS, false), value);
}

static void add_result(draft *d, frit_attention_role role, frit_dtype dtype, frit_ints axes, bool may_exchange) {
    list_array(d, role, axes, may_exchange);
    d->dtypes[d->result_count++] = dtype;
}

/* A band of keys around the diagonal, which leaves blocks that are empty, full and mixed. */
static bool is_in_band(const draft *d, int64_t place, int64_t reach) {
    return llabs(place % d->sizes[K] - place / d->sizes[K] * d->sizes[K] / d->sizes[ROW]) < reach;
}

static void add_masks(draft *d, frit_dtype dtype) {
    int64_t rows = d->sizes[ROW], keys = d->sizes[K], reach = below(keys) + 1, shift = below(keys) - keys / 4;
    if (!below(8)) {
        add_operand(d, ROLE(BIAS), dtype, FRIT_INTS(HEAD, FRIT_AXIS_SHIFTED_KEY), true);
        int64_t *shifts = add_operand(d, ROLE(SHIFT), FRIT_I64, FRIT_INTS(ROW), false);
        for (int64_t i = 0; i < rows; i++)
            shifts[i] = below(30) - 5;
    } else if (!below(3)) {
        double low = (double)AMONG(-1, -300, -1000000000000) / (below(4) ? 1 : 0.0);
        char *bias = add_operand(d, ROLE(BIAS), dtype, FRIT_INTS(ROW, K), false);
        for (int64_t i = 0; i < rows * keys; i++)
            if (!is_in_band(d, i, reach))
                frit_store_number(dtype, bias + i * frit_dtypes[dtype].bytes, low);
    }
    if (!below(3)) {
        bool *mask = add_operand(d, ROLE(MASK), FRIT_BOOL, FRIT_INTS(ROW, K), true), has_holes = below(2);
        for (int64_t i = 0; i < rows * keys; i++)
            mask[i] = is_in_band(d, i, reach + 3) && !(has_holes && !below(9));
    }
    for (frit_attention_role role = ROLE(FIRST); role <= ROLE(END); role++) {
        if (below(2))
            continue;
        int64_t *bounds = add_operand(d, role, FRIT_I64, FRIT_INTS(HEAD, ROW), false);
        for (int64_t i = 0; i < d->sizes[HEAD] * rows; i++)
            bounds[i] = i % rows + i / rows * 3 + shift + (role == ROLE(END) ? reach : 0);
    }
    if (!below(6)) {
        bool *kept = add_operand(d, ROLE(KEPT), FRIT_BOOL, FRIT_INTS(GROUP, ROW, K), true);
        for (int64_t i = 0; i < d->sizes[GROUP] * rows * keys; i++)
            kept[i] = below(5);
    }
}

static void roll_sizes(int64_t *sizes) {
    do {
        sizes[HEAD] = AMONG(1, 1, 2, 3);
        sizes[GROUP] = AMONG(1, 1, 2, 3);
        sizes[ROW] = AMONG(1, 1, 2, 5, 17, 33, 64, 70, 131, 270);
        sizes[K] = AMONG(1, 17, 64, 65, 130, 200, 600, 1100, 1600);
        sizes[D] = AMONG(1, 3, 8, 16, 32, 33, 80);
        sizes[W] = AMONG(1, 3, 8, 16, 32, 33, 80);
    } while (sizes[HEAD] * sizes[GROUP] * sizes[ROW] * sizes[K] * (sizes[D] + sizes[W] + 16) > 1000000);
}

static draft roll_operands(frit_arena *arena, frit_dtype dtype) {
    draft d = {.b = frit_builder_begin(arena)};
    roll_sizes(d.sizes);
    bool picks = !below(4);
    add_operand(&d, ROLE(QUERIES), dtype, FRIT_INTS(ROW, HEAD, GROUP, D), true);
    add_operand(&d, ROLE(KEYS), dtype, picks ? FRIT_INTS(K, FRIT_AXIS_PICKED, HEAD, D) : FRIT_INTS(HEAD, K, D), true);
    add_operand(&d, ROLE(VALUES), below(5) ? dtype : FRIT_F32, FRIT_INTS(HEAD, K, W), true);
    if (picks)
        add_scalar(&d, ROLE(PICK), FRIT_I64, (double)AMONG(-5, 0, 1, 7));
    add_scalar(&d, ROLE(SCALE), FRIT_F32, below(4) ? 0.4 : -1.5);
    add_scalar(&d, ROLE(FILL), FRIT_F32, (double)AMONG(-2, -150, -1000000000000) / (below(4) ? 1 : 0.0));
    if (!below(5))
        add_scalar(&d, ROLE(CAP), FRIT_F32, 3);
    add_masks(&d, below(2) ? dtype : FRIT_F32);
    d.attrs =
        (frit_attention_attrs){.masking = below(FRIT_MASKING_COUNT), .bias_dtype = FRIT_F32, .weight_dtype = dtype};
    return d;
}

static const frit_node *build(draft *d, frit_op op) {
    frit_attention_attrs attrs = d->attrs;
    attrs.roles = (frit_ints){d->roles, d->operand_count + d->result_count};
    attrs.ranks = (frit_ints){d->ranks, attrs.roles.count};
    attrs.axes = (frit_ints){d->axes, d->axis_count};
    attrs.result_dtypes = (frit_ints){d->dtypes, d->result_count};
    return frit_build(
        &d->b, (frit_node){op, .operands = d->operands, .operand_count = d->operand_count, .attrs.attention = &attrs});
}

static void compare(const char *what, frit_type type, const char *actual, const char *expected, double tolerance) {
    int bytes = frit_dtypes[type.dtype].bytes;
    for (int64_t at = 0; at < frit_type_bytes(type); at += bytes) {
        double x = frit_load_number(type.dtype, actual + at), y = frit_load_number(type.dtype, expected + at);
        if (x != y && !(fabs(x - y) <= tolerance * (1 + fabs(y))) && !(isnan(x) && isnan(y)))
            FAIL("in %s, element %lld is %.9g, and should be %.9g", what, (long long)(at / bytes), x, y);
    }
}

static const void **check(frit_arena *arena, draft *d, frit_op op, double tolerance) {
    const frit_node *node = build(d, op);
    const void **expected = evaluate(arena, node, d->values);
    EACH_ISA(isa) {
        void **actual = run_routine(arena, isa, frit_prepare_attention, node, d->values);
        for (int i = 0; i < node->result_count; i++)
            compare(frit_format(arena, "result %d of %s, with the roles %s, on %s", i, frit_ops[op].name,
                                frit_ints_name(arena, node->attrs.attention->roles), frit_isa_name(isa)),
                    node->result_types[i], actual[i], expected[i], tolerance);
    }
    return expected;
}

static void check_random_operation(void *arena) {
    frit_dtype dtype = (frit_dtype)AMONG(FRIT_F32, FRIT_F32, FRIT_BF16, FRIT_BF16, FRIT_F16);
    double tolerance = dtype == FRIT_F32 ? 2e-4 : dtype == FRIT_F16 ? 2e-3 : 5e-2;
    draft operands = roll_operands(arena, dtype), d = operands;
    bool has_gradient = below(2);
    add_result(&d, ROLE(OUTPUT), dtype, FRIT_INTS(ROW, HEAD, GROUP, W), true);
    for (frit_attention_role role = ROLE(MAXIMUM); has_gradient && role <= ROLE(SUM); role++)
        add_result(&d, role, FRIT_F32, FRIT_INTS(HEAD, GROUP, ROW), false);
    const void **forward = check(arena, &d, FRIT_OP_ATTENTION, tolerance);
    if (!has_gradient)
        return;

    operands.b = d.b;
    d = operands;
    add_operand(&d, ROLE(COTANGENT), dtype, below(4) ? FRIT_INTS(ROW, HEAD, GROUP, W) : FRIT_INTS(HEAD), true);
    add_operand(&d, ROLE(DELTA), FRIT_F32, FRIT_INTS(ROW, HEAD, GROUP), false);
    for (frit_attention_role role = ROLE(MAXIMUM); role <= ROLE(SUM); role++) {
        add_operand(&d, role, FRIT_F32, FRIT_INTS(HEAD, GROUP, ROW), false);
        d.values[d.operand_count - 1] = (void *)forward[1 + role - ROLE(MAXIMUM)];
    }
    int64_t wanted = below(2) ? 7 : below(15) + 1;
    if (wanted & 1)
        add_result(&d, ROLE(QUERY_GRADIENT), dtype, FRIT_INTS(ROW, HEAD, GROUP, D), true);
    if (wanted & 2)
        add_result(&d, ROLE(KEY_GRADIENT), dtype, FRIT_INTS(K, HEAD, D), true);
    if (wanted & 4)
        add_result(&d, ROLE(VALUE_GRADIENT), below(2) ? dtype : FRIT_F32, FRIT_INTS(HEAD, K, W), true);
    if (wanted & 8)
        add_result(&d, ROLE(BIAS_GRADIENT), FRIT_F32, FRIT_INTS(HEAD, GROUP, ROW, K), false);
    check(arena, &d, FRIT_OP_ATTENTION_GRADIENT, tolerance);
}

TEST(random_operations_agree_with_the_evaluator) {
    frit_arena *scratch = frit_arena_child(arena);
    for (long i = 0; i < test_samples(QUICK_COUNT); i++) {
        frit_require(frit_status_wrap(frit_catch(check_random_operation, scratch), "operation %ld", i));
        frit_arena_end(scratch);
    }
}

static void build_forward(void *context) {
    build(context, FRIT_OP_ATTENTION);
}

TEST(a_malformed_operation_is_refused) {
    draft good = roll_operands(arena, FRIT_F32);
    add_result(&good, ROLE(OUTPUT), FRIT_F32, FRIT_INTS(ROW, HEAD, GROUP, W), false);
    draft d = good;
    d.roles[1] = d.roles[0];
    CHECK_ERROR(frit_catch(build_forward, &d), "given twice");
    d = good;
    d.axes[0] = FRIT_ATTENTION_AXES;
    CHECK_ERROR(frit_catch(build_forward, &d), "unknown axis");
    d = good;
    d.ranks[0] = 1000;
    CHECK_ERROR(frit_catch(build_forward, &d), "out of range");
    d = good;
    d.dtypes[0] = FRIT_I32;
    CHECK_ERROR(frit_catch(build_forward, &d), "wrong element type");
    d = good;
    d.axes[d.axis_count - 1] = D;
    CHECK_ERROR(frit_catch(build_forward, &d), "wrong axes");
}
