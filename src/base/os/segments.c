#include "base/os/segments.h"

#include "base/allocator.h"
#include "base/os/pages.h"

#include <sys/mman.h>

static char *align_down(const char *address, size_t unit) {
    return (char *)address - (uintptr_t)address % unit;
}

static char *align_up(const char *address, size_t unit) {
    return (char *)address + -(uintptr_t)address % unit;
}

/* If an edge of a free range cuts one. `page` is the range's small page at that edge. */
static void split_huge_page(char *edge, char *page) {
    if (edge != align_down(edge, FRIT_HUGE_PAGE_BYTES))
        frit_split_huge_page(page);
}

char *frit_map_segment(size_t bytes) {
    char *mapping =
        mmap(NULL, bytes + FRIT_HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    size_t lead = -(uintptr_t)mapping % FRIT_HUGE_PAGE_BYTES, page = frit_page_bytes();
    if (lead)
        munmap(mapping, lead);
    if (lead + page < FRIT_HUGE_PAGE_BYTES)
        munmap(mapping + lead + bytes + page, FRIT_HUGE_PAGE_BYTES - lead - page);
    frit_prefer_huge_pages(mapping + lead, mapping + lead + bytes);
    ASAN_POISON_MEMORY_REGION(mapping + lead, bytes);
    return mapping + lead;
}

bool frit_unmap_segment(char *address, size_t bytes, bool is_first, bool is_last) {
    size_t page = frit_page_bytes();
    char *begin = is_first ? align_down(address, page) : align_up(address, page) + page;
    char *end = is_last ? align_up(address + bytes, page) + page : align_down(address + bytes, page);
    if (!is_first)
        split_huge_page(begin, begin);
    if (!is_last)
        split_huge_page(end, end - page);
    ASAN_UNPOISON_MEMORY_REGION(begin, (size_t)(end - begin));
    return munmap(begin, (size_t)(end - begin)) == 0;
}

void frit_discard_pages(char *from, const char *to) {
    size_t page = frit_page_bytes();
    char *begin = align_up(from, page), *end = align_down(to, page);
    if (begin >= end)
        return;
    split_huge_page(begin, begin);
    split_huge_page(end, end - page);
    frit_empty_pages(begin, (size_t)(end - begin));
}

void frit_prefer_huge_pages(char *begin, const char *end) {
    char *first = align_up(begin, FRIT_HUGE_PAGE_BYTES), *last = align_down(end, FRIT_HUGE_PAGE_BYTES);
    if (first < last)
        frit_advise_huge_pages(first, (size_t)(last - first));
}

int64_t frit_untouched_bytes(char *begin, const char *end) {
    unsigned char states[4096];
    int64_t page = (int64_t)frit_page_bytes(), untouched = 0;
    for (begin = align_up(begin, (size_t)page); end - begin >= page;) {
        int64_t count = frit_min((end - begin) / page, sizeof states);
        if (mincore(begin, (size_t)(count * page), (void *)states) != 0)
            break;
        for (int64_t i = 0; i < count; i++)
            untouched += !(states[i] & 1);
        begin += count * page;
    }
    return untouched * page;
}
