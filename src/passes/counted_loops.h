/* Induction-variable analysis of counted loops, such as those that lax.scan and slicing make. */
#ifndef FRIT_PASSES_COUNTED_LOOPS_H
#define FRIT_PASSES_COUNTED_LOOPS_H

#include "ir/builder.h"

/* The counter is a signed scalar carry. It starts at `first`, goes up by 1, and alone decides when the loop ends. */
typedef struct frit_counted_loop {
    const frit_node *loop;
    int counter;
    int64_t first, trips; /* `trips` is 0 if the loop is not known to count. */
    const int *uses;      /* How often the body uses each of its nodes. */
} frit_counted_loop;

frit_counted_loop frit_count_trips(frit_arena *arena, const frit_node *loop);
/* The first carry is the counter. It starts at 0, and the body adds 1 to it. */
const frit_node *frit_build_counted_loop(frit_builder *b, frit_node_list starts, int64_t trips,
                                         const frit_function *body);

static inline bool frit_is_invariant(const frit_node *loop, int carry) {
    return loop->regions[1]->results[carry] == loop->regions[1]->nodes[carry];
}

/* Whether the trips write disjoint parts of a carry that none of them reads, and if so whether those parts cover it. */
typedef enum frit_coverage { FRIT_COVERS_UNKNOWN, FRIT_COVERS_SOME, FRIT_COVERS_ALL } frit_coverage;

frit_coverage frit_coverage_of(frit_arena *arena, const frit_counted_loop *counting, int carry);

#endif
