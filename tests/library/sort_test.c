#include "library/routines.h"
#include "ops/scalar.h"

#include <math.h>

typedef enum spelling { AS_JAX, TOTAL_DESCENDING, AS_SELECTS } spelling;

/* Any bits, drawn from a pool so that there are ties, with zeros and all-ones among them. */
static void *random_elements(frit_arena *arena, frit_type type, int64_t pool_size) {
    frit_dtype real = frit_real_dtype(type.dtype);
    int bytes = frit_dtypes[real].bytes;
    uint64_t sign = UINT64_C(1) << (frit_dtypes[real].bits - 1), *pool = FRIT_ARRAY(arena, uint64_t, pool_size);
    const uint64_t special[] = {0, sign, sign - 1, UINT64_MAX,
                                frit_dtype_is(real, FRIT_KIND_FLOAT) ? frit_encode_float(real, INFINITY) : 1};
    for (int64_t i = 0; i < pool_size; i++)
        pool[i] = i < (int64_t)FRIT_COUNT(special) ? special[i]
                  : i % 3                          ? next_random()
                                                   : pool[i - 1] ^ (next_random() & 0xFFF);
    char *array = frit_arena_array(arena, (size_t)frit_type_bytes(type), 1);
    for (int64_t at = 0; at < frit_type_bytes(type); at += bytes)
        frit_store_bits(real, array + at, pool[next_random() % (uint64_t)pool_size]);
    return array;
}

static const frit_node *compare_totally(frit_builder *b, frit_direction direction, const frit_node *x,
                                        const frit_node *y) {
    frit_compare_attrs attrs = {direction, frit_dtype_is(x->type.dtype, FRIT_KIND_FLOAT)};
    return frit_build(b, (frit_node){.op = FRIT_OP_COMPARE, FRIT_OPERANDS(x, y), .attrs.compare = &attrs});
}

static const frit_node *term(frit_builder *b, const frit_node *x, int part, spelling how) {
    if (frit_dtype_is(x->type.dtype, FRIT_KIND_COMPLEX))
        x = frit_build_unary(b, part ? FRIT_OP_IMAG : FRIT_OP_REAL, x);
    frit_specials specials = frit_dtypes[x->type.dtype].specials;
    if (how != AS_JAX || specials == FRIT_SPECIALS_NONE || specials == FRIT_SPECIALS_POWERS_OF_TWO)
        return x;
    const frit_node *zero = frit_build_number(b, x->type, 0), *nan = frit_build_number(b, x->type, NAN);
    const frit_node *one_zero = frit_build_select(b, frit_build_compare(b, FRIT_EQ, x, zero), zero, x);
    return frit_build_select(b, frit_build_compare(b, FRIT_NE, x, x), nan, one_zero);
}

static const frit_node *sort_by(frit_builder *b, frit_builder *region, const frit_node *order,
                                const frit_node *const *operands, int count, int dimension) {
    const frit_function *function = frit_builder_end(region, frit_str_of("order"), &order, 1);
    return frit_build(b, (frit_node){.op = FRIT_OP_SORT,
                                     .operands = operands,
                                     .operand_count = count,
                                     .regions = &function,
                                     .region_count = 1,
                                     .attrs.sort = &(frit_sort_attrs){.dimension = dimension}});
}

static frit_routine make_key_sort(frit_arena *arena, const frit_library_options *options,
                                  const frit_operation *operation) {
    CHECK(!frit_sort_needs_comparator(operation));
    return frit_prepare_sort(arena, options, operation, NULL);
}

static void check_results(frit_arena *arena, routine_maker make, const frit_node *node, void *const *operands) {
    const void **expected = evaluate(arena, node, operands);
    EACH_ISA(isa) {
        void **actual = run_routine(arena, isa, make, node, operands);
        for (int i = 0; i < node->result_count; i++)
            if (memcmp(actual[i], expected[i], (size_t)frit_type_bytes(node->result_types[i])) != 0)
                FAIL("result %d for a %s is wrong with %s", i, frit_type_name(arena, node->operands[0]->type),
                     frit_isa_name(isa));
    }
}

/* Sorts on all operands but the last. */
static void check_sort(frit_arena *arena, frit_ints dtypes, frit_ints shape, int dimension, spelling how,
                       int64_t pool) {
    frit_builder b = frit_builder_begin(arena), region = frit_builder_begin(arena);
    const frit_node *operands[4], *sides[4][2], *order = NULL;
    void *arrays[4];
    for (int i = 0; i < dtypes.count; i++) {
        operands[i] = frit_build_parameter(&b, (frit_type){(frit_dtype)dtypes.at[i], shape});
        arrays[i] = random_elements(arena, operands[i]->type, i + 1 < dtypes.count ? pool : 1000);
        for (int side = 0; side < 2; side++)
            sides[i][side] = frit_build_parameter(&region, frit_scalar_type((frit_dtype)dtypes.at[i]));
    }
    for (int i = dtypes.count - 2; i >= 0; i--) {
        for (int part = frit_dtype_is((frit_dtype)dtypes.at[i], FRIT_KIND_COMPLEX); part >= 0; part--) {
            const frit_node *x = term(&region, sides[i][0], part, how), *y = term(&region, sides[i][1], part, how);
            const frit_node *first = how == AS_SELECTS
                                         ? compare_totally(&region, FRIT_LT, y, x)
                                         : compare_totally(&region, how == AS_JAX ? FRIT_LT : FRIT_GT, x, y);
            const frit_node *tie = compare_totally(&region, FRIT_EQ, x, y);
            if (order && how == AS_SELECTS)
                first = frit_build_select(&region, tie, order, first);
            else if (order)
                first =
                    frit_build_binary(&region, FRIT_OP_OR, first, frit_build_binary(&region, FRIT_OP_AND, tie, order));
            order = first;
        }
    }
    check_results(arena, make_key_sort, sort_by(&b, &region, order, operands, dtypes.count, dimension), arrays);
}

TEST(every_type_as_key_and_as_payload) {
    for (int dtype = 0; dtype < FRIT_TOKEN; dtype++) {
        check_sort(arena, FRIT_INTS(dtype, FRIT_I32), FRIT_INTS(300), 0, AS_JAX, 200);
        check_sort(arena, FRIT_INTS(dtype, dtype), FRIT_INTS(21, 19), 0, TOTAL_DESCENDING, 12);
    }
}

TEST(several_keys) {
    for (spelling how = AS_JAX; how <= AS_SELECTS; how++) {
        check_sort(arena, FRIT_INTS(FRIT_BOOL, FRIT_F64, FRIT_I16, FRIT_U32), FRIT_INTS(2, 600), 1, how, 9);
        check_sort(arena, FRIT_INTS(FRIT_C64, FRIT_I64, FRIT_U32), FRIT_INTS(18, 40, 3), 1, how, 7);
    }
}

TEST(every_short_length) {
    for (int length = 1; length < 70; length++)
        check_sort(arena, FRIT_INTS(FRIT_U32, FRIT_I32), FRIT_INTS(length % 3 ? 18 : 2, length), 1, TOTAL_DESCENDING,
                   50);
    check_sort(arena, FRIT_INTS(FRIT_I64, FRIT_I32), FRIT_INTS(3, 100, 70), 1, AS_JAX, 5000);
    check_sort(arena, FRIT_INTS(FRIT_I32, FRIT_I32), FRIT_INTS(9, 1024), 1, AS_JAX, 5000);
}

TEST(long_rows) {
    check_sort(arena, FRIT_INTS(FRIT_F32, FRIT_I32), FRIT_INTS(140001), 0, TOTAL_DESCENDING, 100000);
    check_sort(arena, FRIT_INTS(FRIT_I64, FRIT_I32), FRIT_INTS(33000, 2), 0, AS_JAX, 20000);
    check_sort(arena, FRIT_INTS(FRIT_BOOL, FRIT_I32), FRIT_INTS(40000), 0, AS_JAX, 4);
    check_sort(arena, FRIT_INTS(FRIT_F64, FRIT_I32), FRIT_INTS(40000), 0, TOTAL_DESCENDING, 1);
    check_sort(arena, FRIT_INTS(FRIT_U16, FRIT_I32), FRIT_INTS(5, 3000), 1, AS_JAX, 3000);
}

TEST(an_iota_beside_the_keys) {
    frit_type type = {FRIT_I32, FRIT_INTS(37, 37)}, wide = {FRIT_I64, type.shape};
    for (int dimension = 0; dimension < 2; dimension++) {
        frit_builder b = frit_builder_begin(arena), region = frit_builder_begin(arena);
        const frit_node *line = frit_build_iota(&b, (frit_type){FRIT_I32, FRIT_INTS(37)}, 0);
        const frit_node *operands[] = {frit_build_parameter(&b, type), frit_build_iota(&b, wide, 0),
                                       frit_build_reverse(&b, frit_build_iota(&b, type, 1), FRIT_INTS(1)),
                                       frit_build_broadcast(&b, line, type.shape, FRIT_INTS(1))};
        const frit_node *sides[8];
        for (int i = 0; i < 8; i++)
            sides[i] = frit_build_parameter(&region, frit_scalar_type(operands[i / 2]->type.dtype));
        void *arrays[] = {random_elements(arena, type, 99), (void *)evaluate(arena, operands[1], NULL)[0],
                          FRIT_ARRAY(arena, int32_t, 37 * 37), FRIT_ARRAY(arena, int32_t, 37 * 37)};
        for (int i = 0; i < 37 * 37; i++) {
            ((int32_t *)arrays[2])[i] = 36 - i % 37;
            ((int32_t *)arrays[3])[i] = i % 37;
        }
        const frit_node *order = frit_build_compare(&region, FRIT_LT, sides[0], sides[1]);
        check_results(arena, make_key_sort, sort_by(&b, &region, order, operands, 4, dimension), arrays);
    }
}

static bool is_less_in_low_byte(const void *state, const void *const *elements, void *frame) {
    (void)state;
    *(uint32_t *)frame = *(const uint32_t *)elements[0] & 0xFF;
    return *(uint32_t *)frame < (*(const uint32_t *)elements[1] & 0xFF);
}

static bool is_less_at_random(const void *state, const void *const *elements, void *frame) {
    (void)state, (void)frame;
    return (*(const uint32_t *)elements[0] * 2654435761U + *(const uint32_t *)elements[1] * 40503U) >> 15 & 1;
}

static frit_routine make_low_byte_sort(frit_arena *arena, const frit_library_options *options,
                                       const frit_operation *operation) {
    CHECK(frit_sort_needs_comparator(operation));
    return frit_prepare_sort(arena, options, operation,
                             &(frit_comparator){is_less_in_low_byte, NULL, sizeof(uint32_t)});
}

static frit_routine make_random_sort(frit_arena *arena, const frit_library_options *options,
                                     const frit_operation *operation) {
    return frit_prepare_sort(arena, options, operation, &(frit_comparator){.is_less = is_less_at_random});
}

static const frit_node *low_byte_sort(frit_arena *arena, frit_ints shape, int dimension) {
    frit_builder b = frit_builder_begin(arena), region = frit_builder_begin(arena);
    const frit_node *operand = frit_build_parameter(&b, (frit_type){FRIT_U32, shape}), *sides[2];
    for (int i = 0; i < 2; i++) {
        const frit_node *side = frit_build_parameter(&region, frit_scalar_type(FRIT_U32));
        sides[i] = frit_build_binary(&region, FRIT_OP_AND, side, frit_build_bits(&region, side->type, 0xFF));
    }
    return sort_by(&b, &region, frit_build_compare(&region, FRIT_LT, sides[0], sides[1]), &operand, 1, dimension);
}

TEST(other_comparators_are_called) {
    const frit_ints shapes[] = {FRIT_INTS(1), FRIT_INTS(37, 50), FRIT_INTS(2048), FRIT_INTS(5001, 2)};
    for (size_t i = 0; i < FRIT_COUNT(shapes); i++) {
        const frit_node *node = low_byte_sort(arena, shapes[i], 0);
        check_results(arena, make_low_byte_sort, node, (void *[]){random_elements(arena, node->result_types[0], 999)});
    }
}

TEST(a_comparator_that_is_no_order_gives_a_permutation) {
    enum { LENGTH = 5000 };
    uint32_t *values = FRIT_ARRAY(arena, uint32_t, LENGTH);
    for (uint32_t i = 0; i < LENGTH; i++)
        values[i] = i;
    const uint32_t *sorted = run_routine(arena, frit_best_isa(), make_random_sort,
                                         low_byte_sort(arena, FRIT_INTS(LENGTH), 0), (void *[]){values})[0];
    bool *seen = FRIT_ARRAY(arena, bool, LENGTH);
    for (int i = 0; i < LENGTH; i++) {
        CHECK(sorted[i] < LENGTH && !seen[sorted[i]]);
        seen[sorted[i]] = true;
    }
}

TEST(comparing_different_operands_is_not_a_key) {
    frit_builder b = frit_builder_begin(arena), region = frit_builder_begin(arena);
    const frit_node *operand = frit_build_parameter(&b, (frit_type){FRIT_I32, FRIT_INTS(4)}), *sides[4];
    for (int i = 0; i < 4; i++)
        sides[i] = frit_build_parameter(&region, frit_scalar_type(FRIT_I32));
    const frit_node *order = frit_build_compare(&region, FRIT_LT, sides[1], sides[2]);
    CHECK(frit_sort_needs_comparator(
        frit_library_operation(arena, sort_by(&b, &region, order, FRIT_NODES(operand, operand), 2, 0))));
}

static void check_top_k(frit_arena *arena, frit_type type, int64_t k, void *array) {
    frit_builder b = frit_builder_begin(arena);
    const frit_node *operand = frit_build_parameter(&b, type);
    frit_node sketch = {.op = FRIT_OP_TOP_K, FRIT_OPERANDS(operand), .attrs.top_k = &(frit_top_k_attrs){k}};
    check_results(arena, frit_prepare_top_k, frit_build(&b, sketch), &array);
}

TEST(top_k_of_every_real_type) {
    const int64_t cases[][3] = {{2, 1000, 7}, {1, 333, 1}, {19, 70, 3}, {1, 600, 600}, {3, 900, 50}};
    for (frit_dtype dtype = 0; dtype < FRIT_C64; dtype++) {
        for (size_t i = 0; i < FRIT_COUNT(cases); i++) {
            frit_type type = {dtype, {cases[i], 2}};
            check_top_k(arena, type, cases[i][2], random_elements(arena, type, cases[i][1]));
        }
    }
}

TEST(top_k_of_long_and_of_ascending_rows) {
    frit_type type = {FRIT_I32, FRIT_INTS(2, 40000)};
    int32_t *ascending = FRIT_ARRAY(arena, int32_t, 80000);
    for (int i = 0; i < 80000; i++)
        ascending[i] = i / 3;
    check_top_k(arena, type, 50, ascending);
    for (int i = 0; i < 80000; i++)
        ascending[i] = i % 40000 < 39970 ? INT32_MIN : INT32_MAX;
    check_top_k(arena, type, 3, ascending);
    check_top_k(arena, type, 50, ascending);
    check_top_k(arena, type, 1000, random_elements(arena, type, 9999));
    check_top_k(arena, type, 30000, random_elements(arena, type, 9999));
    type.shape = FRIT_INTS(200003);
    check_top_k(arena, type, 30, random_elements(arena, type, 9999));
}

/* One far key leaves all the others in a few buckets, which are split again. */
TEST(long_rows_of_crowded_keys) {
    enum { N = 150000 };
    frit_type type = {FRIT_I32, FRIT_INTS(N)};
    int32_t *keys = FRIT_ARRAY(arena, int32_t, N);
    for (int i = 0; i < N; i++)
        keys[i] = i == N / 3 ? INT32_MAX : (int32_t)(next_random() % 50000) + (i % 2 << 28);
    check_top_k(arena, type, N / 2, keys);
}
