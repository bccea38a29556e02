/* NCCL waits for a card that never comes for ever, and does so on the card. So with a timeout, a thread watches each
 * collective between two events. */
#ifndef FRIT_BACKENDS_GPU_CUDA_WATCHDOG_H
#define FRIT_BACKENDS_GPU_CUDA_WATCHDOG_H

#include "backends/gpu/cuda/card.h"

typedef struct frit_nccl_watch frit_nccl_watch;

/* Call these two around the queueing, with the card held. The time counts from when the card gets to the collective.
 * If that passes `seconds`, the watchdog calls `give_up`, once for each collective that is late. */
frit_status frit_begin_nccl_watch(frit_cuda_card *card, int seconds, void (*give_up)(int seconds),
                                  frit_nccl_watch **out);
void frit_end_nccl_watch(frit_nccl_watch *watch);

#endif
