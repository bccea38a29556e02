/* Emulated CUDA cards, for tests: stand-ins for NVIDIA's libraries, which LD_LIBRARY_PATH puts before the real ones.
 * Where the manuals leave a driver free, they do what is least forgiving. Each misuse is also explained on stderr.
 *
 *   EMULATED_CARDS       how many there are; 2 by default
 *   EMULATED_CAPABILITY  their compute capability; 80
 *   EMULATED_DRIVER      the driver's version; 13000
 *   EMULATED_FAILING     a function for graphs, FFTs, factorizations or attention, which then fails
 *   EMULATED_MIB         each card's memory; 4096
 *   EMULATED_SHORT_SUMS  if set, cuBLAS and cuDNN are faulty, and sum f16 and bf16 in those types; attention is wrong
 *   EMULATED_ABORT=1     a misuse aborts the process, so that no fallback can hide it
 *
 * This header has what the stand-ins share. One lock guards all of their state. */
#ifndef FRIT_TESTS_GPU_EMULATOR_EMULATOR_H
#define FRIT_TESTS_GPU_EMULATOR_EMULATOR_H

#include "backends/gpu/cuda/api.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_INITIALIZED = 3,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_IMAGE = 200,
    INVALID_CONTEXT = 201,
    NO_BINARY_FOR_GPU = 209,
    INVALID_HANDLE = 400,
    NOT_FOUND = 500,
    NOT_READY = 600,
    ILLEGAL_ADDRESS = 700,
    ILLEGAL_INSTRUCTION = 715,
    MISALIGNED_ADDRESS = 716,
    LAUNCH_FAILED = 719,
};

/* Fresh memory is full of this byte, which makes a NaN of every float type. */
enum { GARBAGE = 0xFF, MOST_CARDS = 8 };

typedef struct emulated_card emulated_card;
typedef struct emulated_work emulated_work;

typedef struct emulated_stream {
    emulated_card *card;
    struct emulated_stream *next; /* Of the same card. */
    emulated_work *first, *last;
    uint64_t added, begun; /* Counts of works. */
} emulated_stream;

/* A card is also its primary context, and its handle is its address. */
struct emulated_card {
    int number, retains;
    CUresult fault; /* Once set, it is the result of every call in the context. */
    size_t used_bytes;
    emulated_stream null_stream; /* The head of the list of streams. */
};

/* What NVRTC's stand-in calls a CUBIN: this header, and then a shared object for the host. */
typedef struct emulated_cubin {
    char magic[8];
    int architecture, toolkit;
    size_t bytes;
} emulated_cubin;

#define CUBIN_MAGIC "EMULATE"

/* cards.c */
int emulated_capability(void);
int emulated_driver_version(void);
size_t emulated_memory_bytes(void);
/* Explains a misuse, and returns `code`. */
__attribute__((format(printf, 2, 3))) unsigned emulated_misuse(unsigned code, const char *format, ...);
bool emulated_fails(const char *function);
/* Zeroed. It aborts if the host has no memory. */
void *emulated_new(size_t bytes);

/* A call takes the lock, and finds the card of the thread's context. `error` says if that cannot be used. */
typedef struct emulated_call {
    emulated_card *card;
    CUresult error;
} emulated_call;

emulated_call emulated_begin_call(const char *name);
void emulated_end_call(emulated_call *call);

/* Holds the lock until the function returns, which is at once if the context is of no use. */
#define ENTER_OR_RETURN(failure)                                                                    \
    __attribute__((cleanup(emulated_end_call))) emulated_call call = emulated_begin_call(__func__); \
    if (call.error)                                                                                 \
    return (failure)
#define ENTER() ENTER_OR_RETURN(call.error)

/* memory.c. Where the host keeps these bytes of the card. If they are not all in one of its allocations, or are not
 * aligned, the card faults and the result is NULL. */
void *emulated_reach(emulated_card *card, const void *address, size_t bytes, size_t alignment, const char *user);

/* streams.c. Work is a function and a copy of its argument. It runs only when something waits for it. */
typedef void emulated_job(emulated_card *card, void *argument);

/* NULL, after a complaint, unless the handle is of this card. */
emulated_stream *emulated_stream_of(emulated_card *card, CUstream handle);
void emulated_enqueue(emulated_stream *stream, emulated_job *job, const void *argument, size_t bytes);
/* Runs works until `count` of them have begun since the stream was made. */
void emulated_run_until(emulated_stream *stream, uint64_t count);
void emulated_finish(emulated_card *card);

/* A handle of cuBLAS or cuDNN is a stream, and belongs to that stream's card. These complain when they return false. */
typedef struct emulated_handle {
    emulated_stream *stream;
} emulated_handle;

emulated_handle *emulated_new_handle(emulated_card *card);
bool emulated_owns(const emulated_card *card, const emulated_handle *handle);
bool emulated_set_stream(emulated_card *card, emulated_handle *handle, CUstream stream);

static inline bool emulated_overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes) {
    return a_bytes && b_bytes && (uintptr_t)a < (uintptr_t)b + b_bytes && (uintptr_t)b < (uintptr_t)a + a_bytes;
}

#endif
