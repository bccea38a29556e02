/* Packed copies of operands that do not change, such as a model's weights. Each belongs to an *owner*, which stands for
 * memory that keeps its contents until the owner drops its packings: an argument's buffer, a constant, or what a loop
 * only reads. An operand is packed once it has been asked for a few times, so weights in training never are.
 *
 * Packings count as free memory. They are made only while memory is plentiful, and go when anything else needs it, or
 * when the process has been idle for as long as a pool keeps its pages. Any thread may call these. */
#ifndef FRIT_RUNTIME_PACKINGS_H
#define FRIT_RUNTIME_PACKINGS_H

#include "runtime/routine.h"

#include <stdatomic.h>

typedef struct frit_packing_entry frit_packing_entry;

/* It starts as zeros, and must not move. */
typedef struct frit_packing_owner {
    _Atomic(frit_packing_entry *) first;
    atomic_bool was_asked, is_barred;
} frit_packing_owner;

/* Which operand of an owner's is meant. */
typedef struct frit_packing_source {
    int64_t array, offset;
    int64_t array_bytes; /* An array's packings take at most a few times this. */
    const void *elements;
} frit_packing_source;

/* Returns NULL if the operand is not packed. Otherwise its packing stays until it is given back. */
frit_packing_entry *frit_borrow_packing(frit_packing_owner *owner, const frit_packing_source *source,
                                        const frit_packer *packer, frit_threads *threads);
const void *frit_packed_bytes(const frit_packing_entry *entry);
void frit_give_packing_back(frit_packing_entry *entry);

void frit_drop_packings(frit_packing_owner *owner);
/* For memory that others can write from now on. */
void frit_bar_packings(frit_packing_owner *owner);

/* Of all packings in the process. */
int64_t frit_kept_packing_bytes(void);

#endif
