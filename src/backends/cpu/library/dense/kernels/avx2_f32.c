typedef float real;
#define KERNELS frit_avx2_f32_kernels
#include "backends/cpu/library/dense/kernels/avx2.h"
