/* A plan as people see it: its steps in the order that they run, each with a name and with what it waits for. */
#ifndef FRIT_REPORT_OUTLINE_H
#define FRIT_REPORT_OUTLINE_H

#include "plan/plan.h"

typedef FRIT_VECTOR(int) frit_int_list;

typedef struct frit_entry {
    const frit_step *step;
    const char *kind;              /* "fusion", "library", "small loop", "short steps", "copy", "loop" or "branch". */
    const char *title, *shape;     /* Its weightiest ops, and the type of its largest result. Both are printable. */
    const frit_location *location; /* Of its weightiest op that has one; or NULL. */
    FRIT_VECTOR(const frit_node *) ops;
    int within;                       /* The entry of the loop or the branch that holds it; or -1. */
    frit_int_list inputs;             /* The entries whose results it reads. */
    frit_int_list arguments, results; /* The program's own, that it reads and that it leaves. */
    double flops, bytes;              /* Estimates for one call, or else 0. */
    int64_t live_bytes;               /* Of scratch, while it runs. */
} frit_entry;

/* The entries between which a buffer is in use, both included, and the first to write it or else -1. */
typedef struct frit_buffer_span {
    int first, last, writer;
} frit_buffer_span;

/* A loop or a branch comes after what it holds, and stands for its results. A small loop is one entry. */
typedef struct frit_outline {
    const frit_plan *plan;
    frit_entry *entries;
    int count;
    frit_buffer_span *spans; /* For each buffer. */
} frit_outline;

frit_outline frit_make_outline(frit_arena *arena, const frit_plan *plan, int result_count);
/* Without its dialect. */
const char *frit_short_op_name(frit_arena *arena, const frit_node *node);
/* A rough measure of the work, to share a kernel's time among its ops. */
double frit_op_weight(const frit_node *node);

#endif
