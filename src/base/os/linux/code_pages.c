#include "base/os/code_pages.h"

#include "base/os/pages.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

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
