/* The cards, their contexts, and errors. */
#include "emulator.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_PUSHES = 16, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static emulated_card cards[MOST_CARDS];
static _Atomic pid_t started_in; /* A forked child cannot use its parent's cards. */
static _Thread_local emulated_card *pushed[MOST_PUSHES];
static _Thread_local int push_count;

static int setting(const char *name, int otherwise) {
    const char *text = getenv(name);
    return text && *text ? (int)strtol(text, NULL, 10) : otherwise;
}

static int card_count(void) {
    int count = setting("EMULATED_CARDS", 2);
    return count < MOST_CARDS ? count : MOST_CARDS;
}

int emulated_capability(void) {
    return setting("EMULATED_CAPABILITY", 80);
}

int emulated_driver_version(void) {
    return setting("EMULATED_DRIVER", 13000);
}

size_t emulated_memory_bytes(void) {
    return (size_t)setting("EMULATED_MIB", 4096) << 20;
}

unsigned emulated_misuse(unsigned code, const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "CUDA emulator: %s\n", text);
    if (setting("EMULATED_ABORT", 0))
        abort();
    return code;
}

bool emulated_fails(const char *function) {
    const char *name = getenv("EMULATED_FAILING");
    return name && !strcmp(name, function);
}

void *emulated_new(size_t bytes) {
    void *memory = calloc(1, bytes + 1);
    if (!memory)
        abort();
    return memory;
}

emulated_call emulated_begin_call(const char *name) {
    pthread_mutex_lock(&mutex);
    if (started_in != getpid())
        return (emulated_call){NULL, NOT_INITIALIZED};
    emulated_card *card = push_count ? pushed[push_count - 1] : NULL;
    if (!card || !card->retains)
        return (emulated_call){NULL, emulated_misuse(INVALID_CONTEXT, "%s was called with no current context", name)};
    return (emulated_call){card, card->fault};
}

void emulated_end_call(emulated_call *call) {
    (void)call;
    pthread_mutex_unlock(&mutex);
}

static CUresult check_device(CUdevice device) {
    return started_in != getpid() ? NOT_INITIALIZED : device < 0 || device >= card_count() ? INVALID_DEVICE : 0;
}

CUresult cuInit(unsigned flags) {
    if (flags)
        return INVALID_VALUE;
    if (card_count() < 1)
        return NO_DEVICE;
    if (!started_in)
        started_in = getpid();
    return check_device(0);
}

CUresult cuDriverGetVersion(int *version) {
    *version = emulated_driver_version();
    return 0;
}

static CUresult describe_error(CUresult code, bool by_name, const char **text) {
#define ERROR(name, words) [name] = { words, "CUDA_ERROR_" #name }
    static const char *const errors[][2] = {
        {"no error", "CUDA_SUCCESS"},
        ERROR(INVALID_VALUE, "invalid argument"),
        ERROR(OUT_OF_MEMORY, "out of memory"),
        ERROR(NOT_INITIALIZED, "not initialized"),
        ERROR(NO_DEVICE, "no device"),
        ERROR(INVALID_DEVICE, "invalid device"),
        ERROR(INVALID_IMAGE, "invalid image"),
        ERROR(INVALID_CONTEXT, "invalid context"),
        ERROR(NO_BINARY_FOR_GPU, "no binary for this card"),
        ERROR(INVALID_HANDLE, "invalid handle"),
        ERROR(NOT_FOUND, "not found"),
        ERROR(NOT_READY, "not ready"),
        ERROR(ILLEGAL_ADDRESS, "illegal memory access"),
        ERROR(ILLEGAL_INSTRUCTION, "illegal instruction"),
        ERROR(MISALIGNED_ADDRESS, "misaligned address"),
        ERROR(LAUNCH_FAILED, "launch failure"),
    };
    *text = code <= LAUNCH_FAILED ? errors[code][by_name] : NULL;
    return *text ? 0 : INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult code, const char **words) {
    return describe_error(code, false, words);
}

CUresult cuGetErrorName(CUresult code, const char **name) {
    return describe_error(code, true, name);
}

CUresult cuDeviceGetCount(int *count) {
    *count = card_count();
    return check_device(0);
}

CUresult cuDeviceGet(CUdevice *device, int number) {
    *device = number;
    return check_device(number);
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    (void)snprintf(name, (size_t)size, "an emulated card");
    return check_device(device);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device) {
    if (which != CAPABILITY_MAJOR && which != CAPABILITY_MINOR)
        return emulated_misuse(INVALID_VALUE, "attribute %u is not emulated", which);
    *value = which == CAPABILITY_MAJOR ? emulated_capability() / 10 : emulated_capability() % 10;
    return check_device(device);
}

static CUresult add_retains(CUdevice device, int change) {
    CUresult error = check_device(device);
    if (error)
        return error;
    emulated_card *card = &cards[device];
    pthread_mutex_lock(&mutex);
    card->number = device;
    card->null_stream.card = card;
    if (card->retains + change < 0)
        error = emulated_misuse(INVALID_CONTEXT, "a context was released more often than it was retained");
    else
        card->retains += change;
    pthread_mutex_unlock(&mutex);
    return error;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    CUresult error = add_retains(device, 1);
    *context = error ? NULL : &cards[device];
    return error;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    return add_retains(device, -1);
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
    if (!emulated_overlap(context, 1, cards, sizeof cards) || push_count == MOST_PUSHES)
        return emulated_misuse(INVALID_CONTEXT, "what was pushed is no context, or too many were never popped");
    pushed[push_count++] = context;
    return 0;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
    if (!push_count)
        return emulated_misuse(INVALID_CONTEXT, "there is no context to pop");
    push_count--;
    if (context)
        *context = pushed[push_count];
    return 0;
}
