#include "base/table.h"
#include "runtime/copy.h"
#include "support/test.h"

static uint64_t state;

static int64_t random_below(int64_t bound) {
    state = frit_hash_word(state, 1);
    return (int64_t)((state >> 20) % (uint64_t)bound);
}

static void check_copy(frit_arena *arena, frit_threads *threads, frit_type type, const int64_t *strides) {
    int64_t element = frit_dtypes[type.dtype].bytes;
    int64_t reach = element;
    for (int i = 0; i < type.shape.count; i++)
        reach += type.shape.at[i] * frit_max(strides[i], -strides[i]);
    char *source = frit_arena_bytes(arena, 2 * (size_t)reach);
    for (int64_t i = 0; i < 2 * reach; i++)
        source[i] = (char)random_below(256);
    char *copy = frit_arena_bytes(arena, (size_t)frit_type_bytes(type));
    frit_copy_strided(threads, copy, source + reach, type, strides);
    for (int64_t index = 0; index < frit_type_elements(type); index++) {
        int64_t offset = reach;
        int64_t rest = index;
        for (int i = type.shape.count - 1; i >= 0; rest /= type.shape.at[i--])
            offset += rest % type.shape.at[i] * strides[i];
        CHECK(memcmp(copy + index * element, source + offset, (size_t)element) == 0);
    }
}

TEST(any_strides_give_the_dense_array) {
    const frit_dtype dtypes[] = {FRIT_U8, FRIT_F16, FRIT_F32, FRIT_F64, FRIT_C128};
    for (int round = 0; round < 1000; round++) {
        frit_dims shape = {.count = round % 5};
        for (int i = 0; i < shape.count; i++)
            shape.at[i] = random_below(i < 2 ? 20 : 4);
        frit_type type = {dtypes[random_below(FRIT_COUNT(dtypes))], FRIT_VIEW(shape)};
        frit_dims strides = frit_dims_strides(type.shape);
        for (int i = 0; i < shape.count; i++)
            strides.at[i] = random_below(2) ? strides.at[i] * frit_dtypes[type.dtype].bytes : random_below(41) - 20;
        frit_arena *scratch = frit_arena_child(arena);
        check_copy(scratch, NULL, type, strides.at);
        frit_arena_end(scratch);
    }
}

static void destroy_threads(void *threads) {
    frit_threads_destroy(threads);
}

TEST(copies_large_enough_for_threads_give_the_dense_array) {
    frit_threads *threads;
    frit_require(frit_threads_create(arena->heap, 3, &threads));
    frit_arena_defer(arena, destroy_threads, threads);
    frit_type type = {FRIT_F32, FRIT_INTS(601, 500)};
    check_copy(arena, threads, type, (int64_t[]){2000, 4});
    check_copy(arena, threads, type, (int64_t[]){4, 2404});
}

TEST(a_dimension_of_one_may_have_any_stride) {
    frit_type type = {FRIT_F32, FRIT_INTS(2, 1, 3)};
    CHECK(frit_strides_are_dense(type, (int64_t[]){12, 999, 4}));
    CHECK(!frit_strides_are_dense(type, (int64_t[]){16, 12, 4}));
}
