/* OpenCL's memory has handles, not addresses. So each segment also reserves a range of the host's addresses, with no
 * access, and an address within that stands for the handle and an offset.
 *
 * Many arrays share a segment, and OpenCL does not define what happens if one queue changes a memory object while
 * another uses it. So a single queue serves as both of the runtime's. */
#include "backends/gpu/cards.h"
#include "backends/gpu/faults.h"
#include "backends/gpu/opencl/api.h"
#include "backends/gpu/symbols.h"
#include "base/os/pages.h"

#include <pthread.h>
#include <stdlib.h>

#define REMEDY "install your card's OpenCL driver and an ICD loader, as with `apt install ocl-icd-libopencl1`"

enum { MOST_PLATFORMS = 16, SMALLEST_GROUP = 32, LONGEST_LOG = 2000 };

static struct {
#define DECLARE(result, name, parameters) result(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    FRIT_OPENCL_FUNCTIONS(DECLARE)
} cl;

#define LIST(result, name, parameters) {#name, (void *)&cl.name},
static const frit_symbol symbols[] = {FRIT_OPENCL_FUNCTIONS(LIST)};
static frit_shared_library loader = {(const char *const[]){"libOpenCL.so.1", NULL}, symbols, FRIT_COUNT(symbols),
                                     .remedy = REMEDY};

typedef struct segment {
    char *address;
    size_t bytes;
    void *memory;
    struct segment *next;
} segment;

typedef struct card {
    frit_gpu gpu;
    void *device, *context, *queue;
    const char *build_options;
    pthread_mutex_t mutex; /* Of the segments, and of a kernel's arguments until it is queued. */
    segment *segments;
    int64_t free_bytes;
} card;

/* The events of the first and the last kernel of a step that is being timed. The last is NULL if there is only one. */
typedef struct timed_kernels {
    void *first, *last;
} timed_kernels;

static _Thread_local timed_kernels *timed;
static void *devices[FRIT_MAX_GPUS];
static unsigned device_count;

static frit_status outcome(int code, const char *call) {
    if (code == 0)
        return NULL;
    if (code <= CL_MEM_OBJECT_ALLOCATION_FAILURE && code >= CL_OUT_OF_HOST_MEMORY)
        return frit_errorf(FRIT_RESOURCE_EXHAUSTED,
                           "%s ran out of memory or resources (OpenCL error %d); close what else uses the card, or "
                           "lower FRIT_MEMORY_LIMIT",
                           call, code);
    return frit_errorf(FRIT_UNAVAILABLE, "%s gave OpenCL error %d; `frit doctor` tests the card", call, code);
}

#define CALL(name, ...) outcome(cl.name(__VA_ARGS__), #name)

/* Queues a command, unless the card has failed. */
#define QUEUE(c, name, ...)                                                        \
    (atomic_load(&(c)->gpu.driver.failure) ? frit_driver_failure(&(c)->gpu.driver) \
                                           : CALL(name, (c)->queue, __VA_ARGS__))

static void *map(frit_driver *driver, size_t bytes) {
    card *c = (card *)driver;
    segment *r = malloc(sizeof *r);
    char *address = frit_reserve_pages(bytes);
    void *memory = r && address ? cl.clCreateBuffer(c->context, CL_MEM_READ_WRITE, bytes, NULL, NULL) : NULL;
    if (!memory) {
        if (address)
            frit_unmap_pages(address, bytes);
        free(r);
        return NULL;
    }
    pthread_mutex_lock(&c->mutex);
    *r = (segment){address, bytes, memory, c->segments};
    c->segments = r;
    c->free_bytes -= (int64_t)bytes;
    pthread_mutex_unlock(&c->mutex);
    return address;
}

static void unmap(frit_driver *driver, void *address, size_t bytes) {
    card *c = (card *)driver;
    pthread_mutex_lock(&c->mutex);
    segment **link = &c->segments;
    while ((*link)->address != address)
        link = &(*link)->next;
    segment *r = *link;
    *link = r->next;
    c->free_bytes += (int64_t)bytes;
    pthread_mutex_unlock(&c->mutex);
    cl.clReleaseMemObject(r->memory);
    frit_unmap_pages(address, bytes);
    free(r);
}

/* OpenCL does not say what others have taken. */
static int64_t free_bytes(frit_gpu *gpu) {
    card *c = (card *)gpu;
    pthread_mutex_lock(&c->mutex);
    int64_t bytes = c->free_bytes;
    pthread_mutex_unlock(&c->mutex);
    return bytes;
}

typedef struct place {
    void *memory; /* NULL for an empty array. */
    size_t offset;
} place;

static place place_of(const card *c, const void *address) {
    for (const segment *r = c->segments; r; r = r->next)
        if ((uintptr_t)address - (uintptr_t)r->address < r->bytes)
            return (place){r->memory, (uintptr_t)address - (uintptr_t)r->address};
    return (place){0};
}

static place find_place(card *c, const void *address) {
    pthread_mutex_lock(&c->mutex);
    place found = place_of(c, address);
    pthread_mutex_unlock(&c->mutex);
    return found;
}

/* Once a command has ended in error, OpenCL no longer promises anything of its queue or its context. */
static frit_status wait_for(card *c, void *event, int64_t steps) {
    cl.clFlush(c->queue);
    int code = cl.clWaitForEvents(1, &event);
    cl.clReleaseEvent(event);
    if (code)
        return frit_note_fault(&c->gpu, frit_errorf(FRIT_UNAVAILABLE, "clWaitForEvents gave OpenCL error %d", code));
    frit_note_steps_done(&c->gpu, steps);
    return NULL;
}

static frit_status upload(frit_driver *driver, frit_queue queue, frit_copy copy) {
    (void)queue;
    card *c = (card *)driver;
    place target = find_place(c, copy.to);
    int64_t steps = frit_count_queued_steps(&c->gpu);
    void *event = NULL;
    FRIT_TRY(QUEUE(c, clEnqueueWriteBuffer, target.memory, false, target.offset, (size_t)copy.bytes, copy.from, 0, NULL,
                   &event));
    return wait_for(c, event, steps);
}

static frit_status download(frit_driver *driver, frit_queue queue, frit_copy copy) {
    (void)queue;
    card *c = (card *)driver;
    place source = find_place(c, copy.from);
    int64_t steps = frit_count_queued_steps(&c->gpu);
    void *event = NULL;
    FRIT_TRY(QUEUE(c, clEnqueueReadBuffer, source.memory, false, source.offset, (size_t)copy.bytes, copy.to, 0, NULL,
                   &event));
    return wait_for(c, event, steps);
}

static frit_status copy_within(frit_driver *driver, frit_copy copy) {
    card *c = (card *)driver;
    place source = find_place(c, copy.from), target = find_place(c, copy.to);
    return copy.to == copy.from ? NULL
                                : QUEUE(c, clEnqueueCopyBuffer, source.memory, target.memory, source.offset,
                                        target.offset, (size_t)copy.bytes, 0, NULL, NULL);
}

static void release_event(void **event) {
    if (*event)
        cl.clReleaseEvent(*event);
    *event = NULL;
}

static frit_status enqueue(card *c, const frit_gpu_launch *request) {
    for (int i = 0; i < request->array_count; i++) {
        place array = place_of(c, request->arrays[i]);
        FRIT_TRY(CALL(clSetKernelArg, request->kernel, 2 * i, sizeof array.memory, (const void *)&array.memory));
        FRIT_TRY(CALL(clSetKernelArg, request->kernel, 2 * i + 1, sizeof array.offset, &array.offset));
    }
    size_t group = (size_t)request->group_size, items = group * (size_t)request->groups;
    void **event = !timed ? NULL : timed->first ? &timed->last : &timed->first;
    if (event)
        release_event(event);
    return QUEUE(c, clEnqueueNDRangeKernel, request->kernel, 1, NULL, &items, &group, 0, NULL, event);
}

static frit_status launch(frit_gpu *gpu, const frit_gpu_launch *request) {
    card *c = (card *)gpu;
    pthread_mutex_lock(&c->mutex);
    frit_status status = enqueue(c, request);
    pthread_mutex_unlock(&c->mutex);
    return status;
}

static frit_status finish(frit_driver *driver) {
    card *c = (card *)driver;
    int64_t steps = frit_count_queued_steps(&c->gpu);
    void *event = NULL;
    FRIT_TRY(frit_driver_failure(driver));
    int code = cl.clEnqueueMarkerWithWaitList(c->queue, 0, NULL, &event);
    if (code) /* A marker needs nothing of the card but a queue that works. */
        return frit_note_fault(&c->gpu, frit_errorf(FRIT_UNAVAILABLE, "its queue gave OpenCL error %d", code));
    return wait_for(c, event, steps);
}

static frit_status time_work(frit_driver *driver, frit_status (*queue)(const void *context), const void *context,
                             int64_t *nanoseconds) {
    timed_kernels own = {0}, *outer = timed;
    timed = &own;
    frit_status status = queue(context);
    timed = outer;
    status = status ? status : finish(driver);
    int64_t start, end;
    if (!status && own.first &&
        !cl.clGetEventProfilingInfo(own.first, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL) &&
        !cl.clGetEventProfilingInfo(own.last ? own.last : own.first, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL))
        *nanoseconds = end - start;
    release_event(&own.first);
    release_event(&own.last);
    return status;
}

static void release_program(void *program) {
    cl.clReleaseProgram(program);
}

static void release_kernel(void *kernel) {
    cl.clReleaseKernel(kernel);
}

static void save_binary(void *program, frit_text *binary) {
    size_t size = 0;
    if (cl.clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL) != 0)
        return;
    char *bytes = frit_arena_bytes(binary->arena, size);
    if (cl.clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes, (void *)&bytes, NULL) == 0)
        frit_text_append(binary, (frit_str){bytes, size});
}

static void *compile(frit_gpu *gpu, frit_arena *arena, frit_str source, frit_text *binary) {
    const card *c = (card *)gpu;
    int code = 0;
    void *program = cl.clCreateProgramWithSource(c->context, 1, &source.data, &source.size, &code);
    frit_require(outcome(code, "clCreateProgramWithSource"));
    frit_arena_defer(arena, release_program, program);
    if ((code = cl.clBuildProgram(program, 1, &c->device, c->build_options, NULL, NULL))) {
        size_t size = 0;
        cl.clGetProgramBuildInfo(program, c->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
        char *log = FRIT_ARRAY(arena, char, size + 1);
        cl.clGetProgramBuildInfo(program, c->device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
        frit_fail(FRIT_INTERNAL, "%s did not build the kernels (OpenCL error %d); FRIT_DUMP writes their source: %.*s",
                  gpu->name, code, LONGEST_LOG, log);
    }
    if (binary)
        save_binary(program, binary);
    return program;
}

static void *load(frit_gpu *gpu, frit_arena *arena, frit_str binary) {
    const card *c = (card *)gpu;
    void *program = cl.clCreateProgramWithBinary(c->context, 1, &c->device, &binary.size, &binary.data, NULL, NULL);
    if (!program)
        return NULL;
    frit_arena_defer(arena, release_program, program);
    return cl.clBuildProgram(program, 1, &c->device, c->build_options, NULL, NULL) == 0 ? program : NULL;
}

static void *find_kernel(frit_gpu *gpu, frit_arena *arena, void *module, const char *name) {
    (void)gpu;
    int code = 0;
    void *kernel = cl.clCreateKernel(module, name, &code);
    frit_require(outcome(code, "clCreateKernel"));
    frit_arena_defer(arena, release_kernel, kernel);
    return kernel;
}

static const frit_driver_calls driver_calls = {map, unmap, upload, download, copy_within, finish, time_work};
static const frit_gpu_calls gpu_calls = {free_bytes, launch, compile, load, find_kernel};

/* They are the GPUs of all platforms; or, if there are none, whatever else there is. */
static frit_status count_cards(int *count) {
    FRIT_TRY(frit_load_symbols(&loader));
    void *platforms[MOST_PLATFORMS];
    unsigned platform_count = 0;
    if (!device_count && cl.clGetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count) != 0)
        platform_count = 0;
    for (int round = 0; round < 2 && !device_count; round++)
        for (unsigned i = 0, found; i < platform_count && i < MOST_PLATFORMS && device_count < FRIT_MAX_GPUS; i++)
            if (cl.clGetDeviceIDs(platforms[i], round ? CL_DEVICE_TYPE_OTHERS : CL_DEVICE_TYPE_GPU,
                                  FRIT_MAX_GPUS - device_count, devices + device_count, &found) == 0)
                device_count = (unsigned)frit_min(device_count + found, FRIT_MAX_GPUS);
    *count = (int)device_count;
    return device_count ? NULL : frit_errorf(FRIT_UNAVAILABLE, "no driver offers a device; " REMEDY);
}

static int64_t number_about(void *device, unsigned what) {
    int64_t number = 0;
    cl.clGetDeviceInfo(device, what, sizeof number, &number, NULL);
    return number;
}

static frit_status start(card *c) {
    cl.clGetDeviceInfo(c->device, CL_DEVICE_NAME, FRIT_GPU_NAME_BYTES - 1, c->gpu.name, NULL);
    cl.clGetDeviceInfo(c->device, CL_DRIVER_VERSION, FRIT_GPU_NAME_BYTES - 1, c->gpu.toolchain, NULL);
    c->gpu.largest_group = (int)number_about(c->device, CL_DEVICE_MAX_WORK_GROUP_SIZE);
    c->gpu.most_arrays = (int)(number_about(c->device, CL_DEVICE_MAX_PARAMETER_SIZE) / (int64_t)sizeof(place));
    c->free_bytes = number_about(c->device, CL_DEVICE_GLOBAL_MEM_SIZE);
    c->gpu.driver.largest_segment =
        (size_t)number_about(c->device, CL_DEVICE_MAX_MEM_ALLOC_SIZE) / FRIT_ALIGNMENT * FRIT_ALIGNMENT;
    c->build_options = number_about(c->device, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
                           ? "-w -cl-fp32-correctly-rounded-divide-sqrt"
                           : "-w";
    if (!number_about(c->device, CL_DEVICE_DOUBLE_FP_CONFIG) || c->gpu.largest_group < SMALLEST_GROUP)
        return frit_errorf(
            FRIT_FAILED_PRECONDITION,
            "%s lacks f64, or work-groups of %d, and Frit's kernels need both; use another card, or the CPU",
            c->gpu.name, SMALLEST_GROUP);
    int code = 0;
    c->context = cl.clCreateContext(NULL, 1, &c->device, NULL, NULL, &code);
    if (!code)
        c->queue = cl.clCreateCommandQueue(c->context, c->device, CL_QUEUE_PROFILING_ENABLE, &code);
    return outcome(code, "making a context");
}

static frit_status open_card(int number, frit_gpu **out) {
    card *c = malloc(sizeof *c);
    if (!c)
        return frit_out_of_memory();
    *c = (card){
        {{.calls = &driver_calls}, &gpu_calls, FRIT_OPENCL, .number = number, .steps.mutex = PTHREAD_MUTEX_INITIALIZER},
        devices[number],
        .mutex = PTHREAD_MUTEX_INITIALIZER};
    frit_status status = start(c);
    if (!status) {
        *out = &c->gpu;
        return NULL;
    }
    if (c->context)
        cl.clReleaseContext(c->context);
    free(c);
    return status;
}

const frit_gpu_finder frit_opencl_finder = {"opencl", count_cards, open_card};
