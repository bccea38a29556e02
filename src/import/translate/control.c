/* Calls, loops, branches and tuples. */
#include "import/translate/translator.h"

#include <inttypes.h>

static bool is_callee_named(const void *item, const void *name) {
    return frit_str_equal(((const frit_callee *)item)->name, *(const frit_str *)name);
}

frit_callee *frit_find_callee(const frit_translator *translator, frit_str name) {
    return frit_table_find(&translator->functions, frit_hash_bytes(0, name.data, name.size), is_callee_named, &name);
}

const frit_mlir_block *frit_body_of_callee(const frit_site *site, const frit_callee *callee, frit_str name) {
    if (!callee || !callee->op->regions.count || !callee->op->regions.at[0]->ops.count)
        frit_reject(site, "the function @%.*s is not defined", FRIT_STR_ARG(name));
    return callee->op->regions.at[0];
}

static frit_callee *enter_callee(const frit_site *site, frit_str name) {
    frit_callee *callee = frit_find_callee(site->translator, name);
    frit_body_of_callee(site, callee, name);
    if (callee->is_active)
        frit_unsupported(site, "@%.*s calls itself; write the recursion as a loop", FRIT_STR_ARG(name));
    callee->is_active = true;
    return callee;
}

const frit_mlir_type *frit_type_of_callee(const frit_site *site, const frit_callee *callee) {
    const frit_mlir_attr *attr = frit_mlir_find(callee->op->attrs, "function_type");
    if (!attr || attr->kind != FRIT_MLIR_TYPE || attr->type->member_count != 2)
        frit_reject(site, "the function @%.*s has no type", FRIT_STR_ARG(callee->name));
    return attr->type;
}

const frit_function *frit_translate_callee(const frit_site *site, frit_str name) {
    frit_translator *translator = site->translator;
    frit_callee *callee = enter_callee(site, name);
    int deepest = translator->deepest;
    if (!callee->function || memcmp(&callee->grid, &translator->grid, sizeof callee->grid) != 0) {
        callee->grid = translator->grid;
        translator->deepest = translator->depth;
        frit_builder outside = frit_builder_begin(translator->arena);
        outside.location = frit_resolve_location(translator, callee->op->location);
        frit_site definition = {translator, NULL, &outside, site->scratch, .op = callee->op};
        frit_import_scope *scope = frit_open_scope(&definition, NULL, callee->op->regions.at[0], NULL, NULL);
        frit_check_declared(&definition, "a result", frit_type_of_callee(&definition, callee)->members[1],
                            scope->results);
        callee->function = frit_close_scope(scope, frit_str_copy(translator->arena, name));
        callee->height = translator->deepest - translator->depth;
        *translator->current = site->op;
    }
    translator->deepest = (int)frit_max(deepest, translator->depth + callee->height);
    if (translator->deepest > FRIT_MAX_NESTING)
        frit_reject(site, "regions and calls nest more than %d deep", FRIT_MAX_NESTING);
    callee->is_active = false;
    return callee->function;
}

/* JAX passes the value of each symbolic size to every function, as a parameter that it marks. This makes constants of
 * those operands, so that regions see them as such too. Returns whether there are any. */
static bool fold_sizes(frit_site *site, const frit_callee *callee) {
    const frit_mlir_attr *list = frit_mlir_find(callee->op->attrs, "arg_attrs");
    bool has_sizes = false;
    for (int i = 0; list && i < list->entries.count && i < site->operands.count; i++) {
        const frit_node *size = site->operands.at[i];
        const frit_mlir_attr *name = frit_mlir_member(list->entries.at[i].value, "jax.global_constant");
        const void *value = name && !size->type.shape.count ? frit_try_folding(site->translator, size) : NULL;
        if (value)
            site->operands.at[i] = frit_build_splat(site->b, size->type, value);
        has_sizes |= value != NULL;
    }
    return has_sizes;
}

/* A function with symbolic sizes is inlined, since they are known at the call. */
void frit_call_function(frit_site *site, frit_str name) {
    const frit_callee *known = frit_find_callee(site->translator, name);
    if (known && (fold_sizes(site, known) || frit_type_of_callee(site, known)->dynamic)) {
        frit_callee *callee = enter_callee(site, name);
        site->results = frit_translate_block(site, site->scope, callee->op->regions.at[0], site->operands);
        frit_check_declared(site, "a result", frit_type_of_callee(site, callee)->members[1], site->results);
        callee->is_active = false;
        return;
    }
    const frit_function *function = frit_translate_callee(site, name);
    frit_yield_sketch(site, (frit_node){.op = FRIT_OP_CALL, .regions = &function, .region_count = 1});
}

static void translate_call(frit_site *site) {
    frit_call_function(site, frit_string_attr(site, "callee"));
}

/* JAX sends decompositions of these that lose up to hundreds of ulps, so Frit uses its own formulas. */
static bool has_better_formula(const frit_site *site, frit_str name) {
    return (frit_str_is(name, "chlo.sinh") || frit_str_is(name, "chlo.cosh")) && site->operands.count == 1 &&
           frit_dtype_is(site->operands.at[0]->type.dtype, FRIT_KIND_FLOAT);
}

static void translate_composite(frit_site *site) {
    frit_str name = frit_string_attr(site, "name");
    if (frit_str_is(name, frit_ops[FRIT_OP_ERF].name)) {
        frit_yield_sketch(site, (frit_node){.op = FRIT_OP_ERF});
    } else if (frit_str_is(name, frit_ops[FRIT_OP_TOP_K].name)) {
        frit_top_k_attrs attrs = {
            frit_as_int(site, frit_mlir_member(frit_attr(site, "composite_attributes"), "k"), "k")};
        frit_yield_sketch(site, (frit_node){.op = FRIT_OP_TOP_K, .attrs.top_k = &attrs});
    } else if (has_better_formula(site, name)) {
        frit_apply_translation(site, frit_find_translation(frit_chlo_translations, name));
    } else {
        frit_call_function(site, frit_string_attr(site, "decomposition"));
    }
}

void frit_inline_region(frit_site *site) {
    site->results = frit_translate_block(site, site->scope, frit_region_of(site, 0), site->operands);
}

/* Translates the regions of a loop or a case. The values that they capture become further operands (lambda lifting),
 * which a loop's body passes on unchanged. */
static void build_control(frit_site *site, frit_op op, frit_node_list parameters) {
    int count = site->op->regions.count;
    frit_captures captures = {0};
    frit_import_scope **scopes = FRIT_ARRAY(site->scratch, frit_import_scope *, count);
    for (int i = 0; i < count; i++)
        scopes[i] = frit_open_scope(site, site->scope, frit_region_of(site, i), &captures, &parameters);
    const frit_function **regions = FRIT_ARRAY(site->scratch, const frit_function *, count);
    for (int i = 0; i < count; i++) {
        frit_take_captures(site, scopes[i], captures.nodes.count);
        for (int k = 0; op == FRIT_OP_WHILE && i == 1 && k < captures.nodes.count; k++)
            FRIT_PUSH(site->scratch, scopes[i]->results, scopes[i]->captured.at[k]);
        regions[i] = frit_close_scope(scopes[i], (frit_str){0});
    }
    for (int k = 0; k < captures.nodes.count; k++)
        FRIT_PUSH(site->scratch, site->operands, captures.nodes.at[k]);
    frit_node sketch = {op, .operands = site->operands.at, .operand_count = site->operands.count, .regions = regions,
                        .region_count = count};
    const frit_node *node = frit_build(site->b, sketch);
    frit_yield_results(site, node, op == FRIT_OP_WHILE ? parameters.count : node->result_count);
}

static void translate_while(frit_site *site) {
    build_control(site, FRIT_OP_WHILE, site->operands);
}

static void translate_case(frit_site *site) {
    build_control(site, FRIT_OP_CASE, (frit_node_list){0});
}

/* The branch for true comes first. */
static void translate_if(frit_site *site) {
    const frit_node *condition = site->operands.at[0];
    if (condition->type.dtype != FRIT_BOOL || site->op->regions.count != 2)
        frit_reject(site, "expected a tensor<i1> and two regions");
    site->operands.at[0] = frit_build_convert(site->b, frit_build_unary(site->b, FRIT_OP_NOT, condition), FRIT_I32);
    translate_case(site);
}

static void translate_tuple_element(frit_site *site) {
    int64_t index = frit_int_attr(site, "index");
    const frit_mlir_type *tuple = site->op->operands.count == 1 ? site->op->operands.at[0]->type : NULL;
    if (!tuple || index < 0 || index >= tuple->member_count)
        frit_reject(site, "expected a tuple with an element %" PRId64, index);
    int first = 0;
    for (int i = 0; i < index; i++)
        first += tuple->members[i]->leaf_count;
    frit_charge(site, index / FRIT_MAX_RANK);
    frit_gather_leaves(site, site->op->operands.at[0], first, tuple->members[index]->leaf_count);
    frit_yield_operands(site);
}

const frit_translation frit_control_translations[] = {
    {"func.call", translate_call, -1, 0},
    {"stablehlo.composite", translate_composite, -1, 0},
    {"stablehlo.while", translate_while, -1, 0},
    {"stablehlo.case", translate_case, 1, 0},
    {"stablehlo.if", translate_if, 1, 0},
    {"stablehlo.tuple", frit_yield_operands, -1, 0},
    {"stablehlo.get_tuple_element", translate_tuple_element, FRIT_GATHERS_ITSELF, 0},
    {"stablehlo.async_start", frit_inline_region, -1, 0},
    {"stablehlo.async_done", frit_yield_operands, -1, 0},
    {"builtin.unrealized_conversion_cast", frit_yield_operands, -1, 0},
    {0},
};
