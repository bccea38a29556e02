#include "library/products.h"

#include <float.h>
#include <math.h>
#include <string.h>

int64_t roll(dice *d, int64_t low, int64_t high) {
    d->state = d->state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return low + (int64_t)((d->state >> 33) % (uint64_t)(high - low + 1));
}

int64_t roll_size(dice *d, int64_t most) {
    return roll(d, 1, roll(d, 0, 1) ? most : frit_min(most, 4));
}

frit_dims roll_permutation(dice *d, int count) {
    frit_dims order = frit_dims_range(0, count);
    for (int i = 1; i < count; i++) {
        int64_t other = roll(d, 0, i);
        order.at[i] = order.at[other];
        order.at[other] = i;
    }
    return order;
}

product build_product(frit_arena *arena, frit_op op, const void *attrs, frit_dtype dtype, frit_ints lhs,
                      frit_ints rhs) {
    frit_builder b = frit_builder_begin(arena);
    const frit_node *x = frit_build_parameter(&b, (frit_type){dtype, lhs});
    const frit_node *y = frit_build_parameter(&b, (frit_type){dtype, rhs});
    frit_node sketch = {.op = op, FRIT_OPERANDS(x, y), .type.dtype = dtype, .attrs.any = attrs};
    return (product){frit_build(&b, sketch), op == FRIT_OP_DOT ? frit_prepare_dot : frit_prepare_convolution};
}

const void *run_product(frit_arena *arena, frit_isa isa, bool strict, frit_threads *threads, product p,
                        void *const *operands) {
    frit_library_options options = {isa, frit_threads_count(threads), .strict = strict};
    frit_routine routine = p.prepare(arena, &options, frit_library_operation(arena, p.node));
    CHECK(routine.workspace_bytes % FRIT_ALIGNMENT == 0);
    return run_guarded(arena, routine, p.node, operands, threads)[0];
}

static double get(frit_type type, const void *array, int64_t index) {
    return type.dtype == FRIT_F32 ? ((const float *)array)[index] : ((const double *)array)[index];
}

static void set(frit_type type, void *array, int64_t index, double value) {
    if (type.dtype == FRIT_F32)
        ((float *)array)[index] = (float)value;
    else
        ((double *)array)[index] = value;
}

/* Integers from -3 to 3, times `scale`. */
static void *make_operand(frit_arena *arena, frit_type type, uint64_t seed, double scale) {
    dice d = {seed};
    void *array = frit_arena_bytes(arena, (size_t)frit_type_bytes(type));
    for (int64_t i = 0, count = frit_type_elements(type); i < count; i++)
        set(type, array, i, (double)roll(&d, -3, 3) * scale);
    return array;
}

static void compare(const frit_node *node, const void *actual, const void *expected, double scale, double tolerance,
                    frit_isa isa, int label) {
    for (int64_t i = 0, count = frit_type_elements(node->type); i < count; i++) {
        double got = get(node->type, actual, i);
        double wanted = get(node->type, expected, i) * scale;
        if (!(got == wanted || fabs(got - wanted) <= tolerance || (isnan(got) && isnan(wanted))))
            FAIL("case %d on %s: element %lld is %.9g, and should be %.9g", label, frit_isa_name(isa), (long long)i,
                 got, wanted);
    }
}

static double largest_magnitude(frit_type type, const void *array) {
    double largest = 1;
    for (int64_t i = 0, count = frit_type_elements(type); i < count; i++)
        largest = fmax(largest, fabs(get(type, array, i)));
    return largest;
}

static void check_on_threads(frit_arena *arena, product p, int label, bool takes_crowd) {
    const frit_node *node = p.node;
    const double scale = 1.0 / 3;
    void *integers[2];
    void *fractions[2];
    frit_arena *scratch = frit_arena_child(arena);
    for (int i = 0; i < 2; i++) {
        uint64_t seed = 2 * (uint64_t)label + (uint64_t)i;
        integers[i] = make_operand(scratch, node->operands[i]->type, seed, 1);
        fractions[i] = make_operand(scratch, node->operands[i]->type, seed, scale);
    }
    const void *expected = evaluate(scratch, node, integers)[0];
    /* The largest result stands for the partial sums. A lost term is a ninth or more, which is far above this. */
    double tolerance =
        32 * (node->type.dtype == FRIT_F32 ? FLT_EPSILON : DBL_EPSILON) * largest_magnitude(node->type, expected);
    EACH_ISA(isa) {
        compare(node, run_product(scratch, isa, true, NULL, p, integers), expected, 1, 0, isa, label);
        const void *alone = run_product(scratch, isa, false, NULL, p, fractions);
        compare(node, alone, expected, scale * scale, tolerance, isa, label);
        const void *shared = run_product(scratch, isa, false, three_threads(), p, fractions);
        if (memcmp(alone, shared, (size_t)frit_type_bytes(node->type)) != 0)
            FAIL("case %d on %s: the threads change the result", label, frit_isa_name(isa));
        if (isa != frit_best_isa() || !takes_crowd)
            continue;
        frit_library_options options = crowded_options();
        frit_routine routine = p.prepare(scratch, &options, frit_library_operation(scratch, node));
        shared = run_guarded(scratch, routine, node, fractions, crowd_of_threads())[0];
        if (memcmp(alone, shared, (size_t)frit_type_bytes(node->type)) != 0)
            FAIL("case %d: a crowd of threads changes the result", label);
    }
    frit_arena_end(scratch);
}

void check_product(frit_arena *arena, product p, int label) {
    check_on_threads(arena, p, label, true);
}

void check_product_on_few_threads(frit_arena *arena, product p, int label) {
    check_on_threads(arena, p, label, false);
}

void check_specials(frit_arena *arena, product p, int label) {
    const frit_node *node = p.node;
    dice d = {(uint64_t)label};
    void *operands[2];
    for (int i = 0; i < 2; i++) {
        frit_type type = node->operands[i]->type;
        void *array = make_operand(arena, type, (uint64_t)roll(&d, 0, INT32_MAX), 1);
        set(type, array, roll(&d, 0, frit_type_elements(type) - 1), roll(&d, 0, 3) ? INFINITY : NAN);
        operands[i] = array;
    }
    const void *expected = evaluate(arena, node, operands)[0];
    EACH_ISA(isa) {
        compare(node, run_product(arena, isa, false, NULL, p, operands), expected, 1, 0, isa, label);
    }
}
