#include "library/sort/keys.h"

frit_key_code frit_key_code_of(frit_sort_key key) {
    const frit_dtype_info *info = &frit_dtypes[key.dtype];
    uint64_t top = UINT64_C(1) << (info->bits - 1), mask = top | (top - 1);
    frit_key_code code = {.bytes = info->bytes, .mask = mask, .lone_nan = UINT8_MAX + 1, .last_ordered = mask};
    code.flip = (key.descending ? mask : 0) ^ (info->kind == FRIT_KIND_SIGNED ? top : 0);
    if (info->kind != FRIT_KIND_FLOAT || info->specials == FRIT_SPECIALS_POWERS_OF_TWO)
        return code;
    code.sign = top;
    code.minus_zero = key.canonical ? top : top - 1;
    code.plus_zero = top;
    if (info->specials == FRIT_SPECIALS_NAN_NEGATIVE_ZERO) {
        code.minus_zero = code.plus_zero = top - 1;
        code.lone_nan = top;
    }
    if (key.canonical && info->specials == FRIT_SPECIALS_IEEE)
        code.last_ordered = top - (UINT64_C(1) << info->mantissa_bits);
    if (key.canonical && info->specials == FRIT_SPECIALS_NAN_ALL_ONES)
        code.last_ordered = top - 2;
    return code;
}

frit_sort_keys frit_unpack_sort_keys(frit_arena *arena, const frit_operation *sort) {
    frit_ints packed = sort->attrs.sort->keys;
    frit_sort_key *keys = FRIT_ARRAY(arena, frit_sort_key, packed.count);
    for (int i = 0; i < packed.count; i++) {
        int64_t key = packed.at[i];
        int operand = (int)(key / FRIT_KEY_OPERAND);
        frit_dtype dtype = frit_real_dtype(sort->operand_types[operand].dtype);
        keys[i] = (frit_sort_key){operand, key & FRIT_KEY_IMAGINARY ? frit_dtypes[dtype].bytes : 0, dtype,
                                  .canonical = key & FRIT_KEY_CANONICAL, .descending = key & FRIT_KEY_DESCENDING};
    }
    return (frit_sort_keys){keys, packed.count};
}
