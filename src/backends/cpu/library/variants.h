/* Compiles plain C once for each instruction set, so that the compiler's vectoriser can use the wider registers. */
#ifndef FRIT_BACKENDS_CPU_LIBRARY_VARIANTS_H
#define FRIT_BACKENDS_CPU_LIBRARY_VARIANTS_H

#include "base/isa.h"

#define FRIT_ALWAYS_INLINE static inline __attribute__((always_inline))

#ifdef __x86_64__
#define FRIT_FOR_AVX2 __attribute__((target("avx2,fma")))
#define FRIT_FOR_AVX512 __attribute__((target("avx2,fma,avx512f,avx512bw,avx512dq,avx512vl")))
#else
#define FRIT_FOR_AVX2
#define FRIT_FOR_AVX512
#endif

/* Joins two tokens after expanding them. */
#define FRIT_PASTE(a, b) FRIT_PASTE_EXPANDED(a, b)
#define FRIT_PASTE_EXPANDED(a, b) a##b

/* Defines NAME_portable, NAME_avx2 and NAME_avx512. Each takes `parameters` and runs `statement`, which calls a
 * function that is always inlined. */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type, a parameter list and a statement.
#define FRIT_FUNCTION_VARIANTS(name, result, parameters, statement)      \
    static result FRIT_PASTE(name, _portable) parameters {               \
        statement;                                                       \
    }                                                                    \
    FRIT_FOR_AVX2 static result FRIT_PASTE(name, _avx2) parameters {     \
        statement;                                                       \
    }                                                                    \
    FRIT_FOR_AVX512 static result FRIT_PASTE(name, _avx512) parameters { \
        statement;                                                       \
    }
// NOLINTEND(bugprone-macro-parentheses)

/* Also defines `name` as the array of them, indexed by frit_isa. */
#define FRIT_VARIANTS(name, result, parameters, statement)      \
    FRIT_FUNCTION_VARIANTS(name, result, parameters, statement) \
    static __typeof__(name##_portable) *const name[FRIT_ISA_COUNT] = {name##_portable, name##_avx2, name##_avx512}

#endif
