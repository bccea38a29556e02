/* The options, each declared once in options.def. */
#ifndef FRIT_BASE_OPTIONS_H
#define FRIT_BASE_OPTIONS_H

#include "base/isa.h"
#include "base/machine.h"
#include "base/text.h"

typedef enum frit_log_level { FRIT_LOG_OFF, FRIT_LOG_WARNING, FRIT_LOG_INFO, FRIT_LOG_DEBUG } frit_log_level;

/* The side of each buffer that touches a guard page. */
typedef enum frit_guard { FRIT_GUARD_OFF, FRIT_GUARD_END, FRIT_GUARD_START } frit_guard;

typedef enum frit_gpu_kind { FRIT_NO_GPU, FRIT_OPENCL, FRIT_CUDA } frit_gpu_kind;

typedef enum frit_cuda_library {
    FRIT_CUBLAS,
    FRIT_CUDNN,
    FRIT_NCCL,
    FRIT_CUFFT,
    FRIT_CUSOLVER,
    FRIT_CUDA_LIBRARY_COUNT
} frit_cuda_library;

/* It follows the libraries among the things that FRIT_WITHOUT names. */
enum { FRIT_CUDA_GRAPHS = FRIT_CUDA_LIBRARY_COUNT };

enum { FRIT_MAX_GPUS = 32 };

/* Cards, by their driver's numbers. With a count of 0, it is all that are usable. */
typedef struct frit_gpu_choice {
    frit_gpu_kind kind;
    int count;
    uint8_t numbers[FRIT_MAX_GPUS];
} frit_gpu_choice;

typedef struct frit_options {
    int threads;
    frit_isa isa;
    bool strict, winograd;
    frit_log_level log;
    int devices; /* How many. For GPUs, opening them sets it. */
    frit_gpu_choice gpus;
    unsigned without;     /* A bit for each of NVIDIA's libraries that is not to be used, and one for graphs. */
    const char *backend;  /* The path of a library that each program is offered to; or NULL. */
    int64_t memory_limit; /* In bytes; 0 stands for none. */
    /* If the user stated no limit, what did. That limit is for all the devices together. Otherwise NULL. */
    const char *memory_limit_source;
    int timeout;                        /* In seconds; 0 stands for none. */
    const char *dump, *profile, *cache; /* Absolute paths that last as long as the process; or NULL. */
    int64_t cache_limit;                /* In bytes. */
    bool perf_map;
    frit_guard guard;
    const frit_machine *machine; /* To compile for; it outlives what is compiled. NULL stands for this one. */
} frit_options;

static inline const frit_machine *frit_machine_of(const frit_options *options) {
    return options->machine ? options->machine : frit_this_machine();
}

typedef struct frit_option_info {
    const char *name, *variable;
    const char *key; /* Among a program's compiler options; NULL if the option is the whole process's. */
    const char *values, *default_value, *help;
} frit_option_info;

/* Ends with an entry whose name is NULL. */
extern const frit_option_info frit_option_table[];

/* The defaults for this machine, overridden by the environment. An empty variable counts as unset. */
frit_status frit_options_from_environment(frit_options *out);
/* These two change nothing if they fail. The second ignores XLA's own keys. */
frit_status frit_set_option(frit_options *options, frit_str name, frit_str value);
frit_status frit_set_program_option(frit_options *options, frit_str key, frit_str value);

/* 0 if the user stated none. */
static inline int64_t frit_stated_memory_limit(const frit_options *options) {
    return options->memory_limit_source ? 0 : options->memory_limit;
}

/* What the kernels are for, as in "avx2" or "cuda". */
static inline const char *frit_target_name(const frit_options *options) {
    return !options->gpus.kind ? frit_isa_name(options->isa) : options->gpus.kind == FRIT_CUDA ? "cuda" : "opencl";
}

static inline void frit_copy_device_choice(frit_options *to, const frit_options *from) {
    to->gpus = from->gpus;
    to->backend = from->backend;
}

/* Leaves the count of devices as it is. */
static inline void frit_choose_cpu(frit_options *options) {
    frit_copy_device_choice(options, &(frit_options){0});
}

static inline bool frit_has_chosen_cpu(const frit_options *options) {
    return !options->gpus.kind && !options->backend;
}

/* What set the memory limit, as in "the cgroup's memory limit". */
static inline const char *frit_limit_source(const frit_options *options) {
    return options->memory_limit_source ? options->memory_limit_source : "FRIT_MEMORY_LIMIT or its flag";
}

#endif
