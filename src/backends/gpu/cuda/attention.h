/* Attention by cuDNN. A card has no other way to compute the op, so it is made only if cuDNN takes it. */
#ifndef FRIT_BACKENDS_GPU_CUDA_ATTENTION_H
#define FRIT_BACKENDS_GPU_CUDA_ATTENTION_H

#include "backends/gpu/cuda/card.h"
#include "ir/graph.h"

/* Whether cuDNN takes all the function's attention, on all the cards. It logs why not. */
bool frit_cudnn_takes_attention(frit_arena *arena, const frit_options *options, const frit_function *function);
/* For an op that it has taken. It may raise. */
frit_routine frit_bind_taken_attention(frit_arena *arena, const frit_options *options, const frit_operation *operation);
/* Returns why it declines, or NULL. It takes any bounds on the keys for a causal mask. */
const char *frit_bind_cudnn_attention(frit_arena *arena, frit_gpu *const *gpus, int count,
                                      const frit_operation *operation, frit_routine *out);

#endif
