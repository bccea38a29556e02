/* What the entry declares of its parameters and results, where some sizes may be symbolic. */
#include "import/translate/translator.h"

typedef FRIT_VECTOR(frit_type) type_list;

static void add_leaves(const frit_site *site, const frit_mlir_type *type, type_list *types) {
    frit_charge(site, 1);
    for (int i = 0; i < type->member_count; i++)
        add_leaves(site, type->members[i], types);
    if (type->kind == FRIT_MLIR_TUPLE)
        return;
    frit_type array = type->dynamic && !type->unranked ? type->array : frit_static_type(site, type);
    int64_t *shape = FRIT_ARRAY(site->translator->arena, int64_t, array.shape.count);
    for (int d = 0; d < array.shape.count; d++)
        shape[d] = array.shape.at[d] == FRIT_MLIR_DYNAMIC ? FRIT_ANY_SIZE : array.shape.at[d];
    FRIT_PUSH(site->translator->arena, *types, (frit_type){array.dtype, {shape, array.shape.count}});
}

frit_declared_signature frit_read_signature(const frit_site *site, frit_str name) {
    frit_translator *translator = site->translator;
    const frit_callee *entry = frit_find_callee(translator, name);
    const frit_mlir_block *body = frit_body_of_callee(site, entry, name);
    type_list parameters = {0}, results = {0};
    FRIT_VECTOR(frit_str) names = {0};
    for (int i = 0; i < body->argument_count; i++) {
        const frit_location *location = frit_resolve_location(translator, body->arguments[i].location);
        add_leaves(site, body->arguments[i].type, &parameters);
        while (names.count < parameters.count)
            FRIT_PUSH(translator->arena, names, location ? location->name : (frit_str){0});
    }
    add_leaves(site, frit_type_of_callee(site, entry)->members[1], &results);
    return (frit_declared_signature){parameters.count, results.count, parameters.at, results.at, names.at};
}

const frit_function *frit_specialize_entry(const frit_site *site, frit_str name, const frit_type *parameters) {
    frit_translator *translator = site->translator;
    frit_declared_signature declared = frit_read_signature(site, name);
    frit_import_scope *scope = FRIT_NEW(site->scratch, frit_import_scope);
    scope->builder = frit_builder_nested(site->b);
    frit_site call = {translator, scope, &scope->builder, site->scratch, .op = frit_find_callee(translator, name)->op};
    for (int i = 0; i < declared.parameter_count; i++) {
        frit_location named = {.name = declared.parameter_names[i]};
        scope->builder.location = FRIT_COPY(translator->arena, frit_location, &named, 1);
        FRIT_PUSH(site->scratch, call.operands, frit_build_parameter(&scope->builder, parameters[i]));
    }
    scope->builder.location = NULL;
    frit_call_function(&call, name);
    scope->results = call.results;
    return frit_close_scope(scope, frit_str_copy(translator->arena, name));
}
