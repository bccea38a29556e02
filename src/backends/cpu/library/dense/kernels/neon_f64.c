typedef double real;
#define KERNELS frit_neon_f64_kernels
#include "backends/cpu/library/dense/kernels/neon.h"
