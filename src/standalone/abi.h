/* What the generated source of a library shares with the runtime that it is linked to. That source holds this text, so
 * it includes no other header of Frit's. */
#ifndef FRIT_STANDALONE_ABI_H
#define FRIT_STANDALONE_ABI_H

#include <stddef.h>
#include <stdint.h>

/* The name of each error, in the order of their numbers from 1, with its message. */
#define FRIT_EACH_ENTRY_ERROR(X)                                                                       \
    X(WRONG_PROCESSOR, "the processor has none of the instruction sets that the library was made for") \
    X(NO_LAPACK, "the program needs LAPACK, and no suitable libopenblas.so.0 or liblapack.so.3 loads") \
    X(NULL_ARGUMENT, "the scratch or the pool is NULL")                                                \
    X(FAILED, "the program could not be prepared, or one of its steps failed")

/* The program's code for one kind of processor. */
typedef struct frit_variant {
    const void *settings; /* A frit_variant_settings. */
    const char *tables, *code;
    size_t table_bytes;
} frit_variant;

/* An entry point of the library. */
typedef struct frit_entry_point {
    const frit_variant *variants; /* The best first. */
    int variant_count;
    const char *constants;
    size_t scratch_bytes;
    /* Static memory for all that opening it makes. So it is never closed, and a thread may still call it at exit. */
    char *room;
    size_t room_bytes;
    /* Opening it sets one of these. */
    const struct frit_opened_variant *opened;
    int error;
} frit_entry_point;

typedef struct frit_entry_pool frit_entry_pool;

#pragma GCC visibility push(hidden)
void frit_open_entry(frit_entry_point *entry);
/* `arrays` has the arguments, and then the results. These two return 0, or the number of an error. */
int frit_run_entry(const frit_entry_point *entry, void *const *arrays, void *scratch);
int frit_run_in_pool(frit_entry_pool *pool, void *const *arrays);
/* NULL on failure. 0 threads stands for one for each core. */
frit_entry_pool *frit_create_entry_pool(const frit_entry_point *entry, int threads);
void frit_destroy_entry_pool(frit_entry_pool *pool);
const char *frit_entry_message(int error);
#pragma GCC visibility pop

#endif
