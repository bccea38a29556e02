/* The CUDA driver from a compile to a launch, on stand-ins. Each case that makes a card fail has a card of its own. */
#include "api/launch.h"
#include "backends/gpu/cards.h"
#include "backends/gpu/devices.h"
#include "gpu/stand_ins.h"
#include "support/test.h"

#include <stdlib.h>

/* This file takes the place of loading.c, which the linker then leaves out. */
frit_cuda_functions frit_cuda;
static int loads[FRIT_CUDA_LIBRARY_COUNT];

frit_status frit_load_cuda_driver(void) {
    return NULL;
}

void frit_limit_cuda_release(int release) {
    (void)release;
}

frit_status frit_load_nvrtc(void) {
    return NULL;
}

frit_status frit_load_cuda_library(frit_cuda_library library) {
    loads[library]++;
    return NULL;
}

const char *frit_cuda_library_file(frit_cuda_library library) {
    return frit_cuda_library_names[library];
}

#define X "tensor<64x64xf32>"

/* Three steps. */
static const char program[] = "func.func @main(%x: " X ") -> " X " {\n"
                              "  %a = stablehlo.tanh %x : " X " loc(\"model.py\":3:1)\n"
                              "  %b = stablehlo.dot %a, %a : (" X ", " X ") -> " X " loc(\"model.py\":4:1)\n"
                              "  %c = stablehlo.sine %b : " X " loc(\"model.py\":5:1)\n"
                              "  return %c : " X "\n"
                              "}\n";

static const int architectures[] = {60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 120}; /* NVRTC 12.8's. */
static int compiles, products_compiled, launches, faulty_launch, blas_status;

static int count_architectures(int *count) {
    *count = FRIT_COUNT(architectures);
    return 0;
}

static int list_architectures(int *list) {
    memcpy(list, architectures, sizeof architectures);
    return 0;
}

static int take_source(nvrtcProgram *made, const char *source) {
    *made = NULL;
    compiles++;
    products_compiled += strstr(source, "BARRIER;\n") != NULL;
    return 0;
}

static int say_size(nvrtcProgram made, size_t *size) {
    (void)made;
    *size = 1;
    return 0;
}

static int launch(void) {
    launches++;
    return 0;
}

/* A fault shows at the first wait after it. */
static int wait_for_card(void) {
    return faulty_launch && launches >= faulty_launch ? CUDA_ERROR_ILLEGAL_ADDRESS : 0;
}

static int fail_in_another_way(void) {
    return CUDA_ERROR_LAUNCH_FAILED;
}

typedef struct matrices {
    int64_t rows, columns, count;
} matrices;

static int make_layout(matrices **made, cudaDataType_t type, int64_t rows, int64_t columns) {
    (void)type;
    CHECK((*made = malloc(sizeof **made)));
    **made = (matrices){rows, columns, 1};
    return 0;
}

static int set_layout(matrices *layout, unsigned attribute, const int32_t *value) {
    layout->count = attribute == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT ? *value : layout->count;
    return 0;
}

static int destroy_layout(matrices *layout) {
    free(layout);
    return 0;
}

/* Enough to pass a trial: column-major and packed, with neither operand transposed. */
static int multiply(void *handle, void *how, void *alpha, const float *a, const matrices *of_a, const float *b,
                    const matrices *of_b, void *beta, float *c) {
    (void)handle, (void)how, (void)alpha, (void)beta;
    int64_t m = of_a->rows, k = of_a->columns, n = of_b->columns;
    for (int64_t i = 0; i < of_a->count * m * n; i++) {
        c[i] = 0;
        for (int64_t l = 0; l < k; l++)
            c[i] += a[(i / m / n * k + l) * m + i % m] * b[i / m * k + l];
    }
    return blas_status;
}

static frit_options begin_on_card(int number) {
    install_stand_ins();
    FRIT_NVRTC_FUNCTIONS(SUCCEED);
    STAND_IN(nvrtcGetNumSupportedArchs, count_architectures) STAND_IN(nvrtcGetSupportedArchs, list_architectures);
    STAND_IN(nvrtcCreateProgram, take_source) STAND_IN(nvrtcGetCUBINSize, say_size);
    STAND_IN(cuLaunchKernel, launch) STAND_IN(cuEventSynchronize, wait_for_card);
    STAND_IN(cublasLtMatrixLayoutCreate, make_layout) STAND_IN(cublasLtMatrixLayoutSetAttribute, set_layout);
    STAND_IN(cublasLtMatrixLayoutDestroy, destroy_layout) STAND_IN(cublasLtMatmul, multiply);
    compiles = products_compiled = launches = faulty_launch = blas_status = 0;
    return (frit_options){
        .threads = 1, .isa = frit_best_isa(), .devices = 1, .gpus = {FRIT_CUDA, 1, {(uint8_t)number}}, .cache = ""};
}

static void release_devices(void *devices) {
    frit_devices_release(devices);
}

/* No kernel runs, so the card is taken without its self-check. */
static frit_device *open_device(frit_arena *arena, frit_options *options) {
    frit_devices *devices;
    frit_require(frit_devices_create(arena->heap, options, frit_find_gpu_devices(arena, options).drivers, &devices));
    frit_arena_defer(arena, release_devices, devices);
    return devices->at;
}

static const frit_executable *compile(frit_arena *arena, frit_options options) {
    return frit_compile_in(arena,
                           &(frit_compile_request){frit_str_of(program), frit_str_of("test"), .options = options});
}

static frit_status run(frit_device *device, const frit_executable *executable) {
    frit_buffer *argument = NULL, *result = NULL;
    FRIT_TRY(frit_buffer_create(device, (frit_type){FRIT_F32, FRIT_INTS(64, 64)}, &argument));
    frit_status status =
        frit_launch(executable, &(frit_launch_request){device, &argument, .argument_count = 1}, &result);
    frit_buffer_destroy(argument);
    frit_buffer_destroy(result);
    return status;
}

TEST(no_library_is_loaded_when_strict_or_when_it_is_turned_off) {
    frit_options strict = begin_on_card(0), without = strict;
    memset(loads, 0, sizeof loads);
    strict.strict = true;
    frit_require(frit_set_option(&without, frit_str_of("without"), frit_str_of("cudnn,cublas")));
    compile(arena, strict);
    compile(arena, without);
    CHECK(!loads[FRIT_CUBLAS] && !loads[FRIT_CUDNN] && !loads[FRIT_NCCL]);
    CHECK_EQ(products_compiled, 2);
}

TEST(kernels_are_built_with_the_program_but_a_fallback_only_when_it_is_needed) {
    frit_options options = begin_on_card(0);
    frit_device *device = open_device(arena, &options);
    const frit_executable *executable = compile(arena, options);
    CHECK(compiles == 1 && products_compiled == 0);
    frit_require(run(device, executable));
    CHECK(compiles == 1 && launches == 2);
    blas_status = 1;
    for (int i = 0; i < 2; i++)
        frit_require(run(device, executable));
    CHECK(compiles == 2 && products_compiled == 1 && launches == 2 + 3 + 3);
}

TEST(a_failure_of_nvrtc_is_one_of_the_compile) {
    frit_options options = begin_on_card(0);
    STAND_IN(nvrtcCompileProgram, fail_in_another_way);
    frit_executable *executable;
    frit_compile_request request = {frit_str_of(program), frit_str_of("test"), .options = options};
    CHECK_ERROR(frit_compile(arena->heap, &request, &executable), "NVRTC did not compile");
}

TEST(a_library_that_gives_a_wrong_result_is_not_used) {
    frit_options options = begin_on_card(0);
    CHECK_ERROR(frit_try_cuda_library(frit_choose_cards(&options).at[0], &options, FRIT_CUDNN), "in a trial");
}

static const char *say_too_new(void) {
    return "unhandled cuda error";
}

TEST(an_nccl_that_does_not_start_leaves_collectives_to_the_host) {
    frit_options options = begin_on_card(0);
    STAND_IN(ncclCommInitRank, fail_in_another_way) STAND_IN(ncclGetErrorString, say_too_new);
    options.gpus = (frit_gpu_choice){FRIT_CUDA, 2, {0, 1}};
    CHECK(!frit_reduces_on_cards(&options) && !frit_reduces_on_cards(&options));
    CHECK_EQ(loads[FRIT_NCCL], 1);
}

typedef struct reopening {
    frit_arena *arena;
    frit_options options;
} reopening;

static void open_again(void *context) {
    reopening *r = context;
    open_device(r->arena, &r->options);
}

TEST(a_fault_names_the_kernels_since_the_last_wait_and_stays_the_cause) {
    static const char cause[] = "card 1, a stand-in, has failed: cuEventSynchronize gave error 700, which has no name, "
                                "in one of 3 kernels, which FRIT_GUARD=end tells apart: "
                                "#0 of main (stablehlo.tanh at model.py:3), "
                                "#1 of main (stablehlo.dot_general at model.py:4), "
                                "#2 of main (stablehlo.sine at model.py:5); restart the process";
    frit_options options = begin_on_card(1);
    frit_device *device = open_device(arena, &options);
    const frit_executable *executable = compile(arena, options);
    frit_require(run(device, executable));
    faulty_launch = launches + 1;
    CHECK_ERROR(run(device, executable), cause);
    STAND_IN(cuMemAlloc_v2, fail_in_another_way) STAND_IN(cuMemGetInfo_v2, fail_in_another_way);
    CHECK_ERROR(run(device, executable), cause);
    CHECK_ERROR(frit_buffer_create(device, (frit_type){FRIT_F32, FRIT_INTS(1 << 24)}, &(frit_buffer *){0}), cause);
    CHECK_ERROR(frit_catch(open_again, &(reopening){arena, options}), cause);
}

TEST(with_guards_a_fault_names_its_one_kernel) {
    frit_options options = begin_on_card(2);
    options.guard = FRIT_GUARD_END;
    faulty_launch = 1;
    CHECK_ERROR(run(open_device(arena, &options), compile(arena, options)),
                "no name, in kernel #0 of main (stablehlo.tanh at model.py:3); restart");
}

TEST(the_step_that_meets_a_fault_is_not_blamed_for_it) {
    frit_options options = begin_on_card(4);
    STAND_IN(cuLaunchKernel, fail_in_another_way);
    frit_status status = run(open_device(arena, &options), compile(arena, options));
    bool starts_with_card = frit_str_starts_with(frit_str_of(frit_status_message(status)), "card 4");
    CHECK_ERROR(status, "cuLaunchKernel gave error 719");
    CHECK(starts_with_card);
}

TEST(an_allocation_that_meets_a_fault_is_not_out_of_memory) {
    frit_options options = begin_on_card(3);
    frit_device *device = open_device(arena, &options);
    STAND_IN(cuMemAlloc_v2, fail_in_another_way);
    CHECK_ERROR(run(device, NULL), "has failed: cuMemAlloc gave error 719");
}

TEST(a_card_gets_its_own_architecture_or_an_earlier_one_that_is_no_tegras) {
    static const int cases[][2] = {{103, 100}, {101, 101}, {89, 89}, {87, 87}, {121, 120}, {73, 70}, {88, 0}, {110, 0}};
    begin_on_card(0);
    for (size_t i = 0; i < FRIT_COUNT(cases); i++) {
        frit_cuda_card card = {0};
        frit_status status = frit_choose_architecture(&card, cases[i][0]);
        if (cases[i][1])
            frit_require(status);
        else
            CHECK_ERROR(status, "install a later NVRTC");
        CHECK_EQ(card.architecture, cases[i][1]);
    }
}

static frit_cards choose_under_srun(const char *tasks, const char *machines) {
    frit_options options = begin_on_card(0);
    options.gpus.count = 0;
    setenv("SLURM_LOCALID", "5", 1);
    setenv("SLURM_STEP_NUM_TASKS", tasks, 1);
    setenv("SLURM_STEP_NUM_NODES", machines, 1);
    return frit_choose_cards(&options);
}

TEST(ranks_under_srun_take_a_card_each_unless_each_has_a_machine) {
    frit_cards cards = choose_under_srun("16", "2");
    CHECK(cards.count == 1 && cards.at[0]->number == 5);
    CHECK_EQ(choose_under_srun("2", "2").count, STAND_IN_CARDS);
}
