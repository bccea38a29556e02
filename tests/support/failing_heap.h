/* An allocator that fails when it is told to, on whichever thread, and counts what is still held. */
#ifndef FRIT_TESTS_SUPPORT_FAILING_HEAP_H
#define FRIT_TESTS_SUPPORT_FAILING_HEAP_H

#include "base/allocator.h"

typedef struct failing_heap {
    frit_allocator allocator;
    _Atomic int64_t allowed; /* So many succeed, and then one fails. It is negative once that has happened. */
    _Atomic int64_t live;
} failing_heap;

failing_heap failing_heap_after(int64_t allowed, bool exact);

#endif
