#include "import/mlir.h"

#include <inttypes.h>

const frit_mlir_type frit_mlir_tf32_type = {
    .kind = FRIT_MLIR_UNSUPPORTED, .leaf_count = 1, .description = "the type tf32"};
const frit_mlir_type frit_mlir_unknown_type = {
    .kind = FRIT_MLIR_UNKNOWN, .leaf_count = 1, .description = "a type of another dialect"};

static const frit_mlir_type *new_leaf(frit_arena *arena, frit_mlir_type type) {
    type.leaf_count = 1;
    return FRIT_COPY(arena, frit_mlir_type, &type, 1);
}

const frit_mlir_type *frit_mlir_element_type(frit_arena *arena, frit_dtype dtype) {
    return new_leaf(arena, (frit_mlir_type){.array.dtype = dtype});
}

const frit_mlir_type *frit_mlir_unsupported_type(frit_arena *arena, const char *description) {
    return new_leaf(arena, (frit_mlir_type){.kind = FRIT_MLIR_UNSUPPORTED, .description = description});
}

const frit_mlir_type *frit_mlir_complex_type(frit_arena *arena, const frit_mlir_type *part) {
    if (part->array.dtype != FRIT_F32 && part->array.dtype != FRIT_F64)
        return frit_mlir_unsupported_type(arena, "a complex type whose parts are neither f32 nor f64");
    return frit_mlir_element_type(arena, part->array.dtype == FRIT_F32 ? FRIT_C64 : FRIT_C128);
}

const frit_mlir_type *frit_mlir_tensor_type(frit_arena *arena, const frit_mlir_type *element, frit_ints shape) {
    if (element->kind == FRIT_MLIR_UNSUPPORTED || element->kind == FRIT_MLIR_UNKNOWN)
        return element;
    if (element->kind == FRIT_MLIR_TUPLE || element->array.shape.count || element->array.dtype == FRIT_TOKEN)
        return frit_mlir_unsupported_type(arena, "a tensor of anything but numbers");
    frit_mlir_type type = {.array = {element->array.dtype, frit_ints_copy(arena, shape)},
                           .quantization = element->quantization};
    int64_t *known = FRIT_ARRAY(arena, int64_t, shape.count);
    for (int d = 0; d < shape.count; d++) {
        type.dynamic |= shape.at[d] == FRIT_MLIR_DYNAMIC;
        known[d] = shape.at[d] == FRIT_MLIR_DYNAMIC ? 1 : shape.at[d];
    }
    const char *fault = frit_type_fault((frit_type){type.array.dtype, {known, shape.count}});
    if (fault)
        return frit_mlir_unsupported_type(arena, frit_format(arena, "a tensor that %s", fault));
    return new_leaf(arena, type);
}

const frit_mlir_type *frit_mlir_unranked_type(frit_arena *arena, const frit_mlir_type *element) {
    frit_mlir_type type = *frit_mlir_tensor_type(arena, element, FRIT_NO_INTS);
    type.unranked = type.dynamic = true;
    return new_leaf(arena, type);
}

static void count_part(int *part_count, int *depth, int member_part_count, int member_depth) {
    *part_count += member_part_count + 1;
    *depth = (int)frit_max(*depth, member_depth + 1);
    if (*part_count > FRIT_MAX_PARTS || *depth > FRIT_MAX_NESTING)
        frit_fail(FRIT_INVALID_ARGUMENT, "a type or an attribute has more than %d parts, or nests more than %d deep",
                  FRIT_MAX_PARTS, FRIT_MAX_NESTING);
}

const frit_mlir_type *frit_mlir_tuple_type(frit_arena *arena, const frit_mlir_type *const *members, int count) {
    frit_mlir_type type = {.kind = FRIT_MLIR_TUPLE, .members = members, .member_count = count};
    for (int i = 0; i < count; i++) {
        count_part(&type.part_count, &type.depth, members[i]->part_count, members[i]->depth);
        type.leaf_count += members[i]->leaf_count;
        type.dynamic |= members[i]->dynamic;
    }
    return FRIT_COPY(arena, frit_mlir_type, &type, 1);
}

const frit_mlir_type *frit_mlir_function_type(frit_arena *arena, const frit_mlir_type *parameters,
                                              const frit_mlir_type *results) {
    const frit_mlir_type *both[] = {parameters, results};
    return frit_mlir_tuple_type(arena, FRIT_COPY(arena, const frit_mlir_type *, both, 2), 2);
}

const char *frit_mlir_type_name(frit_arena *arena, const frit_mlir_type *type) {
    if (type->description)
        return type->description;
    if (type->kind == FRIT_MLIR_TUPLE)
        return frit_format(arena, "a tuple of %d", type->member_count);
    if (!type->dynamic)
        return frit_type_name(arena, type->array);
    frit_text sizes = {.arena = arena};
    for (int d = 0; d < type->array.shape.count; d++) {
        if (type->array.shape.at[d] == FRIT_MLIR_DYNAMIC)
            frit_text_printf(&sizes, "?x");
        else
            frit_text_printf(&sizes, "%" PRId64 "x", type->array.shape.at[d]);
    }
    return frit_format(arena, "tensor<%s%s>", type->unranked ? "*x" : frit_text_str(&sizes).data,
                       frit_dtypes[type->array.dtype].name);
}

frit_mlir_location *frit_mlir_new_location(frit_arena *arena, frit_location own, frit_mlir_location *inner,
                                           frit_mlir_location *outer) {
    frit_mlir_location location = {.own = own, .inner = inner, .outer = outer};
    return FRIT_COPY(arena, frit_mlir_location, &location, 1);
}

frit_mlir_attr *frit_mlir_new_attr(frit_arena *arena, frit_mlir_attr attr) {
    return FRIT_COPY(arena, frit_mlir_attr, &attr, 1);
}

frit_mlir_attr *frit_mlir_opaque(frit_arena *arena) {
    return frit_mlir_new_attr(arena, (frit_mlir_attr){.kind = FRIT_MLIR_OPAQUE});
}

frit_mlir_attr *frit_mlir_number(frit_arena *arena, frit_dtype dtype, uint64_t bits) {
    return frit_mlir_new_attr(arena, (frit_mlir_attr){.kind = FRIT_MLIR_NUMBER, .dtype = dtype, .bits = bits});
}

frit_mlir_attr *frit_mlir_string(frit_arena *arena, frit_str string) {
    return frit_mlir_new_attr(arena, (frit_mlir_attr){.kind = FRIT_MLIR_STRING, .bytes = string});
}

frit_mlir_attr *frit_mlir_collection(frit_arena *arena, frit_mlir_attr_kind kind, frit_mlir_entries entries) {
    frit_mlir_attr attr = {.kind = kind, .entries = entries};
    for (int i = 0; i < entries.count; i++)
        count_part(&attr.part_count, &attr.depth, entries.at[i].value->part_count, entries.at[i].value->depth);
    return frit_mlir_new_attr(arena, attr);
}

void frit_mlir_add(frit_arena *arena, frit_mlir_entries *entries, const char *name, frit_mlir_attr *value) {
    FRIT_PUSH(arena, *entries, (frit_mlir_entry){frit_str_of(name), value});
}

void frit_mlir_add_int(frit_arena *arena, frit_mlir_entries *entries, const char *name, int64_t value) {
    frit_mlir_add(arena, entries, name, frit_mlir_number(arena, FRIT_I64, (uint64_t)value));
}

frit_mlir_attr *frit_mlir_find(frit_mlir_entries entries, const char *name) {
    frit_str wanted = frit_str_of(name);
    for (int i = 0; i < entries.count; i++) {
        frit_mlir_attr *value = entries.at[i].value;
        if (frit_str_equal(entries.at[i].name, wanted))
            return value;
        frit_mlir_attr *field = value->kind == FRIT_MLIR_FIELDS ? frit_mlir_find(value->entries, name) : NULL;
        if (field)
            return field;
    }
    return NULL;
}

frit_mlir_attr *frit_mlir_member(const frit_mlir_attr *dictionary, const char *name) {
    return dictionary ? frit_mlir_find(dictionary->entries, name) : NULL;
}

frit_mlir_op *frit_mlir_new_op(frit_arena *arena, int *count) {
    if (++*count > FRIT_MAX_OPS)
        frit_fail(FRIT_RESOURCE_EXHAUSTED, "the program has more than %d ops; use loops in place of unrolled code",
                  FRIT_MAX_OPS);
    return FRIT_NEW(arena, frit_mlir_op);
}
