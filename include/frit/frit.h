/* Frit, a tensor compiler and runtime. docs/c-library.md is the guide to this header.
 *
 * Errors. A function that can fail returns a frit_status, which is NULL on success. The caller frees any other with
 * frit_status_free. On failure, whatever the function would have made is NULL. Frit never exits, and prints only what
 * the option `log` asks for.
 *
 * Ownership. Arguments are borrowed for the call, unless it says otherwise. What a function makes, the caller destroys.
 * Each `destroy` takes NULL too, and objects may be destroyed in any order.
 *
 * Threads. Any number of threads may use a context, a device, a buffer, a program or a cancel at once. Options and
 * graphs are for one thread at a time. Nothing may be destroyed while a call uses it.
 *
 * Later versions. Functions and numbers stay as they are. A struct that starts with `size` may gain fields at its end,
 * so set that to its sizeof, and zero what you do not use. FRIT_SIZED does both. */
#ifndef FRIT_FRIT_H
#define FRIT_FRIT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FRIT_API __attribute__((visibility("default")))

/* For C alone: the address of a struct that starts with `size`, as in FRIT_SIZED(frit_run_options, .cancel = c). */
#define FRIT_SIZED(type, ...) (&(type){.size = sizeof(type), __VA_ARGS__})

/* Such as "0.1.0". */
FRIT_API const char *frit_version(void);

/* ---- Errors ---- */

/* Numbered as gRPC and PJRT number them. */
typedef enum frit_code {
    FRIT_OK = 0,
    FRIT_CANCELLED = 1,
    FRIT_UNKNOWN = 2,
    FRIT_INVALID_ARGUMENT = 3,
    FRIT_NOT_FOUND = 5,
    FRIT_RESOURCE_EXHAUSTED = 8,
    FRIT_FAILED_PRECONDITION = 9,
    FRIT_UNIMPLEMENTED = 12,
    FRIT_INTERNAL = 13,
    FRIT_UNAVAILABLE = 14,
    FRIT_DATA_LOSS = 15,
} frit_code;

typedef struct frit_error *frit_status;

FRIT_API frit_code frit_status_code(frit_status status);
/* It lasts as long as the status, and is empty for success. */
FRIT_API const char *frit_status_message(frit_status status);
FRIT_API void frit_status_free(frit_status status);

/* ---- Types ---- */

/* StableHLO's element types. One of under 8 bits takes a byte, and a complex number is its two parts in turn. */
typedef enum frit_dtype {
    FRIT_BOOL = 0,
    FRIT_I2 = 1,
    FRIT_I4 = 2,
    FRIT_I8 = 3,
    FRIT_I16 = 4,
    FRIT_I32 = 5,
    FRIT_I64 = 6,
    FRIT_U2 = 7,
    FRIT_U4 = 8,
    FRIT_U8 = 9,
    FRIT_U16 = 10,
    FRIT_U32 = 11,
    FRIT_U64 = 12,
    FRIT_F4E2M1FN = 13,
    FRIT_F6E2M3FN = 14,
    FRIT_F6E3M2FN = 15,
    FRIT_F8E3M4 = 16,
    FRIT_F8E4M3 = 17,
    FRIT_F8E4M3FN = 18,
    FRIT_F8E4M3FNUZ = 19,
    FRIT_F8E4M3B11FNUZ = 20,
    FRIT_F8E5M2 = 21,
    FRIT_F8E5M2FNUZ = 22,
    FRIT_F8E8M0FNU = 23,
    FRIT_BF16 = 24,
    FRIT_F16 = 25,
    FRIT_F32 = 26,
    FRIT_F64 = 27,
    FRIT_C64 = 28,
    FRIT_C128 = 29,
    FRIT_TOKEN = 30, /* It orders effects, and has no bytes. */
} frit_dtype;

/* A borrowed list of integers. */
typedef struct frit_ints {
    const int64_t *at;
    int count;
} frit_ints;

/* For C alone: a list that lives as long as the enclosing block, and the empty one. */
#define FRIT_INTS(...) \
    ((frit_ints){(const int64_t[]){__VA_ARGS__}, sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t)})
#define FRIT_NO_INTS ((frit_ints){NULL, 0})

/* Every array is dense and row-major. */
typedef struct frit_type {
    frit_dtype dtype;
    frit_ints shape;
} frit_type;

/* As StableHLO spells it, such as "f32". NULL for a number that is no element type. */
FRIT_API const char *frit_dtype_name(frit_dtype dtype);
/* The bytes of an array of this type; or -1 if there can be none. */
FRIT_API int64_t frit_size_of(frit_type type);

/* ---- Options ---- */

/* The names and values are those of docs/options.md, such as "threads" and "4", or "memory_limit" and "512M". */
typedef struct frit_options frit_options;

/* Copies `base`; or, if that is NULL, takes this machine's defaults and the FRIT_ variables. */
FRIT_API frit_status frit_options_create(const frit_options *base, frit_options **out);
/* It changes nothing if it fails. */
FRIT_API frit_status frit_options_set(frit_options *options, const char *name, const char *value);
FRIT_API void frit_options_destroy(frit_options *options);

/* ---- Devices ---- */

/* Some devices, with their memory and the threads that they share. A process needs only one. */
typedef struct frit_context frit_context;
/* It belongs to its context, and lasts while that or any buffer or program of the context does. */
typedef struct frit_device frit_device;

/* `options` may be NULL, for those that frit_options_create starts with. */
FRIT_API frit_status frit_context_create(const frit_options *options, frit_context **out);
FRIT_API void frit_context_destroy(frit_context *context);
FRIT_API const frit_options *frit_context_options(const frit_context *context);
FRIT_API int frit_context_device_count(const frit_context *context);
/* NULL if there is no such device. */
FRIT_API frit_device *frit_context_device(const frit_context *context, int index);

typedef struct frit_device_facts {
    size_t size;
    int index;
    const char *kind;     /* "cpu", or the name of a card or a back end. It lasts as long as the device. */
    int64_t memory_limit; /* The one that the options state, or a card's own, or 0. */
    int64_t bytes_in_use, peak_bytes_in_use;
} frit_device_facts;

/* Fills in as much as `facts->size` has room for. */
FRIT_API void frit_device_describe(const frit_device *device, frit_device_facts *facts);

/* ---- Buffers ---- */

/* An array on a device. Its elements never change. */
typedef struct frit_buffer frit_buffer;

/* Copies the elements. If they are NULL, the buffer is all zero bytes. */
FRIT_API frit_status frit_buffer_from_host(frit_device *device, frit_type type, const void *elements,
                                           frit_buffer **out);
/* Uses the caller's memory in place, and never writes to it, even if the buffer is donated; a GPU takes a copy. It must
 * be aligned for its element type, and must not change during a run. When Frit is done with it, Frit calls
 * `release(elements, context)`, unless that is NULL or this call fails. */
FRIT_API frit_status frit_buffer_wrap(frit_device *device, frit_type type, const void *elements,
                                      void (*release)(void *elements, void *context), void *context, frit_buffer **out);
FRIT_API frit_status frit_buffer_copy(frit_buffer *source, frit_device *device, frit_buffer **out);
FRIT_API void frit_buffer_destroy(frit_buffer *buffer);

/* Its shape lasts as long as the buffer. */
FRIT_API frit_type frit_buffer_type(const frit_buffer *buffer);
FRIT_API frit_device *frit_buffer_device(const frit_buffer *buffer);
/* Copies the elements out. `bytes` must be their size. */
FRIT_API frit_status frit_buffer_read(frit_buffer *buffer, void *elements, size_t bytes);
/* The elements in place, to be read until the buffer is destroyed or donated. NULL if it has been donated, or is not in
 * the host's memory. */
FRIT_API const void *frit_buffer_data(const frit_buffer *buffer);

/* ---- Programs ---- */

/* A compiled program. It runs on any device of its context. */
typedef struct frit_program frit_program;

/* An array that a graph computes. It belongs to the graph. */
typedef const struct frit_graph_tensor *frit_tensor;

typedef struct frit_compile_options {
    size_t size;
    const frit_options *options; /* NULL for the context's. Those that docs/options.md gives no key are ignored. */
    const char *name;            /* Of the source, for messages; or of a graph, for the log and for reports. */
    /* For a graph: the parameters in whose memory the first results are computed, in order. An entry may be NULL. */
    const frit_tensor *donated;
    int donated_count;
} frit_compile_options;

/* Takes StableHLO as text or bytecode, a serialized jax.export.Exported, or a saved executable. Here and below,
 * `options` may be NULL. */
FRIT_API frit_status frit_program_compile(frit_context *context, const void *bytes, size_t count,
                                          const frit_compile_options *options, frit_program **out);
/* The same, from a file. */
FRIT_API frit_status frit_program_load(frit_context *context, const char *path, const frit_compile_options *options,
                                       frit_program **out);
/* Writes a saved executable, which every later Frit loads on any processor. A failure leaves the path as it was. */
FRIT_API frit_status frit_program_save(const frit_program *program, const char *path);
FRIT_API void frit_program_destroy(frit_program *program);

/* Stands for a symbolic size. A program that has any is compiled when it runs, and its facts are only its types. */
#define FRIT_ANY_SIZE (-1)

typedef struct frit_program_facts {
    size_t size;
    int parameter_count, result_count;
    const frit_type *parameters, *results; /* They last as long as the program. Tuples are flattened. */
    int64_t peak_bytes;                    /* Of the arguments, the results and the scratch together. */
    int64_t scratch_bytes;
    int ops, kernels, interpreted_kernels;
    double flops, compile_seconds;
} frit_program_facts;

/* Fills in as much as `facts->size` has room for. */
FRIT_API void frit_program_describe(const frit_program *program, frit_program_facts *facts);

/* A request to stop. It stands until it is withdrawn. A signal handler may make it. */
typedef struct frit_cancel frit_cancel;

FRIT_API frit_status frit_cancel_create(frit_cancel **out);
FRIT_API void frit_cancel_set(frit_cancel *cancel, bool requested);
FRIT_API void frit_cancel_destroy(frit_cancel *cancel);

typedef struct frit_run_options {
    size_t size;
    frit_device *device;       /* NULL for that of the arguments, or else the first. */
    const frit_cancel *cancel; /* If it is requested, the run soon ends with FRIT_CANCELLED. May be NULL. */
    frit_ints kept;            /* Arguments that are not donated this time, though the program says so. */
} frit_run_options;

/* Returns when the results are computed. They are new buffers. The two lists must not overlap.
 *
 * An argument that the program donates gives its memory to a result. It can then only be destroyed. A run that is
 * refused, as for a wrong type or too little memory, leaves every argument intact. */
FRIT_API frit_status frit_program_run(const frit_program *program, frit_buffer *const *arguments, int argument_count,
                                      frit_buffer **results, int result_count, const frit_run_options *options);

#ifdef __cplusplus
}
#endif

#include <frit/graph.h>

#endif
