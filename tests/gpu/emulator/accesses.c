/* Checks each access of a kernel: its bounds, its alignment, and that it races with no other thread's. Kernels are
 * compiled with -fsanitize=thread, which puts a call before each access, and these functions take those calls.
 *
 * Each thread has a new *stamp* in each phase, and stamps only grow. So comparing an access's stamp with the first of
 * this launch, this block and this phase tells whether anything orders it before what runs now. */
#include "kernel.h"

static uint32_t launch_start = 1, block_start = 1, phase_start = 1;

/* The stamp of a byte that several threads have read in this phase. */
static uint32_t several(void) {
    return phase_start + running.thread_count;
}

void begin_phase(void) {
    phase_start += MOST_THREADS + 1;
}

void begin_block(void) {
    begin_phase();
    block_start = phase_start;
}

void begin_launch(void) {
    if (phase_start > UINT32_MAX / 2) {
        forget_histories();
        phase_start = 1;
    }
    begin_phase();
    launch_start = phase_start;
}

/* Another block's shared memory is not this one's. */
static bool races(uint32_t stamp, bool is_shared) {
    if (stamp >= phase_start)
        return stamp != phase_start + running.thread;
    return !is_shared && stamp >= launch_start && stamp < block_start;
}

/* Only the first byte of an access has its history kept. Of the readers, that keeps one who races if any does. */
static void check_order(history *h, bool is_shared, bool writes, size_t offset) {
    if (races(h->writer, is_shared) || (writes && races(h->reader, is_shared)))
        trap(LAUNCH_FAILED, "races: it %s byte %zu of %s, which another thread %s", writes ? "writes" : "reads", offset,
             is_shared ? "a shared variable" : "an allocation", races(h->writer, is_shared) ? "writes" : "reads");
    if (writes)
        h->writer = phase_start + running.thread;
    else if (!races(h->reader, is_shared))
        h->reader = phase_start + running.thread;
    else if (h->reader >= phase_start)
        h->reader = several();
}

static const region *find_shared(const char *place) {
    const kernel *k = running.kernel;
    for (const region *r = k->shared; r < k->shared + k->shared_count; r++)
        if (holds(r, place))
            return r;
    return NULL;
}

static void check(const char *place, size_t bytes, size_t alignment, bool writes) {
    if (holds(&running.stack, place))
        return;
    const region *shared = find_shared(place), *r = shared ? shared : find_allocation(running.card, place);
    if (!r && !writes)
        r = find_constant(running.kernel->module, place);
    if (!r || !holds(r, place + bytes - 1))
        trap(ILLEGAL_ADDRESS, "%s %zu bytes out of bounds", writes ? "writes" : "reads", bytes);
    if ((uintptr_t)place & (alignment - 1))
        trap(MISALIGNED_ADDRESS, "%s %zu bytes at a misaligned address", writes ? "writes" : "reads", bytes);
    if (r->histories)
        check_order(&r->histories[place - r->start], shared, writes, (size_t)(place - r->start));
}

#define HOOK(name, parameters)                                \
    void emulated_##name parameters __asm__("__tsan_" #name); \
    void emulated_##name parameters
#define HOOKS_FOR(bytes)                      \
    HOOK(read##bytes, (const char *place)) {  \
        check(place, bytes, bytes, false);    \
    }                                         \
    HOOK(write##bytes, (const char *place)) { \
        check(place, bytes, bytes, true);     \
    }

HOOKS_FOR(1)
HOOKS_FOR(2)
HOOKS_FOR(4)
HOOKS_FOR(8)
HOOKS_FOR(16)

HOOK(read_range, (const char *place, size_t bytes)) {
    check(place, bytes, 1, false);
}

HOOK(write_range, (const char *place, size_t bytes)) {
    check(place, bytes, 1, true);
}

HOOK(init, (void)) {}
