/* The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }. Other writers than NumPy
 * vary its quotes, its spaces and the order of its keys, and Python 2 put an L after each size. */
#include "cli/npy.h"

#include "report/words.h"
#include "runtime/copy.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAGIC "\x93NUMPY"
#define SPACES " \t\r\n"

enum { LATEST_VERSION = 3, HEADER_ALIGNMENT = 64, LARGEST_ELEMENT_BYTES = 32, LONGEST_QUOTE = 60 };

static char kind_of(frit_dtype dtype) {
    switch (dtype) {
    case FRIT_BOOL: return 'b';
    case FRIT_F16:
    case FRIT_F32:
    case FRIT_F64: return 'f';
    case FRIT_C64:
    case FRIT_C128: return 'c';
    default: break;
    }
    if (!frit_dtype_is(dtype, FRIT_KIND_INTEGER) || frit_dtypes[dtype].bits < 8)
        return 'V';
    return frit_dtype_is(dtype, FRIT_KIND_SIGNED) ? 'i' : 'u';
}

bool frit_npy_has_dtype(const frit_npy *array, frit_dtype dtype) {
    /* ml_dtypes saves this one as a float, though NumPy cannot load that. */
    bool is_e5m2 = dtype == FRIT_F8E5M2 && array->kind == 'f';
    return array->element_bytes == frit_dtypes[dtype].bytes && (array->kind == kind_of(dtype) || is_e5m2);
}

const char *frit_npy_type_name(frit_arena *arena, const frit_npy *array) {
    const char *shape = strchr(frit_say_type(arena, (frit_type){FRIT_F32, array->shape}), '[');
    for (frit_dtype dtype = 0; array->kind != 'V' && dtype < FRIT_DTYPE_COUNT; dtype++)
        if (frit_npy_has_dtype(array, dtype))
            return frit_format(arena, "%s%s", frit_dtypes[dtype].name, shape);
    return frit_format(arena, "'%c%d'%s", array->kind, array->element_bytes, shape);
}

bool frit_is_npy(frit_str bytes) {
    return frit_str_starts_with(bytes, MAGIC);
}

static _Noreturn void fail_header(const frit_npy *array) {
    frit_fail(FRIT_DATA_LOSS, "%s has a header that is cut short or damaged; save or copy it again", array->origin);
}

static const char *skip_spaces(const char *text) {
    return text + strspn(text, SPACES);
}

static const char *value_of(const frit_npy *array, const char *header, const char *key) {
    const char *found = strstr(header, key), *end = found ? found + strlen(key) : "";
    if ((*end != '\'' && *end != '"') || *skip_spaces(end + 1) != ':')
        fail_header(array);
    return skip_spaces(skip_spaces(end + 1) + 1);
}

static void read_descriptor(frit_arena *arena, frit_npy *array, const char *value) {
    char quote = *value, *end = NULL;
    if (quote == '\'' || quote == '"') {
        const char *letter = value + 1 + (value[1] && strchr("<>|=", value[1]));
        array->is_big_endian = value[1] == '>';
        array->kind = *letter;
        if (*letter && strchr("biufcV", *letter))
            array->element_bytes = (int)frit_min(strtol(letter + 1, &end, 10), LARGEST_ELEMENT_BYTES + 1);
    }
    if (array->kind == 'O')
        frit_fail(FRIT_INVALID_ARGUMENT,
                  "%s holds pickled Python objects, such as a dict or a list; save each array "
                  "apart, as in numpy.savez(file, *jax.tree.leaves(arguments))",
                  array->origin);
    if (!end || *end != quote || array->element_bytes < 1 || array->element_bytes > LARGEST_ELEMENT_BYTES)
        frit_fail(FRIT_INVALID_ARGUMENT, "%s should hold plain numbers, but its type is %s", array->origin,
                  quote == '[' ? "a record"
                               : frit_printable(arena, (frit_str){value, strcspn(value, ",}")}, LONGEST_QUOTE));
}

static void read_shape(frit_arena *arena, frit_npy *array, const char *value) {
    frit_dims shape = {0};
    if (*value != '(')
        fail_header(array);
    for (value = skip_spaces(value + 1); *value != ')'; value = skip_spaces(value + (*value == ','))) {
        char *end;
        if (*value < '0' || *value > '9' || shape.count == FRIT_MAX_RANK)
            fail_header(array);
        frit_dims_push(&shape, strtoll(value, &end, 10));
        value = skip_spaces(end + (*end == 'L'));
    }
    array->shape = frit_ints_copy(arena, FRIT_VIEW(shape));
    if (frit_type_fault((frit_type){FRIT_U8, array->shape}))
        fail_header(array);
}

frit_npy frit_read_npy(frit_arena *arena, frit_str *rest, const char *origin) {
    frit_npy array = {.origin = origin};
    const size_t length_at = strlen(MAGIC) + 2;
    uint32_t length = 0;
    if (rest->size < length_at + sizeof length)
        fail_header(&array);
    int version = (unsigned char)rest->data[strlen(MAGIC)];
    if (version < 1 || version > LATEST_VERSION)
        frit_fail(FRIT_UNIMPLEMENTED, "%s has version %d of the .npy format, and Frit reads 1 to %d", origin, version,
                  LATEST_VERSION);
    size_t header_at = length_at + (version == 1 ? 2 : 4);
    memcpy(&length, rest->data + length_at, header_at - length_at);
    if (length > rest->size - header_at)
        fail_header(&array);
    const char *header = frit_str_copy(arena, (frit_str){rest->data + header_at, length}).data;
    read_descriptor(arena, &array, value_of(&array, header, "descr"));
    read_shape(arena, &array, value_of(&array, header, "shape"));
    frit_str order = frit_str_of(value_of(&array, header, "fortran_order"));
    array.is_fortran = frit_str_starts_with(order, "True");
    if (!array.is_fortran && !frit_str_starts_with(order, "False"))
        fail_header(&array);

    array.elements = rest->data + header_at + length;
    size_t bytes = (size_t)(frit_ints_product(array.shape) * array.element_bytes),
           left = rest->size - header_at - length;
    if (bytes > left)
        frit_fail(FRIT_DATA_LOSS, "%s is cut short: a %s has %zu bytes, but there are %zu; save or copy it again",
                  origin, frit_npy_type_name(arena, &array), bytes, left);
    *rest = (frit_str){array.elements + bytes, left - bytes};
    return array;
}

void frit_copy_npy(void *to, const frit_npy *array, frit_type type) {
    int64_t strides[FRIT_MAX_RANK], stride = array->element_bytes, bytes = frit_type_bytes(type);
    for (int i = 0, rank = type.shape.count; i < rank; i++) {
        int d = array->is_fortran ? i : rank - 1 - i;
        strides[d] = stride;
        stride *= type.shape.at[d];
    }
    frit_copy_strided(NULL, to, array->elements, type, strides);
    unsigned char *copy = to;
    int part = frit_dtypes[frit_real_dtype(type.dtype)].bytes;
    for (int64_t at = 0; array->is_big_endian && at < bytes; at += part)
        for (int k = 0; k < part / 2; k++) {
            unsigned char first = copy[at + k];
            copy[at + k] = copy[at + part - 1 - k];
            copy[at + part - 1 - k] = first;
        }
    for (int64_t at = 0; type.dtype == FRIT_BOOL && at < bytes; at++) /* To NumPy, any byte but 0 is true. */
        copy[at] = copy[at] != 0;
}

frit_str frit_npy_header(frit_arena *arena, frit_type type) {
    frit_text text = {.arena = arena};
    int bytes = frit_dtypes[type.dtype].bytes;
    frit_text_append(&text, (frit_str){MAGIC "\1\0\0\0", strlen(MAGIC) + 4});
    size_t start = text.size;
    frit_text_printf(&text, "{'descr': '%c%c%d', 'fortran_order': False, 'shape': (",
                     bytes == 1 || kind_of(type.dtype) == 'V' ? '|' : '<', kind_of(type.dtype), bytes);
    for (int d = 0; d < type.shape.count; d++)
        frit_text_printf(&text, "%" PRId64 ", ", type.shape.at[d]);
    frit_text_printf(&text, ")}");
    frit_text_printf(&text, "%*s", (int)(HEADER_ALIGNMENT - text.size % HEADER_ALIGNMENT), "\n");
    uint16_t length = (uint16_t)(text.size - start);
    memcpy(text.data + start - sizeof length, &length, sizeof length);
    return frit_text_str(&text);
}
