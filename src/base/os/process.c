#include "base/os/process.h"

#include <dlfcn.h>
#include <stddef.h>

const char *frit_library_holding(const void *address) {
    Dl_info found;
    return dladdr(address, &found) ? found.dli_fname : NULL;
}

void *frit_reopen_library(const char *name, int flags) {
    return dlopen(name, flags | RTLD_NOLOAD);
}
