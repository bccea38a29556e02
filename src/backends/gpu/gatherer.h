/* Gathers the launches and copies of one call of a program into straight runs, which can then be replayed whole.
 *
 * To the executor and to Frit's own kernels, a gatherer is the card. It holds back what they add to the compute queue,
 * and passes that on before anything reads, waits or uses the card in another way. A run may span a counted loop's
 * trips. */
#ifndef FRIT_BACKENDS_GPU_GATHERER_H
#define FRIT_BACKENDS_GPU_GATHERER_H

#include "backends/gpu/cuda/graphs.h"
#include "image/image.h"

typedef struct frit_gatherer {
    frit_gpu face; /* It has the card's number, and can launch but not compile. */
    frit_gpu *gpu;
    frit_graphs *graphs;
    const frit_image *image;
    int step;            /* The latest to begin. */
    frit_status failure; /* Of a command that was held back. */
    frit_straight_run run;
} frit_gatherer;

void frit_begin_gathering(frit_gatherer *g, frit_gpu *gpu, frit_graphs *graphs, const frit_image *image);
/* Before a step that does nothing but launch kernels, on the gatherer's face. */
frit_status frit_gather_step(frit_gatherer *g, int id);
/* Before any other step, which must be given the card itself. */
frit_status frit_queue_gathered(frit_gatherer *g);
/* Queues the rest. Consumes the call's status, and returns the first failure. */
frit_status frit_end_gathering(frit_gatherer *g, frit_status status);

#endif
