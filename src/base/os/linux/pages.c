#include "base/os/pages.h"

#include "base/allocator.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

enum { COLD_ADVICE = 20 }; /* MADV_COLD, which old headers lack and old kernels ignore. */

/* The pages become executable only once they are no longer writable. */
void *frit_map_code_pages(const void *code, size_t bytes) {
    char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    memcpy(start, code, bytes);
    __builtin___clear_cache(start, start + bytes);
    if (mprotect(start, bytes, PROT_READ | PROT_EXEC) == 0)
        return start;
    int refusal = errno;
    frit_unmap_pages(start, bytes);
    errno = refusal;
    return NULL;
}

void frit_empty_code_pages(void *start, size_t bytes) {
    frit_empty_pages(start, bytes);
}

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
