/* Random programs that start with a matrix times a vector, a masked triangle, or quotients. */
#include "random/forms.h"
#include "support/test.h"

TEST(matrices_times_vectors) {
    check_programs(arena, make_matrix_vector);
}

TEST(masked_triangles) {
    check_programs(arena, make_masked_triangles);
}

TEST(quotients) {
    check_programs(arena, make_quotients);
}
