/* Sweeps each real math function against long double. With SWEEP_BATCHES=N in the environment the sweep is N times as
 * long. If N is above 1, it runs on the best ISA alone, and prints the worst error of each function. */
#include "trial.h"

#include "ops/scalar.h"

#include <math.h>
#include <stdio.h>

enum { BATCH = 16384 };
static const double MAX_ULPS = 2;

typedef struct sweep {
    const char *name;
    frit_op op;
    long double (*unary)(long double x);
    long double (*binary)(long double x, long double y);
    double exponent; /* If not 0, the second operand is this constant. */
} sweep;

static long double logistic(long double x) {
    return x < 0 ? expl(x) / (1 + expl(x)) : 1 / (1 + expl(-x));
}

static long double rsqrt(long double x) {
    return 1 / sqrtl(x);
}

static const sweep sweeps[] = {
    {"exp", FRIT_OP_EXP, .unary = expl},
    {"expm1", FRIT_OP_EXPM1, .unary = expm1l},
    {"log", FRIT_OP_LOG, .unary = logl},
    {"log1p", FRIT_OP_LOG1P, .unary = log1pl},
    {"logistic", FRIT_OP_LOGISTIC, .unary = logistic},
    {"sin", FRIT_OP_SIN, .unary = sinl},
    {"cos", FRIT_OP_COS, .unary = cosl},
    {"tan", FRIT_OP_TAN, .unary = tanl},
    {"tanh", FRIT_OP_TANH, .unary = tanhl},
    {"erf", FRIT_OP_ERF, .unary = erfl},
    {"sqrt", FRIT_OP_SQRT, .unary = sqrtl},
    {"rsqrt", FRIT_OP_RSQRT, .unary = rsqrt},
    {"cbrt", FRIT_OP_CBRT, .unary = cbrtl},
    {"atan2", FRIT_OP_ATAN2, .binary = atan2l},
    {"pow", FRIT_OP_POWER, .binary = powl},
    {"pow(x, -2)", FRIT_OP_POWER, .binary = powl, .exponent = -2},
    {"pow(x, -1.5)", FRIT_OP_POWER, .binary = powl, .exponent = -1.5},
    {"pow(x, 1.5)", FRIT_OP_POWER, .binary = powl, .exponent = 1.5},
    {"pow(x, 3)", FRIT_OP_POWER, .binary = powl, .exponent = 3},
    {"pow(x, -7.5)", FRIT_OP_POWER, .binary = powl, .exponent = -7.5},
};

static double rounded(frit_dtype dtype, long double x) {
    return dtype == FRIT_F32 ? (float)x : (double)x;
}

/* Of all floats of the type, the one that loses the most bits when it is reduced as an angle. */
static double nearest_to_a_quarter_turn(frit_dtype dtype) {
    return dtype == FRIT_F32 ? ldexp(16367173, 72) : ldexp(6381956970095103, 797);
}

/* A mix of any bits, moderate numbers, and neighbours of where reductions cancel or change their step. */
static double sample(frit_dtype dtype, uint64_t *state) {
    double sign = random_bits(state) % 2 ? 1 : -1, fraction = random_fraction(state);
    long double nudge = 1 + ldexp(random_fraction(state) - 0.5, -(int)(random_bits(state) % 56));
    switch (random_bits(state) % 8) {
    case 0:
    case 1: return frit_decode_float(dtype, random_bits(state) >> (64 - frit_dtypes[dtype].bits));
    case 2: return rounded(dtype, sign * exp2(fraction * 64 - 32));
    case 3: return rounded(dtype, sign * floor(exp2(fraction * 34)) * (acosl(-1) / 4) * nudge);
    case 4: return rounded(dtype, sign * floor(fraction * 2.4 * frit_dtypes[dtype].bias) * (logl(2) / 2) * nudge);
    case 5: return rounded(dtype, sign * floor(fraction * 9) / 4 * nudge);
    default: return rounded(dtype, sign * exp2(fraction * 9 - 4));
    }
}

/* Half the time, one that makes the result neither overflow nor vanish. */
static double second_sample(frit_op op, frit_dtype dtype, double x, uint64_t *state) {
    if (random_bits(state) % 2)
        return sample(dtype, state);
    double spread = 2 * random_fraction(state) - 1;
    if (op == FRIT_OP_ATAN2)
        return rounded(dtype, 4 * spread * x);
    double y = 1.1 * spread * frit_dtypes[dtype].bias / log2(fabs(x));
    return rounded(dtype, x < 0 ? round(y) : y);
}

typedef struct batch {
    double x[BATCH], y[BATCH];
    long double exact[BATCH];
    uint64_t stored[2][BATCH];
} batch;

static void fill_batch(batch *points, const sweep *function, frit_dtype dtype, uint64_t *state) {
    int bytes = frit_dtypes[dtype].bytes;
    for (int i = 0; i < BATCH; i++) {
        double x = i == 0 ? nearest_to_a_quarter_turn(dtype) : sample(dtype, state), y = function->exponent;
        if (function->binary && y == 0)
            y = second_sample(function->op, dtype, x, state);
        /* C leaves pow(1, y) and pow(x, 0) open for a signalling NaN. */
        points->x[i] = x = isnan(x) ? NAN : x;
        points->y[i] = y = isnan(y) ? NAN : y;
        points->exact[i] = function->binary ? function->binary(x, y) : function->unary(x);
        frit_store_number(dtype, (char *)points->stored[0] + i * bytes, x);
        frit_store_number(dtype, (char *)points->stored[1] + i * bytes, y);
    }
}

static double worst_error(frit_arena *arena, const batch *points, const sweep *function, frit_dtype dtype,
                          trial_mode mode, const char *results) {
    double worst = 0;
    for (int i = 0; i < BATCH; i++) {
        double actual = frit_load_number(dtype, results + i * frit_dtypes[dtype].bytes);
        long double exact = points->exact[i];
        if (mode.flushes && (may_be_flushed(dtype, points->x[i]) || may_be_flushed(dtype, points->y[i])))
            continue;
        if ((mode.flushes || !mode.strict) && actual == 0 && may_be_flushed(dtype, exact * (1 - ulp_at(dtype, 2))))
            continue;
        double error = ulp_error(dtype, actual, exact);
        if (!(error <= MAX_ULPS))
            FAIL("%s %s (%s) of %a, %a is %a, which is %g ulp from %La", frit_dtypes[dtype].name, function->name,
                 trial_mode_name(arena, mode), points->x[i], points->y[i], actual, error, exact);
        worst = fmax(worst, error);
    }
    return worst;
}

static double run_sweep(frit_arena *arena, const sweep *function, frit_dtype dtype, int batches) {
    uint64_t exponent, state = function->op;
    frit_store_number(dtype, &exponent, function->exponent);
    single_op single = {function->op, dtype, .constants = {NULL, function->exponent != 0 ? &exponent : NULL}};
    trial_mode modes[MAX_MODES];
    const trial *trials[MAX_MODES];
    int count = trial_modes(modes), first = batches > 1 ? count - 2 : 0;
    for (int i = first; i < count; i++)
        trials[i] = trial_compile(arena, single_op_function(arena, single, BATCH), modes[i]);

    batch *points = FRIT_NEW(arena, batch);
    double worst = 0;
    for (int done = 0; done < batches; done++) {
        fill_batch(points, function, dtype, &state);
        for (int i = first; i < count; i++) {
            const void *results = trial_run(trials[i], (const void *[]){points->stored[0], points->stored[1]});
            worst = fmax(worst, worst_error(arena, points, function, dtype, modes[i], results));
        }
    }
    return worst;
}

TEST(within_two_ulp) {
    need_wide_long_double();
    int batches = sweep_batches();
    for (const sweep *function = sweeps; function < sweeps + FRIT_COUNT(sweeps); function++) {
        double f32 = run_sweep(arena, function, FRIT_F32, batches), f64 = run_sweep(arena, function, FRIT_F64, batches);
        if (batches > 1)
            printf("| `%s` | %.2f | %.2f |\n", function->name, ceil(f32 * 100) / 100, ceil(f64 * 100) / 100);
    }
}
