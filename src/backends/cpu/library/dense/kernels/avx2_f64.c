typedef double real;
#define KERNELS frit_avx2_f64_kernels
#include "backends/cpu/library/dense/kernels/avx2.h"
