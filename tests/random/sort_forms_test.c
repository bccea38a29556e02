/* Random programs that start with a large sort, top_k or scatter. A GPU expands those in several rounds. */
#include "random/forms.h"
#include "support/test.h"

/* A few elements of long rows, whose length is any. */
static void make_selection(generator *g, const frit_node *x) {
    frit_type type = {x->type.dtype, FRIT_INTS(roll(g->d, 1, 5), roll(g->d, 257, 9000))};
    x = as_kind(g, fit(g, x, type), FRIT_KIND_BITS | FRIT_KIND_FLOAT);
    frit_top_k_attrs attrs = {roll(g->d, 1, x->type.shape.at[1] / 50)};
    offer(g, frit_build(g->b, (frit_node){.op = FRIT_OP_TOP_K, FRIT_OPERANDS(x), .attrs.top_k = &attrs}));
}

/* The array is small, so the updates are many, and collide. */
static void make_crowded_scatter(generator *g, const frit_node *x) {
    frit_dims shape = {0};
    for (int64_t rank = roll(g->d, 1, 3); shape.count < rank;)
        frit_dims_push(&shape, roll(g->d, 1, 60 / (rank * rank)));
    make_scatter(g, fit(g, x, (frit_type){x->type.dtype, FRIT_VIEW(shape)}));
}

TEST(sorts) {
    check_programs(arena, make_sort);
}

TEST(selections) {
    check_programs(arena, make_selection);
}

TEST(crowded_scatters) {
    check_programs(arena, make_crowded_scatter);
}
