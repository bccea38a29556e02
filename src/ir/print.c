/* Functions, regions and ops. An op has its pretty form where that is short, and otherwise the generic one. */
#include "ir/print.h"

#include "base/table.h"
#include "ir/print_attrs.h"
#include "ir/print_collectives.h"
#include "ir/print_values.h"
#include "ir/spelling.h"
#include "ops/location.h"

#include <inttypes.h>

typedef struct symbol {
    const frit_function *function;
    frit_str name;
} symbol;

typedef struct printer {
    frit_text *text;
    frit_arena *arena;
    bool with_locations;
    int device_count;              /* If 0, collectives are printed as the custom calls that they are. */
    FRIT_VECTOR(symbol *) symbols; /* In the order of their first mention, which is that of printing. */
    frit_table by_function, by_name;
} printer;

/* A function or a region being printed. Its values are numbered after those around it, since MLIR forbids shadowing. */
typedef struct scope {
    const frit_function *function;
    int first_number, indent;
    /* StableHLO's branches have no parameters. So a branch prints the operands of its case, which belong to the outer
     * scope. */
    const frit_node *branch_of;
    const struct scope *outer;
} scope;

static bool has_function(const void *item, const void *function) {
    return ((const symbol *)item)->function == function;
}

static bool has_name(const void *item, const void *name) {
    return frit_str_equal(((const symbol *)item)->name, *(const frit_str *)name);
}

static frit_str symbol_for(printer *p, const frit_function *function, frit_str wish) {
    uint64_t hash = frit_hash_word(0, (uintptr_t)function);
    symbol *known = frit_table_find(&p->by_function, hash, has_function, function);
    if (known)
        return known->name;
    frit_str name = wish.size ? wish : frit_str_of("region");
    while (frit_table_find(&p->by_name, frit_hash_bytes(0, name.data, name.size), has_name, &name))
        name = frit_str_of(frit_format(p->arena, "%.*s_%d", FRIT_STR_ARG(name), p->symbols.count));
    known = FRIT_COPY(p->arena, symbol, (&(symbol){function, name}), 1);
    frit_table_add(p->arena, &p->by_function, hash, known);
    frit_table_add(p->arena, &p->by_name, frit_hash_bytes(0, name.data, name.size), known);
    FRIT_PUSH(p->arena, p->symbols, known);
    return name;
}

static void print_symbol(const printer *p, frit_str name) {
    frit_print(p->text, "@");
    frit_print_name(p->text, name);
}

static void print_callee(printer *p, const frit_function *function) {
    print_symbol(p, symbol_for(p, function, function->name));
}

static void print_value(const printer *p, const scope *s, const frit_node *node) {
    if (node->op == FRIT_OP_PARAMETER && s->branch_of) {
        print_value(p, s->outer, s->branch_of->operands[node->id + 1]);
    } else if (node->op == FRIT_OP_RESULT) {
        print_value(p, s, node->operands[0]);
        if (node->operands[0]->result_count > 1)
            frit_text_printf(p->text, "#%" PRId64, node->attrs.position->index);
    } else {
        frit_text_printf(p->text, "%%%s%d", node->op == FRIT_OP_PARAMETER ? "arg" : "", s->first_number + node->id);
    }
}

static void print_values(const printer *p, const scope *s, const frit_node *const *nodes, int count) {
    for (int i = 0; i < count; i++) {
        frit_print(p->text, i ? ", " : "");
        print_value(p, s, nodes[i]);
    }
}

static void print_types(const printer *p, const frit_node *const *nodes, int count) {
    for (int i = 0; i < count; i++) {
        frit_print(p->text, i ? ", " : "");
        frit_print_type(p->text, nodes[i]->type);
    }
}

static int printed_operand_count(const frit_node *node) {
    return node->op == FRIT_OP_CASE ? 1 : node->operand_count;
}

static void print_operand_list(const printer *p, const scope *s, const frit_node *node) {
    frit_print(p->text, "(");
    print_values(p, s, node->operands, printed_operand_count(node));
    frit_print(p->text, ")");
}

static void print_signature(const printer *p, const frit_node *node) {
    int count = frit_result_count(node);
    frit_print(p->text, " : (");
    print_types(p, node->operands, printed_operand_count(node));
    frit_print(p->text, count == 1 ? ") -> " : ") -> (");
    for (int i = 0; i < count; i++) {
        frit_print(p->text, i ? ", " : "");
        frit_print_type(p->text, frit_result_type(node, i));
    }
    frit_print(p->text, count == 1 ? "" : ")");
}

/* Elementwise ops on one type, and iotas, name only that type. */
static void print_short_signature(const printer *p, const frit_node *node) {
    bool is_uniform =
        node->op == FRIT_OP_IOTA || (frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE) &&
                                     !frit_has_trait(node, FRIT_TRAIT_DECLARED) && node->op != FRIT_OP_SELECT);
    for (int i = 0; i < node->operand_count; i++)
        is_uniform &= frit_type_equal(node->operands[i]->type, node->type);
    if (!is_uniform) {
        print_signature(p, node);
        return;
    }
    frit_print(p->text, " : ");
    frit_print_type(p->text, node->type);
}

static void print_location(const printer *p, const frit_location *location) {
    if (!p->with_locations || !location || (!location->name.size && !location->file.size))
        return;
    bool has_both = location->name.size && location->file.size;
    frit_print(p->text, " loc(");
    if (location->name.size)
        frit_print_string(p->text, frit_name_stack(p->text->arena, location));
    frit_print(p->text, has_both ? "(" : "");
    if (location->file.size) {
        frit_print_string(p->text, location->file);
        frit_text_printf(p->text, ":%d:%d", (int)frit_max(location->line, 0), (int)frit_max(location->column, 0));
    }
    frit_print(p->text, has_both ? "))" : ")");
}

static void new_line(const printer *p, int indent) {
    frit_text_printf(p->text, "\n%*s", 2 * indent, "");
}

static void print_parameter(const printer *p, const scope *s, int index) {
    frit_print(p->text, index ? ", " : "");
    print_value(p, s, s->function->nodes[index]);
    frit_print(p->text, ": ");
    frit_print_type(p->text, s->function->nodes[index]->type);
}

static void print_body(printer *p, const scope *s);

static scope region_scope(const scope *outer, const frit_node *node, int index) {
    return (scope){node->regions[index], outer->first_number + outer->function->node_count, outer->indent + 1,
                   node->op == FRIT_OP_CASE ? node : NULL, outer};
}

static void print_generic(printer *p, const scope *s, const frit_node *node) {
    frit_text_printf(p->text, "\"%s\"", frit_ops[node->op].name);
    print_operand_list(p, s, node);
    for (int r = 0; r < node->region_count; r++) {
        scope inner = region_scope(s, node, r);
        frit_print(p->text, r ? ", {" : " ({");
        if (!inner.branch_of) {
            new_line(p, s->indent);
            frit_print(p->text, "^bb0(");
            for (int i = 0; i < inner.function->parameter_count; i++)
                print_parameter(p, &inner, i);
            frit_print(p->text, "):");
        }
        print_body(p, &inner);
    }
    frit_print(p->text, node->region_count ? ")" : "");
    if (node->attrs.any) {
        frit_print(p->text, " {");
        frit_print_entries(p->text, node);
        frit_print(p->text, "}");
    }
    print_signature(p, node);
}

static void print_custom_call(printer *p, const scope *s, const frit_node *node) {
    frit_print(p->text, "stablehlo.custom_call ");
    /* StableHLO lacks these two, and XLA refuses CHLO's. */
    const char *name = node->op == FRIT_OP_ERF     ? "frit.erf"
                       : node->op == FRIT_OP_TOP_K ? "frit.top_k"
                                                   : frit_ops[node->op].name;
    print_symbol(p, node->op == FRIT_OP_CUSTOM_CALL ? node->attrs.custom_call->call_target_name : frit_str_of(name));
    print_operand_list(p, s, node);
    frit_print(p->text, " {");
    frit_print_entries(p->text, node);
    for (int r = 0; r < node->region_count; r++) {
        frit_print(p->text, r ? ", " : ", called_computations = [");
        print_callee(p, node->regions[r]);
    }
    frit_print(p->text, node->region_count ? "]}" : "}");
    print_signature(p, node);
}

static void print_while(printer *p, const scope *s, const frit_node *node) {
    scope condition = region_scope(s, node, 0), body = region_scope(s, node, 1);
    frit_print(p->text, "stablehlo.while(");
    for (int i = 0; i < node->operand_count; i++) {
        frit_print(p->text, i ? ", " : "");
        print_value(p, &body, body.function->nodes[i]);
        frit_print(p->text, " = ");
        print_value(p, s, node->operands[i]);
    }
    frit_print(p->text, node->operand_count ? ") : " : ")");
    print_types(p, node->operands, node->operand_count);
    frit_print(p->text, " cond {");
    print_body(p, &condition);
    frit_print(p->text, " do {");
    print_body(p, &body);
}

static void print_dimension_pair(const printer *p, const char *keyword, frit_ints lhs, frit_ints rhs) {
    frit_text_printf(p->text, ", %s = %s x %s", keyword, frit_ints_name(p->arena, lhs), frit_ints_name(p->arena, rhs));
}

static void print_ranges(const printer *p, const frit_slice_attrs *slice) {
    frit_print(p->text, " [");
    for (int d = 0; d < slice->strides.count; d++) {
        frit_text_printf(p->text, "%s%" PRId64 ":%" PRId64, d ? ", " : "", slice->start_indices.at[d],
                         slice->limit_indices.at[d]);
        if (slice->strides.at[d] != 1)
            frit_text_printf(p->text, ":%" PRId64, slice->strides.at[d]);
    }
    frit_print(p->text, "]");
}

static void print_pretty(const printer *p, const scope *s, const frit_node *node) {
    frit_text_printf(p->text, "%s ", frit_ops[node->op].name);
    if (node->op == FRIT_OP_COMPARE)
        frit_text_printf(p->text, "%s, ",
                         frit_enum_word("comparison_direction", node->attrs.compare->comparison_direction));
    print_values(p, s, node->operands, node->operand_count);
    switch (node->op) {
    case FRIT_OP_COMPARE:
        frit_print(p->text, node->attrs.compare->total_order ? ", TOTALORDER" : "");
        print_signature(p, node);
        return;
    case FRIT_OP_SLICE: print_ranges(p, node->attrs.slice); break;
    case FRIT_OP_REDUCE_PRECISION:
        frit_text_printf(p->text, ", format = e%" PRId64 "m%" PRId64, node->attrs.precision->exponent_bits,
                         node->attrs.precision->mantissa_bits);
        break;
    case FRIT_OP_DOT: {
        const frit_dot_attrs *dot = node->attrs.dot;
        if (dot->lhs_batching_dimensions.count)
            print_dimension_pair(p, "batching_dims", dot->lhs_batching_dimensions, dot->rhs_batching_dimensions);
        print_dimension_pair(p, "contracting_dims", dot->lhs_contracting_dimensions, dot->rhs_contracting_dimensions);
        frit_print_dot_precision(p->text, dot);
        break;
    }
    default: frit_print_keywords(p->text, node);
    }
    print_short_signature(p, node);
}

static void print_reduce(printer *p, const scope *s, const frit_node *node) {
    frit_op monoid = frit_monoid_of(node->regions[0]);
    if (monoid == FRIT_OP_COUNT || node->regions[0]->node_count != 3 || node->regions[0]->results[0]->operands[0]->id) {
        print_generic(p, s, node);
        return;
    }
    frit_print(p->text, "stablehlo.reduce(");
    print_value(p, s, node->operands[0]);
    frit_print(p->text, " init: ");
    print_value(p, s, node->operands[1]);
    frit_text_printf(p->text, ") applies %s across dimensions = %s", frit_ops[monoid].name,
                     frit_ints_name(p->arena, node->attrs.axes->dimensions));
    print_signature(p, node);
}

static void print_op(printer *p, const scope *s, const frit_node *node) {
    switch (node->op) {
    case FRIT_OP_CONSTANT:
        frit_print(p->text, "stablehlo.constant ");
        frit_print_elements(p->text, node->type, node->attrs.constant->value.data);
        break;
    case FRIT_OP_CALL:
        frit_print(p->text, "func.call ");
        print_callee(p, node->regions[0]);
        print_operand_list(p, s, node);
        print_signature(p, node);
        break;
    case FRIT_OP_CUSTOM_CALL:
    case FRIT_OP_ERF:
    case FRIT_OP_RAGGED_DOT:
    case FRIT_OP_SEARCH:
    case FRIT_OP_TOP_K:
    case FRIT_OP_MULTIPLY_ADD:
    case FRIT_OP_ATTENTION:
    case FRIT_OP_ATTENTION_GRADIENT:
    case FRIT_OP_WINDOWS:
    case FRIT_OP_SCAN: print_custom_call(p, s, node); break;
    case FRIT_OP_WHILE: print_while(p, s, node); break;
    case FRIT_OP_REDUCE: print_reduce(p, s, node); break;
    case FRIT_OP_COMPARE:
    case FRIT_OP_SLICE:
    case FRIT_OP_REDUCE_PRECISION:
    case FRIT_OP_DOT: print_pretty(p, s, node); break;
    case FRIT_OP_AFTER_ALL:
    case FRIT_OP_OPTIMIZATION_BARRIER:
    case FRIT_OP_CASE: print_generic(p, s, node); break;
    default:
        if (frit_has_keywords(node->op))
            print_pretty(p, s, node);
        else
            print_generic(p, s, node);
    }
}

static void print_collective(const printer *p, const scope *s, const frit_node *node) {
    frit_text operands = {.arena = p->arena};
    print_values(&(printer){.text = &operands}, s, node->operands, node->operand_count);
    frit_print_collective(p->text, node, p->device_count, frit_format(p->arena, "\n%*s", 2 * s->indent, ""),
                          s->first_number + node->id, operands.data);
    print_location(p, node->location);
}

/* Writes the ops, the return and the closing brace. */
static void print_body(printer *p, const scope *s) {
    const frit_function *function = s->function;
    for (int i = function->parameter_count; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        if (node->op == FRIT_OP_RESULT)
            continue;
        if (p->device_count && frit_is_standard_collective(p->arena, node, p->device_count)) {
            print_collective(p, s, node);
            continue;
        }
        new_line(p, s->indent);
        if (frit_result_count(node)) {
            print_value(p, s, node);
            if (node->result_count > 1)
                frit_text_printf(p->text, ":%d", node->result_count);
            frit_print(p->text, " = ");
        }
        print_op(p, s, node);
        print_location(p, node->location);
    }
    new_line(p, s->indent);
    frit_print(p->text, s->outer ? "stablehlo.return" : "return");
    frit_print(p->text, function->result_count ? " " : "");
    print_values(p, s, function->results, function->result_count);
    frit_print(p->text, function->result_count ? " : " : "");
    print_types(p, function->results, function->result_count);
    new_line(p, s->indent - 1);
    frit_print(p->text, "}");
}

/* `module` is NULL for any function but the entry. */
static void print_function(printer *p, const symbol *named, const frit_module *module) {
    const frit_function *function = named->function;
    scope s = {function, .indent = 2};
    frit_text_printf(p->text, "  func.func %s ", module ? "public" : "private");
    print_symbol(p, named->name);
    frit_print(p->text, "(");
    for (int i = 0; i < function->parameter_count; i++) {
        print_parameter(p, &s, i);
        if (!module || !module->parameters || !module->parameters[i].donated)
            continue;
        if (module->parameters[i].alias >= 0)
            frit_text_printf(p->text, " {tf.aliasing_output = %d : i32}", module->parameters[i].alias);
        else
            frit_print(p->text, " {jax.buffer_donor = true}");
    }
    frit_print(p->text, ") -> (");
    for (int i = 0; i < function->result_count; i++) {
        frit_print(p->text, i ? ", " : "");
        frit_print_type(p->text, function->results[i]->type);
        if (module && module->result_memory_kinds && module->result_memory_kinds[i].size) {
            frit_print(p->text, " {mhlo.memory_kind = ");
            frit_print_string(p->text, module->result_memory_kinds[i]);
            frit_print(p->text, "}");
        }
    }
    frit_print(p->text, ") {");
    print_body(p, &s);
    frit_print(p->text, "\n");
}

static void print_module(frit_text *text, const frit_module *module, bool with_locations, int device_count) {
    printer p = {text, frit_arena_child(text->arena), .with_locations = with_locations, device_count};
    frit_print(text, "module ");
    print_symbol(&p, module->name.size ? module->name : frit_str_of("main"));
    frit_print(text, " {\n");
    symbol_for(&p, module->main, frit_str_of("main"));
    for (int i = 0; i < p.symbols.count; i++)
        print_function(&p, p.symbols.at[i], i ? NULL : module);
    frit_print(text, "}\n");
    frit_arena_end(p.arena);
}

void frit_print_module(frit_text *text, const frit_module *module, bool with_locations) {
    print_module(text, module, with_locations, 0);
}

void frit_print_device_module(frit_text *text, const frit_module *module, int device_count) {
    print_module(text, module, true, device_count);
}
