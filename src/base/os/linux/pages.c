#include "base/os/pages.h"

#include "base/allocator.h"

#include <sys/mman.h>

enum { COLD_ADVICE = 20 }; /* MADV_COLD, which old headers lack and old kernels ignore. */

void frit_empty_pages(void *start, size_t bytes) {
    (void)madvise(start, bytes, MADV_DONTNEED);
}

void frit_advise_huge_pages(char *start, size_t bytes) {
    (void)madvise(start, bytes, MADV_HUGEPAGE);
}

/* Left whole, Linux would free no part of it until memory is short, and would in time fill it again. Advice about one
 * small page splits it. */
void frit_split_huge_page(char *page) {
    (void)madvise(page - (uintptr_t)page % FRIT_HUGE_PAGE_BYTES, FRIT_HUGE_PAGE_BYTES, MADV_NOHUGEPAGE);
    (void)madvise(page, frit_page_bytes(), COLD_ADVICE);
}
