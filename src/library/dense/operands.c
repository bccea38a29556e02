#include "library/dense/operands.h"

#include "base/log.h"
#include "library/dense/narrow_check.h"
#include "library/narrow.h"

typedef struct narrow_choice {
    frit_isa isa;
    frit_feature feature;
    frit_dtype a, b;
    const frit_dense_kernels *kernels;
} narrow_choice;

static const narrow_choice choices[] = {
#ifdef __x86_64__
    {FRIT_ISA_AVX512, FRIT_FEATURE_AVX512_BF16, FRIT_BF16, FRIT_BF16, &frit_avx512_bf16_kernels},
    {FRIT_ISA_AVX512, FRIT_FEATURE_AVX512_VNNI, FRIT_I8, FRIT_I8, &frit_avx512_i8_i8_kernels},
    {FRIT_ISA_AVX512, FRIT_FEATURE_AVX512_VNNI, FRIT_I8, FRIT_U8, &frit_avx512_i8_u8_kernels},
    {FRIT_ISA_AVX512, FRIT_FEATURE_AVX512_VNNI, FRIT_U8, FRIT_I8, &frit_avx512_u8_i8_kernels},
    {FRIT_ISA_AVX512, FRIT_FEATURE_AVX512_VNNI, FRIT_U8, FRIT_U8, &frit_avx512_u8_u8_kernels},
    {FRIT_ISA_AVX512, FRIT_FEATURE_AVX512BW, FRIT_I16, FRIT_I16, &frit_avx512_i16_kernels},
    {FRIT_ISA_AVX2, FRIT_FEATURE_AVX2, FRIT_I16, FRIT_I16, &frit_avx2_i16_kernels},
    {FRIT_ISA_AVX2, FRIT_FEATURE_AVX_VNNI, FRIT_I8, FRIT_I8, &frit_avx2_i8_i8_kernels},
    {FRIT_ISA_AVX2, FRIT_FEATURE_AVX_VNNI, FRIT_I8, FRIT_U8, &frit_avx2_i8_u8_kernels},
    {FRIT_ISA_AVX2, FRIT_FEATURE_AVX_VNNI, FRIT_U8, FRIT_I8, &frit_avx2_u8_i8_kernels},
#elif defined(__aarch64__)
    {FRIT_ISA_NEON, FRIT_FEATURE_NEON_BF16, FRIT_BF16, FRIT_BF16, &frit_neon_bf16_kernels},
    {FRIT_ISA_NEON, FRIT_FEATURE_NEON_DOT, FRIT_I8, FRIT_I8, &frit_neon_i8_i8_kernels},
    {FRIT_ISA_NEON, FRIT_FEATURE_NEON_I8MM, FRIT_I8, FRIT_U8, &frit_neon_i8_u8_kernels},
    {FRIT_ISA_NEON, FRIT_FEATURE_NEON_I8MM, FRIT_U8, FRIT_I8, &frit_neon_u8_i8_kernels},
    {FRIT_ISA_NEON, FRIT_FEATURE_NEON_DOT, FRIT_U8, FRIT_U8, &frit_neon_u8_u8_kernels},
#else
    {.isa = FRIT_ISA_COUNT}, /* C has no empty arrays. */
#endif
};

/* Threads that arrive together each run the check, and the first verdict stands. */
static bool has_passed_check(const narrow_choice *choice) {
    enum { UNTRIED, PASSED, FAILED };
    static atomic_int verdicts[FRIT_COUNT(choices)];
    atomic_int *verdict = &verdicts[choice - choices];
    if (*verdict == UNTRIED) {
        bool is_right = frit_gives_right_sums(choice->kernels, choice->a, choice->b) &&
                        frit_gives_right_sums(choice->kernels->exchanged, choice->b, choice->a);
        if (atomic_compare_exchange_strong(verdict, &(int){UNTRIED}, is_right ? PASSED : FAILED) && !is_right)
            frit_log(FRIT_LOG_WARNING, FRIT_LOG_WARNING,
                     "the %s instructions failed Frit's self-check for %s by %s, and are not used; please report it",
                     frit_feature_name(choice->feature), frit_dtypes[choice->a].name, frit_dtypes[choice->b].name);
    }
    return *verdict == PASSED;
}

static const frit_dense_kernels *narrow_kernels_for(const frit_library_options *options, frit_dtype a, frit_dtype b) {
    const frit_machine *machine = frit_library_machine(options);
    /* The bf16 instructions always flush subnormals. x86's has been timed against f32 only on cores without AMX. */
    if (a == FRIT_BF16 && (options->strict || frit_has_feature(machine, FRIT_FEATURE_AMX_BF16)))
        return NULL;
    for (const narrow_choice *choice = choices; choice < choices + FRIT_COUNT(choices); choice++)
        if (choice->isa == options->isa && choice->a == a && choice->b == b &&
            frit_has_feature(machine, choice->feature) && (choice->isa != FRIT_ISA_NEON || has_passed_check(choice)))
            return choice->kernels;
    return NULL;
}

bool frit_has_narrow_kernels(const frit_library_options *options, frit_dtype a, frit_dtype b) {
    return narrow_kernels_for(options, a, b) != NULL;
}

static bool has_innermost_axis(const frit_product *product, frit_role role, int array) {
    for (int i = 0; i < product->axes[role].count; i++)
        if (product->axes[role].at[i].stride[array] == 1)
            return true;
    return false;
}

/* The axis of K whose terms are to make words, or -1. One that is innermost in both operands is best. */
static int find_word_axis(const frit_product *product) {
    int members = FRIT_WORD_BYTES / frit_dtypes[product->dtypes[FRIT_A]].bytes, found = -1;
    for (int i = 0; i < product->axes[FRIT_ROLE_K].count; i++) {
        const frit_product_axis *axis = &product->axes[FRIT_ROLE_K].at[i];
        bool in_a = axis->stride[FRIT_A] == 1, in_b = axis->stride[FRIT_B] == 1;
        if (axis->size % members)
            continue;
        if (in_a && in_b)
            return i;
        if ((in_a && has_innermost_axis(product, FRIT_ROLE_N, FRIT_B)) ||
            (in_b && !product->window_count && has_innermost_axis(product, FRIT_ROLE_M, FRIT_A)))
            found = i;
    }
    return found;
}

bool frit_takes_narrow_product(const frit_library_options *options, const frit_product *product) {
    const frit_dtype *dtypes = product->dtypes;
    return frit_has_narrow_kernels(options, dtypes[FRIT_A], dtypes[FRIT_B]) &&
           dtypes[FRIT_C] == (dtypes[FRIT_A] == FRIT_BF16 ? FRIT_F32 : FRIT_I32) && find_word_axis(product) >= 0;
}

static void scale_strides(int64_t *strides, const frit_dtype *dtypes) {
    for (int array = 0; array < FRIT_ARRAYS; array++)
        strides[array] *= frit_dtypes[dtypes[array]].bytes;
}

frit_dense_operands frit_prepare_operands(const frit_library_options *options, frit_product *product) {
    const frit_dtype *dtypes = product->dtypes;
    bool is_narrow = frit_dtypes[dtypes[FRIT_A]].bytes < FRIT_WORD_BYTES;
    FRIT_ASSERT(!is_narrow || frit_takes_narrow_product(options, product));
    frit_product_axis *words = is_narrow ? &product->axes[FRIT_ROLE_K].at[find_word_axis(product)] : NULL;
    for (int role = 0; role < FRIT_ROLE_COUNT; role++)
        for (int i = 0; i < product->axes[role].count; i++)
            scale_strides(product->axes[role].at[i].stride, dtypes);
    for (int i = 0; i < product->window_count; i++)
        scale_strides(product->windows[i].stride, dtypes);
    if (!words)
        return (frit_dense_operands){.kernels = frit_dense_kernels_for(options->isa, product->sum_dtype)};

    frit_dense_operands operands = {narrow_kernels_for(options, dtypes[FRIT_A], dtypes[FRIT_B]),
                                    {words->stride[FRIT_A], words->stride[FRIT_B]}};
    int members = FRIT_WORD_BYTES / frit_dtypes[dtypes[FRIT_A]].bytes;
    words->size /= members;
    words->stride[FRIT_A] *= members;
    words->stride[FRIT_B] *= members;
    return operands;
}

frit_contraction frit_contraction_of(frit_arena *arena, const frit_library_options *options, frit_product *product) {
    frit_dense_operands operands = frit_prepare_operands(options, product);
    int count = 0;
    for (int role = 0; role < FRIT_ROLE_COUNT; role++)
        count += product->axes[role].count;
    frit_contraction contraction = {operands.kernels, FRIT_ARRAY(arena, frit_contraction_axis, count),
                                    .member_steps = {operands.member_steps[FRIT_A], operands.member_steps[FRIT_B]}};
    for (frit_role role = 0; role < FRIT_ROLE_COUNT; role++) {
        for (int i = 0; i < product->axes[role].count; i++) {
            frit_contraction_axis *axis = &contraction.axes[contraction.axis_count++];
            *axis = (frit_contraction_axis){role, .size = product->axes[role].at[i].size};
            for (int array = 0; array < FRIT_ARRAYS; array++)
                axis->stride[array] = product->axes[role].at[i].stride[array];
        }
    }
    return contraction;
}
