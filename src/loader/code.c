#include "loader/code.h"

#include "base/os/code_pages.h"
#include "base/os/pages.h"

#include <errno.h>
#include <stdatomic.h>

typedef struct mapping {
    void *start;
    size_t size;
} mapping;

static atomic_bool keeps_addresses;

void frit_never_reuse_code_addresses(void) {
    keeps_addresses = true;
}

static void unmap(void *resource) {
    const mapping *pages = resource;
    if (keeps_addresses)
        frit_empty_code_pages(pages->start, pages->size);
    else
        frit_unmap_pages(pages->start, pages->size);
}

const char *frit_map_code(frit_arena *arena, frit_str code) {
    mapping *pages = FRIT_NEW(arena, mapping);
    pages->size = code.size;
    pages->start = frit_map_code_pages(code.data, code.size);
    if (!pages->start && (errno == ENOMEM || errno == EAGAIN))
        frit_fail(FRIT_RESOURCE_EXHAUSTED, "cannot map %zu bytes for machine code (errno %d)", pages->size, errno);
    if (!pages->start)
        frit_fail(FRIT_FAILED_PRECONDITION,
                  "the system refuses to make machine code executable (errno %d); allow it for this process, or set "
                  "FRIT_ISA=portable to interpret kernels",
                  errno);
    frit_arena_defer(arena, unmap, pages);
    return pages->start;
}
