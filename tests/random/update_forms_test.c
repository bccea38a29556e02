/* Random programs that start with work on an array in place. */
#include "random/forms.h"
#include "support/test.h"

TEST(loops_in_place) {
    check_programs(arena, make_loop_in_place);
}

TEST(masked_ranges) {
    check_programs(arena, make_masked_range);
}

TEST(sparse_sums) {
    check_programs(arena, make_sparse_sum);
}

TEST(forks) {
    check_programs(arena, make_fork);
}

TEST(stacked_masks) {
    check_programs(arena, make_stacked_masks);
}

TEST(masked_products) {
    check_programs(arena, make_masked_product);
}
