#include "library/dense/narrow_check.h"

#include "base/table.h"
#include "library/dense/contraction.h"
#include "library/narrow.h"
#include "ops/scalar.h"

#include <stdalign.h>

enum { MOST_ROWS = 9, MOST_COLUMNS = 19, WORDS = 43, WORKSPACE_BYTES = 32 << 10 };

/* Both operands have their terms innermost. */
typedef struct sample {
    frit_dtype dtypes[2];
    uint32_t operands[2][MOST_COLUMNS * WORDS];
} sample;

/* Integers take any bits. Floats are small whole numbers, so that no sum is rounded. */
static void fill(frit_dtype dtype, char *elements, size_t bytes, uint64_t seed) {
    for (size_t at = 0; at < bytes; at += (size_t)frit_dtypes[dtype].bytes) {
        uint64_t bits = frit_hash_word(seed, at) >> 32;
        if (dtype == FRIT_BF16)
            frit_store_number(dtype, elements + at, (double)(bits % 31) - 15);
        else
            frit_store_bits(dtype, elements + at, bits);
    }
}

static double plain_sum(const sample *s, int64_t row, int64_t column) {
    const char *a = (const char *)&s->operands[FRIT_A][row * WORDS];
    const char *b = (const char *)&s->operands[FRIT_B][column * WORDS];
    double sum = 0;
    for (int at = 0; at < WORDS * FRIT_WORD_BYTES; at += frit_dtypes[s->dtypes[FRIT_A]].bytes)
        sum += frit_load_number(s->dtypes[FRIT_A], a + at) * frit_load_number(s->dtypes[FRIT_B], b + at);
    return sum;
}

static bool is_right_for(const frit_dense_kernels *kernels, const sample *s, int64_t rows, int64_t columns) {
    const int64_t word = FRIT_WORD_BYTES;
    frit_contraction_axis axes[] = {{FRIT_ROLE_M, rows, {WORDS * word, 0, columns * word}, NULL},
                                    {FRIT_ROLE_N, columns, {0, WORDS * word, word}, NULL},
                                    {FRIT_ROLE_K, WORDS, {word, word, 0}, NULL}};
    frit_contraction contraction = {kernels, axes, FRIT_COUNT(axes),
                                    .member_steps = {kernels->narrow_bytes, kernels->narrow_bytes}};
    frit_contraction_axis storage[FRIT_COUNT(axes) + FRIT_ROLE_COUNT];
    frit_contraction_plan plan = frit_plan_contraction(&contraction, storage);
    frit_schedule_contraction(&plan, &frit_reference_machine, 1, 0);
    FRIT_ASSERT(frit_contraction_workspace_bytes(&plan) <= WORKSPACE_BYTES);
    alignas(FRIT_ALIGNMENT) char workspace[WORKSPACE_BYTES];
    uint32_t sums[MOST_ROWS * MOST_COLUMNS] = {0};
    frit_contract(&plan, s->operands[FRIT_A], s->operands[FRIT_B], sums, workspace, NULL);
    for (int64_t i = 0; i < rows * columns; i++)
        if (frit_load_number(s->dtypes[FRIT_A] == FRIT_BF16 ? FRIT_F32 : FRIT_I32, &sums[i]) !=
            plain_sum(s, i / columns, i % columns))
            return false;
    return true;
}

bool frit_gives_right_sums(const frit_dense_kernels *kernels, frit_dtype a, frit_dtype b) {
    sample s = {.dtypes = {a, b}};
    for (int i = 0; i < 2; i++)
        fill(s.dtypes[i], (char *)s.operands[i], sizeof s.operands[i], (uint64_t)i);
    return is_right_for(kernels, &s, MOST_ROWS, MOST_COLUMNS) && is_right_for(kernels, &s, MOST_ROWS, 16) &&
           is_right_for(kernels, &s, 3, 2);
}
