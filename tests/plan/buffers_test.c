#include "ir/compose.h"
#include "plan/plan.h"
#include "plan/units.h"
#include "support/test.h"

/* Whether the conversion of a donated array writes where it reads. */
static bool converts_in_place(frit_arena *arena, bool reuses_across_types) {
    frit_builder b = frit_builder_begin(arena);
    const frit_node *x = frit_build_parameter(&b, (frit_type){FRIT_F32, FRIT_INTS(1000)});
    frit_module module = {
        .main = frit_builder_end(&b, frit_str_of("main"), FRIT_NODES(frit_build_convert(&b, x, FRIT_I32)), 1),
        .parameters = &(frit_parameter_info){.donated = true, .alias = 0}};
    frit_units units = frit_find_units(arena, arena, &frit_reference_machine, module.main, false);
    frit_plan plan =
        frit_make_plan(arena, arena, &module, &units, (frit_plan_options){.reuses_across_types = reuses_across_types});
    frit_buffer_ids arrays = plan.steps[0]->fusion.nests.at->arrays;
    return arrays.at[0] == arrays.at[1];
}

TEST(a_value_overwrites_an_input_of_another_type_only_if_the_target_allows_it) {
    CHECK(converts_in_place(arena, true));
    CHECK(!converts_in_place(arena, false));
}
