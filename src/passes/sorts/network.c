/* Orders rows by any comparator, with a bitonic sorting network. In each step, column i is paired with column i ^ mask,
 * and the lower of the two takes the element that comes first:
 *
 *     masks for 8 columns:   1;  3, 1;  7, 2, 1
 *
 * So columns past the end act as the last of all, and need not exist. A network only swaps, and so loses no element
 * even if the comparator is no order. Every kernel takes three steps, and the masks are its data, so all are alike. */
#include "passes/sorts/expansion.h"

#include "ir/lookups.h"

enum { KERNEL_STEPS = 3 };

/* A *record* has the original column of an element, and then its value in each operand that the comparator reads. */
typedef struct network {
    frit_builder *b;
    const frit_function *comparator;
    FRIT_VECTOR(int) read; /* Those operands. */
    int fields;
    const frit_node **records; /* Before the kernel's steps. */
    const frit_node *masks[KERNEL_STEPS];
} network;

/* A reduction of one term applies its region to each element, whatever ops that has. Its operands are a flag, which
 * takes the answer, and then the two sides of each operand that is read. */
static const frit_function *comparing_region(const network *n, const frit_node *const *operands, int count) {
    frit_builder region = frit_builder_nested(n->b);
    const frit_node **terms = FRIT_ARRAY(region.arena, const frit_node *, count);
    for (int i = 0; i < 2 * count; i++)
        terms[i % count] = frit_build_parameter(&region, frit_scalar_type(operands[i % count]->type.dtype));
    const frit_node **arguments = FRIT_ARRAY(region.arena, const frit_node *, n->comparator->parameter_count);
    for (int i = 0; i < n->comparator->parameter_count; i++)
        arguments[i] = frit_build_number(&region, n->comparator->nodes[i]->type, 1);
    for (int i = 1; i < count; i++)
        arguments[2 * n->read.at[(i - 1) / 2] + (i - 1) % 2] = terms[i];
    frit_build_inline(&region, n->comparator, arguments, terms);
    return frit_builder_end(&region, (frit_str){0}, terms, count);
}

/* Whether the comparator puts the later of two elements before the earlier. */
static const frit_node *overtakes(const network *n, const frit_node *x_is_earlier, const frit_node *const *x,
                                  const frit_node *const *y) {
    frit_builder *b = n->b;
    int count = 2 * n->fields - 1;
    frit_ints shape = x_is_earlier->type.shape;
    const frit_node **operands = FRIT_ARRAY(b->arena, const frit_node *, 2 * count);
    for (int i = 0; i < count; i++) {
        int field = (i + 1) / 2;
        const frit_node *side =
            i ? frit_build_select(b, x_is_earlier, (i % 2 ? y : x)[field], (i % 2 ? x : y)[field]) : x_is_earlier;
        operands[i] = frit_build_reshape(b, side, FRIT_INTS(shape.at[0], shape.at[1], 1));
        operands[count + i] = frit_build_number(b, frit_scalar_type(side->type.dtype), 1);
    }
    const frit_function *region = comparing_region(n, operands, count);
    frit_node reduce = {FRIT_OP_REDUCE,     .operands = operands, .operand_count = 2 * count,
                        .regions = &region, .region_count = 1,    .attrs.axes = &(frit_axes_attrs){FRIT_INTS(2)}};
    return frit_build_result(b, frit_build(b, reduce), 0);
}

/* The records that are in these columns after so many of the kernel's steps. */
static const frit_node **records_at(const network *n, const frit_node *columns, int steps) {
    frit_builder *b = n->b;
    if (!steps) {
        const frit_node **loaded = FRIT_ARRAY(b->arena, const frit_node *, n->fields);
        for (int i = 0; i < n->fields; i++)
            loaded[i] = frit_build_take_along_last(b, n->records[i], columns);
        return loaded;
    }
    const frit_node *partners = frit_build_binary(b, FRIT_OP_XOR, columns, n->masks[steps - 1]);
    const frit_node **own = records_at(n, columns, steps - 1), **other = records_at(n, partners, steps - 1);
    const frit_node *is_earlier = frit_build_compare(b, FRIT_LT, own[0], other[0]);
    const frit_node *is_first = frit_build_binary(b, FRIT_OP_XOR, is_earlier, overtakes(n, is_earlier, own, other));
    const frit_node *swaps = frit_build_binary(
        b, FRIT_OP_AND, frit_build_binary(b, FRIT_OP_XOR, is_first, frit_build_compare(b, FRIT_LT, columns, partners)),
        frit_build_compare(b, FRIT_LT, partners, frit_build_like_bits(b, partners, columns->type.shape.at[1])));
    for (int i = 0; i < n->fields; i++)
        own[i] = frit_build_select(b, swaps, other[i], own[i]);
    return own;
}

const frit_node *frit_build_order_by_comparator(frit_builder *b, const frit_node *const *operands,
                                                const frit_function *comparator) {
    network n = {b, comparator, .records = FRIT_ARRAY(b->arena, const frit_node *, 1 + comparator->parameter_count)};
    frit_type places = {FRIT_I32, operands[0]->type.shape};
    const frit_node *columns = n.records[n.fields++] = frit_build_iota(b, places, 1);
    const int *uses = frit_count_uses(b->arena, comparator);
    for (int i = 0; i < comparator->parameter_count; i += 2)
        if (uses[i] || uses[i + 1]) {
            FRIT_PUSH(b->arena, n.read, i / 2);
            n.records[n.fields++] = operands[i / 2];
        }
    FRIT_VECTOR(int64_t) masks = {0};
    for (int64_t half = 1; half < places.shape.at[1]; half *= 2)
        for (int64_t distance = half; distance; distance /= 2)
            FRIT_PUSH(b->arena, masks, distance == half ? 2 * half - 1 : distance);
    for (int first = 0; first < masks.count; first += KERNEL_STEPS) {
        frit_build_results(
            b, (frit_node){FRIT_OP_OPTIMIZATION_BARRIER, .operands = n.records, .operand_count = n.fields}, n.records);
        for (int i = 0; i < KERNEL_STEPS; i++)
            n.masks[i] = frit_build_apart(
                b, frit_build_like_bits(b, columns, first + i < masks.count ? masks.at[first + i] : 0));
        n.records = records_at(&n, columns, KERNEL_STEPS);
    }
    return n.records[0];
}
