/* Before cuBLAS or cuDNN computes anything for a program, it must give the naive evaluator's result for one product.
 * The product goes the way that a program's does, so this tries Frit's calls as much as the library. */
#include "backends/gpu/cuda/card.h"
#include "import/import.h"
#include "ir/eval/eval.h"
#include "runtime/segments.h"

#include <math.h>

enum { MOST_WORKSPACE = 4 << 20 };

/* No two sizes are equal, so that none can be mistaken for another. */
static const char *const programs[] = {
    [FRIT_CUBLAS] = "func.func @main(%x: tensor<2x24x40xf32>, %y: tensor<2x40x16xf32>) -> tensor<2x24x16xf32> {\n"
                    "  %z = stablehlo.dot_general %x, %y, batching_dims = [0] x [0], contracting_dims = [2] x [1]\n"
                    "      : (tensor<2x24x40xf32>, tensor<2x40x16xf32>) -> tensor<2x24x16xf32>\n"
                    "  return %z : tensor<2x24x16xf32>\n"
                    "}\n",
    [FRIT_CUDNN] = "func.func @main(%x: tensor<4x7x10x8xf32>, %y: tensor<3x2x8x16xf32>) -> tensor<4x5x9x16xf32> {\n"
                   "  %z = stablehlo.convolution(%x, %y) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],\n"
                   "      window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}\n"
                   "      : (tensor<4x7x10x8xf32>, tensor<3x2x8x16xf32>) -> tensor<4x5x9x16xf32>\n"
                   "  return %z : tensor<4x5x9x16xf32>\n"
                   "}\n",
};

typedef struct trial {
    frit_arena arena;
    frit_gpu *gpu;
    frit_cuda_library library;
} trial;

static frit_status refuse(const void *state, const frit_call *call) {
    (void)state, (void)call;
    return frit_errorf(FRIT_UNAVAILABLE, "it does not run a small product on this card; see whether it suits the card");
}

/* Small integers, whose sums are exact in any order. */
static float *make_elements(frit_arena *arena, frit_type type) {
    float *elements = FRIT_ARRAY(arena, float, frit_type_elements(type));
    for (int64_t i = 0; i < frit_type_elements(type); i++)
        elements[i] = (float)(i * i % 11 - i % 7);
    return elements;
}

static void run_trial(void *context) {
    trial *t = context;
    frit_arena *arena = &t->arena;
    frit_driver *driver = &t->gpu->driver;
    const frit_function *main = frit_import(arena, frit_str_of(programs[t->library]), frit_str_of("a trial")).main;
    const frit_operation *product = frit_operation_of(arena, main->results[0]);
    frit_routine own = {.run = refuse};
    frit_routine routine = t->library == FRIT_CUBLAS
                               ? frit_prefer_cublas(arena, &(frit_options){0}, product, own)
                               : frit_prefer_cudnn(arena, t->gpu, &(frit_options){0}, product, own, MOST_WORKSPACE);
    frit_type types[] = {product->operand_types[0], product->operand_types[1], product->result_types[0]};
    float *on_host[FRIT_COUNT(types)];
    void *on_card[FRIT_COUNT(types)];
    for (size_t i = 0; i < FRIT_COUNT(types); i++) {
        on_host[i] = make_elements(arena, types[i]);
        on_card[i] = frit_map_in_arena(arena, driver, (size_t)frit_type_bytes(types[i]));
        frit_require(frit_driver_write(driver, FRIT_COMPUTE_QUEUE,
                                       (frit_copy){on_card[i], on_host[i], frit_type_bytes(types[i]), NULL}));
    }
    frit_call call = {on_card, on_card + 2, frit_map_in_arena(arena, driver, routine.workspace_bytes),
                      .driver = driver};
    frit_require(routine.run(routine.state, &call));
    frit_require(frit_driver_read(driver, FRIT_COMPUTE_QUEUE,
                                  (frit_copy){on_host[2], on_card[2], frit_type_bytes(types[2]), NULL}));
    const void *right;
    frit_evaluate(arena, main, (const void *[]){on_host[0], on_host[1]}, &right);
    for (int64_t i = 0; i < frit_type_elements(types[2]); i++)
        if (!(fabsf(on_host[2][i] - ((const float *)right)[i]) <= 0.01F))
            frit_fail(FRIT_INTERNAL, "it gave %g for %g in a trial; please report it", on_host[2][i],
                      ((const float *)right)[i]);
}

frit_status frit_try_product(frit_gpu *gpu, frit_cuda_library library) {
    trial t = {frit_arena_begin(frit_system_allocator()), gpu, library};
    frit_status status = frit_catch(run_trial, &t);
    frit_arena_end(&t.arena);
    return status;
}
