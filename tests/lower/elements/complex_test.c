/* The complex functions, against the graph evaluator's long doubles. */
#include "trial.h"

#include "ir/eval/eval.h"
#include "ops/scalar.h"

#include <math.h>
#include <stdio.h>

enum { POINTS = 4096 };

/* What the ulps of an error are those of. */
typedef enum measure { EACH_PART, LARGER_PART, AT_LEAST_ONE } measure;

typedef struct complex_case {
    frit_op op;
    double max_ulps; /* In complex128. A complex64 is computed in it, and so is within 1. */
    measure measure;
    bool whole_range; /* Or else, the function is too ill-conditioned for more than moderate arguments. */
} complex_case;

static const complex_case cases[] = {
    {FRIT_OP_ABS, 2, EACH_PART, true},          {FRIT_OP_SIGN, 3, LARGER_PART, true},
    {FRIT_OP_DIVIDE, 4, LARGER_PART, true},     {FRIT_OP_SQRT, 3, EACH_PART, true},
    {FRIT_OP_RSQRT, 5, LARGER_PART, true},      {FRIT_OP_CBRT, 5, LARGER_PART, true},
    {FRIT_OP_EXP, 4, EACH_PART, true},          {FRIT_OP_EXPM1, 6, LARGER_PART, true},
    {FRIT_OP_LOG, 4, EACH_PART, true},          {FRIT_OP_LOG1P, 4, LARGER_PART, true},
    {FRIT_OP_SIN, 4, EACH_PART, true},          {FRIT_OP_COS, 4, EACH_PART, true},
    {FRIT_OP_TAN, 8, EACH_PART, true},          {FRIT_OP_TANH, 8, EACH_PART, true},
    {FRIT_OP_LOGISTIC, 16, LARGER_PART, false}, {FRIT_OP_POWER, 32, LARGER_PART, false},
    {FRIT_OP_ATAN2, 16, AT_LEAST_ONE, false},   {FRIT_OP_MULTIPLY, 2, LARGER_PART, false},
};

static void store_complex(frit_dtype dtype, void *elements, int index, double x, double y) {
    frit_dtype part = frit_real_dtype(dtype);
    char *element = (char *)elements + index * frit_dtypes[dtype].bytes;
    frit_store_number(part, element, x);
    frit_store_number(part, element + frit_dtypes[part].bytes, y);
}

static double load_part(frit_dtype dtype, const void *elements, int index, int which) {
    frit_dtype part = frit_real_dtype(dtype);
    const char *element = (const char *)elements + index * frit_dtypes[dtype].bytes;
    return which && part == dtype ? 0 : frit_load_number(part, element + which * frit_dtypes[part].bytes);
}

static double sample_part(frit_dtype part, bool whole_range, uint64_t *state) {
    int bias = frit_dtypes[part].bias, kind = whole_range ? (int)(random_bits(state) % 8) : 0;
    double unit = 2 * random_fraction(state) - 1;
    switch (kind) {
    case 1: return ldexp(unit, (int)(random_bits(state) % (2 * bias + 30)) - bias - 30);
    case 2: return ldexp(unit, bias + 1);
    case 3: return unit * bias;
    case 4: return ldexp(unit, -(int)(random_bits(state) % 60));
    case 5: return copysign(0, unit);
    default: return 2 * unit;
    }
}

/* None is 0. Some lie on the unit circle, where the logarithm cancels. */
static void *samples(frit_arena *arena, frit_dtype dtype, bool whole_range, uint64_t state) {
    void *elements = frit_arena_bytes(arena, (size_t)POINTS * frit_dtypes[dtype].bytes);
    for (int i = 0; i < POINTS; i++) {
        double x = sample_part(frit_real_dtype(dtype), whole_range, &state);
        double y = sample_part(frit_real_dtype(dtype), whole_range, &state);
        if (whole_range && (i % 8 == 0 || fmax(fabs(x), fabs(y)) < (double)ulp_at(frit_real_dtype(dtype), 0)))
            store_complex(dtype, elements, i, cos(x), sin(x));
        else
            store_complex(dtype, elements, i, x, y);
    }
    return elements;
}

static double complex_error(const complex_case *test, frit_dtype dtype, const void *actual, const void *expected,
                            int index) {
    frit_dtype part = frit_real_dtype(dtype);
    double larger = fmax(fabs(load_part(dtype, expected, index, 0)), fabs(load_part(dtype, expected, index, 1)));
    double worst = 0, unit = test->measure == AT_LEAST_ONE ? fmax(larger, 1) : larger;
    for (int which = 0; which < 2; which++) {
        double got = load_part(dtype, actual, index, which), wanted = load_part(dtype, expected, index, which);
        double error = (double)(fabs(got - wanted) / ulp_at(part, test->measure == EACH_PART ? wanted : unit));
        bool lost = test->measure != EACH_PART && isinf(larger) && !isinf(wanted) && !isnan(got);
        bool same = got == wanted || (isnan(got) && isnan(wanted)) || lost;
        worst = fmax(worst, same ? 0 : isnan(error) ? INFINITY : error);
    }
    return worst;
}

static double check_case(frit_arena *arena, const complex_case *test, frit_dtype dtype, trial_mode mode,
                         uint64_t seed) {
    const frit_function *function = single_op_function(arena, (single_op){.op = test->op, .from = dtype}, POINTS);
    /* Flushing would spoil the points at the lower end of the range. */
    bool whole_range = test->whole_range && !mode.flushes;
    const void *expected,
        *arguments[] = {samples(arena, dtype, whole_range, seed), samples(arena, dtype, whole_range, ~seed)};
    frit_evaluate(arena, function, arguments, &expected);
    const void *actual = trial_run(trial_compile(arena, function, mode), arguments);
    frit_dtype to = function->results[0]->type.dtype;
    double worst = 0, bound = dtype == FRIT_C64 && test->op != FRIT_OP_MULTIPLY ? 1 : test->max_ulps;
    for (int i = 0; i < POINTS; i++) {
        double error = complex_error(test, to, actual, expected, i);
        if (error > bound)
            FAIL("%s %s (%s) of (%a, %a), (%a, %a) is (%a, %a), which is %g ulp from (%a, %a)", frit_dtypes[dtype].name,
                 frit_ops[test->op].name, trial_mode_name(arena, mode), load_part(dtype, arguments[0], i, 0),
                 load_part(dtype, arguments[0], i, 1), load_part(dtype, arguments[1], i, 0),
                 load_part(dtype, arguments[1], i, 1), load_part(to, actual, i, 0), load_part(to, actual, i, 1), error,
                 load_part(to, expected, i, 0), load_part(to, expected, i, 1));
        worst = fmax(worst, error);
    }
    return worst;
}

/* With SWEEP_BATCHES above 1, the sweep is that many times as long and prints the worst error of each function. */
TEST(finite_arguments) {
    need_wide_long_double();
    trial_mode modes[MAX_MODES];
    int count = trial_modes(modes), batches = sweep_batches();
    for (const complex_case *test = cases; test < cases + FRIT_COUNT(cases); test++) {
        double worst[2] = {0, 0};
        for (int run = 0; run < 2 * count * batches; run++) {
            frit_arena *scratch = frit_arena_child(arena);
            double error = check_case(scratch, test, run % 2 ? FRIT_C128 : FRIT_C64, modes[run / 2 % count], run);
            worst[run % 2] = fmax(worst[run % 2], error);
            frit_arena_end(scratch);
        }
        if (batches > 1)
            printf("| `%s` | %.1f | %.1f |\n", frit_ops[test->op].name, worst[0], worst[1]);
    }
}

typedef struct known_value {
    frit_op op;
    double a[2], b[2], result[2];
} known_value;

static const known_value known_values[] = {
    {FRIT_OP_ABS, {NAN, -INFINITY}, .result = {INFINITY, 0}},
    {FRIT_OP_ABS, {3, -4}, .result = {5, 0}},
    {FRIT_OP_SIGN, {0, 0}, .result = {0, 0}},
    {FRIT_OP_SIGN, {NAN, 1}, .result = {NAN, NAN}},
    {FRIT_OP_MULTIPLY, {0.1, 0.7}, {0, 0}, {0, 0}},
    {FRIT_OP_DIVIDE, {0.1, 0.7}, {0.1, 0.7}, {1, 0}},
    {FRIT_OP_DIVIDE, {2, -1}, {0, 0}, {INFINITY, -INFINITY}},
    {FRIT_OP_DIVIDE, {0, 0}, {0, 0}, {NAN, NAN}},
    {FRIT_OP_DIVIDE, {2, 1}, {INFINITY, INFINITY}, {0, -0.0}},
    {FRIT_OP_DIVIDE, {INFINITY, NAN}, {1, 1}, {INFINITY, -INFINITY}},
    {FRIT_OP_SQRT, {-4, 0}, .result = {0, 2}},
    {FRIT_OP_SQRT, {-4, -0.0}, .result = {0, -2}},
    {FRIT_OP_SQRT, {-0.0, -0.0}, .result = {0, -0.0}},
    {FRIT_OP_SQRT, {NAN, -INFINITY}, .result = {INFINITY, -INFINITY}},
    {FRIT_OP_SQRT, {-INFINITY, 1}, .result = {0, INFINITY}},
    {FRIT_OP_RSQRT, {0, 0}, .result = {INFINITY, NAN}},
    {FRIT_OP_CBRT, {27, 0}, .result = {3, 0}},
    {FRIT_OP_EXP, {0, -0.0}, .result = {1, -0.0}},
    {FRIT_OP_EXP, {INFINITY, 0}, .result = {INFINITY, 0}},
    {FRIT_OP_EXP, {NAN, 0}, .result = {NAN, 0}},
    {FRIT_OP_EXP, {-INFINITY, 2}, .result = {-0.0, 0}},
    {FRIT_OP_EXPM1, {-INFINITY, 2}, .result = {-1, 0}},
    {FRIT_OP_LOG, {-1, -0.0}, .result = {0, -M_PI}},
    {FRIT_OP_LOG, {-0.0, 0}, .result = {-INFINITY, M_PI}},
    {FRIT_OP_LOG, {NAN, INFINITY}, .result = {INFINITY, NAN}},
    {FRIT_OP_LOG1P, {-1, 0}, .result = {-INFINITY, 0}},
    {FRIT_OP_LOG1P, {0x1p-100, 0x1p-90}, .result = {0x1p-100, 0x1p-90}},
    {FRIT_OP_LOGISTIC, {-1000, 0}, .result = {0, 0}},
    {FRIT_OP_SIN, {0, INFINITY}, .result = {0, INFINITY}},
    {FRIT_OP_COS, {0, INFINITY}, .result = {INFINITY, -0.0}},
    {FRIT_OP_TAN, {1, -INFINITY}, .result = {0, -1}},
    {FRIT_OP_TAN, {INFINITY, 0}, .result = {NAN, NAN}},
    {FRIT_OP_TANH, {INFINITY, INFINITY}, .result = {1, 0}},
    {FRIT_OP_POWER, {2, 0}, {10, 0}, {1024, 0}},
    {FRIT_OP_POWER, {0, 0}, {0, 0}, {1, 0}},
    {FRIT_OP_POWER, {0, 0}, {2, 0}, {0, 0}},
    {FRIT_OP_POWER, {NAN, 1}, {0, 0}, {1, 0}},
    {FRIT_OP_POWER, {1, 0}, {NAN, 0}, {1, 0}},
    {FRIT_OP_POWER, {INFINITY, 0}, {2, 0}, {INFINITY, 0}},
};

static void check_known_value(frit_arena *arena, const known_value *known, frit_dtype dtype, trial_mode mode) {
    double a[2 * FRIT_MAX_LANES] = {0}, b[2 * FRIT_MAX_LANES] = {0}, expected[2];
    store_complex(dtype, a, 0, known->a[0], known->a[1]);
    store_complex(dtype, b, 0, known->b[0], known->b[1]);
    store_complex(dtype, expected, 0, known->result[0], known->result[1]);
    const frit_function *function =
        single_op_function(arena, (single_op){.op = known->op, .from = dtype}, FRIT_MAX_LANES);
    const void *actual = trial_run(trial_compile(arena, function, mode), (const void *[]){a, b});
    for (int which = 0; which < 2; which++) {
        double got = load_part(function->results[0]->type.dtype, actual, 0, which);
        if (ulp_error(frit_real_dtype(dtype), got, load_part(dtype, expected, 0, which)) != 0)
            FAIL("part %d of %s %s (%s) of (%g, %g), (%g, %g) is %g, and should be %g", which, frit_dtypes[dtype].name,
                 frit_ops[known->op].name, trial_mode_name(arena, mode), known->a[0], known->a[1], known->b[0],
                 known->b[1], got, known->result[which]);
    }
}

TEST(zeros_infinities_and_branch_cuts) {
    trial_mode modes[MAX_MODES];
    for (int i = 0, count = trial_modes(modes); i < 2 * count; i++)
        for (size_t k = 0; k < FRIT_COUNT(known_values); k++)
            check_known_value(arena, &known_values[k], i % 2 ? FRIT_C128 : FRIT_C64, modes[i / 2]);
}
