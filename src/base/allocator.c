#include "base/allocator.h"

#include <stdlib.h>

#ifdef __SANITIZE_ADDRESS__
#define SANITIZED true
#else
#define SANITIZED false
#endif

static void *system_allocate(frit_allocator *self, size_t bytes) {
    (void)self;
    return malloc(bytes ? bytes : 1);
}

static void system_release(frit_allocator *self, void *memory) {
    (void)self;
    free(memory);
}

frit_allocator *frit_system_allocator(void) {
    static frit_allocator system = {system_allocate, system_release, SANITIZED};
    return &system;
}
