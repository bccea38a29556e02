/* What the log says of cuBLAS and cuDNN, and the way back to Frit's own kernel, with stand-ins for all three. */
#include "gpu/stand_ins.h"
#include "import/import.h"
#include "support/test.h"

#include <stdio.h>
#include <unistd.h>

static const char program[] =
    "func.func @main(%x: tensor<8x8xf32>, %y: tensor<1x1x8x8xf32>) -> (tensor<8x8xf32>, tensor<1x1x1x1xf32>) {\n"
    "  %a = stablehlo.dot %x, %x : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>\n"
    "  %b = stablehlo.convolution(%y, %y) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {}\n"
    "      {batch_group_count = 1 : i64, feature_group_count = 1 : i64}\n"
    "      : (tensor<1x1x8x8xf32>, tensor<1x1x8x8xf32>) -> tensor<1x1x1x1xf32>\n"
    "  return %a, %b : tensor<8x8xf32>, tensor<1x1x1x1xf32>\n"
    "}\n";

static int library_status, own_runs;

static int compute(void) {
    return library_status;
}

static frit_status run_own(const void *state, const frit_call *call) {
    (void)state, (void)call;
    own_runs++;
    return NULL;
}

/* The library works twice, and then fails twice. Returns the log. */
static const char *run_four_times(frit_arena *arena, frit_routine routine, frit_gpu *gpu) {
    FILE *log = tmpfile();
    int saved = dup(STDERR_FILENO);
    CHECK(log && saved >= 0 && dup2(fileno(log), STDERR_FILENO) >= 0);
    void *arrays[2] = {0};
    own_runs = 0;
    for (int run = 0; run < 4; run++) {
        library_status = run >= 2;
        frit_require(
            routine.run(routine.state, &(frit_call){arrays, arrays, frit_arena_bytes(arena, routine.workspace_bytes),
                                                    .driver = &gpu->driver}));
    }
    char *said = FRIT_ARRAY(arena, char, BUFSIZ);
    CHECK(dup2(saved, STDERR_FILENO) >= 0 && close(saved) == 0);
    CHECK(pread(fileno(log), said, BUFSIZ - 1, 0) >= 0 && fclose(log) == 0);
    CHECK_EQ(own_runs, 2);
    return said;
}

TEST(the_first_run_and_the_first_failure_are_logged) {
    install_stand_ins();
    STAND_IN(cublasLtMatmul, compute) STAND_IN(cudnnConvolutionForward, compute);
    frit_cuda_card card = {.mutex = PTHREAD_MUTEX_INITIALIZER};
    const frit_node *const *products = frit_import(arena, frit_str_of(program), frit_str_of("products")).main->results;
    frit_options options = {.log = FRIT_LOG_INFO};
    frit_routine own = {.run = run_own};
    const char *said = run_four_times(
        arena, frit_prefer_cublas(arena, &card.gpu, &options, frit_operation_of(arena, products[0]), own, 0),
        &card.gpu);
    CHECK(strcmp(said,
                 "frit: cuBLAS ran, for a tensor<8x8xf32>\n"
                 "frit: warning: cuBLAS failed, for a tensor<8x8xf32>; Frit's own kernel takes its place\n") == 0);
    said = run_four_times(
        arena, frit_prefer_cudnn(arena, &card.gpu, &options, frit_operation_of(arena, products[1]), own, 1 << 20),
        &card.gpu);
    CHECK(strcmp(said,
                 "frit: cuDNN ran, for a tensor<1x1x1x1xf32>\n"
                 "frit: warning: cuDNN failed, for a tensor<1x1x1x1xf32>; Frit's own kernel takes its place\n") == 0);
}

/* This heuristic's algorithm is the alignment that it was last told of, and needs all the workspace that it may have.
 */
static uint64_t promised_alignment, offered_bytes, used_alignment;

static int prefer(void *preference, unsigned attribute, const void *value) {
    (void)preference;
    if (attribute == CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES)
        promised_alignment = *(const uint32_t *)value;
    if (attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES)
        offered_bytes = *(const uint64_t *)value;
    return 0;
}

static int choose(void *handle, void *how, void *a, void *b, void *c, void *d, void *preference, int most,
                  frit_cublas_choice *choice, int *count) {
    (void)handle, (void)how, (void)a, (void)b, (void)c, (void)d, (void)preference, (void)most;
    *choice = (frit_cublas_choice){.algo.data[0] = promised_alignment, .workspaceSize = offered_bytes};
    *count = 1;
    return 0;
}

static int note_algorithm(void *handle, void *how, void *alpha, void *a, void *of_a, void *b, void *of_b, void *beta,
                          void *c, void *of_c, void *d, void *of_d, const cublasLtMatmulAlgo_t *algorithm) {
    (void)handle, (void)how, (void)alpha, (void)a, (void)of_a, (void)b, (void)of_b, (void)beta;
    (void)c, (void)of_c, (void)d, (void)of_d;
    used_alignment = algorithm->data[0];
    return 0;
}

TEST(the_algorithm_suits_the_addresses_and_the_room) {
    install_stand_ins();
    STAND_IN(cublasLtMatmulPreferenceSetAttribute, prefer) STAND_IN(cublasLtMatmulAlgoGetHeuristic, choose);
    STAND_IN(cublasLtMatmul, note_algorithm);
    frit_cuda_card card = {.mutex = PTHREAD_MUTEX_INITIALIZER};
    const frit_node *dot = frit_import(arena, frit_str_of(program), frit_str_of("products")).main->results[0];
    frit_routine routine = frit_prefer_cublas(arena, &card.gpu, &(frit_options){0}, frit_operation_of(arena, dot),
                                              (frit_routine){.run = run_own}, 1000);
    CHECK_EQ(routine.workspace_bytes, 1000);
    char *memory = frit_arena_bytes(arena, routine.workspace_bytes);
    for (int shift = 0; shift <= 16; shift += 4) {
        void *arrays[] = {memory + shift, memory, memory};
        frit_require(routine.run(routine.state, &(frit_call){arrays, arrays + 2, memory, .driver = &card.gpu.driver}));
        CHECK_EQ(used_alignment, shift % 16 ? 4 : 16);
    }
}
