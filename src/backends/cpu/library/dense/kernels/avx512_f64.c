typedef double real;
#define KERNELS frit_avx512_f64_kernels
#include "backends/cpu/library/dense/kernels/avx512.h"
