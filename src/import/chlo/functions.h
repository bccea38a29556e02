/* CHLO's mathematical functions, on f64 and complex<f64>. Narrower types are computed through these. */
#ifndef FRIT_IMPORT_CHLO_FUNCTIONS_H
#define FRIT_IMPORT_CHLO_FUNCTIONS_H

#include "import/chlo/formula.h"

typedef frit_expr frit_formula(frit_expr x);

/* elementary.c */
frit_formula frit_real_asin, frit_real_acos, frit_real_atan, frit_real_asinh, frit_real_acosh, frit_real_atanh,
    frit_real_sinh, frit_real_cosh;
frit_formula frit_complex_asin, frit_complex_acos, frit_complex_atan, frit_complex_asinh, frit_complex_acosh,
    frit_complex_atanh, frit_complex_sinh, frit_complex_cosh;

frit_formula frit_real_exp2, frit_real_log2, frit_complex_exp2, frit_complex_log2;

/* special.c */
frit_formula frit_real_erfc, frit_real_erf_inv, frit_real_lgamma, frit_real_digamma, frit_real_bessel_i1e;
/* Only for an `x` that an f32 holds. Its error is far below an ulp of f32. */
frit_formula frit_narrow_erf_inv;
frit_expr frit_real_zeta(frit_expr s, frit_expr q);
frit_expr frit_real_polygamma(frit_expr n, frit_expr x);

#endif
