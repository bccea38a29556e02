#include "base/os/pages.h"

#include <libkern/OSCacheControl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

/* Each thread sees all MAP_JIT pages as either writable or executable, and `mprotect` cannot change them. So other
 * threads go on running their code while this one writes. */
void *frit_map_code_pages(const void *code, size_t bytes) {
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_JIT, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    pthread_jit_write_protect_np(false);
    memcpy(start, code, bytes);
    pthread_jit_write_protect_np(true);
    sys_icache_invalidate(start, bytes);
    return start;
}

void frit_empty_code_pages(void *start, size_t bytes) {
    (void)madvise(start, bytes, MADV_FREE_REUSABLE);
}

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
