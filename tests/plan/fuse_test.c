/* The lowering recurses along a nest's chains of ops, so fusion must cut every long one, whatever it is made of. */
#include "ir/compose.h"
#include "plan/units.h"
#include "support/test.h"

enum { LINKS = 3000 };

/* Counts the nodes of this op in the nests of a function: in the one that has most, and in all. */
static void count_in_nests(frit_builder *b, const frit_node *result, frit_op op, int *most, int *total) {
    frit_units units = frit_find_units(b->arena, b->arena, &frit_reference_machine,
                                       frit_builder_end(b, (frit_str){0}, &result, 1), false);
    *most = *total = 0;
    for (const frit_unit *unit = units.at; unit < units.at + units.count; unit++) {
        int count = 0;
        for (int i = 0; i < unit->nest->node_count; i++)
            count += unit->nest->nodes[i]->op == op;
        *most = (int)frit_max(*most, count);
        *total += count;
    }
}

TEST(a_chain_of_transposing_broadcasts_is_cut) {
    frit_builder b = frit_builder_begin(arena);
    const frit_node *x = frit_build_parameter(&b, (frit_type){FRIT_I32, FRIT_INTS(3, 5)});
    for (int i = 0; i < LINKS; i++)
        x = frit_build_reshape(&b, frit_build_broadcast(&b, x, FRIT_INTS(5, 3), FRIT_INTS(1, 0)), FRIT_INTS(3, 5));
    int most, total;
    count_in_nests(&b, x, FRIT_OP_BROADCAST, &most, &total);
    CHECK(most > 100 && most < 200);
    CHECK_EQ(total, LINKS);
}

TEST(a_chain_of_gathers_is_cut_sooner_than_a_chain_of_sums) {
    frit_gather_attrs lookup = {.collapsed_slice_dims = FRIT_INTS(0),
                                .start_index_map = FRIT_INTS(0),
                                .index_vector_dim = 1,
                                .slice_sizes = FRIT_INTS(1)};
    for (int gathers = 0; gathers < 2; gathers++) {
        frit_builder b = frit_builder_begin(arena);
        const frit_node *table = frit_build_parameter(&b, (frit_type){FRIT_I32, FRIT_INTS(5)}), *x = table;
        for (int i = 0; i < LINKS; i++)
            x = gathers ? frit_build(
                              &b, (frit_node){.op = FRIT_OP_GATHER, FRIT_OPERANDS(table, x), .attrs.gather = &lookup})
                        : frit_build_binary(&b, FRIT_OP_ADD, table, x);
        int most, total;
        count_in_nests(&b, x, gathers ? FRIT_OP_GATHER : FRIT_OP_ADD, &most, &total);
        CHECK_EQ(most, gathers ? 342 : 1024);
        CHECK_EQ(total, LINKS);
    }
}
