/* Runs a kernel's blocks one after another. A block's threads take turns, and each runs until it waits or ends. A
 * thread has a fiber only from its start to its end, so a kernel that never waits runs on a single stack. */
#include "kernel.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { STACK_BYTES = 4 << 20, GUARD_BYTES = 64 << 10 };

/* Switches are jumps, because swapcontext makes a system call. */
typedef struct fiber {
    char *stack;
    jmp_buf start, waiting;
} fiber;

typedef enum state { NEW, READY, AT_SHUFFLE, AT_BARRIER, ENDED } state;

typedef struct thread {
    state state;
    fiber *fiber;
    dim3 index;
    int site;              /* Which barrier or shuffle of the source it waits at. */
    unsigned mask, source; /* Of a shuffle. */
    uint64_t given, taken;
} thread;

/* The kernels read these. */
dim3 threadIdx, blockIdx, blockDim, gridDim;

struct running running;
static const launch *current;
static thread threads[MOST_THREADS];
static fiber fibers[MOST_THREADS], *idle[MOST_THREADS];
static int fiber_count, idle_count;
static jmp_buf scheduler, abandoned;
static bool runs_backwards;

void trap(CUresult code, const char *format, ...) {
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    running.card->fault = emulated_misuse(code, "in %s, thread %u of block %u %s", running.kernel->name, running.thread,
                                          blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z), text);
    _longjmp(abandoned, 1);
}

#define TIMES_8(F, i) \
    F((i)*8), F((i)*8 + 1), F((i)*8 + 2), F((i)*8 + 3), F((i)*8 + 4), F((i)*8 + 5), F((i)*8 + 6), F((i)*8 + 7)
#define TIMES_64(F, i)                                                                                             \
    TIMES_8(F, (i)*8), TIMES_8(F, (i)*8 + 1), TIMES_8(F, (i)*8 + 2), TIMES_8(F, (i)*8 + 3), TIMES_8(F, (i)*8 + 4), \
        TIMES_8(F, (i)*8 + 5), TIMES_8(F, (i)*8 + 6), TIMES_8(F, (i)*8 + 7)
#define TIMES_512(F, i)                                                                                             \
    TIMES_64(F, 0), TIMES_64(F, 1), TIMES_64(F, 2), TIMES_64(F, 3), TIMES_64(F, 4), TIMES_64(F, 5), TIMES_64(F, 6), \
        TIMES_64(F, 7)
#define TYPE(i) char *
#define VALUE(i) current->arguments[i]
#define CALL_WITH(TIMES) ((void (*)(TIMES(TYPE, 0)))current->kernel->entry)(TIMES(VALUE, 0))

/* A function ignores the arguments that it has no parameters for. */
static void call_kernel(void) {
    if (current->kernel->parameter_count <= 8)
        CALL_WITH(TIMES_8);
    else if (current->kernel->parameter_count <= 64)
        CALL_WITH(TIMES_64);
    else
        CALL_WITH(TIMES_512);
}

static void be_fiber(void) {
    if (_setjmp(fibers[fiber_count - 1].start)) {
        call_kernel();
        threads[running.thread].state = ENDED;
        idle[idle_count++] = threads[running.thread].fiber;
    }
    _longjmp(scheduler, 1);
}

static void add_fiber(void) {
    ucontext_t context;
    char *stack =
        mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED || mprotect(stack, GUARD_BYTES, PROT_NONE) || getcontext(&context))
        abort();
    fibers[fiber_count].stack = stack;
    idle[idle_count++] = &fibers[fiber_count++];
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    makecontext(&context, be_fiber, 0);
    if (!_setjmp(scheduler))
        setcontext(&context);
}

static void resume(thread *t) {
    if (t->state == NEW && !idle_count)
        add_fiber();
    if (t->state == NEW)
        t->fiber = idle[--idle_count];
    running.thread = (uint32_t)(t - threads);
    running.stack = (region){t->fiber->stack, STACK_BYTES, NULL};
    threadIdx = t->index;
    if (!_setjmp(scheduler))
        _longjmp(t->state == NEW ? t->fiber->start : t->fiber->waiting, 1);
}

static void wait_at(state where, int site) {
    thread *t = &threads[running.thread];
    t->state = where;
    t->site = site;
    if (!_setjmp(t->fiber->waiting))
        _longjmp(scheduler, 1);
}

void emulated_barrier(int site) {
    wait_at(AT_BARRIER, site);
}

uint64_t emulated_shuffle_xor(int site, unsigned mask, uint64_t value, unsigned distance) {
    thread *t = &threads[running.thread];
    unsigned lane = running.thread % WARP;
    t->mask = mask;
    t->source = (lane ^ distance) % WARP;
    t->given = value;
    if (distance >= WARP || !(mask >> lane & mask >> t->source & 1))
        trap(ILLEGAL_INSTRUCTION, "shuffles with a mask that lacks its own lane or its source");
    wait_at(AT_SHUFFLE, site);
    return t->taken;
}

/* A shuffle is done when every thread of its mask has come to it, or has ended. */
static bool try_shuffle(thread *warp, unsigned count, const thread *first) {
    unsigned members = 0;
    for (unsigned lane = 0; lane < count; lane++) {
        const thread *t = &warp[lane];
        if (!(first->mask >> lane & 1) || t->state == ENDED)
            continue;
        if (t->state != AT_SHUFFLE || t->site != first->site || t->mask != first->mask)
            return false;
        members |= 1U << lane;
    }
    for (unsigned lane = 0; lane < count; lane++) {
        thread *t = &warp[lane];
        if (!(members >> lane & 1))
            continue;
        running.thread = (uint32_t)(t - threads);
        if (!(members >> t->source & 1))
            trap(ILLEGAL_INSTRUCTION, "shuffles from a thread that has ended, or that the block lacks");
        t->taken = warp[t->source].given;
        t->state = READY;
    }
    return true;
}

/* Which of so many threads, warps or blocks has this turn. */
static unsigned in_turn(unsigned turn, unsigned count) {
    return runs_backwards ? count - 1 - turn : turn;
}

/* Until each thread has ended or is at a barrier. */
static void run_warp(thread *warp, unsigned count) {
    for (bool has_shuffled = true; has_shuffled;) {
        has_shuffled = false;
        for (unsigned turn = 0; turn < count; turn++)
            if (warp[in_turn(turn, count)].state <= READY)
                resume(&warp[in_turn(turn, count)]);
        for (thread *t = warp; t < warp + count; t++)
            has_shuffled |= t->state == AT_SHUFFLE && try_shuffle(warp, count, t);
    }
    for (thread *t = warp; t < warp + count; t++)
        if (t->state == AT_SHUFFLE) {
            running.thread = (uint32_t)(t - threads);
            trap(ILLEGAL_INSTRUCTION, "waits at a shuffle that some threads of its mask do not reach");
        }
}

static void run_block(void) {
    unsigned count = running.thread_count;
    for (const region *r = running.kernel->shared; r < running.kernel->shared + running.kernel->shared_count; r++)
        memset(r->start, GARBAGE, r->bytes);
    for (unsigned i = 0; i < count; i++)
        threads[i].state = NEW;
    for (begin_block();; begin_phase()) {
        for (unsigned turn = 0, warps = (count + WARP - 1) / WARP; turn < warps; turn++) {
            unsigned first = in_turn(turn, warps) * WARP;
            run_warp(threads + first, count - first < WARP ? count - first : WARP);
        }
        bool have_ended = threads->state == ENDED;
        for (running.thread = 0; running.thread < count; running.thread++) {
            thread *t = &threads[running.thread];
            if ((t->state == ENDED) != have_ended || (!have_ended && t->site != threads->site))
                trap(ILLEGAL_INSTRUCTION, "does not reach the same barrier as thread 0");
            t->state = READY;
        }
        if (have_ended)
            return;
    }
}

static void run_blocks(bool backwards) {
    runs_backwards = backwards;
    for (unsigned z = 0; z < gridDim.z; z++)
        for (unsigned y = 0; y < gridDim.y; y++)
            for (unsigned x = 0; x < gridDim.x; x++) {
                blockIdx = (dim3){in_turn(x, gridDim.x), in_turn(y, gridDim.y), in_turn(z, gridDim.z)};
                run_block();
            }
}

void run_grid(emulated_card *card, void *argument) {
    current = argument;
    blockDim = current->block;
    gridDim = current->grid;
    running = (struct running){card, current->kernel, .thread_count = blockDim.x * blockDim.y * blockDim.z};
    for (unsigned i = 0; i < running.thread_count; i++)
        threads[i].index = (dim3){i % blockDim.x, i / blockDim.x % blockDim.y, i / blockDim.x / blockDim.y};
    begin_launch();
    if (_setjmp(abandoned)) {
        for (idle_count = 0; idle_count < fiber_count; idle_count++)
            idle[idle_count] = &fibers[idle_count];
        return;
    }
    run_blocks(false);
    if (!undo_if_raced())
        return;
    run_blocks(true);
    if (!has_done_the_same())
        card->fault = emulated_misuse(LAUNCH_FAILED, "%s races: what it writes depends on the order of its threads",
                                      running.kernel->name);
}
