/* Loads a driver's libraries at run time, so that one build serves every machine. */
#ifndef FRIT_BACKENDS_GPU_SYMBOLS_H
#define FRIT_BACKENDS_GPU_SYMBOLS_H

#include "base/status.h"

typedef struct frit_symbol {
    const char *name;
    void *pointer; /* To the function pointer that it goes in. */
} frit_symbol;

typedef struct frit_shared_library {
    const char *const *files; /* The first that loads is taken. The list ends with NULL. */
    const frit_symbol *symbols;
    size_t symbol_count;
    const char *remedy;
    void *(*open)(const char *file); /* NULL stands for the system's own search. */
    bool is_loaded;
} frit_shared_library;

/* Two threads must not call this for one library at once. */
frit_status frit_load_symbols(frit_shared_library *library);

#endif
