/* Two products of vectors with the two sides of one large matrix become one call, which reads the matrix once. The
 * second vector may follow from the first product, by an offset and a scale:
 *
 *     y = a @ x;  z = r @ a               ->   y, z = frit.two_sided_product(a, x, r)
 *     y = a @ x;  z = ((y - c) * s) @ a   ->   y, z = frit.two_sided_product(a, x, s, -c)
 */
#include "passes/linalg/linalg.h"

enum {
    MIN_BYTES = 4 << 20, /* A smaller matrix stays in the cores' own caches. */
    MIN_ROWS = 128,
    MIN_ROW_BYTES = 512, /* Shorter rows spend their time on adding up lanes. */
    MAX_DISTANCE = 256,  /* Between the two products, in nodes. */
};

typedef struct product {
    const frit_node *dot, *matrix, *vector;
    bool sums_rows;
} product;

typedef struct pair {
    product y, z;
    bool depends;
    const frit_node *scales,
        *shift; /* Either may be NULL. The second adds y and an offset, or subtracts one from the other. */
} pair;

/* Only a matrix that is in memory anyway. Any other may fuse with its products. */
static bool find_product(const frit_node *dot, product *p) {
    if (dot->op != FRIT_OP_DOT || dot->type.shape.count != 1 ||
        (dot->type.dtype != FRIT_F32 && dot->type.dtype != FRIT_F64))
        return false;
    int side = dot->operands[1]->type.shape.count == 2;
    frit_ints summed = side ? dot->attrs.dot->rhs_contracting_dimensions : dot->attrs.dot->lhs_contracting_dimensions;
    const frit_node *a = dot->operands[side], *vector = dot->operands[!side];
    if (a->type.shape.count != 2 || vector->type.shape.count != 1 || summed.count != 1 ||
        a->type.dtype != dot->type.dtype || vector->type.dtype != dot->type.dtype)
        return false;
    *p = (product){dot, a, vector, summed.at[0] == 0};
    return (a->op == FRIT_OP_PARAMETER || a->op == FRIT_OP_CONSTANT) && frit_type_bytes(a->type) >= MIN_BYTES &&
           a->type.shape.at[0] >= MIN_ROWS && frit_type_bytes(a->type) / a->type.shape.at[0] >= MIN_ROW_BYTES;
}

static bool shifts(const frit_node *x, const frit_node *y) {
    return (x->op == FRIT_OP_ADD || x->op == FRIT_OP_SUBTRACT) && (x->operands[0] == y || x->operands[1] == y) &&
           frit_can_copy_early(x->operands[x->operands[0] == y], y);
}

static bool find_dependence(pair *p) {
    const frit_node *x = p->z.vector, *y = p->y.dot;
    if (x->op == FRIT_OP_MULTIPLY) {
        int side = x->operands[1] == y || shifts(x->operands[1], y);
        p->scales = x->operands[!side];
        x = x->operands[side];
    }
    p->shift = x != y ? x : NULL;
    p->depends = true;
    return (x == y || shifts(x, y)) && (!p->scales || frit_can_copy_early(p->scales, y));
}

/* `taken` marks the later products of the pairs so far. */
static const void *find_pair(const frit_sweep *s, const void *taken, const frit_node *node) {
    product first, second;
    if (!find_product(node, &first) || ((const bool *)taken)[node->id])
        return NULL;
    for (int i = node->id + 1; i < frit_min(s->function->node_count, node->id + MAX_DISTANCE); i++) {
        if (!find_product(s->function->nodes[i], &second) || second.matrix != first.matrix ||
            second.sums_rows == first.sums_rows || ((const bool *)taken)[i])
            continue;
        pair p = {first.sums_rows ? second : first, .z = first.sums_rows ? first : second};
        if (frit_can_copy_early(second.vector, node) || (second.sums_rows && find_dependence(&p))) {
            ((bool *)taken)[i] = true;
            return FRIT_COPY(s->scratch, pair, &p, 1);
        }
    }
    return NULL;
}

static void build_pair(frit_sweep *s, const frit_node *node, const void *matched) {
    const pair *p = matched;
    const frit_node *y = p->y.dot, *weights = p->depends ? p->scales : p->z.vector;
    const frit_node *operands[] = {frit_copy_early(s, p->y.matrix), frit_copy_early(s, p->y.vector),
                                   weights ? frit_copy_early(s, weights) : frit_build_number(s->b, y->type, 1),
                                   p->shift ? frit_copy_early(s, p->shift->operands[p->shift->operands[0] == y])
                                            : frit_build_number(s->b, y->type, -0.0)};
    s->b->location = node->location;
    if (p->shift && p->shift->op == FRIT_OP_SUBTRACT) {
        operands[3] = frit_build_unary(s->b, FRIT_OP_NEGATE, operands[3]);
        if (p->shift->operands[0] != y)
            operands[2] = frit_build_unary(s->b, FRIT_OP_NEGATE, operands[2]);
    }
    const frit_node *call = frit_build_library_call(s->b, "frit.two_sided_product", NULL, operands, 3 + p->depends,
                                                    (frit_type[]){y->type, p->z.dot->type}, 2);
    s->copies[y->id] = frit_build_result(s->b, call, 0);
    s->copies[p->z.dot->id] = frit_build_result(s->b, call, 1);
}

static const frit_function *pair_products(frit_sweep *s) {
    return frit_sweep_with(s, FRIT_ARRAY(s->scratch, bool, s->function->node_count), find_pair, build_pair);
}

static bool is_large_product(const frit_node *node) {
    product p;
    return find_product(node, &p);
}

const frit_function *frit_pair_two_sided_products(frit_arena *arena, const frit_function *function) {
    static frit_sweeper *const sweepers[] = {pair_products};
    if (!frit_has_node(function, is_large_product))
        return function;
    return frit_run_sweeps(arena, function, &(frit_sweepers){sweepers, .count = 1});
}
