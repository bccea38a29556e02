#include "library/calls.h"

#include "ops/scalar.h"

const frit_node *build_call(frit_arena *arena, const char *target, const frit_type *operands, const frit_type *results,
                            const option *options) {
    frit_builder b = frit_builder_begin(arena);
    frit_attribute *config = FRIT_NEW(arena, frit_attribute), *entries = FRIT_ARRAY(arena, frit_attribute, 5);
    *config = (frit_attribute){.kind = FRIT_ATTRIBUTE_DICTIONARY, .entries = entries};
    for (; options && options->name; options++)
        entries[config->entry_count++] = (frit_attribute){.kind = FRIT_ATTRIBUTE_SCALAR,
                                                          .name = frit_str_of(options->name),
                                                          .type = frit_scalar_type(FRIT_U8),
                                                          .bytes = {frit_arena_copy(arena, &options->value, 1), 1}};
    const frit_node *parameters[4];
    frit_custom_call_attrs attrs = {frit_str_of(target), .api_version = 4, .backend_config = config, .laid_out = true};
    frit_node sketch = {
        .op = FRIT_OP_CUSTOM_CALL, .operands = parameters, .result_types = results, .attrs.custom_call = &attrs};
    for (; operands->dtype != FRIT_TOKEN; operands++)
        parameters[sketch.operand_count++] = frit_build_parameter(&b, *operands);
    while (results[sketch.result_count].dtype != FRIT_TOKEN)
        sketch.result_count++;
    return frit_build(&b, sketch);
}

frit_routine make_call(frit_arena *arena, const frit_library_options *options, const frit_operation *operation) {
    frit_routine routine;
    CHECK(frit_prepare_custom_call(arena, options, operation, &routine));
    return routine;
}

const char *lapack_name(frit_arena *arena, frit_dtype dtype, const char *routine) {
    return frit_format(arena, "lapack_%c%s_ffi", "sdcz"[dtype - FRIT_F32], routine);
}

double complex at(frit_dtype dtype, const void *array, int64_t index) {
    const char *element = (const char *)array + index * frit_dtypes[dtype].bytes;
    frit_dtype real = frit_real_dtype(dtype);
    return frit_load_number(real, element) +
           (real == dtype ? 0 : frit_load_number(real, element + frit_dtypes[real].bytes)) * I;
}
