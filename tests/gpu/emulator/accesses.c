/* Checks each access of a kernel. Kernels are compiled with -fsanitize=thread, which puts a call before each access,
 * and these functions take those calls. */
#include "kernel.h"

static const region *find_shared(const char *place) {
    const kernel *k = running.kernel;
    for (const region *r = k->shared; r < k->shared + k->shared_count; r++)
        if (holds(r, place))
            return r;
    return NULL;
}

static void check(char *place, size_t bytes, size_t alignment, bool writes) {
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
        check_order(r, shared, place, bytes, writes);
}

#define HOOK(name, parameters)                                \
    void emulated_##name parameters __asm__("__tsan_" #name); \
    void emulated_##name parameters
#define HOOKS_FOR(bytes)                   \
    HOOK(read##bytes, (char *place)) {     \
        check(place, bytes, bytes, false); \
    }                                      \
    HOOK(write##bytes, (char *place)) {    \
        check(place, bytes, bytes, true);  \
    }

HOOKS_FOR(1)
HOOKS_FOR(2)
HOOKS_FOR(4)
HOOKS_FOR(8)
HOOKS_FOR(16)

HOOK(read_range, (char *place, size_t bytes)) {
    check(place, bytes, 1, false);
}

HOOK(write_range, (char *place, size_t bytes)) {
    check(place, bytes, 1, true);
}

HOOK(init, (void)) {}
