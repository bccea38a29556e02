/* The pretty forms of ops. Most are operands and `keyword = value` items, a dictionary and a signature, and one
 * function reads them all. Each of the others is under its grammar. */
#include "import/text/parser.h"
#include "ir/spelling.h"

static void add_attr(frit_parser *p, frit_mlir_op *op, const char *name, frit_mlir_attr *value) {
    frit_mlir_add(p->arena, &op->attrs, name, value);
}

static void add_list(frit_parser *p, frit_mlir_op *op, const char *name, frit_mlir_entries items) {
    add_attr(p, op, name, frit_mlir_collection(p->arena, FRIT_MLIR_LIST, items));
}

static void add_symbol(frit_parser *p, frit_mlir_op *op, const char *name) {
    add_attr(p, op, name, frit_mlir_string(p->arena, frit_parse_symbol(p)));
}

/* dictionary? (':' signature)? */
static void parse_ending(frit_parser *p, frit_mlir_op *op) {
    frit_parse_entries(p, &op->attrs);
    if (frit_accept(p, ":"))
        frit_parse_signature(p, op);
    else if (op->result_count)
        frit_expected(p, "':' and the op's types");
}

/* list 'x' list */
static void parse_paired_dimensions(frit_parser *p, frit_mlir_op *op, const char *lhs, const char *rhs) {
    add_attr(p, op, lhs, frit_parse_bare_value(p));
    frit_expect(p, "x");
    add_attr(p, op, rhs, frit_parse_bare_value(p));
}

/* 'e' count 'm' count */
static void parse_float_format(frit_parser *p, frit_mlir_op *op) {
    for (const char *letter = "em"; *letter; letter++) {
        if (frit_peek(p) != *letter)
            frit_expected(p, "a format such as e5m10");
        p->next++;
        frit_mlir_add_int(p->arena, &op->attrs, *letter == 'e' ? "exponent_bits" : "mantissa_bits",
                          frit_parse_count(p));
    }
}

static void parse_item(frit_parser *p, frit_mlir_op *op);

/* '{' item,* '}', or the same in parentheses. */
static void parse_enclosed_items(frit_parser *p, frit_mlir_op *op, const char *opener, const char *closer) {
    frit_descend(p);
    frit_expect(p, opener);
    for (int i = 0; frit_next_item(p, i, closer); i++)
        parse_item(p, op);
    p->depth--;
}

static void parse_keyword_value(frit_parser *p, frit_mlir_op *op, frit_str keyword) {
    if (frit_str_is(keyword, "batching_dims"))
        parse_paired_dimensions(p, op, "lhs_batching_dimensions", "rhs_batching_dimensions");
    else if (frit_str_is(keyword, "contracting_dims"))
        parse_paired_dimensions(p, op, "lhs_contracting_dimensions", "rhs_contracting_dimensions");
    else if (frit_str_is(keyword, "dim_numbers"))
        frit_parse_convolution_dimensions(p, &op->attrs);
    else if (frit_str_is(keyword, "window"))
        parse_enclosed_items(p, op, "{", "}");
    else if (frit_str_is(keyword, "format"))
        parse_float_format(p, op);
    else if (frit_str_is(keyword, "algorithm") && frit_peek(p) == '<')
        add_attr(p, op, "algorithm", frit_parse_dot_algorithm(p));
    else
        FRIT_PUSH(p->arena, op->attrs,
                  (frit_mlir_entry){frit_attribute_for(op->name->text, keyword), frit_parse_bare_value(p)});
}

/* value | keyword '=' bare-value | elements | the word of a comparison, which is before its operands or after */
static void parse_item(frit_parser *p, frit_mlir_op *op) {
    if (!frit_at_word(p)) {
        frit_parse_operand(p, op);
        return;
    }
    const char *start = p->next;
    frit_str word = frit_scan_word(p);
    if (frit_accept(p, "=")) {
        parse_keyword_value(p, op, word);
        return;
    }
    p->next = start;
    if (frit_str_starts_with(word, "dense"))
        add_attr(p, op, "value", frit_parse_attr(p));
    else
        add_attr(p, op, op->operands.count ? "compare_type" : "comparison_direction", frit_parse_bare_value(p));
}

static void parse_items(frit_parser *p, frit_mlir_op *op) {
    const char *start = frit_here(p);
    bool has_items = frit_peek(p) == '%' || (frit_at_word(p) && !frit_accept(p, "loc"));
    p->next = start;
    for (; has_items; has_items = frit_accept(p, ","))
        parse_item(p, op);
}

/* dictionary? ('(' item,* ')')? item,* ending */
static void parse_common(frit_parser *p, frit_mlir_op *op) {
    frit_parse_entries(p, &op->attrs);
    bool is_enclosed = frit_peek(p) == '(';
    if (is_enclosed)
        parse_enclosed_items(p, op, "(", ")");
    if (!is_enclosed || op->operands.count)
        parse_items(p, op);
    parse_ending(p, op);
}

/* dictionary? elements | '(' ')' ('<' dictionary '>')? dictionary? ':' signature
 * The second is for a quantized constant, whose type is not that of its elements. */
static void parse_constant(frit_parser *p, frit_mlir_op *op) {
    if (frit_accept(p, "(")) {
        frit_expect(p, ")");
        if (frit_accept(p, "<")) {
            frit_parse_entries(p, &op->attrs);
            frit_expect(p, ">");
        }
        frit_parse_entries(p, &op->attrs);
        frit_expect(p, ":");
        frit_parse_signature(p, op);
        return;
    }
    frit_parse_entries(p, &op->attrs);
    const char *where = frit_here(p);
    frit_mlir_attr *value = frit_parse_attr(p);
    if (value->kind != FRIT_MLIR_ELEMENTS)
        frit_syntax_error(p, where, "expected dense elements");
    add_attr(p, op, "value", value);
    frit_set_results(p, op, &value->type, 1);
}

/* value '[' (start ':' limit (':' stride)?),* ']' ending */
static void parse_slice(frit_parser *p, frit_mlir_op *op) {
    frit_mlir_entries starts = {0}, limits = {0}, strides = {0};
    frit_parse_operand(p, op);
    for (frit_expect(p, "["); frit_next_item(p, starts.count, "]");) {
        frit_mlir_add_int(p->arena, &starts, "", frit_parse_count(p));
        frit_expect(p, ":");
        frit_mlir_add_int(p->arena, &limits, "", frit_parse_count(p));
        frit_mlir_add_int(p->arena, &strides, "", frit_accept(p, ":") ? frit_parse_count(p) : 1);
    }
    add_list(p, op, "start_indices", starts);
    add_list(p, op, "limit_indices", limits);
    add_list(p, op, "strides", strides);
    parse_ending(p, op);
}

/* value '[' count ']' ending */
static void parse_tuple_element(frit_parser *p, frit_mlir_op *op) {
    frit_parse_operand(p, op);
    frit_expect(p, "[");
    frit_mlir_add_int(p->arena, &op->attrs, "index", frit_parse_count(p));
    frit_expect(p, "]");
    parse_ending(p, op);
}

/* symbol operands ending */
static void parse_call(frit_parser *p, frit_mlir_op *op) {
    add_symbol(p, op, frit_str_is(op->name->text, "func.call") ? "callee" : "call_target_name");
    frit_parse_operands(p, op);
    parse_ending(p, op);
}

/* string value,* regions? ending */
static void parse_composite(frit_parser *p, frit_mlir_op *op) {
    add_attr(p, op, "name", frit_mlir_string(p->arena, frit_scan_string(p)));
    parse_items(p, op);
    frit_parse_regions(p, op);
    parse_ending(p, op);
}

/* value,* (':' types)? 'to' types */
static void parse_cast(frit_parser *p, frit_mlir_op *op) {
    parse_items(p, op);
    if (frit_accept(p, ":"))
        frit_parse_types(p);
    frit_expect(p, "to");
    frit_parse_signature(p, op);
    frit_parse_entries(p, &op->attrs);
}

static void parse_keyword_dictionary(frit_parser *p, frit_mlir_op *op) {
    if (frit_accept(p, "attributes"))
        frit_parse_entries(p, &op->attrs);
}

/* '(' (name '=' value),* ')' (':' types)? ('attributes' dictionary)? 'cond' region 'do' region */
static void parse_while(frit_parser *p, frit_mlir_op *op) {
    frit_argument_list arguments = {0};
    for (frit_expect(p, "("); frit_next_item(p, arguments.count, ")");) {
        FRIT_PUSH(p->arena, arguments, (frit_argument){.name = frit_scan_sigil_name(p, '%')});
        frit_expect(p, "=");
        frit_parse_operand(p, op);
    }
    if (arguments.count) {
        frit_expect(p, ":");
        op->result_count = arguments.count;
        frit_parse_signature(p, op);
        if (op->result_count != arguments.count)
            frit_syntax_error(p, op->source, "expected a type for each of the %d operands", arguments.count);
    }
    for (int i = 0; i < arguments.count; i++)
        arguments.at[i].type = op->results[i].type;
    parse_keyword_dictionary(p, op);
    frit_expect(p, "cond");
    frit_parse_region(p, op, arguments);
    frit_expect(p, "do");
    frit_parse_region(p, op, arguments);
}

static frit_mlir_op *append_op(frit_parser *p, frit_mlir_block *block, frit_mlir_name *name,
                               const frit_mlir_op *owner) {
    frit_mlir_op *op = frit_mlir_new_op(p->arena, &p->op_count);
    *op = (frit_mlir_op){.name = name, .source = owner->source};
    FRIT_PUSH(p->arena, block->ops, op);
    return op;
}

/* The region that `applies` stands for. */
static void add_combiner(frit_parser *p, frit_mlir_op *op, frit_mlir_name *name) {
    if (op->operands.count != 2)
        frit_syntax_error(p, op->source, "'applies' needs exactly one input");
    const frit_mlir_type *scalar = op->operands.at[1]->type;
    frit_mlir_block *block = FRIT_NEW(p->arena, frit_mlir_block);
    block->argument_count = 2;
    block->arguments = FRIT_ARRAY(p->arena, frit_mlir_value, 2);
    frit_mlir_op *combine = append_op(p, block, name, op);
    for (int i = 0; i < 2; i++) {
        block->arguments[i].type = scalar;
        FRIT_PUSH(p->arena, combine->operands, &block->arguments[i]);
    }
    frit_set_results(p, combine, &scalar, 1);
    frit_mlir_op *last = append_op(p, block, frit_op_name(p, frit_str_of("stablehlo.return")), op);
    FRIT_PUSH(p->arena, last->operands, combine->results);
    FRIT_PUSH(p->arena, op->regions, block);
}

/* Each pair of arguments is for one input. The region has all the first ones, and then all the second. */
static void parse_reducer(frit_parser *p, frit_mlir_op *op) {
    frit_argument_list arguments = {0}, seconds = {0};
    for (frit_expect(p, "reducer"); frit_accept(p, "("); frit_expect(p, ")")) {
        FRIT_PUSH(p->arena, arguments, frit_parse_argument(p, NULL));
        frit_expect(p, ",");
        FRIT_PUSH(p->arena, seconds, frit_parse_argument(p, NULL));
    }
    for (int i = 0; i < seconds.count; i++)
        FRIT_PUSH(p->arena, arguments, seconds.at[i]);
    frit_parse_region(p, op, arguments);
}

/* ('(' value 'init' ':' value ')'),+ ('applies' name)? 'across' item ending ('reducer' arguments+ region)? */
static void parse_reduce(frit_parser *p, frit_mlir_op *op) {
    FRIT_VECTOR(frit_mlir_value *) initial_values = {0};
    do {
        frit_expect(p, "(");
        frit_parse_operand(p, op);
        frit_expect(p, "init");
        frit_expect(p, ":");
        FRIT_PUSH(p->arena, initial_values, frit_parse_value(p));
        frit_expect(p, ")");
    } while (frit_accept(p, ","));
    for (int i = 0; i < initial_values.count; i++)
        FRIT_PUSH(p->arena, op->operands, initial_values.at[i]);
    if (frit_accept(p, "applies"))
        add_combiner(p, op, frit_op_name(p, frit_scan_word(p)));
    frit_expect(p, "across");
    parse_item(p, op);
    parse_ending(p, op);
    if (!op->regions.count)
        parse_reducer(p, op);
}

/* '(' ((name ':')? type dictionary?),* ')'. Returns their types, and lists their dictionaries under `attrs_name`. */
static const frit_mlir_type *parse_parameters(frit_parser *p, frit_mlir_op *op, const char *attrs_name,
                                              frit_argument_list *arguments) {
    frit_type_list types = {0};
    frit_mlir_entries dictionaries = {0};
    for (frit_expect(p, "("); frit_next_item(p, types.count, ")");) {
        frit_mlir_entries attrs = {0};
        FRIT_PUSH(p->arena, *arguments, frit_parse_argument(p, &attrs));
        FRIT_PUSH(p->arena, types, arguments->at[arguments->count - 1].type);
        frit_mlir_add(p->arena, &dictionaries, "", frit_mlir_collection(p->arena, FRIT_MLIR_DICTIONARY, attrs));
    }
    add_list(p, op, attrs_name, dictionaries);
    return frit_mlir_tuple_type(p->arena, types.at, types.count);
}

/* visibility? symbol parameters ('->' (type | parameters))? ('attributes' dictionary)? region? */
static void parse_function(frit_parser *p, frit_mlir_op *op) {
    if (frit_at_word(p))
        frit_scan_word(p);
    add_symbol(p, op, "sym_name");
    frit_argument_list arguments = {0};
    const frit_mlir_type *parameters = parse_parameters(p, op, "arg_attrs", &arguments);
    const frit_mlir_type *results = !frit_accept(p, "->") ? frit_mlir_tuple_type(p->arena, NULL, 0)
                                    : frit_peek(p) == '('
                                        ? parse_parameters(p, op, "res_attrs", &(frit_argument_list){0})
                                        : frit_parse_result_types(p);
    frit_mlir_attr type = {.kind = FRIT_MLIR_TYPE, .type = frit_mlir_function_type(p->arena, parameters, results)};
    add_attr(p, op, "function_type", frit_mlir_new_attr(p->arena, type));
    parse_keyword_dictionary(p, op);
    if (frit_peek(p) == '{')
        frit_parse_region(p, op, arguments);
}

/* symbol? ('attributes' dictionary)? region */
static void parse_module(frit_parser *p, frit_mlir_op *op) {
    if (frit_peek(p) == '@')
        add_symbol(p, op, "sym_name");
    parse_keyword_dictionary(p, op);
    frit_parse_region(p, op, (frit_argument_list){0});
}

/* symbol '=' mesh dictionary? */
static void parse_mesh(frit_parser *p, frit_mlir_op *op) {
    add_symbol(p, op, "sym_name");
    frit_expect(p, "=");
    add_attr(p, op, "mesh", frit_parse_mesh(p));
    frit_parse_entries(p, &op->attrs);
}

static const struct {
    const char *name;
    void (*parse)(frit_parser *p, frit_mlir_op *op);
} forms[] = {
    {"stablehlo.constant", parse_constant},
    {"stablehlo.slice", parse_slice},
    {"stablehlo.reduce", parse_reduce},
    {"stablehlo.while", parse_while},
    {"stablehlo.get_tuple_element", parse_tuple_element},
    {"stablehlo.custom_call", parse_call},
    {"stablehlo.composite", parse_composite},
    {"func.call", parse_call},
    {"func.func", parse_function},
    {"builtin.module", parse_module},
    {"builtin.unrealized_conversion_cast", parse_cast},
    {"chlo.constant", parse_constant},
    {"sdy.constant", parse_constant},
    {"sdy.mesh", parse_mesh},
    {"sdy.return", parse_common},
};

void frit_parse_pretty_op(frit_parser *p, frit_mlir_op *op) {
    frit_str name = op->name->text;
    for (size_t i = 0; i < FRIT_COUNT(forms); i++) {
        if (frit_str_is(name, forms[i].name)) {
            forms[i].parse(p, op);
            return;
        }
    }
    if (!memchr(name.data, '.', name.size))
        frit_syntax_error(p, op->source, "expected an op, such as func.func or stablehlo.add, but got '%.40s'",
                          name.data);
    (frit_str_starts_with(name, "sdy.") ? frit_parse_shardy_op : parse_common)(p, op);
}
