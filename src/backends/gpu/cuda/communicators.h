/* NCCL's communicators. Each group of cards gets its own when it first meets, and keeps them. */
#ifndef FRIT_BACKENDS_GPU_CUDA_COMMUNICATORS_H
#define FRIT_BACKENDS_GPU_CUDA_COMMUNICATORS_H

#include "backends/gpu/cuda/card.h"

/* This process's part of a group. */
typedef struct frit_communicators {
    uint64_t key; /* A hash of the members' ids, and of this process's cards. */
    int members, count;
    frit_cuda_card *cards[FRIT_MAX_GPUS];
    int ranks[FRIT_MAX_GPUS];
    ncclUniqueId id;
    ncclComm_t at[FRIT_MAX_GPUS];
} frit_communicators;

/* NULL if no group with that key is connected. */
const frit_communicators *frit_find_communicators(uint64_t key);
/* All of `wanted` but `at` is filled in. The timeout is in seconds, and 0 stands for none. */
frit_status frit_connect_cards(const frit_communicators *wanted, int timeout, const frit_communicators **out);
/* After a wait of so many seconds. Every card that has a communicator is given up, and stops waiting. */
void frit_abort_communicators(int seconds);

/* Calls of NCCL's go between these. The second returns the first error, of which it is given that of the calls. */
ncclResult_t frit_begin_nccl_group(const frit_communicators *group);
frit_status frit_end_nccl_group(ncclResult_t so_far);
frit_status frit_nccl_outcome(ncclResult_t code);

#endif
