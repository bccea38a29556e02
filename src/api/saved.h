/* A saved executable. It holds the portable program and how to compile it, so it suits any processor and any later
 * Frit. It may also hold the program's image, which spares the compile where it suits. docs/cli.md gives the format. */
#ifndef FRIT_API_SAVED_H
#define FRIT_API_SAVED_H

#include "api/executable.h"

typedef struct frit_saved {
    frit_str program;      /* StableHLO, as text or bytecode. */
    frit_str source_name;  /* For messages. May be empty. */
    frit_str pjrt_options; /* A CompileOptionsProto. May be empty. */
    frit_str answers;      /* What the rules of a custom_partitioning said. May be empty. */
    bool strict;           /* The one option that changes what a program means. */
    frit_str image;        /* As a frit_compile_request takes it. Saving ignores this. */
    frit_str shardings;    /* PJRT's record of what the partitioner chose, which goes with the image. May be empty. */
    uint64_t program_hash; /* So that a loader need not hash the program again. 0 if it is not known. */
} frit_saved;

/* With the executable's image, unless that is NULL or has none that can be saved. If the executable keeps its program,
 * that is the one that is saved. */
frit_str frit_save(frit_arena *arena, const frit_saved *saved, const frit_executable *executable);
/* Whether the bytes start as a saved executable does. */
bool frit_is_saved(frit_str whole);
/* The parts point into the whole. */
frit_status frit_read_saved(frit_str whole, frit_saved *out);

#endif
