/* A serialized jax.export.Exported, which is a flatbuffer. Reading never leaves the bytes, however damaged they are. */
#ifndef FRIT_API_EXPORTED_H
#define FRIT_API_EXPORTED_H

#include "base/text.h"

typedef struct frit_exported {
    frit_str module; /* StableHLO bytecode. */
    /* Of the JAX function, flattened. The module may have more of each before them: a platform's index, and tokens. */
    int argument_count, result_count;
    /* The module has parameters only for the arguments that it uses. See frit_kept_argument. */
    int kept_count;
    frit_str bytes;
    int64_t table, kept_at; /* Offsets in the bytes. */
} frit_exported;

/* False if the bytes are something else. What it writes points into them. */
bool frit_read_exported(frit_str bytes, frit_exported *out);
/* The vector-Jacobian product takes the function's arguments and then a gradient for each result, and returns one for
 * each argument. False if it was not serialized. */
bool frit_read_vjp(const frit_exported *function, frit_exported *out);
/* Which argument the module's parameter is, counting from the first that is one. Damage may put it out of range. */
int frit_kept_argument(const frit_exported *function, int parameter);
/* A size of one of the function's arguments as JAX writes it, such as "3", "rows" or "2*rows + 1". It is empty if there
 * is no such size. */
frit_str frit_exported_size(const frit_exported *function, int argument, int dimension);

#endif
