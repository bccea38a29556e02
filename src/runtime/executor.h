/* Runs a loaded image's steps, on a scratch block that the caller provides. */
#ifndef FRIT_RUNTIME_EXECUTOR_H
#define FRIT_RUNTIME_EXECUTOR_H

#include "image/image.h"
#include "runtime/packings.h"
#include "runtime/tuner.h"

/* Arrays are as a frit_call has them. A result with an alias has that parameter's address, and nothing else overlaps
 * it. Other parameters are only read, and may overlap each other. */
typedef struct frit_run_request {
    void *const *parameters;
    void *const *results;
    void *scratch;         /* Aligned to FRIT_ALIGNMENT. */
    frit_threads *threads; /* May be NULL. */
    void *host_context;
    const atomic_bool *cancel; /* May be NULL. Loops poll it. */
    /* Of the device that has the addresses above; NULL stands for the host. A run may only queue its work. */
    frit_driver *driver;
    const char *constants; /* In the device's memory, at their offsets; or NULL, to use them where they are. */
    void *tables;          /* If not NULL, host memory for the tables that otherwise follow the scratch buffers. */
    void *const *buffers;  /* If not NULL, where each of the image's buffers is, in place of all the above. */
    /* If this is NULL, no packings are kept. Otherwise it may still return NULL for a parameter. */
    frit_packing_owner *(*owner_of)(const void *context, int parameter);
    const void *owner_context;
} frit_run_request;

typedef struct frit_trip_buffer {
    int buffer;
    int64_t offset; /* Among a worker's own buffers; or -1, if all workers share it. */
} frit_trip_buffer;

/* How threads share a parallel loop. The first worker uses the image's buffers, and each of the others has its own in
 * the loop's workspace, followed by its tables of addresses. */
typedef struct frit_shared_trips {
    int workers;
    int threads;                     /* That may share each step of a trip. */
    const frit_trip_buffer *buffers; /* All that the body uses. */
    int buffer_count;
    int64_t own_bytes; /* Of one worker's buffers. */
} frit_shared_trips;

/* Neighbouring steps that do not depend on each other, and run at once. */
typedef struct frit_wave {
    int count, seats; /* At most `seats` of them at a time. */
    double cycles;
} frit_wave;

enum { FRIT_MOST_WAVE_ARRAYS = 64 }; /* Of a step in a wave, whose arguments are on the stack. */

/* What the loader decided for one step. */
typedef struct frit_loaded_step {
    double cycles;                   /* An estimate, for one thread. */
    int threads;                     /* That its routine was bound for. */
    bool is_short;                   /* It stays on one thread where a tuner says so. */
    frit_wave wave;                  /* That it is the first of; or zeros. */
    int64_t tasks;                   /* Of a fusion: how many parts the threads share. */
    const frit_shared_trips *shared; /* Of a loop. NULL if one thread leads its trips in order. */
    /* Of a routine with a packer: the outermost loop around it that leaves the operand as it is, or NULL. */
    const frit_image_step *packing_loop;
} frit_loaded_step;

typedef struct frit_loaded_block {
    frit_ints steps;   /* In the order in which they run. */
    frit_tuner *tuner; /* Only a loop's body or the main block may have one. */
} frit_loaded_block;

/* An image that is ready to run on some number of threads. */
typedef struct frit_loaded_image {
    const frit_image *image;
    frit_buffer_table buffers; /* The image's, with the sizes of the workspaces, and with offsets. */
    const frit_loaded_step *steps;
    const frit_loaded_block *blocks;
    const frit_routine *routines; /* For each step. `run` is NULL for those that compute nothing. */
    const char *code;             /* Where the image's machine code is mapped; or NULL. */
    /* The scratch block has the buffers, and then the executor's tables of addresses. */
    int64_t buffer_bytes, table_bytes;
    bool has_hooks;
    frit_packing_owner *constant_owners; /* By buffer. It is NULL unless a routine can pack a constant. */
    /* Runs it as `frit_run_steps` does. A target that must first prepare its device has its own, with its own state. */
    frit_status (*run)(const struct frit_loaded_image *self, const frit_routine *routines,
                       const frit_run_request *request);
    void *target_state;
    bool has_taken_attention; /* As it was loaded. */
} frit_loaded_image;

static inline int64_t frit_scratch_bytes(const frit_loaded_image *loaded) {
    return loaded->buffer_bytes + loaded->table_bytes;
}

/* The routines are the loaded image's, or others that watch those. */
frit_status frit_run_steps(const frit_loaded_image *loaded, const frit_routine *routines,
                           const frit_run_request *request);

#endif
