/* CUDA's driver API. */
#include "backends/gpu/cards.h"
#include "backends/gpu/cuda/card.h"
#include "backends/gpu/faults.h"

#include <stdlib.h>

enum { OLDEST_DRIVER = 12000, OLDEST_CARD_OF_CUDA_13 = 75 };

static frit_status outcome(CUresult code, const char *call) {
    const char *words = NULL;
    if (code == 0)
        return NULL;
    frit_cuda.cuGetErrorString(code, &words);
    if (code == CUDA_ERROR_OUT_OF_MEMORY)
        return frit_errorf(FRIT_RESOURCE_EXHAUSTED,
                           "the card is full, as %s found; end what else uses it, or name another in FRIT_DEVICES",
                           call);
    return frit_errorf(
        FRIT_UNAVAILABLE, "%s failed with error %u, %s; %s", call, code, words ? words : "which has no name",
        code == CUDA_ERROR_NO_DEVICE ? "check CUDA_VISIBLE_DEVICES, or leave FRIT_DEVICES unset for the CPU"
                                     : "see whether nvidia-smi shows the card in good order");
}

/* A card that has failed keeps to its first cause. Even a call that succeeds may then have worked on garbage. */
frit_status frit_cuda_outcome(frit_gpu *gpu, CUresult code, const char *call) {
    FRIT_TRY(frit_driver_failure(&gpu->driver));
    const char *words = NULL;
    switch (code) {
#define CASE(name, value) case name:
        FRIT_CUDA_FAULTS(CASE)
        frit_cuda.cuGetErrorString(code, &words);
        return frit_note_fault(gpu, frit_errorf(FRIT_UNAVAILABLE, "%s gave error %u, %s", call, code,
                                                words ? words : "which has no name"));
    default: return outcome(code, call);
    }
}

#define CALL(name, ...) outcome(frit_cuda.name(__VA_ARGS__), #name)
#define CALL_ON(gpu, name, ...) frit_cuda_outcome(gpu, frit_cuda.name(__VA_ARGS__), #name)

/* Ends a function that has entered the card. */
static frit_status leave_with(frit_status status) {
    frit_leave_card();
    return status;
}

static CUdeviceptr on_card(const void *address) {
    return (uintptr_t)address;
}

/* If it is not room that is lacking, the driver's `failure` says what. */
static void *map(frit_driver *driver, size_t bytes) {
    CUdeviceptr address = 0;
    frit_gpu *gpu = &frit_enter_card(frit_gpu_of(driver))->gpu;
    CUresult code = frit_cuda.cuMemAlloc_v2(&address, bytes);
    frit_status_free(leave_with(frit_cuda_outcome(gpu, code, "cuMemAlloc")));
    return code ? NULL : (void *)(uintptr_t)address;
}

static void unmap(frit_driver *driver, void *address, size_t bytes) {
    (void)bytes;
    frit_enter_card(frit_gpu_of(driver))->frees++;
    frit_cuda.cuMemFree_v2(on_card(address));
    frit_leave_card();
}

static int64_t free_bytes(frit_gpu *gpu) {
    size_t bytes = 0, total = 0;
    frit_enter_card(gpu);
    frit_status_free(leave_with(CALL_ON(gpu, cuMemGetInfo_v2, &bytes, &total)));
    return (int64_t)bytes;
}

static frit_status transfer(frit_gpu *gpu, frit_queue queue, frit_copy copy, bool is_upload) {
    FRIT_TRY(frit_driver_failure(&gpu->driver));
    CUstream stream = frit_enter_card(gpu)->streams[queue];
    int64_t steps = frit_count_queued_steps(gpu);
    frit_status status =
        is_upload ? CALL_ON(gpu, cuMemcpyHtoDAsync_v2, on_card(copy.to), copy.from, (size_t)copy.bytes, stream)
                  : CALL_ON(gpu, cuMemcpyDtoHAsync_v2, copy.to, on_card(copy.from), (size_t)copy.bytes, stream);
    status = status ? status : CALL_ON(gpu, cuStreamSynchronize, stream);
    if (!status && queue == FRIT_COMPUTE_QUEUE)
        frit_note_steps_done(gpu, steps);
    return leave_with(status);
}

static frit_status upload(frit_driver *driver, frit_queue queue, frit_copy copy) {
    return transfer(frit_gpu_of(driver), queue, copy, true);
}

static frit_status download(frit_driver *driver, frit_queue queue, frit_copy copy) {
    return transfer(frit_gpu_of(driver), queue, copy, false);
}

static frit_status copy_within(frit_driver *driver, frit_copy copy) {
    frit_gpu *gpu = frit_gpu_of(driver);
    CUstream stream = frit_enter_card(gpu)->streams[FRIT_COMPUTE_QUEUE];
    return leave_with(
        CALL_ON(gpu, cuMemcpyDtoDAsync_v2, on_card(copy.to), on_card(copy.from), (size_t)copy.bytes, stream));
}

static frit_status launch(frit_gpu *gpu, const frit_gpu_launch *request) {
    if (request->groups > INT32_MAX)
        return frit_errorf(FRIT_UNIMPLEMENTED, "a kernel has more than 2^31 work-groups; use smaller arrays");
    void *arguments[FRIT_MAX_KERNEL_ARRAYS];
    for (int i = 0; i < request->array_count; i++)
        arguments[i] = (void *)&request->arrays[i];
    CUstream stream = frit_enter_card(gpu)->streams[FRIT_COMPUTE_QUEUE];
    return leave_with(CALL_ON(gpu, cuLaunchKernel, request->kernel, (unsigned)request->groups, 1, 1,
                              (unsigned)request->group_size, 1, 1, 0, stream, arguments, NULL));
}

/* The event is at the end of the compute queue. Whatever happens, `drop_event` must follow. */
static frit_status add_event(frit_gpu *gpu, unsigned flags, CUevent *event) {
    FRIT_TRY(frit_driver_failure(&gpu->driver));
    CUstream stream = frit_enter_card(gpu)->streams[FRIT_COMPUTE_QUEUE];
    frit_status status = CALL_ON(gpu, cuEventCreate, event, flags);
    return leave_with(status ? status : CALL_ON(gpu, cuEventRecord, *event, stream));
}

static void drop_event(frit_gpu *gpu, CUevent event) {
    frit_enter_card(gpu);
    if (event)
        frit_cuda.cuEventDestroy_v2(event);
    frit_leave_card();
}

/* An event, unlike the stream, lets the thread sleep, and does not wait for work that others add meanwhile. */
static frit_status add_event_and_wait(frit_gpu *gpu, unsigned flags, CUevent *event) {
    int64_t steps = frit_count_queued_steps(gpu);
    FRIT_TRY(add_event(gpu, flags | CU_EVENT_BLOCKING_SYNC, event));
    frit_enter_card(gpu);
    FRIT_TRY(leave_with(CALL_ON(gpu, cuEventSynchronize, *event)));
    frit_note_steps_done(gpu, steps);
    return NULL;
}

static frit_status finish(frit_driver *driver) {
    CUevent event = NULL;
    frit_status status = add_event_and_wait(frit_gpu_of(driver), CU_EVENT_DISABLE_TIMING, &event);
    drop_event(frit_gpu_of(driver), event);
    return status;
}

static frit_status time_work(frit_driver *driver, frit_status (*queue)(const void *context), const void *context,
                             int64_t *nanoseconds) {
    frit_gpu *gpu = frit_gpu_of(driver);
    CUevent start = NULL, end = NULL;
    float milliseconds = 0;
    frit_status status = add_event(gpu, 0, &start);
    status = status ? status : queue(context);
    status = status ? status : add_event_and_wait(gpu, 0, &end);
    frit_enter_card(gpu);
    status = leave_with(status ? status : CALL_ON(gpu, cuEventElapsedTime, &milliseconds, start, end));
    *nanoseconds = (int64_t)(1e6 * milliseconds);
    drop_event(gpu, start);
    drop_event(gpu, end);
    return status;
}

typedef struct loaded_module {
    frit_gpu *gpu;
    CUmodule handle;
} loaded_module;

static void unload(void *resource) {
    const loaded_module *module = resource;
    frit_enter_card(module->gpu);
    frit_cuda.cuModuleUnload(module->handle);
    frit_leave_card();
}

static frit_status load_module(frit_gpu *gpu, frit_str binary, loaded_module *module) {
    module->gpu = gpu;
    frit_enter_card(gpu);
    return leave_with(CALL_ON(gpu, cuModuleLoadData, &module->handle, binary.data));
}

static void *load(frit_gpu *gpu, frit_arena *arena, frit_str binary) {
    loaded_module *module = FRIT_NEW(arena, loaded_module);
    frit_status refused = load_module(gpu, binary, module);
    frit_status_free(refused);
    if (!refused)
        frit_arena_defer(arena, unload, module);
    return refused ? NULL : module;
}

static void *compile(frit_gpu *gpu, frit_arena *arena, frit_str source, frit_text *binary) {
    frit_arena *scratch = frit_arena_child(arena);
    frit_str made = frit_run_nvrtc(scratch, source, ((frit_cuda_card *)gpu)->architecture);
    loaded_module *module = FRIT_NEW(arena, loaded_module);
    frit_require(load_module(gpu, made, module));
    frit_arena_defer(arena, unload, module);
    if (binary)
        frit_text_append(binary, made);
    frit_arena_end(scratch);
    return module;
}

static void *find_kernel(frit_gpu *gpu, frit_arena *arena, void *module, const char *name) {
    (void)arena;
    CUfunction kernel = NULL;
    frit_enter_card(gpu);
    frit_require(leave_with(CALL_ON(gpu, cuModuleGetFunction, &kernel, ((loaded_module *)module)->handle, name)));
    return kernel;
}

static const frit_driver_calls driver_calls = {map, unmap, upload, download, copy_within, finish, time_work};
static const frit_gpu_calls gpu_calls = {free_bytes, launch, compile, load, find_kernel};

/* Such as 86. */
static frit_status find_capability(int number, CUdevice *device, int *capability) {
    int major = 0, minor = 0;
    FRIT_TRY(CALL(cuDeviceGet, device, number));
    FRIT_TRY(CALL(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, *device));
    FRIT_TRY(CALL(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, *device));
    *capability = 10 * major + minor;
    return NULL;
}

/* Cards that no release suits do not count. */
static int newest_release(int driver_version, int count) {
    int release = driver_version / 1000;
    for (int number = 0; number < count; number++) {
        int capability = 0;
        frit_status_free(find_capability(number, &(CUdevice){0}, &capability));
        if (capability >= FRIT_OLDEST_CAPABILITY && capability < OLDEST_CARD_OF_CUDA_13)
            release = 12;
    }
    return release;
}

static frit_status count_cards(int *count) {
    int version = 0;
    FRIT_TRY(frit_load_cuda_driver());
    FRIT_TRY(CALL(cuInit, 0));
    FRIT_TRY(CALL(cuDriverGetVersion, &version));
    if (version < OLDEST_DRIVER)
        return frit_errorf(FRIT_FAILED_PRECONDITION,
                           "the driver is for CUDA %d.%d, and Frit needs 12.0; upgrade NVIDIA's driver", version / 1000,
                           version % 1000 / 10);
    FRIT_TRY(CALL(cuDeviceGetCount, count));
    frit_limit_cuda_release(newest_release(version, *count));
    return *count > 0 ? NULL : outcome(CUDA_ERROR_NO_DEVICE, "cuDeviceGetCount");
}

static frit_status start(frit_cuda_card *c) {
    int capability = 0;
    FRIT_TRY(find_capability(c->gpu.number, &c->device, &capability));
    FRIT_TRY(CALL(cuDeviceGetName, c->gpu.name, FRIT_GPU_NAME_BYTES - 1, c->device));
    FRIT_TRY(frit_choose_architecture(c, capability));
    FRIT_TRY(CALL(cuDevicePrimaryCtxRetain, &c->context, c->device));
    frit_enter_card(&c->gpu);
    frit_status status = NULL;
    for (int q = 0; q < FRIT_QUEUE_COUNT && !status; q++)
        status = CALL(cuStreamCreate, &c->streams[q], CU_STREAM_NON_BLOCKING);
    frit_leave_card();
    if (status)
        frit_cuda.cuDevicePrimaryCtxRelease_v2(c->device);
    return status;
}

static frit_status open_card(int number, frit_gpu **out) {
    frit_cuda_card *c = malloc(sizeof *c);
    if (!c)
        return frit_out_of_memory();
    *c = (frit_cuda_card){{{.calls = &driver_calls},
                           &gpu_calls,
                           FRIT_CUDA,
                           number,
                           .largest_group = 1024,
                           .most_arrays = FRIT_MAX_KERNEL_ARRAYS,
                           .steps.mutex = PTHREAD_MUTEX_INITIALIZER},
                          .mutex = PTHREAD_MUTEX_INITIALIZER};
    frit_status status = start(c);
    if (status)
        free(c);
    else
        *out = &c->gpu;
    return status;
}

const frit_gpu_finder frit_cuda_finder = {"cuda", count_cards, open_card};
