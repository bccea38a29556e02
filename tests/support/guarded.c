#include "support/guarded.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct mapping {
    unsigned char *start;
    size_t bytes;
} mapping;

static void unmap(void *resource) {
    const mapping *m = resource;
    munmap(m->start, m->bytes);
}

/* Linux accepts a length of 0, but qemu-user does not. */
static void protect(guarded memory, int protection) {
    if (memory.page_bytes && mprotect(memory.pages, memory.page_bytes, protection) != 0)
        frit_raise(frit_out_of_memory());
}

guarded guarded_memory(frit_arena *arena, size_t bytes, size_t end_alignment, unsigned char litter) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), inner = (size_t)frit_round_up((int64_t)bytes, (int64_t)page);
    mapping *m = FRIT_NEW(arena, mapping);
    m->bytes = inner + 2 * page;
    m->start = mmap(NULL, m->bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (m->start == MAP_FAILED)
        frit_raise(frit_out_of_memory());
    frit_arena_defer(arena, unmap, m);
    size_t offset = end_alignment ? (inner - bytes) / end_alignment * end_alignment : 0;
    guarded memory = {m->start + page + offset, m->start + page, bytes, inner, litter};
    protect(memory, PROT_READ | PROT_WRITE);
    memset(memory.pages, litter, inner);
    return memory;
}

void make_read_only(guarded memory) {
    protect(memory, PROT_READ);
}

static void check_litter(guarded memory, const unsigned char *start, const unsigned char *end) {
    if (start == end || (*start == memory.litter && memcmp(start, start + 1, (size_t)(end - start - 1)) == 0))
        return;
    while (*start == memory.litter)
        start++;
    frit_fail(FRIT_DATA_LOSS, "byte %td of a buffer of %zu was written", start - memory.at, memory.bytes);
}

void check_slack(guarded memory) {
    check_litter(memory, memory.pages, memory.at);
    check_litter(memory, memory.at + memory.bytes, memory.pages + memory.page_bytes);
}
