/* Compiling a program, and running it on memory that the caller provides. Every front end goes through here. */
#ifndef FRIT_API_EXECUTABLE_H
#define FRIT_API_EXECUTABLE_H

#include "backends/target.h"
#include "base/excerpts.h"
#include "passes/partition/user_rules.h"

typedef struct frit_executable frit_executable;

typedef struct frit_compile_request {
    /* StableHLO, as text or bytecode. Both are borrowed for the call; or for the executable's life, if there is an
     * image. With `keeps_program`, the program is borrowed only for the call. */
    frit_str program, source_name;
    const frit_module *module; /* Or else this, which must outlive the executable. */
    /* May be empty. What `frit_write_executable_image` gave for this program, borrowed for the call. If it was made by
     * this Frit, for this processor and these options, then it is loaded and nothing is compiled. */
    frit_str image;
    frit_options options;
    frit_call_resolver resolver; /* May be zero. Its context must outlive the executable. */
    /* Unless the grid is zero, the program is partitioned over it. The rules may be NULL, and must outlive the
     * executable. */
    frit_grid grid;
    const frit_user_rules *rules;
    /* For profiles: the device that it runs on, or those of its group. It may be empty, and must outlive the
     * executable. */
    frit_ints device_ids;
    bool keeps_program;      /* For `frit_executable_program`. */
    bool follows_layouts;    /* Arguments and results lie as the program says, and not always row-major. */
    bool packs_sub_bytes;    /* In arguments and results, as the devices that it runs on must too. */
    bool takes_least;        /* A program that cannot fit is not refused, but gets the plan that needs least. */
    bool constants_are_data; /* For testing the compiler. Nothing is folded: constants reach the kernels from memory. */
} frit_compile_request;

/* What the compiler made on the way to an image. Only reports need it. */
typedef struct frit_compiled_graph {
    /* The optimised program. Its parameters and results are those of the source, with tuples flattened. */
    frit_module module;
    const frit_sharding *parameter_shardings, *result_shardings; /* NULL unless it was partitioned. */
    const frit_placement *placement;                             /* NULL if all of it is for the host. */
    frit_plan plan; /* With the loaded image's buffers, and so with their offsets and the workspaces' sizes. */
    const struct frit_kernel_use *kernel_uses;
} frit_compiled_graph;

typedef struct frit_executable_info {
    frit_program_signature signature;
    const frit_loaded_image *loaded;
    const frit_compiled_graph *graph; /* NULL if a saved image was loaded; see `frit_executable_with_graph`. */
    const frit_target *target;
    frit_capabilities capabilities;
    int64_t peak_bytes; /* Of the arguments, the results and the scratch together. */
    size_t scratch_bytes, constant_bytes, code_bytes;
    frit_ints device_ids;                          /* As in the request. */
    int ops;                                       /* In the source, with calls inlined. */
    int kernels;                                   /* The steps that compute: the sum of the next three. */
    int native, interpreted, library;              /* Generated machine code, the interpreter, and routines in C. */
    double flops, transcendentals, bytes_accessed; /* Estimates. A loop whose trips are not known counts once. */
    bool has_effects;
    bool has_loops;         /* Only they look for a request to cancel. */
    double compile_seconds; /* Or those that loading took. */
    frit_options options;
} frit_executable_info;

static inline frit_str frit_program_name(const frit_executable_info *info) {
    return info->signature.name.size ? info->signature.name : frit_str_of("main");
}

/* Refuses a program that cannot fit a stated memory limit. */
frit_status frit_compile(frit_allocator *heap, const frit_compile_request *request, frit_executable **out);
/* The same, for an executable that ends with the arena. It raises. */
frit_executable *frit_compile_in(frit_arena *arena, const frit_compile_request *request);
/* Makes the executable end with the arena, and returns it. */
frit_executable *frit_adopt_executable(frit_arena *arena, frit_executable *executable);
/* The same program with a plan that needs no more scratch than this, or else with the one that needs least. It may be
 * the executable itself, and lives as long. Any thread may call this. */
frit_status frit_executable_within(const frit_executable *executable, int64_t scratch_limit,
                                   const frit_executable **out);
/* The executable itself; or, if that was loaded, the same program compiled from its source. The rest is as above. */
frit_status frit_executable_with_graph(const frit_executable *executable, const frit_executable **out);
/* What it would be with another number of threads: its image, loaded again. It raises. */
frit_executable_info frit_load_for_threads(frit_arena *arena, const frit_executable *executable, int threads);
/* The size of its image as bytes, which is 0 if that would not serve another process. The second fills so many. */
size_t frit_executable_image_bytes(const frit_executable *executable);
void frit_write_executable_image(const frit_executable *executable, char *bytes);
/* The request's program, if it was to be kept. Its large constants are those that the executable runs with. */
frit_pieces frit_executable_program(const frit_executable *executable);
void frit_executable_destroy(frit_executable *executable);
const frit_executable_info *frit_executable_describe(const frit_executable *executable);
/* Takes a scratch block of `scratch_bytes`, and a pool of at most `options.threads`. Allocates nothing, and restores
 * the floating-point mode. One executable may run on many threads at once. */
frit_status frit_execute(const frit_executable *executable, const frit_run_request *request);

#endif
