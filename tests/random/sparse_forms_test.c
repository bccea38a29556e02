/* Random programs that start with a long scatter, a wide window, a long stride or a search. */
#include "random/forms.h"
#include "support/test.h"

TEST(sparse_products) {
    check_programs(arena, make_sparse_product);
}

TEST(compactions) {
    check_programs(arena, make_compaction);
}

TEST(wide_windows) {
    check_programs(arena, make_wide_window);
}

TEST(gathered_windows) {
    check_programs(arena, make_gathered_windows);
}

TEST(long_strides) {
    check_programs(arena, make_long_stride);
}

TEST(binary_searches) {
    check_programs(arena, make_binary_search);
}
