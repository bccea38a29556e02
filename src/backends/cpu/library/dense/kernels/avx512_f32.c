typedef float real;
#define KERNELS frit_avx512_f32_kernels
#include "backends/cpu/library/dense/kernels/avx512.h"
