/* Quantized element types, such as `!quant.uniform<i8<-127:127>:f32:0, {0.5:-3, 0.25}>`. */
#include "import/quantization.h"

#include "import/text/parser.h"
#include "ops/scalar.h"

typedef struct parameters {
    FRIT_VECTOR(double) scales;
    FRIT_VECTOR(int64_t) zero_points;
} parameters;

static int64_t parse_integer(frit_parser *p) {
    return frit_accept(p, "-") ? -frit_parse_count(p) : frit_parse_count(p);
}

/* ('i' | 'si' | 'u' | 'ui') count. False if Frit has no such type. */
static bool parse_storage(frit_parser *p, frit_quantization *q) {
    char first = frit_peek(p);
    if (first != 'i' && first != 's' && first != 'u')
        return false;
    p->next++;
    p->next += first != 'i' && frit_peek(p) == 'i';
    return frit_set_storage(q, frit_parse_count(p), first != 'u');
}

/* scale (':' zero_point)? */
static void parse_pair(frit_parser *p, parameters *list) {
    const char *where = frit_here(p);
    const frit_mlir_attr *scale = frit_parse_number(p, false);
    bool is_bits = p->next - where > 2 && where[1] == 'x';
    FRIT_PUSH(p->arena, list->scales, frit_load_number(is_bits ? FRIT_F64 : scale->dtype, &scale->bits));
    FRIT_PUSH(p->arena, list->zero_points, frit_accept(p, ":") ? parse_integer(p) : 0);
}

static const frit_mlir_type *skip_unsupported(frit_parser *p, const char *start, const char *description) {
    p->next = start;
    frit_skip_brackets(p);
    return frit_mlir_unsupported_type(p->arena, description);
}

/* '<' storage ('<' min ':' max '>')? ':' type (',' pair | ':' axis ',' '{' pair,* '}') '>' */
const frit_mlir_type *frit_parse_quantized_type(frit_parser *p) {
    const char *start = frit_here(p);
    frit_quantization q = {.axis = FRIT_PER_TENSOR};
    frit_expect(p, "<");
    if (!parse_storage(p, &q))
        return skip_unsupported(p, start, FRIT_UNKNOWN_STORAGE);
    if (frit_accept(p, "<")) {
        q.min = parse_integer(p);
        frit_expect(p, ":");
        q.max = parse_integer(p);
        frit_expect(p, ">");
    }
    frit_expect(p, ":");
    const frit_mlir_type *expressed = frit_parse_type(p);
    parameters list = {0};
    if (frit_accept(p, ":")) {
        if (frit_peek(p) == '{')
            return skip_unsupported(p, start, "a quantized type with a scale for each block");
        q.axis = frit_parse_count(p);
        frit_expect(p, ",");
        frit_expect(p, "{");
        for (int i = 0; frit_next_item(p, i, "}"); i++)
            parse_pair(p, &list);
    } else {
        frit_expect(p, ",");
        parse_pair(p, &list);
    }
    frit_expect(p, ">");
    q.scales = list.scales.at;
    q.zero_points = (frit_ints){list.zero_points.at, list.zero_points.count};
    return frit_mlir_quantized_type(p->arena, q, expressed);
}
