/* What the files of this folder offer each other. Values are as frit_element describes them. */
#ifndef FRIT_LOWER_ELEMENTS_KINDS_H
#define FRIT_LOWER_ELEMENTS_KINDS_H

#include "lower/elements/elements.h"

/* narrow_floats.c. Codes are zero-extended I32s. */
frit_value frit_decode_narrow(frit_emitter *e, frit_dtype dtype, frit_value code);
frit_value frit_encode_narrow(frit_emitter *e, frit_dtype dtype, frit_value x);
/* From any F32 or F64 to the nearest element. */
frit_value frit_round_narrow(frit_emitter *e, frit_dtype dtype, frit_value x);
/* Quicker, for the result of one arithmetic instruction on elements of this type. */
frit_value frit_round_narrow_arithmetic(frit_emitter *e, frit_dtype dtype, frit_value x);

/* storage.c */
frit_value frit_bitcast_real(frit_emitter *e, frit_dtype from, frit_dtype to, frit_value x);

/* conversions.c */
frit_value frit_convert_real(frit_emitter *e, frit_dtype from, frit_dtype to, frit_value x);
/* To the low 32 bits of an I32, from a whole F64 that is below 2^32 and not negative. */
frit_value frit_whole_to_u32(frit_emitter *e, frit_value x);
/* To an I64, modulo 2^64, from a whole F64 of magnitude below 2^80. */
frit_value frit_whole_to_i64(frit_emitter *e, frit_value x);

/* integers.c */
/* Drops the bits that the type lacks, and extends the rest. */
frit_value frit_wrap_integer(frit_emitter *e, frit_dtype dtype, frit_value x);
frit_value frit_integer_less(frit_emitter *e, frit_dtype dtype, frit_value a, frit_value b);
frit_value frit_integer_op(frit_emitter *e, frit_op op, frit_dtype dtype, frit_value a, frit_value b);
frit_value frit_bool_op(frit_emitter *e, frit_op op, frit_value a, frit_value b);

/* division.c. Neither result is wrapped yet. */
frit_value frit_integer_quotient(frit_emitter *e, frit_dtype dtype, frit_value a, frit_value b);
frit_value frit_integer_remainder(frit_emitter *e, frit_dtype dtype, frit_value a, frit_value b);

/* floats.c */
frit_value frit_float_op(frit_emitter *e, frit_op op, frit_dtype dtype, frit_value a, frit_value b);
frit_value frit_reduce_precision(frit_emitter *e, frit_dtype dtype, const frit_precision_attrs *to, frit_value x);

/* quotients.c */
frit_value frit_float_quotient(frit_emitter *e, frit_value a, frit_value b);

/* comparisons.c */
frit_value frit_compare_elements(frit_emitter *e, frit_dtype dtype, frit_compare_attrs how, frit_element a,
                                 frit_element b);

/* complex_numbers.c */
frit_element frit_complex_op(frit_emitter *e, frit_op op, frit_dtype dtype, frit_element a, frit_element b);

#endif
