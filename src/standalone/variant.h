/* Loads a variant of a library's program. The compiler does so too, to learn how much memory that takes. */
#ifndef FRIT_STANDALONE_VARIANT_H
#define FRIT_STANDALONE_VARIANT_H

#include "loader/load.h"
#include "standalone/abi.h"

/* All that the loader's choices depend on, so that they are the same on every processor. It has no padding. */
typedef struct frit_variant_settings {
    frit_caches caches;
    uint64_t features, needed_features;
    int64_t isa, strict, winograd;
    int64_t memory_limit, scratch_limit;
} frit_variant_settings;

typedef struct frit_opened_variant {
    const frit_variant *variant;
    const frit_loaded_image *loaded;
    const frit_routine *routines;
    const struct frit_constant_packing *packings; /* A list. */
    bool strict;
} frit_opened_variant;

frit_machine frit_machine_of_variant(const frit_variant_settings *settings);
/* Also sets memory aside for the constants that routines offer to pack. */
const frit_opened_variant *frit_open_variant(frit_arena *arena, const frit_variant *variant, const char *constants,
                                             int threads);
/* Fills that memory, which must be done before a run. It runs the variant's instructions. */
void frit_pack_constants(frit_arena *arena, const frit_opened_variant *opened, frit_threads *threads);
/* The scratch is aligned to FRIT_ALIGNMENT. Returns false if a step fails. */
bool frit_run_variant(const frit_opened_variant *opened, void *const *arrays, void *scratch, frit_threads *threads);

#endif
