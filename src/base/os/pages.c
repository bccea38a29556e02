#include "base/os/pages.h"

#include <sys/mman.h>
#include <unistd.h>

size_t frit_page_bytes(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

void *frit_reserve_pages(size_t bytes) {
    void *start = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

/* Linux accepts a length of 0, but qemu-user does not. */
bool frit_protect_pages(void *start, size_t bytes, frit_protection protection) {
    return bytes == 0 || mprotect(start, bytes, protection == FRIT_READ_ONLY ? PROT_READ : PROT_READ | PROT_WRITE) == 0;
}

void frit_unmap_pages(void *start, size_t bytes) {
    (void)munmap(start, bytes);
}
