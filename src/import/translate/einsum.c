/* An einsum of one or two operands, as diagonals, sums, a dot and a transpose. */
#include "import/translate/sugar.h"

#include <ctype.h>

/* An array with a label for each dimension: a letter, or -1, -2 and so on from the end of an ellipsis. */
typedef struct term {
    const frit_node *value;
    frit_dims labels;
} term;

/* Reads labels up to a comma, an arrow or the end. An ellipsis stands for `unnamed` dimensions. */
static frit_dims read_labels(const frit_site *site, const char **config, int unnamed) {
    frit_dims labels = {0};
    for (const char *next = *config; *next && *next != ',' && *next != '-'; *config = ++next) {
        if (strncmp(next, "...", 3) == 0) {
            for (int i = unnamed; i > 0; i--)
                frit_dims_push(&labels, -i);
            next += 2;
        } else if (isascii(*next) && isalpha(*next)) {
            frit_dims_push(&labels, *next);
        } else if (*next != ' ') {
            frit_reject(site, "einsum_config has the character '%c'", *next);
        }
    }
    return labels;
}

/* The sum is in the result's type if that is wider, as the dot's own sums are. */
static void sum_over(const frit_site *site, term *t, frit_ints dimensions) {
    frit_dtype result = frit_result_dtype(site, 0);
    if (frit_dtypes[result].bits > frit_dtypes[t->value->type.dtype].bits)
        t->value = frit_build_convert(site->b, t->value, result);
    frit_dims kept = frit_dims_other(t->labels.count, dimensions, FRIT_NO_INTS);
    t->labels = frit_dims_pick(FRIT_VIEW(t->labels), FRIT_VIEW(kept));
    t->value = frit_build_reduce(site->b, FRIT_OP_ADD, t->value, dimensions);
}

/* Sums over the labels that occur nowhere else, and along the diagonal of those that repeat. */
static void simplify_term(const frit_site *site, term *t, frit_ints other, frit_ints output) {
    frit_builder *b = site->b;
    frit_type type = t->value->type, indices = {FRIT_I64, type.shape};
    frit_dims summed = {0};
    for (int d = 0; d < t->labels.count; d++) {
        int64_t label = t->labels.at[d];
        int first = frit_ints_find(FRIT_VIEW(t->labels), label);
        if (type.shape.at[first] != type.shape.at[d])
            frit_reject(site, "a label of einsum_config names dimensions of different sizes");
        if (first < d) {
            const frit_node *row = frit_build_iota(b, indices, first);
            const frit_node *on_diagonal = frit_build_compare(b, FRIT_EQ, row, frit_build_iota(b, indices, d));
            t->value = frit_build_select(b, on_diagonal, t->value, frit_build_number(b, type, 0));
        }
        if (first < d || (frit_ints_find(other, label) < 0 && frit_ints_find(output, label) < 0))
            frit_dims_push(&summed, d);
    }
    if (summed.count)
        sum_over(site, t, FRIT_VIEW(summed));
}

static void append_free_labels(frit_dims *labels, const term *t, const term *other) {
    for (int d = 0; d < t->labels.count; d++)
        if (frit_ints_find(FRIT_VIEW(other->labels), t->labels.at[d]) < 0)
            frit_dims_push(labels, t->labels.at[d]);
}

static term contract(const frit_site *site, const term *lhs, const term *rhs, frit_ints output) {
    frit_dims batch[2] = {0}, contracted[2] = {0};
    for (int d = 0; d < lhs->labels.count; d++) {
        int partner = frit_ints_find(FRIT_VIEW(rhs->labels), lhs->labels.at[d]);
        frit_dims *pair = frit_ints_find(output, lhs->labels.at[d]) >= 0 ? batch : contracted;
        if (partner >= 0) {
            frit_dims_push(&pair[0], d);
            frit_dims_push(&pair[1], partner);
        }
    }
    frit_dot_attrs attrs = {FRIT_VIEW(batch[0]), FRIT_VIEW(batch[1]), FRIT_VIEW(contracted[0]),
                            .rhs_contracting_dimensions = FRIT_VIEW(contracted[1])};
    frit_node sketch = {FRIT_OP_DOT, FRIT_OPERANDS(lhs->value, rhs->value), .type.dtype = frit_result_dtype(site, 0),
                        .attrs.dot = &attrs};
    term product = {frit_build(site->b, sketch), frit_dims_pick(FRIT_VIEW(lhs->labels), FRIT_VIEW(batch[0]))};
    append_free_labels(&product.labels, lhs, rhs);
    append_free_labels(&product.labels, rhs, lhs);
    return product;
}

void frit_translate_einsum(frit_site *site) {
    const char *config = frit_str_copy(site->scratch, frit_string_attr(site, "einsum_config")).data;
    term terms[2] = {0};
    int count = site->operands.count, most_unnamed = 0;
    for (int i = 0; i < count; i++) {
        int rank = site->operands.at[i]->type.shape.count;
        int unnamed = rank - read_labels(site, &(const char *){config}, 0).count;
        terms[i] = (term){site->operands.at[i], read_labels(site, &config, unnamed)};
        most_unnamed = (int)frit_max(most_unnamed, unnamed);
        const char *separator = i + 1 < count ? "," : "->";
        if (terms[i].labels.count != rank || strncmp(config, separator, strlen(separator)) != 0)
            frit_reject(site, "einsum_config should label each dimension of each operand, and then have \"->\"");
        config += strlen(separator);
    }
    frit_dims output = read_labels(site, &config, most_unnamed), permutation = {0};
    if (*config)
        frit_reject(site, "einsum_config should end with the labels of one result");
    for (int i = 0; i < count; i++)
        simplify_term(site, &terms[i], FRIT_VIEW(terms[1 - i].labels), FRIT_VIEW(output));
    term result = count == 2 ? contract(site, &terms[0], &terms[1], FRIT_VIEW(output)) : terms[0];
    for (int d = 0; d < output.count; d++)
        frit_dims_push(&permutation, frit_ints_find(FRIT_VIEW(result.labels), output.at[d]));
    frit_yield(site, frit_build_transpose(site->b, result.value, FRIT_VIEW(permutation)));
}
