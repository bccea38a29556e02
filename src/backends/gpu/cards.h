/* Finds and opens the cards that the options name. A card that cannot be used harms no other. */
#ifndef FRIT_BACKENDS_GPU_CARDS_H
#define FRIT_BACKENDS_GPU_CARDS_H

#include "backends/gpu/gpu.h"

/* What each driver's folder offers. An error gives the cause, and then after "; " the remedy. */
typedef struct frit_gpu_finder {
    const char *name;
    frit_status (*count)(int *count); /* At least 1. */
    frit_status (*open)(int number, frit_gpu **out);
} frit_gpu_finder;

extern const frit_gpu_finder frit_opencl_finder, frit_cuda_finder;

frit_status frit_count_cards(frit_gpu_kind kind, int *count);

typedef struct frit_cards {
    frit_gpu *at[FRIT_MAX_GPUS];
    int count;
} frit_cards;

/* Raises if a card that is named cannot be used. If none is named, it takes those that can, and raises if none can;
 * but each of several ranks of a job on a machine takes one. */
frit_cards frit_choose_cards(const frit_options *options);

#endif
