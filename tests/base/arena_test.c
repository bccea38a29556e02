#include "base/table.h"
#include "base/text.h"
#include "support/failing_heap.h"
#include "support/test.h"

static void fill_children(void *parent) {
    for (int i = 0; i < 3; i++) {
        frit_arena *child = frit_arena_child(parent);
        FRIT_VECTOR(int) numbers = {0};
        for (int n = 0; n < 20; n++)
            FRIT_PUSH(child, numbers, n);
        CHECK(numbers.at[3] == 3 && numbers.at[19] == 19);
    }
}

TEST(a_failed_allocation_is_a_status_and_leaks_nothing) {
    for (int allowed = 0;; allowed++) {
        failing_heap heap = failing_heap_after(allowed, true);
        frit_arena parent = frit_arena_begin(&heap.allocator);
        frit_status status = frit_catch(fill_children, &parent);
        frit_arena_end(&parent);
        CHECK_EQ(heap.live, 0);
        if (!status)
            return;
        CHECK_EQ(frit_status_code(status), FRIT_RESOURCE_EXHAUSTED);
    }
}

static void ask_for_too_much(void *arena) {
    frit_arena_array(arena, SIZE_MAX / 2, 4);
}

TEST(sizes_cannot_overflow) {
    CHECK_ERROR(frit_catch(ask_for_too_much, arena), "out of host memory");
}

TEST(array_memory_is_aligned) {
    for (size_t bytes = 0; bytes < 100; bytes++)
        CHECK_EQ((uintptr_t)frit_arena_bytes(arena, bytes) % FRIT_ALIGNMENT, 0);
}

TEST(text_grows) {
    frit_text text = {.arena = arena};
    frit_text_printf(&text, "%s", "");
    frit_text_printf(&text, "%300d", 7);
    frit_text_append(&text, frit_str_of("!"));
    CHECK_EQ(strlen(frit_text_str(&text).data), 301);
    CHECK(strcmp(text.data + 299, "7!") == 0);
}

static bool same_number(const void *item, const void *key) {
    return *(const int *)item == *(const int *)key;
}

TEST(a_table_tells_apart_items_of_one_hash) {
    frit_table table = {0};
    for (int i = 0; i < 200; i++)
        frit_table_add(arena, &table, (uint64_t)i % 5, FRIT_COPY(arena, int, &i, 1));
    for (int i = 0; i < 210; i++)
        CHECK_EQ(frit_table_find(&table, (uint64_t)i % 5, same_number, &i) != NULL, i < 200);
}

TEST(context_goes_before_the_message) {
    CHECK_ERROR(frit_status_wrap(frit_errorf(FRIT_NOT_FOUND, "no %s", "file"), "step %d", 2), "step 2: no file");
    CHECK(!frit_status_wrap(NULL, "unused"));
}
