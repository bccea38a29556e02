/* What can be known of a loop that counts, as those of lax.scan and of slicing do. */
#ifndef FRIT_PASSES_COUNTING_H
#define FRIT_PASSES_COUNTING_H

#include "ir/graph.h"

/* One carry, a signed scalar, goes up by 1 from `first`, and alone decides when the loop ends. */
typedef struct frit_counting {
    const frit_node *loop;
    int counter;
    int64_t first, trips; /* `trips` is 0 if the loop is not known to count. */
    const int *uses;      /* How often the body uses each of its nodes. */
} frit_counting;

frit_counting frit_count_trips(frit_arena *arena, const frit_node *loop);

static inline bool frit_is_invariant(const frit_node *loop, int carry) {
    return loop->regions[1]->results[carry] == loop->regions[1]->nodes[carry];
}

/* Whether each trip overwrites a part of the carry that is its own, and none reads it; and whether that leaves none. */
typedef enum frit_tiling { FRIT_TILES_NOT, FRIT_TILES_SOME, FRIT_TILES_ALL } frit_tiling;

frit_tiling frit_tiling_of(frit_arena *arena, const frit_counting *counting, int carry);

#endif
