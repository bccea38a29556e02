#include "import/text/parser.h"

static const frit_mlir_type *parse_type_list(frit_parser *p, const char *closer) {
    frit_type_list types = {0};
    for (int i = 0; frit_next_item(p, i, closer); i++)
        FRIT_PUSH(p->arena, types, frit_parse_type(p));
    return frit_mlir_tuple_type(p->arena, types.at, types.count);
}

static const frit_mlir_type *parse_some_types(frit_parser *p, bool takes_commas) {
    if (frit_accept(p, "("))
        return parse_type_list(p, ")");
    frit_type_list types = {0};
    do
        FRIT_PUSH(p->arena, types, frit_parse_type(p));
    while (takes_commas && frit_accept(p, ","));
    return frit_mlir_tuple_type(p->arena, types.at, types.count);
}

const frit_mlir_type *frit_parse_types(frit_parser *p) {
    return parse_some_types(p, true);
}

const frit_mlir_type *frit_parse_result_types(frit_parser *p) {
    return parse_some_types(p, false);
}

static void expect_cross(frit_parser *p) {
    if (frit_peek(p) != 'x')
        frit_expected(p, "'x'");
    p->next++;
}

/* '<' ('*' 'x' | ((count | '?') 'x')*) type (',' attribute)? '>' */
static const frit_mlir_type *parse_tensor(frit_parser *p) {
    frit_expect(p, "<");
    bool unranked = frit_accept(p, "*");
    if (unranked)
        expect_cross(p);
    FRIT_VECTOR(int64_t) shape = {0};
    for (char c; !unranked && ((c = frit_peek(p)) == '?' || (c >= '0' && c <= '9')); expect_cross(p))
        FRIT_PUSH(p->arena, shape, frit_accept(p, "?") ? FRIT_MLIR_DYNAMIC : frit_parse_count(p));
    const frit_mlir_type *element = frit_parse_type(p);
    if (frit_accept(p, ","))
        frit_parse_attr(p);
    frit_expect(p, ">");
    return unranked ? frit_mlir_unranked_type(p->arena, element)
                    : frit_mlir_tensor_type(p->arena, element, (frit_ints){shape.at, shape.count});
}

/* A program spells the same few types again and again, so each plain spelling is read once. */
static const frit_mlir_type *parse_tensor_once(frit_parser *p) {
    const char *start = frit_here(p), *end = start + (start < p->end);
    while (end < p->end && ((*end >= '0' && *end <= '9') || (*end >= 'a' && *end <= 'z')))
        end++;
    if (end == p->end || *start != '<' || *end != '>')
        return parse_tensor(p);
    frit_text_symbol *symbol = frit_symbol_named(p, (frit_str){start, (size_t)(end + 1 - start)});
    symbol->type = symbol->type ? symbol->type : parse_tensor(p);
    p->next = end + 1;
    return symbol->type;
}

static const frit_mlir_type *parse_unsupported(frit_parser *p, frit_str name) {
    if (frit_peek(p) == '<')
        frit_skip_brackets(p);
    if (frit_str_is(name, "tf32"))
        return &frit_mlir_tf32_type;
    return frit_mlir_unsupported_type(p->arena, frit_format(p->arena, "the type %.*s", FRIT_STR_ARG(name)));
}

static const frit_mlir_type *parse_dialect_type(frit_parser *p) {
    frit_str name = frit_scan_sigil_name(p, '!');
    if (frit_str_is(name, "!stablehlo.token"))
        return frit_mlir_element_type(p->arena, FRIT_TOKEN);
    if (frit_str_is(name, "!stablehlo.future") && frit_accept(p, "<"))
        return parse_type_list(p, ">");
    if (frit_str_is(name, "!quant.uniform"))
        return frit_parse_quantized_type(p);
    const frit_mlir_type *alias = frit_symbol_named(p, name)->type;
    return alias ? alias : parse_unsupported(p, name);
}

static const frit_mlir_type *parse_named_type(frit_parser *p) {
    if (!frit_at_word(p))
        frit_expected(p, "a type");
    frit_str name = frit_scan_word(p);
    if (frit_str_is(name, "tensor"))
        return parse_tensor_once(p);
    frit_text_symbol *symbol = frit_symbol_named(p, name);
    if (symbol->type)
        return symbol->type;
    if (frit_str_is(name, "tuple") && frit_accept(p, "<"))
        return parse_type_list(p, ">");
    if (frit_str_is(name, "complex") && frit_accept(p, "<")) {
        const frit_mlir_type *part = frit_parse_type(p);
        frit_expect(p, ">");
        return frit_mlir_complex_type(p->arena, part);
    }
    frit_str plain = frit_str_is(name, "index")         ? frit_str_of("i64")
                     : frit_str_starts_with(name, "si") ? (frit_str){name.data + 1, name.size - 1}
                                                        : name;
    for (frit_dtype dtype = 0; dtype < FRIT_TOKEN; dtype++)
        if (frit_str_is(plain, frit_dtypes[dtype].name))
            return symbol->type = frit_mlir_element_type(p->arena, dtype);
    return parse_unsupported(p, name);
}

static const frit_mlir_type *parse_function_type(frit_parser *p) {
    const frit_mlir_type *parameters = frit_parse_types(p);
    frit_expect(p, "->");
    return frit_mlir_function_type(p->arena, parameters, frit_parse_result_types(p));
}

const frit_mlir_type *frit_parse_type(frit_parser *p) {
    frit_descend(p);
    char c = frit_peek(p);
    const frit_mlir_type *type = c == '('   ? parse_function_type(p)
                                 : c == '!' ? parse_dialect_type(p)
                                            : parse_named_type(p);
    p->depth--;
    return type;
}
