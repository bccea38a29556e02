/* Before cuBLAS or cuDNN computes a kind of product for a program, it must give the naive evaluator's result for one of
 * that kind. The product goes the way that a program's does, so this tries Frit's calls as much as the library. */
#include "backends/gpu/cuda/card.h"
#include "import/import.h"
#include "ir/eval/eval.h"
#include "ops/scalar.h"
#include "runtime/segments.h"

enum { MOST_WORKSPACE = 16 << 20 };

#define GROUPS " {batch_group_count = 1 : i64, feature_group_count = 1 : i64, precision_config = ["
#define DOT "dot_general %x, %y, batching_dims = [0] x [0], contracting_dims = [2] x "

/* No two sizes are equal, so that none can be mistaken for another. The convolutions are one layer and its gradients,
 * with uneven padding. */
static const struct sample {
    const char *shapes[FRIT_ARRAYS], *op;
} matrices = {{"2x24x48", "2x48x16", "2x24x16"}, DOT "[1]"}, bytes = {{"2x24x48", "2x16x48", "2x24x16"}, DOT "[2]"},
  convolutions[] = {
      [FRIT_CUDNN_Y] = {{"4x12x10x8", "3x2x8x16", "4x6x10x16"},
                        "convolution(%x, %y) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], "
                        "window = {stride = [2, 1], pad = [[0, 1], [1, 0]]}"},
      [FRIT_CUDNN_X] = {{"4x6x10x16", "3x2x8x16", "4x12x10x8"},
                        "convolution(%x, %y) dim_numbers = [b, 0, 1, f]x[0, 1, o, i]->[b, 0, 1, f], "
                        "window = {lhs_dilate = [2, 1], pad = [[2, 1], [0, 1]], reverse = [true, true]}"},
      [FRIT_CUDNN_W] = {{"4x12x10x8", "4x6x10x16", "3x2x8x16"},
                        "convolution(%x, %y) dim_numbers = [f, 0, 1, b]x[i, 0, 1, o]->[0, 1, b, f], "
                        "window = {rhs_dilate = [2, 1], pad = [[0, 1], [1, 0]]}"},
};

typedef struct trial {
    frit_arena arena;
    frit_gpu *gpu;
    frit_product_kind kind;
} trial;

static const char *write_program(frit_arena *arena, frit_product_kind kind) {
    const struct sample *s = kind.library == FRIT_CUDNN ? &convolutions[kind.direction]
                             : kind.operands == FRIT_I8 ? &bytes
                                                        : &matrices;
    const char *types[FRIT_ARRAYS], *level = kind.uses_tf32 ? "DEFAULT" : "HIGHEST";
    for (int i = 0; i < FRIT_ARRAYS; i++)
        types[i] = frit_format(arena, "tensor<%sx%s>", s->shapes[i],
                               frit_dtypes[i == FRIT_C ? kind.result : kind.operands].name);
    const char *precision =
        kind.library == FRIT_CUDNN
            ? frit_format(arena, GROUPS "#stablehlo<precision %s>, #stablehlo<precision %s>]}", level, level)
            : frit_format(arena, ", precision = [%s, %s]", level, level);
    return frit_format(arena,
                       "func.func @main(%%x: %s, %%y: %s) -> %s {\n"
                       "  %%z = stablehlo.%s%s : (%s, %s) -> %s\n"
                       "  return %%z : %s\n"
                       "}\n",
                       types[0], types[1], types[2], s->op, precision, types[0], types[1], types[2], types[2]);
}

static frit_status refuse(const void *state, const frit_call *call) {
    (void)state, (void)call;
    return frit_errorf(FRIT_UNAVAILABLE, "it does not run a small product on this card; see whether it suits the card");
}

/* Integers of at most 10 times the scale, whose sums are exact in f32, in any order. */
static char *make_elements(frit_arena *arena, frit_type type, int scale) {
    char *elements = frit_arena_bytes(arena, (size_t)frit_type_bytes(type));
    for (int64_t i = 0; i < frit_type_elements(type); i++)
        frit_store_number(type.dtype, elements + i * frit_dtypes[type.dtype].bytes,
                          (double)((i * i % 11 - i % 7) * scale));
    return elements;
}

static void run_trial(void *context) {
    trial *t = context;
    frit_arena *arena = &t->arena;
    frit_driver *driver = &t->gpu->driver;
    const frit_function *main =
        frit_import(arena, frit_str_of(write_program(arena, t->kind)), frit_str_of("a trial")).main;
    const frit_operation *product = frit_operation_of(arena, main->results[0]);
    frit_routine routine = (t->kind.library == FRIT_CUBLAS ? frit_prefer_cublas : frit_prefer_cudnn)(
        arena, t->gpu, &(frit_options){0}, product, (frit_routine){.run = refuse}, MOST_WORKSPACE);
    frit_type types[] = {product->operand_types[0], product->operand_types[1], product->result_types[0]};
    /* The large scale shows TF32 where it is not allowed, and the small one shows sums in 16 bits. */
    int scale = frit_dtypes[t->kind.operands].bytes >= 4 && !t->kind.uses_tf32 ? 2049 : 11;
    char *on_host[FRIT_COUNT(types)];
    void *on_card[FRIT_COUNT(types)];
    for (size_t i = 0; i < FRIT_COUNT(types); i++) {
        on_host[i] = make_elements(arena, types[i], i ? 1 : scale);
        on_card[i] = frit_map_in_arena(arena, driver, (size_t)frit_type_bytes(types[i]));
        frit_require(frit_driver_write(driver, FRIT_COMPUTE_QUEUE,
                                       (frit_copy){on_card[i], on_host[i], frit_type_bytes(types[i]), NULL}));
    }
    frit_call call = {on_card, on_card + 2, frit_map_in_arena(arena, driver, routine.workspace_bytes),
                      .driver = driver};
    frit_require(routine.run(routine.state, &call));
    frit_require(frit_driver_read(driver, FRIT_COMPUTE_QUEUE,
                                  (frit_copy){on_host[2], on_card[2], frit_type_bytes(types[2]), NULL}));
    const void *all_right;
    frit_evaluate(arena, main, (const void *[]){on_host[0], on_host[1]}, &all_right);
    for (int64_t at = 0; at < frit_type_bytes(types[2]); at += frit_dtypes[types[2].dtype].bytes) {
        double found = frit_load_number(types[2].dtype, on_host[2] + at);
        double right = frit_load_number(types[2].dtype, (const char *)all_right + at);
        if (found != right)
            frit_fail(FRIT_INTERNAL, "it gave %.9g for %.9g in a trial; please report it", found, right);
    }
}

frit_status frit_try_product(frit_gpu *gpu, frit_product_kind kind) {
    trial t = {frit_arena_begin(frit_system_allocator()), gpu, kind};
    frit_status status = frit_catch(run_trial, &t);
    frit_arena_end(&t.arena);
    return status;
}
