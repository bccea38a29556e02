/* One element of a matrix, for the REAL_BITS and IS_COMPLEX that are defined. */
#include "library/linalg/matrix.h"
#include "library/variants.h"

#include <float.h>
#include <math.h>

#define INLINE FRIT_ALWAYS_INLINE TARGET
#define KERNEL static __attribute__((noinline)) TARGET
/* A loop whose count is known once it is inlined. */
// NOLINTNEXTLINE(bugprone-macro-parentheses): `i` is declared.
#define UNROLLED(i, count) _Pragma("GCC unroll 16") for (int i = 0; (i) < (count); (i)++)

#if REAL_BITS == 32
typedef float real;
typedef int32_t integer;
#define MATH(name) name##f
#define LIMIT(name) FLT_##name
#else
typedef double real;
typedef int64_t integer;
#define MATH(name) name
#define LIMIT(name) DBL_##name
#endif

#if IS_COMPLEX && REAL_BITS == 32
typedef float _Complex scalar;
#elif IS_COMPLEX
typedef double _Complex scalar;
#else
typedef real scalar;
#endif

enum { PARTS = 1 + IS_COMPLEX, SCALAR_BYTES = sizeof(scalar) };

INLINE char *address(const frit_matrix_view *m, int64_t row, int64_t column) {
    return m->at + row * m->down + column * m->across;
}

#define AT(m, row, column) (*(scalar *)address(&(m), row, column))
#define READ(m, row, column) conjugate_if((m).conjugate, AT(m, row, column))

INLINE scalar conjugate_if(bool conjugates, scalar x) {
#if IS_COMPLEX
    __imag__ x = conjugates ? -__imag__ x : __imag__ x;
#endif
    (void)conjugates;
    return x;
}

/* By the plain formula, as BLAS does. C's own complex product calls a function to recover infinities. */
INLINE scalar times(scalar x, scalar y) {
#if IS_COMPLEX
    return __builtin_complex(__real__ x * __real__ y - __imag__ x * __imag__ y,
                             __real__ x * __imag__ y + __imag__ x * __real__ y);
#else
    return x * y;
#endif
}

/* The measure by which LAPACK picks pivots. */
INLINE real size_of(scalar x) {
    return IS_COMPLEX ? MATH(fabs)(__real__ x) + MATH(fabs)(__imag__ x) : MATH(fabs)(__real__ x);
}

/* C's own complex division calls a function too, which only the ends of the range need. */
INLINE scalar quotient(scalar x, scalar y) {
#if IS_COMPLEX
    const real least = REAL_BITS == 32 ? 0x1p-40 : 0x1p-400;
    real divisor = size_of(y), dividend = size_of(x);
    if (divisor > least && divisor < 1 / least && (dividend == 0 || (dividend > least && dividend < 1 / least)))
        return times(x, conjugate_if(true, y)) / (__real__ y * __real__ y + __imag__ y * __imag__ y);
#endif
    return x / y;
}

/* Whether to multiply by 1 / x is as good as to divide. It is not if that overflows or underflows. */
INLINE bool has_reciprocal(scalar x) {
    real size = size_of(x);
    return !(size > 0 && size < 4 * LIMIT(MIN)) && !(size > 1 / (4 * LIMIT(MIN)));
}
