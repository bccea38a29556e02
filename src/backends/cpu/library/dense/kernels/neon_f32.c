typedef float real;
#define KERNELS frit_neon_f32_kernels
#include "backends/cpu/library/dense/kernels/neon.h"
