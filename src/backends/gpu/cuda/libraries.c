/* Decides whether an optional library is used, and logs why not. */
#include "backends/gpu/cards.h"
#include "backends/gpu/cuda/numerics.h"
#include "base/log.h"
#include "runtime/collectives/network.h"

const char *const frit_cuda_library_names[FRIT_CUDA_LIBRARY_COUNT] = {"cuBLAS", "cuDNN", "NCCL", "cuFFT", "cuSOLVER"};

enum { FIRST_WITH_TF32 = 80 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct verdict {
    bool is_known;
    frit_status failure;
} verdicts[FRIT_CUDA_LIBRARY_COUNT];

static frit_status load_and_try(frit_gpu *gpu, frit_cuda_library library) {
    if (library == FRIT_CUFFT || library == FRIT_CUSOLVER)
        return frit_try_numerics(gpu, library);
    FRIT_TRY(frit_load_cuda_library(library));
    frit_product_kind plainest = {library, FRIT_CUDNN_Y, FRIT_F32, FRIT_F32, false};
    return library == FRIT_NCCL ? frit_try_nccl(gpu) : frit_try_product(gpu, plainest);
}

/* A trial that had no memory is no verdict. */
frit_status frit_try_cuda_library(frit_gpu *gpu, const frit_options *options, frit_cuda_library library) {
    if (options->without & 1U << library)
        return frit_errorf(FRIT_FAILED_PRECONDITION, "FRIT_WITHOUT turns it off");
    struct verdict *verdict = &verdicts[library];
    pthread_mutex_lock(&mutex);
    if (!verdict->is_known) {
        frit_status_free(verdict->failure);
        verdict->failure = load_and_try(gpu, library);
        verdict->is_known = frit_status_code(verdict->failure) != FRIT_RESOURCE_EXHAUSTED;
        if (verdict->failure)
            frit_log(options->log, FRIT_LOG_WARNING, "%s is not used: %s", frit_cuda_library_names[library],
                     frit_status_message(verdict->failure));
    }
    frit_status status = frit_status_copy(verdict->failure);
    pthread_mutex_unlock(&mutex);
    return status;
}

static bool works(frit_gpu *gpu, const frit_options *options, frit_cuda_library library) {
    frit_status failure = frit_try_cuda_library(gpu, options, library);
    bool has_passed = !failure;
    frit_status_free(failure);
    return has_passed;
}

static const char *why_unusable(const frit_options *options, frit_cuda_library library) {
    return options->without & 1U << library ? "FRIT_WITHOUT turns it off" : "it is absent, or does not work";
}

void frit_tell_library_use(frit_library_use *use, bool has_run) {
    if (atomic_exchange(&use->has_told[has_run], true))
        return;
    frit_log(use->log, has_run ? FRIT_LOG_INFO : FRIT_LOG_WARNING,
             has_run ? "%s ran, for a %s" : "%s failed, for a %s; Frit's own kernel takes its place",
             frit_cuda_library_names[use->library], use->result);
}

frit_routine frit_decline_library(const frit_library_use *use, const char *reason, frit_routine own) {
    frit_log(use->log, FRIT_LOG_INFO, "%s is not used for a %s: %s", frit_cuda_library_names[use->library], use->result,
             reason);
    return own;
}

frit_cuda_card *frit_lock_card(frit_gpu *gpu) {
    frit_cuda_card *card = frit_enter_card(gpu);
    pthread_mutex_lock(&card->mutex);
    return card;
}

void frit_unlock_card(frit_gpu *gpu) {
    pthread_mutex_unlock(&((frit_cuda_card *)gpu)->mutex);
    frit_leave_card();
}

bool frit_may_use_tf32(const frit_gpu *gpu, const frit_product *product) {
    return product->dtypes[FRIT_A] == FRIT_F32 && product->precision != FRIT_PRECISION_HIGHEST &&
           ((const frit_cuda_card *)gpu)->architecture >= FIRST_WITH_TF32;
}

const void *frit_one_of(frit_dtype dtype) {
    static const float f32 = 1;
    static const double f64 = 1;
    static const int32_t i32 = 1;
    return dtype == FRIT_F32 ? &f32 : dtype == FRIT_F64 ? &f64 : (const void *)&i32;
}

/* For a product that the library takes. */
static frit_product_kind kind_of(const frit_gpu *gpu, frit_cuda_library library, const frit_operation *operation) {
    frit_product product;
    frit_describe_product(operation, &product);
    frit_cudnn_form form = {.result = FRIT_CUDNN_Y};
    if (library == FRIT_CUDNN)
        frit_find_cudnn_form(&product, &form);
    return (frit_product_kind){library, form.result, product.dtypes[FRIT_A], product.dtypes[FRIT_C],
                               frit_may_use_tf32(gpu, &product)};
}

static bool passes_trial(frit_gpu *gpu, const frit_options *options, frit_product_kind kind) {
    static const char *const directions[] = {"backward-data convolutions", "backward-filter convolutions",
                                             "convolutions"};
    /* Operands of one type have two kinds at most: with TF32 or wider results, and without. */
    static enum { UNTRIED, PASSED, FAILED } outcomes[1 + FRIT_ARRAYS][FRIT_DTYPE_COUNT][2];
    bool is_dot = kind.library == FRIT_CUBLAS;
    __typeof__(***outcomes) *outcome =
        &outcomes[is_dot ? FRIT_ARRAYS : kind.direction][kind.operands][kind.uses_tf32 || kind.result != kind.operands];
    pthread_mutex_lock(&mutex);
    if (*outcome == UNTRIED) {
        frit_status failure = frit_try_product(gpu, kind);
        *outcome = !failure ? PASSED : frit_status_code(failure) == FRIT_RESOURCE_EXHAUSTED ? UNTRIED : FAILED;
        if (failure)
            frit_log(options->log, FRIT_LOG_WARNING, "%s is not used for %s from %s to %s: %s",
                     frit_cuda_library_names[kind.library], is_dot ? "dots" : directions[kind.direction],
                     kind.uses_tf32 ? "tf32" : frit_dtypes[kind.operands].name, frit_dtypes[kind.result].name,
                     frit_status_message(failure));
        frit_status_free(failure);
    }
    bool has_passed = *outcome == PASSED;
    pthread_mutex_unlock(&mutex);
    return has_passed;
}

static frit_cuda_library library_for(frit_op op) {
    return op == FRIT_OP_DOT ? FRIT_CUBLAS : FRIT_CUDNN;
}

bool frit_offers_to_cuda_library(frit_gpu *gpu, const frit_options *options, frit_op op) {
    return gpu->kind == FRIT_CUDA && !options->strict && works(gpu, options, library_for(op));
}

frit_routine frit_prefer_cuda_library(frit_arena *arena, frit_gpu *gpu, const frit_options *options,
                                      const frit_operation *operation, frit_routine own, int64_t room) {
    frit_cuda_library library = library_for(operation->op);
    frit_library_use use = {library, options->log, .result = frit_type_name(arena, operation->result_types[0])};
    if (!frit_offers_to_cuda_library(gpu, options, operation->op))
        return frit_decline_library(&use, options->strict ? "the program is strict" : why_unusable(options, library),
                                    own);
    frit_routine routine =
        (library == FRIT_CUBLAS ? frit_prefer_cublas : frit_prefer_cudnn)(arena, gpu, options, operation, own, room);
    if (routine.run != own.run && !passes_trial(gpu, options, kind_of(gpu, library, operation)))
        return frit_decline_library(&use, "a product of this kind did not pass its trial", own);
    return routine;
}

/* NULL if it can be used. */
static const char *why_no_nccl(const frit_options *options) {
    const frit_gpu_choice *gpus = &options->gpus;
    for (int i = 1; i < gpus->count; i++)
        if (memchr(gpus->numbers, gpus->numbers[i], (size_t)i))
            return "some devices share a card";
    return works(frit_choose_cards(options).at[0], options, FRIT_NCCL) ? NULL : why_unusable(options, FRIT_NCCL);
}

bool frit_reduces_on_cards(const frit_options *options) {
    static atomic_bool has_told;
    if (options->gpus.kind != FRIT_CUDA || (options->gpus.count < 2 && frit_network_size() < 2))
        return false;
    const char *reason = why_no_nccl(options);
    if (reason && options->log >= FRIT_LOG_INFO && !atomic_exchange(&has_told, true))
        frit_log(options->log, FRIT_LOG_INFO, "NCCL is not used, so collectives pass through the host: %s", reason);
    return !reason;
}
