#include "backends/gpu/symbols.h"

#include <dlfcn.h>
#include <string.h>

frit_status frit_load_symbols(frit_shared_library *library) {
    if (library->is_loaded)
        return NULL;
    const char *const *file = library->files;
    void *handle = NULL;
    while (*file && !(handle = library->open ? library->open(*file) : dlopen(*file, RTLD_NOW | RTLD_LOCAL)))
        file++;
    if (!handle)
        return frit_errorf(FRIT_UNAVAILABLE, "%s does not load (%s); %s", file[-1], dlerror(), library->remedy);
    for (const frit_symbol *symbol = library->symbols; symbol < library->symbols + library->symbol_count; symbol++) {
        void *found = dlsym(handle, symbol->name);
        if (!found)
            return frit_errorf(FRIT_FAILED_PRECONDITION, "%s lacks %s, and so is of the wrong version; %s", *file,
                               symbol->name, library->remedy);
        memcpy(symbol->pointer, (const void *)&found, sizeof found);
    }
    library->is_loaded = true;
    return NULL;
}
