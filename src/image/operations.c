/* An op's attributes are a list of numbers, with the fields in the order of its schema:
 *
 *   a number or a bool    itself                 a string       its slice of `data`
 *   a list                its length, and it     an attribute   its index, or -1
 *   a dot's algorithm     its numbers */
#include "image/operations.h"

#include "ops/sub_byte.h"

#include "image/check.h"

enum { ALGORITHM_NUMBERS = sizeof(frit_dot_algorithm) / sizeof(int64_t) };

void frit_encode_origin(frit_image_builder *b, frit_image_step *step, frit_op op, const frit_location *location) {
    step->op = op;
    if (!location)
        return;
    step->line = location->line;
    step->column = location->column;
    if (location->file.size)
        step->file = frit_add_string(b, location->file);
    else
        step->name = frit_add_string(b, location->name);
}

static frit_image_attribute encode_attribute(frit_image_builder *b, const frit_attribute *attribute) {
    frit_image_attribute *entries = FRIT_ARRAY(b->arena, frit_image_attribute, attribute->entry_count);
    for (int i = 0; i < attribute->entry_count; i++)
        entries[i] = encode_attribute(b, &attribute->entries[i]);
    frit_image_attribute record = {.kind = attribute->kind, .entries = {b->attributes.count, attribute->entry_count}};
    for (int i = 0; i < attribute->entry_count; i++)
        FRIT_PUSH(b->arena, b->attributes, entries[i]);
    record.type = frit_add_type(b, attribute->type);
    record.name = frit_add_string(b, attribute->name);
    record.bytes = frit_add_string(b, attribute->bytes);
    return record;
}

typedef FRIT_VECTOR(int64_t) number_list;

static void append_numbers(frit_arena *arena, number_list *list, frit_ints numbers) {
    for (int i = 0; i < numbers.count; i++)
        FRIT_PUSH(arena, *list, numbers.at[i]);
}

static void encode_field(frit_image_builder *b, number_list *list, frit_field_kind kind, const void *value) {
    switch (kind) {
    case FRIT_FIELD_INT: FRIT_PUSH(b->arena, *list, *(const int64_t *)value); break;
    case FRIT_FIELD_BOOL: FRIT_PUSH(b->arena, *list, *(const bool *)value); break;
    case FRIT_FIELD_ALGORITHM: append_numbers(b->arena, list, (frit_ints){value, ALGORITHM_NUMBERS}); break;
    case FRIT_FIELD_INTS:
        FRIT_PUSH(b->arena, *list, ((const frit_ints *)value)->count);
        append_numbers(b->arena, list, *(const frit_ints *)value);
        break;
    case FRIT_FIELD_STRING:
    case FRIT_FIELD_ELEMENTS: {
        frit_image_slice string = frit_add_string(b, *(const frit_str *)value);
        append_numbers(b->arena, list, FRIT_INTS(string.first, string.count));
        break;
    }
    case FRIT_FIELD_ATTRIBUTE: {
        const frit_attribute *attribute = *(const frit_attribute *const *)value;
        if (attribute)
            FRIT_PUSH(b->arena, b->attributes, encode_attribute(b, attribute));
        FRIT_PUSH(b->arena, *list, attribute ? b->attributes.count - 1 : -1);
        break;
    }
    }
}

void frit_encode_operation(frit_image_builder *b, frit_image_step *step, const frit_operation *operation) {
    step->library.operand_count = operation->operand_count;
    step->library.types = (frit_image_slice){b->types.count, operation->operand_count + operation->result_count};
    for (int i = 0; i < operation->operand_count; i++)
        frit_add_type(b, operation->operand_types[i]);
    for (int i = 0; i < operation->result_count; i++)
        frit_add_type(b, operation->result_types[i]);
    const frit_schema *schema = frit_ops[operation->op].schema;
    number_list list = {0};
    for (const frit_field *field = schema->fields; field < schema->fields + schema->field_count; field++)
        encode_field(b, &list, field->kind, (const char *)operation->attrs.any + field->offset);
    step->library.attributes = frit_add_list(b, (frit_ints){list.at, list.count});
}

frit_image_decoder frit_begin_decoding(frit_arena *arena, const frit_image *image) {
    frit_type *types = FRIT_ARRAY(arena, frit_type, image->types.count);
    for (int i = 0; i < image->types.count; i++)
        types[i] = (frit_type){(frit_dtype)image->types.at[i].dtype, frit_image_list(image, image->types.at[i].shape)};
    frit_attribute *attributes = FRIT_ARRAY(arena, frit_attribute, image->attributes.count);
    for (int i = 0; i < image->attributes.count; i++) {
        const frit_image_attribute *record = &image->attributes.at[i];
        attributes[i] = (frit_attribute){.kind = (unsigned)record->kind,
                                         .name = frit_image_string(image, record->name),
                                         .type = types[record->type],
                                         .bytes = frit_image_string(image, record->bytes),
                                         .entries = attributes + record->entries.first,
                                         .entry_count = (int)record->entries.count};
    }
    return (frit_image_decoder){arena, image, types, attributes};
}

frit_location frit_location_of_step(const frit_image *image, const frit_image_step *step) {
    return (frit_location){.file = frit_image_string(image, step->file),
                           .line = (int)step->line,
                           .column = (int)step->column,
                           .name = frit_image_string(image, step->name)};
}

static const int64_t *take_numbers(frit_ints *rest, int64_t count) {
    frit_require_of_image(count >= 0 && count <= rest->count, "an op has all its attributes");
    const int64_t *taken = rest->at;
    *rest = (frit_ints){rest->at + count, rest->count - (int)count};
    return taken;
}

static void decode_field(const frit_image_decoder *d, frit_ints *rest, frit_field_kind kind, void *value) {
    const int64_t *first = take_numbers(rest, kind == FRIT_FIELD_ALGORITHM ? ALGORITHM_NUMBERS : 1);
    switch (kind) {
    case FRIT_FIELD_INT: *(int64_t *)value = *first; break;
    case FRIT_FIELD_BOOL: *(bool *)value = *first != 0; break;
    case FRIT_FIELD_ALGORITHM: memcpy(value, first, sizeof(frit_dot_algorithm)); break;
    case FRIT_FIELD_INTS: *(frit_ints *)value = (frit_ints){take_numbers(rest, *first), (int)*first}; break;
    case FRIT_FIELD_STRING:
    case FRIT_FIELD_ELEMENTS: {
        frit_image_slice string = {*first, *take_numbers(rest, 1)};
        frit_check_string(d->image, string);
        *(frit_str *)value = frit_image_string(d->image, string);
        break;
    }
    case FRIT_FIELD_ATTRIBUTE:
        frit_require_of_image(*first >= -1 && *first < d->image->attributes.count, "an attribute exists");
        *(const frit_attribute **)value = *first < 0 ? NULL : &d->attributes[*first];
        break;
    }
}

const frit_operation *frit_decode_operation(const frit_image_decoder *d, const frit_image_step *step) {
    const frit_schema *schema = frit_ops[step->op].schema;
    char *attrs = frit_arena_array(d->arena, 1, schema->size);
    frit_ints rest = frit_image_list(d->image, step->library.attributes);
    for (int i = 0; i < schema->field_count; i++)
        decode_field(d, &rest, schema->fields[i].kind, attrs + schema->fields[i].offset);
    frit_location location = frit_location_of_step(d->image, step);
    const frit_type *types = d->types + step->library.types.first;
    frit_operation operation = {.op = (frit_op)step->op,
                                .operand_count = (int)step->library.operand_count,
                                .result_count = (int)(step->library.types.count - step->library.operand_count),
                                .operand_types = types,
                                .result_types = types + step->library.operand_count,
                                .attrs.any = attrs,
                                .location = FRIT_COPY(d->arena, frit_location, &location, 1)};
    return FRIT_COPY(d->arena, frit_operation, &operation, 1);
}

frit_program_signature frit_decode_signature(const frit_image_decoder *d) {
    const frit_image *image = d->image;
    int count = image->values.count, parameters = (int)image->facts.parameter_count;
    frit_ints *layouts = FRIT_ARRAY(d->arena, frit_ints, count);
    frit_str *kinds = FRIT_ARRAY(d->arena, frit_str, count - parameters);
    frit_str *names = FRIT_ARRAY(d->arena, frit_str, parameters);
    bool *is_donated = FRIT_ARRAY(d->arena, bool, parameters);
    int *aliases = FRIT_ARRAY(d->arena, int, count - parameters);
    frit_program_signature signature = {.name = frit_image_string(image, image->facts.name),
                                        .parameter_count = parameters,
                                        .result_count = count - parameters,
                                        .parameters = d->types,
                                        .results = d->types + parameters,
                                        .parameter_layouts = layouts,
                                        .result_layouts = layouts + parameters,
                                        .parameter_names = names,
                                        .result_memory_kinds = kinds,
                                        .is_donated = is_donated,
                                        .result_aliases = aliases};
    for (int i = 0; i < count; i++) {
        const frit_image_value *value = &image->values.at[i];
        int64_t bytes = frit_stored_bytes(d->types[i], image->facts.packs_sub_bytes);
        layouts[i] = frit_image_list(image, value->layout);
        if (i < parameters) {
            names[i] = frit_image_string(image, value->name);
            is_donated[i] = value->is_donated != 0;
            signature.argument_bytes = frit_add_saturating(signature.argument_bytes, bytes);
            continue;
        }
        kinds[i - parameters] = frit_image_string(image, value->memory_kind);
        aliases[i - parameters] = (int)value->alias;
        if (value->alias < 0)
            signature.result_bytes = frit_add_saturating(signature.result_bytes, bytes);
    }
    return signature;
}
