#include "api/self_check.h"

#include "api/launch.h"

#include <math.h>

enum { SIDE = 64, RESULTS = 4 };

/* A product, a convolution, a transposing map and a reduction of rows. */
static const char program[] =
    "func.func @main(%x: tensor<64x64xf32>)\n"
    "    -> (tensor<64x64xf32>, tensor<2x6x6x16xf32>, tensor<64x64xf32>, tensor<64xf32>) {\n"
    "  %product = stablehlo.dot %x, %x : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>\n"
    "  %images = stablehlo.reshape %x : (tensor<64x64xf32>) -> tensor<2x8x8x32xf32>\n"
    "  %rows = stablehlo.concatenate %x, %x, dim = 0 : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<128x64xf32>\n"
    "  %taps = stablehlo.slice %rows [1:73, 0:64] : (tensor<128x64xf32>) -> tensor<72x64xf32>\n"
    "  %kernel = stablehlo.reshape %taps : (tensor<72x64xf32>) -> tensor<3x3x32x16xf32>\n"
    "  %maps = stablehlo.convolution(%images, %kernel) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],\n"
    "      window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}\n"
    "      : (tensor<2x8x8x32xf32>, tensor<3x3x32x16xf32>) -> tensor<2x6x6x16xf32>\n"
    "  %turned = stablehlo.transpose %x, dims = [1, 0] : (tensor<64x64xf32>) -> tensor<64x64xf32>\n"
    "  %powers = stablehlo.exponential %turned : tensor<64x64xf32>\n"
    "  %zero = stablehlo.constant dense<0.0> : tensor<f32>\n"
    "  %sums = stablehlo.reduce(%product init: %zero) applies stablehlo.add across dimensions = [1]\n"
    "      : (tensor<64x64xf32>, tensor<f32>) -> tensor<64xf32>\n"
    "  return %product, %maps, %powers, %sums\n"
    "      : tensor<64x64xf32>, tensor<2x6x6x16xf32>, tensor<64x64xf32>, tensor<64xf32>\n"
    "}\n";

typedef struct trial {
    frit_devices *devices;
    frit_buffer *argument, *results[RESULTS];
} trial;

static void end_trial(void *resource) {
    trial *t = resource;
    for (int i = 0; i < RESULTS; i++)
        frit_buffer_destroy(t->results[i]);
    frit_buffer_destroy(t->argument);
    frit_devices_release(t->devices);
}

/* `driver` is NULL for the host. None of the user's limits, dumps or logs applies. No optional library is loaded: the
 * back end tries each when a program first has a use for it. */
static const trial *run_trial(frit_arena *arena, const frit_options *base, frit_driver *driver, const float *x) {
    frit_options options = {.threads = 1,
                            .isa = base->isa,
                            .devices = 1,
                            .without = ~0U,
                            .cache = base->cache,
                            .cache_limit = base->cache_limit};
    if (driver)
        frit_copy_device_choice(&options, base);
    trial *t = FRIT_NEW(arena, trial);
    frit_arena_defer(arena, end_trial, t);
    frit_require(frit_devices_create(arena->heap, &options, driver ? &driver : NULL, &t->devices));
    frit_compile_request request = {frit_str_of(program), frit_str_of("the self-check"), .options = options};
    const frit_executable *executable = frit_compile_in(arena, &request);
    frit_require(frit_buffer_borrow(t->devices->at, (frit_type){FRIT_F32, FRIT_INTS(SIDE, SIDE)}, x, (frit_loan){0},
                                    &t->argument));
    frit_require(
        frit_launch(executable, &(frit_launch_request){t->devices->at, &t->argument, .argument_count = 1}, t->results));
    return t;
}

static void check_device(frit_arena *parent, const frit_options *options, frit_driver *driver, const char *name) {
    frit_arena *arena = frit_arena_child(parent);
    float *x = FRIT_ARRAY(arena, float, SIDE *SIDE);
    for (int i = 0; i < SIDE * SIDE; i++)
        x[i] = (float)(i * i % 11 - i % 7);
    const trial *expected = run_trial(arena, options, NULL, x), *found = run_trial(arena, options, driver, x);
    for (int r = 0; r < RESULTS; r++) {
        const float *right = expected->results[r]->data, *own = frit_buffer_on_host(arena, found->results[r]);
        for (int64_t i = 0; i < frit_type_elements(found->results[r]->type); i++)
            if (!(fabsf(own[i] - right[i]) <= 1e-5F * fabsf(right[i])))
                frit_fail(FRIT_INTERNAL,
                          "%s, failed Frit's self-check, with %g for the CPU's %g in result %d; use the CPU, "
                          "and please report it",
                          name, own[i], right[i], r);
    }
    frit_arena_end(arena);
}

void frit_check_device_once(frit_arena *arena, const frit_options *options, frit_driver *driver, const char *name) {
    if (!atomic_load(&driver->has_passed))
        check_device(arena, options, driver, name);
    atomic_store(&driver->has_passed, true);
}
