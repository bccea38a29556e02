/* Runs a function of elementwise ops on arrays of one dimension, as one kernel. */
#ifndef FRIT_TESTS_KERNEL_ELEMENTS_TRIAL_H
#define FRIT_TESTS_KERNEL_ELEMENTS_TRIAL_H

#include "base/isa.h"
#include "ir/compose.h"
#include "kernel/kernel.h"
#include "support/test.h"

enum { MAX_OPERANDS = 3, MAX_TABLES = 1 };

typedef struct trial_mode {
    frit_isa isa;
    bool strict;
    bool for_gpu; /* The ops are expanded as for a GPU, which may or may not flush. */
    bool flushes; /* The floating-point mode that the kernel runs in. */
    bool alone;   /* Each element has all the lanes to itself. */
} trial_mode;

enum { MAX_MODES = 4 + 2 * FRIT_ISA_COUNT };

/* Strict and not: as for a GPU that flushes and for one that does not, and then on each ISA that this processor has.
 * Returns how many. */
int trial_modes(trial_mode modes[MAX_MODES]);
const char *trial_mode_name(frit_arena *arena, trial_mode mode);

/* One op on operands of one type, except that a select's first is a bool. */
typedef struct single_op {
    frit_op op;
    frit_dtype from;
    frit_dtype to; /* Only for a convert or a bitcast. */
    const void *attrs;
    const void *constants[MAX_OPERANDS]; /* An element that stands in for the parameter, or NULL. */
} single_op;

/* NULL if the op does not take the type. `count` is a multiple of FRIT_MAX_LANES. */
const frit_function *single_op_function(frit_arena *arena, single_op single, int count);

typedef struct trial trial;

const trial *trial_compile(frit_arena *arena, const frit_function *function, trial_mode mode);
/* The result lasts until the next run. */
const void *trial_run(const trial *compiled, const void *const *arguments);

/* How many times as long a sweep is to be: SWEEP_BATCHES in the environment, or else 1. */
int sweep_batches(void);

uint64_t random_bits(uint64_t *state);
/* From 0 up to 1. */
double random_fraction(uint64_t *state);

/* Skips the case on macOS, whose long double is a double and so cannot judge one. */
void need_wide_long_double(void);
/* The gap between the floats of this type around `value`. */
long double ulp_at(frit_dtype dtype, long double value);
/* Whether an f32 or f64 lane would hold it as a subnormal. */
bool may_be_flushed(frit_dtype dtype, long double value);
/* In ulps. Infinite if NaN or a zero's sign is wrong. Past the largest float, all values count as the next one up. */
double ulp_error(frit_dtype dtype, double actual, long double exact);

#endif
