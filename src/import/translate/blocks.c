/* Walks a block: finds each op's operands in the scope, runs its translation, and checks and binds its results. */
#include "import/translate/translator.h"

void frit_site_raise(const frit_site *site, frit_status error) {
    *site->translator->current = site->op;
    frit_raise(frit_blame(error, site->op->name->text.data, site->b->location));
}

void frit_charge(const frit_site *site, int64_t work) {
    site->translator->work += work;
    if (site->translator->work > FRIT_MAX_OPS_AND_VALUES)
        frit_site_raise(site, frit_errorf(FRIT_RESOURCE_EXHAUSTED,
                                          "the program has more than %d ops and values; use loops in place of "
                                          "unrolled code",
                                          FRIT_MAX_OPS_AND_VALUES));
}

void frit_yield(frit_site *site, const frit_node *node) {
    FRIT_PUSH(site->scratch, site->results, node);
}

void frit_yield_results(frit_site *site, const frit_node *many, int count) {
    for (int i = 0; i < count; i++)
        frit_yield(site, frit_build_result(site->b, many, i));
}

void frit_yield_operands(frit_site *site) {
    site->results = site->operands;
}

static bool type_admits(const frit_mlir_type *declared, frit_type actual) {
    if (declared->kind == FRIT_MLIR_UNKNOWN)
        return true;
    frit_ints shape = declared->array.shape;
    if (declared->array.dtype != actual.dtype || (!declared->unranked && shape.count != actual.shape.count))
        return false;
    for (int d = 0; d < shape.count; d++)
        if (shape.at[d] != actual.shape.at[d] && shape.at[d] != FRIT_MLIR_DYNAMIC)
            return false;
    return true;
}

static void check_leaves(const frit_site *site, const char *what, const frit_mlir_type *type,
                         const frit_node *const *nodes) {
    if (type->kind == FRIT_MLIR_UNSUPPORTED)
        frit_static_type(site, type);
    if (type->kind != FRIT_MLIR_TUPLE && !type_admits(type, nodes[0]->type))
        frit_reject(site, "%s is declared as %s, but is %s", what, frit_mlir_type_name(site->scratch, type),
                    frit_type_name(site->scratch, nodes[0]->type));
    for (int i = 0, first = 0; i < type->member_count; first += type->members[i++]->leaf_count)
        check_leaves(site, what, type->members[i], nodes + first);
}

void frit_check_declared(const frit_site *site, const char *what, const frit_mlir_type *type, frit_node_list nodes) {
    frit_charge(site, type->part_count);
    if (type->leaf_count != nodes.count)
        frit_reject(site, "%d values are declared, but there are %d", type->leaf_count, nodes.count);
    check_leaves(site, what, type, nodes.at);
}

static void bind(const frit_site *site, const char *what, frit_import_scope *scope, frit_mlir_value *values, int count,
                 frit_node_list nodes) {
    int64_t leaf_count = 0;
    for (int i = 0; i < count; i++) {
        frit_charge(site, values[i].type->part_count + 1);
        leaf_count += values[i].type->leaf_count;
    }
    if (leaf_count != nodes.count)
        frit_reject(site, "%d values are declared where there should be %d, each %s", (int)leaf_count, nodes.count,
                    what);
    for (int i = 0, first = 0; i < count; first += values[i++].type->leaf_count) {
        values[i].nodes = nodes.count ? nodes.at + first : NULL;
        values[i].scope = scope;
        if (nodes.count)
            check_leaves(site, what, values[i].type, values[i].nodes);
    }
}

typedef struct capture {
    const frit_node *node;
    int position;
} capture;

static bool captures_node(const void *item, const void *node) {
    return ((const capture *)item)->node == node;
}

void frit_take_captures(const frit_site *site, frit_import_scope *scope, int count) {
    while (scope->captured.count < count) {
        frit_charge(site, 1);
        frit_type type = scope->captures->nodes.at[scope->captured.count]->type;
        FRIT_PUSH(site->scratch, scope->captured, frit_build_parameter(&scope->builder, type));
    }
}

static const frit_node *pass_in(const frit_site *site, frit_import_scope *scope, const frit_node *outer_node) {
    frit_captures *captures = scope->captures;
    uint64_t hash = frit_hash_word(0, (uintptr_t)outer_node);
    capture *known = frit_table_find(&captures->positions, hash, captures_node, outer_node);
    if (!known) {
        known = FRIT_COPY(site->scratch, capture, (&(capture){outer_node, captures->nodes.count}), 1);
        frit_table_add(site->scratch, &captures->positions, hash, known);
        FRIT_PUSH(site->scratch, captures->nodes, outer_node);
    }
    frit_take_captures(site, scope, known->position + 1);
    return scope->captured.at[known->position];
}

/* Returns what stands in `scope` for a node of `owner`, which is `scope` or encloses it. A node from outside is
 * captured. */
static const frit_node *reach(const frit_site *site, frit_import_scope *scope, const frit_import_scope *owner,
                              const frit_node *node) {
    if (scope == owner)
        return node;
    if (!scope->outer)
        frit_reject(site, "an operand is defined outside the function");
    if (node->op == FRIT_OP_CONSTANT)
        return frit_build_like(&scope->builder, node, NULL);
    if (frit_splat_of(node))
        return frit_build_splat(&scope->builder, node->type, frit_splat_of(node));
    if (scope->captures)
        return pass_in(site, scope, reach(site, scope->outer, owner, node));
    const void *elements = frit_try_folding(site->translator, node);
    if (!elements)
        frit_unsupported(site, "an operand comes from outside the region and is not a constant; only the regions of "
                               "while, if and case may use such values");
    size_t size = (size_t)frit_type_bytes(node->type);
    return frit_build_constant(&scope->builder, node->type, frit_arena_copy(site->translator->arena, elements, size));
}

void frit_gather_leaves(frit_site *site, const frit_mlir_value *value, int first, int count) {
    if (!value->scope)
        frit_reject(site, "an operand is defined outside the function");
    frit_charge(site, count);
    for (int k = first; k < first + count; k++)
        FRIT_PUSH(site->scratch, site->operands, reach(site, site->scope, value->scope, value->nodes[k]));
}

static void gather_operands(frit_site *site) {
    for (int i = 0; i < site->op->operands.count; i++)
        frit_gather_leaves(site, site->op->operands.at[i], 0, site->op->operands.at[i]->type->leaf_count);
}

const frit_translation *frit_find_translation(const frit_translation *table, frit_str name) {
    while (table->name && !frit_str_is(name, table->name))
        table++;
    return table->name ? table : NULL;
}

void frit_apply_translation(frit_site *site, const frit_translation *translation) {
    if (translation->operand_count >= 0 && translation->operand_count != site->operands.count)
        frit_reject(site, "expected %d operands, but got %d", translation->operand_count, site->operands.count);
    site->variant = translation->variant;
    translation->translate(site);
}

/* Returns FRIT_OP_COUNT if no op of the graph IR has the name. */
static frit_op op_named(frit_str name) {
    frit_op op = FRIT_OP_CONSTANT;
    while (op < FRIT_OP_COUNT && !frit_str_is(name, frit_ops[op].name))
        op++;
    return op;
}

static const frit_translation *translation_of(const frit_site *site) {
    const frit_translation *tables[] = {
        frit_control_translations,  frit_sugar_translations,       frit_dynamic_translations, frit_device_translations,
        frit_sharding_translations, frit_custom_call_translations, frit_chlo_translations};
    frit_mlir_name *name = site->op->name;
    for (size_t i = 0; !name->translation && i < FRIT_COUNT(tables); i++)
        name->translation = frit_find_translation(tables[i], name->text);
    if (name->translation)
        return name->translation;
    frit_op op = op_named(name->text);
    if (op == FRIT_OP_COUNT)
        frit_unsupported(site, "Frit does not know this op");
    frit_translation plain = {frit_ops[op].name, frit_translate_plain, frit_ops[op].operand_count, (int)op};
    return name->translation = FRIT_COPY(site->scratch, frit_translation, &plain, 1);
}

static bool is_return(const frit_mlir_op *op) {
    frit_str name = op->name->text;
    return frit_str_is(name, "stablehlo.return") || frit_str_is(name, "func.return") || frit_str_is(name, "sdy.return");
}

static frit_site enter_op(const frit_site *outer, frit_import_scope *scope, const frit_mlir_op *op) {
    frit_translator *translator = outer->translator;
    const frit_location *location = frit_resolve_location(translator, op->location);
    scope->builder.location = location ? location : outer->b->location;
    *translator->current = op;
    frit_site site = {translator, scope, &scope->builder, translator->scratch, .op = op};
    frit_charge(&site, 1);
    return site;
}

frit_node_list frit_translate_block(const frit_site *site, frit_import_scope *scope, const frit_mlir_block *block,
                                    frit_node_list arguments) {
    frit_translator *translator = site->translator;
    if (++translator->depth > FRIT_MAX_NESTING)
        frit_reject(site, "regions and calls nest more than %d deep", FRIT_MAX_NESTING);
    translator->deepest = (int)frit_max(translator->deepest, translator->depth);
    int last = block->ops.count - 1;
    if (last < 0 || !is_return(block->ops.at[last]))
        frit_reject(site, "a region does not end with a return");
    bind(site, "a region's parameter", scope, block->arguments, block->argument_count, arguments);
    const frit_location *location = scope->builder.location;
    for (int i = 0; i < last; i++) {
        frit_site inner = enter_op(site, scope, block->ops.at[i]);
        const frit_translation *translation = translation_of(&inner);
        if (translation->operand_count != FRIT_GATHERS_ITSELF)
            gather_operands(&inner);
        (frit_has_quantized_arrays(inner.op) ? frit_translate_quantized : frit_apply_translation)(&inner, translation);
        if (translator->sharded)
            frit_constrain_results(&inner);
        bind(&inner, "a result", scope, inner.op->results, inner.op->result_count, inner.results);
    }
    frit_site end = enter_op(site, scope, block->ops.at[last]);
    gather_operands(&end);
    scope->builder.location = location;
    *translator->current = site->op;
    translator->depth--;
    return end.operands;
}

const frit_mlir_block *frit_region_of(const frit_site *site, int index) {
    if (index >= site->op->regions.count)
        frit_reject(site, "a region is missing");
    return site->op->regions.at[index];
}

static void add_parameters(const frit_site *site, frit_import_scope *scope, const frit_mlir_type *type,
                           frit_node_list *list) {
    frit_charge(site, 1);
    if (type->kind != FRIT_MLIR_TUPLE)
        FRIT_PUSH(site->scratch, *list, frit_build_parameter(&scope->builder, frit_static_type(site, type)));
    for (int i = 0; i < type->member_count; i++)
        add_parameters(site, scope, type->members[i], list);
}

frit_import_scope *frit_open_scope(const frit_site *site, frit_import_scope *outer, const frit_mlir_block *block,
                                   frit_captures *captures, const frit_node_list *like) {
    frit_import_scope *scope = FRIT_NEW(site->scratch, frit_import_scope);
    *scope = (frit_import_scope){frit_builder_nested(site->b), outer, .captures = captures};
    frit_node_list parameters = {0};
    for (int i = 0; like && i < like->count; i++)
        FRIT_PUSH(site->scratch, parameters, frit_build_parameter(&scope->builder, like->at[i]->type));
    for (int i = 0; !like && i < block->argument_count; i++) {
        scope->builder.location = frit_resolve_location(site->translator, block->arguments[i].location);
        add_parameters(site, scope, block->arguments[i].type, &parameters);
    }
    scope->builder.location = site->b->location;
    scope->results = frit_translate_block(site, scope, block, parameters);
    return scope;
}

const frit_function *frit_close_scope(frit_import_scope *scope, frit_str name) {
    return frit_builder_end(&scope->builder, name, scope->results.at, scope->results.count);
}

const frit_function *frit_closed_region(const frit_site *site, int index) {
    return frit_close_scope(frit_open_scope(site, site->scope, frit_region_of(site, index), NULL, NULL), (frit_str){0});
}
