/* NVIDIA's optional libraries. Without one, Frit's own kernels and transfers do its work. */
#ifndef FRIT_BACKENDS_GPU_CUDA_LIBRARIES_H
#define FRIT_BACKENDS_GPU_CUDA_LIBRARIES_H

#include "backends/gpu/gpu.h"
#include "runtime/collectives/cliques.h"

extern const char *const frit_cuda_library_names[FRIT_CUDA_LIBRARY_COUNT];

/* Fails if the library is turned off, is absent, is too new for the driver, or does not pass a trial on the card. The
 * first card that asks stands for all. */
frit_status frit_try_cuda_library(frit_gpu *gpu, const frit_options *options, frit_cuda_library library);
/* The file of one that has passed. */
const char *frit_cuda_library_file(frit_cuda_library library);
/* Whether dots, or convolutions, are offered to a library. */
bool frit_offers_to_cuda_library(frit_gpu *gpu, const frit_options *options, frit_op op);
/* For a dot or a convolution. The routine tries the library, with no more workspace than there is room for, and goes
 * back to `own` for good if that fails. */
frit_routine frit_prefer_cuda_library(frit_arena *arena, frit_gpu *gpu, const frit_options *options,
                                      const frit_operation *operation, frit_routine own, int64_t room);

/* Whether there are several devices, which are distinct CUDA cards, and NCCL works. It may raise. */
bool frit_reduces_on_cards(const frit_options *options);
/* Returns false for what is no sum and no all-gather over whole groups. */
bool frit_find_nccl_collective(frit_arena *arena, const frit_options *options, const frit_device_assignment *assignment,
                               const frit_operation *operation, frit_routine *out);
/* Such a routine takes the cards' addresses. Any other that a resolver finds takes the host's. */
bool frit_is_nccl_routine(frit_routine routine);

#endif
