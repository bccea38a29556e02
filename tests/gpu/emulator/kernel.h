/* What the parts of the driver that run kernels share. */
#ifndef FRIT_TESTS_GPU_EMULATOR_KERNEL_H
#define FRIT_TESTS_GPU_EMULATOR_KERNEL_H

#include "emulator.h"

enum { WARP = 32, MOST_THREADS = 1024, MOST_PARAMETERS = 512, MOST_SHARED_BYTES = 48 << 10 };

/* Who last wrote a byte, and who read it. races.c defines these stamps. */
typedef struct history {
    uint32_t writer, reader;
} history;

/* An allocation, a shared variable or a constant, at the place where the host keeps it. */
typedef struct region {
    char *start;
    size_t bytes;
    history *histories; /* One for each byte, or NULL if it is constant. */
} region;

typedef struct module module;

typedef struct kernel {
    const module *module;
    char name[64];
    void (*entry)(void);
    int parameter_count, most_threads;
    region *shared; /* Its own variables. */
    int shared_count;
} kernel;

typedef struct dim3 {
    unsigned x, y, z;
} dim3;

typedef struct launch {
    const kernel *kernel;
    dim3 grid, block;
    char *arguments[MOST_PARAMETERS]; /* The places where the host keeps them. */
} launch;

/* memory.c. A kernel sees a device address as `place_of` it, and `find_allocation` takes such a place. */
char *place_of(const void *address);
const region *find_allocation(const emulated_card *card, const char *place);
void forget_histories(void);
/* Checks a copy within the card; and queues it, unless the stream is NULL. */
CUresult copy_within(const emulated_card *card, emulated_stream *stream, CUdeviceptr to, CUdeviceptr from,
                     size_t bytes);

/* modules.c. Each returns NULL if there is none. */
const kernel *find_kernel(const emulated_card *card, CUfunction handle);
const region *find_constant(const module *m, const char *place);

/* launch.c. The parameters are copied. */
CUresult prepare_launch(const emulated_card *card, const CUDA_KERNEL_NODE_PARAMS *p, launch *out);

/* graphs.c. Tests read these. */
extern struct emulated_counts {
    int64_t launches; /* Of single kernels. */
    int64_t replays, graphs_made, graphs_alive;
} emulated_counts;

/* blocks.c */
void run_grid(emulated_card *card, void *argument);
/* Faults the card, and abandons the launch. Only a kernel's thread may call it. */
__attribute__((format(printf, 2, 3))) _Noreturn void trap(CUresult code, const char *format, ...);

/* What runs now. A *phase* is the part of a block's run between two barriers. */
extern struct running {
    emulated_card *card;
    const kernel *kernel;
    uint32_t thread, thread_count;
    region stack;
} running __attribute__((visibility("hidden")));

/* races.c */
void begin_launch(void);
void begin_block(void);
void begin_phase(void);
void check_order(const region *r, bool is_shared, char *place, size_t bytes, bool writes);
/* If this returns true, the launch must run again, backwards, and must then have done the same. */
bool undo_if_raced(void);
bool has_done_the_same(void);

static inline bool holds(const region *r, const char *place) {
    return (uintptr_t)place - (uintptr_t)r->start < r->bytes;
}

#endif
