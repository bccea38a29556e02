#include "base/os/code_pages.h"

#include <libkern/OSCacheControl.h>
#include <pthread.h>
#include <stdbool.h>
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
