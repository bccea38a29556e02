#include "library/dense/matmul.h"
#include "library/products.h"

#include <math.h>

enum { RANDOM_CASES = 300, MOST_PRODUCTS = 100000 };

static frit_ints part_of(const frit_dims *list, int first, int count) {
    return (frit_ints){list->at + first, count};
}

/* Up to two batch dimensions, and up to three of each other kind, in any order. */
static product random_dot(frit_arena *arena, dice *d) {
    int batch = (int)roll(d, 0, 2);
    int shared = batch + (int)roll(d, 0, 3);
    frit_dims orders[2];
    frit_dims shapes[2];
    for (int side = 0; side < 2; side++) {
        orders[side] = roll_permutation(d, shared + (int)roll(d, 0, 3));
        shapes[side] = frit_dims_filled(orders[side].count, 1);
    }
    frit_dims turns = roll_permutation(d, orders[0].count + orders[1].count - shared);
    int64_t budget = MOST_PRODUCTS;
    for (int i = 0; i < turns.count; i++) {
        int64_t size = roll_size(d, frit_min(budget, 70));
        int64_t turn = turns.at[i];
        budget /= size;
        if (turn < orders[0].count)
            shapes[0].at[orders[0].at[turn]] = size;
        if (turn < shared || turn >= orders[0].count)
            shapes[1].at[orders[1].at[turn < shared ? turn : turn - orders[0].count + shared]] = size;
    }
    frit_dot_attrs attrs = {part_of(&orders[0], 0, batch), part_of(&orders[1], 0, batch),
                            part_of(&orders[0], batch, shared - batch),
                            .rhs_contracting_dimensions = part_of(&orders[1], batch, shared - batch)};
    return build_product(arena, FRIT_OP_DOT, &attrs, roll(d, 0, 1) ? FRIT_F32 : FRIT_F64, FRIT_VIEW(shapes[0]),
                         FRIT_VIEW(shapes[1]));
}

/* The low two bits of `transposes` are for the lhs and the rhs. */
static product batched_dot(frit_arena *arena, frit_dtype dtype, const int64_t *sizes, int transposes) {
    int64_t batch = sizes[0], m = sizes[1], k = sizes[2], n = sizes[3];
    bool lhs = transposes & 1;
    bool rhs = transposes & 2;
    frit_dot_attrs attrs = {FRIT_INTS(0), FRIT_INTS(0), FRIT_INTS(lhs ? 1 : 2),
                            .rhs_contracting_dimensions = FRIT_INTS(rhs ? 2 : 1)};
    return build_product(arena, FRIT_OP_DOT, &attrs, dtype, lhs ? FRIT_INTS(batch, k, m) : FRIT_INTS(batch, m, k),
                         rhs ? FRIT_INTS(batch, n, k) : FRIT_INTS(batch, k, n));
}

TEST(random_dimension_numbers) {
    dice d = {1};
    for (int i = 0; i < RANDOM_CASES; i++)
        check_product(arena, random_dot(arena, &d), i);
}

TEST(shapes_that_span_blocks_parts_and_tasks) {
    static const int64_t shapes[][4] = {
        {1, 131, 130, 70}, {1, 7, 600, 300}, {1, 100, 784, 10},  {1, 9, 5000, 19}, {1, 1, 600, 700},
        {1, 700, 600, 1},  {1, 1, 70000, 1}, {1, 40, 1, 2500},   {1, 5000, 3, 3},  {1, 900, 300, 2},
        {300, 5, 6, 7},    {5, 30, 40, 50},  {1, 13, 300, 1031},
    };
    for (int i = 0; i < 4 * (int)FRIT_COUNT(shapes); i++)
        check_product(arena, batched_dot(arena, (i + i / 4) % 3 ? FRIT_F32 : FRIT_F64, shapes[i / 4], i % 4), i);
}

enum { WORKSPACE_LIMIT = 500 << 10 };

static frit_routine prepare_limited(frit_arena *arena, const frit_library_options *options,
                                    const frit_operation *operation) {
    frit_library_options limited = {options->isa, 3, options->strict, .workspace_limit = WORKSPACE_LIMIT};
    frit_routine routine = frit_prepare_dot(arena, &limited, operation);
    CHECK(routine.workspace_bytes <= WORKSPACE_LIMIT);
    return routine;
}

TEST(workspace_stays_within_a_limit) {
    static const int64_t shapes[][4] = {{1, 26, 500, 700}, {1, 20, 16400, 20}};
    for (int i = 0; i < (int)FRIT_COUNT(shapes); i++)
        check_product_on_few_threads(arena, (product){batched_dot(arena, FRIT_F32, shapes[i], 0).node, prepare_limited},
                                     i);
}

static frit_routine prepare_for_small_caches(frit_arena *arena, const frit_library_options *options,
                                             const frit_operation *operation) {
    frit_machine machine = frit_machine_with_l2(frit_this_machine(), 32 << 10);
    frit_library_options small = *options;
    small.machine = &machine;
    return frit_prepare_dot(arena, &small, operation);
}

TEST(the_caches_change_the_blocks_but_not_the_bits) {
    enum { ROWS = 50, TERMS = 1100, COLUMNS = 300 };
    float *x = FRIT_ARRAY(arena, float, TERMS *COLUMNS);
    for (int i = 0; i < TERMS * COLUMNS; i++)
        x[i] = sinf((float)i);
    bool blocks_differ = false;
    for (int transposes = 0; transposes < 4; transposes++) {
        product usual = batched_dot(arena, FRIT_F32, (int64_t[]){1, ROWS, TERMS, COLUMNS}, transposes);
        product small = {usual.node, prepare_for_small_caches};
        CHECK(memcmp(run_product(arena, frit_best_isa(), false, NULL, usual, (void *[]){x, x}),
                     run_product(arena, frit_best_isa(), false, NULL, small, (void *[]){x, x}),
                     (size_t)frit_type_bytes(usual.node->type)) == 0);
        frit_library_options options = {frit_best_isa(), .threads = 1};
        const frit_operation *dot = frit_library_operation(arena, usual.node);
        blocks_differ |=
            small.prepare(arena, &options, dot).workspace_bytes < usual.prepare(arena, &options, dot).workspace_bytes;
    }
    CHECK(blocks_differ);
}

TEST(infinity_and_nan_go_where_the_plain_sum_has_them) {
    dice d = {2};
    for (int i = 0; i < 40; i++)
        check_specials(arena, random_dot(arena, &d), i);
}

TEST(a_million_tenths_come_to_within_one_of_their_sum) {
    const int64_t terms = 1000000;
    float *ones = FRIT_ARRAY(arena, float, 2 * terms);
    float *tenths = FRIT_ARRAY(arena, float, 2 * terms);
    for (int64_t i = 0; i < 2 * terms; i++) {
        ones[i] = 1;
        tenths[i] = 0.1F;
    }
    for (int transposes = 0; transposes < 4; transposes++) {
        product p = batched_dot(arena, FRIT_F32, (int64_t[]){1, 2, terms, 2}, transposes);
        const float *sums = run_product(arena, frit_best_isa(), false, NULL, p, (void *[]){ones, tenths});
        for (int i = 0; i < 4; i++)
            CHECK(fabs(sums[i] - 100000.0) < 1);
    }
}

enum { SIDE = 150, ELEMENTS = SIDE * SIDE };

/* Some block of a square array, by rows or by columns, and perhaps upside down. */
static frit_matmul_operand random_block(dice *d, double *array, int64_t rows, int64_t columns) {
    frit_matmul_operand m =
        roll(d, 0, 1) ? (frit_matmul_operand){array, SIDE, 1} : (frit_matmul_operand){array, 1, SIDE};
    int64_t first = roll(d, 0, SIDE - rows) * m.row_stride + roll(d, 0, SIDE - columns) * m.column_stride;
    if (roll(d, 0, 3) == 0) {
        first += (rows - 1) * m.row_stride;
        m.row_stride = -m.row_stride;
    }
    m.at = array + first;
    return m;
}

static double *element(frit_matmul_operand m, int64_t row, int64_t column) {
    return (double *)m.at + row * m.row_stride + column * m.column_stride;
}

static void multiply_plainly(const frit_matmul *p) {
    for (int64_t i = 0; i < p->m * p->n; i++) {
        double sum = 0;
        for (int64_t k = 0; k < p->k; k++)
            sum += *element(p->a, i / p->n, k) * *element(p->b, k, i % p->n);
        double *c = element(p->c, i / p->n, i % p->n);
        *c = (p->store == FRIT_STORE_SET ? 0 : *c) + (p->store == FRIT_STORE_SUBTRACT ? -sum : sum);
    }
}

TEST(strided_matrices_are_set_added_to_and_subtracted_from) {
    dice d = {3};
    double *source = FRIT_ARRAY(arena, double, ELEMENTS);
    double *actual = FRIT_ARRAY(arena, double, ELEMENTS);
    double *expected = FRIT_ARRAY(arena, double, ELEMENTS);
    for (int i = 0; i < ELEMENTS; i++)
        source[i] = (double)roll(&d, -3, 3);
    EACH_ISA(isa) {
        void *workspace = frit_arena_bytes(arena, 3 * frit_matmul_workspace_bytes(isa));
        for (int i = 0; i < 150; i++) {
            frit_matmul p = {FRIT_F64, roll_size(&d, SIDE), roll_size(&d, SIDE), roll_size(&d, SIDE), .store = i % 3};
            p.a = random_block(&d, source, p.m, p.k);
            p.b = random_block(&d, source, p.k, p.n);
            p.c = random_block(&d, actual, p.m, p.n);
            frit_multiply_matrices(isa, &p, workspace, i % 2 ? three_threads() : NULL);
            p.c.at = expected + ((double *)p.c.at - actual);
            multiply_plainly(&p);
            for (int at = 0; at < ELEMENTS; at++)
                CHECK(actual[at] == expected[at]);
        }
    }
}
