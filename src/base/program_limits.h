/* What a program may be. Each is far above what real ones have, and is met within a gigabyte and some seconds.
 * docs/reliability.md states them to users. */
#ifndef FRIT_BASE_PROGRAM_LIMITS_H
#define FRIT_BASE_PROGRAM_LIMITS_H

#include <stdint.h>

/* Of a type's nonzero dimensions multiplied together, so that sizes in bytes and their sums cannot overflow. */
#define FRIT_MAX_ELEMENTS (INT64_C(1) << 48)

enum {
    /* NumPy's limit. A list with an entry for each dimension fits on the stack. */
    FRIT_MAX_RANK = 64,
    /* Of regions, calls, types and attributes. It is safe on a thread's small stack. */
    FRIT_MAX_NESTING = 200,
    /* Of one type or attribute. Parts can be shared, so a few bytes could otherwise spell 2^200. */
    FRIT_MAX_PARTS = 1 << 20,
    /* As the program is written. */
    FRIT_MAX_OPS = 1200000,
    /* Ops, operands and results together, with tuples flattened. A million-op program needs under half. */
    FRIT_MAX_OPS_AND_VALUES = 1 << 23,
    /* A few nested calls can stand for more ops than any memory holds. */
    FRIT_MAX_INLINED_OPS = 1 << 22,
};

#endif
