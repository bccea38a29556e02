/* Stand-ins for NVIDIA's driver, cuBLAS, cuDNN and NCCL. Memory is the host's, and no kernel runs. */
#ifndef FRIT_TESTS_GPU_STAND_INS_H
#define FRIT_TESTS_GPU_STAND_INS_H

#include "backends/gpu/cuda/card.h"

enum { STAND_IN_CARDS = 8 };

/* A stand-in may ignore the arguments that it is passed, as every ABI with CUDA allows. */
#define STAND_IN(name, function) frit_cuda.name = (__typeof__(frit_cuda.name))(void (*)(void))(function);
#define SUCCEED(result, name, parameters) STAND_IN(name, succeed)

int succeed(void);
/* Puts each in its first state. The cards are sm_90, and there is an algorithm for every product. */
void install_stand_ins(void);

#endif
