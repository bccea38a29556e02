#include "library/routines.h"
#include "ops/scalar.h"

#include <complex.h>
#include <math.h>

enum { ERROR_UNITS = 12 }; /* The error grows with the root of the length's logarithm, and doubles for a chirp. */

/* `shape` is the signal's, and the transform is over its last dimensions. */
static const frit_node *build_fft(frit_arena *arena, frit_fft_type kind, frit_dtype dtype, frit_ints shape, int count) {
    frit_builder b = frit_builder_begin(arena);
    frit_dims sizes = frit_dims_of(shape);
    if (kind == FRIT_IRFFT)
        sizes.at[shape.count - 1] = sizes.at[shape.count - 1] / 2 + 1;
    const frit_node *x =
        frit_build_parameter(&b, (frit_type){kind == FRIT_RFFT ? frit_real_dtype(dtype) : dtype, FRIT_VIEW(sizes)});
    frit_fft_attrs attrs = {kind, {shape.at + shape.count - count, count}};
    return frit_build(&b, (frit_node){.op = FRIT_OP_FFT, FRIT_OPERANDS(x), .attrs.fft = &attrs});
}

static void check_all_kinds(frit_arena *parent, frit_ints shape, int count) {
    for (frit_dtype dtype = FRIT_C64; dtype <= FRIT_C128; dtype++) {
        for (frit_fft_type kind = FRIT_FFT; kind <= FRIT_IRFFT; kind++) {
            frit_arena *arena = frit_arena_child(parent);
            const frit_node *node = build_fft(arena, kind, dtype, shape, count);
            void *operand = random_numbers(arena, node->operands[0]->type);
            const void *expected = evaluate(arena, node, &operand)[0];
            EACH_ISA(isa)
            check_close(arena, node->type, run_routine(arena, isa, frit_prepare_fft, node, &operand)[0], expected,
                        ERROR_UNITS);
            frit_arena_end(arena);
        }
    }
}

TEST(every_short_length) {
    for (int n = 1; n <= 70; n++) {
        check_all_kinds(arena, FRIT_INTS(n), 1);
        check_all_kinds(arena, FRIT_INTS(n < 20 ? 19 : 3, n), 1);
    }
}

TEST(folded_and_prime_lengths) {
    const int64_t lengths[] = {128, 134, 243, 256, 257, 366, 420, 1000};
    for (size_t i = 0; i < FRIT_COUNT(lengths); i++)
        check_all_kinds(arena, FRIT_INTS(lengths[i]), 1);
    check_all_kinds(arena, FRIT_INTS(17, 134), 1);
}

TEST(several_dimensions) {
    check_all_kinds(arena, FRIT_INTS(3, 12, 35), 2);
    check_all_kinds(arena, FRIT_INTS(2, 5, 6, 18), 3);
    check_all_kinds(arena, FRIT_INTS(20, 1, 1, 2), 3);
    check_all_kinds(arena, FRIT_INTS(131, 3), 2);
}

/* Too long for the evaluator: some terms are summed directly, and the inverse must bring the signal back. */
static void check_long_rows(frit_arena *arena, frit_dtype dtype, bool real, int64_t rows, int64_t n) {
    const frit_node *forward = build_fft(arena, real ? FRIT_RFFT : FRIT_FFT, dtype, FRIT_INTS(rows, n), 1);
    const frit_node *inverse = build_fft(arena, real ? FRIT_IRFFT : FRIT_IFFT, dtype, FRIT_INTS(rows, n), 1);
    frit_dtype part = frit_real_dtype(dtype);
    int64_t bytes = frit_dtypes[part].bytes;
    char *signal = random_numbers(arena, inverse->type);
    char *spectrum = run_routine(arena, frit_best_isa(), frit_prepare_fft, forward, (void *[]){signal})[0];
    for (int64_t k = 1; k < n / 2; k += n / 5) {
        double complex sum = 0, lost = 0; /* Kahan's sum. */
        for (int64_t j = 0; j < n; j++) {
            const char *x = signal + j * bytes * (real ? 1 : 2);
            double complex addend =
                lost + (frit_load_number(part, x) + (real ? 0 : frit_load_number(part, x + bytes)) * I) *
                           cexp(-2 * M_PI * I * ((double)(j * k % n) / (double)n));
            lost = addend - (sum + addend - sum);
            sum += addend;
        }
        const char *term = spectrum + 2 * k * bytes;
        double error = cabs(frit_load_number(part, term) + frit_load_number(part, term + bytes) * I - sum);
        CHECK(error < ERROR_UNITS * ldexp(sqrt((double)n), -frit_dtypes[part].mantissa_bits));
    }
    void *back = run_routine(arena, frit_best_isa(), frit_prepare_fft, inverse, (void *[]){spectrum})[0];
    check_close(arena, inverse->type, back, signal, 2 * ERROR_UNITS);
}

TEST(long_rows) {
    check_long_rows(arena, FRIT_C64, false, 1, 1 << 16);
    check_long_rows(arena, FRIT_C128, true, 1, 44100);
    check_long_rows(arena, FRIT_C128, false, 2, 10007);
    check_long_rows(arena, FRIT_C64, true, 5, 9001);
    check_long_rows(arena, FRIT_C64, true, 70, 2048);
}

TEST(a_nan_stays_in_its_row) {
    const frit_node *node = build_fft(arena, FRIT_RFFT, FRIT_C64, FRIT_INTS(20, 30), 1);
    float *signal = random_numbers(arena, node->operands[0]->type);
    signal[30] = NAN;
    const float *spectrum = run_routine(arena, frit_best_isa(), frit_prepare_fft, node, (void *[]){signal})[0];
    for (int i = 0; i < 20 * 16; i++)
        CHECK_EQ(isnan(spectrum[2 * i]) != 0, i / 16 == 1);
}
