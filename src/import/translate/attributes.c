/* Reads an op's attributes and declared types as what its translation expects them to be. */
#include "import/translate/translator.h"
#include "ir/identity.h"
#include "ops/scalar.h"

#include <inttypes.h>
#include <stdlib.h>

/* A splat is written out where it is a list or is carried for a handler, up to this many elements. */
enum { MAX_EXPANDED_SPLAT = 1 << 20 };
/* A usual list has at most two entries for each dimension. Many ops may share a longer one, so each reading of that
 * counts against the limit on a program's size. */
enum { SHORT_LIST = 2 * FRIT_MAX_RANK };

frit_type frit_static_type(const frit_site *site, const frit_mlir_type *type) {
    if (type->description)
        frit_unsupported(site, "Frit does not support %s", type->description);
    if (type->kind == FRIT_MLIR_TUPLE)
        frit_reject(site, "expected a tensor, but got a tuple");
    if (type->dynamic)
        frit_unsupported(site, "the shape of %s is known only at run time; Frit needs static shapes",
                         frit_mlir_type_name(site->scratch, type));
    return type->array;
}

const frit_mlir_type *frit_declared_result(const frit_site *site, int index) {
    if (index >= site->op->result_count)
        frit_reject(site, "a result is missing");
    return site->op->results[index].type;
}

frit_dtype frit_result_dtype(const frit_site *site, int index) {
    const frit_mlir_type *type = frit_declared_result(site, index);
    return type->kind == FRIT_MLIR_ARRAY ? type->array.dtype : frit_static_type(site, type).dtype;
}

frit_mlir_attr *frit_attr(const frit_site *site, const char *name) {
    return frit_mlir_find(site->op->attrs, name);
}

static void expect(const frit_site *site, const frit_mlir_attr *attr, const char *name, bool is_right,
                   const char *expected) {
    if (!attr)
        frit_reject(site, "the attribute %s is missing", name);
    if (!is_right)
        frit_reject(site, "the attribute %s should be %s", name, expected);
}

frit_mlir_attr *frit_needed_attr(const frit_site *site, const char *name) {
    frit_mlir_attr *attr = frit_attr(site, name);
    expect(site, attr, name, true, "");
    return attr;
}

static bool is_number(const frit_mlir_attr *attr, unsigned kinds) {
    return attr && attr->kind == FRIT_MLIR_NUMBER && frit_dtype_is(attr->dtype, kinds);
}

int64_t frit_as_int(const frit_site *site, const frit_mlir_attr *attr, const char *name) {
    expect(site, attr, name, is_number(attr, FRIT_KIND_BITS), "an integer");
    return frit_load_integer(attr->dtype, &attr->bits);
}

frit_str frit_as_string(const frit_site *site, const frit_mlir_attr *attr, const char *name) {
    expect(site, attr, name, attr && attr->kind == FRIT_MLIR_STRING, "a string");
    return attr->bytes;
}

/* How an attribute's bytes hold its elements. */
typedef enum packing { PACKED_WHOLE, PACKED_BITS, PACKED_SPLAT } packing;

static packing packing_of(const frit_site *site, const frit_mlir_attr *attr, frit_type type) {
    int64_t size = (int64_t)attr->bytes.size;
    if (type.dtype == FRIT_TOKEN)
        frit_reject(site, "a token has no elements");
    if (size == frit_type_bytes(type))
        return PACKED_WHOLE;
    if (type.dtype == FRIT_BOOL && size == frit_ceil_div(frit_type_elements(type), 8))
        return PACKED_BITS;
    if (size != frit_dtypes[type.dtype].bytes)
        frit_reject(site, "%s needs %" PRId64 " bytes, but its value has %" PRId64, frit_type_name(site->scratch, type),
                    frit_type_bytes(type), size);
    return PACKED_SPLAT;
}

/* Writes the first `count` elements as the graph IR holds them. */
static void unpack(const frit_mlir_attr *attr, frit_dtype dtype, packing packed, size_t count, uint8_t *out) {
    const uint8_t *bytes = (const uint8_t *)attr->bytes.data;
    size_t size = (size_t)frit_dtypes[dtype].bytes;
    if (packed == PACKED_WHOLE && count)
        memcpy(out, bytes, count * size);
    for (size_t i = 0; packed == PACKED_SPLAT && i < count; i++)
        memcpy(out + i * size, bytes, size);
    for (size_t i = 0; packed == PACKED_BITS && i < count; i++)
        out[i] = bytes[i / 8] >> (i % 8) & 1;
    for (size_t i = 0; frit_dtypes[dtype].bits < 8 && i < count; i++)
        frit_store_bits(dtype, &out[i], dtype == FRIT_BOOL ? out[i] != 0 : out[i]);
}

static const void *every_element(const frit_site *site, frit_arena *arena, const frit_mlir_attr *attr, frit_type type) {
    packing packed = packing_of(site, attr, type);
    int64_t count = frit_type_elements(type);
    if (packed == PACKED_SPLAT && count > MAX_EXPANDED_SPLAT)
        frit_reject(site, "an attribute repeats one element %" PRId64 " times", count);
    if (packed == PACKED_SPLAT && count > SHORT_LIST)
        frit_charge(site, count);
    uint8_t *elements = frit_arena_bytes(arena, (size_t)frit_type_bytes(type));
    unpack(attr, type.dtype, packed, (size_t)count, elements);
    return elements;
}

/* The elements move to the module's arena once, however many ops share the attribute. */
static void make_lasting(const frit_site *site, frit_mlir_attr *attr, frit_type type) {
    if (attr->lasting)
        return;
    frit_str written = attr->bytes;
    attr->bytes = (frit_str){every_element(site, site->b->arena, attr, type), (size_t)frit_type_bytes(type)};
    attr->lasting = true;
    frit_import_source source = site->translator->source;
    if (source.excerpts && written.size == attr->bytes.size &&
        (frit_dtypes[type.dtype].bits >= 8 || frit_str_equal(written, attr->bytes)))
        frit_note_excerpt(source.excerpts, source.program, written, attr->bytes.data);
}

const frit_node *frit_constant_attr(const frit_site *site, const char *name) {
    frit_mlir_attr *attr = frit_attr(site, name);
    expect(site, attr, name, attr && attr->kind == FRIT_MLIR_ELEMENTS, "dense elements");
    frit_type type = frit_static_type(site, attr->type);
    type.shape = frit_ints_copy(site->b->arena, type.shape);
    if (packing_of(site, attr, type) == PACKED_SPLAT || frit_type_elements(type) == 1) {
        frit_element_storage element;
        unpack(attr, type.dtype, PACKED_SPLAT, 1, (uint8_t *)&element);
        return frit_build_splat(site->b, type, &element);
    }
    make_lasting(site, attr, type);
    return frit_build_constant(site->b, type, attr->bytes.data);
}

frit_ints frit_as_ints(const frit_site *site, const frit_mlir_attr *attr, const char *name) {
    if (!attr)
        return FRIT_NO_INTS;
    bool is_dense = attr->kind == FRIT_MLIR_ELEMENTS;
    frit_type type = is_dense ? frit_static_type(site, attr->type) : (frit_type){0};
    int64_t count = is_dense ? frit_type_elements(type) : attr->entries.count;
    bool is_list = is_dense ? frit_dtype_is(type.dtype, FRIT_KIND_BITS) : attr->kind == FRIT_MLIR_LIST;
    expect(site, attr, name, is_list && count <= FRIT_MAX_PARTS, "a list of integers");
    frit_charge(site, count > SHORT_LIST ? count : 0);
    const char *elements = is_dense ? every_element(site, site->scratch, attr, type) : NULL;
    int64_t *list = FRIT_ARRAY(site->scratch, int64_t, count);
    for (int64_t i = 0; i < count; i++)
        list[i] = is_dense ? frit_load_integer(type.dtype, elements + i * frit_dtypes[type.dtype].bytes)
                           : frit_as_int(site, attr->entries.at[i].value, name);
    return (frit_ints){list, (int)count};
}

int64_t frit_int_attr(const frit_site *site, const char *name) {
    return frit_as_int(site, frit_attr(site, name), name);
}

int64_t frit_int_attr_or(const frit_site *site, const char *name, int64_t otherwise) {
    const frit_mlir_attr *attr = frit_attr(site, name);
    return attr ? frit_as_int(site, attr, name) : otherwise;
}

int frit_dimension_attr(const frit_site *site, const char *name, const frit_node *operand) {
    int64_t dimension = frit_int_attr(site, name);
    if (dimension < 0 || dimension >= operand->type.shape.count)
        frit_reject(site, "%s is %" PRId64 ", which is no dimension of %s", name, dimension,
                    frit_type_name(site->scratch, operand->type));
    return (int)dimension;
}

double frit_float_attr(const frit_site *site, const char *name) {
    const frit_mlir_attr *attr = frit_attr(site, name);
    expect(site, attr, name, is_number(attr, FRIT_KIND_FLOAT), "a float");
    return frit_load_number(attr->dtype, &attr->bits);
}

frit_ints frit_ints_attr(const frit_site *site, const char *name) {
    return frit_as_ints(site, frit_needed_attr(site, name), name);
}

frit_str frit_string_attr(const frit_site *site, const char *name) {
    return frit_as_string(site, frit_attr(site, name), name);
}

static int compare_names(const void *a, const void *b) {
    frit_str first = ((const frit_attribute *)a)->name, second = ((const frit_attribute *)b)->name;
    int order = memcmp(first.data, second.data, first.size < second.size ? first.size : second.size);
    return order ? order : (first.size > second.size) - (first.size < second.size);
}

static frit_attribute carry_dictionary(const frit_site *site, const frit_mlir_attr *attr) {
    frit_attribute *entries = FRIT_ARRAY(site->b->arena, frit_attribute, attr->entries.count);
    for (int i = 0; i < attr->entries.count; i++) {
        frit_str name = frit_str_copy(site->b->arena, attr->entries.at[i].name);
        entries[i] = *frit_carry(site, attr->entries.at[i].value, name.data);
        entries[i].name = name;
    }
    qsort(entries, (size_t)attr->entries.count, sizeof *entries, compare_names);
    return (frit_attribute){FRIT_ATTRIBUTE_DICTIONARY, .entries = entries, .entry_count = attr->entries.count};
}

static frit_attribute carry(const frit_site *site, frit_mlir_attr *attr, const char *name) {
    frit_arena *arena = site->b->arena;
    switch (attr->kind) {
    case FRIT_MLIR_STRING: return (frit_attribute){FRIT_ATTRIBUTE_STRING, .bytes = frit_str_copy(arena, attr->bytes)};
    case FRIT_MLIR_DICTIONARY: return carry_dictionary(site, attr);
    case FRIT_MLIR_NUMBER: {
        uint64_t *element = FRIT_NEW(arena, uint64_t);
        frit_store_bits(attr->dtype, element, attr->bits);
        frit_str bytes = {(const char *)element, (size_t)frit_dtypes[attr->dtype].bytes};
        return (frit_attribute){FRIT_ATTRIBUTE_SCALAR, .type.dtype = attr->dtype, .bytes = bytes};
    }
    case FRIT_MLIR_ELEMENTS: {
        frit_type type = frit_static_type(site, attr->type);
        frit_str bytes = {every_element(site, arena, attr, type), (size_t)frit_type_bytes(type)};
        return (frit_attribute){FRIT_ATTRIBUTE_ARRAY, .type = {type.dtype, frit_ints_copy(arena, type.shape)},
                                .bytes = bytes};
    }
    default:
        frit_unsupported(site, "the attribute %s should be a string, a number, a dense array or a dictionary", name);
    }
}

const frit_attribute *frit_carry(const frit_site *site, frit_mlir_attr *attr, const char *name) {
    if (!attr->carried) {
        frit_attribute carried = carry(site, attr, name);
        attr->carried = FRIT_COPY(site->b->arena, frit_attribute, &carried, 1);
    }
    return attr->carried;
}
