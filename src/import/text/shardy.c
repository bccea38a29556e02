/* Shardy's attributes, StableHLO's own spelling of its meshes and axes, and the pretty forms of its ops. */
#include "import/shardy.h"
#include "import/text/parser.h"

typedef frit_mlir_attr *item_parser(frit_parser *p);

static frit_mlir_attr *make_list(frit_parser *p, frit_mlir_entries items) {
    return frit_mlir_collection(p->arena, FRIT_MLIR_LIST, items);
}

static frit_mlir_attr *parse_list(frit_parser *p, const char *opener, item_parser *parse, const char *closer) {
    frit_mlir_entries items = {0};
    for (frit_expect(p, opener); frit_next_item(p, items.count, closer);)
        frit_mlir_add(p->arena, &items, "", parse(p));
    return make_list(p, items);
}

static frit_mlir_attr *parse_name(frit_parser *p) {
    return frit_mlir_string(p->arena, frit_scan_string(p));
}

static frit_mlir_attr *parse_size(frit_parser *p) {
    return frit_mlir_number(p->arena, FRIT_I64, (uint64_t)frit_parse_count(p));
}

static bool accept_field(frit_parser *p, const char *before, const char *name) {
    if (!frit_accept(p, before))
        return false;
    frit_expect(p, name);
    frit_expect(p, "=");
    return true;
}

static void expect_field(frit_parser *p, const char *before, const char *name) {
    if (!accept_field(p, before, name))
        frit_expect(p, before);
}

/* '<' '[' (string '=' count),* ']' (',' 'device_ids' '=' list)? '>' */
frit_mlir_attr *frit_parse_mesh(frit_parser *p) {
    frit_mlir_entries axes = {0};
    frit_expect(p, "<");
    for (frit_expect(p, "["); frit_next_item(p, axes.count, "]");) {
        frit_str name = frit_scan_string(p);
        frit_expect(p, "=");
        FRIT_PUSH(p->arena, axes, (frit_mlir_entry){name, parse_size(p)});
    }
    frit_mlir_attr *device_ids = accept_field(p, ",", "device_ids") ? frit_parse_bare_value(p) : NULL;
    frit_expect(p, ">");
    return frit_mlir_mesh(p->arena, make_list(p, axes), device_ids);
}

/* ('(' count ')' count)? after the name of an axis. */
static frit_mlir_attr *parse_rest_of_axis(frit_parser *p, frit_mlir_attr *name, bool is_part) {
    frit_mlir_entries items = {0};
    frit_mlir_add(p->arena, &items, "", name);
    if (is_part) {
        frit_expect(p, "(");
        frit_mlir_add_int(p->arena, &items, "", frit_parse_count(p));
        frit_expect(p, ")");
        frit_mlir_add_int(p->arena, &items, "", frit_parse_count(p));
    }
    return make_list(p, items);
}

/* string (':' part)? */
static frit_mlir_attr *parse_axis(frit_parser *p) {
    frit_mlir_attr *name = parse_name(p);
    return parse_rest_of_axis(p, name, frit_accept(p, ":"));
}

/* '{' (axis | '?'),* '}' priority? */
static frit_mlir_attr *parse_dimension(frit_parser *p) {
    frit_mlir_entries axes = {0};
    bool closed = true;
    frit_expect(p, "{");
    for (int i = 0; frit_next_item(p, i, "}"); i++) {
        if (frit_accept(p, "?"))
            closed = false;
        else
            frit_mlir_add(p->arena, &axes, "", parse_axis(p));
    }
    if (frit_at_word(p))
        frit_scan_word(p);
    return frit_mlir_dimension_sharding(p->arena, make_list(p, axes), closed);
}

/* '<' (symbol | 'mesh' mesh) ',' '[' dimension,* ']' (',' ('replicated' | 'unreduced') '=' '{' axis,* '}')* '>' */
static frit_mlir_attr *parse_sharding(frit_parser *p) {
    frit_expect(p, "<");
    frit_mlir_attr *mesh =
        frit_accept(p, "mesh") ? frit_parse_mesh(p) : frit_mlir_string(p->arena, frit_parse_symbol(p));
    frit_expect(p, ",");
    frit_mlir_attr *dimensions = parse_list(p, "[", parse_dimension, "]");
    frit_mlir_attr *replicated = make_list(p, (frit_mlir_entries){0}), *unreduced = replicated;
    while (frit_accept(p, ",")) {
        bool is_unreduced = frit_accept(p, "unreduced");
        if (!is_unreduced)
            frit_expect(p, "replicated");
        frit_expect(p, "=");
        *(is_unreduced ? &unreduced : &replicated) = parse_list(p, "{", parse_axis, "}");
    }
    frit_expect(p, ">");
    return frit_mlir_sharding(p->arena, mesh, dimensions, replicated, unreduced);
}

/* '<' 'axes' '=' '[' ('<' 'name' '=' string ',' 'size' '=' count '>'),* ']' (',' 'device_ids' '=' attribute)? '>' */
static frit_mlir_attr *parse_stablehlo_mesh(frit_parser *p) {
    frit_mlir_entries axes = {0};
    expect_field(p, "<", "axes");
    for (frit_expect(p, "["); frit_next_item(p, axes.count, "]"); frit_expect(p, ">")) {
        frit_accept(p, "#stablehlo.mesh_axis");
        expect_field(p, "<", "name");
        frit_str name = frit_scan_string(p);
        expect_field(p, ",", "size");
        FRIT_PUSH(p->arena, axes, (frit_mlir_entry){name, parse_size(p)});
    }
    frit_mlir_attr *device_ids = accept_field(p, ",", "device_ids") ? frit_parse_attr(p) : NULL;
    frit_expect(p, ">");
    return frit_mlir_mesh(p->arena, make_list(p, axes), device_ids);
}

/* '<' 'name' '=' string (',' 'sub_axis_info' '=' part)? '>' */
static frit_mlir_attr *parse_stablehlo_axis(frit_parser *p) {
    expect_field(p, "<", "name");
    frit_mlir_attr *name = parse_name(p);
    frit_mlir_attr *axis = parse_rest_of_axis(p, name, accept_field(p, ",", "sub_axis_info"));
    frit_expect(p, ">");
    return axis;
}

/* '<' 'mesh' '=' attribute ',' 'axes' '=' attribute '>' */
static frit_mlir_attr *parse_groups_along(frit_parser *p) {
    expect_field(p, "<", "mesh");
    frit_mlir_attr *mesh = frit_parse_attr(p);
    expect_field(p, ",", "axes");
    frit_mlir_attr *axes = frit_parse_attr(p);
    frit_expect(p, ">");
    return frit_mlir_groups_along(p->arena, mesh, axes);
}

frit_mlir_attr *frit_parse_shardy_attr(frit_parser *p, frit_str name) {
    if (frit_str_is(name, "#stablehlo.mesh"))
        return parse_stablehlo_mesh(p);
    if (frit_str_is(name, "#stablehlo.axis_ref"))
        return parse_stablehlo_axis(p);
    if (frit_str_is(name, "#stablehlo.replica_group_mesh_axes"))
        return parse_groups_along(p);
    if (frit_str_is(name, "#sdy.mesh"))
        return frit_parse_mesh(p);
    if (frit_str_is(name, "#sdy.sharding"))
        return parse_sharding(p);
    bool is_per_value = frit_str_is(name, "#sdy.sharding_per_value");
    const char *start = p->next;
    if (!is_per_value && !(frit_str_is(name, "#sdy") && frit_accept(p, "<") && frit_accept(p, "manual_axes"))) {
        p->next = start;
        return NULL;
    }
    if (is_per_value)
        frit_expect(p, "<");
    frit_mlir_attr *list = is_per_value ? parse_list(p, "[", parse_sharding, "]") : parse_list(p, "{", parse_name, "}");
    frit_expect(p, ">");
    return list;
}

/* word ('=' value)? */
static void parse_keyword(frit_parser *p, frit_mlir_op *op) {
    frit_str word = frit_scan_word(p);
    frit_mlir_attr *value = NULL;
    if (!frit_accept(p, "="))
        return;
    if (frit_str_is(word, "in_shardings") || frit_str_is(word, "out_shardings"))
        value = parse_list(p, "[", parse_sharding, "]");
    else if (frit_str_is(word, "manual_axes"))
        value = parse_list(p, "{", parse_name, "}");
    else if (frit_peek(p) == '<')
        value = parse_sharding(p);
    if (value)
        FRIT_PUSH(p->arena, op->attrs, (frit_mlir_entry){word, value});
}

/* Operands, shardings and perhaps a region, in any order. The axes that a collective lists follow from its shardings,
 * and are passed over. */
void frit_parse_shardy_op(frit_parser *p, frit_mlir_op *op) {
    for (bool has_operands = false; !frit_accept(p, ":");) {
        char c = frit_peek(p);
        if (c == '%')
            frit_parse_operand(p, op);
        else if (c == '(' && has_operands)
            frit_parse_region(p, op, frit_parse_arguments(p));
        else if (c == '(')
            frit_parse_operands(p, op);
        else if (c == '<' && op->operands.count)
            frit_mlir_add(p->arena, &op->attrs, "sharding", parse_sharding(p));
        else if (c == '<' || c == '[' || c == '{')
            frit_skip_brackets(p);
        else if (frit_at_word(p))
            parse_keyword(p, op);
        else
            frit_parse_count(p);
        has_operands |= c == '(';
    }
    frit_parse_signature(p, op);
}
