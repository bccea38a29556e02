#include "support/failing_heap.h"

static void *allocate(frit_allocator *self, size_t bytes) {
    failing_heap *heap = (failing_heap *)self;
    void *memory = heap->allowed-- == 0 ? NULL : frit_system_allocator()->allocate(frit_system_allocator(), bytes);
    heap->live += memory != NULL;
    return memory;
}

static void release(frit_allocator *self, void *memory) {
    ((failing_heap *)self)->live -= memory != NULL;
    frit_system_allocator()->release(frit_system_allocator(), memory);
}

failing_heap failing_heap_after(int64_t allowed, bool exact) {
    return (failing_heap){{allocate, release, exact}, allowed, 0};
}
