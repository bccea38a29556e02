/* Where host memory comes from. It is an argument, so that an embedder or a test can supply its own. */
#ifndef FRIT_BASE_ALLOCATOR_H
#define FRIT_BASE_ALLOCATOR_H

#include "base/common.h"

/* The system allocator puts what is at least this large on huge pages, where it can. */
enum { FRIT_HUGE_PAGE_BYTES = 2 << 20 };

typedef struct frit_allocator frit_allocator;
struct frit_allocator {
    void *(*allocate)(frit_allocator *self, size_t bytes); /* Aligned as by malloc; NULL on failure. */
    void (*release)(frit_allocator *self, void *memory);   /* Takes NULL too. */
    bool exact; /* Arenas ask for each object apart, so that sanitizers and injected faults see every one. */
};

frit_allocator *frit_system_allocator(void);

#endif
