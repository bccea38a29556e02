/* The target interface: all that shared code knows of a back end. */
#ifndef FRIT_BACKENDS_TARGET_H
#define FRIT_BACKENDS_TARGET_H

#include "loader/load.h"
#include "passes/place.h"
#include "plan/plan.h"
#include "runtime/collectives/cliques.h"

/* What the shared stages may do for a target, and what they must. */
typedef struct frit_capabilities {
    frit_plan_options plan;
    bool has_library_products;   /* The CPU's library computes its dots and convolutions, so they may be narrow. */
    bool has_tensor_cores;       /* It multiplies f16, bf16 and i8 as they are, and may round f32 operands to TF32. */
    bool tiles_for_cache;        /* Each thread has a cache of its own, so tiles and strips pay. */
    bool expands_sorts;          /* It has no routine for sorts, and thousands of threads for kernels. */
    bool groups_scatters;        /* Its kernels make the groups of a scatter with `grouped_indices` side by side. */
    int64_t least_slice_bytes;   /* Fitting gains nothing from smaller slices. 0 stands for the machine's L2. */
    bool reduces_across_devices; /* Otherwise the devices only move arrays, and each adds them up itself. */
    bool is_asynchronous;        /* A run only queues work, so it cannot be undone. */
    bool saves_images;           /* An image holds all that the program needs, and so serves another process. */
    /* Not NULL if a product's kernel can compute its stages element by element. It returns how many arrays those of a
     * dot, or of a convolution, may have in all. It may raise. */
    int (*room_for_stages)(const frit_options *options, frit_op op);
    /* For a target that computes only some forms of attention: whether it takes all that the function has. No later
     * stage changes the form of those ops. */
    bool (*takes_attention)(frit_arena *arena, const frit_options *options, const frit_function *function);
} frit_capabilities;

/* The making of one plan's kernels. */
typedef struct frit_codegen {
    frit_arena *arena; /* For what the reports keep. */
    const frit_options *options;
    const frit_plan *plan;
    frit_image_builder *image;
    const bool *is_absorbed; /* For each step: it is within a small loop, and needs no kernel of its own. */
    /* The target fills these in. A step's kernels are places in the image: one for each nest or stage, or one for a
     * small loop, or one for a sort that needs a comparator. */
    frit_ints *kernels;
    const struct frit_kernel_use *kernel_uses;
} frit_codegen;

typedef void (*frit_source_receiver)(void *context, const char *file_name, frit_str text);

/* The devices that the options name. */
typedef struct frit_found_devices {
    const char *kind; /* As users see it, such as "cpu" or a model's name. */
    /* These have an entry for each device, or are NULL if the devices use the host's memory. */
    frit_driver *const *drivers;
    const char *const *names; /* For errors. */
} frit_found_devices;

/* Each function may raise. */
typedef struct frit_target {
    const char *device_type; /* For the names of JAX's devices, such as "Cpu". */
    /* Each device is a piece of hardware with its own memory. Otherwise any number of devices share the host's. */
    bool has_own_memory;

    /* With `has_own_memory`, it also writes to the options which devices it found, and their memory as the limit
     * unless the user stated one. */
    frit_found_devices (*find_devices)(frit_arena *arena, frit_options *options);
    /* Only with `has_own_memory`. Makes the options name `count` copies of their device number `device`. */
    frit_status (*repeat_device)(frit_options *options, int device, int count);

    frit_capabilities (*capabilities)(const frit_options *options);

    /* A target that takes whole subgraphs, and leaves the rest to the host, has these two. The first says which ops it
     * takes, and extends the resolver to the calls that will stand for its parts. The second compiles the parts. */
    frit_placement *(*begin_placement)(frit_arena *arena, const frit_options *options, frit_call_resolver *resolver);
    void (*compile_parts)(const frit_placement *placement);

    void (*compile)(frit_codegen *codegen);
    frit_loaded_image *(*load)(frit_arena *arena, const frit_image *image, const frit_load_request *request);

    /* May be NULL. Has the device's own compiler build the kernels of the image that will be run. */
    frit_status (*build_kernels)(const frit_loaded_image *loaded);

    /* May be NULL. Returns false for a collective that it leaves to the runtime. */
    bool (*find_collective)(frit_arena *arena, const frit_options *options, const frit_device_assignment *assignment,
                            const frit_operation *operation, frit_routine *out);

    /* For reports, and may be NULL. The first says which steps had to stay on the host, and why. The second gives the
     * source code that was generated. */
    const frit_placement *(*explain_placement)(frit_arena *arena, const frit_plan *plan,
                                               const frit_loaded_image *loaded);
    void (*list_sources)(frit_arena *arena, const frit_loaded_image *loaded, frit_source_receiver receive,
                         void *context);
} frit_target;

/* The one place where a back end is chosen. */
const frit_target *frit_target_of(const frit_options *options);

#endif
