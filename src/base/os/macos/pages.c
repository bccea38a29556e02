#include "base/os/pages.h"

#include <sys/mman.h>

/* New pages take their place. After any advice they would stay resident until memory is short. */
void frit_empty_pages(void *start, size_t bytes) {
    (void)mmap(start, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

/* Apple silicon has only pages of 16 KiB. */
void frit_advise_huge_pages(char *start, size_t bytes) {
    (void)start;
    (void)bytes;
}

void frit_split_huge_page(char *page) {
    (void)page;
}
