#include "import/import.h"
#include "plan/units.h"
#include "support/test.h"

/* Both nests read %x, which has 1 MiB, row by row. */
static const char program[] =
    "func.func @main(%x: tensor<1024x256xf32>) -> (tensor<1024x256xf32>) {\n"
    "  %zero = stablehlo.constant dense<0.0> : tensor<f32>\n"
    "  %sums = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1]\n"
    "      : (tensor<1024x256xf32>, tensor<f32>) -> tensor<1024xf32>\n"
    "  %wide = stablehlo.broadcast_in_dim %sums, dims = [0]\n"
    "      : (tensor<1024xf32>) -> tensor<1024x256xf32>\n"
    "  %y = stablehlo.divide %x, %wide : tensor<1024x256xf32>\n"
    "  return %y : tensor<1024x256xf32>\n"
    "}\n";

static int64_t count_strips(frit_arena *arena, int64_t l1, int64_t l2) {
    frit_machine machine = frit_machine_with_l2(&frit_reference_machine, l2);
    machine.caches.l1 = l1;
    frit_module module = frit_import(arena, frit_str_of(program), frit_str_of("rows"));
    frit_units units = frit_find_units(arena, arena, &machine, module.main, false);
    frit_find_strips(arena, &machine.caches, &units);
    CHECK_EQ(units.count, 2);
    return units.at[1].strips;
}

TEST(a_strip_fits_in_the_l1_cache) {
    CHECK_EQ(count_strips(arena, 32 << 10, 1 << 20), 32);
    CHECK_EQ(count_strips(arena, 48 << 10, 1 << 20), 32);
    CHECK_EQ(count_strips(arena, 64 << 10, 1 << 20), 16);
}

TEST(an_array_that_stays_in_the_l2_cache_gets_no_strips) {
    CHECK_EQ(count_strips(arena, 32 << 10, 8 << 20), 1);
}
