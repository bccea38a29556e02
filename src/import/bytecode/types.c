/* The encodings of types, in the builtin and the VHLO dialect. */
#include "import/bytecode/tables.h"
#include "import/quantization.h"

enum {
    BUILTIN_INTEGER = 0,
    BUILTIN_INDEX = 1,
    BUILTIN_BF16 = 3,
    BUILTIN_F16 = 4,
    BUILTIN_F32 = 5,
    BUILTIN_F64 = 6,
    BUILTIN_COMPLEX = 9,
    BUILTIN_TENSOR = 13,
    BUILTIN_UNSIGNED = 2, /* In the two bits under an integer's width. */
};

enum {
    VHLO_COMPLEX = 1,
    VHLO_FUNCTION = 8,
    VHLO_TENSOR = 20,
    VHLO_TENSOR_WITH_BOUNDS = 21,
    VHLO_TUPLE = 23,
    VHLO_QUANTIZED = 24,
    VHLO_UNRANKED = 25,
    VHLO_QUANTIZED_PER_AXIS = 30,
    VHLO_TF32 = 34,
    VHLO_BUFFER = 41,
    VHLO_FUTURE = 42,
};

static const struct {
    uint64_t code;
    frit_dtype dtype;
} vhlo_elements[] = {
    {0, FRIT_BOOL},        {2, FRIT_BF16},           {3, FRIT_F16},       {4, FRIT_F32},       {5, FRIT_F64},
    {6, FRIT_F8E4M3FN},    {7, FRIT_F8E5M2},         {9, FRIT_I64},       {10, FRIT_I4},       {11, FRIT_I8},
    {12, FRIT_I16},        {13, FRIT_I32},           {14, FRIT_I64},      {15, FRIT_U4},       {16, FRIT_U8},
    {17, FRIT_U16},        {18, FRIT_U32},           {19, FRIT_U64},      {22, FRIT_TOKEN},    {27, FRIT_F8E4M3FNUZ},
    {28, FRIT_F8E5M2FNUZ}, {29, FRIT_F8E4M3B11FNUZ}, {31, FRIT_I2},       {32, FRIT_U2},       {35, FRIT_F8E4M3},
    {36, FRIT_F8E3M4},     {37, FRIT_F4E2M1FN},      {38, FRIT_F6E2M3FN}, {39, FRIT_F6E3M2FN}, {40, FRIT_F8E8M0FNU},
};

static const frit_mlir_type *decode_tensor(frit_bytecode_tables *tables, frit_cursor *cursor) {
    int rank = frit_cursor_count(cursor);
    int64_t *shape = FRIT_ARRAY(tables->arena, int64_t, rank);
    for (int d = 0; d < rank; d++)
        shape[d] = frit_cursor_signed(cursor);
    return frit_mlir_tensor_type(tables->arena, frit_decode_type(tables, cursor), (frit_ints){shape, rank});
}

static const frit_mlir_type *decode_tuple(frit_bytecode_tables *tables, frit_cursor *cursor) {
    int count = frit_cursor_count(cursor);
    const frit_mlir_type **members = FRIT_ARRAY(tables->arena, const frit_mlir_type *, count);
    for (int i = 0; i < count; i++)
        members[i] = frit_decode_type(tables, cursor);
    return frit_mlir_tuple_type(tables->arena, members, count);
}

static const frit_mlir_type *decode_integer(frit_arena *arena, uint64_t width_and_sign) {
    int width = (uint16_t)(width_and_sign >> 2);
    frit_kind kind = (width_and_sign & 3) == BUILTIN_UNSIGNED ? FRIT_KIND_UNSIGNED : FRIT_KIND_SIGNED;
    frit_dtype dtype = width == 1 ? FRIT_BOOL : frit_integer_dtype(kind, width);
    return dtype == FRIT_DTYPE_COUNT ? &frit_mlir_unknown_type : frit_mlir_element_type(arena, dtype);
}

/* Only Shardy's ops and the module's own attributes have builtin types. */
static const frit_mlir_type *decode_builtin(frit_bytecode_tables *tables, frit_cursor *cursor) {
    switch (frit_cursor_varint(cursor)) {
    case BUILTIN_INTEGER: return decode_integer(tables->arena, frit_cursor_varint(cursor));
    case BUILTIN_INDEX: return frit_mlir_element_type(tables->arena, FRIT_I64);
    case BUILTIN_BF16: return frit_mlir_element_type(tables->arena, FRIT_BF16);
    case BUILTIN_F16: return frit_mlir_element_type(tables->arena, FRIT_F16);
    case BUILTIN_F32: return frit_mlir_element_type(tables->arena, FRIT_F32);
    case BUILTIN_F64: return frit_mlir_element_type(tables->arena, FRIT_F64);
    case BUILTIN_COMPLEX: return frit_mlir_complex_type(tables->arena, frit_decode_type(tables, cursor));
    case BUILTIN_TENSOR: return decode_tensor(tables, cursor);
    default: return &frit_mlir_unknown_type;
    }
}

static const int64_t *decode_signed(frit_arena *arena, frit_cursor *cursor, int count) {
    int64_t *list = FRIT_ARRAY(arena, int64_t, count);
    for (int i = 0; i < count; i++)
        list[i] = frit_cursor_signed(cursor);
    return list;
}

/* The range comes after the one scale and zero point, or before the lists of them. A scale is the bits of an f64. */
static const frit_mlir_type *decode_quantized(frit_bytecode_tables *tables, frit_cursor *cursor, bool is_per_axis) {
    frit_arena *arena = tables->arena;
    bool is_signed = frit_cursor_varint(cursor) & 1;
    const frit_mlir_type *storage = frit_decode_type(tables, cursor), *expressed = frit_decode_type(tables, cursor);
    frit_quantization q = {.axis = is_per_axis ? (int64_t)(frit_cursor_varint(cursor) & INT64_MAX) : FRIT_PER_TENSOR};
    if (storage->kind != FRIT_MLIR_ARRAY || !frit_dtype_is(storage->array.dtype, FRIT_KIND_INTEGER) ||
        !frit_set_storage(&q, frit_dtypes[storage->array.dtype].bits, is_signed))
        return frit_mlir_unsupported_type(arena, FRIT_UNKNOWN_STORAGE);
    const int64_t *range = is_per_axis ? decode_signed(arena, cursor, 2) : NULL;
    int count = is_per_axis ? frit_cursor_count(cursor) : 1;
    q.scales = FRIT_COPY(arena, double, decode_signed(arena, cursor, count), count);
    if (is_per_axis && frit_cursor_count(cursor) != count)
        frit_cursor_fail(cursor, "a quantized type has different numbers of scales and zero points");
    q.zero_points = (frit_ints){decode_signed(arena, cursor, count), count};
    range = range ? range : decode_signed(arena, cursor, 2);
    q.min = range[0];
    q.max = range[1];
    return frit_mlir_quantized_type(arena, q, expressed);
}

static const frit_mlir_type *decode_vhlo(frit_bytecode_tables *tables, frit_cursor *cursor) {
    uint64_t code = frit_cursor_varint(cursor);
    for (size_t i = 0; i < FRIT_COUNT(vhlo_elements); i++)
        if (vhlo_elements[i].code == code)
            return frit_mlir_element_type(tables->arena, vhlo_elements[i].dtype);
    switch (code) {
    case VHLO_COMPLEX: return frit_mlir_complex_type(tables->arena, frit_decode_type(tables, cursor));
    case VHLO_FUNCTION: {
        const frit_mlir_type *parameters = decode_tuple(tables, cursor);
        return frit_mlir_function_type(tables->arena, parameters, decode_tuple(tables, cursor));
    }
    case VHLO_TENSOR: return decode_tensor(tables, cursor);
    case VHLO_TENSOR_WITH_BOUNDS: frit_cursor_varint(cursor); return decode_tensor(tables, cursor);
    case VHLO_UNRANKED: return frit_mlir_unranked_type(tables->arena, frit_decode_type(tables, cursor));
    case VHLO_TUPLE:
    case VHLO_FUTURE: return decode_tuple(tables, cursor);
    case VHLO_QUANTIZED:
    case VHLO_QUANTIZED_PER_AXIS: return decode_quantized(tables, cursor, code == VHLO_QUANTIZED_PER_AXIS);
    case VHLO_TF32: return &frit_mlir_tf32_type;
    case VHLO_BUFFER: return frit_mlir_unsupported_type(tables->arena, "a memref");
    default: return frit_mlir_unsupported_type(tables->arena, "a type that is no tensor, token or tuple");
    }
}

const frit_mlir_type *frit_type_at(frit_bytecode_tables *tables, const frit_cursor *cursor, uint64_t index) {
    frit_encoded *entry = &tables->types[frit_cursor_check_index(cursor, index, tables->type_count)];
    if (entry->type)
        return entry->type;
    frit_cursor bytes = entry->bytes;
    frit_decode_deeper(tables, &bytes);
    entry->type = entry->dialect == FRIT_DIALECT_VHLO      ? decode_vhlo(tables, &bytes)
                  : entry->dialect == FRIT_DIALECT_BUILTIN ? decode_builtin(tables, &bytes)
                                                           : &frit_mlir_unknown_type;
    tables->depth--;
    return entry->type;
}

const frit_mlir_type *frit_decode_type(frit_bytecode_tables *tables, frit_cursor *cursor) {
    return frit_type_at(tables, cursor, frit_cursor_varint(cursor));
}
